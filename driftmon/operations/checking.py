"""One run of a monitor: choose the window, score it, store it, correct the recent past and publish."""

import os
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from typing import Any

from driftmon.config import Monitor, as_monitor
from driftmon.errors import ConfigError, TransientError
from driftmon.operations.failures import deferred_failures
from driftmon.operations.publishing import publish, retire
from driftmon.operations.readiness import awaited, newest_ready
from driftmon.result import Result
from driftmon.windows import Window, parse_moment, window_ending

Config = str | os.PathLike[str] | Mapping[str, Any] | Monitor


def check(
    config: Config,
    at: str | date | datetime | None = None,
    progress: Callable[[int, int], None] | None = None,
    scored: Callable[[Result], None] | None = None,
) -> Result:
    """Check the window that ends at `at`, or the last complete one. Store and publish it as the config says.

    `scored` gets the result even when storing or publishing it then fails.
    """
    from driftmon.operations.recording import measure_window, record

    monitor = as_monitor(config)
    if not monitor.enabled:
        retire(monitor)
    window = _chosen_window(monitor, at, datetime.now(UTC))
    with deferred_failures() as attempt:  # a verdict that cannot be stored must still reach whoever is on call
        result, checked_at = record(monitor, window, measure_window(monitor, window, progress), attempt)
        if scored:
            scored(result)
        publish(monitor, result, checked_at)
    return result


def window_at(monitor: Monitor, at: str | date | datetime) -> Window:
    if monitor.window is None:
        raise ConfigError(f"Monitor {monitor.name} has no windows to choose from. Set time_column, or leave out `at`.")
    return window_ending(parse_moment(at, monitor.timezone), monitor.window, monitor.timezone)


def _chosen_window(monitor: Monitor, at: str | date | datetime | None, now: datetime) -> Window | None:
    if at is None:
        return newest_ready(monitor, monitor.window, now) if monitor.window else None
    window = window_at(monitor, at)
    if reason := awaited(monitor, window, now, monitor.ready):
        raise TransientError(f"The window ending {window.end.isoformat()} is not ready: {reason}. Try again later.")
    return window
