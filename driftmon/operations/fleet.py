"""Many monitors at once: loading them, their newest verdicts, and telling Prometheus which to expect."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from driftmon import storage
from driftmon.config import Monitor, load_monitor, monitor_files
from driftmon.errors import ConfigError, DriftmonError
from driftmon.operations.publishing import Connect, from_environment, publish_stored, retire
from driftmon.operations.schedule import due
from driftmon.outputs import history
from driftmon.outputs.metrics import Metric, Sample, exposition, monitor_labels
from driftmon.outputs.prometheus import Gateway
from driftmon.result import Result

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
    note: str = ""
    result: Result | None = None
    checked_at: datetime | None = None
    overdue: bool = False

    def to_dict(self) -> dict[str, Any]:
        window = self.result and self.result.to_dict(plots=False)["window"]
        times = {"window": window, "checked_at": self.checked_at and self.checked_at.isoformat()}
        return {"monitor": self.monitor, "status": self.status, **times, "overdue": self.overdue, "note": self.note}


def standings(fleet: Fleet, now: datetime) -> list[Standing]:
    """Worst first."""
    rows = [Standing(file.name, "error", problem) for file, problem in fleet.broken.items()]
    rows += [_standing(monitor, now) for monitor in fleet.monitors.values()]
    order = ("error", "critical", "no_data", "warning", "unknown", "ok", "retired")
    return sorted(rows, key=lambda row: (order.index(row.status), not row.overdue, row.monitor))


def _standing(monitor: Monitor, now: datetime) -> Standing:
    from driftmon.outputs.findings import causes

    if not monitor.enabled:
        return Standing(monitor.name, "retired")
    try:
        if not (stored := history.entries(history.folder(monitor))):
            return Standing(monitor.name, "unknown", "never checked" if monitor.history else "keeps no history")
        result, checked_at = stored[-1].read(), storage.modified(stored[-1].uri)
    except DriftmonError as error:
        return Standing(monitor.name, "error", str(error))
    return Standing(monitor.name, result.status, causes(result), result, checked_at, now > due(monitor, checked_at))


def publish_fleet(fleet: Fleet) -> None:
    attempt_all([*(partial(publish_stored, monitor) for monitor in fleet.monitors.values()), fleet.refuse_broken])


def export_expected(fleet: Fleet, inventory: str, connect: Connect = from_environment) -> None:
    """Tell every gateway and textfile folder which monitors should report there, and retire the disabled ones.

    Where a broken file exports to can't be known, so it is listed everywhere.
    """
    if not re.fullmatch(r"[\w-]{1,100}", inventory, re.ASCII):
        raise ConfigError(f"{inventory!r} can't name an inventory. Use up to 100 letters, digits, '_' and '-'.")
    own = {"inventory": inventory}
    common = [Sample(Metric.INVENTORY_TIMESTAMP_SECONDS, own, datetime.now(UTC).timestamp())]
    common += [Sample(Metric.EXPECTED, own | {"monitor": name}, 0) for name in {file.name for file in fleet.broken}]
    folders: dict[Path, list[Sample]] = defaultdict(lambda: list(common))
    listed: dict[str, list[Sample]] = defaultdict(lambda: list(common))
    gateways: dict[str, Gateway] = {}  # by address, since a URL and a connection may name the same one

    def enter(monitor: Monitor) -> None:
        expected = [Sample(Metric.EXPECTED, own | monitor_labels(monitor), 1)] if monitor.enabled else []
        if monitor.export.textfile:
            folders[Path(monitor.export.textfile).parent] += expected
        if monitor.export.pushgateway:
            gateway = connect(monitor.export.pushgateway)
            gateways[gateway.url] = gateway
            listed[gateway.url] += expected
        if not monitor.enabled:
            retire(monitor, connect)

    def steps() -> Iterator[Callable[[], None]]:
        yield from (partial(enter, monitor) for monitor in fleet.monitors.values())
        for folder, samples in folders.items():
            yield partial(storage.write_bytes, f"{folder}/driftmon_inventory_{inventory}.prom", exposition(samples))
        for url, samples in listed.items():
            yield partial(gateways[url].push, "inventory", inventory, exposition(samples))

    attempt_all(steps())
    log.info("Listed the expected monitors on %d gateways and in %d folders.", len(listed), len(folders))


def attempt_all(steps: Iterable[Callable[[], None]]) -> None:
    """Run every step, and only then fail for those that did."""
    failures: list[DriftmonError] = []
    for step in steps:
        try:
            step()
        except DriftmonError as error:
            failures.append(error)
    if failures:
        raise type(failures[0])("\n".join(dict.fromkeys(map(str, failures))))
