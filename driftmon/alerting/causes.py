"""Putting each of a window's alarms down to its cause: an incident that is open, or a new one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from driftmon.calibration.constants import JUMP
from driftmon.result import DRIFT_KINDS, MODEL_KINDS, Check, CheckKind, Incident, IncidentKind


class Symptom(NamedTuple):
    """One test of one feature, in any segment. An incident goes on for as long as one of its symptoms does."""

    kind: CheckKind
    feature: str | None
    test: str = ""  # empty for drift, whose tests are all views of one change


@dataclass(frozen=True)
class Alarm:
    """An alarming check, with what is needed to find its cause."""

    check: Check
    tests: Sequence[str]  # those that alarm, strongest first
    columns: Sequence[str]  # most to blame first; empty when the whole window is at fault
    urgent: bool  # it calls for a page
    fresh: bool = False  # it has moved on from where it was accepted, or is drift that came as a step
    settled: bool = False  # it spoils no row and has lasted, so it no longer calls for a page
    output: bool = False  # it is about one of the model's outputs, which any broken input may move

    @property
    def drift(self) -> bool:
        return self.check.kind in DRIFT_KINDS

    @property
    def harm(self) -> bool:
        """Whether it is about the model's performance. Its `columns` are then the broken inputs that explain it."""
        return self.check.kind in MODEL_KINDS

    @property
    def secondary(self) -> bool:
        """Whether a fault in one column can cause it: that breaks relations, and makes rows alike."""
        return len(self.columns) > 1 or (self.check.kind, *self.tests) == ("duplicates", "repeated")

    @property
    def symptoms(self) -> list[Symptom]:
        return [Symptom(self.check.kind, self.check.feature, test) for test in ([""] if self.drift else self.tests)]


@dataclass(frozen=True)
class Episode:
    """An open incident, with what is needed to follow it into the next window."""

    incident: Incident
    symptoms: Sequence[Symptom] = ()
    windows: int = 0  # in which it has alarmed, dated events aside
    quiet: int = 0  # windows in a row in which it has not
    peak: float = 0.0  # the furthest that it has been past a threshold
    owed: bool = False  # it came suddenly, and `alert_after` has held back the page so far
    accepted: bool = False


@dataclass
class Cause:
    """An open incident, or one that opens now if it has no episode yet, with the alarms put down to it so far."""

    kind: IncidentKind
    episode: Episode | None
    alarms: list[Alarm]

    @property
    def accepted(self) -> bool:
        return bool(self.episode and self.episode.accepted)

    @property
    def columns(self) -> set[str]:
        return {name for alarm in self.alarms if not alarm.drift for name in alarm.columns}

    def continues_in(self, alarm: Alarm) -> bool:
        known = self.episode and not {*self.episode.symptoms}.isdisjoint(alarm.symptoms)
        return bool(known) and not (self.accepted and alarm.fresh)

    def explains(self, drift: Alarm) -> bool:
        """Say whether a drift alarm belongs to this broken-data incident, and so needs none of its own.

        It does if it belonged to it before, or is in a broken column, or begins together with a fault of the whole
        window, such as lost rows. So does drift in the model's outputs that begins with any critical fault.
        """
        if self.continues_in(drift) and (self.alarms or self.accepted):
            return True
        faults = [alarm for alarm in self.alarms if not alarm.drift]
        if self.accepted or not faults:
            return False
        urgent = any(alarm.urgent for alarm in faults)
        if not self.columns:
            return self.episode is None and (urgent or not drift.urgent)
        if drift.output and urgent and self.episode is None:
            return True
        return not self.columns.isdisjoint(drift.columns[:2]) and (self.episode is None or urgent)


