"""Judging one window after another: (state, measurement) -> (result, next state). Nothing here reads or writes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from driftmon.alerting import drift
from driftmon.alerting.causes import Alarm, Episode
from driftmon.alerting.incidents import UNCHECKED, Findings, follow, most_urgent_first
from driftmon.alerting.locating import with_location
from driftmon.alerting.memory import Memory
from driftmon.alerting.model import judge_model
from driftmon.alerting.state import Amendments, State
from driftmon.alerting.verdicts import in_event, judge_parts
from driftmon.calibration.constants import JUMP
from driftmon.calibration.evidence import Verdict
from driftmon.checks.common import too_few
from driftmon.checks.coverage import unjudged_features
from driftmon.checks.recent import Recent, Statistics
from driftmon.checks.series import WEEK
from driftmon.checks.volume import rows_of
from driftmon.measuring.measurement import Measurement
from driftmon.result import DRIFT_KINDS, MODEL_KINDS, Check, Limits, Result, worst_first

_VOLUME = ("volume", None, None)


def judge(
    state: State,
    window: Measurement,
    amendments: Amendments | None = None,
    judged: tuple[list[Verdict], Memory] | None = None,
) -> tuple[Result, State]:
    """Give a measured window its final checks and its incidents. `judged` is its `judge_parts`, if that is known."""
    amendments, blank, schemas = amendments or Amendments(), window.blank, state.schemas
    whole = len(window.parts) == 1  # a deploy divides a window, and neither part is like other windows

    verdicts, memory = judged or judge_parts(state.memory, window)
    if window.parts and window.parts[-1].live_rows:
        verdicts, schemas = schemas.judge(window.parts[-1], verdicts)
    recent = {v.check.key: memory.recent(v.check, window, v.alpha) for v in verdicts if v.position}
    steps = {v.check.key: drift.step(v, recent[v.check.key]) for v in verdicts if v.position and whole}
    result = _counted(window, verdicts)
    model = judge_model(state.model, window, verdicts, state.episodes)
    verdicts = [*verdicts, *model.verdicts]
    verdicts = (
        _final(result, [drift.after_step(v) if steps.get(v.check.key) else v for v in verdicts])
        if not blank.reason
        else []
    )
    checks = tuple(verdict.check if result.live_rows else _of_empty_window(verdict.check) for verdict in verdicts)

    accepted = dict(state.accepted)
    of_data = [v for v in verdicts if v.check.alarming and v.check.kind not in MODEL_KINDS]
    alarms = [_alarm(v, steps.get(v.check.key, 0), accepted.get(v.check.key)) for v in of_data]
    alarms = [*model.by_cost(alarms), *model.alarms(checks)]
    alarms += [_unchecked(result, verdicts, window, state.episodes, memory)] if result.reason else []
    findings = Findings(window.start, checks, alarms, not result.reason, bool(blank.event), window.alert_after)
    slow = {
        v.check.key: (recent[v.check.key], v.position) for v in verdicts if v.position and not steps.get(v.check.key)
    }
    episodes, incidents = follow(state.episodes, findings, partial(with_location, window, slow))
    episodes = [model.with_impact(episode, alarms) for episode in episodes]

    positions = {
        key: drift.remembered(v, recent[key], steps.get(key, 0)) for v in verdicts if (key := v.check.key) in recent
    }
    if whole and not blank.event:
        found = ((verdict, positions.get(verdict.check.key, verdict.statistics)) for verdict in verdicts)
        memory = memory.learning(
            window, [(verdict, own) for verdict, own in found if own is not None], _broken(of_data)
        )
    held = {symptom[:2] for episode in episodes if episode.accepted for symptom in episode.symptoms}
    anchors = [(key, position) for key, position in state.accepted if key[:2] in held]
    after = State(replace(memory, windows=memory.windows + 1), schemas, episodes, anchors, amendments.late, model.state)
    for incident_id in amendments.accepted:
        pressures = {verdict.check.key: {"pressure": verdict.check.pressure} for verdict in of_data}
        after = after.accepting(incident_id, {**pressures, **positions})

    over = (replace(incident, state="resolved") for incident in state.late)
    told = (*over, *incidents, *amendments.late, *(episode.incident for episode in after.episodes))
    incidents = sorted({incident.id: incident for incident in told}.values(), key=most_urgent_first)
    return replace(result, checks=checks, weighted_score=_weighted(checks), incidents=tuple(incidents)), after


def _final(result: Result, verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Add the warnings for what could not be judged, mute what a dated event explains, and put the worst first."""
    every = [*verdicts, *(() if result.reason else unjudged_features(verdicts))]
    return sorted(map(in_event, every) if result.event else every, key=lambda verdict: worst_first(verdict.check))


