"""A numeric column's rank correlation with its closest partner.

Where a relation comes and goes with the weather, only a complete break can be told. So the check also asks whether
the column still follows its own values of about the same time, which is often the steadier sign.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftmon.calibration.constants import MISMATCHED, RELATED
from driftmon.checks.protocol import LiveTable
from driftmon.checks.series import LINEAR, Test, Windows, figure, saying, usual_of
from driftmon.checks.values.timing import LEAST_BINS
from driftmon.columns import Column, Floats, Ints, Labels, Numbers
from driftmon.stats.ranks import correlation, ranks
from driftmon.summaries.cells import TIME_BINS, split
from driftmon.summaries.scale import without_sentinels
from driftmon.summaries.values import Values

ROWS = 3000  # are enough to know a correlation to within 0.02
ENTITIES = 2  # columns of labels are tried as the names of separate series


def statistics(
    live: LiveTable, pairs: Mapping[str, str], series: Sequence[str], independent: float
) -> dict[str, dict[str, Any]]:
    """Return each paired column's correlations, which are none if it or its partner is constant or nearly empty."""
    numbers = {name: own.values for name, own in live.samples.items() if isinstance(own, Numbers)}
    ranked = cache(lambda name: ranks(_thinned(numbers[name])))
    cells = _cells(live, series)

    def of(name: str, partner: str) -> dict[str, Any]:
        if not (found := correlation(ranked(name), ranked(partner))):
            return {}
        serial = _serial(_thinned(numbers[name]), ranked(name), cells) if cells else {}
        return {
            "partner": partner,
            "correlation": figure(found[0]),
            "rows": figure(min(found[1], independent)),
            **serial,
        }

    return {name: of(name, partner) for name, partner in pairs.items() if name in numbers and partner in numbers}


def tests(windows: Windows) -> Iterator[Test]:
    """The score is the share of mismatched rows that would explain the fall in both correlations."""
    name, partner = windows.recent.check.feature or "", windows.live.get("partner")
    if partner is None:
        return
    rhos = windows.where("partner", "correlation")
    shares, ceilings, variances, said = [], [], [], []
    # Mismatching a share s of the rows leaves 1 - s of a correlation with a partner, and (1 - s)² of a serial one.
    for values, power, ceiling, what in (
        (rhos, 1, np.full(len(rhos), np.nan), f"{name} and {partner} have a rank correlation of"),
        (windows["serial"], 2, _new_scatter(windows), f"{name} follows its values of about the same time by"),
    ):
        if abs(usual := usual_of(values)) >= RELATED / 2 and np.isfinite(values[-1]):
            kept = values / usual
            shares.append(1 - (kept if power == 1 else np.sqrt(np.maximum(kept, 0))))
            ceilings.append(ceiling)
            # Twice a normal sample's variance, since a few odd rows move a correlation far. More until windows show it.
            loose = 1 - usual**2 + 1 / windows["rows"]
            variances.append(2 * loose ** (1 + windows.learnt) / (windows["rows"] * (power * usual) ** 2))
            said.append(f"{what} {values[-1]:.2f}, against {usual:.2f} usually")
    if not shares:
        return
    # Each estimate counts by how steady it has been.
    estimates, noise = np.array(shares), np.array(variances)
    weights = np.isfinite(estimates) / np.nanmean(estimates[:, :-1] ** 2 + noise[:, :-1] / 2, 1, keepdims=True)
    weights = weights / np.where(weights.any(0), weights.sum(0), np.nan)
    share, variance = (weights * np.nan_to_num(np.fmin(estimates, ceilings))).sum(0), (weights**2 * noise).sum(0)
    share = np.minimum(share, np.fmin.reduce(estimates) + MISMATCHED[1])  # a fault never raises either correlation
    details = {"partner": partner, "correlation": windows.live["correlation"]}
    yield Test(
        "mismatch", LINEAR, share, variance, MISMATCHED, saying("; ".join(said)), "wait", details, (name, partner)
    )


def _new_scatter(windows: Windows) -> Floats:
    """Return the share of each window's variance about its neighbours in time that a usual window does not have.

    A correlation also falls on a calm day, when only noise is left. But only mismatched rows add to that noise.
    """
    rise = windows["roughness"] - usual_of(windows["roughness"])
    return np.asarray(1 - 4 ** -np.maximum(rise, 0))


