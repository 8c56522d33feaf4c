"""Judging a window in the light of the monitor's history, storing it, and correcting the recent past."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from driftmon import pipeline
from driftmon.alerting.locating import subjects, unlocated
from driftmon.alerting.results import judge
from driftmon.alerting.state import State
from driftmon.config import Monitor
from driftmon.errors import DataError, DriftmonError
from driftmon.measuring.measurement import Measurement
from driftmon.operations.failures import Attempt
from driftmon.operations.ledger import Ledger, window_order
from driftmon.operations.publishing import withheld
from driftmon.outputs import history
from driftmon.planning.inputs import live_fingerprint
from driftmon.planning.plan import Context, plan_windows
from driftmon.result import Result
from driftmon.sources import Tables
from driftmon.windows import Window, shift, windows_between
from driftmon.workers import Progress

log = logging.getLogger("driftmon")

Measure = Callable[[Context | None], Measurement]  # given the context of the window before


def measure_window(monitor: Monitor, window: Window | None, progress: Progress | None = None) -> Measure:
    return lambda known: next(
        pipeline.measure(plan_windows(monitor, [window] if window else []), progress, known=known)
    )


def record(
    monitor: Monitor, window: Window | None, measure: Measure, attempt: Attempt, *, complete: bool = False
) -> tuple[Result, datetime]:
    """Measure, judge and store a window. Returns its result and the time of the check.

    A history that cannot be read or written fails inside `attempt`, so that there is still a verdict to publish.
    """
    ledger, state, started = Ledger(monitor) if monitor.history else None, State(), datetime.now(UTC)
    name = history.window_name(window, started)
    if ledger:
        with attempt():
            state = ledger.state_before(name)
    measurement = replace(measure(state.memory.context), checked_at=started if ledger and not window else None)
    result, checked_at = None, datetime.now(UTC) if window else started
    if ledger and not withheld(monitor, measurement.blank, checked_at, complete):
        with attempt():
            result = _store(ledger, name, measurement, late=False)
            if window and monitor.lookback and _correct_before(ledger, window):
                result = ledger.settle(name)[name]
    return result or pipeline.judge_and_locate(state, measurement)[0], checked_at


def _store(ledger: Ledger, name: str, measurement: Measurement, *, late: bool) -> Result:
    """Store a window. If it is a correction that finds a fault which is over by now, tell that in the newest window."""
    newest = max([name, *(entry.window for entry in ledger.entries())], key=window_order)
    before = _stored_result(ledger.monitor, name) if newest != name else None
    measurement = pipeline.located(measurement, judge(ledger.state_before(name), measurement)[0])
    ledger.store(name, "measured", measurement)
    results = ledger.settle(name, checked=True)
    results |= _locate_after(ledger, name, results)
    result = results[name]
    if newest == name or newest not in results or not (late or before):
        return result
    known = {(own.kind, own.features) for own in (before.incidents if before else ()) if own.alerting}
    still_open = {own.id for own in results[newest].incidents if own.state != "resolved"}
    found = [own for own in result.incidents if own.alerting and own.state == "new" and own.id not in still_open]
    for incident in (own for own in found if (own.kind, own.features) not in known):
        summary = f"Found late, in the window from {result.start:%Y-%m-%d %H:%M}. {incident.summary}"
        ledger.store(newest, f"late-{incident.id}", replace(incident, severity="ticket", summary=summary, checks=()))
        ledger.settle(newest)
    return result


def _locate_after(ledger: Ledger, name: str, results: Mapping[str, Result]) -> Mapping[str, Result]:
    """Locate the incidents that later windows have only now that this one is known. Returns the results that change.

    Their rows must be read again, so it is done only where the files are still those that were checked.
    """
    changed: list[str] = []
    for later, result in results.items():
        stored = ledger.measurement(later) if later != name and any(map(subjects, result.incidents)) else None
        if result.start and result.end and stored and stored.parts and unlocated(stored, result):
            try:
                again = measure_window(ledger.monitor, Window(result.start, result.end))(stored.parts[-1].context)
            except DriftmonError as error:  # the incident is told all the same, without its slice
                log.warning("The window ending %s could not be searched: %s", result.end.isoformat(), error)
                continue
            if again.blank.fingerprints.get("live") == result.fingerprints.get("live"):
                ledger.store(later, "measured", pipeline.located(replace(stored, samples=again.samples), result))
                changed.append(later)
    return ledger.settle(min(changed, key=window_order)) if changed else {}


def _correct_before(ledger: Ledger, newest: Window) -> bool:
    """Rescore the `lookback` windows whose files have changed, or that were never checked. Says if there were any."""
    monitor, corrected, tables = ledger.monitor, False, Tables()
    assert monitor.window
    first = min(entry.end for entry in history.entries(history.folder(monitor)))
    start = shift(newest.start, monitor.window, -monitor.lookback, monitor.timezone)
    for window in windows_between(start, newest.start, monitor.window, monitor.timezone):
        if window.end < first:  # a gap is filled, but not the time before the monitor's first window
            continue
        name = history.window_name(window, window.end)
        try:
            stored = _stored_result(monitor, name)
            if not stored or stored.fingerprints.get("live") != live_fingerprint(monitor, window, tables):
                measurement = measure_window(monitor, window)(ledger.state_before(name).memory.context)
                if (earlier := ledger.measurement(name)) and earlier.has_rows_of(measurement):
                    # In another order, the same rows would give another sample, which could flip a close verdict.
                    files = {key: own for key, own in measurement.blank.fingerprints.items() if key.startswith("live")}
                    measurement = replace(
                        earlier, blank=replace(earlier.blank, fingerprints={**earlier.blank.fingerprints, **files})
                    )
                status, corrected = _store(ledger, name, measurement, late=True).status, True
                log.info("Rescored the window ending %s on its present files: %s.", window.end.isoformat(), status)
        except DriftmonError as error:  # an old window's trouble must not keep today's verdict from anyone
            log.warning("The window ending %s could not be rescored: %s", window.end.isoformat(), error)
    return corrected


def _stored_result(monitor: Monitor, name: str) -> Result | None:
    """Return a window's stored result, or None if there is none that can be read."""
    try:
        return history.read(history.document(monitor, name))
    except DataError:
        return None
