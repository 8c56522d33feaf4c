"""What a result's incidents call for: which checks alert, what closes a gate, and when to retrain."""

from collections.abc import Sequence

from driftmon.config import Monitor
from driftmon.outputs.incidents import alerting_checks, open_incidents, unaccepted
from driftmon.result import STATUS_CODES, Check, Incident, Result, Status


def paging_checks(monitor: Monitor, results: Sequence[Result]) -> list[Check]:
    """Return the last result's checks that raise an alert. Its incidents already reflect the monitor's settings."""
    return alerting_checks(results[-1])


def unjudged(result: Result) -> bool:
    """Whether the window as a whole could not be checked, so that nothing shows its data to be sound."""
    return bool(result.reason) or result.status == "no_data"


def failing_checks(result: Result, level: Status) -> list[Check]:
    """Return the checks at this level or a worse one, except those of an incident that someone has accepted."""
    accepted = {key for incident in open_incidents(result) if incident.held == "accepted" for key in incident.checks}
    reached = (check for check in result.checks if STATUS_CODES[check.status] >= STATUS_CODES[level])
    return [check for check in reached if check.key not in accepted]


def open_falls(result: Result, level: Status) -> list[Incident]:
    """Return the alerting performance incidents at this level, which late labels leave without a check of their own."""
    sent = {"page"} if level == "critical" else {"page", "ticket"}
    return [own for own in result.incidents if own.kind == "performance" and own.alerting and own.severity in sent]


def retraining_causes(monitor: Monitor, result: Result) -> list[Incident]:
    """Return the alerting drift and performance incidents that reach `retrain_on`; none while data is broken."""
    if _broken(result):
        return []
    reached = {check.key for check in failing_checks(result, monitor.retrain_on)}
    drifts = (incident for incident in result.incidents if incident.kind != "broken" and incident.alerting)
    falls = open_falls(result, monitor.retrain_on)
    return [incident for incident in drifts if reached.intersection(incident.checks) or incident in falls]


def shows_no_drift(result: Result) -> bool:
    """Whether the window shows that any drift is over. An empty or broken window, or one in an event, cannot."""
    drifts = (
        incident for incident in unaccepted(result) if incident.kind != "broken" and incident.held != "importance"
    )
    return not (unjudged(result) or result.event or _broken(result) or any(drifts))


def _broken(result: Result) -> bool:
    return any(incident.kind == "broken" for incident in unaccepted(result))
