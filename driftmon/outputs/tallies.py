"""What a backtest's checks did: how often each alarmed, and which windows were the worst."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from driftmon.explain import words
from driftmon.outputs import findings, incidents
from driftmon.result import STATUS_CODES, Check, CheckKey, Result, Status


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


def tallies(results: Sequence[Result]) -> list[Tally]:
    """Count each check's statuses over a backtest. Those that alarmed most often come first."""
    series: dict[CheckKey, list[Check]] = {}
    for result in results:
        for check in result.checks:
            series.setdefault(check.key, []).append(check)
    sent = Counter(check.key for result in results for check in incidents.alerting_checks(result))
    found = [
        Tally(max(checks, key=_severity), Counter(check.status for check in checks), sent[key])
        for key, checks in series.items()
    ]
    return sorted(found, key=lambda tally: (-tally.alarms, -tally.worst.pressure, findings.name_of(tally.worst)))


def _severity(check: Check) -> tuple[int, float]:
    return STATUS_CODES[check.status], check.pressure


def silent_checks(records: Sequence[Tally]) -> list[str]:
    """Return sentences about the checks that never alarmed, and those that were never scored.

    A window without rows also lists checks that do not apply to a column. Those are no gap, and are left out.
    """
    scored: Counter[tuple[str | None, str | None]] = Counter()
    for tally in records:
        scored[tally.worst.key[1:]] = max(scored[tally.worst.key[1:]], tally.scored)
    segments = {segment for (_, segment), windows in scored.items() if windows}
    blind, every = [], max((tally.statuses.total() for tally in records), default=0)
    for check, windows in ((tally.worst, tally.statuses.total()) for tally in records if not tally.scored):
        if check.segment and check.segment not in segments:
            blind.append(check.segment)
        elif not scored[check.key[1:]]:
            blind.append(findings.name_of(check))
        elif windows == every:
            blind.append(f"the {check.kind} check of {findings.name_of(check)}")
    lines = []
    if quiet := sum(bool(tally.scored) and not tally.alarms for tally in records):
        lines.append(f"{words.count(quiet, 'check')} never alarmed.")
    if blind:
        lines.append(f"Never had the data to be scored: {words.listing(list(dict.fromkeys(blind)), 8)}.")
    return lines


def window_rank(result: Result) -> tuple[bool, int, float]:
    """Return a sort key that is largest for the worst window. One that could not be checked outranks a calm one."""
    return result.status != "ok", STATUS_CODES[result.status], max((own.pressure for own in result.checks), default=0)


def worst_windows(results: Sequence[Result], most: int, *, calm: bool = False) -> list[Result]:
    """Return the `most` worst windows, in order of time. Windows that are ok count only if `calm`."""
    places = [at for at, result in enumerate(results) if calm or result.status != "ok"]
    return [results[at] for at in sorted(sorted(places, key=lambda at: window_rank(results[at]), reverse=True)[:most])]


def window_story(result: Result) -> list[str]:
    """Tell a window in a sentence for each incident, and then name the alarming columns that those do not."""
    found = [] if result.status == "ok" else findings.alarms(result)
    told = [incident for incident in incidents.open_incidents(result) if incident.checks or incident.alerting]
    said = [incidents.sentence(incident) for incident in told]
    if not said and found:
        said = [f"{findings.heading(found[0])}: {found[0][0].note}"]
    text = " ".join(said)

    def named(column: str | None) -> bool:
        return column is None or bool(re.search(rf"(?<!\w){re.escape(column)}(?!\w)", text))

    if unnamed := [findings.heading(own) for own in found if not named(findings.column_of(own[0].check))]:
        said.append(f"Also alarming: {words.listing(unnamed, 20)}")
    if result.reason and result.reason.rstrip(".") not in text:
        said.insert(0, result.reason)
    return [*said, f"During {result.event}"] if result.event else said


def alarm_rate(results: Sequence[Result]) -> str:
    loud = sum(result.status in ("warning", "critical") for result in results)
    share = words.percent(loud / max(1, len(results)))
    return f"{loud:,} of {words.count(len(results), 'window')} would have alarmed ({share})"
