"""The `witness` joint method: each view of the rows is a test, with its own noise and its own learnt threshold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple, Self

import numpy as np

from driftmon.calibration.evidence import DRIFT, Bounds, FittedTest, TestResult
from driftmon.calibration.variation import Variation, excess, rest_of, signed_variation
from driftmon.checks.distribution.numbers import DRAWS, number_variation, wasserstein_null
from driftmon.checks.joint.crossfit import ProjectedRows
from driftmon.columns import Floats
from driftmon.stats.nulls import SEED, LargestNormal, Simulated, SkewedMean, difference_rows
from driftmon.summaries.observed import Observed
from driftmon.summaries.values import Values

BUDGET = {"residual": 0.45, "shift": 0.2, "spread": 0.2, "neighbour": 0.1, "pair": 0.05}
# A tail view is zero for most rows, so it scores far lower than a view of the bulk for the same change.
TAIL = Bounds(0.02, 0.1)
TAIL_SHARE = 0.025
# Differences inside these excesses are the size of rounding, and are not looked at.
RESIDUAL_MARGIN, TAIL_MARGIN, NEIGHBOUR_MARGIN = 0.5, 1.0, 0.2
# Where windows really differ, relations vary too, and further in a year than a short reference shows. A relation
# must then be as broken as a bad join in up to this share of the rows would leave it.
VARYING_SHARE = 0.2
MOST_LEARNT_SHARE = 0.25  # and a bad join in a third of them alarms, however the reference varies
LARGEST_EXCESS = 3.0  # so that one far row is not worth many
SPREAD_CLIP = 2.0  # in each dimension: real columns have heavy tails, which would only add noise
SIMULATED_AXES = 32


@dataclass(frozen=True)
class Hinge:
    """How far a view's values lie beyond a starting point: upwards (1), downwards (-1) or either way (0)."""

    start: float
    side: int
    bounds: Bounds

    @classmethod
    def tail(cls, reference: Floats, side: int) -> Self:
        """A few rows that are far off count, and the bulk adds no noise."""
        return cls(max(TAIL_MARGIN, float(Values.of(side * reference).quantiles(1 - TAIL_SHARE))), side, TAIL)

    def beyond(self, values: Floats) -> Floats:
        return np.clip((self.side * values if self.side else np.abs(values)) - self.start, 0, LARGEST_EXCESS)


class _Moments(NamedTuple):
    rows: float
    moments: Floats  # the means of the excesses, their squares and their cubes
    exposure: float


def view_tests(reference: ProjectedRows, windows: Sequence[ProjectedRows]) -> list[FittedTest[ProjectedRows]]:
    """Each test's name starts with its family."""
    shift = _shift(reference, windows)
    # A month can look steady through one view by luck. No view is taken to be much steadier than the rows' mean is.
    between_windows = shift.variation.usual
    families = {
        "shift": [shift],
        "spread": [replace(_spread(reference, windows), least_learnt=1.5 * between_windows)],
        "neighbour": list(_neighbours(reference, windows, between_windows)),
        "pair": list(_pairs(reference, windows, between_windows)),
        "residual": list(_residuals(reference, windows, min(VARYING_SHARE, between_windows / 2))),
    }
    return [replace(test, share=BUDGET[name] / len(tests)) for name, tests in families.items() for test in tests]


def _radii(side: ProjectedRows) -> Observed[Values]:
    near = side.whitened.clip(-SPREAD_CLIP, SPREAD_CLIP)
    return Observed(Values.of(np.sqrt(np.einsum("ij,ij->i", near, near))), side.rows)


def _spread(reference: ProjectedRows, windows: Sequence[ProjectedRows]) -> FittedTest[ProjectedRows]:
    """W1 of the distance from the centre."""
    before = _radii(reference)

    def run(live: ProjectedRows) -> TestResult:
        after = _radii(live)
        distance = before.present.distance(after.present)
        return TestResult(distance, wasserstein_null(before, after), distance)

    return FittedTest("spread", run, DRIFT, number_variation(before.present, list(map(_radii, windows))))


