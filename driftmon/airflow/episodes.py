"""The asset event that announces drift, once for each episode."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from airflow.sdk import Asset, AssetAlias, Context, Variable

from driftmon.config import Monitor
from driftmon.operations.paging import ends_episode, retraining_causes
from driftmon.result import Check, Result

_EVENTS_SEARCHED = 100


def drift_asset(monitor: str) -> Asset:
    """The asset to schedule retraining on."""
    return Asset(f"driftmon://{monitor}/drift")


def announce(
    monitor: Monitor, result: Result, paging: Sequence[Check], checked_at: datetime, alias: AssetAlias, context: Context
) -> bool:
    """Emit the event if this published window calls for retraining, and its episode has had none.

    An episode is named by the calm window before it and the model's version. Airflow's own events say which were
    announced: they are written together with the task's success, so no retry loses or repeats one.
    """
    key = f"driftmon:episode:{monitor.name}"
    state = Variable.get(key, default={"newest": None, "calm": None}, deserialize_json=True)
    end = (result.end or checked_at).timestamp()
    if state["newest"] is not None and end < state["newest"]:
        return False
    calm = checked_at.isoformat() if ends_episode(result) else state["calm"]
    Variable.set(key, {"newest": end, "calm": calm}, "Tells driftmon one episode from the next.", serialize_json=True)
    if not (causes := retraining_causes(monitor, result, paging)):
        return False
    episode = f"{monitor.name}/{result.model_version}/{calm}"
    past = context["inlet_events"][alias].ascending(False).limit(_EVENTS_SEARCHED)
    if any((event.extra or {}).get("episode") == episode for event in past):
        return False
    summary = result.to_dict(plots=False)
    extra: dict[str, Any] = {name: summary[name] for name in ("monitor", "status", "window", "model_version")}
    extra |= {"features": list(dict.fromkeys(check.feature for check in causes)), "episode": episode}
    context["outlet_events"][alias].add(drift_asset(monitor.name), extra=extra)
    return True
