"""Sending a result to where the config says, unless a newer window is already there."""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from driftmon import storage
from driftmon.config import Monitor, Pushgateway
from driftmon.errors import ConfigError, DataError, DriftmonError
from driftmon.operations.failures import Attempt, deferred_failures
from driftmon.operations.paging import paging_checks
from driftmon.operations.readiness import marked
from driftmon.operations.schedule import due
from driftmon.outputs import history
from driftmon.outputs.metrics import Metric, Times, exposition, read_gauge, result_samples
from driftmon.outputs.prometheus import Gateway, locked_textfile
from driftmon.result import Check, Result
from driftmon.windows import Window

log = logging.getLogger("driftmon")

UNWELL_WINDOWS = 100  # how far back the start of a bad spell is looked for
CLOCK_SKEW = timedelta(minutes=1)  # how far a worker's clock may lag the scheduler's

Connect = Callable[[Pushgateway], Gateway]


def from_environment(settings: Pushgateway) -> Gateway:
    if settings.url is None:
        raise ConfigError(
            f"Only Airflow can read the connection {settings.connection}. Add export.pushgateway.url for the command."
        )
    return Gateway.from_environment(settings.url)


def withheld(monitor: Monitor, result: Result, checked_at: datetime, complete: bool) -> str | None:
    """Why this result is neither stored nor published, if it isn't. `complete` is the word of the data's producer."""
    if not monitor.enabled:
        return "the monitor has `enabled: false`"
    if not (result.start and result.end):
        return None
    # Such a window would page for its missing rows, and as the newest it would keep the real ones out.
    if result.start > checked_at:
        return "its window has not begun"
    ended = result.end - checked_at <= min(CLOCK_SKEW, (result.end - result.start) / 10)
    return (
        None if ended or complete or marked(monitor, Window(result.start, result.end)) else "its window has not ended"
    )


def publish(
    monitor: Monitor,
    result: Result,
    checked_at: datetime,
    connect: Connect = from_environment,
    *,
    complete: bool = False,
) -> list[Check] | None:
    """Publish a result. Return the checks that page, or None when a newer window is already published.

    When the history or one destination fails, what is known goes to the other destinations before the error is raised.
    """
    if reason := withheld(monitor, result, checked_at, complete):
        log.warning("Not stored or published: %s.", reason)
        return None
    with deferred_failures() as attempt:
        if newer := _newer_windows(monitor, result, attempt):
            log.info("Not published: the history holds a newer window.")
            if newer < monitor.alert_after:
                log.info("This window counts towards `alert_after`, so the newest is published again.")
                publish_stored(monitor, connect)
            return None
        paging = [check for check in result.checks if check.alarming and check.pages]  # if windows cannot be counted
        with attempt():
            paging = paging_checks(monitor, _leading_to(monitor, result))
        if not _export(monitor, result, paging, checked_at, connect, attempt):
            log.info("Not published: the metrics are of a newer window.")
            return None
        if monitor.export.report:
            with attempt():
                write_report(monitor, result, monitor.export.report)
        # A gateway can't compare and swap: a run that finished meanwhile may just have been overwritten.
        if _newer_windows(monitor, result, attempt):
            publish_stored(monitor, connect)
            return None
    return paging


def _newer_windows(monitor: Monitor, result: Result, attempt: Attempt) -> int:
    """Count the stored windows that end after this one. A history that cannot be listed shows none."""
    stored = []
    with attempt():
        stored = history.entries(history.folder(monitor))
    return sum(entry.end > result.end for entry in stored) if result.end else 0


def _leading_to(monitor: Monitor, result: Result) -> list[Result]:
    """The stored results that paging needs, and this one in the place of its own."""
    if monitor.alert_after == 1:
        return [result]
    stored = history.recent(monitor, result.end, monitor.alert_after)
    if not stored or stored[-1].end != result.end:  # counting what can't be seen would mute drift for ever
        raise ConfigError(
            f"`alert_after` counts the windows in {monitor.history}, and this one is not there. "
            "Put `history` where every worker can read it, such as on an object store."
        )
    return [*stored[:-1], result]


def _unwell_since(monitor: Monitor, result: Result) -> datetime | None:
    since = None
    for entry in reversed(history.entries(history.folder(monitor), result.end)[-UNWELL_WINDOWS:]):
        if (stored := entry.read()).status == "ok":
            break
        since = stored.start or entry.end
    return since


