"""From chunks of rows to a profile: exact while they fit the memory budget, and streamed into signatures past it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce

import numpy as np

from driftmon.columns import Floats, Numbers
from driftmon.config import Settings
from driftmon.judge.noise import SEED
from driftmon.monitor.selection import Selection
from driftmon.monitor.tagging import TaggedRows
from driftmon.monitor.workers import Workers
from driftmon.sources import Chunk
from driftmon.summaries.cells import Layout, Tags
from driftmon.summaries.counts import Counts, merge_counts
from driftmon.summaries.profile import ColumnProfile, Profile, compress, merge_profiles
from driftmon.summaries.values import BUCKETS

ROW_BYTES = 100  # a column being read, sorted and scored on each of two threads
VECTOR_BYTES = 8192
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
        # A solver draws its own, smaller sample from these rows, whose views also rank its drivers.
        asked = [(group.sample or usual, group.method == "witness") for group in groups]
        return max(rows if is_witness else max(rows, usual) for rows, is_witness in asked)

    def count(self, chunks: Sequence[Chunk], layout: Layout) -> tuple[Floats, int]:
        """Each sampled period's rows or weight, and the rows in all."""
        counted = [(part.masses, part.rows) for part in (self._open(chunk, layout, ()) for chunk in chunks)]
        return sum((masses for masses, _ in counted), np.zeros(layout.strata)), sum(rows for _, rows in counted)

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
        whole = census or Census(np.zeros(layout.strata), np.sum(masses, axis=0), rows)
        drawn = [_draw(total, whole.rows, self.sample_rows(layout), self.settings) for total in whole.total]
        starts = whole.before + np.cumsum([np.zeros(layout.strata), *masses], axis=0)

        def read(index: int) -> Profile:
            return opened(index).profile(cut, kinds, drawn, starts[index])

        def streamed(index: int) -> Profile:
            step = replace(self, workers=self.workers.step(index, len(chunks)))
            return step.in_memory(read(index), kinds, lambda _: BUCKETS)

        if len(chunks) == 1 and census is None:
            return read(0)
        return reduce(partial(merge_profiles, names=kinds), map(streamed, range(len(chunks))))

    def in_memory(self, profile: Profile, names: Iterable[str], buckets: Callable[..., int]) -> Profile:
        """The profile with each column read and cut down to signatures."""
        listed = list(names)
        columns = self.workers.map(lambda name: compress(profile.column(name), buckets), listed)
        return replace(profile, column=dict(zip(listed, columns, strict=True)).__getitem__)

    def _open(self, chunk: Chunk, layout: Layout, names: Iterable[str]) -> TaggedRows:
        tagging = [*self.settings.segment_by, self.settings.unit, self.settings.weight_column]
        return TaggedRows(chunk.open({*names, *filter(None, tagging)}, self.workers.threads), layout, self.settings)


def empty_profile(layout: Layout) -> Profile:
    return Profile(layout, {}, {}, Tags(np.empty(0, np.int16)), lambda _: ColumnProfile({}, Numbers(np.empty(0))))


def _draw(total: float, rows: int, most: int, settings: Settings) -> Floats:
    random = np.random.default_rng(SEED)
    if settings.weight_kind == "sampling":
        return np.sort(random.random(min(most, 4 * rows))) * total
    return np.sort(random.choice(int(total), min(most, int(total)), replace=False, shuffle=False)).astype(np.float64)


def _largest(counts: Counts, settings: Settings) -> tuple[str, ...]:
    ranked = sorted(counts.by_label.items(), key=lambda entry: (-entry[1], entry[0]))
    return tuple(sorted(name for name, rows in ranked[: settings.max_segments] if rows >= settings.min_rows))
