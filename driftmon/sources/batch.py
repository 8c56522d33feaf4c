"""A bounded share of a table's rows, read a column at a time."""

import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from driftmon.columns import Column, Ints, Labels, Numbers, Rows, Vectors
from driftmon.result import ColumnKind
from driftmon.sources.arrays import Array, between, taken
from driftmon.sources.convert import float_type, to_numbers, to_vectors
from driftmon.sources.filters import RowFilter, rows_matching
from driftmon.sources.preloading import blocks_of
from driftmon.sources.protocol import Part
from driftmon.sources.pruning import PrunedPart
from driftmon.sources.ranges import Cursors, RowRange
from driftmon.sources.text import to_labels


@dataclass(frozen=True)
class Chunk:
    """Says where some rows are, and holds none of them."""

    ranges: Sequence[RowRange]
    parts: Mapping[Part, PrunedPart]
    wanted: RowFilter
    widths: Mapping[str, int | None] = field(default_factory=dict)  # of the vector columns
    cursors: Cursors = field(default_factory=Cursors)
    preload_bytes: int = 0  # how much of small local files may be held at once

    @property
    def rows(self) -> int:
        """The number of rows before the spans and `where` apply."""
        return sum(rows.rows for rows in self.ranges)

    def open(self, columns: Collection[str] | None = None, threads: int = 1) -> Batch:
        """Find the wanted rows. Small files give all of `columns`, by default every one, at once and on `threads`."""
        return Batch(self, columns, threads)


def _rows_of(keep: NDArray[np.bool_]) -> Rows:
    kept = np.flatnonzero(keep)
    return slice(int(kept[0]), int(kept[-1]) + 1) if len(kept) and kept[-1] - kept[0] + 1 == len(kept) else kept


class Batch:
    """The rows of a chunk that lie in the spans and pass `where`. `times` has theirs, in UTC microseconds."""

    def __init__(self, chunk: Chunk, columns: Collection[str] | None, threads: int) -> None:
        self._chunk, self._stored = chunk, chunk.rows
        where, time = chunk.wanted.where, chunk.wanted.time
        needed = None if columns is None else {*columns, *where}
        self._blocks = blocks_of(chunk.ranges, needed, chunk.preload_bytes, threads)
        for part in {rows.part for rows in chunk.ranges}:
            weakref.finalize(self, part.close)
        self._schemas = {rows.part.schema for rows in chunk.ranges}
        self._kept: Rows = slice(None)
        self.times: Ints | None = None
        self.rows = self._stored
        masks = [rows_matching(self.read(name, "categorical"), labels) for name, labels in where.items()]
        if time:
            read = (chunk.parts[rows.part].read_times(rows, time, chunk.cursors) for rows in chunk.ranges)
            self.times = np.concatenate([times for own in read for times in own])
            masks.append(chunk.wanted.ranges.contains(self.times))
        if masks and not (keep := np.logical_and.reduce(masks)).all():
            self._kept, self.rows = _rows_of(keep), int(np.count_nonzero(keep))
            self.times = None if self.times is None else self.times[self._kept]

    def select(self, values: NDArray[Any]) -> NDArray[Any]:
        """Given a value for each of the chunk's rows, return those of this batch's rows."""
        return values[self._kept]

    @overload
    def read(self, name: str, kind: Literal["numeric"]) -> Numbers: ...
    @overload
    def read(self, name: str, kind: Literal["categorical"]) -> Labels: ...
    @overload
    def read(self, name: str, kind: Literal["vector"]) -> Vectors: ...
    @overload
    def read(self, name: str, kind: ColumnKind) -> Column: ...
    def read(self, name: str, kind: ColumnKind) -> Column:
        """Read one column, from any thread. It is missing where a file lacks it or cannot give it as this kind."""
        arrays, rows, kept = self._arrays(name), self._stored, self._kept
        if isinstance(kept, slice) and self.rows < rows:  # a day of a sorted file needs no later row decoded
            arrays, rows, kept = between(arrays, kept.start, kept.stop), self.rows, slice(None)
        if kind == "categorical":
            return to_labels(arrays, rows).take(kept)
        dtype = float_type(schema.leaves[name].type for schema in self._schemas if name in schema.leaves)
        if kind == "numeric":
            return to_numbers(arrays, rows, dtype).take(kept)
        return to_vectors(arrays, rows, dtype, self._chunk.widths.get(name)).take(kept)

    def sample(self, name: str, kind: ColumnKind, rows: Ints) -> Column:
        """Read some rows of a column. Only their labels are spelt, which is what takes time where all are distinct."""
        if kind != "categorical":
            return self.read(name, kind).take(rows)
        positions, places = np.unique(self.select(np.arange(self._stored))[rows], return_inverse=True)
        return to_labels(taken(self._arrays(name), positions), len(positions)).take(places)

    def _arrays(self, name: str) -> Iterator[Array]:
        return (array for block in self._blocks for array in block.read(name, self._chunk.cursors))
