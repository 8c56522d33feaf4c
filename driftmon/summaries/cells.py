"""Cells: the groups of rows that are summarised together, one for each period and segment.

Sorting a column loses track of which row a value came from, so the rows are divided before any column is read.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np

from driftmon.columns import Floats, Ints, Labels, Rows
from driftmon.stats.kernel import BLOCK

OTHER_SEGMENT = "(other)"
LEARNT_WINDOWS = 1000  # a reference's newest windows; older ones only join the pool
UNIT_SKETCH = 20_000
TOP_BIT = np.uint64(1 << 63)  # of a hash: it divides rows, or units, into two folds
TIME_BINS = 24  # equal parts of a window's time


class Cell(NamedTuple):
    period: int  # a window's index, or `pool(slot)`
    segment: str | None = None


def pool(slot: int = 0) -> int:
    """Return the period that pools all the rows of one season, or all the table's rows if there are no seasons."""
    return -1 - slot


@dataclass(frozen=True)
class Tags:
    """What is known of each row besides its features."""

    windows: Ints  # -1 outside every whole window
    segments: Labels | None = None
    units: Ints | None = None  # rows with one value are not independent
    bins: Ints | None = None  # which of the TIME_BINS parts of its window a row lies in
    offsets: Ints | None = None  # microseconds since its window began

    def take(self, rows: Rows) -> Self:
        segments = self.segments and compact(self.segments.take(rows))
        numbers = (None if tags is None else tags[rows] for tags in (self.units, self.bins, self.offsets))
        return type(self)(self.windows[rows], segments, *numbers)


@dataclass(frozen=True)
class Layout:
    """The windows, seasons and segments by which a table's rows are divided into cells."""

    pooled: bool  # a reference, or a live side that is compared whole
    bounds: tuple[tuple[int, int], ...] = ()  # each window's start and end, in epoch microseconds
    slots: tuple[int, ...] | None = None  # each window's season
    segments: tuple[str, ...] = ()  # those with cells of their own

    @property
    def strata(self) -> int:
        """The number of samples that are drawn: one from all the rows, or one from each live window."""
        return 1 if self.pooled else len(self.bounds)

    def slot(self, window: int) -> int:
        return self.slots[window] if self.slots else 0

    def windows_of(self, times: Ints) -> Ints:
        edges = np.array(self.bounds).ravel().searchsorted(times, "right")
        return np.where(edges & 1, edges >> 1, -1).astype(np.int16)

    def bins_of(self, window: int, times: Ints) -> Ints:
        start, end = self.bounds[window]
        return ((times - start) // -((start - end) // TIME_BINS)).astype(np.int8)

    def cells(self, tags: Tags, also: Collection[int] = ()) -> dict[Cell, Rows]:
        """Return the rows of each cell. Of a long reference's older windows, only those in `also` get cells."""
        oldest = max(0, len(self.bounds) - LEARNT_WINDOWS)
        periods = {window: rows for window, rows in split(tags.windows).items() if window >= oldest or window in also}
        if self.pooled and self.slots is not None:
            slots = np.array([*self.slots, -1], np.int16)[tags.windows]
            periods |= {pool(slot): rows for slot, rows in split(slots).items() if slot >= 0}
        elif self.pooled:
            periods[pool()] = slice(0, len(tags.windows))
        cells = {Cell(period): rows for period, rows in periods.items()}
        if tags.segments:
            names, own = [*self.segments, OTHER_SEGMENT], {name: code for code, name in enumerate(self.segments)}
            codes = np.array([own.get(name, len(own)) for name in tags.segments.names], np.int16)[tags.segments.codes]
            everyone = np.arange(len(codes), dtype=np.int32)
            for period, rows in periods.items():
                members = everyone[rows]
                cells |= {Cell(period, names[code]): members[part] for code, part in split(codes[rows]).items()}
        return cells


def split(codes: Ints) -> dict[int, Rows]:
    """Return the rows that have each code. When the codes are in order these are slices, which copy nothing."""
    if not len(codes):
        return {}
    order = None if (codes[1:] >= codes[:-1]).all() else np.argsort(codes, kind="stable").astype(np.int32)
    ordered = codes if order is None else codes[order]
    starts = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist()]
    runs = map(slice, starts, [*starts[1:], len(codes)], strict=True)
    return {int(ordered[run.start]): run if order is None else order[run] for run in runs}


def compact(column: Labels) -> Labels:
    """Return the same labels, without the names that no row uses."""
    used = np.zeros(len(column.names) + 1, bool)  # the last is for the missing rows
    used[column.codes] = True
    codes = np.append(np.cumsum(used[:-1]) - 1, -1).astype(np.int32)
    return Labels(codes[column.codes], [column.names[code] for code in np.flatnonzero(used[:-1]).tolist()])


def scramble(numbers: Ints) -> Ints:
    """Spread integers evenly over 64 bits, the same way in every process."""
    mixed = numbers.astype(np.uint64)
    for first in range(0, len(mixed), BLOCK):
        some = mixed[first : first + BLOCK]
        for multiplier in (0x9E3779B97F4A7C15, 0xD1342543DE82EF95):
            some ^= some >> np.uint64(32)
            some *= np.uint64(multiplier)
        some ^= some >> np.uint64(29)
    return mixed


def label_hashes(column: Labels) -> Ints:
    """Return a hash of each row's label, or 0 where it is missing."""
    return name_hashes(column.names).take(column.codes)


def name_hashes(names: Sequence[str]) -> Ints:
    """Return a hash of each label, and last a 0, which the code of a missing row takes."""
    return scramble(np.array([*(crc32(name.encode()) + 1 for name in names), 0]))


@dataclass(frozen=True)
class Size:
    """How much a cell holds, and how many independent rows that is worth."""

    rows: int  # with frequency weights, the rows that they stand for
    mass: float
    squares: float  # the sum of each row's squared weight
    units: Ints | None = None  # the smallest unit hashes: a fair sample of whole units, which merges
    unit_masses: Floats | None = None

    def effective_rows(self, icc: float = 1.0) -> float:
        """Return Kish's effective sample size, given the intraclass correlation of the rows of one unit."""
        own = self.squares / self.mass
        if self.unit_masses is None:
            return self.mass / own
        shared = max(own, float(np.sum(self.unit_masses**2) / self.unit_masses.sum()))
        return self.mass / (own + icc * (shared - own))


def unit_sketch(units: Ints, masses: Floats | None) -> tuple[Ints, Floats]:
    distinct, codes = np.unique(units, return_inverse=True)
    return distinct[:UNIT_SKETCH].copy(), np.bincount(codes, masses)[:UNIT_SKETCH].astype(np.float64)


def merge_sizes(parts: Sequence[Size]) -> Size:
    totals = sum(part.rows for part in parts), sum(part.mass for part in parts), sum(part.squares for part in parts)
    sketches = [(part.units, part.unit_masses) for part in parts if part.units is not None]
    return Size(*totals, *unit_sketch(*map(np.concatenate, zip(*sketches, strict=True)))) if sketches else Size(*totals)
