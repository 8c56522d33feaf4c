"""What Delta and Iceberg share: a snapshot is a list of Parquet files, less some rows, under the table's own names.

Their libraries read the metadata. The files are read like any other Parquet, which keeps the rows in one order, the
memory bounded, and the credentials in one place.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftmon import storage
from driftmon.columns import Ints
from driftmon.errors import ConfigError, DataError, DriftmonError
from driftmon.sources.listing import MAX_FILES
from driftmon.sources.parquet import FOOTERS_KEPT, ParquetFile, SchemaCache
from driftmon.sources.protocol import Entry, Part, Statistics, Store
from driftmon.sources.schema import Leaf, Schema, describe_column, family, plain_type
from driftmon.storage.errors import quoted
from driftmon.storage.uris import split

_CONSTANT_ROWS = 1 << 16
_FIELD_ID = b"PARQUET:field_id"


@dataclass(frozen=True)
class TableColumn:
    """A column of the table, or a field of a struct, and how to find it in a data file."""

    name: str
    stored_names: Sequence[str]  # what files without field ids call it
    field_id: int | None = None
    children: Sequence[TableColumn] = ()
    utc: bool = False  # whether it holds instants, whatever a file says of their zone
    default: Any = None  # an Arrow scalar: its value in files that were written before it was added


def require(extra: str, uri: str, *modules: str) -> None:
    """Import a format's libraries, or say how to install them."""
    try:
        for module in modules:
            import_module(module)
    except ImportError as error:
        raise ConfigError(
            f"Reading {uri} needs driftmon's `{extra}` extra ({error}). Install driftmon again with it, as in "
            f"`pip install '.[{extra}]'` from its source folder."
        ) from None


@contextmanager
def metadata_failures(table: str) -> Iterator[None]:
    """Report whatever a library raises on a table's metadata as a fault of that table."""
    try:
        yield
    except DriftmonError, MemoryError:
        raise
    except Exception as error:
        raise DataError(
            f"Cannot read {table}: {quoted(error)}. Its metadata is damaged, or uses a feature that is not supported. "
            "Check that the engine that wrote it can read it."
        ) from None


class Locator:
    """Finds the store and the path of the absolute URIs in a table's metadata, from any thread."""

    def __init__(self, connect: Callable[[str], tuple[Store, str]] = Store.of) -> None:
        self._connect, self._context = connect, copy_context()  # which holds the Airflow task's connections
        self._buckets: dict[tuple[str, str], tuple[Store, str]] = {}

    def __call__(self, uri: str) -> tuple[Store, str]:
        address = split(re.sub(r"^file:/*", "/", uri))
        bucket, path = (address.cloud or address.scheme, address.authority), address.path.rstrip("/")
        if bucket not in self._buckets:
            store, found = self._context.copy().run(self._connect, "".join(address))
            self._buckets[bucket] = store, found.removesuffix(path) if address.root else ""
        store, start = self._buckets[bucket]
        return store, start + (path if address.root else storage.absolute(path))


class DataFiles:
    """Opens the data files of one snapshot."""

    def __init__(self, table: str, columns: Sequence[TableColumn]) -> None:
        self._table, self._opened = table, count()
        self._defaults = {column.name: column.default for column in columns if column.default is not None}
        self._schemas = SchemaCache(partial(_renamed, columns, table))

    def in_order(self, entries: Sequence[Entry]) -> list[Entry]:
        """Sort files by partition and then by age, since a log lists them in no fixed order."""
        if len(entries) > MAX_FILES:
            raise DataError(f"{self._table} needs more than the limit of {MAX_FILES:,} files. Compact it.")
        return sorted(entries, key=lambda own: ([text or "" for text in own.keys.values()], own.mtime_ns, own.path))

    def open(self, entry: Entry, deleted: Ints) -> Part:
        """Open a file without the rows at the `deleted` positions."""
        try:
            file = ParquetFile(entry, self._schemas, keep_footer=next(self._opened) < FOOTERS_KEPT)
        except DataError:
            if entry.store.info(entry.path).is_file:
                raise
            raise DataError(
                f"{self._table} lists {entry.name}, which is gone. A vacuum deletes the files of old versions: use a "
                "newer version, and keep a reference for good with `driftmon fit`."
            ) from None
        deleted = np.unique(deleted)
        if len(deleted) and not 0 <= deleted[0] <= deleted[-1] < sum(file.row_groups):
            raise DataError(f"{self._table} deletes rows that {entry.name} does not have. Repair the table.")
        return _AmendedFile(file, deleted, self._defaults) if len(deleted) or self._defaults else file


