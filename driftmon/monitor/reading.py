"""From chunks of rows to a profile: exact while they fit the memory budget, and streamed into signatures past it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial, reduce
from typing import cast

import numpy as np

from driftmon.columns import Floats, Ints, Labels, Numbers, Rows
from driftmon.config import Settings
from driftmon.data import Batch, Chunk
from driftmon.errors import DataError
from driftmon.judge.noise import SEED
from driftmon.monitor.selection import Selection
from driftmon.monitor.workers import Workers
from driftmon.result import ColumnKind
from driftmon.summary.cells import Layout, Size, Tags, label_hashes, split, unit_sketch
from driftmon.summary.counts import Counts, merge_counts
from driftmon.summary.profile import ColumnProfile, Profile, compress, merge_profiles, summarise
from driftmon.summary.values import BUCKETS

ROW_BYTES = 100  # a column being read, sorted and scored on each of two threads
VECTOR_BYTES = 8192
MAX_SEGMENT_VALUES = 10_000
SAMPLE_CELLS = 500_000
SMALLEST_SAMPLE, PLAIN_SAMPLE, DIVIDED_SAMPLE = 4000, 6000, 30_000


@dataclass(frozen=True)
class Census:
    """Counted before reading, so that the sample is the same however the rows are cut into chunks or shards."""

    before: Floats  # for each sampled period, the rows (or weight) that come before these chunks
    total: Floats  # and in all
    rows: int


@dataclass(frozen=True)
class Reader:
    settings: Settings
    selection: Selection
    workers: Workers

    @property
    def chunk_rows(self) -> int:
        vectors = sum(spec.kind == "vector" for spec in self.selection.specs.values())
        return max(1000, self.settings.memory_budget_mb * 2**20 // (ROW_BYTES + VECTOR_BYTES * min(vectors, 2)))

    def sample_rows(self, layout: Layout) -> int:
        """How many rows the joint checks see: of a reference, or of each live window."""
        groups, specs = self.selection.groups.values(), self.selection.specs
        if not groups:
            return DIVIDED_SAMPLE if self.settings.unit else 0
        widths = [SAMPLE_CELLS if specs[name].kind == "vector" else 1 for name in self.selection.grouped]
        most = DIVIDED_SAMPLE if self.settings.segment_by or (layout.pooled and layout.bounds) else PLAIN_SAMPLE
        usual = int(np.clip(SAMPLE_CELLS // sum(widths), SMALLEST_SAMPLE, most))
        return max(
            (group.sample if group.method == "witness" else 0) or max(usual, group.sample or 0) for group in groups
        )

    def count(self, chunks: Sequence[Chunk], layout: Layout) -> tuple[Floats, int]:
        """Each sampled period's rows or weight, and the rows in all."""
        counted = [(part.masses, part.rows) for part in (self._open(chunk, layout, ()) for chunk in chunks)]
        return sum((masses for masses, _ in counted), np.zeros(_strata(layout))), sum(rows for _, rows in counted)

    def profile(
        self,
        chunks: Sequence[Chunk],
        layout: Layout,
        names: Iterable[str],
        *,
        choose_segments: bool = False,
        census: Census | None = None,
    ) -> Profile:
        """One chunk is read a column at a time, when asked. More are streamed now, as a shard (with a census) is."""
        kinds = {name: self.selection.specs[name].kind for name in names}
        opened = lru_cache(1)(lambda index: self._open(chunks[index], layout, kinds))
        masses, rows, segments = [], 0, []
        for chunk in chunks:
            part = opened(0) if len(chunks) == 1 else self._open(chunk, layout, ())
            masses.append(part.masses)
            rows += part.rows
            if choose_segments and part.segments:
                segments.append(Counts.of(part.segments, part.counts))
        cut = replace(layout, segments=_largest(merge_counts(segments), self.settings)) if segments else layout
        if not rows:
            return empty_profile(cut)
        whole = census or Census(np.zeros(_strata(layout)), np.sum(masses, axis=0), rows)
        drawn = [_draw(total, whole.rows, self.sample_rows(layout), self.settings) for total in whole.total]
        starts = whole.before + np.cumsum([np.zeros(_strata(layout)), *masses], axis=0)

        def read(index: int) -> Profile:
            return opened(index).profile(cut, kinds, drawn, starts[index])

        if len(chunks) == 1 and census is None:
            return read(0)
        parts = (self.in_memory(read(index), kinds, lambda _: BUCKETS) for index in range(len(chunks)))
        return reduce(partial(merge_profiles, names=kinds), parts)

    def in_memory(self, profile: Profile, names: Iterable[str], buckets: Callable[..., int]) -> Profile:
        """The profile with each column read and cut down to signatures."""
        listed = list(names)
        columns = self.workers.map(lambda name: compress(profile.column(name), buckets), listed)
        return replace(profile, column=dict(zip(listed, columns, strict=True)).__getitem__)

    def _open(self, chunk: Chunk, layout: Layout, names: Iterable[str]) -> "_Part":
        tagging = [*self.settings.segment_by, self.settings.unit, self.settings.weight_column]
        return _Part(chunk.open({*names, *filter(None, tagging)}, self.workers.threads), layout, self.settings)


def empty_profile(layout: Layout) -> Profile:
    return Profile(layout, {}, {}, Tags(np.empty(0, np.int16)), lambda _: ColumnProfile({}, Numbers(np.empty(0))))


class _Part:
    """One chunk, opened: each row's window, segment, unit and weight."""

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
        return {0: slice(0, self.rows)} if _strata(self.layout) == 1 else split(self.windows)

    @cached_property
    def masses(self) -> Floats:
        if _strata(self.layout) == 1:
            return np.array([self.rows if self.weights is None else self.weights.sum()], np.float64)
        return np.bincount(self.windows, self.weights, _strata(self.layout)).astype(np.float64)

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
        count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        sketch = (None, None) if tags.units is None else unit_sketch(tags.units[rows], weights)
        mass = float(count if weights is None else weights.sum())
        if weights is None or self.counts is not None:
            return Size(round(mass), mass, mass, *sketch)
        return Size(int(np.count_nonzero(weights)), mass, float(np.square(weights).sum()), *sketch)

    def _pick(self, rows: Rows, positions: Floats) -> Ints:
        """The rows at these positions along the stratum's rows, each as long as its weight."""
        if self.weights is None:
            count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
            places = positions[(positions >= 0) & (positions < count)].astype(np.intp)
        else:
            ends = np.cumsum(self.weights[rows])
            places = ends.searchsorted(positions[(positions >= 0) & (positions < ends[-1:].sum())], "right")
        return places + rows.start if isinstance(rows, slice) else rows[places]


def _strata(layout: Layout) -> int:
    return 1 if layout.pooled else len(layout.bounds)


def _draw(total: float, rows: int, most: int, settings: Settings) -> Floats:
    random = np.random.default_rng(SEED)
    if settings.weight_kind == "sampling":
        return np.sort(random.random(min(most, 4 * rows))) * total
    return np.sort(random.choice(int(total), min(most, int(total)), replace=False, shuffle=False)).astype(np.float64)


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


def _largest(counts: Counts, settings: Settings) -> tuple[str, ...]:
    ranked = sorted(counts.by_label.items(), key=lambda entry: (-entry[1], entry[0]))
    return tuple(sorted(name for name, rows in ranked[: settings.max_segments] if rows >= settings.min_rows))
