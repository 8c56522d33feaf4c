"""A profile: all that judging needs of one side. Tables, streams, shards and stored references all become one."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar, cast

import numpy as np

from driftmon.columns import Column, Floats, Labels, Numbers, Rows, Vectors
from driftmon.errors import DataError
from driftmon.summaries.cells import Cell, Layout, Size, Tags, compact, merge_sizes, pool
from driftmon.summaries.counts import Counts, merge_counts
from driftmon.summaries.values import BUCKETS, Values, merge_values

MAX_LABELS = 5_000_000

Summary = Values | Counts
Key = TypeVar("Key", bound=Hashable)
Part = TypeVar("Part")


@dataclass(frozen=True)
class ColumnProfile:
    cells: Mapping[Cell, Summary]  # the values that are present
    sample: Column  # the profile's sampled rows


@dataclass(frozen=True)
class Profile:
    layout: Layout
    sizes: Mapping[Cell, Size]  # only cells that have rows
    segment_counts: Mapping[int, Counts]  # each period's segments, before the small ones are pooled
    sample: Tags
    # A table reads and sorts the column on each call, so that only the columns being judged are in memory.
    column: Callable[[str], ColumnProfile]
    absences: Mapping[str, Sequence[int]] = field(default_factory=dict)  # the windows whose files lack a column

    def rows(self, period: int) -> int:
        size = self.sizes.get(Cell(period))
        return size.rows if size else 0

    def having(self, names: Iterable[str]) -> "Profile":
        """As if the windows that lack one of these columns had no rows."""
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


def summarise(column: Column, cells: Mapping[Cell, Rows], weights: Floats | None, sampled: Rows) -> ColumnProfile:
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


def present(column: Column) -> "np.ndarray[tuple[int, ...], np.dtype[np.bool_]]":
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


def merge_profiles(first: Profile, second: Profile, names: Iterable[str]) -> Profile:
    """The profile of both sets of rows, held in memory."""
    columns = {name: _merge_columns(name, [first.column(name), second.column(name)]) for name in names}
    tags = first.sample, second.sample
    return Profile(
        first.layout,
        _merge_by_key([first.sizes, second.sizes], merge_sizes),
        _merge_by_key([first.segment_counts, second.segment_counts], merge_counts),
        Tags(
            np.concatenate([part.windows for part in tags]),
            first.sample.segments and _join_labels([part.segments for part in tags if part.segments]),
            None if first.sample.units is None else np.concatenate([p.units for p in tags if p.units is not None]),
        ),
        columns.__getitem__,
    )


def merge_summaries(parts: Sequence[Summary]) -> Summary:
    if isinstance(parts[0], Counts):
        return merge_counts(cast("Sequence[Counts]", parts))
    merged = merge_values(cast("Sequence[Values]", parts))
    # Every cut adds error, so cut seldom, and finely.
    return merged.signature(4 * BUCKETS) if len(merged.sorted) > 16 * BUCKETS else merged


def _merge_columns(name: str, parts: Sequence[ColumnProfile]) -> ColumnProfile:
    cells = _merge_by_key([part.cells for part in parts], merge_summaries)
    if any(isinstance(summary, Counts) and len(summary.by_label) > MAX_LABELS for summary in cells.values()):
        raise DataError(f"Column {name!r} has over {MAX_LABELS:,} distinct labels. List it under `exclude`.")
    return ColumnProfile(cells, _join_columns(name, [part.sample for part in parts]))


def _merge_by_key(mappings: Iterable[Mapping[Key, Part]], merge: Callable[[list[Part]], Part]) -> dict[Key, Part]:
    gathered = defaultdict(list)
    for mapping in mappings:
        for key, part in mapping.items():
            gathered[key].append(part)
    return {key: parts[0] if len(parts) == 1 else merge(parts) for key, parts in gathered.items()}


def _join_columns(name: str, parts: Sequence[Column]) -> Column:
    if isinstance(parts[0], Labels):
        return _join_labels(cast("Sequence[Labels]", parts))
    if isinstance(parts[0], Numbers):
        numbers = cast("Sequence[Numbers]", parts)
        return Numbers(np.concatenate([part.values for part in numbers]), any(part.rounded for part in numbers))
    vectors = cast("Sequence[Vectors]", parts)
    widths = {part.values.shape[1] for part in vectors if present(part).any()}
    if len(widths) > 1:
        raise DataError(f"Column {name!r} mixes vectors of lengths {sorted(widths)}. List it under `exclude`.")
    width = max(widths, default=0)  # a part with no vectors at all cannot know their length
    filled = [p.values if present(p).any() else np.full((len(p.values), width), np.nan, np.float32) for p in vectors]
    return Vectors(np.concatenate(filled))


def _join_labels(parts: Sequence[Labels]) -> Labels:
    index: dict[str, int] = {}
    codes = [np.array([*(index.setdefault(name, len(index)) for name in p.names), -1])[p.codes] for p in parts]
    return Labels(np.concatenate(codes), list(index))
