"""The course of each incident over a backtest, and the totals of what would have been sent."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from driftmon.explain import words
from driftmon.outputs.incidents import SEVERITY_CODES, Alert, alert_of, open_incidents
from driftmon.result import Incident, Result


@dataclass(frozen=True)
class Course:
    """What became of one incident in a backtest."""

    peak: Incident  # as it was in the first window where its severity was highest
    windows: int  # how many windows it was open in
    still_open: bool  # in the backtest's last window

    @property
    def length(self) -> str:
        return words.count(self.windows, "window") + (", still open" if self.still_open else "")


def follow(results: Sequence[Result]) -> list[Course]:
    """Follow each incident through the windows. Pages come first, then tickets, each in order of time."""
    seen: dict[str, list[tuple[Incident, Result]]] = {}
    for result in results:
        for incident in open_incidents(result):
            seen.setdefault(incident.id, []).append((incident, result))
    found = [
        Course(max((step[0] for step in steps), key=_urgency), len(steps), steps[-1][1] is results[-1])
        for steps in seen.values()
    ]
    return sorted(found, key=lambda course: -_urgency(course.peak))


def _urgency(incident: Incident) -> int:
    return SEVERITY_CODES[incident.severity]


def census(found: Iterable[Course]) -> str:
    """Count a backtest's incidents: '3 incidents: 1 would page and 2 would raise a ticket'."""
    counts = Counter(alert_of(course.peak) for course in found)
    verbs: dict[Alert, str] = {"page": "page", "ticket": "raise a ticket", "nothing": "be held back"}
    parts = [f"{counts[alert]:,} would {verb}" for alert, verb in verbs.items() if counts[alert]]
    return f"{words.count(counts.total(), 'incident')}: {words.listing(parts)}" if parts else "No incidents"


def page_rate(results: Sequence[Result]) -> str:
    """Say in how many of a backtest's windows a page would open, and in how many one would be open."""
    pages = [[item for item in result.incidents if alert_of(item) == "page"] for result in results]
    opened, paging = sum(any(item.state == "new" for item in own) for own in pages), sum(map(bool, pages))
    shares = [words.percent(count / max(1, len(results))) for count in (opened, paging)]
    return (
        f"A page would open in {opened:,} of {words.count(len(results), 'window')} ({shares[0]}), "
        f"and be open in {paging:,} ({shares[1]})"
    )
