"""Hashes of whole rows, kept as bottom-k sketches, which show duplicated rows and copied windows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Self
from zlib import crc32

import numpy as np

from driftmon.columns import Column, Floats, Ints, Labels, Numbers, Rows, Vectors
from driftmon.stats.kernel import BLOCK
from driftmon.summaries.cells import label_hashes, scramble

SKETCH_ROWS = 2048
HASHED_DIMENSIONS = 8  # of a vector: enough to tell any two apart


@dataclass(frozen=True)
class RowSketch:
    """The smallest distinct row hashes, ascending, and how often each occurs: a fair sample of the distinct rows.

    It holds all of them when there are no more than SKETCH_ROWS.
    """

    hashes: Ints
    counts: Ints

    @classmethod
    def of(cls, hashes: Ints) -> Self:
        # Hashes are uniform, so nearly always only a few of them need sorting.
        share = 2 * SKETCH_ROWS / max(1, len(hashes))
        while True:
            small = hashes if share >= 1 else hashes[hashes < np.uint64(share * 2**64)]
            distinct, counts = np.unique(small, return_counts=True)
            if share >= 1 or len(distinct) >= SKETCH_ROWS:
                return cls(distinct[:SKETCH_ROWS].copy(), counts[:SKETCH_ROWS].copy())
            share *= 16


@dataclass(frozen=True)
class RowSketches:
    """One period's rows, hashed on all the columns that the monitor reads."""

    untimed: RowSketch
    timed: RowSketch  # with the row's time too; the same as `untimed` for a table without times
    checksum: int = 0  # changes with any value that the monitor reads, but not with the order of the rows


def merge_sketches(parts: Sequence[RowSketches]) -> RowSketches:
    def merged(sketches: Sequence[RowSketch]) -> RowSketch:
        distinct, places = np.unique(np.concatenate([sketch.hashes for sketch in sketches]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([sketch.counts for sketch in sketches])).astype(np.int64)
        return RowSketch(distinct[:SKETCH_ROWS], counts[:SKETCH_ROWS])

    checksum = sum(part.checksum for part in parts) % 2**64
    return RowSketches(merged([part.untimed for part in parts]), merged([part.timed for part in parts]), checksum)


class RowHasher:
    """Builds each row's hash from its columns as they are read. Hashes add up, so any order gives the same sum."""

    def __init__(self, rows: int, times: Ints | None, tags: Iterable[Ints | Floats] = ()) -> None:
        """`tags` are the rows' segments, units and weights, which count only in the checksum."""
        self._sums, self._times = np.zeros(rows, np.uint64), times
        self._rest: Ints = np.zeros(rows, np.uint64)
        for values in tags:
            self._rest = scramble(self._rest + _bits(values))
        self._added: set[str] = set()
        self._lock = Lock()

    def add(self, name: str, column: Column) -> None:
        with self._lock:
            if name in self._added:
                return
            self._added.add(name)
        dimensions: Sequence[Ints | Floats]
        if isinstance(column, Labels):
            dimensions = [label_hashes(column)]
        else:
            dimensions = [column.values] if isinstance(column, Numbers) else [*column.values[:, :HASHED_DIMENSIONS].T]
        multipliers = scramble(crc32(name.encode()) + np.arange(1, 1 + len(dimensions))) | np.uint64(1)
        for values, multiplier in zip(dimensions, multipliers, strict=True):
            with self._lock:
                for first in range(0, len(values), 4 * BLOCK):
                    block = slice(first, first + 4 * BLOCK)
                    self._sums[block] += _bits(values[block]) * multiplier
        if isinstance(column, Vectors) and column.values.shape[1] > HASHED_DIMENSIONS:
            direction = np.random.default_rng(0).random(column.values.shape[1], np.float32)
            projected = _bits(np.asarray(np.einsum("ij,j", column.values, direction))) * multipliers[0]
            with self._lock:
                self._rest += projected

    def sketches(self, periods: Mapping[int, Rows]) -> dict[int, RowSketches]:
        found = {}
        for period, rows in periods.items():
            untimed = scramble(self._sums[rows])
            sketch = RowSketch.of(untimed)
            hashes = untimed if self._times is None else scramble(untimed + self._times[rows].view(np.uint64))
            timed = sketch if self._times is None else RowSketch.of(hashes)
            found[period] = RowSketches(sketch, timed, int(scramble(hashes + self._rest[rows]).sum()))
        return found


def _bits(values: Ints | Floats) -> Ints:
    """Return 64 bits for each value. Every missing number gives the same ones, as do equal floats of any width."""
    if values.dtype == np.uint64:
        return np.asarray(values)
    bits = np.where(np.isfinite(values), values, np.inf).astype(np.float64, copy=False).view(np.uint64)
    # A whole number's low bits are all zero, and a product would keep only its top few.
    return np.asarray(bits ^ (bits >> np.uint64(37)))
