"""The `witness` joint method: each view of the rows is a test with its own null distribution and threshold."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple, Self

import numpy as np

from driftmon.calibration.constants import (
    BROKEN_SHARE,
    LARGEST_EXCESS,
    NEIGHBOUR_TAIL,
    RESIDUAL_MARGIN,
    RESIDUAL_TAIL,
    TAIL_CRITICAL,
    TAIL_WARNING,
    VIEW_WEIGHTS,
)
from driftmon.calibration.evidence import DRIFT, Bounds, FittedTest, TestResult
from driftmon.calibration.permutation import NUMBER_DRAWS, wasserstein_null
from driftmon.calibration.variation import Variation, rest_of
from driftmon.checks.distribution.numbers import number_variation
from driftmon.checks.joint.crossfit import ProjectedRows
from driftmon.columns import Floats
from driftmon.stats.nulls import ONE_SIGMA, SEED, LargestNormal, Simulated, SkewedMean, difference_rows
from driftmon.stats.whitening import CLIP
from driftmon.summaries.observed import Observed
from driftmon.summaries.values import Values

TAIL = Bounds(TAIL_WARNING, TAIL_CRITICAL)
SIMULATED_AXES = 32


@dataclass(frozen=True)
class Hinge:
    """How far a view's values lie beyond a starting point: upwards (1), downwards (-1) or either way (0)."""

    start: float
    side: int
    bounds: Bounds

    @classmethod
    def tail(cls, reference: Floats, side: int, share: float) -> Self:
        """Start beyond all but this share of the reference, so that a few far rows count and the rest add no noise."""
        return cls(max(2 * RESIDUAL_MARGIN, float(Values.of(side * reference).quantiles(1 - share))), side, TAIL)

    def beyond(self, values: Floats) -> Floats:
        return np.clip((self.side * values if self.side else np.abs(values)) - self.start, 0, LARGEST_EXCESS)


class _Moments(NamedTuple):
    rows: float
    moments: Floats  # the means of the excesses, their squares and their cubes
    exposure: float


def view_tests(reference: ProjectedRows, windows: Sequence[ProjectedRows]) -> list[FittedTest[ProjectedRows]]:
    """Fit a test for each view. A test's name starts with that of its view."""
    shift = _shift(reference, windows)
    # A month can look steady through one view by luck. So each is taken to vary at least as much as the rows' mean does
    # in a typical window.
    typical = shift.variation.typical
    views = {
        "shift": [shift],
        "spread": [replace(_spread(reference, windows), least_learnt=typical)],
        "neighbour": [replace(test, least_learnt=typical) for test in _neighbours(reference, windows)],
        "pair": [replace(test, least_learnt=typical) for test in _pairs(reference, windows)],
        "residual": list(_residuals(reference, windows, min(typical, BROKEN_SHARE))),
    }
    return [replace(test, share=VIEW_WEIGHTS[name] / len(tests)) for name, tests in views.items() for test in tests]


def _radii(side: ProjectedRows) -> Observed[Values]:
    near = side.whitened.clip(-CLIP, CLIP)
    return Observed(Values.of(np.sqrt(np.einsum("ij,ij->i", near, near))), side.rows)


def _spread(reference: ProjectedRows, windows: Sequence[ProjectedRows]) -> FittedTest[ProjectedRows]:
    """Test the W1 of the rows' distances from the centre."""
    before = _radii(reference)

    def run(live: ProjectedRows) -> TestResult:
        after = _radii(live)
        distance = before.present.distance(after.present)
        return TestResult(distance, wasserstein_null(before, after), distance)

    return FittedTest("spread", run, DRIFT, number_variation(before.present, list(map(_radii, windows))))


def _neighbours(reference: ProjectedRows, windows: Sequence[ProjectedRows]) -> Iterator[FittedTest[ProjectedRows]]:
    """Test the distance to the nearest reference row, which is long off a curved surface or in a new cluster."""
    for hinge in (Hinge(0.0, 0, DRIFT), Hinge.tail(reference.neighbour, 1, NEIGHBOUR_TAIL)):
        yield _rise(f"neighbour:{hinge.side}", lambda side: (side.neighbour, None), hinge, reference, windows)


