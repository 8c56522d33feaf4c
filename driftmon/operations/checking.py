"""One run of a monitor: choose the window, score it, store it, correct the recent past and publish."""

import logging
import os
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from typing import Any

from driftmon.config import Monitor, as_monitor
from driftmon.errors import ConfigError, DriftmonError, TransientError
from driftmon.operations.failures import deferred_failures
from driftmon.operations.publishing import publish, retire, withheld
from driftmon.operations.readiness import awaited, newest_ready
from driftmon.outputs import history
from driftmon.result import Result
from driftmon.windows import Window, parse_moment, shift, window_ending, windows_between

log = logging.getLogger("driftmon")

Config = str | os.PathLike[str] | Mapping[str, Any] | Monitor


def check(
    config: Config,
    at: str | date | datetime | None = None,
    progress: Callable[[int, int], None] | None = None,
    scored: Callable[[Result], None] | None = None,
) -> Result:
    """Check the window that ends at `at`, or the last complete one. Store and publish it as the config says.

    `scored` gets the result before anything is written, so that a failure to publish does not hide the verdict.
    """
    from driftmon.pipeline import score_window

    monitor = as_monitor(config)
    if not monitor.enabled:
        retire(monitor)
    result = score_window(monitor, _chosen_window(monitor, at, datetime.now(UTC)), progress=progress)
    if scored:
        scored(result)
    checked_at = datetime.now(UTC)
    with deferred_failures() as attempt:
        with attempt():  # a verdict that cannot be stored must still reach whoever is on call
            record(monitor, result, checked_at)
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


def record(monitor: Monitor, result: Result, checked_at: datetime, *, complete: bool = False) -> None:
    """Store the result, and rescore the `lookback` windows before it whose files have changed."""
    if withheld(monitor, result, checked_at, complete):
        return
    history.store(monitor, result, checked_at)
    if not (monitor.lookback and monitor.window and result.start):
        return
    stored = {entry.end: entry for entry in history.entries(history.folder(monitor))}
    start = shift(result.start, monitor.window, -monitor.lookback, monitor.timezone)
    for window in windows_between(start, result.start, monitor.window, monitor.timezone):
        if window.end >= min(stored):  # a gap is filled, but not the time before the monitor's first window
            try:
                _correct(monitor, window, stored.get(window.end), checked_at)
            except DriftmonError as error:  # an old window's trouble must not keep today's verdict from anyone
                log.warning("The window ending %s could not be rescored: %s", window.end.isoformat(), error)


def _correct(monitor: Monitor, window: Window, entry: history.Entry | None, checked_at: datetime) -> None:
    from driftmon.pipeline import score_window
    from driftmon.planning.inputs import live_source

    if entry and entry.read().fingerprints.get("live") == live_source(monitor, window).fingerprint([window]):
        return
    result = score_window(monitor, window)
    history.store(monitor, result, checked_at)
    log.info("Rescored the window ending %s on its present files: %s.", window.end.isoformat(), result.status)
