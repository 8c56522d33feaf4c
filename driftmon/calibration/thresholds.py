"""Thresholds for each test of a check, and the check's verdict."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from driftmon.calibration.budget import Budget
from driftmon.calibration.constants import CRITICAL_RARITY, MIN_WINDOWS
from driftmon.calibration.evidence import DRIFT, Bounds, Evidence, FittedTest, Outcome, TestResult, Verdict
from driftmon.config import Thresholds
from driftmon.result import Limits
from driftmon.stats.nulls import ONE_SIGMA

_BY_CHANCE = "Chance alone, or an ordinary window, reaches the largest possible score with this many rows and labels."
_TOO_HIGH = "Its thresholds lie above the largest possible score, so it could never alarm. Lower them."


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
    if all(_out_of_reach(outcome, test.bounds) for outcome, (test, _) in zip(outcomes, results, strict=True)):
        by_chance = outcomes[0].noise >= results[0][0].bounds.ceiling or evidence.thresholds == "auto"
        unreachable = replace(check, distance=outcomes[0].distance, reason=_BY_CHANCE if by_chance else _TOO_HIGH)
        return replace(kept, check=unreachable, expected_gap=by_chance)
    p_value = min(1.0, *(result.null.p_value(result.score) * total / test.share for test, result in results))
    learnt = evidence.thresholds != "auto" or any(test.variation.windows >= MIN_WINDOWS for test, _ in results)
    return replace(kept, check=replace(check, p_value=p_value), learnt=learnt).with_outcomes(outcomes)


def _outcome(
    test: FittedTest[Any], result: TestResult, written: Thresholds | Literal["auto"], alpha: float, noise_floor: bool
) -> Outcome:
    alphas = alpha, alpha / CRITICAL_RARITY
    floor, critical_floor = map(result.null.critical_value, alphas) if noise_floor else (0.0, 0.0)
    if written == "auto":
        limits, reason = _auto_limits(test, result, (floor, critical_floor), alpha)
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
        max(floor, test.bounds.warning) + max(result.expected, 0.0) if written == "auto" else 0.0,
        result.scale,
        result.null.critical_value(ONE_SIGMA) - result.null.critical_value(0.5),
        test.bounds.warning / DRIFT.warning,
    )


def _written_limits(written: Thresholds, floor: float) -> tuple[Limits, str]:
    levels = written.warning, written.critical
    raised = [None if limit is None else max(limit, floor) for limit in levels]
    reason = "Thresholds are as the config sets them."
    if tuple(raised) != levels:
        reason = "Thresholds come from the config, raised to what chance alone reaches with this many rows."
    return Limits(raised[0], raised[1], written.measure), reason


def _auto_limits(
    test: FittedTest[Any], result: TestResult, floors: Sequence[float], alpha: float
) -> tuple[Limits, str]:
    """Add the noise floor and the bound on a window's effect as squares, for a warning and for a critical alarm."""
    bounds, variation = test.bounds, test.variation
    learnt = max(min(variation.bound(alpha), test.most_learnt), test.least_learnt) * result.exposure
    rarer = (
        max(min(variation.bound(alpha / CRITICAL_RARITY), 2 * test.most_learnt), test.least_learnt) * result.exposure
    )
    # A score that has a ceiling keeps room to alarm, halfway up from the reference's furthest window, if there is any.
    furthest = max(floors[0], variation.largest * result.exposure)
    room = furthest + max((bounds.ceiling - furthest) / 2, bounds.warning)
    warning = max(bounds.warning, floors[0], min(math.hypot(floors[0], learnt), room))
    critical = max(bounds.critical, warning, min(math.hypot(floors[1], rarer), (warning + bounds.ceiling) / 2))
    if warning == bounds.warning:
        reason = "Thresholds are the defaults: the smallest change worth an alarm."
    elif learnt <= floors[0] / 2:
        reason = "Thresholds are what chance alone reaches with this many rows."
    else:
        reason = f"Thresholds are learnt from how the reference's {variation.windows} windows differ."
    allowance = max(result.expected, 0.0)
    if allowance > warning / 10:
        reason += " They allow for what other checks answer for."
    return Limits(float(allowance + warning), float(allowance + critical)), reason


def _out_of_reach(outcome: Outcome, bounds: Bounds) -> bool:
    """Say whether no window at all could make this test alarm."""
    if outcome.limits.measure == "score":
        return outcome.limits.status(bounds.ceiling) == "ok"
    return bounds.limits_distance and outcome.limits.status(bounds.ceiling * outcome.scale) == "ok"
