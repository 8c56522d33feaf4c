"""What several kinds of check share: a blank check, and the reasons why rows are too few to score."""

from driftmon.planning.selection import ColumnSpec
from driftmon.result import Check, CheckKind
from driftmon.summaries.cells import Size

LEAST_INDEPENDENT_ROWS = 10
SMALL_WINDOW_KINDS = ("missing", "values", "duplicates")  # these judge a window from `least_rows` on


def blank_check(spec: ColumnSpec, kind: CheckKind, segment: str | None = None) -> Check:
    return Check(kind, spec.name, segment, importance=spec.options.importance, pages=spec.pages)


def least_rows(min_rows: int, segment: str | None = None) -> int:
    """Return the fewest rows in which to look for broken data. A gross fault shows in far fewer than drift does."""
    return min_rows if segment else min(min_rows, LEAST_INDEPENDENT_ROWS)


def too_few(count: float, what: str, side: str, min_rows: int) -> str:
    return f"The {side} has {count:,.0f} {what}, and `min_rows` is {min_rows:,}."


def too_alike(size: Size, icc: float, side: str, min_rows: int) -> str | None:
    """Return why a cell cannot be scored, if so few units or weights hold its rows that nothing could alarm."""
    if (worth := size.effective_rows(icc)) >= min(min_rows, LEAST_INDEPENDENT_ROWS) - 1e-9:
        return None
    return (
        f"The {side}'s {size.rows:,} rows are worth only {worth:.0f} independent ones: a few values of `unit`, or "
        "weights, hold most of them. Make a placeholder such as 'guest' null, or leave its rows out."
    )
