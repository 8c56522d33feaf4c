"""Ranks, and the correlation between them."""

import math

import numpy as np

from driftmon.columns import Floats

LEAST_PAIRS = 10


def ranks(values: Floats) -> Floats:
    """Return each value's mid-rank, scaled to lie between -1 and 1. NaN stays NaN.

    >>> ranks(np.array([7.0, 1.0, np.nan, 7.0, 3.0])).tolist()
    [0.5, -0.75, nan, 0.5, -0.25]
    """
    present, found = np.isfinite(values), np.full(len(values), np.nan)
    _, places, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    found[present] = ((2 * np.cumsum(counts) - counts) / max(1, len(places)) - 1)[places]
    return found


def correlation(first: Floats, second: Floats) -> tuple[float, float] | None:
    """Return Pearson's correlation over the rows that have both values, and how many rows it rests on.

    Where nearly all values are tied, it rests on the few others: the count is scaled by the kurtosis of untied ranks,
    1.8, over the larger of the two found. It is None if either side is constant, or there are too few rows.
    """
    both = np.isfinite(first + second)
    if (rows := int(both.sum())) < LEAST_PAIRS:
        return None
    a, b = first[both], second[both]
    a, b = a - a.mean(), b - b.mean()
    squares = a * a, b * b
    sums = [float(own.sum()) for own in squares]
    if min(sums) < 1e-12:
        return None
    resting = min(1.8 * total**2 / float(own @ own) for own, total in zip(squares, sums, strict=True))
    return max(-1.0, min(1.0, float(a @ b) / math.sqrt(sums[0] * sums[1]))), min(rows, resting)