def partners(columns: Mapping[str, Column], windows: Ints) -> Mapping[str, str]:
    """Return each column's closest partner within the reference's windows, for the columns that go with any other."""
    numbers = {name: own.values for name, own in columns.items() if isinstance(own, Numbers) and len(own.values)}
    if len(numbers) < 2:
        return {}
    table = np.array([np.nan_to_num(ranks(_thinned(values))) for values in numbers.values()], np.float32)
    overall = _closeness(table)
    for rows in split(_thinned(windows)).values():
        table[:, rows] -= table[:, rows].mean(1, keepdims=True)
    names, within = list(numbers), _closeness(table)
    related = (np.maximum(overall, within).max(1) >= RELATED) & (within.max(1) > 0)
    return {names[index]: names[within[index].argmax()] for index in np.flatnonzero(related)}


def _closeness(table: Floats) -> Floats:
    """Return the absolute correlations between the centred rows of a table, with zeros on the diagonal."""
    units = table / (np.linalg.norm(table, axis=1, keepdims=True) + 1e-3)
    closeness: Floats = np.abs(units @ units.T).round(4)
    np.fill_diagonal(closeness, 0)
    return closeness


def entities(columns: Mapping[str, Column]) -> list[str]:
    """Return the columns with the fewest labels. One may name the stations or shops whose series are interleaved."""
    counts = {name: len(own.names) for name, own in columns.items() if isinstance(own, Labels)}
    return sorted((name for name in counts if counts[name] > 1), key=lambda name: (counts[name], name))[:ENTITIES]


def _cells(live: LiveTable, names: Sequence[str]) -> list[Ints]:
    """Return ways to place each row in a series: by its part of the window's time alone, and within each entity."""
    if live.tags.bins is None or live.period.index < 0:
        return []
    bins = _thinned(live.tags.bins).astype(np.intp)
    if np.count_nonzero(np.bincount(bins)) < LEAST_BINS:
        return []
    columns = (own for name in names if isinstance(own := live.samples.get(name), Labels))
    series = (np.unique(_thinned(own.codes), return_inverse=True)[1] for own in columns)
    return [bins, *(bins + (TIME_BINS + 1) * own for own in series)]


def _serial(values: Floats, ranked: Floats, cells: Sequence[Ints]) -> dict[str, float]:
    """Return Moran's I in the series that fit best, and log2 of the values' mean distance from their neighbours."""
    present = np.isfinite(ranked)
    ranked, values, cells = ranked[present], values[present].astype(np.float64), [own[present] for own in cells]
    moran, best = max((_moran(ranked, own), index) for index, own in enumerate(cells))
    real = ~np.isin(values, without_sentinels(Values.of(values))[1])  # a sentinel's distance would drown the others
    with np.errstate(over="ignore", invalid="ignore"):
        near, means = _neighbours(values[real], cells[best][real])
        distance = float(np.abs(values[real][near] - means).mean()) if len(means) else 0.0
    return {"serial": figure(moran), **({"roughness": figure(math.log2(distance))} if 0 < distance < math.inf else {})}


def _moran(ranked: Floats, cells: Ints) -> float:
    near, means = _neighbours(ranked, cells)
    total = float(ranked[near] @ ranked[near])
    return float(np.clip(ranked[near] @ means / total, -1, 1)) if total and 2 * len(means) >= len(ranked) else 0.0


def _neighbours(values: Floats, cells: Ints) -> tuple[NDArray[np.bool_], Floats]:
    """Return the rows that have neighbours, and the mean of those: the others in a cell and, less so, either side."""
    sums, weights = (np.convolve(np.bincount(cells, each), [0.25, 1, 0.25])[1:-1][cells] for each in (values, None))
    near = weights > 1
    return near, (sums - values)[near] / (weights[near] - 1)


def _thinned(values: NDArray[Any]) -> NDArray[Any]:
    return values if len(values) <= ROWS else values[np.linspace(0, len(values) - 1, ROWS).astype(np.intp)]
