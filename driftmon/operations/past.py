"""Past results as OpenMetrics, so that a new dashboard starts with a past."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime

from driftmon.config import Monitor
from driftmon.errors import ConfigError, DataError
from driftmon.operations.paging import paging_checks
from driftmon.operations.schedule import due
from driftmon.outputs import history
from driftmon.outputs.metrics import Sample, Times, openmetrics, result_samples
from driftmon.result import Result
from driftmon.windows import windows_between


def history_metrics(monitor: Monitor, start: datetime | None, end: datetime | None) -> bytes:
    now = datetime.now(UTC)  # a window that was complete early ends after it
    end = min(end or now, now)
    stored = (entry for entry in history.entries(history.folder(monitor), end) if not start or entry.end > start)
    # Windows of different lengths may share an end, and a series takes one point at a time.
    results = {entry.end: entry.read() for entry in stored}
    chosen = [(moment, result) for moment, result in results.items() if not start or (result.start or moment) >= start]
    if not chosen:
        raise DataError(f"Monitor {monitor.name} has no stored result to export. Check `history`, or use --backtest.")
    return _past_metrics(monitor, chosen)


def backtest_metrics(monitor: Monitor, start: datetime, end: datetime, progress: Callable[[int, int], None]) -> bytes:
    from driftmon.monitor import backtest

    end = min(end, datetime.now(UTC))
    if not (windows := windows_between(start, end, monitor.window, monitor.timezone) if monitor.window else []):
        raise ConfigError(f"Monitor {monitor.name} has no finished window in that span. Widen it, or set time_column.")
    results = backtest(monitor, windows, progress=progress)
    return _past_metrics(monitor, zip((window.end for window in windows), results, strict=True))


def _past_metrics(monitor: Monitor, results: Iterable[tuple[datetime, Result]]) -> bytes:
    """One point a series for each result, at its moment, as if it had been checked then. Oldest first."""
    samples: list[Sample] = []
    recent: deque[Result] = deque(maxlen=monitor.alert_after)
    unwell_since = None
    for moment, result in results:
        recent.append(result)
        unwell_since = None if result.status == "ok" else unwell_since or result.start or moment
        times = Times(moment, due(monitor, moment), unwell_since)
        own = result_samples(monitor, result, paging_checks(monitor, list(recent)), times)
        samples += [replace(sample, at=moment) for sample in own]
    return openmetrics(samples)
