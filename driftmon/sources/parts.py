"""The parts of a table: one Parquet file, or one frame. Each is a list of row groups whose columns can be read."""

import json
import os
import weakref
from abc import ABC, abstractmethod
from base64 import b64decode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import BoundedSemaphore
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from driftmon import storage
from driftmon.errors import DataError, DriftmonError, TransientError
from driftmon.sources.convert import Repeat, Run
from driftmon.sources.listing import Entry, Store
from driftmon.sources.schema import Leaf, descend, family, index_columns, leaves_of
from driftmon.sources.times import Bounds, Period

_BATCH_VALUES = 1 << 17  # decoded at a time: it stays in the CPU's cache, and Arrow's pool stays small
_BUFFER_BYTES = 1 << 20
# Files stay open between their columns while a quarter of the process's descriptors last; the rest are reopened.
_descriptors = BoundedSemaphore(min(1024, os.sysconf("SC_OPEN_MAX") // 4) if hasattr(os, "sysconf") else 128)


class Piece(NamedTuple):
    """Rows `start` to `stop` of one row group."""

    part: "Part"
    group: int
    start: int
    stop: int

    @property
    def rows(self) -> int:
        return self.stop - self.start


@dataclass(eq=False)
class Layout:
    """A schema, shared by all the files that have it."""

    leaves: Mapping[str, Leaf]
    texts: Sequence[int] = ()  # the Parquet columns of plain strings
    instants: frozenset[str] = frozenset()  # timestamps that are UTC, though their Arrow type names no zone


class Part(ABC):
    name: str  # for messages
    entry: Entry
    layout: Layout
    sizes: list[int]  # each row group's rows
    period: Period | None = None  # the time that its folders' names give its rows
    stray = 0  # how far its rows' own times reach beyond that
    bounds: dict[int, Bounds | None]  # the times in each row group that can hold wanted rows

    def read(self, pieces: Sequence[Piece], name: str, *, whole: bool = False) -> Iterator[Run]:
        """One column of this part's pieces. `whole`: a row group at a time, not in small batches."""
        leaf = self.layout.leaves.get(name)
        if leaf is None or not leaf.field.kinds:
            return iter([Repeat(self.entry.keys.get(name), sum(piece.rows for piece in pieces))])
        return self._read(pieces, leaf, whole)

    @abstractmethod
    def _read(self, pieces: Sequence[Piece], leaf: Leaf, whole: bool) -> Iterator[Run]: ...

    def statistics(self, group: int, name: str) -> Any:
        return None

    def pieces(self, groups: Sequence[int]) -> list[Piece]:
        return [Piece(self, group, 0, self.sizes[group]) for group in groups]


class Frame(Part):
    """Columns in memory."""

    def __init__(self, table: Any, layout: Layout, name: str = "the frame") -> None:
        self.table, self.layout, self.name = table, layout, name
        self.entry, self.sizes = Entry(""), [table.num_rows]

    def _read(self, pieces: Sequence[Piece], leaf: Leaf, whole: bool) -> Iterator[Run]:
        column = self.table.column(leaf.path[0])
        return (descend(run, leaf.path[1:]) for piece in pieces for run in column.slice(piece.start, piece.rows).chunks)


class Layouts:
    """Works each distinct schema out once: most files of a folder have the same."""

    def __init__(self) -> None:
        self._known: list[tuple[Any, Any, Any, Layout]] = []

    def of(self, reader: Any) -> Layout:
        stored, notes = reader.metadata.schema, reader.metadata.metadata or {}
        alike = [known for known in self._known[-20:] if known[0].equals(stored)]
        for _, known_notes, _, layout in alike:
            if known_notes == notes:
                return layout
        schema = reader.schema_arrow
        for _, _, known_schema, layout in alike:  # pandas notes each file's own row count
            if known_schema.equals(schema) and not layout.instants and _indexed(known_schema) == _indexed(schema):
                return layout
        leaves = leaves_of(schema, _indexed(schema))
        texts = (leaf for leaf in leaves.values() if len(leaf.path) == 1 and family(leaf.type) in ("text", "bytes"))
        indices = [leaf.index for leaf in texts if not isinstance(leaf.type, pa.BaseExtensionType)]
        layout = Layout(leaves, indices, _instants(leaves, stored, notes))
        self._known.append((stored, notes, schema, layout))
        return layout


def _indexed(schema: Any) -> list[str]:
    with suppress(json.JSONDecodeError):
        return index_columns(schema)
    return []


def _instants(leaves: Mapping[str, Leaf], stored: Any, notes: Mapping[bytes, bytes]) -> frozenset[str]:
    """INT96 holds UTC, as Spark and Hive write it, unless Arrow wrote it from timestamps without a zone."""
    moments = (name for name, leaf in leaves.items() if family(leaf.type) == "moment")
    names = [name for name in moments if stored.column(leaves[name].index).physical_type == "INT96"]
    if names and b"ARROW:schema" in notes:
        written = leaves_of(pa.ipc.read_schema(pa.py_buffer(b64decode(notes[b"ARROW:schema"]))))
        return frozenset(name for name in names if name not in written or getattr(written[name].type, "tz", None))
    return frozenset(names)


class ParquetFile(Part):
    def __init__(self, store: Store, entry: Entry, layouts: Layouts) -> None:
        self.store, self.entry, self.name = store, entry, store.scheme + entry.path
        self.footer: Any = None
        self._handle: Any = None
        self._idle: list[Any] = []  # readers on `_handle`: one serves one thread at a time
        with self._failures():
            reader = self._open(self._open_file(), [])
            self.footer, self.layout = reader.metadata, layouts.of(reader)
            self.sizes = [self.footer.row_group(group).num_rows for group in range(self.footer.num_row_groups)]

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (DriftmonError, MemoryError):
            raise
        except (OSError, pa.ArrowException, ValueError) as error:
            cause = " ".join(str(error).split())[:200].rstrip(".")
            raise storage.store_failure(self.name, "read", error) or DataError(
                f"{self.name} is not Parquet, or is truncated or corrupt ({cause}). Write it as Parquet, or remove it."
            ) from None

    def _open_file(self) -> Any:
        if self.store.scheme:
            handle = self.store.filesystem.open_input_file(self.entry.path)
            same = handle.size() == self.entry.size
        else:
            handle = pa.OSFile(self.entry.path)
            now = Path(self.entry.path).stat()  # after opening, so that a swap in between shows
            same = now.st_size == self.entry.size and abs(now.st_mtime_ns - (self.entry.mtime_ns or 0)) < 1000
        if not same:  # its footer would describe other bytes
            raise TransientError(f"{self.name} changed while it was being read. Run the check again.")
        return handle

    def _open(self, handle: Any, dictionaries: list[int]) -> Any:
        # Not pq.ParquetFile, which indexes every column's name on each opening and cannot tell "a.b" from a struct's.
        reader = pq.ParquetReader()
        reader.open(
            handle,
            metadata=self.footer,
            read_dictionary=dictionaries,
            pre_buffer=bool(self.store.scheme),
            buffer_size=0 if self.store.scheme or self.entry.size < 8 * _BUFFER_BYTES else _BUFFER_BYTES,
            coerce_int96_timestamp_unit="us",  # at nanoseconds, years past 2262 wrap round
            page_checksum_verification=True,
            arrow_extensions_enabled=True,
        )
        return reader

    @cached_property
    def _dictionaries(self) -> list[int]:
        """The columns to read as dictionaries: all strings but those with a delta encoding, which Arrow cannot."""
        footer = self.footer or self._open(self._open_file(), []).metadata
        groups = [footer.row_group(group) for group in range(len(self.sizes))]
        encodings = {index: str([group.column(index).encodings for group in groups]) for index in self.layout.texts}
        return [index for index, used in encodings.items() if "DELTA" not in used]

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        with self._failures():
            if self.store.scheme:  # a remote reader holds on to all that it has fetched
                self._handle = self._handle or self._open_file()
                yield self._open(self._handle, self._dictionaries)
                return
            handle = self._handle or self._open_file()
            if self._handle is None and _descriptors.acquire(blocking=False):
                self._handle = handle
                weakref.finalize(handle, _descriptors.release)
            try:
                reader = self._idle.pop()
            except IndexError:
                reader = self._open(handle, self._dictionaries)
            with suppress(GeneratorExit):  # whoever has read enough leaves the reader sound
                yield reader
            if self._handle is not None:
                self._idle.append(reader)

    def _read(self, pieces: Sequence[Piece], leaf: Leaf, whole: bool) -> Iterator[Run]:
        batch_rows = _BATCH_VALUES // (64 if family(leaf.type) == "vector" else 1)
        with self._reader() as reader:
            for _, group, start, stop in pieces:
                if stop - start == self.sizes[group] and (whole or stop <= batch_rows):
                    runs = reader.read_row_groups([group], [leaf.index], False).column(0).chunks
                else:
                    runs = (batch.column(0) for batch in reader.iter_batches(batch_rows, [group], [leaf.index], False))
                at = 0
                for run in runs:
                    if at + len(run) > start:
                        wanted = run if start <= at and at + len(run) <= stop else run[max(start - at, 0) : stop - at]
                        yield descend(wanted, leaf.path[1:])
                    at += len(run)
                    if at >= stop:
                        break
                if at < stop:
                    raise pa.ArrowInvalid("a column has fewer rows than the footer says")

    def close(self) -> None:
        """Give the descriptor back. A later read opens the file again."""
        self._handle, self._idle = None, []

    def load(self, groups: list[int], indices: list[int]) -> Any:
        """These columns of these row groups at once, as a table."""
        with self._failures():
            table = self._open(self._open_file(), []).read_row_groups(groups, indices, False)
            if table.num_rows != sum(self.sizes[group] for group in groups):
                raise pa.ArrowInvalid("it has other rows than the footer says")
            return table

    def statistics(self, group: int, name: str) -> Any:
        leaf = self.layout.leaves.get(name)
        if leaf is None or self.footer is None:
            return None
        with self._failures():
            return self.footer.row_group(group).column(leaf.index).statistics