def causes_of(alarms: Sequence[Alarm], episodes: Sequence[Episode]) -> list[Cause]:
    """Return a cause for each open episode, and then those that are new, each with its alarms."""
    causes = [Cause(episode.incident.kind, episode, []) for episode in episodes]
    # Faults of the whole window come first, and alarms that a fault in one column could explain come last.
    broken = (own for own in alarms if not (own.drift or own.harm))
    for alarm in sorted(broken, key=lambda own: (own.secondary, bool(own.columns), own.output)):
        _cause_of_fault(alarm, causes).alarms.append(alarm)
    drifting: list[Alarm] = []
    for alarm in (own for own in alarms if own.drift):
        faults = [cause for cause in causes if cause.kind == "broken" and cause.explains(alarm)]
        closest = max(faults, key=lambda cause: not cause.columns.isdisjoint(alarm.columns[:1]), default=None)
        (closest.alarms if closest else drifting).append(alarm)
    _place_drift(drifting, causes)
    _place_harm([own for own in alarms if own.harm], causes)
    return causes


def _cause_of_fault(alarm: Alarm, causes: list[Cause]) -> Cause:
    """Find the cause of a broken-data alarm, or add a new one. Only faults that begin together share a cause."""

    def shares(cause: Cause) -> bool:
        if not cause.alarms or cause.accepted:
            return False
        if len(alarm.columns) > 1 and not cause.columns.isdisjoint(alarm.columns):
            return True
        if cause.episode:
            return False
        first = cause.alarms[0]
        if not cause.columns:  # a fault of the whole window disturbs the columns a little, and a lost segment its own
            return not (alarm.columns and alarm.urgent) or f",{alarm.columns[0]}=" in f",{first.check.segment}"
        if not alarm.columns:
            return alarm.secondary and first.urgent
        if alarm.output and first.urgent:
            return True
        alike = (first.check.kind, first.tests[0]) == (alarm.check.kind, alarm.tests[0])
        return alike or not cause.columns.isdisjoint(alarm.columns)

    faults = [cause for cause in causes if cause.kind == "broken"]
    going_on = (cause for cause in reversed(faults) if cause.continues_in(alarm))
    found = max(going_on, key=lambda cause: cause.accepted, default=None) or next(filter(shares, faults), None)
    if found is None:
        causes.append(found := Cause("broken", None, []))
    return found


def _place_drift(alarms: Sequence[Alarm], causes: list[Cause]) -> None:
    """Put the window's steps down to one cause, and let slow drift join the episode that is open."""
    episodes = [cause for cause in reversed(causes) if cause.kind == "drift"]

    def own(alarm: Alarm) -> Cause | None:
        return next((cause for cause in episodes if cause.continues_in(alarm)), None)

    new = Cause("drift", None, [])
    steps = sorted((alarm for alarm in alarms if alarm.fresh), key=lambda alarm: alarm.check.kind == "joint")
    stepped = (own(steps[0]) or new) if steps else None
    slow = next((cause for cause in episodes if not cause.accepted), stepped or new)
    for alarm in alarms:
        (stepped if stepped and alarm.fresh else own(alarm) or slow).alarms.append(alarm)
    if new.alarms:
        causes.append(new)


def _place_harm(alarms: Sequence[Alarm], causes: list[Cause]) -> None:
    """Put a fall in performance down to the broken inputs that explain it, or else to an incident of its own."""
    if not alarms:
        return
    blamed, pressure = {*alarms[0].columns}, max(alarm.check.pressure for alarm in alarms)

    def takes(cause: Cause) -> bool:
        if not (cause.episode and cause.accepted):
            return cause.kind == "performance"
        held = cause.kind == "performance" or not blamed.isdisjoint(cause.episode.incident.features)
        return held and pressure < JUMP * cause.episode.peak  # until performance falls as far again

    faults = (cause for cause in causes if not cause.accepted and not blamed.isdisjoint(cause.columns))
    found = next(faults, None) or next(filter(takes, reversed(causes)), None)
    if found is None:
        causes.append(found := Cause("performance", None, []))
    found.alarms.extend(alarms)
