"""A permutation test and a bootstrap interval for the distance, under any method and ground cost."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal, Unpack

import numpy as np

from driftmon.columns import Floats, Ints
from driftmon.errors import ConfigError, DataError
from driftmon.toolbox.options import Keywords, Method, Options, is_non_negative, one_of
from driftmon.toolbox.problems import Sample, TransportProblem

WeightKind = Literal["frequency", "sampling"]
MOST_ROWS = 10**9  # the limit of numpy's multivariate hypergeometric sampler
NEAR_TIE = 1e-12


@dataclass(frozen=True)
class TwoSampleTest:
    distance: float
    p_value: float  # never below 1 / (resamples + 1)
    resamples: int


@dataclass(frozen=True)
class Interval:
    distance: float
    low: float
    high: float
    confidence: float


def two_sample_test(
    u: Any,
    v: Any,
    *,
    p: float = 1,
    u_weights: Any = None,
    v_weights: Any = None,
    method: Method = "exact",
    weight_kind: WeightKind | None = None,
    resamples: int = 999,
    **options: Unpack[Keywords],
) -> TwoSampleTest:
    """Test whether u and v come from one distribution, by permuting their pooled rows.

    The p-value is how often two samples of one distribution would be at least this far apart. Rows must be independent.
    With weights, say whether each counts rows ("frequency") or weighs a single row ("sampling").
    """
    problem = TransportProblem.of(u, v, u_weights, v_weights, Options.checked(p, method, options))
    counted = _check_resampling(problem, weight_kind, resamples)
    distance = problem.distance()
    return TwoSampleTest(distance, _p_value(problem, distance, counted, resamples), resamples)


def distance_interval(
    u: Any,
    v: Any,
    *,
    p: float = 1,
    u_weights: Any = None,
    v_weights: Any = None,
    method: Method = "exact",
    weight_kind: WeightKind | None = None,
    confidence: float = 0.95,
    resamples: int = 499,
    **options: Unpack[Keywords],
) -> Interval:
    """Return a confidence interval for the distance, by drawing each side again with replacement.

    A sample's distance is biased upwards, so this covers both the percentile interval and its mirror image (the
    basic bootstrap), and starts at 0 when a permutation test cannot tell the sides apart.
    """
    if not (is_non_negative(confidence) and 0 < confidence < 1):
        raise ConfigError(f"`confidence` is {confidence!r}. Give a share between 0 and 1, such as 0.95.")
    problem = TransportProblem.of(u, v, u_weights, v_weights, Options.checked(p, method, options))
    counted = _check_resampling(problem, weight_kind, resamples)
    distance, tail = problem.distance(), (1 - confidence) / 2
    if tail * (resamples + 1) < 1 - NEAR_TIE:
        raise ConfigError(f"{resamples} resamples are too few for that confidence. Give {1 / tail:,.0f} or more.")
    random = np.random.default_rng(problem.options.seed)
    redrawn = [
        replace(
            problem, u=_bootstrapped(problem.u, counted, random), v=_bootstrapped(problem.v, counted, random)
        ).distance()
        for _ in range(resamples)
    ]
    lower, upper = np.quantile(redrawn, [tail, 1 - tail]).tolist()
    apart = _p_value(problem, distance, counted, resamples) <= tail + NEAR_TIE
    low = max(0.0, min(lower, 2 * distance - upper)) if apart else 0.0
    return Interval(distance, low, max(upper, 2 * distance - lower), confidence)


def _check_resampling(problem: TransportProblem, weight_kind: WeightKind | None, resamples: int) -> bool:
    """Refuse what cannot be resampled, and tell whether the weights count rows."""
    if not isinstance(resamples, Integral) or resamples < 1:
        raise ConfigError(f"`resamples` is {resamples!r}. Give a whole number, such as 999.")
    if problem.options.cost_matrix is not None:
        raise ConfigError("Resampling needs the costs within each side too. Use `metric` or `costs`, not a matrix.")
    if problem.options.keep_mass:
        raise ConfigError("Resampling holds each side's size fixed, so it cannot judge total mass. Remove `keep_mass`.")
    if problem.u.weights is None and problem.v.weights is None:
        return False
    one_of("With weights, `weight_kind`", weight_kind, ("frequency", "sampling"))
    masses = np.append(problem.u.masses, problem.v.masses)
    if weight_kind == "frequency" and (np.any(masses % 1) or masses.sum() >= MOST_ROWS):
        raise DataError(f"Frequency weights count rows: give whole numbers that sum to less than {MOST_ROWS:,}.")
    return weight_kind == "frequency"


def _p_value(problem: TransportProblem, distance: float, counted: bool, resamples: int) -> float:
    u, v = problem.u, problem.v
    items, random = np.concatenate([u.items, v.items]), np.random.default_rng(problem.options.seed)
    weights: Floats | None = None
    if counted:
        counts = np.append(u.masses, v.masses).astype(np.int64)
    elif u.weights is not None or v.weights is not None:
        weights = np.append(u.masses / u.masses.mean(), v.masses / v.masses.mean())

    def permuted() -> TransportProblem:
        if counted:
            share = random.multivariate_hypergeometric(counts, int(u.total))
            return replace(problem, u=Sample.of(items, share), v=Sample.of(items, counts - share))
        first, second = np.split(random.permutation(len(items)), [len(u.items)])
        return replace(problem, u=_rows(Sample(items, weights), first), v=_rows(Sample(items, weights), second))

    as_far = sum(permuted().distance() >= distance * (1 - NEAR_TIE) for _ in range(resamples))
    return (1 + as_far) / (1 + resamples)


def _bootstrapped(side: Sample, counted: bool, random: np.random.Generator) -> Sample:
    if counted:
        return Sample.of(side.items, random.multinomial(int(side.total), side.masses / side.total))
    return _rows(side, random.integers(len(side.items), size=len(side.items)))


def _rows(side: Sample, rows: Ints) -> Sample:
    return Sample(side.items[rows], None if side.weights is None else side.weights[rows])