def _renamed(columns: Sequence[TableColumn], table: str, schema: Schema, arrow_schema: Any) -> Schema:
    """Give a file's columns the table's names. Those that the table has dropped are left out."""
    if not any(_field_id(own) is not None for own in arrow_schema) and not any(own.stored_names for own in columns):
        raise DataError(f"{table} has files without field ids, and no name mapping for them. Rewrite those files.")
    found = dict(_matches(columns, arrow_schema, (), ()))
    leaves, utc = {}, set()
    for leaf in schema.leaves.values():
        if leaf.path in found:
            name, column = found[leaf.path]
            leaves[name] = replace(leaf, field=describe_column(name, pa.field(name, leaf.type)))
            utc |= {name} if column.utc and family(leaf.type) == "datetime" else set()
    for column in columns:
        if column.default is not None and column.name not in leaves:
            field = describe_column(column.name, pa.field(column.name, column.default.type))
            leaves[column.name] = Leaf((f"default of {column.name}",), column.default.type, -1, field)
    return Schema(leaves, frozenset(utc))


def _field_id(stored: Any) -> int | None:
    number = int((stored.metadata or {}).get(_FIELD_ID, -1))
    return number if number >= 0 else None


def _matches(
    columns: Sequence[TableColumn], fields: Any, path: tuple[str, ...], names: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], tuple[str, TableColumn]]]:
    """Yield the path of each stored field that the table still has, with its dotted name there and its column."""
    by_id = {column.field_id: column for column in columns if column.field_id is not None}
    by_name = {name: column for column in columns for name in column.stored_names}
    by_name = {name.lower(): column for name, column in by_name.items()} | by_name  # as Spark matches them
    for stored in fields:
        if by_id and (number := _field_id(stored)) is not None:
            column = by_id.get(number)
        else:
            column = by_name.get(stored.name) or by_name.get(stored.name.lower())
        if column:
            here, called = (*path, stored.name), (*names, column.name)
            yield here, (".".join(called), column)
            if pa.types.is_struct(plain := plain_type(stored.type)):
                yield from _matches(column.children, plain, here, called)


def _filtered(table: Any, keep: NDArray[np.bool_]) -> Any:
    bits = pa.py_buffer(np.packbits(keep, bitorder="little"))  # pa.array would import pandas
    plain = table.cast(pa.schema(map(_without_views, table.schema)))  # Arrow cannot filter those
    return plain.filter(pa.Array.from_buffers(pa.bool_(), len(keep), [None, bits]))


def _without_views(field: Any) -> Any:
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct(map(_without_views, field.type)))
    if pa.types.is_string_view(field.type) or pa.types.is_binary_view(field.type):
        return field.with_type(pa.large_string() if family(field.type) == "text" else pa.large_binary())
    return field


class _AmendedFile(Part):
    """A data file without its deleted rows, and with the defaults of the columns that it lacks."""

    def __init__(self, file: Part, deleted: Ints, defaults: Mapping[str, Any]) -> None:
        self._file, self._deleted, self.schema = file, deleted, file.schema
        self._defaults = {leaf.path[0]: defaults[name] for name, leaf in file.schema.leaves.items() if leaf.index < 0}
        self._starts = np.cumsum([0, *file.row_groups])
        self.row_groups = (np.diff(self._starts) - np.diff(deleted.searchsorted(self._starts))).tolist()

    def read(self, groups: Sequence[int], columns: Sequence[Leaf]) -> Iterator[Any]:
        stored = [column for column in columns if column.index >= 0]
        for group in groups:
            for table in self._kept(group, stored) if stored else self._blank(group):
                for name in (column.path[0] for column in columns if column.index < 0):
                    table = table.append_column(name, pa.repeat(self._defaults[name], table.num_rows))
                yield table

    def _kept(self, group: int, columns: Sequence[Leaf]) -> Iterator[Any]:
        start = self._starts[group]
        for table in self._file.read([group], columns):
            first, end = self._deleted.searchsorted([start, start + table.num_rows])
            keep = np.ones(table.num_rows, np.bool_)
            keep[self._deleted[first:end] - start] = False
            start += table.num_rows
            yield _filtered(table, keep) if first < end else table

    def _blank(self, group: int) -> Iterator[Any]:
        for start in range(0, self.row_groups[group], _CONSTANT_ROWS):
            yield pa.Table.from_arrays([pa.nulls(min(_CONSTANT_ROWS, self.row_groups[group] - start))], [""])

    def statistics(self, group: int, column: Leaf) -> Statistics:
        found = self._file.statistics(group, column) if column.index >= 0 else Statistics()
        # The bounds still hold, but a deleted row may have set one. An unknown null count marks them as not tight.
        return found if self.row_groups[group] == self._file.row_groups[group] else found._replace(nulls=None)

    def close(self) -> None:
        self._file.close()
