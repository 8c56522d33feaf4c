"""Reading a table into summaries: exactly while it fits the memory budget, and as merged signatures past it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from driftmon.columns import Floats
from driftmon.result import ColumnKind
from driftmon.sources import Chunk, Source
from driftmon.stats.nulls import SEED
from driftmon.summaries.cells import Cell, Layout
from driftmon.summaries.counts import Counts, merge_counts
from driftmon.summaries.merging import merge_tables
from driftmon.summaries.profile import Side, Summarised, compress, empty_table
from driftmon.summaries.tagging import Derived, RowRoles, TaggedRows
from driftmon.summaries.values import BUCKETS
from driftmon.windows import Window
from driftmon.workers import Workers


@dataclass(frozen=True)
class TablePlan:
    """Which rows and columns of a table to read, and how to divide and sample them."""

    source: Source
    spans: Sequence[Window] | None  # None: every row
    chunk_rows: int
    layout: Layout
    kinds: Mapping[str, ColumnKind]
    roles: RowRoles
    sample_rows: int  # of a reference in all, or of each live window
    absences: Mapping[str, Sequence[int]] = field(default_factory=dict)  # the windows whose files lack a column
    shard: tuple[int, int] = (0, 1)  # (i, n): only the i-th of n equal shares of the rows
    hashed: bool = True  # whether whole rows are hashed
    derived: Derived | None = None  # some of `kinds`
    only_sampled: Collection[str] = ()  # others, of which no more than the sampled rows are converted

    @cached_property
    def chunks(self) -> Sequence[Chunk]:
        return self.source.chunks(self.spans, self.chunk_rows, self.shard) if self.spans != () else []


@dataclass(frozen=True)
class Census:
    """Row counts from before the reading, which make the sample the same however the rows are cut into shards."""

    before: Floats  # for each sampled period, the rows (or weight) that come before these chunks
    total: Floats  # and in all
    rows: int


def count_rows(plan: TablePlan, workers: Workers) -> tuple[Floats, int]:
    """Return the rows or weight in each sampled period, and the number of rows in all. No feature is read."""
    counted = [(part.masses, part.rows) for part in (_tag(plan, chunk, (), workers) for chunk in plan.chunks)]
    return sum((masses for masses, _ in counted), np.zeros(plan.layout.strata)), sum(rows for _, rows in counted)


def open_table(
    plan: TablePlan, segments: tuple[str, ...] | None, workers: Workers, census: Census | None = None
) -> Side:
    """Read the rows' times, segments and weights, and return the table ready to give each column's summary.

    With `segments` None, the table's own largest segments are summarised apart. A table of one chunk is read later, a
    column at a time. A longer one, or a shard (which has a census), is streamed into signatures now.
    """
    whole = _tag(plan, plan.chunks[0], plan.kinds, workers) if len(plan.chunks) == 1 else None
    masses, rows, counts = [], 0, []
    for part in [whole] if whole else (_tag(plan, chunk, (), workers) for chunk in plan.chunks):
        masses.append(part.masses)
        rows += part.rows
        if segments is None and part.segments:
            counts.append(Counts.of(part.segments, part.counts))
    layout = replace(plan.layout, segments=_largest(merge_counts(counts), plan.roles) if segments is None else segments)
    if not rows:
        return empty_table(layout)
    totals = census or Census(np.zeros(layout.strata), np.sum(masses, axis=0), rows)
    drawn = [_draw(total, totals.rows, plan) for total in totals.total]
    starts = totals.before + np.cumsum([np.zeros(layout.strata), *masses], axis=0)

    def opened(index: int) -> Side:
        part = whole or _tag(plan, plan.chunks[index], plan.kinds, workers)
        chunk = part.divide(layout, plan.kinds, drawn, starts[index], plan.absences, hashed=plan.hashed)
        derived = dict.fromkeys(plan.derived.kinds, plan.derived.rows(part.batch)) if plan.derived else {}
        return replace(chunk, derived=derived, only_sampled=plan.only_sampled)

    def streamed() -> Iterator[Summarised]:
        for index in range(len(plan.chunks)):
            yield read_columns(opened(index), plan.kinds, lambda _: BUCKETS, workers.step(index, len(plan.chunks)))

    return opened(0) if whole and census is None else merge_tables(streamed())


def read_columns(side: Side, names: Iterable[str], buckets: Callable[[Cell], int], workers: Workers) -> Summarised:
    """Read these columns into memory, with the numbers of each cell cut down to a signature of so many buckets."""
    listed = list(names)
    columns = workers.map(lambda name: compress(side.read(name), buckets), listed)
    return Summarised(side.profile, dict(zip(listed, columns, strict=True)), side.row_sketches())


def _tag(plan: TablePlan, chunk: Chunk, names: Iterable[str], workers: Workers) -> TaggedRows:
    sources = plan.derived.columns if plan.derived and names else ()
    return TaggedRows(chunk.open({*names, *sources, *plan.roles.columns}, workers.threads), plan.layout, plan.roles)


def _draw(total: float, rows: int, plan: TablePlan) -> Floats:
    """Choose the sampled rows, as positions along a period in which each row is as long as its weight."""
    random, most = np.random.default_rng(SEED), plan.sample_rows
    if plan.roles.weight_kind == "sampling":
        return np.sort(random.random(min(most, 4 * rows))) * total
    return np.sort(random.choice(int(total), min(most, int(total)), replace=False, shuffle=False)).astype(np.float64)


def _largest(counts: Counts, roles: RowRoles) -> tuple[str, ...]:
    ranked = sorted(counts.by_label.items(), key=lambda entry: (-entry[1], entry[0]))
    return tuple(sorted(name for name, rows in ranked[: roles.max_segments] if rows >= roles.min_rows))
