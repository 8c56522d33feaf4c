"""Assigning the rows of one chunk to their windows, segments and units, and choosing those that are sampled."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Literal, Protocol, cast

import numpy as np

from driftmon.columns import Column, Floats, Ints, Labels, Rows
from driftmon.errors import DataError
from driftmon.result import ColumnKind
from driftmon.sources import Batch
from driftmon.summaries.cells import TIME_BINS, Cell, Layout, Size, Tags, label_hashes, scramble, split, unit_sketch
from driftmon.summaries.counts import Counts
from driftmon.summaries.hashing import RowHasher, RowSketches
from driftmon.summaries.profile import ColumnProfile, Profile, summarise

MAX_SEGMENT_VALUES = 10_000
MAX_COUNTED_ROWS = 1e12  # the exact tests take time with the square root of the rows
MAX_WEIGHT = 1e100  # so that sums of squared weights neither overflow nor vanish


@dataclass(frozen=True)
class RowRoles:
    """The columns that divide and weigh the rows. The fields mean what the settings of the same names do."""

    segment_by: Sequence[str]
    max_segments: int
    min_rows: int
    unit: str | None
    weight_column: str | None
    weight_kind: Literal["frequency", "sampling"] | None

    @property
    def columns(self) -> list[str]:
        return [name for name in (*self.segment_by, self.unit, self.weight_column) if name is not None]


class DerivedRows(Protocol):
    def read(self, name: str) -> Column: ...


class Derived(Protocol):
    """Columns that are computed from a table's own, and are then summarised like them."""

    @property
    def columns(self) -> Sequence[str]:
        """The table's own columns that they are computed from."""

    @property
    def kinds(self) -> Mapping[str, ColumnKind]: ...

    def rows(self, batch: Batch) -> DerivedRows: ...


@dataclass(frozen=True)
class OpenChunk:
    """A chunk whose rows are divided into cells, and whose columns have yet to be read."""

    profile: Profile
    batch: Batch
    kinds: Mapping[str, ColumnKind]
    cells: Mapping[Cell, Rows]
    weights: Floats | None
    sampled: Ints
    hasher: RowHasher | None
    derived: Mapping[str, DerivedRows] = field(default_factory=dict)
    only_sampled: Collection[str] = ()

    def read(self, name: str) -> ColumnProfile:
        if name in self.derived:
            return summarise(self.derived[name].read(name), self.cells, self.weights, self.sampled)
        if name in self.only_sampled:
            return summarise(self.batch.sample(name, self.kinds[name], self.sampled), {}, None, slice(None))
        column = self.batch.read(name, self.kinds[name])
        if self.hasher:
            self.hasher.add(name, column)
        return summarise(column, self.cells, self.weights, self.sampled)

    def row_sketches(self) -> Mapping[int, RowSketches]:
        windowed = bool(self.profile.layout.bounds)  # then only the windows are wanted, and not their pool
        periods = {
            c.period: rows for c, rows in self.cells.items() if c.segment is None and (c.period >= 0) == windowed
        }
        return self.hasher.sketches(periods) if self.hasher else {}


