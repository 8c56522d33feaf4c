"""Rules between two columns that rows seldom break: a flight without a departure time has no delay either.

How many flights are cancelled varies with the weather, but the rule does not. So a fault shows in the rows that break
it, even where the column's own share of gaps would be ordinary.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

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


@dataclass(frozen=True)
class Rules:
    empty: Mapping[str, str]  # where the first column is empty, so is the second
    nonzero: Mapping[str, str]  # the same where it is not 0, for a column of mostly zeros


def rules(columns: Mapping[str, Column], partners: Mapping[str, str]) -> Rules:
    """Find the rules that a reference's sampled rows follow. `partners` are the columns that correlate with another."""
    nonzero = {name: _nonzero(own) for name, own in columns.items() if name in partners}
    return Rules(_implied({name: ~present(own) for name, own in columns.items()}), _implied(nonzero))


def _nonzero(column: Column) -> Mask:
    assert isinstance(column, Numbers)
    return np.asarray(np.abs(column.values) > 0)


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


def statistics(live: LiveTable, found: Rules, independent: float) -> dict[str, dict[str, Any]]:
    """Count the sampled rows that break each column's rules. `independent` is how many rows the window is worth."""
    columns, times = live.samples, live.tags.offsets if live.period.index >= 0 else None
    counted: dict[str, dict[str, Any]] = {}

    def note(name: str, rule: str, other: str, breaches: Mask) -> None:
        if len(breaches):
            own = {
                f"{rule}_with": other,
                rule: figure(breaches.mean()),
                f"{rule}_rows": min(len(breaches), independent),
            }
            counted.setdefault(name, {}).update(own)

    for name, other in found.empty.items():
        if name in columns and other in columns:
            empty = ~present(columns[name])
            counted[name] = outages.statistics(empty, times)
            note(name, "empty", other, empty & present(columns[other]))
    for name, other in found.nonzero.items():
        if name in columns and other in columns:
            note(name, "nonzero", other, ~_nonzero(columns[other])[_nonzero(columns[name]) & present(columns[other])])
    return counted


def tests(windows: Windows) -> Iterator[Test]:
    name = windows.recent.check.feature or ""

    def test(rule: str, least: tuple[float, float], what: str, columns: Sequence[str]) -> Test:
        shares = windows.where(f"{rule}_with", rule)
        return share_test(rule, shares, windows[f"{rule}_rows"], least, what, early="wait", columns=columns)

    if other := windows.live.get("empty_with"):
        yield test("empty", outages.least_sizes(windows, SPOILT), f"values are empty although {other} is not", [name])
    if other := windows.live.get("nonzero_with"):
        yield test("nonzero", MISMATCHED, f"rows in which {name} is not 0 have 0 in {other}", [name, other])
