"""What earlier windows add to a drift check: how windows vary, and whether the drift came suddenly."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from driftmon.calibration.constants import CRITICAL_RARITY, JUMP, MIN_WINDOWS
from driftmon.calibration.evidence import DRIFT, Outcome, Verdict
from driftmon.calibration.variation import prediction_bound
from driftmon.checks.distribution.position import as_points, distances, is_constant, own_scale
from driftmon.checks.recent import Recent, Statistics
from driftmon.planning.periods import ReferencePeriod
from driftmon.result import Limits


def remembered(verdict: Verdict, recent: Recent, step: int) -> Statistics:
    """Return what later windows need to know of a drift check. A `spell` is a run of critical windows after a jump."""
    check, before = verdict.check, recent.windows[-1].statistics if recent.windows else {}
    spell = check.status == "critical" and (step > 1 or before.get("spell", False))
    return {**(verdict.position or {}), "pressure": round(check.pressure, 4), "spell": spell}


def despite_broken_reference(
    verdict: Verdict, recent: Recent, period: ReferencePeriod, broken: Sequence[datetime]
) -> Verdict:
    """Judge against the recent sound windows, where a moving reference holds windows in which the column was broken.

    Otherwise the mended column would look like drift, and a fault that lasts would become the reference.
    """
    check = verdict.check
    held = sum(span.start <= start < span.end for start in broken for span in period.spans or ())
    if not held or (check.status == "ok" and 4 * held <= len(period.windows)):
        return verdict
    why = f"The reference holds {held} windows of broken data"
    blank = replace(check, distance=None, score=None, p_value=None, thresholds=None, explanation=None, plot=None)
    if check.kind == "joint" or not (verdict.position and recent.windows):
        if not check.alarming:
            return verdict
        return replace(verdict, check=replace(blank, reason=f"{why}."), outcomes=(), expected_gap=True)
    past = [own.statistics for own in recent.windows]
    points, scale = as_points([*past, verdict.position]), own_scale(past) or own_scale([*past, verdict.position]) or 1.0
    *usual, score = distances(points, (points[:-1] / len(past)).sum(axis=0), scale).tolist()
    written = next((outcome.limits for outcome in verdict.outcomes if not outcome.least), None)
    least = max([DRIFT.warning, *(outcome.noise for outcome in verdict.outcomes)])
    deviation = max((outcome.deviation for outcome in verdict.outcomes), default=0.0)
    warning = max(least, prediction_bound(usual, deviation, recent.alpha))
    limits = written or Limits(warning, max(DRIFT.critical, 2 * warning))
    reason = f"{why}, so this is scored against the last {len(past)} sound windows."
    outcome = Outcome(
        "distribution", score, limits, reason, "it moved from where it was before it broke", explained_by_events=True,
        distance=score * scale, noise=least, least=0.0 if written else least, scale=scale,
    )  # fmt: skip
    return replace(verdict, check=replace(blank, details={}, error_bound=None), learnt=True).with_outcomes([outcome])


def with_live_variation(verdict: Verdict, recent: Recent) -> Verdict:
    """Raise `auto` thresholds by how the live windows differ, where the reference has too few windows to show that.

    The differences are between neighbours, so neither a lasting shift nor a slow one is learnt as variation. Nor
    is the jump into a critical spell, or out of it, unless it comes every week.
    """
    if verdict.learnt or not verdict.position or not verdict.outcomes:
        return verdict
    size = len(verdict.position.get("centre", ()))
    seen = [o for o in recent.windows if (o.start or o.judged) and len(o.statistics.get("centre", ())) == size]
    past = [own.statistics for own in seen]
    alike = ~np.diff([own.get("spell", False) for own in past]).astype(bool)
    if (usable := int(alike.sum()) + bool(past)) < MIN_WINDOWS:
        note = f" How windows vary is not learnt yet: learning needs {MIN_WINDOWS}, and there are {usable}."
        return verdict.with_outcomes([replace(own, reason=own.reason + note) for own in verdict.outcomes])
    if "centre" in verdict.position:
        centres, noise = np.array([own["centre"] for own in past]), np.array([own["noise"] for own in past])
        squares = np.square(np.diff(centres, axis=0)).sum(axis=1) - noise[1:] - noise[:-1]
        steps = np.sqrt(squares.clip(0))
    else:
        points = as_points(past)
        steps = distances(points[1:], points[:-1], verdict.outcomes[0].scale)
    weekly = _weekly(steps.tolist(), [own.clock for own in seen[1:]])
    kept = alike | weekly
    bound = prediction_bound(steps[kept] / math.sqrt(2), verdict.outcomes[0].deviation, recent.alpha, weekly[kept])
    reason = f"Thresholds are learnt from how the last {len(past)} windows differ."

    def raised(outcome: Outcome) -> Outcome:
        warning, critical = outcome.limits.warning or 0.0, outcome.limits.critical or 0.0
        learnt = math.hypot(bound, outcome.noise) if verdict.check.kind == "joint" else bound
        if learnt <= warning:
            return outcome
        return replace(outcome, limits=Limits(learnt, max(critical, 2 * learnt)), reason=reason)

    return verdict.with_outcomes(list(map(raised, verdict.outcomes)))


def _weekly(steps: Sequence[float], times: Sequence[datetime | None]) -> NDArray[np.bool_]:
    """Mark the steps that have one of like size a week before or after them, as those round a weekend do."""
    at, week = dict(zip(times, steps, strict=True)), timedelta(weeks=1)
    nearby = [max(at.get(time - week, 0.0), at.get(time + week, 0.0)) if time else 0.0 for time in times]
    return np.array([JUMP * other > own for other, own in zip(nearby, steps, strict=True)], bool)


def step(verdict: Verdict, recent: Recent) -> int:
    """Return 2 if the window is critically far from every recent one, 1 if it is clearly apart from them, and else 0.

    The distance is to the nearest of them, and is judged by how far each lay from the nearest one before it. So a
    season, a weekend or a return to an earlier level is no step. A calendar column, which is constant in a typical
    window, moves only in steps, and none of those is critical.
    """
    if not (verdict.position and verdict.outcomes) or verdict.outcomes[0].score < verdict.outcomes[0].least:
        return 0
    outcome, past = verdict.outcomes[0], [own.statistics for own in recent.windows]
    precedents = _precedents(recent)
    # Over windows that nobody saw, a slow change adds up as a random walk does.
    unseen = math.sqrt(1 + min(recent.gaps, default=0))
    if verdict.check.kind == "joint":
        lately = max([1.0, *(past[index]["pressure"] for index in precedents)])
        return 2 * (verdict.check.pressure >= JUMP * lately * unseen)
    if not precedents:
        return 2
    points = as_points([*past, verdict.position])
    apart = distances(points[:, None], points[None], max(outcome.scale, own_scale(past[-1:])))
    # The jump that began a spell alarmed, and so says nothing of what is usual.
    ordinary = [at for at in range(1, len(past)) if past[at - 1].get("spell") or not past[at].get("spell")]
    now, usual = apart[-1, precedents].min(), np.array([apart[at, :at].min() for at in ordinary])
    trusted, deviation = (
        np.array([recent.windows[at].judged for at in ordinary], bool),
        math.sqrt(2) * outcome.deviation,
    )

    def passes(least: float, alpha: float) -> bool:
        bound = unseen * prediction_bound(usual, deviation, alpha, trusted)
        return bool(now >= max(least, math.sqrt(2) * outcome.noise, bound))

    if not passes(outcome.least or DRIFT.warning, recent.alpha):
        return 0
    calendar = len(past) >= MIN_WINDOWS and 2 * sum(map(is_constant, past)) > len(past)
    least = max(DRIFT.critical * outcome.unit, JUMP * float(usual.max(initial=0, where=trusted)))
    return 1 + (not calendar and passes(least, recent.alpha / CRITICAL_RARITY))


def _precedents(recent: Recent) -> list[int]:
    """Leave out the critical spells that are over, so that a shift is as sudden the fifth time as the first.

    The window of a week before stays: what comes every week is a rhythm.
    """
    calm = [index for index, own in enumerate(recent.windows) if not own.statistics.get("spell")]
    week_before = recent.start and recent.start.replace(tzinfo=None) - timedelta(weeks=1)
    weekly = [
        at for at, own in enumerate(recent.windows) if own.start and own.start.replace(tzinfo=None) == week_before
    ]
    return [*calm, *weekly, *range(max(calm, default=-1) + 1, len(recent.windows))]


def after_step(verdict: Verdict) -> Verdict:
    """Let a sudden change warn at the least threshold: the variation that raised it does not come in such steps."""
    outcome = verdict.outcomes[0]
    if verdict.check.alarming or not outcome.least or verdict.check.segment:
        return verdict
    reason = "The change came suddenly, so the warning makes no allowance for how the reference's windows differ."
    return verdict.with_outcomes(
        [replace(outcome, limits=replace(outcome.limits, warning=outcome.least), reason=reason)]
    )


def moved_from(accepted: Statistics, verdict: Verdict) -> bool:
    """Say whether a check has moved from where it was accepted, by as much as makes it warn against the reference."""
    if not (verdict.position and verdict.outcomes):
        return False
    if verdict.check.kind == "joint":
        return bool(verdict.check.pressure >= JUMP * max(1.0, accepted["pressure"]))
    if ("means" in accepted) != ("means" in verdict.position):
        return False
    outcome, (before, after) = verdict.outcomes[0], as_points([accepted, verdict.position])
    scale = 1.0 if outcome.limits.measure == "distance" else own_scale([accepted]) or outcome.scale
    # Both are single windows, so their distance varies √2 times as much as that of one from the reference.
    return outcome.limits.pressure(float(distances(before, after, scale))) >= math.sqrt(2)
