"""Copying some of a table's rows to Parquet, with every column as it is stored."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from driftmon.columns import Ints
from driftmon.sources.batch import Chunk
from driftmon.sources.ranges import RowRange
from driftmon.sources.schema import arrays_of, decoded, plain_type


def to_parquet(chosen: Iterable[tuple[Chunk, Ints]], chunks: Sequence[Chunk]) -> tuple[bytes, int]:
    """Return a Parquet file of the chosen rows, and their number. Each chunk comes with their sorted positions.

    `chunks` are all that may be chosen from. Struct fields become columns with dotted names, and partition keys text.
    """
    schema, sink, count = _schema(rows for chunk in chunks for rows in chunk.ranges), pa.BufferOutputStream(), 0
    with pq.ParquetWriter(sink, schema, compression="zstd") as writer:
        for chunk, positions in chosen:
            if tables := [_conformed(columns, schema) for columns in _taken(chunk, positions)]:
                writer.write_table(pa.concat_tables(tables))
            count += len(positions)
    return bytes(sink.getvalue()), count


def _schema(ranges: Iterable[RowRange]) -> Any:
    """Give each column a type that holds its values in all the files. Where there is none, they are written as text."""
    types: dict[str, dict[Any, None]] = {}
    for rows in ranges:
        stored = {name: _writable(leaf.type) for name, leaf in rows.part.schema.leaves.items()}
        for name, own in (stored | {key: pa.string() for key in rows.entry.keys if key not in stored}).items():
            types.setdefault(name, {})[own] = None

    def common(name: str) -> Any:
        try:
            return pa.unify_schemas([pa.schema({name: own}) for own in types[name]], promote_options="permissive")[0]
        except pa.ArrowTypeError, pa.ArrowInvalid:
            return pa.field(name, pa.large_string())

    return pa.schema(map(common, types))


def _writable(arrow_type: Any) -> Any:
    plain = plain_type(arrow_type)
    return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(plain, plain)


def _taken(chunk: Chunk, positions: Ints) -> Iterator[dict[str, Any]]:
    """Yield the rows at these positions as columns, a few megabytes at a time. Other row groups are not read."""
    first = 0
    for rows in chunk.ranges:
        wanted = positions[slice(*positions.searchsorted([first, first + rows.rows]))] - first + rows.start
        first, leaves, at = first + rows.rows, rows.part.schema.leaves, 0
        for table in rows.part.read([rows.group], list(leaves.values())) if len(wanted) else ():
            own = wanted[slice(*wanted.searchsorted([at, at + table.num_rows]))] - at
            at += table.num_rows
            if len(own):
                keys = {
                    key: pa.repeat(pa.scalar(value, pa.string()), len(own)) for key, value in rows.entry.keys.items()
                }
                yield keys | {name: _column(arrays_of(table, leaf), own) for name, leaf in leaves.items()}
            if at > wanted[-1]:
                break


def _column(arrays: Iterable[Any], rows: Ints) -> Any:
    plain = [decoded(array) for array in arrays]
    return pa.chunked_array([array.cast(_writable(array.type)) for array in plain]).take(np.asarray(rows))


def _conformed(columns: Mapping[str, Any], schema: Any) -> Any:
    rows = len(next(iter(columns.values())))

    def column(field: Any) -> Any:
        if field.name not in columns:
            return pa.nulls(rows, field.type)
        try:
            return columns[field.name].cast(field.type, safe=not pa.types.is_floating(field.type))
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:  # lists or bytes, where other files have another type
            if field.type != pa.large_string():
                raise
            return pa.array([None if own is None else str(own) for own in columns[field.name].to_pylist()], field.type)

    return pa.table(list(map(column, schema)), schema=schema)
