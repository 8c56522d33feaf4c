"""Results as people read them, in the terminal and in the report alike: grouped, ranked and put into words."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import time

from driftmon.explain import words
from driftmon.result import STATUS_CODES, Check, Result, Status

Key = tuple[str, str | None, str | None]  # kind, feature, segment: unique in a result


@dataclass(frozen=True)
class Finding:
    """One check, standing also for the other segments in which the same thing was found."""

    check: Check
    others: tuple[Check, ...]

    @property
    def elsewhere(self) -> str:
        places = [check.segment or "all rows" for check in self.others]
        return f"also in {words.listing(places)}" if places else ""


@dataclass(frozen=True)
class Tally:
    """One check's record over a backtest."""

    worst: Check
    statuses: Counter[Status]

    @property
    def alarms(self) -> int:
        return self.statuses["warning"] + self.statuses["critical"]

    @property
    def scored(self) -> int:
        return self.alarms + self.statuses["ok"]


def key_of(check: Check) -> Key:
    return check.kind, check.feature, check.segment


def findings(checks: Iterable[Check]) -> list[Finding]:
    """One for each kind and feature, in the checks' order. All rows lead, unless a segment is worse."""
    groups: dict[tuple[str, str | None], list[Check]] = {}
    for check in checks:
        groups.setdefault((check.kind, check.feature), []).append(check)
    leaders = [max(group, key=lambda c: (STATUS_CODES[c.status], c.segment is None)) for group in groups.values()]
    return [
        Finding(leader, tuple(check for check in group if check is not leader))
        for leader, group in zip(leaders, groups.values(), strict=True)
    ]


def tallies(results: Iterable[Result]) -> list[Tally]:
    """Every check, those that alarmed most often first."""
    series: dict[Key, list[Check]] = {}
    for result in results:
        for check in result.checks:
            series.setdefault(key_of(check), []).append(check)
    found = [
        Tally(max(checks, key=lambda check: check.pressure), Counter(check.status for check in checks))
        for checks in series.values()
    ]
    return sorted(found, key=lambda tally: (-tally.alarms, -tally.worst.pressure, name_of(tally.worst)))


def name_of(check: Check) -> str:
    name = "(rows)" if check.feature is None else check.feature
    return f"{name} [{check.segment}]" if check.segment else name


def story(check: Check) -> str:
    return check.reason if check.status == "no_data" else check.explanation or check.reason


def causes(result: Result) -> str:
    alarms = [finding.check for finding in findings(check for check in result.checks if check.alarming)]
    return words.listing([f"{name_of(check)} ({check.kind})" for check in alarms]) if alarms else result.reason or ""


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.1e}" if 0 < abs(value) < 1e-3 or abs(value) >= 1e6 else words.number(value)


def threshold(check: Check) -> str:
    """The one that was reached, or else the first that would be."""
    limits = check.thresholds
    if limits is None:
        return "-"
    value = limits.critical if check.status == "critical" or limits.warning is None else limits.warning
    return figure(value) + (" dist" if limits.measure == "distance" else "")


def window_name(result: Result) -> str:
    """Its start, as briefly as tells it from its neighbours."""
    if result.start is None or result.end is None:
        return "whole tables"
    whole_days = result.start.time() == result.end.time() == time()
    return f"{result.start:%Y-%m-%d}" if whole_days else result.start.isoformat(" ", "minutes").removesuffix("+00:00")


def span(first: Result, last: Result) -> str:
    if first.start is None or last.end is None:
        return ""
    start, end = (moment.isoformat(" ", "minutes") for moment in (first.start, last.end))
    if start[16:] != end[16:]:
        return f"{start} to {end}"
    shown = 10 if first.start.time() == last.end.time() == time() else 16
    return f"{start[:shown]} to {end[:shown]} UTC{end[16:].removeprefix('+00:00')}"


def facts(result: Result) -> list[str]:
    """What was compared with what."""
    found = [f"{words.count(result.live_rows, 'live row')} against {result.reference_rows:,} in the reference"]
    if result.model_version:
        found.append(f"model {result.model_version}")
    if result.event:
        found.append(f"during {result.event}")
    if result.weighted_score is not None:
        found.append(f"weighted score {figure(result.weighted_score)}")
    return found


def census(items: Sequence[Check] | Sequence[Result], noun: str) -> str:
    """'19 checks: 2 critical, 17 ok'."""
    counts = Counter(item.status for item in items)
    order: tuple[Status, ...] = ("critical", "warning", "no_data", "ok")
    parts = ", ".join(f"{counts[status]:,} {status_name(status)}" for status in order if counts[status])
    return words.count(len(items), noun) + (f": {parts}" if parts else "")


def status_name(status: Status) -> str:
    return status.replace("_", " ")


def alarm_rate(results: Sequence[Result]) -> str:
    alarms = sum(result.status in ("warning", "critical") for result in results)
    share = words.percent(alarms / max(1, len(results)))
    return f"{alarms:,} of {words.count(len(results), 'window')} would have alarmed ({share})"


def skipped_by_reason(result: Result) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for item in result.skipped:
        groups.setdefault(item.reason, []).append(item.feature)
    return groups


def printable(text: str) -> str:
    """Control and direction codes as escapes, so that a name cannot move the cursor or forge a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
