"""The reasons why a column's distribution cannot be scored."""

import numpy as np

from driftmon.checks.common import too_alike, too_few
from driftmon.checks.protocol import ColumnData, Period
from driftmon.columns import Numbers
from driftmon.summaries.scale import trimmed_range
from driftmon.summaries.values import Values

LARGEST = 1e300  # past this, the limits that values are clipped to would overflow
TOO_LARGE = "The values are too near the largest float for their distance to be held. Scale the column down upstream."


def too_little(reference: ColumnData, live: ColumnData, period: Period, segment: str | None, least: int) -> str | None:
    """Return why a window cannot be scored, if it or the reference has too few rows, values or units."""
    sides = ("window", live, period.live(segment)), ("reference", reference, period.reference(segment))
    for side, column, cell in sides:
        size = column.profile.sizes.get(cell)
        if size is None or size.rows < least:
            return too_few(size.rows if size else 0, "rows", side, least)
        if (values := round(size.rows * column.summaries.cells[cell].mass / size.mass)) < least:
            return too_few(values, "usable values", side, least)
        if reason := too_alike(size, column.icc, side, least):
            return reason
    return None


def is_sparse(reference: ColumnData, live: ColumnData, period: Period, min_rows: int) -> bool:
    """Say whether the column has values in so few rows that a window of this size often has too few to score."""
    before, after = reference.observe(period.reference()), live.observe(period.live())
    rows = min(reference.profile.rows(period.reference().period), live.profile.rows(period.index))
    if after and (1 - after.missing) * rows >= 4 * min_rows:  # it has filled, which is news
        return False
    large = (cell for cell, size in reference.profile.sizes.items() if size.rows >= min_rows and not cell.segment)
    lacking = [reference.observe(cell, min_rows) is None for cell in large if cell.period >= 0]
    if rows >= min_rows and sum(lacking) >= max(2, len(lacking) / 8):  # as on one day of each week
        return True
    return before is not None and before.missing > 0 and rows >= min_rows and (1 - before.missing) * rows < 2 * min_rows


def beyond_floats(reference: ColumnData) -> str | None:
    """Return why a numeric column cannot be scored, if float64 cannot hold its values or their differences."""
    sample = reference.summaries.sample
    for cell, summary in reference.summaries.cells.items():
        if cell.period < 0 and cell.segment is None and isinstance(summary, Values) and summary.mass:
            low, _, high = trimmed_range(summary, reference.profile.sizes[cell].rows, 0.01)
            size = max(-low, high)
            if size > LARGEST:
                return TOO_LARGE
            if isinstance(sample, Numbers) and sample.rounded and size >= 2**53 and high - low < 1e4 * np.spacing(size):
                return (
                    "The integers are past 2^53 and too close together for float64 to tell apart. Subtract an offset "
                    "upstream, or set `type: categorical`."
                )
    return None
