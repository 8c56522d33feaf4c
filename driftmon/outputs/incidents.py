"""Which of a result's incidents are open, what they send and how to word them. Airflow imports this to parse DAGs."""

from collections.abc import Mapping
from typing import Literal

from driftmon.result import Check, Hold, Incident, IncidentKind, Result, Severity, Status

Alert = Literal["page", "ticket", "nothing"]

SEVERITY_CODES: Mapping[Severity, int] = {"none": 0, "ticket": 1, "page": 2}
COLOURS: Mapping[Alert, Status] = {"page": "critical", "ticket": "warning", "nothing": "no_data"}
KIND_NAMES: Mapping[IncidentKind, str] = {"broken": "broken data", "drift": "drift", "performance": "performance"}
HOLD_REASONS: Mapping[Hold, str] = {
    "event": "the window is in a dated event",
    "alert_after": "it has not yet lasted for `alert_after` windows",
    "usual": "windows at this time of the week usually have few rows or none",
    "importance": "its features are below `min_importance`",
    "accepted": "it has been accepted",
}


def open_incidents(result: Result) -> list[Incident]:
    return [incident for incident in result.incidents if incident.state != "resolved"]


def unaccepted(result: Result) -> list[Incident]:
    """Return the open incidents that nobody has accepted as the new normal, whether or not they alert."""
    return [incident for incident in open_incidents(result) if incident.held != "accepted"]


def alerting_checks(result: Result) -> list[Check]:
    """Return the checks that alarm because of an incident that raises an alert."""
    keys = {key for incident in result.incidents if incident.alerting for key in incident.checks}
    return [check for check in result.checks if check.key in keys]


def alert_of(*incidents: Incident) -> Alert:
    """Return the most urgent alert that any of these incidents raises."""
    severities = {incident.severity for incident in incidents if incident.alerting}
    return "page" if "page" in severities else "ticket" if severities else "nothing"


def sentence(incident: Incident) -> str:
    """Return the incident's summary, followed by why it raises no alert if it is held back."""
    held = incident.held and incident.state != "resolved" and HOLD_REASONS[incident.held]
    return f"{incident.summary.rstrip('.')}. No alert, because {held}." if held else incident.summary
