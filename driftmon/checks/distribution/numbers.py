"""The distribution of a numeric column: its W1 score, that score's noise, and how its windows vary."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from driftmon.calibration.evidence import DRIFT, FittedTest, TestResult
from driftmon.calibration.variation import Variation, share_variation
from driftmon.columns import Floats
from driftmon.stats.nulls import SEED, Simulated, difference_rows
from driftmon.summaries.observed import Observed
from driftmon.summaries.scale import RobustScale
from driftmon.summaries.values import Values

DRAWS = 2000
# Quantile levels, a thirtieth apart in the middle and ever closer towards the tails.
LEVELS = 1 / (1 + np.exp(-2.2 * np.sinh(np.linspace(-2.7, 2.7, 97))))
_BETWEEN_LEVELS = (LEVELS[1:] + LEVELS[:-1]) / 2


def number_test(reference: Observed[Values], windows: Sequence[Observed[Values]]) -> FittedTest[Observed[Values]]:
    scale = RobustScale.of(reference.present, reference.rows)
    clipped = reference.present.clip(scale.low, scale.high)

    def run(live: Observed[Values]) -> TestResult:
        fenced = Observed(live.present.clip(scale.low, scale.high), live.rows)
        inside = clipped.distance(fenced.present)
        distance = inside  # W1 is the area between the CDFs, so the parts beyond the fences simply add
        if clipped is not reference.present or fenced.present is not live.present:
            tails = zip(
                reference.present.tails(scale.low, scale.high), live.present.tails(scale.low, scale.high), strict=True
            )
            distance += sum(before.distance(after) for before, after in tails)
        null = wasserstein_null(Observed(clipped, reference.rows), fenced, scale.scale)
        return TestResult(inside / scale.scale, null, distance if math.isfinite(distance) else None, scale.scale)

    return FittedTest("distribution", run, DRIFT, number_variation(clipped, windows, scale.scale))


def wasserstein_null(reference: Observed[Values], live: Observed[Values], scale: float = 1.0) -> Simulated:
    """W1 between two samples dealt from the pooled rows.

    W1 is Σ |gap between the CDFs| · spacing of the values. The gaps' law depends on the sizes alone, so one simulated
    matrix serves every column, which supplies only its spacings.
    """
    knots = _knots(reference.present, live.present)
    pooled = sum(
        side.rows * (side.present.cdf(knots[:-1]) + side.present.cdf(knots[1:], "left")) for side in (reference, live)
    ) / (2 * (reference.rows + live.rows))
    spacings = np.diff(knots) / scale
    rows = difference_rows(reference.rows, live.rows)
    deviations = spacings * np.sqrt(np.maximum(pooled * (1 - pooled), 0) / rows)
    weights = np.bincount(_BETWEEN_LEVELS.searchsorted(pooled), deviations, len(LEVELS))
    draws = _standard_gaps(_rounded(rows)) @ weights.astype(np.float32)
    jump = max(spacings.sum(where=np.less(pooled, 0.5)), spacings.sum(where=np.greater_equal(pooled, 0.5))) / rows
    return Simulated.of(draws, float(jump), float(spacings.max(initial=0)) / rows)


def number_variation(reference: Values, windows: Sequence[Observed[Values]], scale: float = 1.0) -> Variation:
    knots = _knots(reference)
    middles = knots[:-1] / 2 + knots[1:] / 2
    shares = np.array([window.present.cdf(middles) for window in windows])
    return share_variation(shares, np.array([w.rows for w in windows]), np.diff(knots) / scale, cumulative=True)


def _knots(*sides: Values) -> Floats:
    knots = np.sort(np.concatenate([side.quantiles(LEVELS) for side in sides]))
    return np.asarray(knots[np.append(True, knots[1:] > knots[:-1])])


def _rounded(rows: float) -> int:
    """Standardised gaps change slowly with the size, and ever more slowly, so that few matrices are needed."""
    step = 0.5 if rows < 256 else 2
    return max(1, round(2 ** (round(math.log2(rows) / step) * step)))


@lru_cache(maxsize=64)
def _standard_gaps(rows: int) -> Floats:
    """|empirical CDF - level| at each level, in standard deviations, for samples of this size."""
    counts = np.random.default_rng(SEED).multinomial(rows, np.diff(LEVELS, prepend=0, append=1), DRAWS)
    gaps = np.abs(counts[:, :-1].cumsum(axis=1) - rows * LEVELS) / np.sqrt(rows * LEVELS * (1 - LEVELS))
    return np.asarray(gaps, np.float32)
