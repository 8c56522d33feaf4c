"""The Wasserstein distance between two samples, by the solver that suits their ground cost and the method."""

from dataclasses import dataclass
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from driftmon.columns import Floats, Ints
from driftmon.stats import solvers
from driftmon.stats.kernel import couple
from driftmon.stats.solvers import NEGLIGIBLE_MASS, SparsePlan
from driftmon.toolbox.ground_costs import Categories, GroundCost, Points, ground_cost_of
from driftmon.toolbox.inputs import with_weights
from driftmon.toolbox.options import Keywords, Method, Options


def wasserstein(
    u: Any,
    v: Any,
    *,
    p: float = 1,
    u_weights: Any = None,
    v_weights: Any = None,
    method: Method = "exact",
    **options: Unpack[Keywords],
) -> float:
    """Return W_p(u, v) = (least Σ flow · distance^p)^(1/p), in the values' own units: [1, 2] against [5, 6] is 4.

    A side is n numbers, an (n, d) table of points, n labels, or a mapping from value to mass. Each side's weights are
    scaled to sum to 1. `method` is "exact", "sliced", "sinkhorn" or "unbalanced".

    The ground cost is set by one of `metric` ("euclidean", "manhattan", "cosine", "0/1"), `order` or `costs` for
    labels (with `unseen_cost`), and `cost_matrix`. "sinkhorn" takes `regularisation` and `device`, "unbalanced"
    takes `reach` and `keep_mass`, and "sliced" draws its directions from `seed`.
    """
    return TransportProblem.of(u, v, u_weights, v_weights, Options.checked(p, method, options)).distance()


@dataclass(frozen=True)
class Sample:
    """One of the two sides, without its rows of zero weight."""

    items: NDArray[Any]  # points or indices, as the ground cost says
    weights: Floats | None  # positive; None is 1 each

    @classmethod
    def of(cls, items: NDArray[Any], weights: NDArray[Any] | None) -> Self:
        return cls(items, None) if weights is None else cls(items[weights > 0], weights[weights > 0].astype(float))

    @property
    def masses(self) -> Floats:
        return np.ones(len(self.items)) if self.weights is None else self.weights

    @property
    def total(self) -> float:
        return float(self.masses.sum())

    def merged(self) -> Sample:
        """Return this sample of labels with each label once, carrying all its mass."""
        masses = np.bincount(self.items, self.weights)
        return Sample.of(np.arange(len(masses)), masses)


@dataclass(frozen=True)
class TransportProblem:
    """Two checked samples, the cost of moving between them, and the options for solving."""

    ground: GroundCost
    u: Sample
    v: Sample
    options: Options

    @classmethod
    def of(cls, u: Any, v: Any, u_weights: Any, v_weights: Any, options: Options) -> Self:
        (u, u_weights), (v, v_weights) = with_weights(u, u_weights, "u"), with_weights(v, v_weights, "v")
        ground, source, target = ground_cost_of(u, v, options)
        return cls(ground, Sample.of(source, u_weights), Sample.of(target, v_weights), options)

    def distance(self) -> float:
        if not isinstance(self.ground, Points) or self.options.keep_mass:
            return self.solve()[-1]
        return solvers.cloud_distance(
            self.u.items,
            self.v.items,
            metric=self.ground.metric,
            u_weights=self.u.weights,
            v_weights=self.v.weights,
            **{key: getattr(self.options, key) for key in ("method", "p", "regularisation", "reach", "device", "seed")},
        )

    def solve(self) -> tuple[Sample, Sample, SparsePlan, float]:
        """Return the two samples that the plan's indices refer to, the optimal plan, and its distance."""
        ground, options, u, v = self.ground, self.options, self.u, self.v
        if isinstance(ground, Categories):
            u, v = u.merged(), v.merged()
        totals = [max(u.total, v.total)] * 2 if options.keep_mass else [u.total, v.total]
        a, b = u.masses / totals[0], v.masses / totals[1]
        exact = options.method == "exact"
        if exact and isinstance(ground, Points) and u.items.shape[1] == 1 and ground.metric != "cosine":
            moves = _line_plan(u.items[:, 0], v.items[:, 0], u.masses, v.masses)
        elif exact and isinstance(ground, Categories) and not len(ground.table):
            moves = _zero_one_plan(u.items, v.items, a, b)
        else:
            solvers.refuse_too_many(len(a), len(b))
            distances = ground.between(u.items, v.items)
            if options.method == "unbalanced":
                return u, v, *solvers.unbalanced_plan(a, b, distances, options.p, options.reach)
            if exact:
                moves = solvers.exact_plan(a, b, distances, options.p)
            else:
                moves = solvers.sinkhorn_plan(a, b, distances, options.p, options.regularisation, options.device)
        return u, v, moves, moves.wasserstein(options.p)


def _line_plan(u: Floats, v: Floats, a: Floats, b: Floats) -> SparsePlan:
    """Return the optimal plan between numbers, which pairs them off in sorted order."""
    source, target, mass = _paired(np.argsort(u, kind="stable"), np.argsort(v, kind="stable"), a, b)
    return SparsePlan(source, target, mass, np.abs(u[source] - v[target]))


def _zero_one_plan(u: Ints, v: Ints, a: Floats, b: Floats) -> SparsePlan:
    """Return an optimal plan under the 0/1 cost: all the mass that can keep its label does, and the rest pairs off."""
    _, source, target = np.intersect1d(u, v, return_indices=True)
    mass = np.minimum(a[source], b[target])
    lost, gained = a - np.bincount(source, mass, len(a)), b - np.bincount(target, mass, len(b))
    losers, gainers = np.flatnonzero(lost > NEGLIGIBLE_MASS), np.flatnonzero(gained > NEGLIGIBLE_MASS)
    if len(losers) and len(gainers):
        start, end, share = _paired(losers, gainers, lost, gained)
        source, target, mass = np.append(source, start), np.append(target, end), np.append(mass, share * lost.sum())
    order = np.lexsort([target, source])
    return SparsePlan(source[order], target[order], mass[order], (u[source] != v[target])[order].astype(float))


def _paired(sources: Ints, targets: Ints, a: Floats, b: Floats) -> tuple[Ints, Ints, Floats]:
    """Pair off the masses of these sources and targets in the order given."""
    source, target, mass = couple(a[sources], b[targets])
    real = mass > NEGLIGIBLE_MASS
    return sources[source[real]], targets[target[real]], mass[real]
