"""Which of a part's row groups can hold wanted rows, judged by its partition, its statistics or its time column."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import numpy as np

from driftmon.columns import Ints
from driftmon.config.values import EPOCH_UNITS
from driftmon.sources.filters import RowFilter, group_may_match
from driftmon.sources.protocol import Entry, Part
from driftmon.sources.ranges import Cursors, RowRange
from driftmon.sources.schema import Leaf, Schema, family, plain_type
from driftmon.sources.times import DAY, NO_TIME, Bounds, PartitionTime, TimeColumn, TimeRanges, bounds_of, to_micros
from driftmon.windows import EPOCH

log = logging.getLogger("driftmon")


@dataclass(frozen=True, eq=False)
class PrunedPart:
    """An opened part, with what is known of its times and of the row groups that are worth reading."""

    entry: Entry
    part: Part
    partition_time: PartitionTime | None  # where its partition stands for the time column
    groups: Mapping[int, Bounds | None] = field(default_factory=dict)  # those that can hold wanted rows, by their times
    overhang: int = 0  # how many microseconds its rows' own times reach beyond `partition_time`
    # The row groups that have rows without a time, each with the nearest time in an earlier or else a later one.
    untimed: Mapping[int, int | None] = field(default_factory=dict)

    @property
    def schema(self) -> Schema:
        return self.part.schema

    def rows_of(self, group: int) -> RowRange:
        return RowRange.whole(self.entry, self.part, group)

    def has(self, name: str) -> bool:
        """Tell whether the part has a readable column or a partition key of this name."""
        leaf = self.schema.leaves.get(name)
        return name in self.entry.keys or (leaf is not None and bool(leaf.field.kinds))

    def has_times(self, time: TimeColumn) -> bool:
        """Tell whether the part has the time column at all, even if only as a partition of null times."""
        null_year = self.entry.keys.get("year", "") is None
        return bool(self.partition_time) or null_year or time.name in self.entry.keys or time.name in self.schema.leaves

    def has_row_times(self, time: TimeColumn) -> bool:
        """Tell whether each row has its own time. A `day` of the month beside year= and month= folders is no time."""
        leaf = self.schema.leaves.get(time.name)
        return leaf is not None and not (self.partition_time and family(leaf.type) == "number" and not time.format)

    def read_times(self, rows: RowRange, time: TimeColumn, cursors: Cursors) -> Iterator[Ints]:
        """Yield the times of some rows. A row without one takes its partition's time, or else NO_TIME."""
        fallback = self.partition_time.start if self.partition_time else NO_TIME
        if not self.has_row_times(time):
            yield np.full(rows.rows, fallback)
            return
        for array in cursors.read(rows, time.name):
            times = time.read(array, self.entry.name, utc=time.name in self.schema.utc)
            yield np.where(times == NO_TIME, fallback, times) if self.partition_time else times


@dataclass(eq=False)
class _Unwanted(Part):
    """Stands in for a part that will never be read, so that its metadata can be freed."""

    schema: Schema
    row_groups: Sequence[int]

    def read(self, groups: Sequence[int], columns: Sequence[Leaf]) -> Iterator[Any]:
        raise AssertionError("a part without wanted rows was read")


def prune(entry: Entry, part: Part, partition_time: PartitionTime | None, wanted: RowFilter) -> PrunedPart:
    """Find the row groups of a part that can hold wanted rows, and close the part."""
    filtered = [(leaf, values) for name, values in wanted.where.items() if (leaf := part.schema.leaves.get(name))]
    groups = [
        group
        for group, rows in enumerate(part.row_groups)
        if rows and all(group_may_match(part.statistics(group, leaf), leaf.type, values) for leaf, values in filtered)
    ]
    pruned = PrunedPart(entry, part, partition_time, dict.fromkeys(groups))
    if groups and wanted.time and pruned.has_times(wanted.time):
        pruned = _prune_by_time(pruned, wanted.time, wanted.ranges)
    part.close()
    return pruned if pruned.groups or pruned.untimed else replace(pruned, part=_Unwanted(part.schema, part.row_groups))


