"""The link from a task to its report, and the note that lets the API server find the result."""

from datetime import datetime
from typing import Any

from airflow.sdk import BaseOperatorLink, Variable, conf

from driftmon.airflow.connections import connection_for
from driftmon.config import Monitor
from driftmon.outputs import history

PREFIX = "/driftmon"


def history_key(dag_id: str, monitor: str) -> str:
    return f"driftmon:history:{dag_id}:{monitor}"


def share_history(dag_id: str, monitor: Monitor) -> None:
    """Let this DAG's readers see the monitor's reports.

    The location is kept in a Variable, and never taken from a request: readers of one DAG can't name another's.
    """
    if folder := history.folder(monitor):
        location = {"folder": folder, "connection": connection_for(monitor, folder)}
        Variable.set(history_key(dag_id, monitor.name), location, "Where driftmon finds reports.", serialize_json=True)


def report_url(dag_id: str, monitor: Monitor, end: datetime) -> str | None:
    """Return the address of a window's report, or None without a history. It is absolute if `[api] base_url` is set."""
    base = conf.get("api", "base_url", fallback="") or ""
    return monitor.history and f"{base.rstrip('/')}{PREFIX}/reports/{dag_id}/{monitor.name}/{history.stamp(end)}"


class ReportLink(BaseOperatorLink):
    """The "Drift report" button of a check task. Airflow asks for its address when the task ends, and keeps it."""

    @property
    def name(self) -> str:
        return "Drift report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return operator.report_url or ""
