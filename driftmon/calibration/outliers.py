"""Leaving out a reference's outlying windows, which would widen its scale and thresholds, and hide the next fault."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from driftmon.calibration.bounds import median, upper_bound
from driftmon.calibration.constants import MIN_WINDOWS, MOST_SPELLS, OUTLIER_ALPHA
from driftmon.calibration.evidence import FittedTest, TestResult
from driftmon.summaries.merging import merge_summaries
from driftmon.summaries.observed import Observed

Build = Callable[[Observed[Any], Sequence[Observed[Any]]], Sequence[FittedTest[Observed[Any]]]]


def without_outliers(
    build: Build, reference: Observed[Any], windows: Sequence[Observed[Any]]
) -> Sequence[FittedTest[Observed[Any]]]:
    """Fit tests that score against the reference's ordinary windows. Their `distance` is still from all its rows."""
    tests = build(reference, windows)
    # A test may have learnt from only the newest windows.
    outliers = {len(windows) - test.variation.windows + index for test in tests for index in _outliers(test)}
    if not outliers:
        return tests
    rest = [window for index, window in enumerate(windows) if index not in outliers]
    totals = np.sum([(window.rows, window.mass, window.all_rows) for window in rest], axis=0)
    share = totals[1] / reference.mass  # units recur between windows, so the windows' effective rows do not add up
    pooled = Observed(
        merge_summaries([window.present for window in rest]),
        min(totals[0], reference.rows),
        totals[1],
        min(totals[2], round(reference.all_rows * share, 6)),
    )
    whole = {test.name: test for test in tests}
    note = f" The score leaves out {len(outliers)} of the reference's windows, as far from all the others."
    return [replace(_with_distance(test, whole.get(test.name)), note=note) for test in build(pooled, rest)]


def _outliers(test: FittedTest[Any]) -> list[int]:
    """Return the windows that lie critically far beyond what the others predict, unless that keeps happening."""
    scores, variances = test.variation.scores, test.variation.null_variances.tolist()
    if len(scores) < MIN_WINDOWS or scores.max() < test.bounds.critical:
        return []
    far = scores > upper_bound(scores.tolist(), variances, median(variances), OUTLIER_ALPHA, test.bounds.critical)
    spells = np.count_nonzero(np.diff(far, prepend=False) & far)
    return np.flatnonzero(far).tolist() if spells <= min(MOST_SPELLS, max(1, len(scores) // 7 - 1)) else []


def _with_distance(test: FittedTest[Any], whole: FittedTest[Any] | None) -> FittedTest[Any]:
    def run(live: Any) -> TestResult | None:
        result = test.run(live)
        if result and result.distance is not None and whole and (exact := whole.run(live)):
            return replace(result, distance=exact.distance)
        return result

    return replace(test, run=run)
