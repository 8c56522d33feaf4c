"""Taking out of a table's summaries all that could name a person: rare labels, and the identities of units."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from driftmon.columns import Column, Labels
from driftmon.summaries.cells import TOP_BIT, Cell
from driftmon.summaries.counts import Counts
from driftmon.summaries.profile import ColumnProfile, Profile

SHARED_ROWS = 10  # a label that fewer rows share is never stored
RARE = f"(labels of under {SHARED_ROWS} rows)"


def common_labels(pools: Iterable[Counts]) -> set[str]:
    """Return the labels that enough rows share, given their unweighted counts in each of the table's pools."""
    rows: Counter[str] = Counter()
    for counts in pools:
        rows.update(counts.by_label)
    return {label for label, count in rows.items() if count >= SHARED_ROWS}


def renamed(counts: Counts, name: Callable[[str], str]) -> Counts:
    """Return the counts with each label under its new name. Labels that get one name are added up."""
    masses: dict[str, float] = {}
    for label, mass in counts.by_label.items():
        new = name(label)
        masses[new] = masses.get(new, 0.0) + mass
    return Counts(masses)


def without_rare_labels(column: ColumnProfile, common: Collection[str]) -> ColumnProfile:
    """Pool the counts of all other labels under RARE, and give each of them a number in the sampled rows."""
    cells: Mapping[Cell, Counts] = {
        cell: renamed(counts, lambda label: label if label in common else RARE)
        for cell, counts in column.cells.items()
        if isinstance(counts, Counts)
    }
    return replace(column, cells=cells, sample=_numbered(column.sample, common))


def without_identities(profile: Profile, common_segments: Collection[str], *, sampled: bool) -> Profile:
    """Pool the rare segments, and replace the hashes of units, which a list of names could unmask, by numbers."""
    tags = profile.sample.take(slice(None if sampled else 0))
    units = tags.units
    if units is not None:  # the top bit puts a unit's rows in the same fold on both sides
        units = np.unique(units, return_inverse=True)[1].astype(np.uint64) | (units & TOP_BIT)
    segments = tags.segments and _numbered(tags.segments, common_segments)
    assert segments is None or isinstance(segments, Labels)
    return replace(
        profile,
        sizes={cell: replace(size, units=None) for cell, size in profile.sizes.items()},
        segment_counts={
            period: renamed(counts, lambda name: name if name in common_segments else RARE)
            for period, counts in profile.segment_counts.items()
        },
        sample=replace(tags, segments=segments, units=units, bins=None, offsets=None),
    )


def _numbered(sample: Column, common: Collection[str]) -> Column:
    if not isinstance(sample, Labels):
        return sample
    return Labels(
        sample.codes, [name if name in common else f"(rare label {at})" for at, name in enumerate(sample.names)]
    )


def pooled_like(live: Counts, rows: float, stored: Counts, stored_rows: float) -> Counts:
    """Pool the live labels that may be among a stored reference's rare ones. One that is too common for that is new."""
    if RARE not in stored.by_label:
        return live
    # A rare label's expected rows in this window, with room for chance, as a mass.
    most = SHARED_ROWS * (1 + 3 * rows / stored_rows) * live.mass / rows
    return renamed(live, lambda label: label if label in stored.by_label or live.by_label[label] >= most else RARE)