def _neighbours(
    reference: ProjectedRows, windows: Sequence[ProjectedRows], between_windows: float
) -> Iterator[FittedTest[ProjectedRows]]:
    """Rows that lie off a curved manifold, or in a new cluster, are far from every reference row."""
    for hinge in (Hinge(NEIGHBOUR_MARGIN, 0, DRIFT), Hinge.tail(reference.neighbour, 1)):
        test = _rise(f"neighbour:{hinge.side}", lambda side: (side.neighbour, None), hinge, reference, windows)
        yield replace(test, least_learnt=between_windows * hinge.bounds.warning / DRIFT.warning)


def _residuals(
    reference: ProjectedRows, windows: Sequence[ProjectedRows], broken_share: float
) -> Iterator[FittedTest[ProjectedRows]]:
    """A broken relation leaves a column far from what the others imply: in the bulk, or in one tail."""
    for index, block in enumerate(reference.fit.encoder.blocks_of("number", "indicator")):
        view = partial(ProjectedRows.residual, index=index)
        if len(own := view(reference)[0]) < 2:
            continue
        sides = (1, -1) if block.stop - block.start == 1 else (1,)  # a length has no lower tail
        for hinge in (Hinge(RESIDUAL_MARGIN, 0, DRIFT), *(Hinge.tail(own, side) for side in sides)):
            yield _rise(
                f"residual:{block.start}:{hinge.side}",
                view,
                hinge,
                reference,
                windows,
                broken_share,
                (reference.fit.owner(block.start),),
            )


def _rise(
    name: str,
    view: Callable[[ProjectedRows], tuple[Floats, Floats | None]],
    hinge: Hinge,
    reference: ProjectedRows,
    windows: Sequence[ProjectedRows],
    broken_share: float = 0.0,
    columns: Sequence[str] = (),
) -> FittedTest[ProjectedRows]:
    """The rise in a view's mean hinge, which is at most its W1. Rows that come closer than usual are no alarm.

    On a wild day every residual is large. So what is learnt is the mean as a share of its value had the column been
    shuffled, which `view` gives too: that share rises only when the relation weakens.
    """

    def measure(side: ProjectedRows) -> _Moments | None:
        values, shuffled = view(side)
        if len(values) < 2:
            return None
        excesses = hinge.beyond(values).astype(np.float64)
        squares = excesses * excesses
        moments = np.array([excesses.sum(), squares.sum(), squares @ excesses]) / len(values)
        exposure = 1.0 if shuffled is None else least + float(hinge.beyond(shuffled).sum()) / len(values)
        return _Moments(side.rows * len(values) / len(side.points), moments, exposure)

    least = hinge.bounds.warning  # added to both parts of a share, so that none is a share of next to nothing
    before = measure(reference)
    assert before
    usual = (least + before.moments[0]) / before.exposure

    def run(live: ProjectedRows) -> TestResult | None:
        if not (after := measure(live)):
            return None
        pooled = (before.rows * before.moments + after.rows * after.moments) / (before.rows + after.rows)
        null = SkewedMean.of(pooled.tolist(), difference_rows(before.rows, after.rows))
        rise, expected = max(0.0, after.moments[0] - before.moments[0]), usual * (after.exposure - before.exposure)
        return TestResult(
            float(rise), null, float(rise), expected=float(expected), exposure=after.exposure, columns=columns
        )

    variation = Variation()
    if len(past := [(own.rows, own.moments[0], own.exposure) for own in map(measure, windows) if own]) >= 2:
        rows, means, exposures = np.array(past).T
        deviations = np.sqrt(max(0, before.moments[1] - before.moments[0] ** 2) * rest_of(means, rows)[1])
        shares = (least + means) / exposures
        variation = signed_variation(shares - usual, deviations / np.maximum(exposures, before.exposure), 1)
    related = hinge.side and usual < 0.5 and view(reference)[1] is not None
    bounds = replace(hinge.bounds, learnt_cap=MOST_LEARNT_SHARE) if related else hinge.bounds
    return FittedTest(name, run, bounds, variation, float(broken_share * max(0.0, 1 - usual)))


