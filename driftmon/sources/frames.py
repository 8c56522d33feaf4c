"""Data that is already in memory: pandas frames, Arrow tables, and whatever speaks Arrow's stream protocol."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from driftmon.columns import Field
from driftmon.errors import DataError
from driftmon.labels import shorten
from driftmon.sources.protocol import Entry, Part, PartitionFilter, Table
from driftmon.sources.schema import Leaf, Schema, leaves_of
from driftmon.sources.text import is_long, spell_number, spell_values

_TEXT_ROWS = 8192  # of Python strings, copied at a time


class Frame(Table, Part):
    """A table that is its own only part, with one row group."""

    name = "the frame"

    def __init__(self, table: Any, schema: Schema) -> None:
        self._table, self.schema, self.row_groups = table, schema, [table.num_rows]

    def list(self, wanted: PartitionFilter) -> Sequence[Entry]:
        return [Entry(self.name)]

    def open(self, entry: Entry) -> Part:
        return self

    def read(self, groups: Sequence[int], columns: Sequence[Leaf]) -> Iterator[Any]:
        yield self._table


def open_table(data: Any) -> Table | None:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame | pandas.Series):
        return _from_pandas(pandas.DataFrame(data))
    if (polars := sys.modules.get("polars")) and isinstance(data, polars.DataFrame):
        data = data.cast({polars.Int128: polars.Float64, polars.UInt128: polars.Float64})  # Arrow has no such types
    if not isinstance(data, Mapping) and not hasattr(data, "__arrow_c_stream__"):
        return None
    try:
        table = data if isinstance(data, pa.Table) else pa.table(_arrays(data) if isinstance(data, Mapping) else data)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise DataError(f"Cannot read this {type(data).__name__} as a table: {error}. Pass named columns.") from None
    return Frame(table, Schema.of(table.schema))


def _arrays(columns: Mapping[str, Any]) -> dict[str, Any]:
    def array(values: Any) -> Any:
        try:
            return pa.table({"": values}).column(0)
        except pa.ArrowInvalid, pa.ArrowTypeError:
            return _mixed_labels(values)

    return {name: array(values) for name, values in columns.items()}


def _mixed_labels(values: Iterable[Any]) -> Any:
    """Spell Python's strings, numbers and booleans as labels, each as it would be in a column of its own type."""

    def spell(value: Any) -> str | None:
        if isinstance(value, str | None):
            return value and shorten(value)
        if isinstance(value, bool | np.bool_):
            return str(value).lower()
        if isinstance(value, Real | Decimal):
            return spell_number(value)
        raise TypeError(f"a column mixes {type(value).__name__} with other types")

    return pa.array(list(map(spell, values)), pa.string())


def _from_pandas(frame: Any) -> Frame:
    """Convert each column alone, so that one that Arrow cannot hold is skipped and the others are still scored."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*frame.items(), *((name, frame.index.get_level_values(name)) for name in levels)]
    names, arrays, unreadable = [], [], {}
    for label, column in columns:
        name = ".".join(map(str, label)) if isinstance(label, tuple) else str(label)
        try:
            array = _array(column)
        except pa.ArrowException, TypeError, ValueError, OverflowError:
            held = "values of mixed or unknown Python types" if column.dtype == object else f"{column.dtype} values"
            array, unreadable[name] = pa.nulls(len(frame)), Field(str(column.dtype), (), f"{held} have no distance")
        names.append(name)
        arrays.append(array)
    table = pa.Table.from_arrays(arrays, names=names)
    leaves = leaves_of(table.schema, list(map(str, levels)))
    leaves |= {name: replace(leaves[name], field=field) for name, field in unreadable.items()}
    return Frame(table, Schema(leaves))


def _array(column: Any) -> Any:
    from pandas.api.types import infer_dtype

    if hasattr(column, "sparse"):
        column = column.sparse.to_dense()
    if hasattr(column, "cat") and column.cat.categories.inferred_type == "interval":  # the bins of pandas.cut
        column = column.cat.rename_categories(str)
    if column.dtype == object and (held := infer_dtype(column)) in ("string", "bytes"):
        return _texts(column.to_numpy(), pa.string() if held == "string" else pa.binary())
    plain_floats = isinstance(column.dtype, np.dtype) and column.dtype.kind == "f"
    try:
        return pa.array(column, from_pandas=not plain_floats)  # NaN is missing anyway: no need to find it twice
    except pa.ArrowInvalid, pa.ArrowTypeError:
        return _mixed_labels(np.where(column.isna(), None, column.astype(object)))


def _texts(values: Any, arrow_type: Any) -> Any:
    """Copy Python's strings or bytes into Arrow, shortening long ones on the way so that they are not held twice."""
    slices = (values[start : start + _TEXT_ROWS] for start in range(0, len(values), _TEXT_ROWS))
    arrays = (pa.array(rows, arrow_type, from_pandas=True) for rows in slices)
    short = [pa.array(spell_values(array), arrow_type) if is_long(array) else array for array in arrays]
    return pa.chunked_array(short, arrow_type)
