"""One chunk, opened: each row's window, segment, unit and weight, and whether the joint check samples it."""

from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from typing import cast

import numpy as np

from driftmon.columns import Floats, Ints, Labels, Rows
from driftmon.config import Settings
from driftmon.errors import DataError
from driftmon.judge.noise import SEED
from driftmon.result import ColumnKind
from driftmon.sources import Batch
from driftmon.summaries.cells import Layout, Size, Tags, label_hashes, split, unit_sketch
from driftmon.summaries.counts import Counts
from driftmon.summaries.profile import ColumnProfile, Profile, summarise

MAX_SEGMENT_VALUES = 10_000


class TaggedRows:
    def __init__(self, batch: Batch, layout: Layout, settings: Settings) -> None:
        self.batch, self.layout, self.settings = batch, layout, settings
        self.rows: int = self.batch.rows

    @cached_property
    def windows(self) -> Ints:
        if not self.layout.bounds or (len(self.layout.bounds) == 1 and not self.layout.pooled):
            return np.full(self.rows, len(self.layout.bounds) - 1, np.int16)
        return self.layout.windows_of(cast("Ints", self.batch.times))

    @cached_property
    def weights(self) -> Floats | None:
        name = self.settings.weight_column
        if name is None:
            return None
        weights = self.batch.read(name, "numeric").values.astype(np.float64)
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise DataError(
                f"The weights in {name!r} include negative or missing ones. Mend or drop those rows upstream."
            )
        if self.settings.weight_kind == "frequency" and (weights % 1).any():
            raise DataError(f"The weights in {name!r} are not all whole numbers. Write `weight_kind: sampling`.")
        return weights

    @property
    def counts(self) -> Floats | None:
        """The weights, where they count rows."""
        return self.weights if self.settings.weight_kind == "frequency" else None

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
        columns = [_named(key, self.batch.read(key, "categorical")) for key in self.settings.segment_by]
        return reduce(_crossed, columns) if columns else None

    def profile(
        self, layout: Layout, kinds: Mapping[str, ColumnKind], drawn: Sequence[Floats], starts: Floats
    ) -> Profile:
        tags = Tags(self.windows, self.segments, self._units())
        weights = self.weights
        cells = layout.cells(tags)
        sizes = {cell: self._size(rows, tags) for cell, rows in cells.items()}
        cells = {cell: rows for cell, rows in cells.items() if sizes[cell].mass}
        picks = [self._pick(rows, drawn[stratum] - starts[stratum]) for stratum, rows in self.strata.items()]
        sampled = np.concatenate([np.empty(0, np.intp), *picks])
        segment_counts = {
            cell.period: Counts.of(tags.segments.take(rows), None if weights is None else weights[rows])
            for cell, rows in cells.items()
            if tags.segments and cell.segment is None
        }
        batch = self.batch

        def column(name: str) -> ColumnProfile:
            return summarise(batch.read(name, kinds[name]), cells, weights, sampled)

        return Profile(layout, {cell: sizes[cell] for cell in cells}, segment_counts, tags.take(sampled), column)

    def _units(self) -> Ints | None:
        if self.settings.unit is None:
            return None
        labels = self.batch.read(self.settings.unit, "categorical")
        units = label_hashes(labels)
        alone = np.flatnonzero(labels.codes < 0)  # a row with no unit is a unit of its own
        units[alone] = np.random.default_rng(SEED).integers(0, 2**64, len(alone), np.uint64)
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
        """The rows at these positions along the stratum's rows, each as long as its weight."""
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