def _pairs(
    reference: ProjectedRows, windows: Sequence[ProjectedRows], between_windows: float
) -> Iterator[FittedTest[ProjectedRows]]:
    """A relation that appears leaves every residual as it was, but moves the product of two columns."""
    axes = [block.start for block in reference.fit.encoder.blocks_of("number")]
    if len(axes) < 2:
        return

    def bounded(side: ProjectedRows) -> Floats:
        values = side.whitened[:, axes].clip(-1, 1)
        return np.asarray(values - values.mean(axis=0))

    def products(side: ProjectedRows) -> Floats:
        values = bounded(side)
        return np.triu(values.T @ values, 1) / np.float32(
            (len(values) - 1) * np.sqrt(2)
        )  # the root makes it 1-Lipschitz

    before, squares = products(reference), np.square(bounded(reference))
    deviation = max(0.25, float(np.sqrt(np.triu(squares.T @ squares, 1).max() / len(squares) / 2)))

    def run(live: ProjectedRows) -> TestResult:
        gaps = np.abs(products(live) - before)
        null = LargestNormal(
            deviation / np.sqrt(difference_rows(reference.rows, live.rows)), len(axes) * (len(axes) - 1) // 2
        )
        pair = [reference.fit.owner(axes[index]) for index in np.unravel_index(gaps.argmax(), gaps.shape)]
        return TestResult(float(gaps.max()), null, float(gaps.max()), columns=pair)

    variation = Variation()
    if len(results := [run(window) for window in windows]) >= 2:
        beyond = excess(*np.array([(result.score, result.null.critical_value(1 / 7)) for result in results]).T)
        variation = Variation(beyond, beyond)
    yield FittedTest("pair", run, DRIFT, variation, min(between_windows / 2, 0.2))


def _shift(reference: ProjectedRows, windows: Sequence[ProjectedRows]) -> FittedTest[ProjectedRows]:
    """The distance between the whitened means, which is the best linear view.

    Choosing the direction on the rows that it scores inflates its square by a known amount, which is taken off. What is
    left is a weighted sum of chi-squares, so no rows need be held out.
    """
    centred = reference.whitened - reference.mean.astype(np.float32)
    variances = np.linalg.eigvalsh((centred.T @ centred / len(centred)).astype(np.float64))[::-1]
    main, rest = variances[:SIMULATED_AXES], variances[SIMULATED_AXES:]
    normal = _normal_draws()
    chance = (normal[:, : len(main)] ** 2 - 1) @ main + normal[:, -1] * np.sqrt(2 * rest @ rest)
    furthest = float(reference.radius.max())

    def run(live: ProjectedRows) -> TestResult:
        gap = live.mean - reference.mean
        # A small reference may lack the rare rows that the live side shows the law to have.
        pooled = np.average([reference.variance, live.variance], weights=[reference.rows, live.rows])
        wider = max(1.0, float(pooled) / reference.variance) if reference.variance > 1e-9 else 1.0
        square = gap @ gap - live.variance / live.rows - wider * reference.variance / reference.rows
        rows = difference_rows(reference.rows, live.rows)
        distance = float(np.sqrt(max(float(square), 0)))
        null = Simulated.of(wider * chance / rows, jump=2 * (furthest / rows) ** 2, power=2)
        return TestResult(distance, null, distance)

    def beyond_noise(gaps: Floats, spreads: Floats) -> Floats:
        lengths = np.sqrt(np.square(gaps).sum(axis=1))
        bias = np.mean([window.variance for window in windows]) * spreads
        unbiased = np.sqrt(np.maximum(lengths**2 - bias, 0))
        return excess(unbiased, np.sqrt(max(float(np.quantile(chance, 6 / 7)), 0) * spreads))

    variation = Variation()
    if len(windows) >= 2:
        means, rows = np.array([window.mean for window in windows]), np.array([window.rows for window in windows])
        others, spreads = rest_of(means, rows)
        steps = beyond_noise(np.diff(means, axis=0), 1 / rows[1:] + 1 / rows[:-1])
        variation = Variation(beyond_noise(means - others, spreads), steps / np.sqrt(2))
    return FittedTest("shift", run, DRIFT, variation)


@cache
def _normal_draws() -> Floats:
    return np.random.default_rng(SEED).standard_normal((DRAWS, SIMULATED_AXES + 1))
