"""Grouping, ranking and wording of a window's checks, shared by the terminal and the report."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from driftmon.explain import words
from driftmon.outputs.model import newest
from driftmon.result import DRIFT_KINDS, STATUS_CODES, Check, CheckKey, Incident, Result, Status


@dataclass(frozen=True)
class Finding:
    """A check to show, with the checks that found the same in other segments."""

    check: Check
    others: tuple[Check, ...] = ()

    @property
    def segments(self) -> list[str]:
        """The segments to which the change is confined, the strongest first. It is empty for a change in all rows."""
        return [check.segment for check in (self.check, *self.others) if check.segment] if self.check.segment else []

    @property
    def note(self) -> str:
        check, notes = self.check, [story(self.check)]
        drivers = (check.drivers or ())[:3] if check.alarming else ()
        if len(drivers) > 1 and drivers[0] not in notes[0]:
            notes.append(f"drivers: {', '.join(drivers)}")
        if check.alarming and check.kind in DRIFT_KINDS and "reference" in check.details:
            notes.append(f"against the {check.details['reference'].replace('_', ' ')} reference")
        if elsewhere := [other.segment for other in self.others if other.segment]:
            notes.append(f"also in {words.listing(elsewhere)}")
        if any(other.segment is None for other in self.others):
            notes.append("enough to show in all rows")
        return "; ".join(note.rstrip(".") for note in notes if note)


@dataclass(frozen=True)
class Gap:
    """Checks that have no score: all those of one segment, or those of all rows that share a reason."""

    checks: Sequence[Check]

    @property
    def name(self) -> str:
        return self.checks[0].segment or self._features

    @property
    def note(self) -> str:
        reason = Counter(check.reason for check in self.checks).most_common(1)[0][0].rstrip(".")
        if self.checks[0].segment:
            return f"In this segment, {reason[:1].lower()}{reason[1:]}. Not scored: {self._features}"
        return f"{reason}. Not scored: {words.listing(list(dict.fromkeys(check.kind for check in self.checks)))}"

    @property
    def _features(self) -> str:
        checks = [check for check in self.checks if check.kind != "joint"] or self.checks
        return words.listing(list(dict.fromkeys(name_of(check, segment=False) for check in checks)), 6)


def alarms(result: Result, keys: Iterable[CheckKey] | None = None) -> list[list[Finding]]:
    """Return the alarms as one list for each column: all of them, worst first, or those with these keys in turn."""
    by_key = {check.key: check for check in result.checks if check.alarming}
    segments: dict[tuple[str, str | None], list[Check]] = {}
    for check in (check for check in result.checks if check.segment):
        segments.setdefault(check.key[:2], []).append(check)
    groups: dict[tuple[str, str | None, str | None], list[Check]] = {}
    for check in _unmirrored(by_key[key] for key in (by_key if keys is None else keys) if key in by_key):
        groups.setdefault((*check.key[:2], column_of(check)), []).append(check)
    columns: dict[str | None, list[Finding]] = {}
    for (kind, feature, column), group in groups.items():
        leader = _leader(group, segments.get((kind, feature), ()))
        columns.setdefault(column, []).append(Finding(leader, tuple(own for own in group if own is not leader)))
    # A column's own check says more than a joint check that only echoes it.
    return [
        sorted(found, key=lambda own: (-STATUS_CODES[own.check.status], own.check.kind == "joint"))
        for found in columns.values()
    ]


def _unmirrored(checks: Iterable[Check]) -> Iterable[Check]:
    """Of two alarms that say the same of each other's columns ('a and b', 'b and a'), keep only the first."""
    kept: dict[object, Check] = {}
    for check in checks:
        said = sorted(story(check).split())
        mutual = check.feature and story(check).startswith(f"{check.feature} and ")
        kept.setdefault((check.kind, check.segment, *said) if mutual else check.key, check)
    return kept.values()


def _leader(group: Sequence[Check], segments: Iterable[Check]) -> Check:
    """Choose the check of all rows, unless some segment was spared the change: then the segment that changed most."""
    whole = next((check for check in group if check.segment is None), None)
    parts = [check for check in group if check.segment]
    if whole and parts:
        rest = (check for check in segments if check.score is not None and check.feature)
        if not any(
            column_of(check) != column_of(whole) if check.alarming else _size(check) < _size(whole) / 2
            for check in rest
        ):
            return max(group, key=lambda check: (STATUS_CODES[check.status], check is whole))
    return max(parts or group, key=lambda check: (STATUS_CODES[check.status], _size(check)))


def _size(check: Check) -> float:
    """Return the size of a change in terms that are the same in every segment, where there are such."""
    return check.distance or check.score or 0.0


def column_of(check: Check) -> str | None:
    """Return the column that a check is about, which for a joint check is the one most to blame."""
    return check.drivers[0] if check.drivers else check.feature


def gaps(result: Result) -> list[Gap]:
    """Return what could not be scored, unless the window's reason or a schema alarm already explains it."""
    gone = {check.feature for check in result.checks if check.kind == "schema" and check.alarming}
    unscored = [check for check in result.checks if check.status == "no_data" and check.feature not in gone]
    everywhere = {check.key[:2] for check in unscored if check.segment is None}
    groups: dict[tuple[bool, str], list[Check]] = {}
    for check in unscored:
        if check.segment is None or check.key[:2] not in everywhere:
            groups.setdefault((bool(check.segment), check.segment or check.reason), []).append(check)
    return [] if result.reason else [Gap(groups[key]) for key in sorted(groups, key=lambda key: key[0])]