def _broken(verdicts: Sequence[Verdict]) -> set[str]:
    """Return the columns whose values are broken. One that is gone, or of another kind, leaves no values to mislead."""
    faults = (own.check for own in verdicts if own.check.status == "critical" and not own.may_be_meant)
    return {check.feature for check in faults if check.feature and check.kind not in ("schema", *DRIFT_KINDS)}


def _counted(window: Measurement, verdicts: Sequence[Verdict]) -> Result:
    """Return the window's result with its row counts, and the reason if it cannot be checked as a whole."""
    if not window.parts:
        return window.blank
    least, sizes = window.min_rows, window.parts[-1].reference_rows
    live, rows = sum(part.live_rows for part in window.parts), next((n for n in sizes if n >= least), sizes[0])
    scored = (v.check for v in verdicts if v.check.score is not None)
    reason = None
    if live < least:
        reason = too_few(live, "rows", "window", least)
    elif rows < least:
        reason = too_few(rows, "rows", "reference", least) + " Check its path, dates and `where`."
    elif not any(check.kind in (*DRIFT_KINDS, "values") for check in scored):
        reason = "No feature has enough values on both sides to be scored."
    return replace(window.blank, reference_rows=rows, live_rows=live, reason=window.blank.reason or reason)


def _alarm(verdict: Verdict, step: int, accepted: Statistics | None) -> Alarm:
    check = verdict.check
    alarming = [outcome for outcome in verdict.outcomes if outcome.alarming]
    tests, critical = [outcome.test for outcome in alarming] or [check.kind], check.status == "critical"
    own = [] if check.feature is None else [check.feature]
    if check.kind not in DRIFT_KINDS:
        worse = accepted is not None and check.pressure >= JUMP * accepted["pressure"]
        return Alarm(
            check,
            tests,
            (alarming[0].columns if alarming else ()) or own,
            critical and not verdict.settled,
            worse,
            verdict.settled,
        )
    moved = accepted is not None and drift.moved_from(accepted, verdict)
    if accepted is not None and check.kind == "joint" and not moved:
        step = 0  # a return to the accepted level
    written = not alarming[0].least
    return Alarm(
        check, tests, check.drivers[:3] if check.drivers else own, critical and (written or step > 1), step > 0 or moved
    )


def _of_empty_window(check: Check) -> Check:
    """Hide the volume's verdict, which only decides what is sent: an empty window has the status `no_data`."""
    return Check("volume", None, reason="The window is empty.") if check.key == _VOLUME else check


def _unchecked(
    result: Result, verdicts: Sequence[Verdict], window: Measurement, episodes: Sequence[Episode], memory: Memory
) -> Alarm:
    """Return the alarm of a window that cannot be checked. It is no check of the result, which has the reason."""
    check = Check(
        "coverage", None, score=1.0, thresholds=Limits(1.0, 1.0), explanation=result.reason, pages=not result.event
    )
    alarm = Alarm(check, [UNCHECKED], (), urgent=True)
    volume = next((own for own in verdicts if own.check.key == _VOLUME), None)
    if volume is None or result.live_rows >= window.min_rows:
        return alarm
    if volume.check.status != "ok":  # where the volume's own alarm pages, or more rows came, this one need not
        told = volume.check.status == "critical" or (volume.check.alarming and volume.outcomes[0].test == "more")
        return replace(alarm, urgent=not told)
    if result.live_rows:  # a quiet night is no news, but a monitor whose windows are always too small needs mending
        quiet = _had_enough_rows(memory.recent(volume.check, window, volume.alpha), window.min_rows)
        return replace(alarm, check=replace(check, pages=check.pages and not quiet), urgent=False)
    # A weekend without rows is no news, but nor does it end an outage that began on Friday.
    outage = any(own.incident.severity == "page" and alarm.symptoms[0] in own.symptoms for own in episodes)
    return replace(alarm, check=replace(check, pages=outage and check.pages), urgent=outage)


def _had_enough_rows(volume: Recent, min_rows: int) -> bool:
    """Say whether a sound window of the last week had `min_rows`."""
    week = (own for own in volume.windows if own.start and volume.start and volume.start - own.start <= WEEK)
    return any(rows_of(own) >= min_rows for own in week)


def _weighted(checks: Sequence[Check]) -> float | None:
    scored = [
        (check.score, check.importance)
        for check in checks
        if check.kind in DRIFT_KINDS and check.segment is None and check.score is not None and check.importance
    ]
    return sum(score * weight for score, weight in scored) / sum(weight for _, weight in scored) if scored else None
