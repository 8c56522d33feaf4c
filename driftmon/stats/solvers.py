"""Distances between sets of points, solved by POT. A solver that has not converged gives an error, never a number.

Weights are positive float64. A distance is always W_p itself, with the root taken.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from driftmon.columns import Floats, Ints
from driftmon.errors import ConfigError, DataError
from driftmon.stats.costs import binary_scale, point_costs, typical_cost
from driftmon.stats.device import tensor
from driftmon.stats.kernel import sorted_distance, weighted_norm
from driftmon.stats.sinkhorn import entropic_cost, entropic_plan

MOST_POINTS, MOST_POINTS_ON_DEVICE = 5_000, 20_000  # a side, when both are as large: the limit is on pairs
MOST_PIVOTS = 100_000_000
SLICES = 128
HIGHEST_ENTROPIC_P = 4
REGULARISATION, REACH = 0.01, 2.0  # the defaults, as multiples of the typical cost
NEGLIGIBLE_MASS = 1e-15  # a share of mass that only rounding moved
SIMPLEX_PRECISION = 1e-8  # the smallest total cost that the simplex gets right, as a share of the largest single cost


@dataclass(frozen=True)
class SparsePlan:
    """A transport plan as its moves, in source order: each one's source and target index, mass and distance."""

    source: Ints
    target: Ints
    mass: Floats
    distance: Floats

    def wasserstein(self, p: float) -> float:
        """Return (Σ mass · distance^p)^(1/p), which is W_p if the plan is optimal."""
        return weighted_norm(self.distance, self.mass, p)


def cloud_distance(
    u: Floats,
    v: Floats,
    *,
    method: str = "exact",
    p: float = 1,
    metric: str = "euclidean",
    u_weights: Floats | None = None,
    v_weights: Floats | None = None,
    regularisation: float | None = None,
    reach: float | None = None,
    device: str | None = None,
    seed: int = 0,
) -> float:
    """Return W_p between (n, d) and (m, d) points. Each side's weights are scaled to sum to 1."""
    if method == "sliced":
        return _sliced(u, v, u_weights, v_weights, p, seed)
    if method == "exact" and u.shape[1] == 1 and metric != "cosine":
        return line_distance(u[:, 0], v[:, 0], u_weights, v_weights, p)
    refuse_too_many(len(u), len(v), device)
    (u, a), (v, b) = _distinct(u, u_weights), _distinct(v, v_weights)
    if method == "sinkhorn":
        longer = max(len(u), len(v))
        refuse_too_many(longer, longer, device)  # it also weighs each side against itself
        return _sinkhorn_divergence(u, v, a, b, metric, p, regularisation, device)
    if method == "unbalanced":
        return unbalanced_plan(a, b, point_costs(u, v, metric), p, reach)[1]
    return exact_plan(a, b, point_costs(u, v, metric), p).wasserstein(p)


def refuse_too_many(n: int, m: int, device: str | None = None) -> None:
    most = MOST_POINTS if device is None else MOST_POINTS_ON_DEVICE
    if n * m > most**2:
        raise DataError(
            f"{n:,} by {m:,} points are too many for this method, which weighs every pair: its limit is {most:,} by "
            f"{most:,}. Take a smaller sample, or use the method `sliced`, which has no limit."
        )


def line_distance(u: Floats, v: Floats, u_weights: Floats | None, v_weights: Floats | None, p: float) -> float:
    """Return W_p between two samples of numbers, which need not be sorted."""
    (u, u_weights), (v, v_weights) = _ascending(u, u_weights), _ascending(v, v_weights)
    return sorted_distance(u, v, u_weights, v_weights, p)


def exact_cost(u_weights: Floats, v_weights: Floats, cost_matrix: Floats) -> float:
    """Return the least total cost of transport. Weights may be zero, and each side's are scaled to sum to 1."""
    return exact_plan(u_weights / u_weights.sum(), v_weights / v_weights.sum(), cost_matrix, 1).wasserstein(1)


def exact_plan(a: Floats, b: Floats, distances: Floats, p: float) -> SparsePlan:
    """Return the optimal plan between masses a and b, which have the same total.

    The simplex cannot tell apart costs that are tiny beside the largest one, as happens with a far point or a high p.
    So when the answer is that small, the costs far above it are capped, and the problem is solved again.
    """
    import ot

    ceiling = float(distances.max()) or 1.0
    if not np.isfinite(ceiling):  # POT can crash on such costs
        raise DataError("The distances between these points overflow a float. Scale the points down.")
    while True:
        costs = (np.minimum(distances, ceiling) / ceiling) ** p
        plan, log = ot.emd(a, b, costs, MOST_PIVOTS, log=True, center_dual=False, check_marginals=False)
        sparse = _sparse(plan, distances)
        if log["result_code"] != 1 or sparse.distance.max() > ceiling:
            raise DataError("The exact solver did not converge. Use fewer points, a lower `p` or the method `sliced`.")
        length = sparse.wasserstein(p)
        lower = max(length * (10 * SIMPLEX_PRECISION) ** (-1 / p), float(sparse.distance.max()) * 2 ** (1 / p))
        if not length or (length / ceiling) ** p >= SIMPLEX_PRECISION or (lower / ceiling) ** p > 0.1:
            return sparse
        ceiling = lower


