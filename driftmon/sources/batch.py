"""A bounded share of a table's rows, read a column at a time."""

import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, overload

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftmon.columns import Column, Ints, Labels, Numbers, Rows, Vectors
from driftmon.result import ColumnKind
from driftmon.sources.convert import Run, float_type, to_labels, to_numbers, to_vectors
from driftmon.sources.filters import Wanted, rows_matching
from driftmon.sources.parts import Frame, ParquetFile, Piece
from driftmon.sources.placing import read_times
from driftmon.sources.schema import descend
from driftmon.sources.times import Clock, Spans

# Below this many rows a file, going back to it for each column costs more than its rows do.
_FEW_ROWS, _FEW_ROWS_REMOTE = 4096, 65_536
_FEW_FILES = 4
_FILES_A_TABLE = 256


@dataclass(frozen=True)
class Selection:
    """Which rows are wanted, and what must be known to read them."""

    clock: Clock | None
    spans: Spans
    where: Wanted
    widths: Mapping[str, int | None]  # of the vector columns


@dataclass(frozen=True)
class Chunk:
    """Where some rows are. It holds none of them."""

    pieces: Sequence[Piece]
    selection: Selection

    @property
    def rows(self) -> int:
        """Before the spans and `where` apply."""
        return sum(piece.rows for piece in self.pieces)

    def open(self, columns: Collection[str] | None = None, threads: int = 1) -> "Batch":
        """`columns` are those that will be read, by default all: small files give theirs at once, on `threads`."""
        return Batch(self, columns, threads)


@dataclass
class _Stretch:
    """Neighbouring files of one layout, with the columns that were read from all of them at once."""

    files: list[list[Piece]]
    loaded: Any = None
    names: Collection[str] = ()

    def load(self, columns: Collection[str] | None) -> None:
        leaves = self.files[0][0].part.layout.leaves
        wanted = leaves.keys() if columns is None else leaves.keys() & columns
        self.names = {name for name in wanted if leaves[name].field.kinds}
        indices = sorted(leaves[name].index for name in self.names)
        files = ((pieces[0].part, [piece.group for piece in pieces]) for pieces in self.files)
        if indices:
            self.loaded = pa.concat_tables(
                [part.load(groups, indices) for part, groups in files if isinstance(part, ParquetFile)]
            )
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # the labels may outgrow a narrow index
                self.loaded = self.loaded.combine_chunks()

    def read(self, name: str, *, whole: bool) -> Iterator[Run]:
        if name in self.names:
            path = self.files[0][0].part.layout.leaves[name].path
            yield from (descend(run, path[1:]) for run in self.loaded.column(path[0]).chunks)
        else:
            for pieces in self.files:
                yield from pieces[0].part.read(pieces, name, whole=whole)


def _small(pieces: Sequence[Piece]) -> bool:
    part = pieces[0].part
    if isinstance(part, Frame) or any(piece.rows < part.sizes[piece.group] for piece in pieces):
        return False
    remote = isinstance(part, ParquetFile) and part.store.scheme
    return sum(piece.rows for piece in pieces) <= (_FEW_ROWS_REMOTE if remote else _FEW_ROWS * len(pieces))


def _stretches(pieces: Sequence[Piece], columns: Collection[str] | None, threads: int) -> list[_Stretch]:
    files = [list(own) for _, own in groupby(pieces, key=lambda piece: piece.part)]
    stretches: list[_Stretch] = []
    to_load: list[_Stretch] = []
    first = pieces[0].part
    store = first.store if isinstance(first, ParquetFile) else None
    step = 1 if store and store.scheme else _FILES_A_TABLE
    for (_, small), neighbours in groupby(files, key=lambda own: (own[0].part.layout, _small(own))):
        alike = list(neighbours)
        made = [_Stretch(alike[start : start + step]) for start in range(0, len(alike), step)]
        stretches += made
        if small and (step == 1 or len(alike) > _FEW_FILES):
            to_load += made
    if store:
        store.map(lambda stretch: stretch.load(columns), to_load, threads)
    return stretches


def _rows_of(keep: NDArray[np.bool_]) -> Rows:
    kept = np.flatnonzero(keep)
    return slice(kept[0], kept[-1] + 1) if len(kept) and kept[-1] - kept[0] + 1 == len(kept) else kept


class Batch:
    """The rows of a chunk that lie in the spans and pass `where`."""

    def __init__(self, chunk: Chunk, columns: Collection[str] | None, threads: int) -> None:
        self._selection, self._stored = chunk.selection, chunk.rows
        where, clock = chunk.selection.where, chunk.selection.clock
        self._stretches = _stretches(chunk.pieces, None if columns is None else {*columns, *where}, threads)
        for part in {piece.part for piece in chunk.pieces}:
            if isinstance(part, ParquetFile):
                weakref.finalize(self, part.close)
        self._layouts = {piece.part.layout for piece in chunk.pieces}
        self._kept: Rows = slice(None)
        self.times: Ints | None = None
        self.rows = self._stored
        masks = [rows_matching(self.read(name, "categorical"), labels) for name, labels in where.items()]
        if clock:
            files = (pieces for stretch in self._stretches for pieces in stretch.files)
            self.times = np.concatenate([times for pieces in files for times in read_times(pieces, clock)])
            masks.append(chunk.selection.spans.hold(self.times))
        if masks and not (keep := np.logical_and.reduce(masks)).all():
            self._kept, self.rows = _rows_of(keep), int(np.count_nonzero(keep))
            self.times = None if self.times is None else self.times[self._kept]

    @overload
    def read(self, name: str, kind: Literal["numeric"]) -> Numbers: ...
    @overload
    def read(self, name: str, kind: Literal["categorical"]) -> Labels: ...
    @overload
    def read(self, name: str, kind: Literal["vector"]) -> Vectors: ...
    @overload
    def read(self, name: str, kind: ColumnKind) -> Column: ...
    def read(self, name: str, kind: ColumnKind) -> Column:
        """One column, from any thread. It is missing where a file lacks it or cannot give it as this kind."""
        runs = (run for stretch in self._stretches for run in stretch.read(name, whole=kind == "categorical"))
        if kind == "categorical":
            return to_labels(runs, self._stored).take(self._kept)
        dtype = float_type(layout.leaves[name].type for layout in self._layouts if name in layout.leaves)
        if kind == "numeric":
            return to_numbers(runs, self._stored, dtype).take(self._kept)
        return to_vectors(runs, self._stored, dtype, self._selection.widths.get(name)).take(self._kept)
