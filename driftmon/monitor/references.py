"""One entry of a monitor's `reference`: its table or its stored file, and the baselines made from them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from hashlib import sha256

import numpy as np

from driftmon.columns import Field
from driftmon.config import Monitor, Reference, Where, nearest
from driftmon.errors import ConfigError
from driftmon.monitor import spans
from driftmon.monitor.baseline import Baseline
from driftmon.monitor.reading import Reader
from driftmon.monitor.selection import Selection, select
from driftmon.monitor.spans import Stretch
from driftmon.monitor.stored import StoredReference, load_reference, refuse_as_table
from driftmon.monitor.workers import usable_cpus
from driftmon.sources import Source, open_source
from driftmon.summaries.profile import Profile
from driftmon.windows import Window, from_micros

log = logging.getLogger(__name__)


def open_side(monitor: Monitor, path: str, where: Where, within: Sequence[Window] | None) -> Source:
    return open_source(
        path,
        where=where,
        time_column=monitor.time_column,
        time_format=monitor.time_format,
        timezone=monitor.timezone,
        spans=within,
        threads=monitor.threads or usable_cpus(),
    )


def live_where(monitor: Monitor, entry: Reference) -> Where:
    return {**monitor.live.where, **entry.live_where}


def require_time(monitor: Monitor, source: Source, side: str) -> None:
    if monitor.time_column and source.fields and not source.timed:
        hint = nearest(monitor.time_column, source.fields) or " Name one of its columns or partition keys."
        raise ConfigError(f"`time_column` is {monitor.time_column!r}, which the {side} data lacks.{hint}")
    if monitor.window and source.grain and monitor.window.seconds < source.grain.seconds:
        raise ConfigError(
            f"The {side} data's times are only as fine as {source.grain}. Use a `window` at least that long."
        )


def fingerprint(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:12]


class References:
    def __init__(self, monitor: Monitor, entry: Reference, windows: Sequence[Window]) -> None:
        """`windows` are the live ones that will be judged: none, if the sides are compared whole."""
        self.monitor, self.entry, self.windows = monitor, entry, windows
        self.styles = spans.styles(entry)
        self._baselines: dict[Stretch, Baseline] = {}

    @cached_property
    def stored(self) -> StoredReference | None:
        return load_reference(self.entry.stored, self.monitor) if self.entry.stored else None

    @cached_property
    def table(self) -> Source:
        entry = self.entry
        assert entry.path
        needed = [Window(entry.start, entry.end)] if entry.start and entry.end else []
        ends = [*self.windows[:1], *self.windows[-1:]]
        for style in {"rolling", "past_weeks"}.intersection(self.styles):
            reach = [span for end in ends for span in self._moving(style, end).spans or ()]
            needed += [spans.hull(reach)] if len(self.windows) > 1 else reach
        open_ended = "fixed" in self.styles and not (entry.start and entry.end)
        source = open_side(self.monitor, entry.path, entry.where, None if open_ended else spans.union(needed))
        refuse_as_table(source.fields, entry.path)
        filtered = live_where(self.monitor, entry) if entry.path == self.monitor.live.path else {}
        for name in (filtered.keys() & source.fields.keys()) - entry.where.keys():
            log.warning(
                "Only the live side is filtered by %r. To compare like with like, give `reference` a `where`.", name
            )
        if entry.start or entry.end or entry.rolling or entry.past_weeks or self.monitor.seasonality:
            require_time(self.monitor, source, "reference")
        return source

    @cached_property
    def fixed(self) -> Stretch:
        if not self.table.timed:
            return Stretch("fixed")
        start, end = self.entry.start, self.entry.end
        if not (start and end) and (extent := self.table.extent()):
            whole = spans.rounded_out(self.monitor, extent)
            start, end = start or whole.start, end or whole.end
        if not (start and end and start < end):
            return Stretch("fixed", ())
        span = Window(start, end)
        busy = self._busy(span) if spans.too_long(self.monitor, span) else span
        return spans.without(spans.fixed_stretch(self.monitor, span, busy), spans.events(self.monitor))

    def _busy(self, span: Window) -> Window:
        """Where nearly all of a span's rows are: a stray date, decades away, must not place the windows."""
        read = (batch.times for batch in self.table.scan([span]))
        times = np.concatenate([[], *(own[:: 1 + len(own) // 100_000] for own in read if own is not None)])
        if not len(times):
            return span
        first, last = (int(time) for time in np.quantile(times, [0.005, 0.995], method="nearest"))
        margin = (last - first) // 10 + 1
        near = spans.rounded_out(
            self.monitor,
            Window(*(from_micros(time, self.monitor.timezone) for time in (first - margin, last + margin))),
        )
        return Window(max(near.start, span.start), min(near.end, span.end))

    def stretches(self, window: Window | None, live: Source) -> tuple[Stretch, ...]:
        def stretch(style: spans.Style) -> Stretch:
            if style == "stored":
                return Stretch(style)
            if window is None:
                return self.fixed
            if style != "fixed":
                return self._moving(style, window)
            overlaps = any(spans.overlap(span, window) for span in self.fixed.spans or ())
            return spans.without(self.fixed, [window]) if overlaps and self.may_share_rows(live) else self.fixed

        return tuple(map(stretch, self.styles))

    def may_share_rows(self, live: Source) -> bool:
        apart = spans.disjoint(self.entry.where, live_where(self.monitor, self.entry))
        return not apart and (self.entry.path == self.monitor.live.path or bool(self.table.files & live.files))

    def fields(self, stretches: Sequence[Stretch]) -> Mapping[str, Field]:
        """The main reference's columns. One day of the wrong type must not take a column out of the checks."""
        if self.stored or not stretches:
            return self.stored.fields if self.stored else self.table.fields
        main = stretches[0]
        fields = self.table.usual_fields_in(main.spans)
        if main.style == "fixed":
            return fields
        new = [name for name, windows in self._absences(main, fields).items() if 2 * len(windows) > len(main.windows)]
        return {**fields, **{name: replace(fields[name], skip="missing from most of the reference") for name in new}}

    def _absences(self, stretch: Stretch, fields: Mapping[str, Field]) -> dict[str, list[int]]:
        """The windows whose files lack a column, or have it as another kind. They say nothing of its missing share."""
        absences: dict[str, list[int]] = {}
        for index, window in enumerate(() if self.table.uniform else stretch.windows):
            own = self.table.fields_in([window]) if self.table.estimate([window]) else fields
            for name, field in fields.items():
                if name not in own or not (own[name].untyped or set(field.kinds[:1]) <= set(own[name].kinds)):
                    absences.setdefault(name, []).append(index)
        return absences

    def select(self, fields: Mapping[str, Field], live: Mapping[str, Field]) -> Selection:
        filters = [
            *self.entry.where,
            *live_where(self.monitor, self.entry),
            *(self.stored.where if self.stored else ()),
        ]
        roles = dict.fromkeys(filters, "used in `where`")
        if self.monitor.time_column:
            roles[self.monitor.time_column] = "the time column"
        return select(self.monitor, fields, live, roles)

    def profile(self, stretch: Stretch, reader: Reader, segments: tuple[str, ...] | None) -> Profile:
        """With `segments` None, the reference's largest get cells."""
        if stretch.style == "stored" and self.stored:
            return self.stored.profile_for(reader.selection)
        layout = replace(spans.reference_layout(self.monitor, stretch), segments=segments or ())
        chunks = self.table.chunks(stretch.spans, reader.chunk_rows) if stretch.spans != () else []
        profile = reader.profile(chunks, layout, reader.selection.specs, choose_segments=segments is None)
        return replace(profile, absences=self._absences(stretch, self.table.usual_fields_in(stretch.spans)))

    def baselines(self, stretches: Sequence[Stretch], reader: Reader, *, again: bool) -> dict[str, Baseline]:
        """Calibrated once for as long as consecutive windows have the same reference."""
        made: dict[Stretch, Baseline] = {}
        for stretch in stretches:
            known = self._baselines.get(stretch)
            if not known or replace(known.selection, skipped=()) != replace(reader.selection, skipped=()):
                segments = next((baseline.profile.layout.segments for baseline in made.values()), None)
                keep = again and stretch.style in ("fixed", "stored")
                known = Baseline(self.profile(stretch, reader, segments), reader, len(stretches), keep=keep)
            made[stretch] = known
        self._baselines = made
        return {stretch.style: baseline for stretch, baseline in made.items()}

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the fixed data or the entry, and not merely because a moving reference moved."""
        if self.stored:
            return self.stored.fingerprint
        files = self.table.fingerprint(self.fixed.spans) if "fixed" in self.styles else ""
        return fingerprint(self.entry.model_dump_json() + files)

    def _moving(self, style: str, window: Window) -> Stretch:
        return spans.without(spans.moving_stretch(self.monitor, self.entry, style, window), spans.events(self.monitor))
