"""Writing out the rows behind an incident. Nothing else in driftmon lets a live row leave."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from textwrap import shorten

import numpy as np

from driftmon import pipeline, storage
from driftmon.columns import Ints
from driftmon.config import Monitor
from driftmon.errors import ConfigError, DataError
from driftmon.explain.conditions import Condition
from driftmon.explain.locations import meets
from driftmon.outputs import history
from driftmon.planning import periods
from driftmon.planning.inputs import live_fingerprint, open_live
from driftmon.result import Incident, Result
from driftmon.sources import Chunk, Source, Tables
from driftmon.sources.export import to_parquet
from driftmon.summaries.profile import present
from driftmon.windows import Window, micros, shift

log = logging.getLogger("driftmon")

CHUNK_ROWS = 250_000


@dataclass(frozen=True)
class Occurrence:
    """An incident, as one window's result tells it."""

    result: Result
    incident: Incident

    @property
    def window(self) -> Window | None:
        return Window(self.result.start, self.result.end) if self.result.start and self.result.end else None

    @property
    def conditions(self) -> list[Condition]:
        where = self.incident.slice["where"] if self.incident.slice else {}
        return [
            Condition(name, tuple(own)) if isinstance(own, list) else Condition(name, (), own["min"], own["max"])
            for name, own in where.items()
        ]

    @property
    def emptied(self) -> list[str]:
        """The columns whose empty values are the fault, if that is what the incident is about."""
        checks = self.incident.checks
        gaps = {own.key for own in self.result.checks if own.kind == "missing" or own.details.get("test") == "empty"}
        return [key[1] for key in checks if key[1] and key in gaps and checks[0] in gaps]


def occurrences(monitor: Monitor, name: str, window: Window | None = None) -> list[Occurrence]:
    """Find an incident in each window where it alarmed, or in the one given.

    Where the history has no such window, the one that the id names is checked now, as if it were the monitor's first.
    """
    if not (found := re.fullmatch(r"(?:(\d{8}T\d{6}Z)|whole)-\d+", name)):
        raise ConfigError(
            f"{name!r} is no incident's id. Give one like 20130208T000000Z-1, from the alert or `status`."
        )
    try:
        opened = found[1] and datetime.fromisoformat(found[1])
    except ValueError:
        raise ConfigError(f"{name!r} does not begin with a time. Copy the id from the alert or `status`.") from None
    stored = [entry for entry in history.entries(history.folder(monitor)) if not opened or entry.end >= opened]
    if not monitor.window:  # the rows of earlier checks are gone
        stored = stored[-1:]
    results = list(_while_open((e.read() for e in stored if not window or e.end == window.end), name))
    if opened and monitor.window and not window:
        window = Window(opened, shift(opened, monitor.window, 1, monitor.timezone))
    seen = [result for result in results if not window or result.end == window.end]
    if not (seen or any(own.id == name for result in results for own in result.incidents)):
        results = seen = [pipeline.score_window(monitor, window)]
    told = [Occurrence(result, own) for result in results for own in result.incidents if own.id == name]
    # A correction tells a past window's incident again in the newest window, whose rows it is not about.
    if alarming := [
        own for own in told if own.incident.checks or (own.result.reason and own.incident.state != "resolved")
    ]:
        return alarming
    others = "; ".join(
        f"{own.id} ({shorten(own.summary, 80)})" for result in seen for own in result.incidents if own.checks
    )
    hint = f"That window has: {others}." if others else "Check the id with `driftmon status`, and any --at."
    raise ConfigError(f"Monitor {monitor.name} has no window in which {name} alarmed. {hint}")


def _while_open(results: Iterator[Result], name: str) -> Iterator[Result]:
    for result in results:
        yield result
        if any(own.id == name and own.state == "resolved" for own in result.incidents):
            return


def write_rows(monitor: Monitor, found: Sequence[Occurrence], out: str) -> int:
    """Write the live rows that each window's slice and onset pick out, with all their columns. Returns how many."""
    if out.lower().endswith((".csv", ".tsv", ".json", ".xlsx")):
        raise ConfigError(f"The rows are written as Parquet, which {out} would hide. End --out in .parquet.")
    tables, chunks = Tables(), list[tuple[Occurrence, Source, Chunk]]()
    for own in found:
        window = own.window
        if window and own.result.fingerprints.get("live") != live_fingerprint(monitor, window, tables):
            log.warning("The files of the window ending %s have changed since it was checked.", window.end.isoformat())
        parts = [(part.entry, [part.rows]) for part in periods.parts_of(monitor, window)] if window else []
        for entry, spans in parts or [(periods.reference_at(monitor, None), [])]:
            source = open_live(monitor, entry, spans, tables)
            chunks += [(own, source, chunk) for chunk in source.chunks(spans or None, CHUNK_ROWS)]
    _refuse_among_data(monitor, out, {file for _, source, _ in chunks for file in source.files})
    if not chunks:
        raise DataError(f"{found[0].incident.id} has no rows to write: its window is empty. Look upstream for them.")
    data, count = to_parquet(
        ((chunk, _chosen(own, source, chunk)) for own, source, chunk in chunks), [c for *_, c in chunks]
    )
    storage.write_bytes(out, data)
    return count


def _chosen(own: Occurrence, source: Source, chunk: Chunk) -> Ints:
    """Return the positions, in a chunk, of the rows behind the incident."""
    conditions, onset = own.conditions, own.incident.onset
    batch = chunk.open({*(condition.column for condition in conditions), *own.emptied})
    keep = np.ones(batch.rows, bool)
    for condition in conditions:
        keep &= meets(batch.read(condition.column, "categorical" if condition.labels else "numeric"), condition)
    if onset and batch.times is not None:
        keep &= batch.times >= micros(onset)
    if emptied := [name for name in own.emptied if name in source.fields]:
        keep &= np.any([~present(batch.read(name, source.fields[name].kinds[0])) for name in emptied], axis=0)
    return batch.select(np.arange(chunk.rows))[keep]


def _refuse_among_data(monitor: Monitor, out: str, files: set[str]) -> None:
    """Refuse a path that would replace the monitor's data, or be read as more of it."""
    target = storage.absolute(out)
    paths = [monitor.live.path, *(path for entry in monitor.references for path in (entry.path, entry.stored) if path)]
    for path in map(storage.absolute, paths):
        pattern = re.sub(r"%\w", "*", path).rstrip("/")
        if target in files or target == path or any(fnmatchcase(target, own) for own in (pattern, f"{pattern}/*")):
            raise ConfigError(f"{out} lies in the monitor's own data, {path}. Choose another --out.")
