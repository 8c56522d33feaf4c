"""Judging one window after another: (state, measurement) -> (result, next state). Nothing here reads or writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from driftmon.alerting import drift
from driftmon.alerting.incidents import UNCHECKED, Alarm, Episode, Findings, Symptom, follow, most_urgent_first
from driftmon.alerting.memory import Memory
from driftmon.alerting.verdicts import in_event, judge_parts
from driftmon.calibration.evidence import Verdict
from driftmon.checks import KINDS
from driftmon.checks.common import too_few
from driftmon.checks.coverage import unjudged_features
from driftmon.checks.recent import AGAINST_REFERENCE, Statistics
from driftmon.measuring.measurement import Measurement
from driftmon.result import DRIFT_KINDS, Check, CheckKey, CheckKind, Incident, Limits, Result, worst_first

# What a column that is accepted as it now is goes on showing against the reference.
_AFTERMATH: Sequence[tuple[CheckKind, str]] = (("distribution", ""), ("coverage", "feature"))


@dataclass(frozen=True)
class State:
    """All that a monitor carries from one window to the next."""

    memory: Memory = field(default_factory=Memory)
    episodes: Sequence[Episode] = ()
    accepted: Sequence[tuple[CheckKey, Statistics]] = ()  # where each drift check stood when it was accepted
    lost_columns: Sequence[tuple[Verdict, str | None]] = ()  # each schema fault, with the column's type since then
    late: Sequence[Incident] = ()  # told in the last window, of an earlier one


@dataclass(frozen=True)
class Amendments:
    """What was decided about a window after it had been checked."""

    accepted: Sequence[str] = ()  # the ids of incidents
    late: Sequence[Incident] = ()  # that a correction found in an earlier window while this one was the newest


def judge(state: State, window: Measurement, amendments: Amendments | None = None) -> tuple[Result, State]:
    """Give a measured window its final checks and its incidents."""
    amendments, blank = amendments or Amendments(), window.blank
    verdicts, memory = judge_parts(state.memory, window)
    verdicts, lost = _with_lost_columns(state, window, verdicts)
    steps = {
        verdict.check.key: drift.step(verdict, memory.recent(verdict.check, window, verdict.alpha))
        for verdict in verdicts
        if verdict.position and len(window.parts) == 1  # a deploy divides a window, and neither part is like a whole
    }
    verdicts = [drift.after_step(verdict) if steps.get(verdict.check.key) else verdict for verdict in verdicts]
    result = _counted(window, verdicts)
    if blank.reason:
        verdicts = []
    elif not result.reason:
        verdicts += unjudged_features(verdicts)
    if blank.event:
        verdicts = list(map(in_event, verdicts))
    verdicts.sort(key=lambda verdict: worst_first(verdict.check))
    checks = tuple(verdict.check for verdict in verdicts)

    accepted = dict(state.accepted)
    alarms = [_alarm(v, steps.get(v.check.key, 0), accepted.get(v.check.key)) for v in verdicts if v.check.alarming]
    if result.reason:
        alarms.append(_unchecked(result))
    findings = Findings(window.start, checks, alarms, not result.reason, bool(blank.event), window.alert_after)
    episodes, incidents = follow(state.episodes, findings)

    if len(window.parts) == 1 and not blank.event:
        # A column that is gone, or of another kind, is left out of references as it is.
        faults = (alarm for alarm in alarms if alarm.urgent and not alarm.drift and alarm.check.kind != "schema")
        broken = {name for alarm in faults for name in alarm.columns[:1]}
        found = ((v, drift.remembered(v) if v.statistics is None else v.statistics) for v in verdicts)
        memory = memory.learning(window, [(verdict, own) for verdict, own in found if own is not None], broken)
    still = {symptom[:2] for episode in episodes if episode.accepted for symptom in episode.symptoms}
    anchors = [(key, position) for key, position in state.accepted if key[:2] in still]
    after = State(replace(memory, windows=memory.windows + 1), episodes, anchors, lost, amendments.late)
    for name in amendments.accepted:
        after = _accepting(after, name, verdicts)

    over = (replace(incident, state="resolved") for incident in state.late)
    told = (*over, *incidents, *amendments.late, *(episode.incident for episode in after.episodes))
    incidents = sorted({incident.id: incident for incident in told}.values(), key=most_urgent_first)
    return replace(result, checks=checks, weighted_score=_weighted(checks), incidents=tuple(incidents)), after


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


def _with_lost_columns(
    state: State, window: Measurement, verdicts: Sequence[Verdict]
) -> tuple[list[Verdict], Sequence[tuple[Verdict, str | None]]]:
    """Keep each schema fault while its column stays as it is, although a moving reference gets used to it."""
    if not window.parts or not window.parts[-1].live_rows:
        return list(verdicts), state.lost_columns
    part, before = window.parts[-1], state.memory.context
    by_key = {verdict.check.key: verdict for verdict in verdicts}
    if before and (before.reference, before.choice) == (part.context.reference, part.context.choice):
        lasting = (v for v, kind in state.lost_columns if part.live_columns.get(v.check.feature or "") == kind)
        by_key |= {verdict.check.key: verdict for verdict in lasting}
    faults = (verdict for verdict in by_key.values() if verdict.check.kind == "schema" and verdict.check.alarming)
    return list(by_key.values()), [(v, part.live_columns.get(v.check.feature or "")) for v in faults]


def _alarm(verdict: Verdict, step: int, accepted: Statistics | None) -> Alarm:
    check = verdict.check
    alarming = [outcome for outcome in verdict.outcomes if outcome.alarming]
    tests, critical = [outcome.test for outcome in alarming] or [check.kind], check.status == "critical"
    own = [] if check.feature is None else [check.feature]
    if check.kind not in DRIFT_KINDS:
        return Alarm(check, tests, (alarming[0].columns if alarming else ()) or own, critical)
    moved = accepted is not None and drift.moved_from(accepted, verdict)
    written = not alarming[0].least
    return Alarm(
        check, tests, check.drivers[:3] if check.drivers else own, critical and (written or step > 1), step > 0 or moved
    )


def _unchecked(result: Result) -> Alarm:
    """Return the alarm of a window that cannot be checked. It is no check of the result, which has the reason."""
    check = Check(
        "coverage", None, score=1.0, thresholds=Limits(1.0, 1.0), explanation=result.reason, pages=not result.event
    )
    return Alarm(check, [UNCHECKED], (), urgent=True)


def _accepting(state: State, name: str, verdicts: Sequence[Verdict]) -> State:
    """Make an open incident's change the new normal."""
    episode = next((episode for episode in state.episodes if episode.incident.id == name), None)
    if episode is None:
        return state
    features = episode.incident.features
    # Checks against recent windows start afresh, so an alarm of theirs is news. The rest go on alarming, and are held.
    held = [
        symptom for symptom in episode.symptoms if not KINDS[symptom.kind].judge or symptom.test == AGAINST_REFERENCE
    ]
    held += [Symptom(kind, feature, test) for feature in features for kind, test in _AFTERMATH]
    watched = {symptom[:2] for symptom in (*episode.symptoms, *held)}
    positions: Mapping[CheckKey, Statistics | None] = {
        v.check.key: drift.remembered(v) for v in verdicts if v.check.key[:2] in watched
    }
    incident = replace(episode.incident, severity="none", held="accepted")
    accepted = replace(episode, incident=incident, symptoms=list(dict.fromkeys(held)), owed=False, accepted=True)
    return replace(
        state,
        memory=state.memory.accepting(watched, features),
        episodes=[accepted if own is episode else own for own in state.episodes],
        accepted=[*{**dict(state.accepted), **{key: own for key, own in positions.items() if own}}.items()],
        lost_columns=[own for own in state.lost_columns if own[0].check.key[:2] not in watched],
    )


def _weighted(checks: Sequence[Check]) -> float | None:
    scored = [
        (check.score, check.importance)
        for check in checks
        if check.kind in DRIFT_KINDS and check.segment is None and check.score is not None and check.importance
    ]
    return sum(score * weight for score, weight in scored) / sum(weight for _, weight in scored) if scored else None
