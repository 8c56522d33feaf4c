"""Many monitors at once: loading them, their newest verdicts, and telling Prometheus which to expect."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from driftmon import storage
from driftmon.config import Export, Monitor, inspect_monitor, load_monitor, monitor_files
from driftmon.errors import ConfigError, DriftmonError
from driftmon.operations.failures import deferred_failures
from driftmon.operations.publishing import Connect, from_environment, publish_stored, retire
from driftmon.operations.schedule import due
from driftmon.outputs import history
from driftmon.outputs.incidents import Alert, alert_of, alerting_checks, open_incidents, sentence
from driftmon.outputs.metrics import Metric, Sample, exposition, monitor_labels
from driftmon.outputs.prometheus import Gateway
from driftmon.result import Incident, Result

log = logging.getLogger("driftmon")


@dataclass(frozen=True)
class Fleet:
    monitors: dict[Path, Monitor]
    broken: dict[Path, str]  # why the file does not load

    def refuse_broken(self) -> None:
        if self.broken:
            raise ConfigError("\n".join(self.broken.values()))


def load_fleet(paths: Iterable[str | os.PathLike[str]]) -> Fleet:
    """Load each file on its own, so that one bad file costs one monitor."""
    given = list(map(str, paths))
    if not (files := monitor_files(given)):
        raise ConfigError(f"There is no monitor in {', '.join(given)}. Name YAML files, or a folder of them.")
    fleet, owners = Fleet({}, {}), dict[str, Path]()
    for file in files:
        try:
            monitor = load_monitor(file)
        except DriftmonError as error:
            fleet.broken[file] = str(error)
            continue
        if (owner := owners.setdefault(monitor.name, file)) == file:
            fleet.monitors[file] = monitor
        else:
            fleet.broken[file] = f"{file}: the name {monitor.name} is taken by {owner}. Give each monitor its own."
    return fleet


@dataclass(frozen=True)
class Standing:
    """A monitor's newest verdict, or the reason that it has none."""

    monitor: str
    status: str  # the result's, or retired, unknown or error
    note: str = ""  # a line for each open incident, or for each reason that there is no verdict
    result: Result | None = None
    checked_at: datetime | None = None
    overdue: bool = False
    muted: int = 0  # how many of its alarms raise no alert

    @property
    def incidents(self) -> list[Incident]:
        return open_incidents(self.result) if self.result else []

    @property
    def alert(self) -> Alert | None:
        return alert_of(*self.incidents) if self.result else None

    def to_dict(self) -> dict[str, Any]:
        window = self.result and self.result.to_dict(plots=False)["window"]
        times = {"window": window, "checked_at": self.checked_at and self.checked_at.isoformat()}
        remarks = {"overdue": self.overdue, "muted": self.muted, "note": self.note}
        alerts = {"alert": self.alert, "incidents": [incident.to_dict() for incident in self.incidents]}
        return {"monitor": self.monitor, "status": self.status, **times, **remarks, **alerts}


def standings(fleet: Fleet, now: datetime) -> list[Standing]:
    """Return each monitor's standing: errors first, then monitors that page, then those with tickets, then the rest."""
    rows = [Standing(file.name, "error", problem) for file, problem in fleet.broken.items()]
    rows += [_standing(monitor, now) for monitor in fleet.monitors.values()]
    order = ("error", "page", "ticket", "critical", "no_data", "warning", "unknown", "ok", "retired")

    def rank(row: Standing) -> tuple[int, bool, str]:
        return order.index(row.alert if row.alert in ("page", "ticket") else row.status), not row.overdue, row.monitor

    return sorted(rows, key=rank)


def _standing(monitor: Monitor, now: datetime) -> Standing:
    if not monitor.enabled:
        return Standing(monitor.name, "retired")
    try:
        if not (stored := history.entries(history.folder(monitor))):
            return Standing(monitor.name, "unknown", "never checked" if monitor.history else "keeps no history")
        result, checked_at = stored[-1].read(), storage.modified(stored[-1].uri)
    except DriftmonError as error:
        return Standing(monitor.name, "error", str(error))
    note = "\n".join(f"{item.id}: {sentence(item)}" for item in open_incidents(result)) or result.reason or ""
    muted = sum(check.alarming for check in result.checks) - len(alerting_checks(result))
    muted += result.status == "no_data" and bool(result.event)
    return Standing(monitor.name, result.status, note, result, checked_at, now > due(monitor, checked_at), muted)


def publish_fleet(fleet: Fleet) -> None:
    attempt_all([*(partial(publish_stored, monitor) for monitor in fleet.monitors.values()), fleet.refuse_broken])


def export_expected(fleet: Fleet, inventory: str, connect: Connect = from_environment) -> None:
    """Tell every gateway and textfile folder which monitors should report there, and retire the disabled ones.

    A broken file is listed everywhere, since where it exports to may be the broken part. It then fails the run.
    """
    if not re.fullmatch(r"[\w-]{1,100}", inventory, re.ASCII):
        raise ConfigError(f"{inventory!r} can't name an inventory. Use up to 100 letters, digits, '_' and '-'.")
    own = {"inventory": inventory}
    common = [Sample(Metric.INVENTORY_TIMESTAMP_SECONDS, own, datetime.now(UTC).timestamp())]
    common += [Sample(Metric.EXPECTED, own | {"monitor": name}, 0) for name in {file.name for file in fleet.broken}]
    folders: dict[Path, list[Sample]] = defaultdict(lambda: list(common))
    routes: dict[Gateway, list[Sample]] = defaultdict(list)
    # URLs and connections that differ may lead to one gateway, where each push would replace the last.
    servers: dict[bytes, list[Gateway]] = defaultdict(list)

    def enter(export: Export, expected: list[Sample]) -> None:
        if export.textfile:
            folders[Path(export.textfile).parent.resolve()] += expected
        if export.pushgateway:
            routes[connect(export.pushgateway)] += expected

    def identify(route: Gateway) -> None:
        servers[route.identity()].append(route)

    def steps() -> Iterator[Callable[[], None]]:
        for monitor in fleet.monitors.values():
            if monitor.enabled:
                yield partial(enter, monitor.export, [Sample(Metric.EXPECTED, own | monitor_labels(monitor), 1)])
            else:
                yield from (partial(enter, monitor.export, []), partial(retire, monitor, connect))
        yield from (partial(enter, _readable_export(file), []) for file in fleet.broken)
        for folder, samples in folders.items():
            yield partial(storage.write_bytes, f"{folder}/driftmon_inventory_{inventory}.prom", exposition(samples))
        yield from (partial(identify, route) for route in routes)
        for alike in servers.values():
            text = exposition([*common, *(sample for route in alike for sample in routes[route])])
            yield from (partial(route.push, "inventory", inventory, text) for route in alike)
        yield fleet.refuse_broken

    attempt_all(steps())
    log.info("Listed the expected monitors on %d gateways and in %d folders.", len(servers), len(folders))


def _readable_export(file: Path) -> Export:
    """Return the valid part of a broken file's `export`. If every file is broken, nothing else names the gateway."""
    with suppress(DriftmonError):
        if monitor := inspect_monitor(file).monitor:
            return monitor.export
    return Export.model_validate({})


def attempt_all(steps: Iterable[Callable[[], None]]) -> None:
    """Run every step, and then raise the errors of those that failed."""
    with deferred_failures() as attempt:
        for step in steps:
            with attempt():
                step()
