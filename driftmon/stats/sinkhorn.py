"""Entropic transport on POT's Sinkhorn iterations, for numpy arrays and PyTorch tensors alike.

OT_ε(a, b) = min over plans π of <π, C> + ε KL(π | a ⊗ b), whose dual has potentials f and g.
"""

import math
from collections.abc import Iterator
from typing import Any

from driftmon.errors import DataError

TOLERANCE = 1e-3  # the share of mass that may be misplaced; the value's own error is about its square
ROUND = 200  # iterations between two moves of the scalings into the potentials
MOST_ROUNDS = 500
DEEPEST = 200.0  # exp(-200) stands for anything smaller, which would slow the processor or underflow
PRECISION = 1e-14  # the least ε that float64 can hold beside a cost of 1
REMEDY = "Raise `regularisation`, or use the method `exact`, or `unbalanced` if a few points lie far out."


def entropic_cost(a: Any, b: Any, costs: Any, epsilon: float) -> float:
    f, g = _potentials(a, b, costs, epsilon)
    return float(a @ f + b @ g)


def entropic_plan(a: Any, b: Any, costs: Any, epsilon: float) -> Any:
    from ot.backend import get_backend

    f, g = _potentials(a, b, costs, epsilon)
    return a[:, None] * b * get_backend(costs).exp((f[:, None] + g - costs) / epsilon)


def _potentials(a: Any, b: Any, costs: Any, epsilon: float) -> tuple[Any, Any]:
    """Cool ε down from the largest cost, each time solving only for what the potentials so far leave over.

    That is as stable as the log-domain iterations, at the price of a matrix product instead of an exponential.
    """
    import ot

    nx = ot.backend.get_backend(costs)
    largest = float(costs.max())
    if not largest * PRECISION <= epsilon:
        raise DataError(f"Sinkhorn cannot resolve costs this far above its regularisation. {REMEDY}")
    # Where a few points lie far out, even a little misplaced mass is dear.
    tolerance = TOLERANCE * min(1.0, 10 * float(a @ costs @ b) / (largest or 1) or 1)
    f, rounds = 0 * a, 0
    for heat in _cooling(largest, epsilon):
        settled = False
        while not settled:
            if (rounds := rounds + 1) > MOST_ROUNDS:
                raise DataError(f"Sinkhorn did not converge. {REMEDY}")
            left = costs - f[:, None]
            g = nx.min(left, axis=0)  # a zero in every column, so that the kernel loses no point
            left -= g
            left /= heat
            stop = tolerance / math.sqrt(len(b))  # POT measures the Euclidean norm
            _, log = ot.bregman.sinkhorn_knopp(
                a, b, left.clip(max=DEEPEST), 1.0, ROUND, stop, log=True, warn=False, warmstart=(nx.log(a), nx.log(b))
            )
            up, across = nx.log(log["u"] / a), nx.log(log["v"] / b)
            f, g = f + heat * up, g + heat * across
            # Large scalings would have moved mass along the entries that were clipped.
            settled = bool(log["err"] and log["err"][-1] < stop and up.max() + across.max() < DEEPEST / 2)
    return f, g


def _cooling(largest: float, epsilon: float) -> Iterator[float]:
    heat = largest / 30
    while heat > 2 * epsilon:
        yield heat
        heat /= 4
    yield epsilon
