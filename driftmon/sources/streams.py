"""Polars' lazy frames and Arrow's datasets, which may be larger than memory.

A table is read a column at a time, and a query need not give its rows in one order twice. So the query is run once,
and its rows are streamed to a temporary Parquet file.
"""

import shutil
import sys
import tempfile
import weakref
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from driftmon.errors import DataError
from driftmon.sources.parquet import ParquetTable
from driftmon.sources.protocol import Entry, Part, Table
from driftmon.sources.schema import Schema

_ROW_GROUP_BYTES = 32 << 20


def open_table(data: Any) -> Table | None:
    polars, datasets = sys.modules.get("polars"), sys.modules.get("pyarrow.dataset")
    if polars and isinstance(data, polars.LazyFrame):
        write, errors = _write_lazy_frame, polars.exceptions.PolarsError
    elif datasets and isinstance(data, datasets.Dataset):
        write, errors = _write_dataset, pa.ArrowException
    else:
        return None
    table = _Spooled()
    try:
        write(data, table.path)
    except (errors, OSError) as error:
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise DataError(
            f"Cannot read this {type(data).__name__}: {cause}. Check that it can be read by itself, and that "
            f"{tempfile.gettempdir()} has room for its rows."
        ) from None
    return table


class _Spooled(ParquetTable):
    """A temporary file, which is deleted once neither the table nor its opened part is in use."""

    def __init__(self) -> None:
        folder = tempfile.mkdtemp(prefix="driftmon-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.path = f"{folder}/rows.parquet"
        super().__init__(self.path)

    def open(self, entry: Entry) -> Part:
        part = super().open(entry)
        weakref.finalize(part, id, self)  # the finalizer holds the table for as long as the part lives
        return part


def _write_lazy_frame(data: Any, path: str) -> None:
    data.sink_parquet(path, compression="lz4")


def _write_dataset(data: Any, path: str) -> None:
    batches = data.to_batches(batch_readahead=1, fragment_readahead=1, use_threads=False)
    texts = [".".join(leaf.path) for leaf in Schema.of(data.schema).texts]  # a dictionary of numbers only costs time
    with pq.ParquetWriter(path, data.schema, compression="lz4", use_dictionary=texts) as writer:
        held: list[Any] = []
        size = 0
        for batch in batches:  # a dataset of small files has small batches, which would be slow as row groups
            held.append(batch)
            if (size := size + batch.nbytes) >= _ROW_GROUP_BYTES:
                _write_row_group(writer, held)
                held, size = [], 0
        _write_row_group(writer, held)


def _write_row_group(writer: Any, batches: Sequence[Any]) -> None:
    writer.write_table(pa.Table.from_batches(batches, writer.schema))
