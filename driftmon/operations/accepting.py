"""Accepting an incident as the new normal, and undoing that."""

from collections.abc import Mapping
from datetime import UTC, datetime
from textwrap import shorten

from driftmon.alerting.state import Amendments
from driftmon.config import Monitor, nearest
from driftmon.errors import ConfigError
from driftmon.operations.ledger import Acceptance, Ledger
from driftmon.outputs import history
from driftmon.result import Incident


def accept(monitor: Monitor, incident: str, why: str | None = None) -> Incident:
    """Accept an incident that is open in the newest window, from that window on. Returns the incident."""
    ledger = _ledger(monitor)
    if not (entries := ledger.entries()):
        raise ConfigError(
            f"Monitor {monitor.name} follows no incident yet. Run `driftmon check`, and accept one that it lists."
        )
    newest = entries[-1].window
    open_now = {own.incident.id: own.incident for own in ledger.state_after(newest).episodes}
    if incident not in open_now:
        listed = "; ".join(f"{own.id} ({shorten(own.summary, 80)})" for own in open_now.values())
        hint = nearest(incident, open_now) or (f" These are: {listed}." if open_now else " It has none.")
        raise ConfigError(f"{incident!r} is no open incident of monitor {monitor.name}.{hint}")
    ledger.store(newest, f"accepted-{incident}", Acceptance(incident, True, why, datetime.now(UTC)))
    ledger.settle(newest)
    return open_now[incident]


def undo(monitor: Monitor, incident: str, why: str | None = None) -> None:
    """Judge every window since an acceptance again, as if it had not been made."""
    ledger = _ledger(monitor)
    if not (windows := [entry.window for entry in ledger.entries() if incident in ledger.amendments(entry).accepted]):
        raise ConfigError(f"Monitor {monitor.name} has not accepted {incident!r}. Check the id with `driftmon status`.")
    for window in windows:
        ledger.store(window, f"accepted-{incident}", Acceptance(incident, False, why, datetime.now(UTC)))
    ledger.settle(windows[0])


def acceptances(monitor: Monitor) -> Mapping[datetime | None, Amendments]:
    """Return what the monitor's history has accepted, by the end of the window, so that a backtest can do the same."""
    if not monitor.history:
        return {}
    ledger = Ledger(monitor)
    accepted = ((entry.order[0], ledger.amendments(entry).accepted) for entry in ledger.entries())
    return {datetime.fromisoformat(end): Amendments(names) for end, names in accepted if names}


def _ledger(monitor: Monitor) -> Ledger:
    if not history.folder(monitor):
        raise ConfigError(
            f"Monitor {monitor.name} keeps no history, so it cannot remember an acceptance. Set `history`."
        )
    return Ledger(monitor)
