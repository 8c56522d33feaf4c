"""A table that is ready to be read: its columns, and where the rows of any span of time are."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import Any

import numpy as np
import pyarrow as pa

from driftmon.columns import Field
from driftmon.config import nearest
from driftmon.config.values import listed, spell
from driftmon.errors import ConfigError, DataError
from driftmon.sources.batch import Batch, Chunk
from driftmon.sources.convert import float_type
from driftmon.sources.fields import describe
from driftmon.sources.filters import RowFilter, WantedValues, wanted_labels
from driftmon.sources.formats import open_table
from driftmon.sources.left_out import LeftOut, LeftOutFinder
from driftmon.sources.opening import open_parts, table_has
from driftmon.sources.protocol import Entry, Table
from driftmon.sources.pruning import PrunedPart
from driftmon.sources.ranges import Cursors, RowRange
from driftmon.sources.schema import plain_type
from driftmon.sources.times import TimeColumn, TimeRanges
from driftmon.windows import YEARS, Duration, Window, from_micros, micros

Spans = Sequence[Window] | None  # None stands for all time

_SCANNED_ROWS = 4_000_000
_SEARCHED_ROWS, _MOST_LABELS = 250_000, 20_000  # at a time, and in all, when looking for a column's values
_SLACK = 1.25  # a row group is cut only when it is this much too large, which spares a chunk of a few rows
# What the reader may hold besides the columns that it returns grows with the size of chunk that the caller can afford.
_LEAST_CURSORS, _ROWS_A_CURSOR = 2, 100_000
_LEAST_PRELOAD_BYTES, _PRELOAD_BYTES_A_ROW = 32 << 20, 50


def open_source(
    data: Any,
    *,
    where: Mapping[str, Any] | None = None,
    time_column: str | None = None,
    time_format: str | None = None,
    timezone: str = "UTC",
    spans: Spans = None,
    threads: int = 1,
) -> Source:
    """Open a path, a URI, a frame or a Table. `spans` promises that no other time will be asked for."""
    values = {name: [spell(value) for value in listed(given)] for name, given in (where or {}).items()}
    time = None if time_column is None else TimeColumn(time_column, time_format, timezone)
    table = open_table(data)
    parts, empty = open_parts(table, RowFilter(time, TimeRanges.of(spans), values), threads)
    for name in values if parts else ():
        # A column that only these spans' files lack is a fault of the data, which `left_out` reports.
        if not any(part.has(name) for part in parts) and not table_has(table, name):
            known = sorted({column for part in parts for column in (*part.schema.leaves, *part.entry.keys)})
            hint = nearest(name, known) or " Name one of its columns."
            raise ConfigError(f"`where` names the column {name!r}, which {table.name} lacks.{hint}")
    labels = {name: _labels(name, wanted, parts, timezone) for name, wanted in values.items()}
    return Source(table, parts, empty, labels, time, timezone)


class Source:
    """The wanted rows of one table. Its methods take spans of time, which mean nothing if it is not `timed`."""

    def __init__(
        self,
        table: Table,
        parts: Sequence[PrunedPart],
        empty: Sequence[Entry],
        where: WantedValues,
        time: TimeColumn | None,
        zone: str,
    ) -> None:
        self.table, self._zone = table, zone
        self._parts, self._where = [part for part in parts if part.groups], where
        self._by_part = {own.part: own for own in self._parts}
        self._time = time if time and (not parts or any(part.has_times(time) for part in parts)) else None
        if self._time:
            _require_times(self._parts, self._time)
        self._left_out = LeftOutFinder(parts, empty, self._time, where)
        self._describe = lru_cache(maxsize=8)(describe)
        # Without a wanted row, the last file that was opened still tells what the columns are.
        described = self._parts or [own for own in parts if any(own.part.row_groups)][-1:] or parts
        self.fields = self._describe(tuple(described)).fields
        self.partition_keys = list(dict.fromkeys(key for part in described for key in part.entry.keys))
        self.timed = self._time is not None
        self.uniform = len({(part.schema, *part.entry.keys) for part in self._parts}) <= 1  # all files have one schema

    @cached_property
    def files(self) -> frozenset[str]:
        """The files that can hold wanted rows, with links resolved. Data in memory has none."""
        entries = (part.entry for part in self._parts if part.entry.size is not None)
        return frozenset(entry.name if entry.store.scheme else os.path.realpath(entry.name) for entry in entries)

    @cached_property
    def grain(self) -> Duration | None:
        """How coarse the times are, where they are dates or partitions. A shorter window would mean nothing."""
        if not (time := self._time):
            return None
        grains = [own.partition_time.grain for own in self._parts if own.partition_time and not own.has_row_times(time)]
        schemas = {part.schema for part in self._parts if part.has_row_times(time)}
        if any(pa.types.is_date(plain_type(schema.leaves[time.name].type)) for schema in schemas):
            grains.append(Duration(1, "d"))
        return max(grains, key=lambda grain: grain.seconds, default=None)

    def extent(self) -> Window | None:
        """Return the span from the earliest time to just past the latest, clipped to the years 1800 to 2499."""
        bounds = [bounds for part in self._parts for bounds in part.groups.values() if bounds]
        if not bounds or not self._time:
            return None
        firsts, ends = zip(*bounds, strict=True)
        earliest, latest = (micros(datetime(year, 1, 1, tzinfo=UTC)) for year in (YEARS[0], YEARS[-1]))
        ends_in_range = (min(max(end, earliest), latest) for end in (min(firsts), max(ends)))
        return Window(*(from_micros(end, self._time.zone) for end in ends_in_range))

    def fields_in(self, spans: Spans) -> Mapping[str, Field]:
        """Return the columns of just the files that can hold the spans, or the table's if there is no such file."""
        parts = self._parts_in(spans)
        return self._describe(parts).fields if parts else self.fields

    def usual_fields_in(self, spans: Spans) -> Mapping[str, Field]:
        """Do as `fields_in`, but give a column the kind that most of its rows have. The rest are read as missing."""
        parts = self._parts_in(spans)
        return describe(parts, by_majority=True).fields if parts and not self.uniform else self.fields

    def vector_bytes(self, spans: Spans) -> dict[str, int]:
        """Return how many bytes one row of each vector column takes once it is read. Any other takes 8 at most."""
        parts = self._parts_in(spans)
        schemas, sizes = {part.schema for part in parts}, {}
        for name, width in self._describe(parts).widths.items():
            dtype = float_type(schema.leaves[name].type for schema in schemas if name in schema.leaves)
            sizes[name] = (width or 1) * np.dtype(dtype).itemsize
        return sizes

    def estimate(self, spans: Spans) -> int:
        """Return an upper bound on the spans' rows, without reading any."""
        return sum(rows.rows for rows in self._row_groups(spans))

    def fingerprint(self, spans: Spans) -> str:
        """Return a digest that changes when one of the spans' files is added, removed, written again or loses rows."""
        entries = (part.entry for part in self._parts_in(spans))
        facts = [
            (
                entry.path.removeprefix(entry.root),
                entry.size,
                entry.mtime_ns if entry.revision is None else entry.revision,
            )
            for entry in entries
        ]
        return sha256(repr(facts).encode()).hexdigest()[:12]

    def left_out(self, spans: Spans) -> tuple[LeftOut, ...]:
        """Return what belongs to the spans but is in none of their chunks, by reason. If nothing is, no row is read."""
        return self._left_out.find(TimeRanges.of(spans))

    def scan(self, spans: Spans) -> Iterator[Batch]:
        """Yield the spans' rows a batch at a time, for their count and their times. No feature is read."""
        return (chunk.open(()) for chunk in self.chunks(spans, _SCANNED_ROWS))

    def absent(self, name: str, values: Sequence[str | None], spans: Spans) -> list[str]:
        """Return those of a column's `where` values that no row has. Reading stops once all have been seen."""
        unseen: dict[str, set[str | None]] = {text: set() for text in values if text is not None}
        for text in unseen:
            with suppress(ConfigError):  # the column's type cannot hold it
                unseen[text] = _labels(name, [text], self._parts, self._zone)
        for found in self._labels_by_chunk(name, spans) if unseen else ():
            if not (unseen := {text: labels for text, labels in unseen.items() if labels.isdisjoint(found)}):
                break
        return list(unseen)

    def labels(self, name: str, spans: Spans) -> list[str]:
        """Return a column's distinct values as sorted labels, or some thousands of them if it has more."""
        labels: set[str] = set()
        for found in self._labels_by_chunk(name, spans):
            labels.update(found[:_MOST_LABELS])
            if len(labels) >= _MOST_LABELS:
                break
        return sorted(labels)

    def _labels_by_chunk(self, name: str, spans: Spans) -> Iterator[list[str]]:
        for chunk in self.chunks(spans, _SEARCHED_ROWS):
            column = chunk.open([name]).read(name, "categorical")
            yield [column.names[code] for code in np.unique(column.codes).tolist() if code >= 0]

    def chunks(self, spans: Spans, max_rows: int, shard: tuple[int, int] = (0, 1)) -> list[Chunk]:
        """Cut the rows that can lie in the spans into chunks of about `max_rows` at most, always in one order.

        `shard` (i, n) takes the i-th of n equal shares. Read the chunks in order: each then goes on decoding a large
        row group where the last one stopped.
        """
        groups = self._row_groups(spans)
        total, (index, count) = sum(rows.rows for rows in groups), shard
        packed = _pack(_between(groups, total * index // count, total * (index + 1) // count), max_rows)
        wanted = RowFilter(self._time, TimeRanges.of(spans), self._where)
        widths = self._describe(self._parts_in(spans)).widths
        cursors = Cursors(max(_LEAST_CURSORS, max_rows // _ROWS_A_CURSOR))
        preload_bytes = max(_LEAST_PRELOAD_BYTES, max_rows * _PRELOAD_BYTES_A_ROW)
        return [Chunk(ranges, self._by_part, wanted, widths, cursors, preload_bytes) for ranges in packed]

    def _row_groups(self, spans: Spans) -> list[RowRange]:
        ranges = TimeRanges.of(spans)
        return [
            part.rows_of(group)
            for part in self._parts
            for group, bounds in part.groups.items()
            if not self._time or ranges.overlaps(bounds)
        ]

    def _parts_in(self, spans: Spans) -> tuple[PrunedPart, ...]:
        return tuple(dict.fromkeys(self._by_part[rows.part] for rows in self._row_groups(spans)))


def _between(ranges: Sequence[RowRange], first: int, end: int) -> Iterator[RowRange]:
    """Yield rows `first` to `end`, counting through all the ranges."""
    for rows in ranges:
        if max(first, 0) < min(end, rows.rows):
            yield rows._replace(start=rows.start + max(first, 0), stop=rows.start + min(end, rows.rows))
        first, end = first - rows.rows, end - rows.rows


def _pack(ranges: Iterator[RowRange], max_rows: int) -> list[list[RowRange]]:
    """Gather the ranges, in order, into lists of at most `max_rows`. One that is too large is cut into equal shares."""
    packed: list[list[RowRange]] = []
    room = 0
    for whole in ranges:
        shares = 1 if whole.rows <= _SLACK * max_rows else -(-whole.rows // max_rows)
        for share in range(shares):
            for rows in _between([whole], whole.rows * share // shares, whole.rows * (share + 1) // shares):
                if rows.rows > room:
                    packed.append([])
                    room = max_rows
                packed[-1].append(rows)
                room -= rows.rows
    return packed


def _labels(name: str, values: Collection[str | None], parts: Sequence[PrunedPart], zone: str) -> set[str | None]:
    types = [schema.leaves[name].type for schema in {part.schema for part in parts} if name in schema.leaves]
    return wanted_labels(
        name, values, types, {part.entry.keys[name] for part in parts if name in part.entry.keys}, zone
    )


def _require_times(parts: Sequence[PrunedPart], time: TimeColumn) -> None:
    for part in parts:
        if not part.has_times(time):
            raise DataError(
                f"{part.entry.name} lacks the time column {time.name!r}, which the other files have, so its rows are "
                "in no window. Rewrite it with that column, or move it away."
            )
