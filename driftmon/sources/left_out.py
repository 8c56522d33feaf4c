"""Counting the rows and files that belong to a window but cannot be judged with it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from driftmon.columns import Ints
from driftmon.sources.batch import Chunk
from driftmon.sources.filters import RowFilter, WantedValues
from driftmon.sources.protocol import Entry
from driftmon.sources.pruning import PrunedPart
from driftmon.sources.ranges import Cursors
from driftmon.sources.times import DAY, NO_TIME, TimeColumn, TimeRanges

Reason = Literal["no_time", "no_where_column", "empty_file"]

_ONE_JOB = 600_000_000  # microseconds within which one job is taken to write all its files


@dataclass(frozen=True)
class LeftOut:
    """What a window lost for one reason."""

    reason: Reason
    column: str | None  # the time column or the `where` column
    rows: int | None  # None for empty files, since nobody knows what they should have held
    files: int
    example: str  # one of the files

    def __str__(self) -> str:
        files = self.example if self.files == 1 else f"{self.files:,} files such as {self.example}"
        if self.rows is None:
            return f"Nothing was written to {files} (0 bytes)."
        rows = "1 row was" if self.rows == 1 else f"{self.rows:,} rows were"
        if self.reason == "no_time":
            return f"{rows} not judged, for lack of a time in {self.column!r}, in {files}."
        return f"{rows} not judged, for lack of the `where` column {self.column!r}, in {files}."


_Loss = tuple[Reason, str | None, Entry, int]  # a reason, its column, a file and its rows


class LeftOutFinder:
    """Finds what each window of one table lost. It reads rows only from files that are known to have a fault."""

    def __init__(
        self, parts: Sequence[PrunedPart], empty: Sequence[Entry], time: TimeColumn | None, where: WantedValues
    ) -> None:
        self._parts, self._empty, self._time, self._where = parts, empty, time, where

    def find(self, ranges: TimeRanges) -> tuple[LeftOut, ...]:
        losses: dict[tuple[Reason, str | None], list[tuple[Entry, int]]] = defaultdict(list)
        for reason, column, entry, rows in (*self._without_time(ranges), *self._without_where_column(ranges)):
            if rows:
                losses[reason, column].append((entry, rows))
        found = [
            LeftOut(reason, column, sum(rows for _, rows in files), len(files), files[0][0].name)
            for (reason, column), files in losses.items()
        ]
        if empty := [entry for entry in self._empty if self._belongs(entry, ranges)]:
            found.append(LeftOut("empty_file", None, None, len(empty), empty[0].name))
        return tuple(found)

    def _without_time(self, ranges: TimeRanges) -> Iterator[_Loss]:
        for part, times in self._untimed_rows:
            if times[0] == NO_TIME:
                rows = len(times) * self._belongs(part.entry, ranges)
            else:
                rows = int(np.count_nonzero(ranges.contains(times)))
            yield "no_time", self._time.name if self._time else None, part.entry, rows

    @cached_property
    def _untimed_rows(self) -> list[tuple[PrunedPart, Ints]]:
        """The parts with rows that pass `where` but have no time, and the time that stands in for each such row's."""
        parts = (part for part in self._parts if part.untimed)
        found = (
            (part, np.concatenate([self._stand_in_times(part, group) for group in part.untimed])) for part in parts
        )
        return [(part, times) for part, times in found if len(times)]

    def _stand_in_times(self, part: PrunedPart, group: int) -> Ints:
        """Give each row without a time that of the last row before it that has one, or else of the first after it.

        So a file that holds many windows charges each such row to one of them: to the right one if the file is in
        order of time, and in proportion if it is shuffled. If no row of the file has a time, all get NO_TIME.
        """
        assert self._time
        rows, nearest = part.rows_of(group), part.untimed[group]
        times = np.concatenate(
            [[NO_TIME if nearest is None else nearest], *part.read_times(rows, self._time, Cursors())]
        )
        known = times != NO_TIME
        filled = times[np.maximum.accumulate(np.where(known, np.arange(len(times)), 0))]
        batch = self._chunk(part, group, None, TimeRanges.of(None)).open(())
        return np.asarray(batch.select(filled[1:])[~batch.select(known[1:])])

    def _without_where_column(self, ranges: TimeRanges) -> Iterator[_Loss]:
        for part, column in self._lacking:
            groups = (group for group, bounds in part.groups.items() if not self._time or ranges.overlaps(bounds))
            rows = sum(self._chunk(part, group, self._time, ranges).open(()).rows for group in groups)
            yield "no_where_column", column, part.entry, rows

    @cached_property
    def _lacking(self) -> list[tuple[PrunedPart, str]]:
        """The parts that lack a `where` column, each with the first such one. Asking for null loses no rows."""
        needed = [name for name, values in self._where.items() if None not in values]
        lacked = ((part, [name for name in needed if not part.has(name)]) for part in self._parts)
        return [(part, names[0]) for part, names in lacked if names]

    def _chunk(self, part: PrunedPart, group: int, time: TimeColumn | None, ranges: TimeRanges) -> Chunk:
        """Return a row group, filtered by those of the `where` columns that it has."""
        where = {name: values for name, values in self._where.items() if part.has(name)}
        return Chunk([part.rows_of(group)], {part.part: part}, RowFilter(time, ranges, where))

    def _belongs(self, entry: Entry, ranges: TimeRanges) -> bool:
        """Tell whether a file that has no times belongs to the ranges: by its date partition, or else by its age.

        By its age, it belongs if it was written during the ranges, or after them but no later than their own files.
        """
        if not self._time or ranges == TimeRanges.of(None):
            return True
        if not ranges.edges:
            return False
        start, end = ranges.edges[0], ranges.edges[-1]
        if dated := self._time.stated_time(entry) or self._time.likely_time(entry):
            overlaps = ranges.overlaps((dated.start, dated.end))
            if not overlaps or dated.grain.seconds * 10**6 <= end - start + DAY:  # a year's folder says too little
                return overlaps
        own = (part.entry for part in self._parts if any(map(ranges.overlaps, part.groups.values())))
        last = max([end, *(file.mtime_ns // 1000 + _ONE_JOB for file in own if file.mtime_ns)])
        return entry.mtime_ns is None or start <= entry.mtime_ns // 1000 < last
