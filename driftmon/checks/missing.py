"""The `missing` check: the change in a column's share of null, NaN and infinite values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftmon.calibration.evidence import Bounds, FittedTest, TestResult
from driftmon.calibration.variation import Variation, rest_of, signed_variation
from driftmon.checks.common import fit_column
from driftmon.checks.protocol import ColumnCheck, ColumnData, EvaluateColumn
from driftmon.checks.rates import Rate, permuted_counts, share_sentence
from driftmon.checks.recent import AGAINST_REFERENCE
from driftmon.config import Settings
from driftmon.stats.nulls import Exact
from driftmon.summaries.observed import Observed

MISSING = Bounds(0.05, 0.2, ceiling=1.0)


def fit(reference: ColumnData, settings: Settings) -> EvaluateColumn:
    thresholds = reference.spec.options.missing_thresholds or settings.missing_thresholds
    return fit_column("missing", lambda whole, windows: [missing_test(whole, windows)], thresholds, reference, settings)


CHECK = ColumnCheck(0.1, fit)


def missing_test(reference: Observed[Any], windows: Sequence[Observed[Any]]) -> FittedTest[Observed[Any]]:
    """The score is the change in the share of rows that are missing."""
    before = Rate(reference.missing, reference.all_rows)

    def run(live: Observed[Any]) -> TestResult:
        change = abs(live.missing - before.share)
        (_, n), (_, m), counts, others, chances = permuted_counts(before, Rate(live.missing, live.all_rows))
        details = {"reference_share": before.share, "live_share": live.missing}
        # Weighted shares fall between whole counts; one that is nearest to a likely count is itself likely.
        slack = 0.0 if live.all_rows == live.mass and before.rows == reference.mass else 0.5 / n + 0.5 / m
        return TestResult(
            change,
            Exact.of(np.abs(counts / m - others / n) + slack, chances),
            change,
            details=details,
            sentence=share_sentence("rows are missing", before.share, live.missing),
        )

    variation = Variation()
    if len(windows) >= 2:
        shares, rows = np.array([(window.missing, window.all_rows) for window in windows]).T
        rest, variances = rest_of(shares, rows)
        variation = signed_variation(shares - rest, np.sqrt(before.share * (1 - before.share) * variances))
    return FittedTest(AGAINST_REFERENCE, run, MISSING, variation, explained_by_events=False)
