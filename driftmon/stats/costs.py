"""Ground costs: how far one label is from another, and one point from another."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from driftmon.columns import Floats

METRICS = ("euclidean", "manhattan", "cosine")


def label_costs(
    order: Sequence[str] | None, costs: Mapping[str, Mapping[str, float]] | None
) -> tuple[list[str], Floats]:
    """Return the listed labels and their symmetric costs. A step in an order costs 1, and a pair not given is NaN."""
    if not costs:
        places = np.arange(len(order or ()), dtype=np.float64)
        return list(order or ()), np.abs(places[:, None] - places)
    place = {label: at for at, label in enumerate(dict.fromkeys(chain(costs, *costs.values())))}
    matrix = np.full((len(place), len(place)), np.nan)
    for label, row in costs.items():
        for other, cost in row.items():
            matrix[place[label], place[other]] = matrix[place[other], place[label]] = cost
    np.fill_diagonal(matrix, 0)
    return list(place), matrix


def point_costs(u: Floats, v: Floats, metric: str, device: str | None = None) -> Any:
    """Return the (n, m) distances between two sets of points, as an array or as a PyTorch tensor on `device`."""
    if metric == "cosine":  # 1 - cos = |u - v|² / 2 between unit vectors, which keeps its digits near 0
        return point_costs(_directions(u), _directions(v), "euclidean", device) ** 2 / 2
    scale = binary_scale(u, v)
    if device is None:
        from scipy.spatial.distance import cdist

        return cdist(u / scale, v / scale, "cityblock" if metric == "manhattan" else metric) * scale
    from driftmon.stats.device import pairwise

    return pairwise(u / scale, v / scale, 1 if metric == "manhattan" else 2, device) * scale


def binary_scale(*arrays: Floats) -> float:
    """Return a power of two near the largest magnitude. Dividing by it is exact, and keeps squares from overflowing."""
    return float(np.ldexp(0.5, np.frexp(max(max(array.max(), -array.min()) for array in arrays))[1]))


def _directions(points: Floats) -> Floats:
    """Scale each point to length 1. A point of zeros stays as it is."""
    largest = np.abs(points).max(axis=1, keepdims=True)
    scaled = points / np.where(largest, largest, 1)
    return np.asarray(scaled / np.linalg.norm(scaled, axis=1, keepdims=True).clip(min=1))


def typical_cost(u_weights: Floats, v_weights: Floats, costs: Any) -> float:
    """Return the median cost of moving a random source to a random target, which a few outliers cannot inflate."""
    levels = (np.arange(64) + 0.5) / 64
    rows, columns = (np.cumsum(weights / weights.sum()).searchsorted(levels) for weights in (u_weights, v_weights))
    sample = np.array(costs[rows][:, columns].tolist())
    return float(np.median(sample[sample > 0]) if sample.any() else costs.max()) or 1.0
