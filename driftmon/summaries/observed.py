"""The values of one column in one cell, with the number of independent rows that they are worth."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from driftmon.columns import Column, Floats, Ints, Labels, Numbers
from driftmon.summaries.cells import Cell
from driftmon.summaries.counts import Counts
from driftmon.summaries.profile import ColumnProfile, Profile
from driftmon.summaries.values import Values


@dataclass(frozen=True)
class Observed[Kept: Values | Counts]:
    present: Kept
    rows: float  # the independent rows that those values are worth
    mass: float = 0.0  # of all the cell's rows, the missing ones too
    all_rows: float = 0.0  # and the independent rows that those are worth, if each unit's rows are alike

    @property
    def missing(self) -> float:
        return min(1.0, max(0.0, round(1 - self.present.mass / self.mass, 12)))

    @property
    def cautious_rows(self) -> float:
        """The effective rows if the rows of a unit were all alike. A rare event may well lie in a single unit."""
        return self.all_rows * self.present.mass / self.mass


def observe(profile: Profile, column: ColumnProfile, icc: float, least: int, cell: Cell) -> Observed[Any] | None:
    """Return a column's values in one cell, or None if the cell has no rows, or fewer than `least` values."""
    size = profile.sizes.get(cell)
    if size is None or cell not in column.cells:
        return None
    share = min(1.0, column.cells[cell].mass / size.mass)
    if round(size.rows * share) < least:
        return None
    rows = size.effective_rows(icc)
    # Whole numbers stay whole, which the exact tests rely on.
    return Observed(column.cells[cell], max(1.0, round(rows * share, 6)), size.mass, size.effective_rows())


def intraclass_correlation(sample: Column, units: Ints | None) -> float:
    """Return an upper estimate, from 0 to 1, of how alike two rows of one unit are in this column."""
    if units is not None and isinstance(sample, Numbers):
        return _number_icc(sample.values, units)
    return _label_icc(sample.codes, units) if units is not None and isinstance(sample, Labels) else 1.0


def _number_icc(values: Floats, units: Ints) -> float:
    """Return the largest correlation within units of the rank, its cube, and its distance from the middle."""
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


def _label_icc(codes: Ints, units: Ints) -> float:
    """Return Cohen's kappa for pairs of rows of one unit: how much more often than chance they share a label."""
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
