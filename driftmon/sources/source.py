"""A table that is ready to be read: its columns, and where the rows of any span of time are."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import Any

import pyarrow as pa

from driftmon.columns import Field
from driftmon.config import nearest
from driftmon.config.values import listed, spell
from driftmon.errors import ConfigError
from driftmon.sources.batch import Batch, Chunk, Selection
from driftmon.sources.convert import list_lengths
from driftmon.sources.filters import Wanted, wanted_labels
from driftmon.sources.frames import frame_of
from driftmon.sources.opening import Opener, choose_groups, knows_time, refuse_undated
from driftmon.sources.parts import Layout, ParquetFile, Part, Piece
from driftmon.sources.placing import in_rows
from driftmon.sources.schema import KINDS, merge_fields, partition_field, plain_type, with_width
from driftmon.sources.times import Clock, Spans
from driftmon.windows import YEARS, Duration, Window, from_micros, micros

_PEEK_ROWS = 1000
_SCANNED_ROWS = 4_000_000
_SLACK = 1.25  # a row group is split only when it is this much too large: each share decodes the rows before it


def open_source(
    data: Any,
    *,
    where: Mapping[str, Any] | None = None,
    time_column: str | None = None,
    time_format: str | None = None,
    timezone: str = "UTC",
    spans: Sequence[Window] | None = None,
    threads: int = 1,
) -> "Source":
    """A path, a folder, a glob, a URI or a frame. `spans` promises that no other time will be asked for."""
    wanted = {name: [spell(value) for value in listed(values)] for name, values in (where or {}).items()}
    clock = None if time_column is None else Clock(time_column, time_format, timezone)
    if isinstance(data, str | os.PathLike):
        listing, parts = Opener(os.fspath(data), wanted, clock, Spans.of(spans)).open(threads)
        return Source(os.fspath(data), listing.root, parts, wanted, clock, timezone)
    frame = frame_of(data)
    choose_groups(frame, wanted, clock, Spans.of(spans))
    return Source(frame.name, "", [frame], wanted, clock, timezone)


class Source:
    def __init__(
        self, name: str, root: str, parts: Sequence[Part], where: Wanted, clock: Clock | None, zone: str
    ) -> None:
        self._root = root
        self._parts = [part for part in parts if part.bounds]
        # Without a wanted row, the last file that was opened still tells what the columns are.
        described = self._parts or [part for part in parts if any(part.sizes)][-1:] or parts
        self._clock = clock if clock and (not parts or any(knows_time(part, clock) for part in parts)) else None
        if self._clock:
            refuse_undated(parts, self._clock)
        self.uniform = len({(part.layout, *part.entry.keys) for part in self._parts}) <= 1  # all files have one schema
        self.timed = self._clock is not None
        self.partition_keys = list(dict.fromkeys(key for part in described for key in part.entry.keys))
        self._describe = lru_cache(maxsize=8)(_fields_of)
        self.fields = self._describe(tuple(described))[0]
        self._where = {column: _labels(name, column, values, parts, zone) for column, values in where.items() if parts}

    @cached_property
    def files(self) -> frozenset[str]:
        files = (part for part in self._parts if isinstance(part, ParquetFile))
        return frozenset(part.name if part.store.scheme else os.path.realpath(part.name) for part in files)

    @cached_property
    def grain(self) -> Duration | None:
        """How coarse the times are, where they are dates or folders' names. A shorter window would mean nothing."""
        if not (clock := self._clock):
            return None
        grains = [part.period.grain for part in self._parts if part.period and not in_rows(part, clock)]
        leaves = {part.layout: part.layout.leaves[clock.column] for part in self._parts if in_rows(part, clock)}
        grains += [Duration(1, "d") for leaf in leaves.values() if pa.types.is_date(plain_type(leaf.type))]
        return max(grains, key=lambda grain: grain.seconds, default=None)

    def extent(self) -> Window | None:
        """From the earliest time to just past the latest, leaving out placeholders such as the years 1 and 9999."""
        bounds = [bounds for part in self._parts for bounds in part.bounds.values() if bounds]
        if not bounds or not self._clock:
            return None
        firsts, ends = zip(*bounds, strict=True)
        earliest, latest = (micros(datetime(year, 1, 1, tzinfo=UTC)) for year in (YEARS[0], YEARS[-1]))
        ends_in_range = (min(max(end, earliest), latest) for end in (min(firsts), max(ends)))
        return Window(*(from_micros(end, self._clock.zone) for end in ends_in_range))

    def _pieces(self, spans: Sequence[Window] | None) -> list[Piece]:
        within = Spans.of(spans)
        return [
            Piece(part, group, 0, part.sizes[group])
            for part in self._parts
            for group, bounds in part.bounds.items()
            if not self._clock or within.touch(bounds)
        ]

    def _parts_in(self, spans: Sequence[Window] | None) -> tuple[Part, ...]:
        return tuple(dict.fromkeys(piece.part for piece in self._pieces(spans)))

    def fields_in(self, spans: Sequence[Window] | None) -> Mapping[str, Field]:
        """The columns of just the files that can hold the spans. Without such a file, nothing has changed."""
        parts = self._parts_in(spans)
        return self._describe(parts)[0] if parts else self.fields

    def usual_fields_in(self, spans: Sequence[Window] | None) -> Mapping[str, Field]:
        """As `fields_in`, but where files disagree on a column's kind, that of most rows. The rest read as missing."""
        parts = self._parts_in(spans)
        return _fields_of(parts, by_majority=True)[0] if parts and not self.uniform else self.fields

    def estimate(self, spans: Sequence[Window] | None) -> int:
        """At least as many rows as the spans hold."""
        return sum(piece.rows for piece in self._pieces(spans))

    def fingerprint(self, spans: Sequence[Window] | None) -> str:
        entries = (part.entry for part in self._parts_in(spans))
        facts = [(entry.path.removeprefix(self._root), entry.size, entry.mtime_ns) for entry in entries]
        return sha256(repr(facts).encode()).hexdigest()[:12]

    def scan(self, spans: Sequence[Window] | None) -> Iterator[Batch]:
        """The spans' rows a batch at a time, for their count and their times: no feature is read."""
        return (chunk.open(()) for chunk in self.chunks(spans, _SCANNED_ROWS))

    def chunks(self, spans: Sequence[Window] | None, max_rows: int, shard: tuple[int, int] = (0, 1)) -> list[Chunk]:
        """The rows that can lie in the spans, in a stable order. `shard` (i, n) is the i-th of n equal shares."""
        selection = Selection(self._clock, Spans.of(spans), self._where, self._describe(self._parts_in(spans))[1])
        pieces = self._pieces(spans)
        total, (index, count) = sum(piece.rows for piece in pieces), shard
        packed: list[list[Piece]] = []
        room = 0
        for whole in _between(pieces, total * index // count, total * (index + 1) // count):
            shares = 1 if whole.rows <= _SLACK * max_rows else -(-whole.rows // max_rows)
            for share in range(shares):
                for piece in _between([whole], whole.rows * share // shares, whole.rows * (share + 1) // shares):
                    if piece.rows > room:
                        packed.append([])
                        room = max_rows
                    packed[-1].append(piece)
                    room -= piece.rows
        return [Chunk(own, selection) for own in packed]


def _between(pieces: Sequence[Piece], first: int, end: int) -> Iterator[Piece]:
    """Rows `first` to `end` of all the pieces together."""
    for piece in pieces:
        if max(first, 0) < min(end, piece.rows):
            yield piece._replace(start=piece.start + max(first, 0), stop=piece.start + min(end, piece.rows))
        first, end = first - piece.rows, end - piece.rows


def _labels(source: str, column: str, values: Any, parts: Sequence[Part], zone: str) -> set[str | None]:
    layouts = {part.layout for part in parts}
    types = [layout.leaves[column].type for layout in layouts if column in layout.leaves]
    folders = {part.entry.keys[column] for part in parts if column in part.entry.keys}
    if not types and not folders:
        known = {name for layout in layouts for name in layout.leaves} | {
            key for part in parts for key in part.entry.keys
        }
        hint = nearest(column, sorted(known)) or " Name one of its columns."
        raise ConfigError(f"`where` names the column {column!r}, which {source} lacks.{hint}")
    return wanted_labels(column, values, types, folders, zone)


def _all_null(parts: Sequence[Part], name: str) -> bool:
    counts = ((part.statistics(group, name), rows) for part in parts for group, rows in enumerate(part.sizes))
    return all(statistics is not None and statistics.null_count == rows for statistics, rows in counts)


def _majority(holders: Mapping[Layout, list[Part]], name: str) -> dict[Layout, list[Part]]:
    """The files that have the column as the kind that most of its rows have."""
    rows: Counter[tuple[str, ...]] = Counter()
    for layout, own in holders.items():
        rows[layout.leaves[name].field.kinds] += sum(sum(part.sizes) for part in own)
    usual = max(rows, key=rows.__getitem__)
    return {layout: own for layout, own in holders.items() if layout.leaves[name].field.kinds == usual}


def _fields_of(parts: Sequence[Part], *, by_majority: bool = False) -> tuple[dict[str, Field], dict[str, int | None]]:
    """The parts' columns, and the widths of those that are vectors."""
    by_layout: dict[Layout, list[Part]] = defaultdict(list)
    keys: dict[str, set[str | None]] = defaultdict(set)
    for part in parts:
        by_layout[part.layout].append(part)
        for key, value in part.entry.keys.items():
            keys[key].add(value)
    fields, widths = {}, {}
    for name in dict.fromkeys([*(name for layout in by_layout for name in layout.leaves), *keys]):
        holders = {layout: own for layout, own in by_layout.items() if name in layout.leaves}
        if len({layout.leaves[name].field.kinds for layout in holders}) > 1:
            # A writer that saw only nulls had to guess the type.
            holders = {layout: own for layout, own in holders.items() if not _all_null(own, name)} or holders
            holders = _majority(holders, name) if by_majority else holders
        fields[name] = merge_fields([layout.leaves[name].field for layout in holders] or [partition_field(keys[name])])
        if fields[name].kinds == KINDS["vector"]:
            fields[name], widths[name] = with_width(fields[name], _first_lengths(parts, name))
    return fields, widths


def _first_lengths(parts: Sequence[Part], name: str) -> Counter[int]:
    """Parquet's list type holds no length, so the first lists tell it."""
    for part in [part for part in parts if name in part.layout.leaves][:10]:
        for piece in part.pieces(list(part.bounds)[:1]):
            if lengths := list_lengths(part.read([piece._replace(stop=min(piece.stop, _PEEK_ROWS))], name)):
                return lengths
    return Counter()