class TaggedRows:
    """The rows of one chunk, with each one's window, segment and weight, which are read when first needed."""

    def __init__(self, batch: Batch, layout: Layout, roles: RowRoles) -> None:
        self.batch, self.layout, self.roles = batch, layout, roles
        self.rows: int = self.batch.rows

    @cached_property
    def windows(self) -> Ints:
        if not self.layout.bounds or (len(self.layout.bounds) == 1 and not self.layout.pooled):
            return np.full(self.rows, len(self.layout.bounds) - 1, np.int16)
        return self.layout.windows_of(cast("Ints", self.batch.times))

    @cached_property
    def weights(self) -> Floats | None:
        name = self.roles.weight_column
        if name is None:
            return None
        weights = self.batch.read(name, "numeric").values.astype(np.float64)
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise DataError(
                f"The weights in {name!r} include negative or missing ones. Mend or drop those rows upstream."
            )
        counted = self.roles.weight_kind == "frequency"
        least, most = weights.min(initial=1, where=weights > 0), weights.max(initial=1)
        if counted and (most > MAX_COUNTED_ROWS or weights.sum() > MAX_COUNTED_ROWS):
            raise DataError(
                f"The weights in {name!r} add up to over {MAX_COUNTED_ROWS:.0e} rows. If they do not count identical "
                "rows, write `weight_kind: sampling`."
            )
        if not 1 / MAX_WEIGHT <= least <= most <= MAX_WEIGHT:
            raise DataError(
                f"The weights in {name!r} go outside {1 / MAX_WEIGHT:.0e} to {MAX_WEIGHT:.0e}. Rescale them upstream."
            )
        if counted and (weights % 1).any():
            raise DataError(f"The weights in {name!r} are not all whole numbers. Write `weight_kind: sampling`.")
        return weights

    @property
    def counts(self) -> Floats | None:
        """The weights if they are frequency weights, which count identical rows; otherwise None."""
        return self.weights if self.roles.weight_kind == "frequency" else None

    @cached_property
    def strata(self) -> Mapping[int, Rows]:
        return {0: slice(0, self.rows)} if self.layout.strata == 1 else split(self.windows)

    @cached_property
    def masses(self) -> Floats:
        if self.layout.strata == 1:
            return np.array([self.rows if self.weights is None else self.weights.sum()], np.float64)
        return np.bincount(self.windows, self.weights, self.layout.strata).astype(np.float64)

    @cached_property
    def segments(self) -> Labels | None:
        columns = [_named(key, self.batch.read(key, "categorical")) for key in self.roles.segment_by]
        return reduce(_crossed, columns) if columns else None

    def divide(
        self,
        layout: Layout,
        kinds: Mapping[str, ColumnKind],
        drawn: Sequence[Floats],
        starts: Floats,
        absences: Mapping[str, Sequence[int]],
        *,
        hashed: bool,
    ) -> OpenChunk:
        """Divide the rows into cells. `drawn` are the sampled positions, of which this chunk's begin at `starts`."""
        tags = Tags(self.windows, self.segments, self._units(starts))
        weights = self.weights
        cells = layout.cells(tags)
        sizes = {cell: self._size(rows, tags) for cell, rows in cells.items()}
        cells = {cell: rows for cell, rows in cells.items() if sizes[cell].mass}
        # A window that lacks a column must be taken out of that column's pool, even if it is too old to be summarised.
        lacking = {window for windows in absences.values() for window in windows} - {cell.period for cell in sizes}
        if lacking:
            older = layout.cells(tags, lacking)
            sizes |= {cell: self._size(rows, tags) for cell, rows in older.items() if cell.period in lacking}
        picks = [self._pick(rows, drawn[stratum] - starts[stratum]) for stratum, rows in self.strata.items()]
        sampled = np.concatenate([np.empty(0, np.intp), *picks])
        segment_counts = {
            cell.period: Counts.of(tags.segments.take(rows), None if weights is None else weights[rows])
            for cell, rows in cells.items()
            if tags.segments and cell.segment is None
        }
        bins, time_bins, times = np.zeros(self.rows, np.int8), {}, self.batch.times
        for cell, rows in cells.items():
            if cell.period >= 0 and cell.segment is None and times is not None:
                bins[rows] = own = layout.bins_of(cell.period, times[rows])
                time_bins[cell.period] = np.bincount(own, None if weights is None else weights[rows], TIME_BINS) * 1.0
        sample = replace(tags, bins=bins if layout.bounds else None).take(sampled)
        if layout.bounds and times is not None:
            sample = replace(sample, offsets=times[sampled] - np.array(layout.bounds)[sample.windows, 0])
        profile = Profile(
            layout,
            {cell: size for cell, size in sizes.items() if size.mass},
            segment_counts,
            sample,
            absences,
            time_bins,
        )
        hasher = RowHasher(self.rows, times, self._role_values()) if hashed else None
        return OpenChunk(profile, self.batch, kinds, cells, weights, sampled, hasher)

    def _role_values(self) -> list[Ints | Floats]:
        unit = None if self.roles.unit is None else self.batch.read(self.roles.unit, "categorical")
        hashes = [label_hashes(labels) for labels in (self.segments, unit) if labels]
        return [*hashes] if self.weights is None else [*hashes, self.weights]

    def _units(self, starts: Floats) -> Ints | None:
        if self.roles.unit is None:
            return None
        labels = self.batch.read(self.roles.unit, "categorical")
        units = label_hashes(labels)
        # A row with no unit is a unit of its own, named by its position, which no division into chunks changes.
        for stratum, rows in self.strata.items() if (labels.codes < 0).any() else ():
            lengths = np.ones(_count(rows)) if self.weights is None else self.weights[rows]
            positions = scramble((starts[stratum] + np.cumsum(lengths)).view(np.int64))
            units[rows] = np.where(labels.codes[rows] < 0, positions, units[rows])
        return units

    def _size(self, rows: Rows, tags: Tags) -> Size:
        weights = None if self.weights is None else self.weights[rows]
        count = _count(rows)
        sketch = (None, None) if tags.units is None else unit_sketch(tags.units[rows], weights)
        mass = float(count if weights is None else weights.sum())
        if weights is None or self.counts is not None:
            return Size(round(mass), mass, mass, *sketch)
        return Size(int(np.count_nonzero(weights)), mass, float(np.square(weights).sum()), *sketch)

    def _pick(self, rows: Rows, positions: Floats) -> Ints:
        """Return the rows at these positions, when the rows are laid end to end, each as long as its weight."""
        if self.weights is None:
            count = _count(rows)
            places = positions[(positions >= 0) & (positions < count)].astype(np.intp)
        else:
            ends = np.cumsum(self.weights[rows])
            places = ends.searchsorted(positions[(positions >= 0) & (positions < ends[-1:].sum())], "right")
        return places + rows.start if isinstance(rows, slice) else rows[places]


def _count(rows: Rows) -> int:
    return int(rows.stop - rows.start) if isinstance(rows, slice) else len(rows)


def _named(key: str, column: Labels) -> Labels:
    # Without the quotes, a value that holds a comma or spells "(missing)" could pass for another segment.
    spelt = (repr(name) if "," in name or name[:1] in "('\"" else name for name in column.names)
    return _limited(Labels(column.codes + np.int32(1), [f"{key}=(missing)", *(f"{key}={name}" for name in spelt)]))


def _crossed(first: Labels, second: Labels) -> Labels:
    width = len(second.names)
    pairs, codes = np.unique(first.codes.astype(np.int64) * width + second.codes, return_inverse=True)
    names = [f"{first.names[pair // width]},{second.names[pair % width]}" for pair in pairs[: MAX_SEGMENT_VALUES + 2]]
    return _limited(Labels(codes, names))


def _limited(segments: Labels) -> Labels:
    if len(segments.names) > MAX_SEGMENT_VALUES + 1:
        raise DataError(f"`segment_by` has over {MAX_SEGMENT_VALUES:,} distinct values. Use coarser columns.")
    return segments
