"""The distribution of a categorical column: total variation, which is W1 when any change of label costs 1."""

from collections.abc import Sequence

import numpy as np

from driftmon.calibration.evidence import DRIFT, Bounds, FittedTest, TestResult
from driftmon.calibration.permutation import total_variation_null
from driftmon.calibration.variation import Variation, share_variation
from driftmon.columns import Floats, Ints
from driftmon.summaries.anonymous import RARE, SHARED_ROWS
from driftmon.summaries.counts import Counts
from driftmon.summaries.observed import Observed

LEARNING_CELLS = 1_000_000


def label_test(reference: Observed[Counts], windows: Sequence[Observed[Counts]]) -> FittedTest[Observed[Counts]]:
    # Labels that were rare by luck are pooled in a stored reference. Good and Turing's estimate of how much more of a
    # new sample they take is the share of the labels that are just too common to be pooled.
    rows = reference.present.masses * (reference.rows / reference.present.mass)
    barely = (
        rows[(rows >= SHARED_ROWS) & (rows < SHARED_ROWS + 1)].sum() / reference.rows
        if RARE in reference.present.by_label
        else 0.0
    )

    def run(live: Observed[Counts]) -> TestResult:
        _, before, after = reference.present.align(live.present)
        gaps = np.abs(before / reference.present.mass - after / live.present.mass)
        distance = min(1.0, float(np.sort(gaps).sum()) / 2)  # sorted, so that the labels' order changes no digit
        return TestResult(
            distance,
            total_variation_null(pooled_counts(before, after, reference, live), reference.rows, live.rows),
            distance,
            expected=float(barely),
        )

    return FittedTest("distribution", run, _bounds(reference), _variation(reference.present, windows))


def _bounds(reference: Observed[Counts]) -> Bounds:
    """Return the least thresholds, which for two labels are those of the same column as 0 and 1.

    Such a column's standard deviation is the root of half its Gini impurity. A constant has none, stray rows aside.
    """
    shares = reference.present.masses / reference.present.mass
    constant = (1 - shares.max()) * reference.rows < 1.5
    deviation = 1.0 if constant else float(np.sqrt((1 - shares @ shares) / 2))
    return Bounds(DRIFT.warning * deviation, DRIFT.critical * deviation, ceiling=1.0, limits_distance=True)


def pooled_counts(before: Floats, after: Floats, reference: Observed[Counts], live: Observed[Counts]) -> Ints:
    """Return each label's effective rows on both sides together."""
    worth = before * (reference.rows / reference.present.mass) + after * (live.rows / live.present.mass)
    return np.maximum((worth + 0.25).astype(np.int64), 1)


def _variation(reference: Counts, windows: Sequence[Observed[Counts]]) -> Variation:
    if len(windows) < 2:
        return Variation()
    width = min(len(reference.by_label), LEARNING_CELLS // len(windows))  # past that, labels share a column
    place = {label: index % width for index, label in enumerate(sorted(reference.by_label))}
    shares = [
        np.bincount([place[label] for label in w.present.by_label], w.present.masses, width) / w.present.mass
        for w in windows
    ]
    return share_variation(np.array(shares), np.array([w.rows for w in windows]), np.full(width, 0.5), cumulative=False)
