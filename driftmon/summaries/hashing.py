"""Hashes of whole rows, kept as bottom-k sketches, which show duplicated rows and copied windows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from threading import Lock
from typing import Any, Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from driftmon.columns import Column, Floats, Ints, Labels, Rows
from driftmon.stats.kernel import BLOCK
from driftmon.summaries.cells import name_hashes, scramble

SKETCH_ROWS = 2048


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
        multiplier = _multiplier(name)
        for first, terms in zip(count(0, BLOCK), _blocks(column)):
            terms *= multiplier
            with self._lock:
                self._sums[first : first + BLOCK] += terms

    def sketches(self, periods: Mapping[int, Rows]) -> dict[int, RowSketches]:
        found = {}
        for period, rows in periods.items():
            untimed = scramble(self._sums[rows])
            sketch = RowSketch.of(untimed)
            hashes = untimed if self._times is None else scramble(untimed + self._times[rows].view(np.uint64))
            timed = sketch if self._times is None else RowSketch.of(hashes)
            found[period] = RowSketches(sketch, timed, int(scramble(hashes + self._rest[rows]).sum()))
        return found


@lru_cache(maxsize=1 << 13)  # each side and each chunk asks again
def _multiplier(name: str) -> Ints:
    return scramble(np.array([crc32(name.encode()) + 1])) | np.uint64(1)


def _blocks(column: Column) -> Iterator[Ints]:
    """Yield 64 bits for each row, a block at a time, so that they stay in the processor's cache."""
    starts = range(0, len(column.codes if isinstance(column, Labels) else column.values), BLOCK)
    if isinstance(column, Labels):
        hashes = name_hashes(column.names)
        return (hashes.take(column.codes[first : first + BLOCK]) for first in starts)
    values = column.values
    if values.ndim == 2:  # a vector's length along a random direction tells it from any other
        values = np.einsum("ij,j", values, np.random.default_rng(0).random(values.shape[1]))
    return (_bits(values[first : first + BLOCK]) for first in starts)


def _bits(values: NDArray[Any]) -> Ints:
    """Return a new array of 64 bits for each value. Every NaN gives the same ones, as do equal floats of any width."""
    if values.dtype == np.uint64:
        return np.array(values)
    with np.errstate(invalid="ignore"):  # a signalling NaN
        bits = np.fmin(values, np.inf, dtype=np.float64).view(np.uint64)
    bits ^= bits >> np.uint64(37)  # a whole number's low bits are all zero, and a product would keep only its top few
    return np.asarray(bits)
