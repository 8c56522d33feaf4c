"""Leaving out the reference's outlying windows, which would widen its scale and thresholds and hide the next fault."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from driftmon.calibration.evidence import FittedTest, TestResult
from driftmon.calibration.variation import MIN_WINDOWS
from driftmon.summaries.merging import merge_summaries
from driftmon.summaries.observed import Observed

Build = Callable[[Observed[Any], Sequence[Observed[Any]]], Sequence[FittedTest[Observed[Any]]]]

MOST_INCIDENTS = 3
GAP = 2.5


def without_outliers(
    build: Build, reference: Observed[Any], windows: Sequence[Observed[Any]]
) -> Sequence[FittedTest[Observed[Any]]]:
    """Probes that score against the reference's sound windows. Their `distance` is still from all of it."""
    tests = build(reference, windows)
    wild = {len(windows) - test.variation.windows + index for test in tests for index in _incidents(test)}
    if not wild or len(wild) > len(windows) / 4:
        return tests
    sound = [window for index, window in enumerate(windows) if index not in wild]
    totals = np.sum([(window.rows, window.mass, window.all_rows) for window in sound], axis=0)
    share = totals[1] / reference.mass  # units recur between windows, so the windows' own worth does not add up
    pooled = Observed(
        merge_summaries([window.present for window in sound]),
        min(totals[0], reference.rows),
        totals[1],
        min(totals[2], round(reference.all_rows * share, 6)),
    )
    whole = {test.name: test for test in tests}
    note = f" The score leaves out {len(wild)} of the reference's windows, as far from all the others."
    return [replace(_with_distance(test, whole.get(test.name)), note=note) for test in build(pooled, sound)]


def _incidents(test: FittedTest[Any]) -> list[int]:
    """The windows that are critically far out, and far beyond all the others, unless that keeps happening."""
    variation = test.variation
    if variation.windows < MIN_WINDOWS:
        return []
    scores = np.hypot(variation.from_rest, variation.noise)
    ordered = np.sort(scores)[::-1]
    # The lowest clear gap in the top quarter: a heavy tail has large scores, but no gap.
    gaps = np.flatnonzero((ordered[:-1] > np.maximum(GAP * ordered[1:], test.bounds.critical))[: len(scores) // 4])
    if not len(gaps):
        return []
    wild = scores >= ordered[gaps[-1]]
    episodes = np.count_nonzero(np.diff(wild, prepend=False) & wild)
    # A weekly rhythm has an episode in every seven windows.
    return np.flatnonzero(wild).tolist() if episodes <= min(MOST_INCIDENTS, variation.set_aside) else []


def _with_distance(test: FittedTest[Any], whole: FittedTest[Any] | None) -> FittedTest[Any]:
    def run(live: Any) -> TestResult | None:
        result = test.run(live)
        if result and result.distance is not None and whole and (exact := whole.run(live)):
            return replace(result, distance=exact.distance)
        return result

    return replace(test, run=run)
