"""The exact one-dimensional Wasserstein distance, on sorted float64 values.

W_p(u, v) = (∫ |U(t) - V(t)|^p dt)^(1/p) over t in [0, 1], where U and V are the quantile functions. The root is taken,
so the result is in the values' own units: [1, 2] against [5, 6] is 4 for every p.
"""

import math
from collections.abc import Iterator

import numpy as np

from driftmon.columns import Floats, Ints

BLOCK = 16_384  # rows at a time, so that the temporaries stay in the processor's cache
RUN = 64  # values that are summed together. Two like samples of a million seldom cross within so few.


def sorted_distance(
    u: Floats, v: Floats, u_weights: Floats | None = None, v_weights: Floats | None = None, p: float = 1
) -> float:
    """Return W_p between two sorted samples. Each side's weights are scaled to sum to 1."""
    if max(-u[0], -v[0], u[-1], v[-1]) > np.finfo(np.float64).max / 2:  # a difference could overflow
        return 2 * sorted_distance(u / 2, v / 2, u_weights, v_weights, p)
    if len(u) < len(v):
        u, v, u_weights, v_weights = v, u, v_weights, u_weights
    if p == 1 and u_weights is None and len(u) > max(BLOCK, 32 * len(v)) and max(-u[0], u[-1]) < 1e290:
        u, u_weights = _pooled_against(u, v, v_weights)
    if u_weights is None and v_weights is None:
        # The masses are whole numbers times a power of two, so they are exact, and their total is divided out last.
        total, exponent = math.frexp(len(u) * len(v))
        unit = 2.0**-exponent
        summed = p == 1 and len(u) > BLOCK and max(-u[0], -v[0], u[-1], v[-1]) < 1e290
        moves = _summed_moves(u, v, unit) if summed else _even_moves(u, v, unit, np.arange(len(u)))
    else:
        source, target, mass, total = _unscaled_plan(
            np.ones(len(u)) if u_weights is None else u_weights, np.ones(len(v)) if v_weights is None else v_weights
        )
        moves = iter([(np.abs(u[source] - v[target]), mass)])
    if p == 1:
        # einsum, unlike BLAS, adds in the same order with any number of threads.
        return float(sum(np.einsum("i,i", gaps, mass) for gaps, mass in moves)) / total
    norms = np.array([weighted_norm(gaps, mass / total, p) for gaps, mass in moves])
    return weighted_norm(norms, np.ones(len(norms)), p)


def couple(u_weights: Floats, v_weights: Floats) -> tuple[Ints, Ints, Floats]:
    """Return the optimal plan between two sorted samples, as source indices, target indices and shares of mass."""
    source, target, mass, total = _unscaled_plan(u_weights, v_weights)
    return source, target, mass / total


def _unscaled_plan(u_weights: Floats, v_weights: Floats) -> tuple[Ints, Ints, Floats, float]:
    """Do as `couple`, but return masses and their total. Nothing is divided, so whole weights give exact masses."""
    sums = (np.cumsum(weights, dtype=np.float64) for weights in (u_weights, v_weights))
    u_levels, v_levels = (np.ldexp(own, -math.frexp(own[-1])[1], out=own) for own in sums)  # so that none overflows
    levels = np.concatenate([u_levels * v_levels[-1], v_levels * u_levels[-1]])
    order = np.argsort(levels, kind="stable")  # a linear merge of the two sorted runs
    mass = np.diff(levels[order], prepend=0.0)
    ends_source = order < len(u_levels)
    steps = np.flatnonzero(mass > 0)
    source: Ints = (np.cumsum(ends_source) - ends_source)[steps]
    return source, steps - source, mass[steps], float(levels[-1])


def weighted_norm(gaps: Floats, mass: Floats, p: float) -> float:
    """Return (Σ mass · gap^p)^(1/p). The gaps are scaled first, so that a high power neither overflows nor vanishes."""
    moved = mass > 0
    largest = gaps.max(where=moved, initial=0.0)
    return float(largest * np.sum(mass[moved] * (gaps[moved] / largest) ** p) ** (1 / p)) if largest else 0.0


def _pooled_against(long: Floats, short: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Replace the longer sample with a few weighted means that have the same W1 from the shorter one.

    Values that all move to one target, and all lie on one side of it, cost exactly what their mean does.
    """
    levels = np.cumsum(np.ones(len(short)) if weights is None else weights)
    shared = (levels / levels[-1] * len(long)).astype(np.intp)  # these go to two partners
    starts = np.unique(np.concatenate([[0], shared, shared + 1, long.searchsorted(short)]).clip(0, len(long) - 1))
    sizes = np.diff(starts, append=len(long))
    means = (np.add.reduceat(long, starts) / sizes).clip(long[starts], long[starts + sizes - 1])
    return means, sizes.astype(np.float64)


def _summed_moves(long: Floats, short: Floats, unit: float) -> Iterator[tuple[Floats, Floats]]:
    """Yield moves that cost as much as `_even_moves` for p = 1, with most runs of values moved as one.

    Where one quantile function stays above the other, the area between them is the difference of their integrals.
    """
    n, m = len(long), len(short)
    runs = long[: (n - 1) // RUN * RUN].reshape(-1, RUN)
    partners, parts = np.divmod(np.arange(len(runs) + 1) * (RUN * m), n)
    ends, lows, highs = short[partners], runs[:, 0], runs[:, -1]
    # Runs that lie close together are left to the exact plan, since their difference would lose its digits.
    apart = np.maximum(ends[:-1] - highs, lows - ends[1:]) > 1e-6 * np.maximum(-lows, highs)
    sums = np.add.reduceat(short, partners)[:-1] * (n / m) + np.diff(ends * (parts / m))
    yield np.abs(np.einsum("ij->i", runs) - sums)[apart], np.full(np.count_nonzero(apart), m * unit)
    rest = (np.flatnonzero(np.append(~apart, True))[:, None] * RUN + np.arange(RUN)).ravel()
    yield from _even_moves(long, short, unit, rest[: rest.searchsorted(n)])


def _even_moves(long: Floats, short: Floats, unit: float, rows: Ints) -> Iterator[tuple[Floats, Floats]]:
    """Yield the distances and masses that the optimal plan gives these rows of the longer sample, a block at a time.

    The whole mass is n·m times `unit`, and value i of the longer sample spans [i·m, (i+1)·m) of those. So it meets at
    most two values of the shorter one, and index arithmetic finds them without a search.
    """
    n, m = len(long), len(short)
    for first in range(0, len(rows), BLOCK):
        some = rows[first : first + BLOCK]
        values, ends = long.take(some), some * m + (m - 1)
        partner = ends // n
        ends -= partner * n - 1
        overlap = np.minimum(ends, m, out=ends) * unit
        yield _gaps(values, short.take(partner, mode="clip")), overlap
        if n % m:
            partner -= 1
            yield _gaps(values, short.take(partner, mode="clip")), m * unit - overlap


def _gaps(values: Floats, partners: Floats) -> Floats:
    partners -= values
    return np.abs(partners, out=partners)
