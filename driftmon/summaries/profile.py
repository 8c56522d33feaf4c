"""All that the checks need of a table. Files, streams, shards and stored references are all reduced to this form."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from driftmon.columns import Column, Floats, Ints, Labels, Numbers, Rows, Vectors
from driftmon.summaries.cells import Cell, Layout, Size, Tags, compact, pool, unit_sketch
from driftmon.summaries.counts import Counts
from driftmon.summaries.hashing import RowSketches
from driftmon.summaries.values import Values

Summary = Values | Counts


@dataclass(frozen=True)
class ColumnProfile:
    """One column of a table, summarised in each cell and sampled."""

    cells: Mapping[Cell, Summary]  # the values that are present
    sample: Column  # the profile's sampled rows
    icc: float | None = None  # a stored reference notes how alike a unit's rows are, in place of the rows that show it


@dataclass(frozen=True)
class Profile:
    """What is known of a table's rows apart from their features: how they divide into cells, and which are sampled."""

    layout: Layout
    sizes: Mapping[Cell, Size]  # only cells that have rows
    segment_counts: Mapping[int, Counts]  # each period's segments, before the small ones are pooled
    sample: Tags
    absences: Mapping[str, Sequence[int]] = field(default_factory=dict)  # the windows whose files lack a column
    time_bins: Mapping[int, Floats] = field(default_factory=dict)  # each window's rows in each part of its time

    def rows(self, period: int) -> int:
        size = self.sizes.get(Cell(period))
        return size.rows if size else 0

    def sampled(self, cell: Cell) -> Ints:
        """Return the positions of a cell's rows among the sampled ones. A pool is given all of those."""
        return self._sampled.get(Cell(max(cell.period, pool()), cell.segment), np.empty(0, np.intp))

    @cached_property
    def _sampled(self) -> Mapping[Cell, Ints]:
        everyone = np.arange(len(self.sample.windows))
        cells = replace(self.layout, pooled=True, slots=None).cells(self.sample)
        return {cell: everyone[rows] for cell, rows in cells.items()}

    def having(self, names: Iterable[str]) -> Profile:
        """Return the profile without the rows of the windows whose files lack one of these columns."""
        lacking = {window for name in names for window in self.absences.get(name, ())}
        if not lacking:
            return self
        sizes = {cell: size for cell, size in self.sizes.items() if cell.period not in lacking}
        for cell, gone in self.sizes.items():
            if cell.period in lacking:
                whole = sizes[pooled := Cell(pool(self.layout.slot(cell.period)), cell.segment)]
                left = {key: getattr(whole, key) - getattr(gone, key) for key in ("rows", "mass", "squares")}
                sizes[pooled] = replace(whole, **left)
        return replace(self, sizes={cell: size for cell, size in sizes.items() if size.rows})


class Side(Protocol):
    """The reference or the live table, which gives its columns one at a time so that few are in memory at once."""

    @property
    def profile(self) -> Profile: ...

    def read(self, name: str) -> ColumnProfile:
        """Return one column's summaries. This may read files, and may be called from any thread."""

    def row_sketches(self) -> Mapping[int, RowSketches]:
        """Return each period's row hashes, over the columns read so far. Empty if its plan asked for none."""


@dataclass(frozen=True)
class Summarised:
    """A table whose columns' summaries are all in memory."""

    profile: Profile
    columns: Mapping[str, ColumnProfile]
    sketches: Mapping[int, RowSketches] = field(default_factory=dict)

    def read(self, name: str) -> ColumnProfile:
        return self.columns[name] if self.profile.sizes else ColumnProfile({}, Numbers(np.empty(0)))

    def row_sketches(self) -> Mapping[int, RowSketches]:
        return self.sketches


def empty_table(layout: Layout) -> Summarised:
    return Summarised(Profile(layout, {}, {}, Tags(np.empty(0, np.int16))), {})


def summarise(column: Column, cells: Mapping[Cell, Rows], weights: Floats | None, sampled: Rows) -> ColumnProfile:
    """Sort a column's numbers, or count its labels, in each cell."""
    sample = column.take(sampled)
    if isinstance(sample, Numbers):  # one plain NaN for every gap: arithmetic on a signalling one prints a warning
        sample = replace(sample, values=np.where(present(sample), sample.values, np.nan))
    if isinstance(column, Vectors):  # only the gaps are counted; the joint check looks at the values
        column = Labels(present(column).astype(np.int8) - 1, ["present"])

    def of(rows: Rows) -> Summary:
        own = None if weights is None else weights[rows]
        if isinstance(column, Numbers):
            return Values.of(column.values[rows], own).without_repeats()
        return Counts.of(column.take(rows), own)

    summaries = {cell: of(rows) for cell, rows in cells.items()}
    return ColumnProfile(summaries, compact(sample) if isinstance(sample, Labels) else sample)


def of_sample(profile: Profile, sample: Column) -> tuple[Profile, ColumnProfile]:
    """Summarise a column's sampled rows as if they were all the table's rows. A stored reference may have none."""
    tags = profile.sample
    cells = profile.layout.cells(tags) if len(present(sample)) else {}
    everyone = np.arange(len(tags.windows))

    def size(rows: Ints) -> Size:
        units = () if tags.units is None else unit_sketch(tags.units[rows], None)
        return Size(len(rows), len(rows), len(rows), *units)

    sizes = {cell: size(everyone[rows]) for cell, rows in cells.items()}
    return replace(profile, sizes=sizes), summarise(sample, cells, None, slice(None))


def present(column: Column) -> np.ndarray[tuple[int, ...], np.dtype[np.bool_]]:
    if isinstance(column, Labels):
        return column.codes >= 0
    finite = np.isfinite(column.values)
    return finite if finite.ndim == 1 else np.asarray(finite.all(axis=1) & (finite.shape[1] > 0))


def compress(column: ColumnProfile, buckets: Callable[[Cell], int]) -> ColumnProfile:
    cells = {
        cell: summary.signature(buckets(cell)) if isinstance(summary, Values) else summary
        for cell, summary in column.cells.items()
    }
    return replace(column, cells=cells)
