"""Incidents: each cause of a window's alarms, followed from one window to the next."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from driftmon.alerting.causes import Alarm, Episode, causes_of
from driftmon.alerting.summary import summary_of
from driftmon.calibration.constants import QUIET_WINDOWS
from driftmon.checks.common import SMALL_WINDOW_KINDS
from driftmon.result import DRIFT_KINDS, MODEL_KINDS, Check, Hold, Incident, Severity, incident_id

UNCHECKED = "window"  # the test of the alarm that stands for a window that could not be checked
SEVERITIES: Sequence[Severity] = ("page", "ticket", "none")

# Adds the slice and the onset to an incident, given what it was in the window before unless it opens now.
Locating = Callable[[Incident, Incident | None], Incident]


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
    causes = causes_of(window.alarms, episodes)
    followed = [
        _alarming(cause.episode, cause.alarms, window, locating) if cause.alarms else _quiet(cause.episode, window)
        for cause in causes
        if cause.episode
    ]
    # Late labels may open a performance incident in an old window. It comes last, so that the others keep their ids.
    opening = sorted(
        (cause for cause in causes if not cause.episode),
        key=lambda c: (c.kind == "performance", not any(a.urgent for a in c.alarms)),
    )
    for number, cause in enumerate(opening, start=1):
        blank = Incident(incident_id(window.start, number), cause.kind, "none", "new", window.start, (), "")
        followed.append(_alarming(Episode(blank), cause.alarms, window, locating))
    incidents = sorted((episode.incident for episode in followed), key=most_urgent_first)
    return [episode for episode in followed if episode.incident.state != "resolved"], incidents


def most_urgent_first(incident: Incident) -> tuple[bool, int, bool, str]:
    return incident.state == "resolved", SEVERITIES.index(incident.severity), incident.state != "new", incident.id


def _alarming(episode: Episode, own: Sequence[Alarm], window: Findings, locating: Locating) -> Episode:
    """Bring an episode up to date with its alarms in this window. One without symptoms opens now."""
    opening, is_drift = not episode.symptoms and not episode.accepted, episode.incident.kind == "drift"
    alarms = _leading_first(episode.incident, own)
    sent = [alarm for alarm in alarms if alarm.check.pages]
    windows = episode.windows + bool(sent)
    waiting = is_drift and windows < window.alert_after
    urgent = episode.owed or any(alarm.urgent for alarm in sent)
    held: Hold | None = None
    if episode.accepted or (sent and waiting):
        held = "accepted" if episode.accepted else "alert_after"
    elif not sent:
        held = "event" if window.in_event else "usual" if alarms[0].tests == [UNCHECKED] else "importance"
    severity: Severity = "none" if held else "page" if urgent else "ticket"
    before = episode.incident
    risen = SEVERITIES.index(severity) < SEVERITIES.index(before.severity)
    leading = [alarm for alarm in alarms if (alarm.drift, alarm.harm) == (alarms[0].drift, alarms[0].harm)]
    # A column that moved on its own account explains a joint alarm that it leads, whose other drivers are bystanders.
    alone = {alarm.columns[0] for alarm in leading if len(alarm.columns) == 1}
    leading = [
        own for own in leading if not (own.drift and len(own.columns) > 1 and alone.intersection(own.columns[:2]))
    ]
    features = _unique(name for alarm in leading for name in alarm.columns)
    incident = replace(
        before,
        severity=severity,
        state="new" if opening or risen else "ongoing",
        features=before.features if episode.accepted else features,
        summary=before.summary if episode.accepted else summary_of([(a.check, a.columns) for a in leading]),
        checks=tuple(alarm.check.key for alarm in alarms if alarm.tests != [UNCHECKED]),
        held=held,
        impact=None,
    )
    return Episode(
        incident if episode.accepted else locating(incident, None if opening else before),
        list(dict.fromkeys([*episode.symptoms, *(symptom for alarm in alarms for symptom in alarm.symptoms)])),
        windows,
        0,
        episode.peak if episode.accepted else max(episode.peak, *(alarm.check.pressure for alarm in alarms)),
        waiting and urgent,
        episode.accepted,
    )


def _leading_first(before: Incident, alarms: Sequence[Alarm]) -> list[Alarm]:
    """Put first what pages, then the incident's own kind of alarm, and last what other alarms may have caused."""
    if before.kind == "broken" and before.severity == "page":  # a fault near its critical threshold must not flap
        alarms = [replace(own, urgent=not own.settled) if own.check.key in before.checks[:1] else own for own in alarms]
    everywhere = len({own.check.segment for own in alarms} - {None}) > 1  # then no one segment is to blame

    def order(own: Alarm) -> tuple[bool, ...]:
        foreign = own.drift != (before.kind == "drift")
        return own.harm, not own.urgent, foreign, own.secondary, everywhere and bool(own.check.segment)

    return sorted(alarms, key=order)


def _quiet(episode: Episode, window: Findings) -> Episode:
    """Resolve an episode that has no alarm in this window, unless the window cannot show that it is over."""
    incident, watched = episode.incident, {symptom[:2] for symptom in episode.symptoms}
    own = [check for check in window.checks if check.key[:2] in watched and not check.segment]
    if incident.kind == "broken":
        own = [check for check in own if check.kind not in (*DRIFT_KINDS, *MODEL_KINDS)]
    if incident.kind == "performance":  # what labels have shown, only labels can show to be over
        own = [check for check in own if check.kind == "performance"] or _overruled(own, window)
    # Drift may be hidden behind a fault in its column, which now has the alarm.
    hidden = incident.kind != "broken" and (window.in_event or any(check.alarming for check in own))
    if episode.accepted:  # a relapse to the old values is a fault, and does not undo the acceptance
        hidden |= any(
            alarm.check.key[:2] in watched or (not alarm.drift and alarm.check.feature in incident.features)
            for alarm in window.alarms
        )
    cleared = bool(own) and all(check.kind in SMALL_WINDOW_KINDS and check.status == "ok" for check in own)
    unknown = hidden or not (window.judged or cleared) or bool(own and all(check.status == "no_data" for check in own))
    quiet = episode.quiet + (not unknown)
    # A model that is still halfway to its threshold has not recovered, however far it had fallen.
    half = 0.5 if incident.kind == "performance" else episode.peak / 2
    near = max((check.pressure for check in own), default=0) >= half
    lingers = incident.kind != "broken" and incident.held != "alert_after" and near and quiet < QUIET_WINDOWS
    if not (unknown or lingers):
        return replace(episode, incident=replace(incident, state="resolved", checks=()))
    calmer: Severity = "ticket" if incident.kind == "drift" and incident.severity == "page" else incident.severity
    return replace(episode, incident=replace(incident, state="ongoing", severity=calmer, checks=()), quiet=quiet)


def _overruled(estimates: Sequence[Check], window: Findings) -> list[Check]:
    """Return these metrics' checks from labels if they have a verdict, and otherwise the estimates."""
    metrics = {("performance", check.feature, None) for check in estimates}
    return [check for check in window.checks if check.key in metrics and check.status != "no_data"] or [*estimates]


def _unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
