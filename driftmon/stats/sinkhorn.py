"""Entropic transport on POT's Sinkhorn iterations, for numpy arrays and PyTorch tensors alike.

OT_ε(a, b) = min over plans π of <π, C> + ε KL(π | a ⊗ b), whose dual has potentials f and g.
"""

import math
from collections.abc import Iterator
from typing import Any

from driftmon.errors import DataError

TOLERANCE = 1e-3  # the share of mass that may be misplaced; the value's own error is about its square
ROUND = 200  # iterations, after which the scaling vectors are absorbed into the potentials
MOST_ROUNDS = 500
LARGEST_EXPONENT = 200.0  # exp(-200) stands for anything smaller, which would slow the processor or underflow
PRECISION = 1e-14  # the least ε that float64 can hold beside a cost of 1
REMEDY = "Raise `regularisation`, or use the method `exact`, or `unbalanced` if a few points lie far out."


def entropic_cost(a: Any, b: Any, costs: Any, epsilon: float) -> float:
    """Return OT_ε(a, b) for masses that sum to 1 and their (n, m) costs."""
    f, g = _potentials(a, b, costs, epsilon)
    return float(a @ f + b @ g)


def entropic_plan(a: Any, b: Any, costs: Any, epsilon: float) -> Any:
    """Return the (n, m) plan that attains OT_ε(a, b)."""
    from ot.backend import get_backend

    f, g = _potentials(a, b, costs, epsilon)
    return a[:, None] * b * get_backend(costs).exp((f[:, None] + g - costs) / epsilon)


def _potentials(a: Any, b: Any, costs: Any, epsilon: float) -> tuple[Any, Any]:
    """Find the dual potentials by ε-scaling: solve for a large ε, and then for ever smaller ones.

    Each round works on the costs less the potentials so far. That is as stable as log-domain iterations, but needs only
    a matrix product for each iteration, and no exponential.
    """
    import ot

    nx = ot.backend.get_backend(costs)
    largest = float(costs.max())
    if not largest * PRECISION <= epsilon:
        raise DataError(f"Sinkhorn cannot resolve costs this far above its regularisation. {REMEDY}")
    # Where a few points lie far out, even a little misplaced mass is costly.
    tolerance = TOLERANCE * min(1.0, 10 * float(a @ costs @ b) / (largest or 1) or 1)
    f, rounds = 0 * a, 0
    for current in _epsilon_schedule(largest, epsilon):
        converged = False
        while not converged:
            if (rounds := rounds + 1) > MOST_ROUNDS:
                raise DataError(f"Sinkhorn did not converge. {REMEDY}")
            reduced = costs - f[:, None]
            g = nx.min(reduced, axis=0)  # a zero in every column, so that the kernel loses no point
            reduced -= g
            reduced /= current
            stop = tolerance / math.sqrt(len(b))  # POT measures the Euclidean norm
            reduced, start = reduced.clip(max=LARGEST_EXPONENT), (nx.log(a), nx.log(b))
            _, log = ot.bregman.sinkhorn_knopp(a, b, reduced, 1.0, ROUND, stop, log=True, warn=False, warmstart=start)
            log_u, log_v = nx.log(log["u"] / a), nx.log(log["v"] / b)
            f, g = f + current * log_u, g + current * log_v
            # Large scalings would have moved mass along the entries that were clipped.
            converged = bool(log["err"] and log["err"][-1] < stop and log_u.max() + log_v.max() < LARGEST_EXPONENT / 2)
    return f, g


def _epsilon_schedule(largest: float, epsilon: float) -> Iterator[float]:
    """Yield values of ε that start near the largest cost, fall by a factor of 4, and end at the wanted one."""
    current = largest / 30
    while current > 2 * epsilon:
        yield current
        current /= 4
    yield epsilon
