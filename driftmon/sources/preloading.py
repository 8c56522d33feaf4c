"""Reading all the columns of small files at once, since going back for each one costs more than their rows do."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import pyarrow as pa

from driftmon.sources.arrays import Array
from driftmon.sources.ranges import Cursors, RowRange, wrong_row_count
from driftmon.sources.schema import Leaf, arrays_of
from driftmon.sources.text import is_long

_FEW_ROWS, _FEW_ROWS_REMOTE = 4096, 65_536
_FEW_BYTES_REMOTE = 16 << 20
_FEW_FILES = 4
_FILES_A_BLOCK = 256


@dataclass
class _Allowance:
    """How many more bytes may be preloaded. Threads share it, and may overdraw it by one table each."""

    left: float


class Block:
    """Neighbouring files of one schema. Some columns may be held in memory, and the rest are read when asked."""

    def __init__(self, files: Sequence[Sequence[RowRange]]) -> None:
        self._files, self._schema = files, files[0][0].part.schema
        self._tables: list[Any] = []
        self._preloaded: Collection[str] = ()

    def read(self, name: str, cursors: Cursors) -> Iterator[Array]:
        if name in self._preloaded:
            return (array for table in self._tables for array in arrays_of(table, self._schema.leaves[name]))
        return (array for file in self._files for rows in file for array in cursors.read(rows, name))

    def preload(self, names: Collection[str] | None, allowance: _Allowance) -> None:
        """Hold these columns, by default all, apart from long text and wide vectors, if the allowance covers them."""
        leaves = self._schema.leaves
        columns = {name: leaf for name, leaf in leaves.items() if leaf.field.kinds and (names is None or name in names)}
        if not columns or allowance.left < 0:
            return
        unbounded = {leaf.path[0] for leaf in columns.values() if "numeric" not in leaf.field.kinds}
        tables = []
        for table in self._read_files(list(columns.values())):
            if long := {name for name in unbounded if is_long(table.column(name))}:
                self.preload({name for name, leaf in columns.items() if leaf.path[0] not in long}, allowance)
                return
            allowance.left -= table.get_total_buffer_size()
            if allowance.left < 0:
                return
            tables.append(table)
        # Files may differ in a column's encoding, and their labels together may outgrow a dictionary's narrow index.
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            tables = [pa.concat_tables(tables)]
            tables = [tables[0].combine_chunks()]
        self._tables, self._preloaded = tables, columns.keys()

    def _read_files(self, columns: Sequence[Leaf]) -> Iterator[Any]:
        for file in self._files:
            missing = sum(rows.rows for rows in file)
            for table in file[0].part.read([rows.group for rows in file], columns):
                missing -= table.num_rows
                yield table
            if missing:
                raise wrong_row_count(file[0].entry)


def _is_small(file: Sequence[RowRange]) -> bool:
    entry, part, total = file[0].entry, file[0].part, sum(rows.rows for rows in file)
    if any(rows.rows < part.row_groups[rows.group] for rows in file):
        return False
    if not entry.store.scheme:
        return total <= _FEW_ROWS * len(file)
    as_numbers = 16 * sum(part.row_groups) * len(part.schema.leaves)  # bytes, with room to spare
    return total <= _FEW_ROWS_REMOTE and (entry.size or 0) <= max(_FEW_BYTES_REMOTE, as_numbers)


def blocks_of(ranges: Sequence[RowRange], names: Collection[str] | None, max_bytes: int, threads: int) -> list[Block]:
    """Gather the ranges, in order, into blocks, and preload these columns of the small files.

    `max_bytes` holds for the local disk only: on an object store, each return to a file would cost a request.
    """
    files = [list(own) for _, own in groupby(ranges, key=lambda rows: rows.part)]
    store = ranges[0].entry.store
    share = min(_FILES_A_BLOCK, math.ceil(len(files) / threads))  # each thread reads a block
    step, allowance = (1, _Allowance(math.inf)) if store.scheme else (share, _Allowance(max_bytes))
    blocks: list[Block] = []
    to_preload: list[Block] = []
    for (_, small), neighbours in groupby(files, key=lambda file: (file[0].part.schema, _is_small(file))):
        alike = list(neighbours)
        made = [Block(alike[start : start + step]) for start in range(0, len(alike), step)]
        blocks += made
        if small and (store.scheme or len(alike) > _FEW_FILES):
            to_preload += made
    store.map(lambda block: block.preload(names, allowance), to_preload, threads)
    return blocks
