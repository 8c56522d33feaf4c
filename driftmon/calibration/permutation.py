"""Null distributions of W1, as a permutation test would give them, without the cost of permuting every column."""

import math
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from driftmon.columns import Floats, Ints
from driftmon.stats.nulls import SEED, Simulated, difference_rows
from driftmon.summaries.observed import Observed
from driftmon.summaries.values import Values

NUMBER_DRAWS, LABEL_DRAWS = 2000, 1000
PERMUTED_LABELS = 16  # the commonest are permuted one by one; the rest are many small terms, whose sum is nearly normal
NORMAL_ROWS = 25  # a count of which so many are expected is nearly normal
# Quantile levels, a thirtieth apart in the middle and ever closer towards the tails.
LEVELS = 1 / (1 + np.exp(-2.2 * np.sinh(np.linspace(-2.7, 2.7, 97))))
_BETWEEN_LEVELS = (LEVELS[1:] + LEVELS[:-1]) / 2


def wasserstein_null(reference: Observed[Values], live: Observed[Values], scale: float = 1.0) -> Simulated:
    """Return the distribution of W1 / scale when the pooled values are divided between the sides at random.

    W1 is Σ |gap between the CDFs| · spacing of the values. The gaps' law depends on the sizes alone, so one simulated
    matrix serves every column, which supplies only its spacings.
    """
    knots = knots_of(reference.present, live.present)
    pooled = sum(
        side.rows * (side.present.cdf(knots[:-1]) + side.present.cdf(knots[1:], "left")) for side in (reference, live)
    ) / (2 * (reference.rows + live.rows))
    spacings = np.diff(knots) / scale
    rows = difference_rows(reference.rows, live.rows)
    deviations = spacings * np.sqrt(np.maximum(pooled * (1 - pooled), 0) / rows)
    weights = np.bincount(_BETWEEN_LEVELS.searchsorted(pooled), deviations, len(LEVELS))
    draws = _standard_gaps(_rounded(rows)) @ weights.astype(np.float32)
    lower = float(spacings @ np.less(pooled, 0.5))
    return Simulated.of(draws, max(lower, float(spacings.sum()) - lower) / rows, float(spacings.max(initial=0)) / rows)


def total_variation_null(pooled: Ints, reference_rows: float, live_rows: float) -> Simulated:
    """Return the distribution of the total variation when rows with these pooled label counts are divided at random."""
    pooled = np.sort(pooled)[::-1]
    total = int(pooled.sum())
    drawn = int(np.clip(round(total * min(reference_rows, live_rows) / (reference_rows + live_rows)), 1, total))
    share = drawn / total
    if drawn == total:
        return Simulated.of(np.zeros(LABEL_DRAWS), step=2.0)
    common, rare = pooled[:PERMUTED_LABELS], pooled[PERMUTED_LABELS:]
    piles = np.append(common, rare.sum())
    normal = _normal_draws()
    deviations: Floats
    # In a sum over many labels, the rough shape of each count is enough. Permuting takes ten times as long.
    enough = 1 if len(rare) else NORMAL_ROWS
    if permuted := share * piles[piles > 0].min() < enough and total < 10**9:  # which is numpy's limit
        deviations = np.random.default_rng(SEED).multivariate_hypergeometric(piles, drawn, LABEL_DRAWS) - share * piles
    else:  # independent binomial counts, by the Cornish-Fisher expansion, given their total
        z: Floats = normal[:, : len(piles)]
        skew: Floats = (z * z - 1) * ((1 - 2 * share) / 6 * (piles > 0))
        counts: Floats = share * piles + z * np.sqrt(share * (1 - share) * piles) + skew
        deviations = counts.round().clip(0) - share * piles
        deviations -= np.outer(deviations.sum(axis=1), piles / total)
    draws = np.abs(deviations[:, :-1]).sum(axis=1)
    if len(rare):
        mean, slope, variance = _rare_moments(rare, share, total)
        spread: Floats = mean + slope * deviations[:, -1] + math.sqrt(variance) * normal[:, -1]
        least: Floats = np.abs(deviations[:, -1])
        rest: Floats = np.maximum(spread, least)
        draws += rest
    rows = difference_rows(drawn, total - drawn)
    approximate = not permuted or len(rare) or total != reference_rows + live_rows
    return Simulated.of(np.minimum(draws / (2 * rows), 1), jump=1 / rows, step=1 / rows if approximate else 0.0)


