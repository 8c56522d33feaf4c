"""Thresholds for each test of a check, and the check's verdict."""

import math
from dataclasses import replace
from typing import Any, Literal

from driftmon.calibration.budget import Budget
from driftmon.calibration.evidence import Evidence, FittedTest, Outcome, TestResult, Verdict
from driftmon.calibration.variation import MIN_WINDOWS
from driftmon.config import Thresholds
from driftmon.result import Limits

CRITICAL_RARITY = 20  # chance reaches a critical threshold this many times less often than a warning


def apply_thresholds(evidence: Evidence, budget: Budget) -> Verdict:
    """Give each test its thresholds. The check's p-value is the least of its tests', corrected for their number."""
    check, results, alpha = evidence.check, evidence.results, budget.alpha(evidence.check)
    kept = Verdict(check, (), "", alpha, True, evidence.statistics, evidence.position, evidence.expected_gap)
    if not results:
        return kept
    total = sum(test.share for test, _ in results)
    outcomes = [
        _outcome(test, result, evidence.thresholds, alpha * test.share / total, budget.noise_floor)
        for test, result in results
    ]
    p_value = min(1.0, *(result.null.p_value(result.score) * total / test.share for test, result in results))
    learnt = evidence.thresholds != "auto" or any(test.variation.windows >= MIN_WINDOWS for test, _ in results)
    return replace(kept, check=replace(check, p_value=p_value), learnt=learnt).with_outcomes(outcomes)


def _outcome(
    test: FittedTest[Any], result: TestResult, written: Thresholds | Literal["auto"], alpha: float, noise_floor: bool
) -> Outcome:
    alphas = alpha, alpha / CRITICAL_RARITY
    floor, critical_floor = map(result.null.critical_value, alphas) if noise_floor else (0.0, 0.0)
    if written == "auto":
        limits, reason = _auto_limits(test, result, floor, critical_floor, alpha)
    else:
        limits, reason = _written_limits(written, floor * (result.scale if written.measure == "distance" else 1.0))
    return Outcome(
        test.name,
        float(result.score),
        limits,
        reason + test.note,
        result.sentence,
        result.details,
        result.columns,
        test.explained_by_events,
        result.distance,
        floor,
        max(floor, test.bounds.warning) if written == "auto" else 0.0,
        result.scale,
    )


def _written_limits(written: Thresholds, floor: float) -> tuple[Limits, str]:
    levels = written.warning, written.critical
    raised = [None if limit is None else max(limit, floor) for limit in levels]
    reason = "Thresholds are as the config sets them."
    if tuple(raised) != levels:
        reason = "Thresholds come from the config, raised to what chance alone reaches with this many rows."
    return Limits(raised[0], raised[1], written.measure), reason


def _auto_limits(
    test: FittedTest[Any], result: TestResult, floor: float, critical_floor: float, alpha: float
) -> tuple[Limits, str]:
    bounds, variation = test.bounds, test.variation
    learnt = max(variation.bound(alpha), test.least_learnt) * result.exposure
    usual = variation.usual * result.exposure
    # The cap gives way to what windows regularly reach, but always leaves a bounded score room to alarm.
    cap = max(bounds.learnt_cap * result.exposure, math.hypot(floor, 1.5 * usual))
    cap = min(cap, (math.hypot(floor, usual) + bounds.ceiling) / 2)
    discount, allowance = min(result.expected, 0), max(result.expected, 0)
    warning = max(bounds.warning, floor, min(math.hypot(floor, learnt), cap) + discount)
    critical = min(math.hypot(critical_floor, 2 * min(learnt, cap)) + discount, (warning + bounds.ceiling) / 2)
    if warning == bounds.warning:
        reason = "Thresholds are the defaults: the smallest change worth an alarm."
    elif floor >= bounds.ceiling:
        reason = "Chance alone reaches the largest possible score with this many rows and labels."
    elif learnt <= floor / 2 or warning == floor:
        reason = "Thresholds are what chance alone reaches with this many rows."
    else:
        capped = ", and capped so that a large change still alarms" if warning == cap else ""
        reason = f"Thresholds are learnt from how the reference's {variation.windows} windows differ{capped}."
    if 0 < variation.windows < MIN_WINDOWS:
        reason += f" The reference has {variation.windows} windows, and learning needs {MIN_WINDOWS}."
    if allowance > warning / 10:
        reason += " They allow for the change in the columns themselves."
    return Limits(allowance + warning, allowance + max(bounds.critical, critical, warning)), reason
