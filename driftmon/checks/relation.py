"""The `relation` check: a numeric column no longer goes with its closest partner, as after a bad join.

Where a relation comes and goes with the weather, only a complete break can be told. So the check also asks whether
the column still follows its own values of about the same time, which is often the steadier sign.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftmon.calibration.constants import MISMATCHED, RELATED, RELATION_LENIENCY, SOUND_WINDOWS
from driftmon.calibration.evidence import Evidence, Outcome
from driftmon.checks.common import blank_check
from driftmon.checks.protocol import EvaluateTable, LiveTable, ReferenceTable, TableCheck
from driftmon.checks.recent import Recent, Statistics
from driftmon.checks.series import LINEAR, Test, Windows, figure, saying, usual_of
from driftmon.checks.values.timing import LEAST_BINS
from driftmon.columns import Floats, Ints, Labels, Numbers
from driftmon.planning.selection import Selection
from driftmon.stats.ranks import correlation, ranks
from driftmon.summaries.cells import TIME_BINS, split

ROWS = 3000  # are enough to know a correlation to within 0.02
ENTITIES = 2  # columns of labels are tried as the names of separate series


def fit(reference: ReferenceTable) -> EvaluateTable:
    partners, entities = _partners(reference), _entities(reference)

    def evaluate(live: LiveTable) -> Iterator[Evidence]:
        size = live.profile.sizes.get(live.period.live())
        if size is None or size.rows < reference.settings.min_rows:
            return
        numbers = {name: own.values for name, own in live.samples.items() if isinstance(own, Numbers)}
        ranked = cache(lambda name: ranks(_thinned(numbers[name])))
        cells = _cells(live, entities)
        for name, partner in partners.items():
            if name not in numbers or partner not in numbers:
                continue
            blank = blank_check(reference.selection.specs[name], "relation")
            if found := correlation(ranked(name), ranked(partner)):
                rows = figure(min(found[1], size.effective_rows()))
                own = {"partner": partner, "correlation": figure(found[0]), "rows": rows}
                if cells:
                    own["serial"] = figure(max(_serial(ranked(name), places) for places in cells))
                yield Evidence(blank, statistics=own)
            else:
                reason = f"It or its partner, {partner}, is constant or nearly empty in this window."
                yield Evidence(replace(blank, reason=reason), expected_gap=True)

    return evaluate


def judge(statistics: Statistics, recent: Recent) -> list[Outcome] | str:
    """The score is the share of mismatched rows that would explain the fall in both correlations."""
    name, partner = recent.check.feature or "", statistics["partner"]
    windows = Windows(statistics, replace(recent, alpha=min(0.05, RELATION_LENIENCY * recent.alpha)))
    rhos = np.where([own["partner"] == partner for own in windows.statistics], windows["correlation"], np.nan)
    shares, variances, said = [], [], []
    # Mismatching a share s of the rows leaves 1 - s of a correlation with a partner, and (1 - s)² of a serial one.
    for values, power, what in (
        (rhos, 1, f"{name} and {partner} have a rank correlation of"),
        (windows["serial"], 2, f"{name} follows its values of about the same time by"),
    ):
        if abs(usual := usual_of(values)) >= RELATED / 2 and np.isfinite(values[-1]):
            kept = values / usual
            shares.append(1 - (kept if power == 1 else np.sqrt(np.maximum(kept, 0))))
            # This is twice a normal sample's variance or more, since a few odd rows can move a correlation far.
            variances.append(2 * (1 - usual**2 + 1 / windows["rows"]) / (windows["rows"] * (power * usual) ** 2))
            said.append(f"{what} {values[-1]:.2f}, against {usual:.2f} usually")
    if not shares:
        return f"Recent windows do not show that it goes with {partner}."
    # Each estimate counts by how steady it has been.
    estimates, noise = np.array(shares), np.array(variances)
    weights = np.isfinite(estimates) / np.nanmean(estimates[:, :-1] ** 2 + noise[:, :-1] / 2, 1, keepdims=True)
    weights = weights / np.where(weights.any(0), weights.sum(0), np.nan)
    share, variance = (weights * np.nan_to_num(estimates)).sum(0), (weights**2 * noise).sum(0)
    share = np.minimum(share, np.fmin.reduce(estimates) + MISMATCHED[1])  # a fault never raises either correlation
    details = {"partner": partner, "correlation": statistics["correlation"]}
    sentence = saying("; ".join(said))
    return windows.judge(
        [Test("mismatch", LINEAR, share, variance, MISMATCHED, sentence, "wait", details, (name, partner))]
    )


def _numeric(selection: Selection) -> list[str]:
    return sorted(name for name, spec in selection.specs.items() if spec.scored and spec.kind == "numeric")


def _count(selection: Selection) -> int:
    return count if (count := len(_numeric(selection))) > 1 else 0


CHECK = TableCheck(0.1, fit, lambda run: _count(run.selection), judge, SOUND_WINDOWS)


def _partners(reference: ReferenceTable) -> Mapping[str, str]:
    """Return each column's closest partner within the reference's windows, for the columns that go with any other."""
    samples = {name: reference.samples.get(name) for name in _numeric(reference.selection)}
    numbers = {name: own.values for name, own in samples.items() if isinstance(own, Numbers) and len(own.values)}
    if len(numbers) < 2:
        return {}
    table = np.array([np.nan_to_num(ranks(_thinned(values))) for values in numbers.values()], np.float32)
    overall = _closeness(table)
    for rows in split(_thinned(reference.profile.sample.windows)).values():
        table[:, rows] -= table[:, rows].mean(1, keepdims=True)
    names, within = list(numbers), _closeness(table)
    related = (np.maximum(overall, within).max(1) >= RELATED) & (within.max(1) > 0)
    return {names[index]: names[within[index].argmax()] for index in np.flatnonzero(related)}


def _closeness(table: Floats) -> Floats:
    """Return the absolute correlations between the centred rows of a table, with zeros on the diagonal."""
    units = table / (np.linalg.norm(table, axis=1, keepdims=True) + 1e-3)
    return np.asarray(np.abs(units @ units.T).round(4) * (1 - np.eye(len(table))))


def _entities(reference: ReferenceTable) -> list[str]:
    """Return the columns with the fewest labels. One may name the stations or shops whose series are interleaved."""
    counts = {name: len(own.names) for name, own in reference.samples.items() if isinstance(own, Labels)}
    return sorted((name for name in counts if counts[name] > 1), key=lambda name: (counts[name], name))[:ENTITIES]


def _cells(live: LiveTable, entities: Sequence[str]) -> list[Ints]:
    """Return ways to place each row in a series: by its part of the window's time alone, and within each entity."""
    if live.tags.bins is None or live.period.index < 0:
        return []
    bins = _thinned(live.tags.bins).astype(np.intp)
    if np.count_nonzero(np.bincount(bins)) < LEAST_BINS:
        return []
    columns = (own for name in entities if isinstance(own := live.samples.get(name), Labels))
    series = (np.unique(_thinned(own.codes), return_inverse=True)[1] for own in columns)
    return [bins, *(bins + (TIME_BINS + 1) * own for own in series)]


def _serial(ranked: Floats, cells: Ints) -> float:
    """Return Moran's I. A row's neighbours are the others in its cell and, with less weight, those either side."""
    present = np.isfinite(ranked)
    own, cells = ranked[present], cells[present]
    sums, weights = (np.convolve(np.bincount(cells, each), [0.25, 1, 0.25])[1:-1][cells] for each in (own, None))
    near = weights > 1
    total = float(own[near] @ own[near])
    if 2 * near.sum() < len(own) or not total:
        return 0.0
    return float(np.clip(own[near] @ ((sums - own)[near] / (weights[near] - 1)) / total, -1, 1))


def _thinned(values: NDArray[Any]) -> NDArray[Any]:
    return values if len(values) <= ROWS else values[np.linspace(0, len(values) - 1, ROWS).astype(np.intp)]
