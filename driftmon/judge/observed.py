"""One cell of one column, as the probes see it."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from driftmon.columns import Floats, Ints
from driftmon.summaries.counts import Counts
from driftmon.summaries.values import Values

Kept = TypeVar("Kept", bound=Values | Counts, covariant=True)


@dataclass(frozen=True)
class Observed(Generic[Kept]):
    present: Kept
    rows: float  # the independent rows that those values are worth
    mass: float = 0.0  # of all the cell's rows, the missing ones too
    all_rows: float = 0.0  # and the independent rows that those are worth, if each unit's rows are alike

    @property
    def missing(self) -> float:
        return min(1.0, max(0.0, round(1 - self.present.mass / self.mass, 12)))

    @property
    def cautious_rows(self) -> float:
        """`rows` for rare events, which may all belong to one unit however unlike its rows usually are."""
        return self.all_rows * self.present.mass / self.mass


def harmonic(n: float, m: float) -> float:
    """The one sample size that is as noisy as the gap between two."""
    return n * m / (n + m)


def number_likeness(values: Floats, units: Ints) -> float:
    """How alike two rows of one unit are, from 0 to 1: the larger correlation, in rank or in extremity."""
    kept = np.isfinite(values)
    if not kept.any():
        return 1.0
    ordered = np.sort(values[kept])
    ranks = (ordered.searchsorted(values[kept], "left") + ordered.searchsorted(values[kept], "right")) / len(
        ordered
    ) - 1
    members = np.unique(units[kept], return_inverse=True)[1]
    pairs = _pairs(members)
    correlations = []
    for trait in (ranks, ranks**3, np.abs(ranks)):
        centred = trait - trait.mean()
        products = np.sum(np.bincount(members, centred) ** 2) - np.sum(centred**2)
        correlations.append(products / (pairs * centred.var()) if pairs and centred.var() > 1e-12 else 1.0)
    return _upper_bound(max(correlations), pairs)


def label_likeness(codes: Ints, units: Ints) -> float:
    """How much more often than chance two rows of one unit share a label, from 0 to 1."""
    members = np.unique(units, return_inverse=True)[1]
    pairs = _pairs(members)
    chance = float(np.sum((np.bincount(codes + 1) / max(1, len(codes))) ** 2))
    if not pairs or chance > 1 - 1e-12:
        return 1.0
    agreeing = _pairs(np.unique(members * (int(codes.max()) + 2) + codes, return_inverse=True)[1])
    return _upper_bound((agreeing / pairs - chance) / (1 - chance), pairs)


def _pairs(members: Ints) -> float:
    sizes = np.bincount(members)
    return float(np.sum(sizes * (sizes - 1)))


def _upper_bound(correlation: float, pairs: float) -> float:
    """Few pairs say little, so the estimate is raised by about two standard errors."""
    return float(np.clip(1.1 * correlation + 3 / np.sqrt(max(pairs, 1)), 0, 1))
