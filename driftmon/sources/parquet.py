"""Parquet files: one file, a folder, a glob or a date pattern, on the local disk or an object store."""

import json
import os
import time
import weakref
from base64 import b64decode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from threading import BoundedSemaphore
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from driftmon import storage
from driftmon.errors import DataError, DriftmonError, TransientError
from driftmon.labels import LONGEST_LABEL
from driftmon.sources.csv import refuse_csv
from driftmon.sources.listing import list_files
from driftmon.sources.protocol import Entry, Part, PartitionFilter, Statistics, Table
from driftmon.sources.schema import Leaf, Schema, family, index_columns, leaves_of, plain_type
from driftmon.sources.text import DECODED_BYTES
from driftmon.sources.times import DAY, to_micros
from driftmon.sources.writers import ARROW_SCHEMA, WideIntegers, restored, without_arrow_schema, without_wide_integers

_DECODED_VALUES = 1 << 17  # of numbers at a time: they stay in the CPU's cache, and Arrow's pool stays small
_DECODED_TEXTS = 1 << 14  # at most, since the footer cannot tell how large delta-encoded text will be
_DECODED_INDICES = 1 << 20  # of a dictionary, which Arrow copies for each batch
_LARGEST_DICTIONARY = 64 << 20  # bytes
_BUFFER_BYTES, _REMOTE_BUFFER_BYTES = 1 << 20, 8 << 20
_HANDLE_SECONDS = 60  # a remote handle keeps the credentials that it was opened with, and those may expire
FOOTERS_KEPT = 6000  # a parsed footer takes about a kilobyte a column, so later ones are parsed again when needed
_MICROS_EACH = {"milliseconds": 1000, "microseconds": 1, "nanoseconds": 0.001}
# Files stay open between their columns while a quarter of the process's descriptors last; the rest are reopened.
_descriptors = BoundedSemaphore(min(1024, os.sysconf("SC_OPEN_MAX") // 4) if hasattr(os, "sysconf") else 128)


def open_table(data: Any) -> Table | None:
    return ParquetTable(data) if isinstance(data, str) else None


class ParquetTable(Table):
    def __init__(self, uri: str) -> None:
        self.name, self._schemas, self._opened = uri, SchemaCache(), count()

    def list(self, wanted: PartitionFilter) -> Sequence[Entry]:
        return list_files(self.name, wanted)

    def open(self, entry: Entry) -> Part:
        return ParquetFile(entry, self._schemas, keep_footer=next(self._opened) < FOOTERS_KEPT)


class SchemaCache:
    """Gives files that have the same columns one Schema, which is worked out once.

    `adapt` may turn a file's own Schema into its table's. It is also given the file's Arrow schema.
    """

    def __init__(self, adapt: Callable[[Schema, Any], Schema] = lambda schema, _: schema) -> None:
        self._adapt = adapt
        self._known: list[tuple[Any, Any, Any, Schema]] = []

    def of(self, reader: Any, wide: WideIntegers) -> Schema:
        stored, metadata = reader.metadata.schema, reader.metadata.metadata or {}
        alike = [known for known in self._known[-20:] if known[0].equals(stored)]
        for _, known_metadata, _, schema in alike:
            if known_metadata == metadata:
                return schema
        arrow = reader.schema_arrow
        for _, _, known_arrow, schema in alike:  # pandas writes each file's own row count into its metadata
            if (
                known_arrow is not None
                and known_arrow.equals(arrow)
                and index_columns(known_arrow) == index_columns(arrow)
            ):
                return schema
        leaves = restored(leaves_of(arrow, index_columns(arrow)), reader.metadata, wide)
        own = Schema(leaves, _utc_columns(leaves, stored, metadata))
        schema = self._adapt(own, arrow)
        self._known.append((stored, metadata, arrow if _needs_no_notes(own) else None, schema))
        return schema


def _needs_no_notes(schema: Schema) -> bool:
    """Tell whether a schema follows from the Arrow types alone, whatever else a writer noted in the footer."""
    return not schema.utc and not any(leaf.decode for leaf in schema.leaves.values())


def _utc_columns(leaves: Mapping[str, Leaf], stored: Any, metadata: Mapping[bytes, bytes]) -> frozenset[str]:
    """Name the INT96 columns, which Spark and Hive write in UTC, less those that Arrow wrote without a zone."""
    timestamps = (name for name, leaf in leaves.items() if family(leaf.type) == "datetime")
    names = [name for name in timestamps if stored.column(leaves[name].index).physical_type == "INT96"]
    if names and ARROW_SCHEMA in metadata:
        written = leaves_of(pa.ipc.read_schema(pa.py_buffer(b64decode(metadata[ARROW_SCHEMA]))))
        return frozenset(name for name in names if name not in written or getattr(written[name].type, "tz", None))
    return frozenset(names)


def _fits_dictionary(column_chunk: Any) -> bool:
    """Tell whether text can be read as a dictionary, which is faster but holds every label of the row group."""
    limit = min(max(LONGEST_LABEL * column_chunk.num_values, DECODED_BYTES), _LARGEST_DICTIONARY)
    return column_chunk.total_uncompressed_size <= limit and "DELTA" not in str(column_chunk.encodings)


def _rows_within(limit: int, size: int, rows: int) -> int:
    """Return how many rows make up `limit`, where `rows` of them make up `size`."""
    return max(1, limit * rows // max(size, 1))


class ParquetFile(Part):
    def __init__(self, entry: Entry, schemas: SchemaCache, *, keep_footer: bool) -> None:
        self._entry, self._remote, self._keep_footer = entry, bool(entry.store.scheme), keep_footer
        self._footer: Any = None
        self._handle: Any = None
        self._opened_at = 0.0
        self._idle: list[Any] = []  # readers on `_handle`: one serves one thread at a time
        self._wide: WideIntegers = {}
        with self._failures():
            reader = self._open_reader(self._open_file())
            self._footer, self.schema = reader.metadata, schemas.of(reader, self._wide)
            self.row_groups = [self._footer.row_group(group).num_rows for group in range(self._footer.num_row_groups)]

    def read(self, groups: Sequence[int], columns: Sequence[Leaf]) -> Iterator[Any]:
        indices = sorted(index for column in columns for index in column.indices)
        rows = sum(self.row_groups[group] for group in groups)
        with self._failures(), self._reader(columns) as reader:
            step = min(self._batch_rows(reader.metadata.row_group(group), columns) for group in groups)
            if rows <= step:
                yield reader.read_row_groups(groups, indices, False)
            else:
                batches = reader.iter_batches(step, groups, indices, False)
                yield from (pa.Table.from_batches([batch]) for batch in batches)  # pa.table would import pandas

    def statistics(self, group: int, column: Leaf) -> Statistics:
        with self._failures():
            stored = self._footer and self._footer.row_group(group).column(column.index).statistics
            if stored is None:
                return Statistics()
            return Statistics(_bounds(stored, column.type) if stored.has_min_max else None, stored.null_count)

    def close(self) -> None:
        self._handle, self._idle = None, []
        if not self._keep_footer:
            self._footer = None

    def _batch_rows(self, row_group: Any, columns: Sequence[Leaf]) -> int:
        """Return how many rows to decode at a time, so that they take a few megabytes at most."""
        if len(columns) > 1:
            return min(_DECODED_TEXTS, _rows_within(DECODED_BYTES, row_group.total_byte_size, row_group.num_rows))
        (column,) = columns
        kind = family(column.type)
        if kind == "vector":
            return _rows_within(_DECODED_VALUES, row_group.column(column.indices[-1]).num_values, row_group.num_rows)
        if kind not in ("text", "bytes"):
            return _DECODED_VALUES
        if column.index in self._dictionaries:
            return _DECODED_INDICES
        size = row_group.column(column.index).total_uncompressed_size
        return min(_DECODED_TEXTS, _rows_within(DECODED_BYTES, size, row_group.num_rows))

    @cached_property
    def _dictionaries(self) -> list[int]:
        """The text columns that are read as dictionaries."""
        footer = self._footer or self._open_reader(self._open_file()).metadata
        groups = [footer.row_group(group) for group in range(len(self.row_groups))]
        indices = (leaf.index for leaf in self.schema.texts if leaf.index >= 0 and _may_be_dictionary(leaf))
        return [index for index in indices if all(_fits_dictionary(group.column(index)) for group in groups)]

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except DriftmonError, MemoryError:
            raise
        except Exception as error:  # a store's client library may raise anything
            if failure := storage.store_failure(self._entry.name, "read", error):
                raise failure from None
            if not isinstance(error, OSError | pa.ArrowException | ValueError):
                raise
            cause = " ".join(storage.redact(str(error)).split())[:200].rstrip(".")
            if isinstance(error, pa.ArrowNotImplementedError):
                raise DataError(
                    f"{self._entry.name} uses something that Arrow cannot read ({cause}). Write it without that."
                ) from None
            refuse_csv(self._entry.name)
            raise DataError(
                f"{self._entry.name} is not Parquet, or is truncated or corrupt ({cause}). If it is still being "
                "written, try again later. Otherwise write it again, or move it out of the folder."
            ) from None

    def _open_file(self) -> Any:
        entry = self._entry
        if self._remote:
            handle = entry.store.filesystem.open_input_file(entry.path)
            same = handle.size() == entry.size
        else:
            handle = pa.OSFile(entry.path)
            now = Path(entry.path).stat()  # after opening, so that a swap in between shows
            same = now.st_size == entry.size and abs(now.st_mtime_ns - (entry.mtime_ns or 0)) < 1000
        if not same and entry.revision is None:  # its footer would describe other bytes
            raise TransientError(f"{entry.name} changed while it was being read. Run the check again.")
        return handle

    def _open_reader(
        self, handle: Any, dictionaries: Sequence[int] = (), *, footer: Any = None, prefetch: bool = False
    ) -> Any:
        large = (self._entry.size or 0) >= 8 * _BUFFER_BYTES
        # Not pq.ParquetFile, which indexes every column's name on each opening and cannot tell "a.b" from a struct's.
        reader = pq.ParquetReader()
        open_with = partial(
            reader.open,
            handle,
            read_dictionary=dictionaries,
            pre_buffer=prefetch,
            buffer_size=0 if prefetch or not large else _REMOTE_BUFFER_BYTES if self._remote else _BUFFER_BYTES,
            coerce_int96_timestamp_unit="us",  # at nanoseconds, years past 2262 wrap round
            page_checksum_verification=True,
            arrow_extensions_enabled=True,
        )
        try:
            open_with(metadata=footer or self._footer)
        except pa.ArrowNotImplementedError:  # by now the footer has been parsed
            readable, self._wide = without_wide_integers(reader.metadata)
            open_with(metadata=readable)
        return reader

    @contextmanager
    def _reader(self, columns: Sequence[Leaf]) -> Iterator[Any]:
        """Lend a reader. One that reads a single column is kept, since the file's other columns will follow."""
        if len(columns) > 1:
            yield self._open_reader(self._open_file(), prefetch=self._remote)
            return
        (column,) = columns
        if (
            pa.types.is_dictionary(column.type)
            and column in self.schema.texts
            and column.index not in self._dictionaries
        ):
            # Restoring a categorical of long text would take several copies of all its labels, so read plain strings.
            handle = self._open_file()
            yield self._open_reader(handle, footer=without_arrow_schema(self._open_reader(handle).metadata))
            return
        if self._remote and (self._handle is None or time.monotonic() - self._opened_at > _HANDLE_SECONDS):
            self._handle, self._idle, self._opened_at = self._open_file(), [], time.monotonic()
        handle = self._handle or self._open_file()
        if self._handle is None and _descriptors.acquire(blocking=False):
            self._handle = handle
            weakref.finalize(handle, _descriptors.release)
        try:
            reader = self._idle.pop()
        except IndexError:
            reader = self._open_reader(handle, self._dictionaries)
        with suppress(GeneratorExit):  # a caller that stops early leaves the reader sound
            yield reader
        if self._handle is handle:
            self._idle.append(reader)


def _may_be_dictionary(leaf: Leaf) -> bool:
    """Tell whether Arrow can read a column of text or bytes as a dictionary."""
    special = isinstance(leaf.type, pa.BaseExtensionType) or pa.types.is_fixed_size_binary(leaf.type)
    return pa.types.is_dictionary(leaf.type) or (len(leaf.path) == 1 and not special)


def _bounds(stored: Any, arrow_type: Any) -> tuple[Any, Any] | None:
    """Translate Parquet's least and greatest values to the units of `Statistics`, for the types that have one."""
    low, high, kind, plain = stored.min_raw, stored.max_raw, family(arrow_type), plain_type(arrow_type)
    if kind == "datetime" and stored.logical_type.type in ("DATE", "TIMESTAMP"):
        each = _MICROS_EACH.get(json.loads(stored.logical_type.to_json()).get("timeUnit"), DAY)
        return tuple(to_micros([low, high], each).tolist())
    # The raw value of a large unsigned integer is negative.
    whole = pa.types.is_signed_integer(plain) or (pa.types.is_unsigned_integer(plain) and min(low, high) >= 0)
    return (low, high) if whole or kind == "text" else None
