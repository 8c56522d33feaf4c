"""Which windows a DAG run is for."""

import re
from datetime import datetime
from typing import TYPE_CHECKING

from driftmon.config import Monitor
from driftmon.errors import ConfigError
from driftmon.operations.checking import window_at
from driftmon.operations.readiness import less_delay
from driftmon.windows import Duration, Window, grid_windows, last_complete, parse_moment, shift

if TYPE_CHECKING:
    from airflow.sdk import Context

_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z-]*")
_PERIOD = re.compile(r"(?<!\d)(\d{4})[-/]?(\d\d?)(?:[-/]?(\d\d?)(?:[-/T _]?(\d\d?))?)?(?!\d)")


def run_windows(monitor: Monitor, context: Context, at: str | datetime | None) -> list[Window]:
    """List the run's windows, oldest first. The clock is not read, so a retried or cleared run gets the same ones."""
    if at:
        return [window_at(monitor, at)]
    if monitor.window is None:
        return []
    run, keys = context["dag_run"], _partition_keys(context)
    moment = run.data_interval_end or run.run_after
    if run.run_type == "manual":  # someone is waiting: take a window whose delay is over
        moment = min(moment, less_delay(monitor, run.run_after))
    latest = [last_complete(moment, monitor.window, monitor.timezone)]
    found = (partition_windows(str(key), monitor.window, monitor.timezone, moment) if key else latest for key in keys)
    return sorted({window for windows in found for window in windows}) if keys else latest


def declared_complete(context: Context, at: str | datetime | None) -> bool:
    """Whether the data's producer named the run's partitions, which says that they are whole, whatever the time."""
    return not at and context["dag_run"].run_type == "asset_triggered" and any(_partition_keys(context))


def _partition_keys(context: Context) -> list[object]:
    """List the partitions that started the run. None stands for an event that names no partition."""
    if own_key := context["dag_run"].partition_key:
        return [own_key]
    events = [event for batch in context["triggering_asset_events"].values() for event in batch]
    # Airflow 3.2 gives a key to the run, but not to its events.
    return [getattr(event, "partition_key", None) or event.extra.get("partition") for event in events]


def partition_windows(key: str, length: Duration, zone: str, now: datetime) -> list[Window]:
    """List the windows that a partition lies in, except any that later partitions have yet to fill."""
    if time := _TIME.search(key):
        start, span = parse_moment(time[0], zone), length
    elif period := _PERIOD.search(re.sub(r"[A-Za-z_]+=", "", key)):
        year, month, day, hour = period.groups()
        start = parse_moment(f"{year}-{month:0>2}-{day or 1:0>2}T{hour or 0:0>2}:00", zone)
        span = Duration(1, "h" if hour else "d" if day else "mo")
    else:
        raise ConfigError(
            f"The partition {key!r} names no date. Use a key such as 2013-02-08 or date=2013-02-08/hour=6."
        )
    first = last_complete(start, length, zone).end
    # A time does not say how long its partition is. One that starts a window stands for all of it.
    end = shift(start, span if not time or start == first else Duration(1, "s"), 1, zone)
    windows = grid_windows(first, shift(end, length, 1, zone), length, zone)
    return [window for window in windows if window.start < end and window.end <= max(end, now)]