def _prune_by_time(pruned: PrunedPart, time: TimeColumn, ranges: TimeRanges) -> PrunedPart:
    entry, partition = pruned.entry, pruned.partition_time
    if not partition and time.name not in pruned.schema.leaves and (text := entry.keys.get(time.name)):
        raise time.unreadable(text, entry.name)
    found = {group: _time_bounds(pruned, group, time, ranges) for group in pruned.groups}
    timed = {group: bounds for group, (bounds, _) in found.items() if bounds}
    if untimed_rows := sum(rows for _, rows in found.values()):
        log.warning("%s has %d rows with no %r, which are in no window.", entry.name, untimed_rows, time.name)
    nearest, untimed = next((first for first, _ in timed.values()), None), {}
    for group, (bounds, rows) in found.items():
        if rows:
            untimed[group] = nearest
        nearest = bounds[1] - 1 if bounds else nearest
    beyond = (max(partition.start - first, end - partition.end) for first, end in timed.values() if partition)
    groups = {group: bounds for group, bounds in timed.items() if ranges.overlaps(bounds)}
    return replace(pruned, groups=groups, overhang=max([0, *beyond]), untimed=untimed)


def _time_bounds(pruned: PrunedPart, group: int, time: TimeColumn, ranges: TimeRanges) -> tuple[Bounds | None, int]:
    """Return the bounds of a row group's times and how many rows lack one. Both are exact if it overlaps the ranges."""
    if not pruned.has_row_times(time):
        partition = pruned.partition_time
        return ((partition.start, partition.start + 1), 0) if partition else (None, pruned.part.row_groups[group])
    time.check_type(pruned.schema.leaves[time.name].type, pruned.entry.name)
    bounds, exact = _bounds_from_statistics(pruned, group, time)
    if exact or (bounds and not ranges.overlaps(bounds)):
        return bounds, 0
    times = np.concatenate(list(pruned.read_times(pruned.rows_of(group), time, Cursors())))
    return bounds_of(times), int(np.count_nonzero(times == NO_TIME))


def _bounds_from_statistics(pruned: PrunedPart, group: int, time: TimeColumn) -> tuple[Bounds | None, bool]:
    """Return bounds that hold all of a row group's times, and whether they are tight and no time is null."""
    leaf = pruned.schema.leaves[time.name]
    ends, nulls = pruned.part.statistics(group, leaf)
    if ends is None or (pruned.partition_time and nulls != 0):
        return None, False
    bounds = _time_range(ends, leaf.type, time, pruned.entry, utc=time.name in pruned.schema.utc)
    return bounds, bounds is not None and nulls == 0 and family(leaf.type) != "text"


def _time_range(ends: tuple[Any, Any], arrow_type: Any, time: TimeColumn, entry: Entry, *, utc: bool) -> Bounds | None:
    """Return bounds on the times that lie between a column's least and greatest value, if their order tells."""
    kind = family(arrow_type)
    if kind == "datetime":
        zoned = utc or getattr(plain_type(arrow_type), "tz", None)
        return bounds_of(np.array(ends) if zoned else time.localise(np.array(ends)))
    if kind == "number" and time.format in EPOCH_UNITS:
        time.check_unit(float(ends[1]), entry.name)
        return bounds_of(to_micros(ends, EPOCH_UNITS[time.format]))
    if kind == "text" and not time.format and all(end[4:5] == b"-" for end in ends):
        with suppress(ValueError):  # ISO text sorts by its date, but its offsets can move a time by most of a day
            first, last = ((date.fromisoformat(end[:10].decode()) - EPOCH.date()).days for end in ends)
            return (first - 1) * DAY, (last + 2) * DAY
    return None


def may_hold(entry: Entry, wanted: RowFilter) -> bool:
    """Tell whether the statistics in a table's log leave room for a wanted row in a file that is not yet opened."""
    for name, (arrow_type, statistics) in entry.statistics.items():
        if name in wanted.where and not group_may_match(statistics, arrow_type, wanted.where[name]):
            return False
        if (time := wanted.time) and name == time.name and statistics.bounds:
            bounds = _time_range(statistics.bounds, arrow_type, time, entry, utc=False)
            if bounds and not wanted.ranges.overlaps(bounds):
                return False
    return True
