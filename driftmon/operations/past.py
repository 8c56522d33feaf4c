"""Past results as OpenMetrics, so that a new dashboard starts with a past."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from driftmon.config import Monitor
from driftmon.errors import ConfigError, DataError
from driftmon.operations.schedule import due
from driftmon.outputs import history
from driftmon.outputs.metrics import Sample, Times, openmetrics, result_samples
from driftmon.result import Result
from driftmon.windows import windows_between

log = logging.getLogger("driftmon")

# Prometheus keeps up to three hours of samples in its head block and write-ahead log, and then writes the oldest two
# as a block that starts on an even hour (UTC). On a restart it replays only the samples that are newer than the end of
# its newest block, so a backfilled block that ends inside the head's span erases every job's samples before that end.
HEAD_SPAN = timedelta(hours=3)
BLOCK_SPAN = timedelta(hours=2)


def backfill_limit(now: datetime) -> datetime:
    """Return the time before which samples are safe to backfill.

    Rounding down to the start of a block keeps it safe when Prometheus is up to two hours late in writing that block.
    """
    oldest_in_head = now - HEAD_SPAN
    return oldest_in_head - (oldest_in_head - datetime.fromtimestamp(0, UTC)) % BLOCK_SPAN


def history_metrics(monitor: Monitor, start: datetime | None, end: datetime | None) -> bytes:
    """Export the stored results whose windows lie between `start` and `end`."""
    stored = (entry for entry in history.entries(history.folder(monitor), end) if not start or entry.end > start)
    # Windows of different lengths may share an end, and a series takes one point at a time.
    results = {entry.end: entry.read() for entry in stored}
    chosen = [(moment, result) for moment, result in results.items() if not start or (result.start or moment) >= start]
    if not chosen:
        raise DataError(f"Monitor {monitor.name} has no stored result to export. Check `history`, or use --backtest.")
    return _past_metrics(monitor, chosen)


def backtest_metrics(monitor: Monitor, start: datetime, end: datetime, progress: Callable[[int, int], None]) -> bytes:
    """Score the finished windows between `start` and `end`, and export their results."""
    from driftmon.pipeline import backtest

    end = min(end, datetime.now(UTC))
    if not (windows := windows_between(start, end, monitor.window, monitor.timezone) if monitor.window else []):
        raise ConfigError(f"Monitor {monitor.name} has no finished window in that span. Widen it, or set time_column.")
    results = backtest(monitor, windows, progress=progress)
    return _past_metrics(monitor, list(zip((window.end for window in windows), results, strict=True)))


def _old_enough(results: Sequence[tuple[datetime, Result]]) -> list[tuple[datetime, Result]]:
    """Keep the results that are safe to backfill, and say how many were not."""
    limit = backfill_limit(datetime.now(UTC))
    kept = [(moment, result) for moment, result in results if moment < limit]
    why = (
        f"at or after {limit:%Y-%m-%d %H:%M} UTC. Backfilling so recent a time makes Prometheus drop other jobs' "
        "samples when it restarts. A window can be exported at most five hours after its end."
    )
    if not kept:
        raise DataError(f"There is nothing to export yet: every window ends {why}")
    if left_out := len(results) - len(kept):
        log.warning("Left out %d of %d windows, for ending %s", left_out, len(results), why)
    return kept


def _past_metrics(monitor: Monitor, results: Sequence[tuple[datetime, Result]]) -> bytes:
    """Give each series one point for each result, as if it had been checked at its window's end."""
    samples: list[Sample] = []
    for moment, result in _old_enough(results):
        own = result_samples(monitor, result, Times(moment, due(monitor, moment)))
        samples += [replace(sample, at=moment) for sample in own]
    return openmetrics(samples)