def permuted_distances(
    distance: Callable[[Floats, Floats], float], pooled: Floats, n: float, m: float, draws: int
) -> Floats:
    """Return draws of any distance, when rows with these pooled counts are divided at random into n and m."""
    random = np.random.default_rng(SEED)
    counts = np.maximum(np.round(pooled * min(1.0, 1e8 / float(pooled.sum()))), pooled > 0).astype(np.int64)
    if counts.sum() < 2:
        return np.zeros(draws)
    drawn = int(np.clip(round(counts.sum() * m / (n + m)), 1, counts.sum() - 1))
    permuted = random.multivariate_hypergeometric(counts, drawn, draws)
    return np.array([distance((counts - side).astype(np.float64), side.astype(np.float64)) for side in permuted])


def knots_of(*sides: Values) -> Floats:
    """Return the sides' distinct quantiles, between which their CDFs are taken to be flat."""
    knots: Floats = np.sort(np.concatenate([side.quantiles(LEVELS) for side in sides]))
    distinct = np.concatenate([[True], knots[1:] > knots[:-1]])
    return knots.compress(distinct)


def _rounded(rows: float) -> int:
    """Round a sample size to one of a few, which share a simulation: standardised gaps change slowly with it."""
    step = 0.5 if rows < 256 else 2
    return max(1, round(2 ** (round(math.log2(rows) / step) * step)))


@lru_cache(maxsize=64)
def _standard_gaps(rows: int) -> Floats:
    """Simulate |empirical CDF - level| at each level, in standard deviations, for samples of this size."""
    counts = np.random.default_rng(SEED).multinomial(rows, np.diff(LEVELS, prepend=0, append=1), NUMBER_DRAWS)
    gaps = np.abs(counts[:, :-1].cumsum(axis=1) - rows * LEVELS) / np.sqrt(rows * LEVELS * (1 - LEVELS))
    return np.asarray(gaps, np.float32)


@cache
def _normal_draws() -> Floats:
    return np.random.default_rng(SEED).standard_normal((LABEL_DRAWS, PERMUTED_LABELS + 2))


def _rare_moments(pooled: Ints, share: float, total: int) -> tuple[float, float, float]:
    """Return the mean of Σ |count - expected| over these labels, its slope on their total, and the variance left."""
    sizes, labels = np.unique(pooled, return_counts=True)
    expected = sizes * share
    variances = expected * (1 - share)
    means, skews = np.sqrt(2 / np.pi * variances), (1 - 2 * share) * np.sqrt(8 / (9 * np.pi) * variances)
    small = expected < NORMAL_ROWS  # where the normal forms above are poor, sum over the binomial law
    counts = np.arange(80)
    ratios = np.maximum(sizes[small, None] - counts[:-1], 0) / counts[1:] * share / (1 - share)
    chances = np.cumprod(np.column_stack([(1 - share) ** sizes[small], ratios]), axis=1)
    deviations = counts - expected[small, None]
    means[small], skews[small] = (
        (chances * np.abs(deviations)).sum(axis=1),
        (chances * np.abs(deviations) * deviations).sum(axis=1),
    )
    slope = float(labels @ skews / (labels @ variances))
    variance = float(labels @ (variances - means**2) - slope * (labels @ skews))
    return float(labels @ (means * np.sqrt((total - sizes) / (total - 1)))), slope, max(variance, 0.0)
