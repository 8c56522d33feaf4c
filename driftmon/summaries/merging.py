"""Merging the summaries of chunks or shards into those of the whole table."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from driftmon.columns import Column, Labels, Numbers, Vectors
from driftmon.errors import DataError
from driftmon.summaries.cells import Cell, Tags, merge_sizes
from driftmon.summaries.counts import Counts, merge_counts
from driftmon.summaries.hashing import RowSketches, merge_sketches
from driftmon.summaries.profile import ColumnProfile, Profile, Summarised, Summary, present
from driftmon.summaries.values import BUCKETS, Values, merge_values

MAX_LABELS = 5_000_000


def merge_tables(parts: Iterable[Summarised]) -> Summarised:
    """Merge one or more parts as they come, so that only one of them is in memory beside the total."""
    profiles = []
    sketches: Mapping[int, RowSketches] = {}
    samples: dict[str, list[Column]] = defaultdict(list)
    # Labels are added in place: copying the total for each part would take quadratic time.
    totals: dict[str, dict[Cell, Values | Counter[str]]] = defaultdict(dict)
    for part in parts:
        profiles.append(part.profile)
        sketches = _merge_by_key([sketches, part.sketches], merge_sketches)
        for name, column in part.columns.items():
            samples[name].append(column.sample)
            for cell, summary in column.cells.items():
                totals[name][cell] = _add(name, totals[name].get(cell), summary)
    columns = {
        name: ColumnProfile(
            {cell: total if isinstance(total, Values) else Counts(total) for cell, total in totals[name].items()},
            join_columns(name, sampled),
        )
        for name, sampled in samples.items()
    }
    return Summarised(_merge_profiles(profiles), columns, sketches)


def _add(name: str, total: Values | Counter[str] | None, part: Summary) -> Values | Counter[str]:
    if isinstance(part, Values):
        return cast("Values", merge_summaries([total, part])) if isinstance(total, Values) else part
    counts = total if isinstance(total, Counter) else Counter[str]()
    counts.update(part.by_label)
    if len(counts) > MAX_LABELS:
        raise DataError(f"Column {name!r} has over {MAX_LABELS:,} distinct labels. List it under `exclude`.")
    return counts


def _merge_profiles(parts: Sequence[Profile]) -> Profile:
    tags = [part.sample for part in parts]
    return replace(
        parts[0],
        sizes=_merge_by_key([part.sizes for part in parts], merge_sizes),
        segment_counts=_merge_by_key([part.segment_counts for part in parts], merge_counts),
        sample=Tags(
            np.concatenate([part.windows for part in tags]),
            tags[0].segments and _join_labels([part.segments for part in tags if part.segments]),
            None if tags[0].units is None else np.concatenate([p.units for p in tags if p.units is not None]),
            None if tags[0].bins is None else np.concatenate([p.bins for p in tags if p.bins is not None]),
            None if tags[0].offsets is None else np.concatenate([p.offsets for p in tags if p.offsets is not None]),
        ),
        time_bins=_merge_by_key([part.time_bins for part in parts], lambda bins: np.sum(bins, axis=0)),
    )


def merge_summaries(parts: Sequence[Summary]) -> Summary:
    if isinstance(parts[0], Counts):
        return merge_counts(cast("Sequence[Counts]", parts))
    merged = merge_values(cast("Sequence[Values]", parts))
    # Every cut adds error, so cut seldom, and finely.
    return merged.signature(4 * BUCKETS) if len(merged.sorted) > 16 * BUCKETS else merged


def _merge_by_key[Key: Hashable, Part](
    mappings: Iterable[Mapping[Key, Part]], merge: Callable[[list[Part]], Part]
) -> dict[Key, Part]:
    gathered = defaultdict(list)
    for mapping in mappings:
        for key, part in mapping.items():
            gathered[key].append(part)
    return {key: parts[0] if len(parts) == 1 else merge(parts) for key, parts in gathered.items()}


def join_columns(name: str, parts: Sequence[Column]) -> Column:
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
