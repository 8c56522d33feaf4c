"""The unit of a numeric score: the reference's standard deviation, safe from outliers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from driftmon.stats.kernel import BLOCK
from driftmon.summaries.values import Values

FENCE_WIDTHS = 1.5  # of the trimmed range, beyond each end of it: 9.3 standard deviations from a normal mean
_PERCENTILES = (np.arange(200) + 0.5) / 200


@dataclass(frozen=True)
class RobustScale:
    """The standard deviation of the reference after clipping to [low, high] = [q1 - 1.5 r, q99 + 1.5 r].

    q1 and q99 are the ends of the reference's trimmed range, and r = q99 - q1. Both sides are clipped before scoring.
    """

    low: float
    high: float
    centre: float
    scale: float
    sentinels: tuple[float, ...] = ()  # values that many rows share, far from all others. They do not count.

    @property
    def ceiling(self) -> float:
        """The largest score that two clipped samples can have."""
        return (self.high - self.low) / self.scale

    @classmethod
    def of(cls, reference: Values, rows: float) -> Self:
        rest, sentinels = without_sentinels(reference)
        return replace(cls._of(rest, rows * rest.mass / reference.mass), sentinels=sentinels)

    @classmethod
    def _of(cls, reference: Values, rows: float) -> Self:
        low, centre, high = trimmed_range(reference, rows, 0.01)
        if low == high:
            # A constant has no spread, so any change beyond float32 rounding counts in full: the score is then the
            # share of rows that left it.
            width = max(min(abs(centre) * 1e-5, 1.0), abs(centre) * 1e-15) or 1e-12
            return cls(centre - width, centre + width, centre, width)
        width = high - low
        low, high = low - FENCE_WIDTHS * width, high + FENCE_WIDTHS * width
        return cls(low, high, centre, width * _deviation(reference, low, high, centre, width))


def trimmed_range(values: Values, rows: float, tail: float) -> tuple[float, float, float]:
    """Return the lowest value, the median and the highest, after trimming the share `tail` from each end.

    At least one row is trimmed. The share is of the rows that differ from the median, so a column that is
    nearly always 0 keeps its rare values.
    """
    median = values.quantile(0.5)
    tied = values.share_up_to(median) - values.share_below(median)
    cut = min(0.5, max(tail * (1 - tied), 1.5 / rows))
    return values.quantile(cut), median, values.quantile(1 - cut)


def without_sentinels(values: Values) -> tuple[Values, tuple[float, ...]]:
    """Return the values that are no sentinels, and the sentinels."""
    if not (sentinels := _sentinels(values)):
        return values, ()
    kept = ~np.isin(values.sorted, sentinels)
    return Values(values.sorted[kept], None if values.weights is None else values.weights[kept]), sentinels


def _sentinels(values: Values) -> tuple[float, ...]:
    """Return the repeated values, such as 9999, that lie beyond where the majority of the rows would be clipped."""
    quantiles = values.quantiles(_PERCENTILES)
    away = np.abs(quantiles / 2 - quantiles[len(quantiles) // 2] / 2)
    order = np.argsort(away, kind="stable")
    away, quantiles = away[order], quantiles[order]
    # The rows inside a gap must have some spread of their own: the rare ones of a flag are no sentinels.
    inside = max(len(away) // 2, int(np.count_nonzero(away == 0)) + 3)
    gaps = inside + np.flatnonzero(away[inside:] / (1 + 2 * FENCE_WIDTHS) > away[inside - 1 : -1])
    if not len(gaps):
        return ()
    far = np.unique(quantiles[gaps[0] :])
    repeats = values.cdf(far) - values.cdf(far, "left")
    return tuple(far[(repeats >= _PERCENTILES[0]) & (repeats * values.mass > 1.5)].tolist())


def _deviation(values: Values, low: float, high: float, centre: float, width: float) -> float:
    total = squares = 0.0
    for first in range(0, len(values.sorted), BLOCK):
        scaled = (values.sorted[first : first + BLOCK].clip(low, high) - centre) / width  # or a square could overflow
        weighted = scaled if values.weights is None else scaled * values.weights[first : first + BLOCK]
        total, squares = total + float(weighted.sum()), squares + np.einsum("i,i", weighted, scaled)
    return float(np.sqrt(squares / values.mass - (total / values.mass) ** 2))
