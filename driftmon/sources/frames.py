"""Data that is already in memory: pandas frames, Arrow tables, and whatever speaks Arrow's stream protocol."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from driftmon.columns import Field
from driftmon.errors import ConfigError, DataError
from driftmon.sources.parts import Frame, Layout
from driftmon.sources.schema import index_columns, leaves_of


def frame_of(data: Any) -> Frame:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame | pandas.Series):
        return _from_pandas(pandas.DataFrame(data))
    if not isinstance(data, Mapping) and not hasattr(data, "__arrow_c_stream__"):
        raise ConfigError(f"Cannot read a {type(data).__name__}. Pass a path, a pandas frame or an Arrow table.")
    try:
        table = data if isinstance(data, pa.Table) else pa.table(dict(data) if isinstance(data, Mapping) else data)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise DataError(f"Cannot read this {type(data).__name__} as a table: {error}. Pass named columns.") from None
    return Frame(table, Layout(leaves_of(table.schema, index_columns(table.schema))))


def _from_pandas(frame: Any) -> Frame:
    """Column by column, so that one that Arrow cannot hold is skipped with a reason and the others are scored."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*frame.items(), *((name, frame.index.get_level_values(name)) for name in levels)]
    names, arrays, unreadable = [], [], {}
    for label, column in columns:
        name = ".".join(map(str, label)) if isinstance(label, tuple) else str(label)
        try:
            array = _array(column)
        except (pa.ArrowException, TypeError, ValueError, OverflowError):
            held = "values of mixed or unknown Python types" if column.dtype == object else f"{column.dtype} values"
            array, unreadable[name] = pa.nulls(len(frame)), Field(str(column.dtype), (), f"{held} have no distance")
        names.append(name)
        arrays.append(array)
    table = pa.Table.from_arrays(arrays, names=names)
    leaves = leaves_of(table.schema, list(map(str, levels)))
    leaves |= {name: replace(leaves[name], field=field) for name, field in unreadable.items()}
    return Frame(table, Layout(leaves))


def _array(column: Any) -> Any:
    if hasattr(column, "sparse"):
        column = column.sparse.to_dense()
    if hasattr(column, "cat") and column.cat.categories.inferred_type == "interval":  # the bins of pandas.cut
        column = column.cat.rename_categories(str)
    plain_floats = isinstance(column.dtype, np.dtype) and column.dtype.kind == "f"
    return pa.array(column, from_pandas=not plain_floats)  # NaN is missing anyway: no need to find it twice
