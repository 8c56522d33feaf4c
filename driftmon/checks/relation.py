"""The `relation` check: a numeric column no longer goes with its closest partner, as after a bad join."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftmon.calibration.constants import RELATED, RESHAPED, SOUND_WINDOWS
from driftmon.calibration.evidence import Evidence, Outcome
from driftmon.checks.common import blank_check
from driftmon.checks.protocol import EvaluateTable, LiveTable, ReferenceTable, TableCheck
from driftmon.checks.recent import Recent, Statistics
from driftmon.checks.series import Windows, correlation_test, figure, usual_of
from driftmon.columns import Numbers
from driftmon.planning.selection import Selection
from driftmon.stats.ranks import correlation, ranks
from driftmon.summaries.cells import split

ROWS = 3000  # are enough to know a correlation to within 0.02


def fit(reference: ReferenceTable) -> EvaluateTable:
    partners = _partners(reference)

    def evaluate(live: LiveTable) -> Iterator[Evidence]:
        size = live.profile.sizes.get(live.period.live())
        if size is None or size.rows < reference.settings.min_rows:
            return
        numbers = {name: own.values for name, own in live.samples.items() if isinstance(own, Numbers)}
        ranked = cache(lambda name: ranks(_thinned(numbers[name])))
        for name, partner in partners.items():
            if name not in numbers or partner not in numbers:
                continue
            blank = blank_check(reference.selection.specs[name], "relation")
            if found := correlation(ranked(name), ranked(partner)):
                rows = figure(min(found[1], size.effective_rows()))
                yield Evidence(blank, statistics={"partner": partner, "correlation": figure(found[0]), "rows": rows})
            else:
                reason = f"It or its partner, {partner}, is constant or nearly empty in this window."
                yield Evidence(replace(blank, reason=reason), expected_gap=True)

    return evaluate


def judge(statistics: Statistics, recent: Recent) -> list[Outcome] | str:
    windows, name, partner = Windows(statistics, recent), recent.check.feature or "", statistics["partner"]
    same = [own["partner"] == partner for own in windows.statistics]
    rhos = np.where(same, windows["correlation"], np.nan)
    if not abs(usual_of(rhos)) >= RELATED / 2:
        return f"Recent windows do not show that it goes with {partner}."
    what = f"{name} and {partner} no longer go together"
    return windows.judge([correlation_test("partner", rhos, windows["rows"], RESHAPED, what, columns=(name, partner))])


def _numeric(selection: Selection) -> list[str]:
    return sorted(name for name, spec in selection.specs.items() if spec.scored and spec.kind == "numeric")


def _count(selection: Selection) -> int:
    return count if (count := len(_numeric(selection))) > 1 else 0


CHECK = TableCheck(0.05, fit, lambda selection, _: _count(selection), judge, SOUND_WINDOWS)


def _partners(reference: ReferenceTable) -> Mapping[str, str]:
    """Return each column's closest partner by rank correlation within the reference's windows, if it is close."""
    samples = {name: reference.samples.get(name) for name in _numeric(reference.selection)}
    numbers = {name: own.values for name, own in samples.items() if isinstance(own, Numbers) and len(own.values)}
    if len(numbers) < 2:
        return {}
    table = np.array([np.nan_to_num(ranks(_thinned(values))) for values in numbers.values()], np.float32)
    for rows in split(_thinned(reference.profile.sample.windows)).values():
        table[:, rows] -= table[:, rows].mean(1, keepdims=True)
    table /= np.linalg.norm(table, axis=1, keepdims=True) + 1e-3
    closeness = np.abs(table @ table.T)
    np.fill_diagonal(closeness, 0)
    names = list(numbers)
    return {name: names[row.argmax()] for name, row in zip(names, closeness, strict=True) if row.max() >= RELATED}


def _thinned(values: NDArray[Any]) -> NDArray[Any]:
    return values if len(values) <= ROWS else values[np.linspace(0, len(values) - 1, ROWS).astype(np.intp)]
