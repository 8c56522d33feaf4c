"""Transport plans: the table of flows, and the map that carries points from one side to the other."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from driftmon.columns import Floats, Ints
from driftmon.errors import ConfigError, DataError
from driftmon.stats.costs import binary_scale
from driftmon.stats.solvers import SparsePlan
from driftmon.toolbox.ground_costs import GroundCost, Points, one_per_row
from driftmon.toolbox.inputs import as_array, as_points, column_names
from driftmon.toolbox.options import Keywords, Method, Options
from driftmon.toolbox.problems import TransportProblem

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Plan:
    """How one sample's mass is moved onto another's."""

    distance: float  # W_p, with the root taken
    mass: float  # what the flows are counted in: the weights' own total if both sides have the same, or else 1
    p: float
    _ground: GroundCost = field(repr=False)
    _source: NDArray[Any] = field(repr=False)
    _target: NDArray[Any] = field(repr=False)
    _moves: SparsePlan = field(repr=False)

    @property
    def work(self) -> float:
        """The total of flow · distance^p, plus the cost of any mass that an unbalanced plan dropped or created."""
        return float(self.mass * np.float64(self.distance) ** self.p)

    @cached_property
    def flows(self) -> pd.DataFrame:
        """A frame with a row for each move, in source order: its source, target, flow, distance and work."""
        import pandas as pd

        moves, flow = self._moves, self._moves.mass * self.mass
        ends = {"source": self._values(self._source)[moves.source], "target": self._values(self._target)[moves.target]}
        return pd.DataFrame({**ends, "flow": flow, "distance": moves.distance, "work": flow * moves.distance**self.p})

    def apply(self, points: Any) -> NDArray[Any]:
        """Carry points from the source's side to the target's. The result has the shape of `points`.

        A source goes to the mean of its targets, and a label to the one that takes most of it. A new point moves as
        its nearest source does; on a line, the moves of its two neighbours are blended.
        """
        return self._carry(points, self._source, self._moves.source, self._target, self._moves.target)

    def invert(self, points: Any) -> NDArray[Any]:
        """Carry points back from the target's side to the source's."""
        return self._carry(points, self._target, self._moves.target, self._source, self._moves.source)

    def _values(self, items: NDArray[Any]) -> NDArray[Any]:
        return one_per_row(items) if isinstance(self._ground, Points) else self._ground.values[items]

    def _carry(self, points: Any, here: NDArray[Any], starts: Ints, there: NDArray[Any], ends: Ints) -> NDArray[Any]:
        single, mass = np.isscalar(points), self._moves.mass
        given = [points] if single else points
        shape = () if single else as_array(given, "points").shape
        if not isinstance(self._ground, Points):
            labels = one_per_row(as_array(given, "points"))
            carried = _relabel(labels, self._values(here)[starts], self._values(there)[ends], mass)
            return carried if shape else carried[0]
        rows = as_points(given, "points", self._ground.columns)
        if len(shape) == 1 and rows.shape == (here.shape[1], 1):  # a single point
            rows = rows.T
        if rows.shape[1] != here.shape[1]:
            raise DataError(f"`points` have {rows.shape[1]} dimensions, and the plan's have {here.shape[1]}.")
        moved = _displaced(rows, *_barycentric_map(here, starts, there, ends, mass), self._ground.metric)
        if (own := column_names(points)) and self._ground.columns and len(own) > 1:
            moved = moved[:, [self._ground.columns.index(name) for name in own]]
        return moved.reshape(shape)[()]


def transport(
    u: Any,
    v: Any,
    *,
    p: float = 1,
    u_weights: Any = None,
    v_weights: Any = None,
    method: Method = "exact",
    **options: Unpack[Keywords],
) -> Plan:
    """Return the optimal plan for moving u onto v. The arguments are those of `wasserstein`.

    A "sinkhorn" plan spreads each source over its neighbours, and its distance is that plan's own, not debiased.
    """
    if method == "sliced":
        raise ConfigError("`sliced` averages many directions, so it has no one plan. Use `exact` or `sinkhorn`.")
    problem = TransportProblem.of(u, v, u_weights, v_weights, Options.checked(p, method, options))
    source, target, moves, distance = problem.solve()
    return Plan(distance, _total_mass(problem), p, problem.ground, source.items, target.items, moves)


def _total_mass(problem: TransportProblem) -> float:
    """Return the mass that flows are counted in: the weights' total if both sides have the same, and otherwise 1."""
    u, v = problem.u, problem.v
    weighted = u.weights is not None or v.weights is not None
    shared = weighted and math.isclose(u.total, v.total)
    return max(u.total, v.total) if shared or problem.options.keep_mass else 1.0


def _barycentric_map(here: Floats, starts: Ints, there: Floats, ends: Ints, mass: Floats) -> tuple[Floats, Floats]:
    """Return the distinct points in ascending order, and the mean of each one's targets. One with no flow stays."""
    from scipy.sparse import csr_array

    sources, which = np.unique(here, axis=0, return_inverse=True)
    rows = which.ravel()[starts]
    sent = np.bincount(rows, mass, len(sources))
    images = csr_array((mass / sent[rows], (rows, ends)), (len(sources), len(there))) @ there
    return sources, np.where(sent[:, None] > 0, images, sources)


def _displaced(points: Floats, sources: Floats, images: Floats, metric: str) -> Floats:
    """Move each point as its nearest source moves, or on a line as a blend of its two neighbours do."""
    from scipy.spatial import KDTree

    if points.shape[1] == 1:
        inside = points.clip(sources[0], sources[-1])
        return np.asarray(np.interp(inside, sources[:, 0], images[:, 0]) + (points - inside))
    scale = binary_scale(points, sources)
    _, nearest = KDTree(sources / scale).query(points / scale, p=1 if metric == "manhattan" else 2)
    return np.asarray(images[nearest] + (points - sources[nearest]))


def _relabel(labels: NDArray[Any], sources: NDArray[Any], targets: NDArray[Any], mass: Floats) -> NDArray[Any]:
    """Replace each label with the one that takes most of its mass. A label that the plan does not move stays."""
    order = np.argsort(mass, kind="stable")
    main = dict(zip(sources[order].tolist(), targets[order].tolist(), strict=True))
    return np.fromiter((main.get(label, label) for label in labels.tolist()), object, len(labels))
