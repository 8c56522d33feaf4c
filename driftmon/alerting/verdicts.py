"""The final verdicts of a window: its measurements, judged in the light of the windows before it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce

from driftmon.alerting import drift
from driftmon.alerting.memory import Memory
from driftmon.calibration.constants import KNOWN_WINDOWS, SETTLED_WINDOWS, SOUND_WINDOWS
from driftmon.calibration.evidence import Verdict
from driftmon.checks import KINDS
from driftmon.checks.common import SMALL_WINDOW_KINDS
from driftmon.checks.protocol import Judge, TableCheck
from driftmon.checks.series import WEEK
from driftmon.measuring.measurement import Measurement, Part
from driftmon.result import DRIFT_KINDS, MODEL_KINDS, STATUS_CODES, CheckKey


def judge_parts(memory: Memory, window: Measurement) -> tuple[list[Verdict], Memory]:
    """Return one verdict for each check, and the memory with the reference's windows taken in where they are new."""
    by_column: list[Verdict] = []
    of_window: list[Verdict] = []
    for part in window.parts:
        memory = memory.entering(part)
        for verdict in part.verdicts:
            if verdict.statistics is not None and verdict.check.feature is None:
                of_window.append(verdict)
            else:
                by_column.append(_judged(verdict, part, memory, window))
    whole = [_of_whole_window(rivals, memory, window) for rivals in _by_key(of_window).values()]
    return [_strongest(rivals) for rivals in _by_key([*by_column, *whole]).values()], memory


def in_event(verdict: Verdict) -> Verdict:
    """Mute a check during a dated event, unless one of its tests finds something that no event explains."""
    unexplained = [outcome for outcome in verdict.outcomes if outcome.alarming and not outcome.explained_by_events]
    if unexplained:
        return verdict.with_outcomes(unexplained)
    outcomes = verdict.outcomes
    explained = (
        outcomes[0].explained_by_events if outcomes else verdict.check.kind in (*DRIFT_KINDS, *MODEL_KINDS, "volume")
    )
    return replace(verdict, check=replace(verdict.check, pages=False)) if explained else verdict


def _judged(verdict: Verdict, part: Part, memory: Memory, window: Measurement) -> Verdict:
    check = verdict.check
    if verdict.statistics is not None:
        return _against_recent(verdict, memory, window)
    if check.kind not in DRIFT_KINDS:
        return verdict
    for period in (period for period in part.moving if period.style == verdict.reference):
        columns = check.drivers[:3] if check.drivers else [check.feature or ""]
        if broken := max((memory.broken.get(name, ()) for name in columns), key=len):
            verdict = drift.despite_broken_reference(
                verdict, memory.recent(check, window, verdict.alpha), period, broken
            )
    if not verdict.learnt and window.start:
        verdict = drift.with_live_variation(verdict, memory.recent(check, window, verdict.alpha))
    if len(part.reference_rows) == 1:
        return verdict
    check = verdict.check
    reason = f"Against the {verdict.reference.replace('_', ' ')} reference. {check.reason}"
    return replace(
        verdict, check=replace(check, reason=reason, details={**check.details, "reference": verdict.reference})
    )


def _against_recent(verdict: Verdict, memory: Memory, window: Measurement) -> Verdict:
    judge = KINDS[verdict.check.kind].judge
    assert judge
    assert verdict.statistics is not None
    found = judge(verdict.statistics, memory.recent(verdict.check, window, verdict.alpha))
    if isinstance(found, str):
        return replace(verdict, check=replace(verdict.check, reason=found), expected_gap=True)
    judged = verdict.with_outcomes(found)
    if not judged.check.alarming and _too_small_to_clear(verdict, memory, window):
        reason = "The window has too few rows to show that this check's fault is over."
        return replace(verdict, check=replace(verdict.check, reason=reason), statistics=None, expected_gap=True)
    return _once_lasting(judged, judge, memory, window) if judged.may_be_meant else judged


def _too_small_to_clear(verdict: Verdict, memory: Memory, window: Measurement) -> bool:
    """Say whether a window under `min_rows` has under half the rows of any in which the check has been alarming.

    A fault that shows by day may be invisible in a night's few rows, which must neither end it nor make it usual.
    """
    if verdict.check.kind not in SMALL_WINDOW_KINDS or sum(part.live_rows for part in window.parts) >= window.min_rows:
        return False
    alarmed = [own.statistics["rows"] for own in memory.since_alarm(verdict.check, window, verdict.alpha).windows]
    return bool(2 * (verdict.statistics or {})["rows"] < min(alarmed, default=0))


def _once_lasting(verdict: Verdict, judge: Judge, memory: Memory, window: Measurement) -> Verdict:
    """Judge a change that spoils no row, such as fewer rows or a new label, against its own windows once it has lasted.

    If it has held at one level, it is more likely meant than a fault. If not, the further change is the news.
    """
    since = memory.since_alarm(verdict.check, window, verdict.alpha)
    now = since.start and since.start.replace(tzinfo=None)
    older = sum(now - own.clock >= WEEK for own in since.windows if now and own.clock)
    if len(since.windows) < (SETTLED_WINDOWS if older else SOUND_WINDOWS):
        return verdict
    # After a second change, the last week alone shows the new level.
    first = max(0, min(older - 1, len(since.windows) - KNOWN_WINDOWS))
    for recent in (replace(since, windows=since.windows[first:], gaps=since.gaps[first:]), since):
        if isinstance(found := judge(verdict.statistics or {}, recent), str):
            return verdict
        if (further := verdict.with_outcomes(found)).check.status != "critical":
            return replace(verdict, settled=True)
    return further


def _of_whole_window(parts: Sequence[Verdict], memory: Memory, window: Measurement) -> Verdict:
    """Judge a check of the whole window, such as its volume.

    At a deploy, the old model and the new may share the rows or each score them all. So the window passes if either
    model's rows, or both together, are usual.
    """
    kind, readings = KINDS[parts[0].check.kind], list(parts)
    if len(parts) > 1 and isinstance(kind, TableCheck) and kind.combine:
        together = reduce(kind.combine, (part.statistics or {} for part in parts))
        readings.append(replace(parts[0], statistics=together))
    return min((_against_recent(reading, memory, window) for reading in readings), key=_strength)


def _strongest(rivals: Sequence[Verdict]) -> Verdict:
    """Keep a check against the reference that it is furthest from, with its p-value corrected for their number."""
    if len(rivals) == 1:
        return rivals[0]
    p_values = [rival.check.p_value for rival in rivals if rival.check.p_value is not None]
    furthest = max(rivals, key=_strength)
    corrected = min(1.0, min(p_values) * len(p_values)) if p_values else None
    return replace(furthest, check=replace(furthest.check, p_value=corrected))


def _strength(verdict: Verdict) -> tuple[int, float]:
    return STATUS_CODES[verdict.check.status], round(verdict.check.pressure, 9)


def _by_key(verdicts: Iterable[Verdict]) -> Mapping[CheckKey, list[Verdict]]:
    grouped: dict[CheckKey, list[Verdict]] = {}
    for verdict in verdicts:
        grouped.setdefault(verdict.check.key, []).append(verdict)
    return grouped
