"""Judging a window in the light of the monitor's history, storing it, and correcting the recent past."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from driftmon import pipeline
from driftmon.alerting.locating import subjects, unlocated
from driftmon.alerting.state import State
from driftmon.config import Monitor
from driftmon.errors import DataError, DriftmonError
from driftmon.measuring.measurement import Measurement
from driftmon.operations.failures import Attempt
from driftmon.operations.ledger import Ledger, window_order
from driftmon.operations.publishing import withheld
from driftmon.outputs import history
from driftmon.planning.inputs import live_fingerprint, window_labels
from driftmon.planning.model import open_labels
from driftmon.planning.plan import Context, plan_windows
from driftmon.result import Incident, Result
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
            before = _stored_result(monitor, name)
            result = _store(ledger, name, measurement)
            _tell_late(ledger, {name: before} if before else {})
            if window and (monitor.lookback or monitor.model) and _correct_before(ledger, window):
                result = ledger.settle(name)[name]
    return result or pipeline.judge_and_locate(state, measurement)[0], checked_at


def _store(ledger: Ledger, name: str, measurement: Measurement) -> Result:
    measurement = pipeline.located(measurement, ledger.judge(ledger.state_before(name), measurement)[0])
    ledger.store(name, "measured", measurement)
    results = ledger.settle(name, checked=True)
    return {**results, **_locate_after(ledger, name, results)}[name]


def _tell_late(ledger: Ledger, corrected: Mapping[str, Result | None]) -> None:
    """Tell, in the newest window, of the faults that corrections have found and that are over by now.

    `corrected` has each corrected window's earlier result, if it had one.
    """
    newest = ledger.entries()[-1].window if corrected else ""
    if not (older := [name for name in corrected if name != newest]):
        return
    results = ledger.settle(min(older, key=window_order))
    if newest not in results:
        return
    still_open = {own.id for own in results[newest].incidents if own.state != "resolved"}
    for name in older:
        before, result = corrected[name], results[name]
        known = {_cause(own) for own in (before.incidents if before else ()) if own.alerting}
        found = [own for own in result.incidents if own.alerting and own.state == "new" and own.id not in still_open]
        for incident in (own for own in found if _cause(own) not in known):
            summary = f"Found late, in the window from {result.start:%Y-%m-%d %H:%M}. {incident.summary}"
            told = replace(incident, severity="ticket", summary=summary, checks=())
            ledger.store(newest, f"late-{incident.id}", told)
            ledger.settle(newest)


def _cause(incident: Incident) -> tuple[str, tuple[str, ...]]:
    return incident.kind, () if incident.kind == "performance" else incident.features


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
    """Rescore the recent windows whose files or labels have changed. Says if there were any.

    Those are the `lookback` windows, which are also checked if they never were, and those whose labels may still come.
    """
    monitor, corrected, tables = ledger.monitor, dict[str, Result | None](), Tables()
    assert monitor.window
    waiting = -(-monitor.model.target.within.seconds // monitor.window.seconds) if monitor.model else 0
    labels = open_labels(monitor.model, tables) if monitor.model else None
    first = min(entry.end for entry in history.entries(history.folder(monitor)))
    start = shift(newest.start, monitor.window, -max(monitor.lookback, waiting), monitor.timezone)
    filled = shift(newest.start, monitor.window, -monitor.lookback, monitor.timezone)
    for window in windows_between(start, newest.start, monitor.window, monitor.timezone):
        if window.end < first:  # a gap is filled, but not the time before the monitor's first window
            continue
        name = history.window_name(window, window.end)
        try:
            if not (stored := _stored_result(monitor, name)) and window.start < filled:
                continue
            now = {"live": live_fingerprint(monitor, window, tables)}
            now |= {} if isinstance(labels, str) else window_labels(monitor, window, labels, tables)
            if stored and now.items() <= stored.fingerprints.items():
                continue
            if stored and isinstance(labels, str):  # it would lose the labels that it has
                raise DataError(labels)
            measurement = measure_window(monitor, window)(ledger.state_before(name).memory.context)
            if (earlier := ledger.measurement(name)) and earlier.has_rows_of(measurement):
                # In another order, the same rows would give another sample, which could flip a close verdict.
                stamps = measurement.blank.fingerprints.items()
                files = {key: own for key, own in stamps if key.startswith(("live", "labels"))}
                measurement = replace(
                    earlier, blank=replace(earlier.blank, fingerprints={**earlier.blank.fingerprints, **files})
                )
            status, corrected[name] = _store(ledger, name, measurement).status, stored
            log.info("Rescored the window ending %s on its present files: %s.", window.end.isoformat(), status)
        except DriftmonError as error:  # an old window's trouble must not keep today's verdict from anyone
            log.warning("The window ending %s could not be rescored: %s", window.end.isoformat(), error)
    _tell_late(ledger, corrected)
    return bool(corrected)


def _stored_result(monitor: Monitor, name: str) -> Result | None:
    """Return a window's stored result, or None if there is none that can be read."""
    try:
        return history.read(history.document(monitor, name))
    except DataError:
        return None