def _residuals(
    reference: ProjectedRows, windows: Sequence[ProjectedRows], least_share: float
) -> Iterator[FittedTest[ProjectedRows]]:
    """Test how far each column lies from what the others imply, in the bulk of the rows and in each tail."""
    for index, block in enumerate(reference.fit.encoder.blocks_of("number", "indicator")):
        view, column = partial(ProjectedRows.residual, index=index), reference.fit.owner(block.start)
        if len(own := view(reference)[0]) < 2:
            continue
        sides = (1, -1) if block.stop - block.start == 1 else (1,)  # a length has no lower tail
        for hinge in (Hinge(RESIDUAL_MARGIN, 0, DRIFT), *(Hinge.tail(own, side, RESIDUAL_TAIL) for side in sides)):
            yield _rise(f"residual:{block.start}:{hinge.side}", view, hinge, reference, windows, (column,), least_share)


def _rise(
    name: str,
    view: Callable[[ProjectedRows], tuple[Floats, Floats | None]],
    hinge: Hinge,
    reference: ProjectedRows,
    windows: Sequence[ProjectedRows],
    columns: Sequence[str] = (),
    least_share: float = 0.0,
) -> FittedTest[ProjectedRows]:
    """Test the rise in a view's mean excess over a hinge, which is at most its W1.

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
        variation = Variation(shares - usual, 0 * shares, (deviations / np.maximum(exposures, before.exposure)) ** 2)
    # Shuffling a share of the rows moves that share of the way from the usual value to 1. In the tail of a column that
    # the others mostly explain, that stays an alarm however wild the reference's windows are.
    related = columns and hinge.side and usual < 0.5
    most = BROKEN_SHARE if related else math.inf
    return FittedTest(name, run, hinge.bounds, variation, float(least_share * max(0.0, 1 - usual)), most)


def _pairs(reference: ProjectedRows, windows: Sequence[ProjectedRows]) -> Iterator[FittedTest[ProjectedRows]]:
    """Test the products of pairs of columns, which move when a relation appears. That leaves residuals as they were."""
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
        nulls = np.array([[result.null.critical_value(level) for level in (0.5, ONE_SIGMA)] for result in results]).T
        variation = Variation(np.array([result.score for result in results]), nulls[0], (nulls[1] - nulls[0]) ** 2)
    yield FittedTest("pair", run, DRIFT, variation)


def _shift(reference: ProjectedRows, windows: Sequence[ProjectedRows]) -> FittedTest[ProjectedRows]:
    """Test the distance between the whitened means, which is the best linear view.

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
        # A small reference may lack the rare rows that the live side shows to exist.
        pooled = np.average([reference.variance, live.variance], weights=[reference.rows, live.rows])
        wider = max(1.0, float(pooled) / reference.variance) if reference.variance > 1e-9 else 1.0
        square = gap @ gap - live.variance / live.rows - wider * reference.variance / reference.rows
        rows = difference_rows(reference.rows, live.rows)
        distance = float(np.sqrt(max(float(square), 0)))
        null = Simulated.of(wider * chance / rows, jump=2 * (furthest / rows) ** 2, power=2)
        return TestResult(distance, null, distance)

    variation = Variation()
    if len(windows) >= 2:
        means, rows = np.array([window.mean for window in windows]), np.array([window.rows for window in windows])
        others, spreads = rest_of(means, rows)
        # The length of a normal vector whose covariance has these eigenvalues, by the delta method.
        total = max(float(variances.sum()), 1e-12)
        lengths = np.sqrt(np.square(means - others).sum(axis=1))
        variation = Variation(lengths, np.sqrt(total * spreads), spreads * (variances @ variances) / (2 * total))
    return FittedTest("shift", run, DRIFT, variation)


@cache
def _normal_draws() -> Floats:
    return np.random.default_rng(SEED).standard_normal((NUMBER_DRAWS, SIMULATED_AXES + 1))
