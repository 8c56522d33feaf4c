"""The 1-D kernel, sort included, against SciPy on a million values a side."""

import timeit

import numpy as np
from scipy.stats import wasserstein_distance

from driftmon.summaries.values import Values

ROWS = 1_000_000


def kernel(u, v):
    return Values.of(u).distance(Values.of(v))


def best_seconds(distance, u, v):
    return min(timeit.repeat(lambda: distance(u, v), number=1, repeat=7))


def main():
    random = np.random.default_rng(0)
    cases = {
        "normal, equal sizes": (random.normal(size=ROWS), random.normal(0.1, size=ROWS)),
        "skewed, unequal sizes": (random.lognormal(size=ROWS), random.lognormal(size=ROWS - 7919)),
        "counts, with ties": (random.poisson(4, ROWS).astype(float), random.poisson(5, ROWS).astype(float)),
    }
    for name, (u, v) in cases.items():
        theirs, ours = (best_seconds(distance, u, v) for distance in (wasserstein_distance, kernel))
        gap = abs(kernel(u, v) / wasserstein_distance(u, v) - 1)
        print(f"{name:22} SciPy {theirs:.3f} s, driftmon {ours:.3f} s: {theirs / ours:.1f} times, off by {gap:.0e}.")


if __name__ == "__main__":
    main()
