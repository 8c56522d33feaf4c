"""Grouping, ranking and wording of checks, shared by the terminal and the report."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, time

from driftmon.explain import words
from driftmon.outputs.incidents import alerting_checks
from driftmon.result import STATUS_CODES, Check, CheckKey, Incident, Result, Status


@dataclass(frozen=True)
class Finding:
    """A check to show, with the checks of the same kind and feature in other segments."""

    check: Check
    others: tuple[Check, ...]

    @property
    def note(self) -> str:
        check, notes = self.check, [story(self.check)]
        drivers = (check.drivers or ())[:3] if check.alarming else ()
        if len(drivers) > 1 and not all(driver in notes[0] for driver in drivers):
            notes.append(f"drivers: {', '.join(drivers)}")
        if check.alarming and "reference" in check.details:
            notes.append(f"against the {check.details['reference'].replace('_', ' ')} reference")
        if self.others:
            notes.append(f"also in {words.listing([other.segment or 'all rows' for other in self.others])}")
        return "; ".join(note.rstrip(".") for note in notes if note)


@dataclass(frozen=True)
class Tally:
    """How often one check alarmed in a backtest."""

    worst: Check
    statuses: Counter[Status]
    sent: int  # how many of its alarms raise an alert

    @property
    def alarms(self) -> int:
        return self.statuses["warning"] + self.statuses["critical"]

    @property
    def scored(self) -> int:
        return self.alarms + self.statuses["ok"]


def findings(checks: Iterable[Check]) -> list[Finding]:
    """Group checks by kind and feature. The check of all rows represents its group, unless a segment's is worse."""
    groups: dict[tuple[str, str | None], list[Check]] = {}
    for check in checks:
        groups.setdefault((check.kind, check.feature), []).append(check)
    leaders = [max(group, key=lambda c: (STATUS_CODES[c.status], c.segment is None)) for group in groups.values()]
    return [
        Finding(leader, tuple(check for check in group if check is not leader))
        for leader, group in zip(leaders, groups.values(), strict=True)
    ]


def alarms(result: Result) -> list[Finding]:
    return findings(check for check in result.checks if check.alarming)


def gaps(result: Result) -> list[Finding]:
    """Return one unscored check for each feature, unless the window's reason or a schema alarm already explains it."""
    explained = {check.feature for check in result.checks if check.kind == "schema" and check.alarming}
    found: dict[str | None, Finding] = {}
    for finding in findings(check for check in result.checks if check.status == "no_data"):
        if finding.check.feature not in explained:
            found.setdefault(finding.check.feature, finding)
    return [] if result.reason else list(found.values())


def tallies(results: Sequence[Result]) -> list[Tally]:
    """Count each check's statuses over a backtest. Those that alarmed most often come first."""
    series: dict[CheckKey, list[Check]] = {}
    for result in results:
        for check in result.checks:
            series.setdefault(check.key, []).append(check)
    sent = Counter(check.key for result in results for check in alerting_checks(result))
    found = [
        Tally(max(checks, key=_severity), Counter(check.status for check in checks), sent[key])
        for key, checks in series.items()
    ]
    return sorted(found, key=lambda tally: (-tally.alarms, -tally.worst.pressure, name_of(tally.worst)))


def _severity(check: Check) -> tuple[int, float]:
    return STATUS_CODES[check.status], check.pressure


def silent_checks(records: Sequence[Tally]) -> list[str]:
    """Return sentences about the checks that never alarmed, and those that were never scored."""
    lines = []
    if quiet := sum(bool(tally.scored) and not tally.alarms for tally in records):
        lines.append(f"{words.count(quiet, 'check')} never alarmed.")
    if blind := [name_of(tally.worst) for tally in records if not tally.scored]:
        lines.append(f"Never had the data to be scored: {words.listing(list(dict.fromkeys(blind)))}.")
    return lines


def worst_windows(results: Sequence[Result], most: int, *, calm: bool = False) -> list[int]:
    """Return the indices of the `most` worst windows, in order of time. Windows that are ok count only if `calm`."""
    ranks = {
        at: (STATUS_CODES[result.status], max((check.pressure for check in result.checks), default=0))
        for at, result in enumerate(results)
        if calm or result.status != "ok"
    }
    return sorted(sorted(ranks, key=ranks.__getitem__, reverse=True)[:most])


def name_of(check: Check, *, segment: bool = True) -> str:
    name = "(rows)" if check.feature is None else check.feature
    return f"{name} [{check.segment}]" if segment and check.segment else name


def story(check: Check) -> str:
    return check.reason if check.status == "no_data" else check.explanation or check.reason


def causes(result: Result) -> str:
    """List a window's alarms by kind, as in 'missing: dep_time and air_time; joint: all'."""
    names: dict[str, list[str]] = {}
    for finding in alarms(result):
        names.setdefault(finding.check.kind, []).append(name_of(finding.check))
    parts = [f"{kind}: {words.listing(found, 2)}" for kind, found in names.items()] or [result.reason or ""]
    return "; ".join(filter(None, [result.event and f"during {result.event}", *parts]))


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.1e}" if 0 < abs(value) < 1e-3 or abs(value) >= 1e6 else words.number(value)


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
    return f"since {_moment(incident.since, whole_days=incident.since.time() == time())}"


def _moment(moment: datetime, *, whole_days: bool) -> str:
    return f"{moment:%Y-%m-%d}" if whole_days else moment.isoformat(" ", "minutes").removesuffix("+00:00")


def span(first: Result, last: Result) -> str:
    if first.start is None or last.end is None:
        return ""
    start, end = (moment.isoformat(" ", "minutes") for moment in (first.start, last.end))
    if start[16:] != end[16:]:
        return f"{start} to {end}"
    shown = 10 if first.start.time() == last.end.time() == time() else 16
    return f"{start[:shown]} to {end[:shown]} UTC{end[16:].removeprefix('+00:00')}"


def facts(result: Result) -> list[str]:
    """Return phrases about what was compared: the rows on each side, the model and any event."""
    found = [f"{words.count(result.live_rows, 'live row')} against {result.reference_rows:,} in the reference"]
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


def alarm_rate(results: Sequence[Result]) -> str:
    loud = sum(result.status in ("warning", "critical") for result in results)
    share = words.percent(loud / max(1, len(results)))
    return f"{loud:,} of {words.count(len(results), 'window')} would have alarmed ({share})"


def skipped_by_reason(result: Result) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for item in result.skipped:
        groups.setdefault(item.reason, []).append(item.feature)
    return groups


def printable(text: str) -> str:
    """Escape control and direction codes, so that a name cannot move the cursor or forge a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
