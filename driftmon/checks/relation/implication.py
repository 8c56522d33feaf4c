"""Rules between two columns that rows seldom break: a flight without a departure time has no delay either.

How many flights are cancelled varies with the weather, but the rule does not. So a fault shows in the rows that break
it, even where the column's own share of gaps would be ordinary.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftmon.calibration.constants import IMPLIED, MISMATCHED, SPOILT
from driftmon.checks import outages
from driftmon.checks.protocol import LiveTable
from driftmon.checks.series import Test, Windows, figure, share_test
from driftmon.columns import Column, Numbers
from driftmon.summaries.anonymous import SHARED_ROWS
from driftmon.summaries.profile import present

Mask = NDArray[np.bool_]
State = Literal["empty", "zero", "nonzero"]


class Rule(NamedTuple):
    """Where `column` is empty, is 0 or is not 0, so is `other`. That holds of a minority of the rows."""

    state: State
    column: str
    other: str


def rules(columns: Mapping[str, Column], related: Collection[str]) -> list[Rule]:
    """Find the rules that a reference's sampled rows follow. The `related` columns correlate with some other."""
    numeric = [name for name, own in columns.items() if isinstance(own, Numbers)]
    tried: Mapping[State, Collection[str]] = {"empty": columns, "zero": numeric, "nonzero": related}
    return [
        Rule(state, *pair)
        for state, names in tried.items()
        for pair in _implied({name: _marked(state, columns[name]) for name in names}).items()
    ]


def _marked(state: State, column: Column) -> Mask:
    if state == "empty" or not isinstance(column, Numbers):
        return ~present(column)
    return np.asarray(column.values == 0 if state == "zero" else np.abs(column.values) > 0)


def _implied(marks: Mapping[str, Mask]) -> dict[str, str]:
    """For each column with a minority of marked rows, find the least marked one that has nearly all of them."""
    names = [name for name, own in marks.items() if SHARED_ROWS <= np.count_nonzero(own) < len(own) / 2]
    if len(names) < 2:
        return {}
    table = np.array([marks[name] for name in names], np.float32)
    both, counts = table @ table.T, table.sum(1)
    np.fill_diagonal(both, 0)
    sizes = np.where(both >= IMPLIED * counts[:, None], counts, np.inf)
    return {name: names[own.argmin()] for name, own in zip(names, sizes, strict=True) if np.isfinite(own.min())}


def statistics(live: LiveTable, found: Sequence[Rule], independent: float) -> dict[str, dict[str, Any]]:
    """Count the sampled rows that break each column's rules. `independent` is how many rows the window is worth."""
    counted: dict[str, dict[str, Any]] = defaultdict(dict)
    for state, name, other in found:
        if name not in live.samples or other not in live.samples:
            continue
        marked, excused = (_marked(state, live.samples[own]) for own in (name, other))
        breaches = marked & ~excused & present(live.samples[other])
        # A sparse column has so few values that only their own share can show a fault.
        if rows := int(marked.sum()) if state == "nonzero" else len(marked):
            share = figure(breaches.sum() / rows)
            counted[name] |= {state: share, f"{state}_with": other, f"{state}_rows": figure(min(rows, independent))}
        if state == "empty" and live.period.index >= 0:
            counted[name] |= outages.statistics(marked, live.tags.offsets)
    return counted


def tests(windows: Windows) -> Iterator[Test]:
    name = windows.recent.check.feature or ""

    def test(state: State, least: tuple[float, float], what: str, columns: Sequence[str]) -> Test:
        shares, rows = windows.where(f"{state}_with", state), windows[f"{state}_rows"]
        return share_test(state, shares, rows, least, what, early="wait", columns=columns)

    if other := windows.live.get("empty_with"):
        yield test("empty", outages.least_sizes(windows, SPOILT), f"values are empty although {other} is not", [name])
    if other := windows.live.get("zero_with"):
        yield test("zero", SPOILT, f"rows have 0 in {name} but not in {other}", [name, other])
    if other := windows.live.get("nonzero_with"):
        yield test("nonzero", MISMATCHED, f"rows in which {name} is not 0 have 0 in {other}", [name, other])
