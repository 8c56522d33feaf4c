"""Telling an incident with its slice and its onset, from the locations that its window's measurement holds."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from driftmon.alerting.summary import LONGEST
from driftmon.checks.distribution.position import as_points
from driftmon.checks.recent import Recent, Statistics
from driftmon.explain import words
from driftmon.explain.conditions import Condition
from driftmon.explain.locations import SHARED_KINDS, Location, Subject
from driftmon.explain.onsets import first_of_trend
from driftmon.measuring.measurement import Measurement
from driftmon.result import CheckKey, Incident, Result

MOST_COLUMNS = 4  # of one incident, that are searched
LONGEST_GAP = 4  # windows, which lets a trend go on over a weekend

Courses = Mapping[CheckKey, tuple[Recent, Statistics]]  # a drift check's recent windows, and its position in this one


def subjects(incident: Incident) -> list[Subject]:
    """Return what to search for: the changes in the columns that are most to blame, in that order."""
    if not incident.checks or incident.kind == "performance" or incident.checks[0][0] in ("schema", "coverage"):
        return []
    # A check of several columns also names those that only show the change in another.
    alone = {name: kind for kind, name, _ in reversed(incident.checks) if name and kind not in SHARED_KINDS}
    changed = alone.keys() & incident.features
    return [
        Subject(alone.get(name, incident.checks[0][0]), name, tuple(sorted(changed - {name})))
        for name in incident.features[:MOST_COLUMNS]
    ]


def _chosen(window: Measurement, incident: Incident) -> Location | None:
    """Return the location of the column that is most to blame, or else a plain change in part of another."""
    found = {location.subject: location for location in window.locations if location.found}
    located = (found[subject] for subject in subjects(incident) if subject in found)
    return next((own for own in located if own.subject.column == incident.features[0] or own.effect), None)


def unlocated(window: Measurement, result: Result) -> list[Subject]:
    """Return what the result's incidents ask about, and the window has not been searched for."""
    known = {location.subject for location in window.locations}
    asked = dict.fromkeys(subject for incident in result.incidents for subject in subjects(incident))
    return [subject for subject in asked if subject not in known] if len(window.parts) == 1 else []


def with_location(window: Measurement, slow: Courses, incident: Incident, before: Incident | None) -> Incident:
    """Give an incident the slice that this window shows, and the beginning that its first window did.

    `slow` has the drift checks that took no step in this window.
    """
    location = _chosen(window, incident)
    onset, began, zone = location.onset if location else None, None, ZoneInfo(window.zone)
    if before:
        same = not {*incident.features[:1]}.isdisjoint(before.features)
        onset, began = (before.onset, before.began) if same else (None, None)
    elif incident.kind == "drift" and not onset and incident.checks[0] in slow:
        began = _beginning(*slow[incident.checks[0]])
    onset, began, when = onset and onset.astimezone(zone), began and began.astimezone(zone), None
    if onset and window.start and window.end:
        today = window.start <= onset and window.end - window.start <= timedelta(hours=25)
        when = f"{onset:%H:%M %Z}" if today else f"{onset:%Y-%m-%d %H:%M %Z}"
    summary = _sentence(incident, location, when, whole=not location or location.onset in (None, onset))
    if began:
        summary = _followed_by(summary, f"It has built up since about {began:%Y-%m-%d %H:%M}".removesuffix(" 00:00"))
    return replace(incident, summary=summary, slice=location.slice if location else None, onset=onset, began=began)


def _beginning(recent: Recent, position: Statistics) -> datetime | None:
    """Return the start of the recent window in which a column set off for where it is now."""
    past = [
        (own.start, own.statistics) for own in recent.windows if own.start and recent.start and own.start < recent.start
    ]
    if recent.check.kind != "distribution" or not (past and recent.start):
        return None
    starts, positions = zip(*past, (recent.start, position), strict=True)
    times = np.array([start.timestamp() for start in starts])
    first = first_of_trend(times, as_points(positions))
    if first is None or not recent.end:
        return None
    # Across windows that nobody saw, a sudden change would look like a trend.
    unseen = np.diff(times[first - 1 :]).max() > LONGEST_GAP * (recent.end - recent.start).total_seconds()
    return None if unseen else starts[first]


def _sentence(incident: Incident, location: Location | None, when: str | None, *, whole: bool) -> str:
    """Rewrite the summary. `whole` is False if the location describes only the window's later rows."""
    where = ""
    if location and location.conditions:
        conditions = " and ".join(map(_in_words, location.conditions))
        where = f"where {conditions} ({words.percent(location.share)} of rows)"
    place = ", ".join(filter(None, [where, when and f"since {when}"]))
    if not place:
        return incident.summary
    if location and location.effect and whole and (where or location.onset):
        column, others = location.subject.column, location.subject.others
        # The first column changed too, and elsewhere; or it is broken, which no change in another explains away.
        if incident.features[0] in others or (incident.kind == "broken" and column != incident.features[0]):
            return _followed_by(incident.summary, f"{column} {location.effect} {place}")
        also = [name for name in incident.features if name in others]
        return f"{column} {location.effect} {place}" + (f". Also in {words.listing(also)}" if also else "")
    return _followed_by(incident.summary, f"The change lies {place}" if where else f"It began at {when}")


def _followed_by(first: str, second: str) -> str:
    """Join two sentences, cutting the first short if a notification has no room for both."""
    room = max(LONGEST // 3, LONGEST - len(second) - 2)
    return f"{first}. {second}" if len(first) <= room else f"{first[: room - 2]}... {second}"


def _in_words(condition: Condition) -> str:
    if condition.labels:
        *first, last = map(words.label, condition.labels)
        return f"{condition.column} is {', '.join(first)} or {last}" if first else f"{condition.column} is {last}"
    low, high = (None if bound is None else words.exact(bound) for bound in (condition.low, condition.high))
    if low is None or high is None:
        return f"{condition.column} is {low or high} or {'more' if low else 'less'}"
    return f"{condition.column} is {low}" + (f" to {high}" if high != low else "")