def _export(
    monitor: Monitor, result: Result, paging: list[Check], checked_at: datetime, connect: Connect, attempt: Attempt
) -> bool:
    """Write the textfile and push to the gateway. Return False when one of them holds a newer window."""
    textfile, pushgateway = monitor.export.textfile, monitor.export.pushgateway
    if not (textfile or pushgateway):
        return True
    unwell_since, link = None, monitor.report_url
    with attempt():
        unwell_since = _unwell_since(monitor, result)
    with attempt():
        link = link or history.report_url(monitor, result.end)
    times = Times(checked_at, due(monitor, checked_at), unwell_since)
    text = exposition(result_samples(monitor.model_copy(update={"report_url": link}), result, paging, times))
    with attempt():
        if textfile and not _write_textfile(monitor, result, text, textfile):
            return False
    with attempt():
        if pushgateway and not _push(monitor, result, text, pushgateway, connect):
            return False
    return True


def _holds_newer(exposed: bytes, monitor: Monitor, result: Result) -> bool:
    ends = read_gauge(exposed, Metric.WINDOW_END_TIMESTAMP_SECONDS)
    return result.end is not None and ends.get(monitor.name, float("-inf")) > result.end.timestamp()


def _write_textfile(monitor: Monitor, result: Result, text: bytes, path: str) -> bool:
    with locked_textfile(path) as current:
        if other := _other_owner(monitor, current):
            raise ConfigError(
                f"{path} holds the metrics of monitor {other}. Give {monitor.name} an export.textfile of its own, "
                "or, if the monitor was renamed, move the file out of the folder."
            )
        if _holds_newer(current, monitor, result):
            return False
        storage.write_bytes(path, text)
    log.info("Wrote the metrics of %s to %s.", monitor.name, path)
    return True


def _push(monitor: Monitor, result: Result, text: bytes, settings: Pushgateway, connect: Connect) -> bool:
    try:
        gateway = connect(settings)
        if _holds_newer(gateway.read(), monitor, result):
            return False
        gateway.push("monitor", monitor.name, text)
    except DriftmonError as error:
        sender = "`driftmon publish`" if settings.url else "Airflow's `publish` task"
        remedy = f" Then {sender} can send a stored result again." if monitor.history else ""
        raise type(error)(f"{error}{remedy}") from None
    log.info("Pushed the metrics of %s to %s.", monitor.name, gateway.url)
    return True


def _other_owner(monitor: Monitor, exposed: bytes) -> str | None:
    return min(read_gauge(exposed, Metric.MONITOR_STATUS).keys() - {monitor.name}, default=None)


def write_report(monitor: Monitor, result: Result, uri: str, paging: Sequence[Check] | None = None) -> None:
    """Write a window's report, with trends from the stored windows that can be read. Then fail for any other."""
    from driftmon.outputs.report import render_report

    past = []
    with deferred_failures() as attempt:
        with attempt():
            for entry in history.entries(history.folder(monitor), result.end)[-history.TREND_WINDOWS :]:
                with attempt():
                    past.append(entry.read())
        # What Airflow hands on has no plots, and the stored copy does.
        stored = past and (past[-1].end, past[-1].fingerprints) == (result.end, result.fingerprints)
        storage.write_bytes(uri, render_report(past[-1] if stored else result, past, paging).encode())
        log.info("Wrote the report to %s", uri)


def publish_stored(monitor: Monitor, connect: Connect = from_environment) -> None:
    """Publish the newest stored result again. It keeps its own time, so a monitor that stopped still shows."""
    if not monitor.enabled:
        return retire(monitor, connect)
    if monitor.history is None:
        raise ConfigError(f"Monitor {monitor.name} stores no results to publish. Set `history`.")
    if not (stored := history.entries(history.folder(monitor))):
        raise DataError(f"{monitor.history} holds no result of monitor {monitor.name}. Run `driftmon check` first.")
    publish(monitor, stored[-1].read(), storage.modified(stored[-1].uri), connect, complete=True)
    return None


def retire(monitor: Monitor, connect: Connect = from_environment) -> None:
    """Remove a monitor's metrics. Its history stays."""
    if (textfile := monitor.export.textfile) and storage.exists(textfile):
        with locked_textfile(textfile) as current:
            if not _other_owner(monitor, current):  # its successor may have taken the file over
                storage.delete(textfile)
                log.info("Removed the metrics of %s from %s.", monitor.name, textfile)
    if monitor.export.pushgateway:
        gateway = connect(monitor.export.pushgateway)
        gateway.delete("monitor", monitor.name)
        log.info("Removed any metrics of %s from %s.", monitor.name, gateway.url)
    log.info("Monitor %s is retired.", monitor.name)
