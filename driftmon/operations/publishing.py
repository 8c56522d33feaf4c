"""Sending a result to where the config says, unless a newer window is already there."""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta

from driftmon import storage
from driftmon.config import Monitor, Pushgateway
from driftmon.errors import ConfigError, DataError, DriftmonError
from driftmon.operations.failures import Attempt, deferred_failures
from driftmon.operations.readiness import marked
from driftmon.operations.schedule import due
from driftmon.outputs import history
from driftmon.outputs.metrics import Metric, Times, exposition, read_gauge, result_samples, verdict_samples
from driftmon.outputs.prometheus import Gateway, locked_textfile
from driftmon.result import Result
from driftmon.windows import Window

log = logging.getLogger("driftmon")

CLOCK_SKEW = timedelta(minutes=1)  # how far a worker's clock may lag the scheduler's

Connect = Callable[[Pushgateway], Gateway]


def from_environment(settings: Pushgateway) -> Gateway:
    if settings.url is None:
        raise ConfigError(
            f"Only Airflow can read the connection {settings.connection}. Add export.pushgateway.url for the command."
        )
    return Gateway.from_environment(settings.url)


def withheld(monitor: Monitor, result: Result, checked_at: datetime, complete: bool) -> str | None:
    """Return why this result must be neither stored nor published, or None if it may be.

    `complete` means that the data's producer has declared the window whole, even if it has not ended by the clock.
    """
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
) -> bool:
    """Publish a result. Return False if it is withheld, or if a newer window is published in its place.

    When the history or one destination fails, what is known goes to the other destinations before the error is raised.
    """
    if reason := withheld(monitor, result, checked_at, complete):
        log.warning("Not stored or published: %s.", reason)
        return False
    with deferred_failures() as attempt:
        if not _superseded(monitor, result, attempt):
            if not _export(monitor, result, checked_at, connect, attempt):
                log.info("Not published: the metrics are of a newer window.")
                return False
            if monitor.export.report:
                with attempt():
                    write_report(monitor, result, monitor.export.report)
            # A gateway can't compare and swap: a run that finished meanwhile may just have been overwritten.
            if not _superseded(monitor, result, attempt):
                return True
        # An older window may also have changed the newest one's incidents.
        log.info("The history holds a newer window, which is published in this one's place.")
        publish_stored(monitor, connect)
    return False


def _superseded(monitor: Monitor, result: Result, attempt: Attempt) -> bool:
    """Whether the history holds a later window. One that cannot be listed is taken to hold none."""
    ends = []
    with attempt():
        ends = [entry.end for entry in history.entries(history.folder(monitor))]
        if monitor.alert_after > 1 and not (result.end in ends if result.end else ends):
            raise ConfigError(  # if each worker has a history of its own, drift is held back for ever
                f"`alert_after` counts the windows in {monitor.history}, and this one is not there. "
                "Put `history` where every worker can read it, such as on an object store."
            )
    return bool(result.end and ends and max(ends) > result.end)


def _export(monitor: Monitor, result: Result, checked_at: datetime, connect: Connect, attempt: Attempt) -> bool:
    """Write the textfile and push to the gateway. Return False when one of them holds a newer window."""
    textfile, pushgateway = monitor.export.textfile, monitor.export.pushgateway
    if not (textfile or pushgateway):
        return True
    link, times = monitor.report_url, Times(checked_at, due(monitor, checked_at))
    with attempt():
        link = link or history.report_url(monitor, result.end)
    linked = monitor.model_copy(update={"report_url": link})
    samples = verdict_samples(linked, result, times)
    with attempt():  # too many series must not cost the alerts
        samples = result_samples(linked, result, times)
    text = exposition(samples)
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


def write_report(monitor: Monitor, result: Result, uri: str) -> None:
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
        storage.write_bytes(uri, render_report(past[-1] if stored else result, past).encode())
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
