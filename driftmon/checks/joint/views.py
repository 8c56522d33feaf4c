"""The `witness` joint method: each view of the rows is a test with its own null distribution and threshold."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from driftmon.calibration.constants import (
    BROKEN_SHARE,
    VIEW_WEIGHTS,
)
from driftmon.calibration.evidence import DRIFT, FittedTest, TestResult
from driftmon.calibration.permutation import NUMBER_DRAWS, wasserstein_null
from driftmon.calibration.variation import Variation, rest_of
from driftmon.checks.distribution.numbers import number_variation
from driftmon.checks.joint.blocks import BLOCK_DIMENSIONS
from driftmon.checks.joint.crossfit import ProjectedRows
from driftmon.checks.joint.excesses import neighbour_tests, residual_tests
from driftmon.columns import Floats
from driftmon.stats.nulls import ONE_SIGMA, SEED, LargestNormal, Simulated, difference_rows
from driftmon.summaries.observed import Observed
from driftmon.summaries.values import Values

SIMULATED_AXES = 32


def view_tests(reference: ProjectedRows, windows: Sequence[ProjectedRows]) -> list[FittedTest[ProjectedRows]]:
    """Fit a test for each view. A test's name starts with that of its view."""
    shift = _shift(reference, windows)
    # A month can look steady through one view by luck. So each is taken to vary at least as much as the rows' mean does
    # in a typical window.
    typical = shift.variation.typical
    views = {
        "shift": [shift],
        "spread": [replace(_spread(reference, windows), least_learnt=typical)],
        "neighbour": [replace(test, least_learnt=typical) for test in neighbour_tests(reference, windows)],
        "pair": [replace(test, least_learnt=typical) for test in _pairs(reference, windows)],
        "residual": residual_tests(reference, windows, min(typical, BROKEN_SHARE)),
    }
    return [replace(test, share=VIEW_WEIGHTS[name] / len(tests)) for name, tests in views.items() for test in tests]


def _radii(side: ProjectedRows) -> Observed[Values]:
    return Observed(Values.of(side.clipped_radius), side.rows)


def _spread(reference: ProjectedRows, windows: Sequence[ProjectedRows]) -> FittedTest[ProjectedRows]:
    """Test the W1 of the rows' distances from the centre."""
    before = _radii(reference)

    def run(live: ProjectedRows) -> TestResult:
        after = _radii(live)
        distance = before.present.distance(after.present)
        return TestResult(distance, wasserstein_null(before, after), distance)

    return FittedTest("spread", run, DRIFT, number_variation(before.present, list(map(_radii, windows))))


def _pairs(reference: ProjectedRows, windows: Sequence[ProjectedRows]) -> Iterator[FittedTest[ProjectedRows]]:
    """Test the products of pairs of columns, which move when a relation appears. That leaves residuals as they were."""
    axes = reference.fit.numbers
    if len(axes) < 2:
        return

    def bounded(side: ProjectedRows) -> Floats:
        values = side.bounded
        return np.asarray(values - np.ones(len(values), np.float32) @ values / len(values))

    def products(values: Floats) -> Floats:
        """Dividing by the root of 2 makes them 1-Lipschitz."""
        found: Floats = values.T @ values
        np.fill_diagonal(found, 0)
        found /= (len(values) - 1) * math.sqrt(2)
        return found

    before = products(own := bounded(reference))
    deviation = max(0.25, math.sqrt(products(np.square(own)).max() * (1 - 1 / len(own)) / math.sqrt(2)))

    def run(live: ProjectedRows) -> TestResult:
        gaps = np.abs(products(bounded(live)) - before)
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
    covariance = (centred.T @ centred / len(centred)).astype(np.float64)
    main, squares = _main_variances(covariance), float(np.einsum("ij,ij", covariance, covariance))
    normal = _normal_draws()
    chance = (normal[:, : len(main)] ** 2 - 1) @ main + normal[:, -1] * np.sqrt(
        2 * max(0.0, squares - float(main @ main))
    )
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
        total = max(float(covariance.trace()), 1e-12)
        lengths = np.sqrt(np.square(means - others).sum(axis=1))
        variation = Variation(lengths, np.sqrt(total * spreads), spreads * squares / (2 * total))
    return FittedTest("shift", run, DRIFT, variation)


def _main_variances(covariance: Floats) -> Floats:
    """Return the largest eigenvalues, descending. Of many dimensions, they are found by subspace iteration."""
    if len(covariance) > BLOCK_DIMENSIONS:
        basis = np.random.default_rng(SEED).standard_normal((len(covariance), 2 * SIMULATED_AXES))
        for _ in range(3):
            basis = np.linalg.qr(covariance @ basis)[0]
        covariance = basis.T @ covariance @ basis
    return np.asarray(np.linalg.eigvalsh(covariance)[::-1][:SIMULATED_AXES])


@cache
def _normal_draws() -> Floats:
    return np.random.default_rng(SEED).standard_normal((NUMBER_DRAWS, SIMULATED_AXES + 1))
