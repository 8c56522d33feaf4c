"""Opening a monitor's tables and stored references, which reads their listings and footers."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256

import numpy as np

from driftmon.columns import Field
from driftmon.config import Monitor, Reference, Where, nearest
from driftmon.errors import ConfigError
from driftmon.performance.labels import LabelTable
from driftmon.performance.rows import ModelColumns
from driftmon.planning import periods
from driftmon.planning.model import find_classes, labels_fingerprint, live_columns, open_labels
from driftmon.planning.periods import ReferencePeriod
from driftmon.planning.stored import StoredReference, load_reference, refuse_as_table
from driftmon.sources import Snapshot, Source, Table, Tables, open_source
from driftmon.windows import Window, from_micros
from driftmon.workers import usable_cpus

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReferenceData:
    """One entry of a monitor's `reference`, opened. It has a table, a stored reference, or both."""

    monitor: Monitor
    entry: Reference
    table: Source | None
    stored: StoredReference | None
    fixed: ReferencePeriod | None
    tables: Tables  # of the whole run

    def periods_for(self, window: Window | None, live: Source) -> tuple[ReferencePeriod, ...]:
        """Return the periods that a live window is compared with, the main one first, without its own rows."""

        def period(style: periods.Style) -> ReferencePeriod:
            if style == "stored":
                return ReferencePeriod(style)
            if window and style != "fixed":
                return periods.moving_period(self.monitor, self.entry, style, window)
            assert self.fixed
            overlaps = window and any(periods.overlap(span, window) for span in self.fixed.spans or ())
            return periods.without(self.fixed, [window]) if window and overlaps and self.shares(live) else self.fixed

        return tuple(map(period, periods.styles(self.entry)))

    def shares(self, live: Source) -> bool:
        """Say whether a row of the reference's table may also be a row of the live table."""
        same_files = self.entry.path == self.monitor.live.path or bool(self.table and self.table.files & live.files)
        return same_files and not periods.disjoint(self.entry.where, live_where(self.monitor, self.entry))

    def fields(self, main: ReferencePeriod | None) -> Mapping[str, Field]:
        """Return the reference's columns in its main period, each with the type that most of its rows have."""
        if self.stored:
            return self.stored.columns
        assert self.table
        if main is None:
            return self.table.fields
        fields = self.table.usual_fields_in(main.spans)
        if main.style == "fixed":
            return fields
        new = [name for name, windows in absences(self.table, main).items() if 2 * len(windows) > len(main.windows)]
        return {**fields, **{name: replace(fields[name], skip="missing from most of the reference") for name in new}}

    @property
    def roles(self) -> dict[str, str]:
        """The columns that choose the rows, each with the reason why it is no feature."""
        filters = [
            *self.entry.where,
            *live_where(self.monitor, self.entry),
            *(self.stored.where if self.stored else ()),
        ]
        time = {self.monitor.time_column: "the time column"} if self.monitor.time_column else {}
        return dict.fromkeys(filters, "used in `where`") | time

    @cached_property
    def labels(self) -> LabelTable | str | None:
        """The labels' own table if they have one, or why it cannot be read."""
        return open_labels(self.monitor.model, self.tables) if self.monitor.model else None

    @cached_property
    def model(self) -> ModelColumns | None:
        """How the model's outputs and labels are read from the live table."""
        if not (model := self.monitor.model):
            return None
        if self.stored:
            return live_columns(model, self.stored.classes_of(model), self.labels)
        assert self.table
        classes = find_classes(model, self.table, self.fixed.spans if self.fixed else None, self.labels)
        return live_columns(model, classes, self.labels)

    def fingerprint(self) -> str:
        """Return a hash that changes with the config's entry or the fixed data, but not as a moving period moves."""
        if self.stored:
            return self.stored.fingerprint
        files = self.table.fingerprint(self.fixed.spans) if self.table and self.fixed else ""
        return fingerprint(self.entry.model_dump_json() + files)


def open_live(monitor: Monitor, entry: Reference, windows: Sequence[Window], tables: Tables) -> Source:
    """Open the live table for these windows, or whole if there are none, with the entry's `live_where` applied."""
    within = [periods.hull(windows)] if windows else None
    source = open_path(monitor, tables.open(monitor.live.path), live_where(monitor, entry), within)
    _require_time(monitor, source, "live")
    return source


def live_source(monitor: Monitor, window: Window) -> Source:
    """Open the live table for one window."""
    return open_live(monitor, periods.reference_at(monitor, window.start), [window], Tables())


def live_fingerprint(monitor: Monitor, window: Window, tables: Tables) -> str:
    """Return a hash that changes with the window's live files."""
    parts = [
        open_live(monitor, part.entry, [window], tables).fingerprint([part.rows])
        for part in periods.parts_of(monitor, window)
    ]
    return parts[0] if len(parts) == 1 else fingerprint("".join(parts))


def window_labels(monitor: Monitor, window: Window, labels: LabelTable | str | None, tables: Tables) -> dict[str, str]:
    """Return the fingerprint of a window's labels, if they have a table of their own."""
    parts = periods.parts_of(monitor, window)
    return labels_fingerprint(labels, ((open_live(monitor, own.entry, [window], tables), [own.rows]) for own in parts))