def other_alarms(result: Result) -> list[list[Finding]]:
    """Return the alarms that belong to none of the result's incidents."""
    claimed = {key for incident in result.incidents for key in incident.checks}
    return alarms(result, (check.key for check in result.checks if check.alarming and check.key not in claimed))


def name_of(check: Check, *, segment: bool = True) -> str:
    name = "(rows)" if check.feature is None else check.feature
    return f"{name} [{check.segment}]" if segment and check.segment else name


def title_of(check: Check, *, segment: bool = True) -> str:
    """Name a check's subject in words, as in 'fare in origin=JFK' or 'all columns together'."""
    name = "the rows" if check.feature is None else check.feature
    if check.kind == "joint" and check.drivers != (name,):  # a vector feature is its own only driver
        name += " columns together"
    return f"{name} in {check.segment}" if segment and check.segment else name


def heading(found: Sequence[Finding]) -> str:
    """Name the column of some findings, with the segment if the first is confined to one."""
    name, segments = column_of(found[0].check) or "the rows", found[0].segments
    return f"{name} in {segments[0]}" if len(segments) == 1 else name


def story(check: Check) -> str:
    return check.reason if check.status == "no_data" else check.explanation or check.reason


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.1e}" if 0 < abs(value) < 1e-3 or abs(value) >= 1e6 else words.number(value)


def with_interval(check: Check | None) -> str:
    """Write a model's metric with its interval, as in '0.741 (0.72 to 0.762)'."""
    if not (found := newest(check)):
        return "-"
    value, low, high = map(words.number, (found["value"], *found["interval"]))
    return f"{value} ({low} to {high})"


def labelled_until(result: Result) -> str:
    """Say which window the figures from labels are of, if it is an earlier one."""
    known = (newest(check) for check in result.checks if check.kind == "performance")
    start = max((datetime.fromisoformat(own["start"]) for own in known if "start" in own), default=None)
    if start is None:
        return ""
    return f"The figures from labels are of the window from {moment_name(start)}, the last that has them."


def limit(check: Check) -> float | None:
    """Return the threshold that the check reached, or else its lowest."""
    if (limits := check.thresholds) is None:
        return None
    return limits.critical if check.status == "critical" or limits.warning is None else limits.warning


def threshold(check: Check) -> str:
    return figure(limit(check)) + (" dist" if check.thresholds and check.thresholds.measure == "distance" else "")


def window_name(result: Result) -> str:
    """Name a window by its start: the date alone if it is made of whole days."""
    if result.start is None or result.end is None:
        return "whole tables"
    return _moment(result.start, whole_days=result.start.time() == result.end.time() == time())


def state_of(incident: Incident) -> str:
    """Return 'new', 'resolved' or, for an ongoing incident, a phrase such as 'since 2013-02-08'."""
    if incident.state != "ongoing" or incident.since is None:
        return incident.state
    return f"since {moment_name(incident.since)}"


def moment_name(moment: datetime) -> str:
    return _moment(moment, whole_days=moment.time() == time())


def _moment(moment: datetime, *, whole_days: bool) -> str:
    return f"{moment:%Y-%m-%d}" if whole_days else moment.isoformat(" ", "minutes").removesuffix("+00:00")


def span(start: datetime | None, end: datetime | None, *, zone: bool = True) -> str:
    """Name a span of time. One of whole days is named by its first and last day, and a single day by its date."""
    if start is None or end is None:
        return ""
    if start.time() == end.time() == time():
        days = " to ".join(dict.fromkeys(f"{day:%Y-%m-%d}" for day in (start, end - timedelta(days=1))))
        return f"{days} {_zone(start)}" if zone else days
    first, last = (moment.isoformat(" ", "minutes") for moment in (start, end))
    if first[16:] != last[16:]:
        return f"{first} to {last}"
    return f"{first[:16]} to {last[:16].removeprefix(first[:11])} {_zone(start)}"


def _zone(moment: datetime) -> str:
    return "UTC" + moment.isoformat(" ", "minutes")[16:].removeprefix("+00:00")


def facts(result: Result) -> list[str]:
    """Return phrases about what was compared: the rows on each side, the reference's dates, the model and any event."""
    dates = span(result.reference_start, result.reference_end, zone=False)
    reference = f"{result.reference_rows:,} in the reference" + (f" of {dates}" if dates else "")
    found = [f"{words.count(result.live_rows, 'live row')} against {reference}"]
    if result.model_version:
        found.append(f"model {result.model_version}")
    if result.event:
        found.append(f"during {result.event}")
    if result.weighted_score is not None:
        found.append(f"weighted score {figure(result.weighted_score)}")
    return found


def census(items: Sequence[Check] | Sequence[Result], noun: str) -> str:
    """Count checks or windows by status, as in '19 checks: 2 critical, 17 ok'."""
    counts = Counter(item.status for item in items)
    order: tuple[Status, ...] = ("critical", "warning", "no_data", "ok")
    parts = ", ".join(f"{counts[status]:,} {status_name(status)}" for status in order if counts[status])
    return words.count(len(items), noun) + (f": {parts}" if parts else "")


def status_name(status: Status) -> str:
    return status.replace("_", " ")


def skipped_by_reason(result: Result) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for item in result.skipped:
        groups.setdefault(item.reason, []).append(item.feature)
    return groups


def printable(text: str) -> str:
    """Escape control and direction codes, so that a name cannot move the cursor or forge a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
