"""Both sides of a numeric feature on one grid of quantiles, so that explaining costs the same at any size."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftmon.columns import Floats
from driftmon.explain.explanation import FEW
from driftmon.stats.costs import binary_scale
from driftmon.summaries.values import Values

POINTS = 1000
LEVELS = (np.arange(POINTS) + 0.5) / POINTS


@dataclass(frozen=True)
class Grid:
    # Divided by `scale`, a power of two, so that nothing overflows and ties stay exact.
    reference: Floats
    live: Floats
    scale: float
    rows: float  # of the smaller side

    @classmethod
    def of(cls, reference: Values, live: Values) -> Self:
        before, after = _quantiles(reference), _quantiles(live)
        scale = binary_scale(before, after)
        return cls(before / scale, after / scale, scale, min(_rows(reference), _rows(live)))

    def holds_enough(self, points: int) -> bool:
        return points * self.rows >= FEW * POINTS

    def means(self, part: slice) -> tuple[float, float]:
        """Return each side's mean over some of the levels, in the feature's units."""
        return ascending_mean(self.reference[part]) * self.scale, ascending_mean(self.live[part]) * self.scale


def _rows(values: Values) -> float:
    return max(len(values.sorted), values.mass)  # a signature has fewer entries than rows


def _quantiles(values: Values) -> Floats:
    """Return the quantiles, with the two most extreme rows at each end clipped to the third so that neither shows."""
    edge = min(0.5, FEW / 2 / _rows(values))
    return values.quantiles(LEVELS.clip(edge, 1 - edge))


def ascending_mean(ascending: Floats) -> float:
    return float(ascending[0] + (ascending - ascending[0]).sum() / len(ascending))  # exact for ties