def unbalanced_plan(a: Floats, b: Floats, distances: Floats, p: float, reach: float | None) -> tuple[SparsePlan, float]:
    """Return the optimal plan and its distance when mass may also be dropped or created, at a cost of reach^p / 2.

    No mass then moves further than the reach, so this is exact transport with the costs capped there. The heavier side
    has mass 1, and a lighter one is made up from an extra point that is equally far from all others.
    """
    reach = reach or REACH * typical_cost(a, b, distances)
    surplus = float(a.sum() - b.sum())
    capped = np.pad(np.minimum(distances, reach), (0, 1), constant_values=reach * 0.5 ** (1 / p))
    every = exact_plan(np.append(a, max(0, -surplus)), np.append(b, max(0, surplus)), capped, p)
    real = (every.source < len(a)) & (every.target < len(b)) & (every.distance < reach)
    moved = SparsePlan(every.source[real], every.target[real], every.mass[real], every.distance[real])
    return moved, every.wasserstein(p)


def _sinkhorn_divergence(
    u: Floats, v: Floats, a: Floats, b: Floats, metric: str, p: float, regularisation: float | None, device: str | None
) -> float:
    """Return (OT_ε(a, b) - OT_ε(a, a) / 2 - OT_ε(b, b) / 2)^(1/p), which is 0 for a sample against itself."""
    distances = point_costs(u, v, metric, device)
    unit, epsilon = _entropic_scales(a, b, distances, p, regularisation)
    source, target = (a, b) if device is None else (tensor(a, device), tensor(b, device))
    divergence = entropic_cost(source, target, (distances / unit) ** p, epsilon)
    del distances  # one matrix at a time
    for side, mass in ((u, source), (v, target)):
        divergence -= entropic_cost(mass, mass, (point_costs(side, side, metric, device) / unit) ** p, epsilon) / 2
    return float(unit * max(0.0, divergence) ** (1 / p))


def sinkhorn_plan(
    a: Floats, b: Floats, distances: Floats, p: float, regularisation: float | None, device: str | None
) -> SparsePlan:
    """Return the entropic plan, which spreads each source over its nearby targets."""
    unit, epsilon = _entropic_scales(a, b, distances, p, regularisation)
    problem = a, b, (distances / unit) ** p
    if device is None:
        return _sparse(entropic_plan(*problem, epsilon), distances)
    source, target, costs = (tensor(array, device) for array in problem)
    return _sparse(entropic_plan(source, target, costs, epsilon).cpu().numpy(), distances)


def _entropic_scales(
    a: Floats, b: Floats, distances: Any, p: float, regularisation: float | None
) -> tuple[float, float]:
    """Return a typical distance to use as the unit, and ε in that unit's p-th power."""
    if p > HIGHEST_ENTROPIC_P:
        raise ConfigError(f"`sinkhorn` loses its accuracy past p = {HIGHEST_ENTROPIC_P}. Use the method `exact`.")
    unit = typical_cost(a, b, distances)
    if regularisation is None:
        return unit, REGULARISATION
    return unit, min(regularisation ** (1 / p) / unit, 1e9 ** (1 / p)) ** p


def _sparse(plan: Floats, distances: Floats) -> SparsePlan:
    source, target = np.nonzero(plan > NEGLIGIBLE_MASS)
    return SparsePlan(source, target, plan[source, target], distances[source, target])


def _distinct(points: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Merge equal points and put them in a fixed order, so that the answer does not depend on the order of rows."""
    rows = np.ascontiguousarray(points + 0.0).view(f"V{points.itemsize * points.shape[1]}")[:, 0]
    _, first, which = np.unique(rows, return_index=True, return_inverse=True)
    mass = np.bincount(which, weights).astype(np.float64)
    return points[first], mass / mass.sum()


def _ascending(values: Floats, weights: Floats | None) -> tuple[Floats, Floats | None]:
    if weights is None:
        return np.sort(values), None
    order = np.argsort(values)
    return values[order], weights[order]


def _sliced(u: Floats, v: Floats, u_weights: Floats | None, v_weights: Floats | None, p: float, seed: int) -> float:
    """Return the p-mean of W_p along random directions. It is about √d times less than the exact distance."""
    directions = np.random.default_rng(seed).normal(size=(SLICES if u.shape[1] > 1 else 1, u.shape[1]))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    scale = binary_scale(u, v)
    u, v = u / scale, v / scale
    found = [
        line_distance(x, y, u_weights, v_weights, p)
        for block in np.array_split(directions, 8)  # a few at a time, to bound the memory
        for x, y in zip(block @ u.T, block @ v.T, strict=True)
    ]
    return scale * weighted_norm(np.array(found), np.full(len(found), 1 / len(found)), p)
