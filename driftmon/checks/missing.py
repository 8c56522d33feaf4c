"""The `missing` check: a rise in a column's share of null, NaN and infinite values."""

from dataclasses import replace
from typing import Any

import numpy as np

from driftmon.calibration.constants import FOREIGN, SOUND_WINDOWS, SPOILT
from driftmon.calibration.evidence import Bounds, Evidence, FittedTest, Outcome, TestResult, run_tests
from driftmon.calibration.variation import Variation
from driftmon.checks import outages
from driftmon.checks.common import blank_check, least_rows, too_alike, too_few
from driftmon.checks.protocol import ColumnCheck, ColumnData, EvaluateColumn, Period
from driftmon.checks.recent import AGAINST_REFERENCE, Recent, Statistics
from driftmon.checks.series import Windows, figure, share_test
from driftmon.config import Settings
from driftmon.explain import words
from driftmon.stats.nulls import Exact, hypergeometric
from driftmon.summaries.cells import Cell, Size
from driftmon.summaries.observed import Observed
from driftmon.summaries.profile import present


def fit(reference: ColumnData, settings: Settings) -> EvaluateColumn:
    spec = reference.spec
    thresholds = "auto" if spec.identifier else spec.options.missing_thresholds or settings.missing_thresholds

    def obstacle(size: Size | None, side: str, least: int = settings.min_rows) -> str | None:
        if size is None or size.rows < least:
            return too_few(size.rows if size else 0, "rows", side, settings.min_rows)
        return too_alike(size, 1.0, side, settings.min_rows)

    def evaluate(live: ColumnData, period: Period, segment: str | None) -> Evidence:
        blank, after = blank_check(spec, "missing", segment), live.observe(period.live(segment))
        least = least_rows(settings.min_rows, segment) if thresholds == "auto" else settings.min_rows
        if (reason := obstacle(live.profile.sizes.get(period.live(segment)), "window", least)) or not after:
            return Evidence(replace(blank, reason=reason or ""))
        if thresholds == "auto":
            runs = _runs(live, period.live(segment)) if after.missing else {}
            return Evidence(blank, statistics={"share": after.missing, "rows": figure(after.all_rows), **runs})
        before = reference.observe(period.reference(segment))
        if (reason := obstacle(reference.profile.sizes.get(period.reference(segment)), "reference")) or not before:
            return Evidence(replace(blank, reason=reason or ""))
        return Evidence(blank, run_tests([missing_test(before)], after), thresholds)

    return evaluate


def _runs(live: ColumnData, cell: Cell) -> Statistics:
    rows, times = live.profile.sampled(cell), live.profile.sample.offsets
    if times is None or cell.period < 0:
        return {}
    return outages.statistics(~present(live.summaries.sample.take(rows)), times[rows])


def judge(statistics: Statistics, recent: Recent) -> list[Outcome] | str:
    """The score is the share of the usual values that are lost. Fewer gaps than usual score 0."""
    windows = Windows(statistics, recent)
    shares = outages.like_with_like(windows, windows["share"])
    least = SPOILT if shares[:-1].any() else (FOREIGN[0], SPOILT[1])  # in a column that never has gaps, fewer matter
    test = share_test(
        "empty", shares, windows["rows"], outages.least_sizes(windows, least), "values are empty", capped=True
    )
    if isinstance(found := windows.judge([test]), str):
        return found
    return [replace(own, distance=abs(own.details["live_share"] - own.details["reference_share"])) for own in found]


CHECK = ColumnCheck(0.1, fit, judge=judge, memory=SOUND_WINDOWS)


def missing_test(reference: Observed[Any]) -> FittedTest[Observed[Any]]:
    """Return the test that written thresholds apply to: the change from the reference's share, by Fisher's test."""
    before, n = reference.missing, max(1, round(reference.all_rows))

    def run(live: Observed[Any]) -> TestResult:
        change, m = abs(live.missing - before), max(1, round(live.all_rows))
        empty = round(before * n) + round(live.missing * m)
        counts, chances = hypergeometric(empty, m, n)
        # Weighted shares fall between whole counts; one that is nearest to a likely count is itself likely.
        slack = 0.0 if live.all_rows == live.mass and reference.all_rows == reference.mass else 0.5 / n + 0.5 / m
        said = f"{words.percent(live.missing)} of values are empty, against {words.percent(before)} in the reference"
        null = Exact.of(np.abs(counts / m - (empty - counts) / n) + slack, chances)
        details = {"reference_share": before, "live_share": live.missing}
        return TestResult(change, null, change, details=details, sentence=said)

    return FittedTest(AGAINST_REFERENCE, run, Bounds(*SPOILT, ceiling=1.0), Variation(), explained_by_events=False)
