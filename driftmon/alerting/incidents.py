"""Incidents: a window's alarms gathered by their cause, and followed from one window to the next."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from driftmon.alerting.summary import summary_of
from driftmon.calibration.constants import QUIET_WINDOWS
from driftmon.result import DRIFT_KINDS, Check, CheckKind, Hold, Incident, IncidentKind, Severity, incident_id

UNCHECKED = "window"  # the test of the alarm that stands for a window that could not be checked
SEVERITIES: Sequence[Severity] = ("page", "ticket", "none")

# Adds the slice and the onset to an incident, given what it was in the window before unless it opens now.
Locating = Callable[[Incident, Incident | None], Incident]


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
    fresh: bool = False  # of drift: it came as a step, or has moved on from where it was accepted

    @property
    def drift(self) -> bool:
        return self.check.kind in DRIFT_KINDS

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


@dataclass(frozen=True)
class Findings:
    """One window, as incidents see it."""

    start: datetime | None
    checks: Sequence[Check]
    alarms: Sequence[Alarm]  # strongest first
    judged: bool  # False when the window has too few rows to show that anything is over
    in_event: bool
    alert_after: int


def follow(episodes: Sequence[Episode], window: Findings, locating: Locating) -> tuple[list[Episode], list[Incident]]:
    """Return the episodes that are open after this window, and its incidents, those that it resolves among them."""
    causes = [_Cause(episode.incident.kind, episode, []) for episode in episodes]
    broken = [alarm for alarm in window.alarms if not alarm.drift]
    # Alarms that name several columns come last, since a fault in one of those columns would explain them.
    for alarm in sorted(broken, key=lambda alarm: (len(alarm.columns) > 1, bool(alarm.columns))):
        _cause_of_fault(alarm, causes).alarms.append(alarm)
    drifting: list[Alarm] = []
    for alarm in (alarm for alarm in window.alarms if alarm.drift):
        fault = next((cause for cause in causes if cause.kind == "broken" and cause.explains(alarm)), None)
        (fault.alarms if fault else drifting).append(alarm)
    _place_drift(drifting, causes)

    opened = (cause for cause in causes if cause.episode is None)
    for number, cause in enumerate(sorted(opened, key=lambda c: not any(a.urgent for a in c.alarms)), start=1):
        blank = Incident(incident_id(window.start, number), cause.kind, "none", "new", window.start, (), "")
        cause.episode, cause.opening = Episode(blank), True
    followed = [_alarming(c, window, locating) if c.alarms else _quiet(c.episode, window) for c in causes if c.episode]
    incidents = sorted((episode.incident for episode in followed), key=most_urgent_first)
    return [episode for episode in followed if episode.incident.state != "resolved"], incidents


def most_urgent_first(incident: Incident) -> tuple[bool, int, bool, str]:
    return incident.state == "resolved", SEVERITIES.index(incident.severity), incident.state != "new", incident.id


@dataclass
class _Cause:
    """An open incident, or one that opens now if it has no episode yet, with the alarms put down to it so far."""

    kind: IncidentKind
    episode: Episode | None
    alarms: list[Alarm]
    opening: bool = False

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
        """Say whether drift comes from this fault: in one of its columns, or anywhere as a whole window breaks."""
        if self.continues_in(drift) and (self.alarms or self.accepted):
            return True
        faults = [alarm for alarm in self.alarms if not alarm.drift]
        if self.accepted or not faults:
            return False
        if not self.columns:
            return self.episode is None
        return not self.columns.isdisjoint(drift.columns) and (self.episode is None or any(a.urgent for a in faults))


def _cause_of_fault(alarm: Alarm, causes: list[_Cause]) -> _Cause:
    """Find the cause of a broken-data alarm, or add a new one. Only faults that begin together share a cause."""

    def shares(cause: _Cause) -> bool:
        if not cause.alarms or cause.accepted:
            return False
        if len(alarm.columns) > 1 and not cause.columns.isdisjoint(alarm.columns):
            return True
        if cause.episode:
            return False
        if not cause.columns:  # a fault of the whole window disturbs the columns a little too
            return not (alarm.columns and alarm.urgent)
        first = cause.alarms[0]
        alike = (first.check.kind, first.tests[0]) == (alarm.check.kind, alarm.tests[0])
        return bool(alarm.columns) and (alike or not cause.columns.isdisjoint(alarm.columns))

    faults = [cause for cause in causes if cause.kind == "broken"]
    found = next((c for c in reversed(faults) if c.continues_in(alarm)), None) or next(filter(shares, faults), None)
    if found is None:
        causes.append(found := _Cause("broken", None, []))
    return found


def _place_drift(alarms: Sequence[Alarm], causes: list[_Cause]) -> None:
    """Put the window's steps down to one cause, and let slow drift join the episode that is open."""
    episodes = [cause for cause in reversed(causes) if cause.kind == "drift"]

    def own(alarm: Alarm) -> _Cause | None:
        return next((cause for cause in episodes if cause.continues_in(alarm)), None)

    new = _Cause("drift", None, [])
    steps = sorted((alarm for alarm in alarms if alarm.fresh), key=lambda alarm: alarm.check.kind == "joint")
    stepped = (own(steps[0]) or new) if steps else None
    slow = next((cause for cause in episodes if not cause.accepted), stepped or new)
    for alarm in alarms:
        (stepped if stepped and alarm.fresh else own(alarm) or slow).alarms.append(alarm)
    if new.alarms:
        causes.append(new)


