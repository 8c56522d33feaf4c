"""Finding and opening the parts of a table that can hold wanted rows, whatever its format."""

import logging
from collections.abc import Hashable, Sequence
from contextlib import suppress

from driftmon.errors import DataError
from driftmon.sources.filters import RowFilter, may_match
from driftmon.sources.protocol import Entry, PartitionFilter, Table
from driftmon.sources.pruning import PrunedPart, may_hold, prune
from driftmon.sources.times import CALENDAR_KEYS, DAY, PartitionTime

log = logging.getLogger("driftmon")

_MANY_FILES = 500  # to open fewer, threads cost more than they save
_FILES_TRIED = 20


def open_parts(table: Table, wanted: RowFilter, threads: int) -> tuple[list[PrunedPart], list[Entry]]:
    """Return the opened parts of the wanted partitions, and apart from them the files of zero bytes."""
    opener = _Opener(table, wanted, threads)
    entries = opener.find()
    empty = [entry for entry in entries if entry.size == 0]
    for entry in empty:
        log.warning("%s is empty (0 bytes), so it adds no rows.", entry.name)
    return opener.open(entries), empty


def table_has(table: Table, name: str) -> bool:
    """Tell whether any partition of the table has this key, or any of some files from all over it has this column."""
    entries = [entry for entry in table.list(PartitionFilter(lambda _: True, [name])) if entry.size != 0]
    if any(name in entry.keys for entry in entries):
        return True
    for entry in [*entries[:: 1 + len(entries) // _FILES_TRIED], *entries[-1:]]:
        with suppress(DataError):  # a damaged file fails only the windows that need it
            if name in table.open(entry).schema.leaves:
                return True
    return False


class _Opener:
    def __init__(self, table: Table, wanted: RowFilter, threads: int) -> None:
        self._table, self._wanted, self._threads = table, wanted, threads
        self._opened: dict[str, PrunedPart | None] = {}
        self._times: dict[Hashable, PartitionTime | None] = {}
        self._assumed = False  # whether a partition was passed over on the strength of year=, month= and day= alone

    def find(self) -> Sequence[Entry]:
        """List the wanted partitions, and more if their files show that rows need not be in their own partition."""
        entries = self._list(by_calendar=True)
        if not (time := self._wanted.time):
            return entries
        parts = self.open(entries)
        overhang = max((part.overhang for part in parts), default=0)  # partitions cut in another zone, or by arrival
        if overhang or (self._assumed and (not parts or any(part.has_row_times(time) for part in parts))):
            # year=, month= and day= are the time only if the files have none: else they may hold rows of any day.
            wider = self._list(by_calendar=False, margin=overhang and overhang + DAY)
            known = parts or self.open([entry for entry in wider if entry.size != 0][:1])
            if not known or any(part.has_row_times(time) for part in known):
                return wider
        return entries

    def open(self, entries: Sequence[Entry]) -> list[PrunedPart]:
        """Open each entry that is not empty, unless it was opened before."""
        if new := [entry for entry in entries if entry.size != 0 and entry.path not in self._opened]:
            parts = new[0].store.map(self._open, new, self._threads if len(new) > _MANY_FILES else 1)
            self._opened.update(zip((entry.path for entry in new), parts, strict=True))
        return [part for entry in entries if (part := self._opened.get(entry.path))]

    def _open(self, entry: Entry) -> PrunedPart | None:
        time, ranges = self._wanted.time, self._wanted.ranges
        try:
            part = self._table.open(entry)
        except DataError as error:
            dated = time and time.likely_time(entry)
            if not dated or ranges.overlaps((dated.start - DAY, dated.end + DAY)):
                raise
            log.warning("Passing over a file that is dated far from the window. %s", error)
            return None
        # A lone year= folder, as in a training table without times, is only a partition.
        by_calendar = time is not None and time.name not in part.schema.leaves and "day" in entry.keys
        return prune(entry, part, self._partition_time(entry, by_calendar=by_calendar), self._wanted)

    def _list(self, *, by_calendar: bool, margin: int = 0) -> Sequence[Entry]:
        """List the partitions that pass `where` and lie within `margin` microseconds of the wanted times."""
        time, ranges, where = self._wanted.time, self._wanted.ranges, self._wanted.where

        def accepts(entry: Entry) -> bool:
            if not may_hold(entry, self._wanted):
                return False
            if not all(may_match(entry.keys[name], where[name]) for name in where.keys() & entry.keys):
                return False
            dated = self._partition_time(entry, by_calendar=by_calendar)
            if dated is None or ranges.overlaps((dated.start - margin, dated.end + margin)):
                return True
            self._assumed |= self._partition_time(entry, by_calendar=False) is None
            return False

        return self._table.list(PartitionFilter(accepts, {*where, *((time.name, *CALENDAR_KEYS) if time else ())}))

    def _partition_time(self, entry: Entry, *, by_calendar: bool) -> PartitionTime | None:
        """Return the time that the config ties to the partition, or with `by_calendar` that of year=, month=, day=."""
        time, key = self._wanted.time, (by_calendar, *entry.keys.items(), None, *entry.dated.items())
        if time and key not in self._times:
            calendar = time.partition_time(entry.keys) if by_calendar and time.name not in entry.keys else None
            self._times[key] = time.stated_time(entry) or calendar
        return self._times.get(key)