def open_reference(monitor: Monitor, entry: Reference, windows: Sequence[Window], tables: Tables) -> ReferenceData:
    """Open all that this entry needs in order to check these live windows."""
    stored = load_reference(entry.stored, monitor) if entry.stored else None
    table = _open_table(monitor, entry, _pinned(tables.open(entry.path), entry), windows) if entry.path else None
    fixed = _fixed_period(monitor, entry, table) if table and "fixed" in periods.styles(entry) else None
    return ReferenceData(monitor, entry, table, stored, fixed, tables)


def open_path(monitor: Monitor, path: str | Table, where: Where, within: Sequence[Window] | None) -> Source:
    clock = monitor.model_dump(include={"time_column", "time_format", "timezone"})
    return open_source(path, where=where, spans=within, threads=monitor.threads or usable_cpus(), **clock)


def live_where(monitor: Monitor, entry: Reference) -> Where:
    return {**monitor.live.where, **entry.live_where}


def fingerprint(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:12]


def absences(table: Source, period: ReferencePeriod) -> dict[str, list[int]]:
    """Return, for each column, the period's windows whose files lack it or have it as another kind."""
    found: dict[str, list[int]] = {}
    fields = table.usual_fields_in(period.spans)
    for index, window in enumerate(() if table.uniform else period.windows):
        own = table.fields_in([window]) if table.estimate([window]) else fields
        for name, field in fields.items():
            if name not in own or not (own[name].untyped or set(field.kinds[:1]) <= set(own[name].kinds)):
                found.setdefault(name, []).append(index)
    return found


def _pinned(table: Table, entry: Reference) -> Table:
    if entry.as_of and entry.as_of > datetime.now(UTC):
        raise ConfigError(
            f"`as_of` is {entry.as_of.isoformat()}, so the reference would move until then. Name a past time."
        )
    pin = entry.as_of if entry.version is None else Snapshot(entry.version)
    return table.at(pin) if pin else table


def _open_table(monitor: Monitor, entry: Reference, table: Table, windows: Sequence[Window]) -> Source:
    styles = periods.styles(entry)
    needed = [Window(entry.start, entry.end)] if entry.start and entry.end else []
    for style in {"rolling", "past_weeks"}.intersection(styles):
        ends = (periods.moving_period(monitor, entry, style, end) for end in (*windows[:1], *windows[-1:]))
        reach = [span for period in ends for span in period.spans or ()]
        needed += [periods.hull(reach)] if len(windows) > 1 else reach
    open_ended = "fixed" in styles and not (entry.start and entry.end)
    source = open_path(monitor, table, entry.where, None if open_ended else periods.union(needed))
    refuse_as_table(source.fields, table.name)
    filtered = live_where(monitor, entry) if entry.path == monitor.live.path else {}
    for name in (filtered.keys() & source.fields.keys()) - entry.where.keys():
        log.warning(
            "Only the live side is filtered by %r. To compare like with like, give `reference` a `where`.", name
        )
    if monitor.seasonality and source.fields and not source.timed:
        raise ConfigError(
            f"`seasonality` compares like times, but the reference data has no column {monitor.time_column!r}."
            " Remove `seasonality`: a weekly rhythm is then learnt from the live windows."
        )
    if entry.start or entry.end or entry.rolling or entry.past_weeks or monitor.seasonality:
        _require_time(monitor, source, "reference")
    return source


def _require_time(monitor: Monitor, source: Source, side: str) -> None:
    if monitor.time_column and source.fields and not source.timed:
        hint = nearest(monitor.time_column, source.fields) or " Name one of its columns or partition keys."
        raise ConfigError(f"`time_column` is {monitor.time_column!r}, which the {side} data lacks.{hint}")
    if monitor.window and source.grain and monitor.window.seconds < source.grain.seconds:
        raise ConfigError(
            f"The {side} data's times are only as fine as {source.grain}. Use a `window` at least that long."
        )


def _fixed_period(monitor: Monitor, entry: Reference, table: Source) -> ReferencePeriod:
    if not table.timed:
        return ReferencePeriod("fixed")
    start, end = entry.start, entry.end
    if not (start and end) and (extent := table.extent()):
        whole = periods.rounded_out(monitor, extent)
        start, end = start or whole.start, end or whole.end
    if not (start and end and start < end):
        return ReferencePeriod("fixed", ())
    span = Window(start, end)
    return periods.fixed_period(monitor, span, _busy(monitor, table, span) if periods.too_long(monitor, span) else span)


def _busy(monitor: Monitor, table: Source, span: Window) -> Window:
    """Return the part of a span that holds nearly all its rows, so that a stray date decades away is ignored."""
    read = (batch.times for batch in table.scan([span]))
    times = np.concatenate([[], *(own[:: 1 + len(own) // 100_000] for own in read if own is not None)])
    if not len(times):
        return span
    first, last = (int(time) for time in np.quantile(times, [0.005, 0.995], method="nearest"))
    margin = (last - first) // 10 + 1
    ends = (from_micros(time, monitor.timezone) for time in (first - margin, last + margin))
    near = periods.rounded_out(monitor, Window(*ends))
    return Window(max(near.start, span.start), min(near.end, span.end))