def _alarming(cause: _Cause, window: Findings, locating: Locating) -> Episode:
    episode = cause.episode
    assert episode
    # The incident's own kind of alarm leads, and of those the ones that name a single column.
    alarms = sorted(cause.alarms, key=lambda a: (a.drift != (cause.kind == "drift"), not a.urgent, len(a.columns) > 1))
    sent = [alarm for alarm in alarms if alarm.check.pages]
    windows = episode.windows + bool(sent)
    waiting = cause.kind == "drift" and windows < window.alert_after
    urgent = episode.owed or any(alarm.urgent for alarm in sent)
    held: Hold | None = None
    if episode.accepted or not sent or waiting:
        held = (
            "accepted" if episode.accepted else "alert_after" if sent else "event" if window.in_event else "importance"
        )
    severity: Severity = "none" if held else "page" if urgent else "ticket"
    before = episode.incident
    risen = SEVERITIES.index(severity) < SEVERITIES.index(before.severity)
    leading = [alarm for alarm in alarms if alarm.drift == alarms[0].drift]
    # A column that moved on its own account explains a joint alarm that it leads, whose other drivers are bystanders.
    alone = {alarm.columns[0] for alarm in leading if len(alarm.columns) == 1}
    leading = [
        own for own in leading if not (own.drift and len(own.columns) > 1 and alone.intersection(own.columns[:2]))
    ]
    features = _unique(name for alarm in leading for name in alarm.columns)
    incident = replace(
        before,
        severity=severity,
        state="new" if cause.opening or risen else "ongoing",
        features=before.features if episode.accepted else features,
        summary=before.summary if episode.accepted else summary_of([(a.check, a.columns) for a in leading]),
        checks=tuple(alarm.check.key for alarm in alarms if alarm.tests != [UNCHECKED]),
        held=held,
    )
    return Episode(
        incident if episode.accepted else locating(incident, None if cause.opening else before),
        list(dict.fromkeys([*episode.symptoms, *(symptom for alarm in alarms for symptom in alarm.symptoms)])),
        windows,
        0,
        max(episode.peak, *(alarm.check.pressure for alarm in alarms)),
        waiting and urgent,
        episode.accepted,
    )


def _quiet(episode: Episode, window: Findings) -> Episode:
    """Resolve an episode that has no alarm in this window, unless the window cannot show that it is over."""
    incident, watched = episode.incident, {symptom[:2] for symptom in episode.symptoms}
    own = [check for check in window.checks if check.key[:2] in watched and not check.segment]
    if incident.kind == "broken":
        own = [check for check in own if check.kind not in DRIFT_KINDS]
    # Drift may be hidden behind a fault in its column, which now has the alarm.
    hidden = incident.kind == "drift" and (window.in_event or any(check.alarming for check in own))
    unknown = hidden or not window.judged or bool(own and all(check.status == "no_data" for check in own))
    quiet = episode.quiet + (not unknown)
    near = max((check.pressure for check in own), default=0) >= episode.peak / 2
    lingers = incident.kind == "drift" and incident.held != "alert_after" and near and quiet < QUIET_WINDOWS
    if not (unknown or lingers):
        return replace(episode, incident=replace(incident, state="resolved", checks=()))
    calmer: Severity = "ticket" if incident.kind == "drift" and incident.severity == "page" else incident.severity
    return replace(episode, incident=replace(incident, state="ongoing", severity=calmer, checks=()), quiet=quiet)


def _unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
