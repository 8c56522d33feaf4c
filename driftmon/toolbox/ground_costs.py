"""Ground costs, which say what it costs to move a unit of mass from one value to another."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftmon.columns import Floats, Ints
from driftmon.errors import ConfigError, DataError
from driftmon.stats.costs import label_costs, point_costs
from driftmon.toolbox.inputs import as_array, as_floats, as_labels, as_points, column_names, holds_labels
from driftmon.toolbox.options import Options, is_non_negative


@dataclass(frozen=True)
class Points:
    """The cost between points is their distance under `metric`. A sample's items are rows of coordinates."""

    metric: str
    columns: list[Any] | None

    def between(self, u: Floats, v: Floats) -> Floats:
        return np.asarray(point_costs(u, v, self.metric))


@dataclass(frozen=True)
class Categories:
    """The cost between labels is in `table`, and is `unseen` for a label that it lacks.

    A sample's items are indices into `values`, which starts with the table's labels.
    """

    values: NDArray[Any]
    table: Floats
    unseen: float

    def between(self, u: Ints, v: Ints) -> Floats:
        padded = np.pad(self.table, (0, 1), constant_values=self.unseen)
        return np.where(u[:, None] == v, 0.0, padded[np.ix_(u.clip(max=len(self.table)), v.clip(max=len(self.table)))])


@dataclass(frozen=True)
class Matrix:
    """The user gave the cost from each item of u to each item of v, and none within a sample.

    A sample's items are indices into `values`, which holds the items of u and then those of v.
    """

    values: NDArray[Any]
    table: Floats

    def between(self, u: Ints, v: Ints) -> Floats:
        return np.asarray(self.table[np.ix_(u, v - len(self.table))])


GroundCost = Points | Categories | Matrix


def ground_cost_of(u: Any, v: Any, options: Options) -> tuple[GroundCost, NDArray[Any], NDArray[Any]]:
    """Choose the ground cost from the options and the data, and return it with each sample's items."""
    if options.cost_matrix is not None:
        _require_method(options, "`cost_matrix`, which has no costs within a side", "exact", "unbalanced")
        return _matrix(u, v, options)
    listed = options.order is not None or options.costs is not None or options.metric == "0/1"
    if listed or (options.metric is None and holds_labels(u) and holds_labels(v)):
        _require_method(options, "labels, which have no coordinates", "exact", "unbalanced")
        return _categories(u, v, options)
    ground = Points(options.metric or "euclidean", column_names(u))
    source, target = as_points(u, "u"), as_points(v, "v", ground.columns)
    if source.shape[1] != target.shape[1]:
        raise DataError(f"The points of `u` have {source.shape[1]} dimensions and those of `v` {target.shape[1]}.")
    if ground.metric != "euclidean":
        _require_method(options, f"the metric `{ground.metric}`", "exact", "sinkhorn", "unbalanced")
    if ground.metric == "cosine" and not (source.any(axis=1).all() and target.any(axis=1).all()):
        raise DataError("A vector of zeros has no direction, and so no cosine. Drop it, or use another `metric`.")
    return ground, source, target


def one_per_row(array: NDArray[Any]) -> NDArray[Any]:
    """Flatten an array for use as a frame's column. A point of several dimensions becomes a tuple."""
    if array.size == len(array):
        return array.ravel()
    return np.fromiter(map(tuple, array.tolist()), object, len(array))


def _require_method(options: Options, what: str, *methods: str) -> None:
    if options.method not in methods:
        raise ConfigError(f"The method `{options.method}` cannot work on {what}. Use one of: {', '.join(methods)}.")


def _matrix(u: Any, v: Any, options: Options) -> tuple[Matrix, Ints, Ints]:
    table = as_floats(options.cost_matrix, "cost_matrix")
    source, target = one_per_row(as_array(u, "u")), one_per_row(as_array(v, "v"))
    n, m = len(source), len(target)
    if table.shape != (n, m):
        raise DataError(f"`cost_matrix` has the shape {table.shape}. Give a row for each of `u`: {(n, m)}.")
    if table.min() < 0:
        raise DataError("`cost_matrix` holds a negative cost. Give 0 or more.")
    values = np.concatenate([source, target], dtype=None if source.dtype == target.dtype else object)
    return Matrix(values, table), np.arange(n), np.arange(n, n + m)


def _categories(u: Any, v: Any, options: Options) -> tuple[Categories, Ints, Ints]:
    listed, table = _table(options)
    sides = as_labels(u, "u").tolist(), as_labels(v, "v").tolist()
    place = {label: at for at, label in enumerate(dict.fromkeys(chain(listed, *sides)))}
    source, target = (np.fromiter(map(place.__getitem__, side), np.intp, len(side)) for side in sides)
    if listed and min(source.min(), target.min()) >= len(listed):
        raise DataError(f"No label of the data, such as {sides[0][0]!r}, is in `order` or `costs`. Check the spelling.")
    unseen = options.unseen_cost or (float(table.max()) if listed else 1.0)
    return Categories(np.fromiter(place, object, len(place)), table, unseen), source, target


def _table(options: Options) -> tuple[list[Any], Floats]:
    """Check `order` or `costs`, and return the listed labels with the matrix of costs between them."""
    order, costs = None if options.order is None else list(options.order), options.costs
    if order is not None and not 2 <= len(set(order)) == len(order):
        raise ConfigError("`order` needs two labels or more, each listed once.")
    if costs is not None:
        if not (isinstance(costs, Mapping) and costs and all(isinstance(row, Mapping) for row in costs.values())):
            raise ConfigError("Write `costs` as {label: {label: cost}}. An (n, m) array goes in `cost_matrix`.")
        for label, row in costs.items():
            for other, cost in row.items():
                if (
                    not is_non_negative(cost)
                    or (cost and other == label)
                    or costs.get(other, {}).get(label, cost) != cost
                ):
                    raise ConfigError(
                        f"`costs` has {cost!r} from {label!r} to {other!r}. "
                        "Give a number of 0 or more, the same both ways, and 0 from a label to itself."
                    )
    listed, table = label_costs(order, costs)
    for one, other in np.argwhere(np.isnan(table))[:1]:
        raise ConfigError(f"`costs` has nothing between {listed[one]!r} and {listed[other]!r}. Give every pair.")
    return listed, table
