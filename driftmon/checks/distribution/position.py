"""A column's distribution in a few numbers, from which the distance between any two stored windows can be found."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftmon.checks.recent import Statistics
from driftmon.columns import Floats
from driftmon.explain.explanation import FEW, rounded
from driftmon.summaries.counts import Counts
from driftmon.summaries.observed import Observed
from driftmon.summaries.scale import without_sentinels

SLICES = 20
LEVELS = (np.arange(10 * SLICES) + 0.5) / (10 * SLICES)
MOST_LABELS = 30


def position(column: Observed[Any]) -> Statistics:
    """Return the mean of each twentieth of the sorted values, or the shares of the commonest labels.

    With few rows, neighbouring twentieths share one mean, so that no number stands for fewer than five rows.
    Sentinels are left out: how many there happen to be would drown every other change.
    """
    values = column.present
    if isinstance(values, Counts):
        shares = values.masses / values.mass
        labels, common = list(values.by_label), np.flatnonzero(shares * column.rows >= 2 * FEW)
        named = sorted(common.tolist(), key=lambda at: (-shares[at], labels[at]))[:MOST_LABELS]
        return {"shares": {labels[at]: round(float(shares[at]), 5) for at in named}}
    groups = next(count for count in (20, 10, 5, 2, 1) if count * FEW <= column.rows or count == 1)
    means = (without_sentinels(values)[0].quantiles(LEVELS) / (len(LEVELS) // groups)).reshape(groups, -1).sum(axis=1)
    return {"means": rounded(np.repeat(means, SLICES // groups), 4)}


def as_points(positions: Sequence[Statistics]) -> Floats:
    """Return a row for each position, such that the W1 between two is the sum of their rows' absolute differences."""
    if "means" in positions[0]:
        return np.asarray(np.array([own["means"] for own in positions]) / SLICES)
    labels = sorted({label for own in positions for label in own["shares"]})
    shares = np.array([[own["shares"].get(label, 0.0) for label in labels] for own in positions])
    return np.asarray(np.column_stack([shares, 1 - shares.sum(axis=1)]) / 2)


def distances(points: Floats, others: Floats, scale: float) -> Floats:
    """Return the W1 between rows of points, in units of `scale`. A distance too large for arithmetic is cut short."""
    with np.errstate(over="ignore"):
        gaps: Floats = np.abs(points - others)
        scaled: Floats = gaps.sum(axis=-1) / (scale or 1.0)
    return np.asarray(np.minimum(scaled, 1e100))


def own_scale(positions: Sequence[Statistics]) -> float:
    """Return the standard deviation of these windows' values together; 1 for labels, whose distance has no unit."""
    if "means" not in positions[0]:
        return 1.0
    means = np.array([own["means"] for own in positions])
    size = float(np.abs(means).max()) or 1.0
    return size * float((means / size).std())


def is_constant(own: Statistics) -> bool:
    """Say whether a window has a single value, as far as its position shows."""
    return bool(own["means"][0] == own["means"][-1]) if "means" in own else 1.0 in own["shares"].values()
