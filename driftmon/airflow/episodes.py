"""The asset event that announces drift, once for each incident."""

from datetime import datetime
from typing import Any

from airflow.sdk import Asset, AssetAlias, Context, Variable

from driftmon.config import Monitor
from driftmon.operations.paging import retraining_causes, shows_no_drift
from driftmon.result import Result

_EVENTS_SEARCHED = 100


def drift_asset(monitor: str) -> Asset:
    """Return the asset to schedule a monitor's retraining on."""
    return Asset(f"driftmon://{monitor}/drift")


def announce(monitor: Monitor, result: Result, checked_at: datetime, alias: AssetAlias, context: Context) -> bool:
    """Emit the event if this published window calls for retraining, unless its incidents have had one for this model.

    Airflow's own events say which incidents were announced. They are written together with the task's success, so no
    retry loses or repeats one.
    """
    key = f"driftmon:episode:{monitor.name}"
    state = Variable.get(key, default={"newest": None, "calm": None}, deserialize_json=True)
    end = (result.end or checked_at).timestamp()
    if state["newest"] is not None and end < state["newest"]:
        return False
    calm = checked_at.isoformat() if shows_no_drift(result) else state["calm"]
    Variable.set(key, {"newest": end, "calm": calm}, "Tells driftmon one episode from the next.", serialize_json=True)
    if not (causes := retraining_causes(monitor, result)):
        return False
    # Without windows and a history, ids cannot tell one episode of drift from the next. The last calm check can.
    names = [incident.id for incident in causes] if monitor.history and result.end else [f"after {calm}"]
    episodes = [f"{monitor.name}/{result.model_version}/{name}" for name in names]
    past: Any = context["inlet_events"][alias].ascending(False).limit(_EVENTS_SEARCHED)
    if set(episodes) <= {episode for event in past for episode in (event.extra or {}).get("episodes", ())}:
        return False
    summary = result.to_dict(plots=False)
    extra: dict[str, Any] = {name: summary[name] for name in ("monitor", "status", "window", "model_version")}
    extra["features"] = list(dict.fromkeys(feature for incident in causes for feature in incident.features))
    extra["incidents"] = [{"id": incident.id, "summary": incident.summary} for incident in causes]
    extra["episodes"] = episodes
    context["outlet_events"][alias].add(drift_asset(monitor.name), extra=extra)
    return True
