"""Finding the files that can hold wanted rows, and reading their footers."""

import logging
from collections.abc import Hashable, Sequence
from dataclasses import replace

from driftmon.errors import DataError
from driftmon.sources.filters import Wanted, group_may_match, may_match
from driftmon.sources.listing import Entry, Listing, list_data
from driftmon.sources.parts import Layouts, ParquetFile, Part
from driftmon.sources.placing import in_rows, place, stated_period
from driftmon.sources.times import CALENDAR_KEYS, DATE_KEYS, DAY, Clock, Period, Spans

log = logging.getLogger("driftmon")

_MANY_FILES = 500  # for fewer footers, threads cost more than they save
_FOOTERS_KEPT = 6000  # a parsed footer takes about a kilobyte a column, so later ones are parsed again when needed


class Opener:
    def __init__(self, uri: str, where: Wanted, clock: Clock | None, spans: Spans) -> None:
        self.uri, self.where, self.clock, self.spans = uri, where, clock, spans
        self._layouts = Layouts()
        self._opened: dict[str, Part | None] = {}
        self._periods: dict[Hashable, Period | None] = {}
        self._assumed = False  # whether a folder was passed over on the strength of year=, month= and day= alone

    def open(self, threads: int) -> tuple[Listing, list[Part]]:
        listing = self._list(by_calendar=True)
        parts = self._open_all(listing, threads)
        if not (clock := self.clock):
            return listing, parts
        # Folders may be cut in another zone, or by arrival. Rows outside their folder's time show it.
        stray = max((part.stray for part in parts), default=0)
        if stray or (self._assumed and (not parts or any(in_rows(part, clock) for part in parts))):
            # year=, month= and day= are the time only if the files have none: else they may hold rows of any day.
            wider = self._list(by_calendar=False, slack=stray and stray + DAY)
            known = parts or self._open_all(replace(wider, files=wider.files[:1]), 1)
            if not known or any(in_rows(part, clock) for part in known):
                return wider, self._open_all(wider, threads)
        return listing, parts

    def _period(self, entry: Entry, *, by_calendar: bool) -> Period | None:
        key = by_calendar, *entry.keys.items(), None, *entry.dated.items()
        if self.clock and key not in self._periods:
            calendar = self.clock.period(entry.keys) if by_calendar and self.clock.column not in entry.keys else None
            self._periods[key] = stated_period(entry, self.clock) or calendar
        return self._periods.get(key)

    def _list(self, *, by_calendar: bool, slack: int = 0) -> Listing:
        def wanted(entry: Entry) -> bool:
            if not all(may_match(entry.keys[name], self.where[name]) for name in self.where.keys() & entry.keys):
                return False
            period = self._period(entry, by_calendar=by_calendar)
            if period is None or self.spans.touch((period.start - slack, period.end + slack)):
                return True
            self._assumed |= self._period(entry, by_calendar=False) is None
            return False

        listing = list_data(
            self.uri, wanted, {*self.where, *((self.clock.column, *CALENDAR_KEYS) if self.clock else ())}
        )
        if not listing.files and not listing.passed_over:
            raise DataError(f"{self.uri} holds no Parquet files. Check the path.")
        return listing

    def _open_all(self, listing: Listing, threads: int) -> list[Part]:
        def opened(numbered: tuple[int, Entry]) -> Part | None:
            (index, entry), clock = numbered, self.clock
            try:
                part = ParquetFile(listing.store, entry, self._layouts)
            except DataError as error:
                if not (clock and _far_from(entry, clock, self.spans)):
                    raise
                log.warning("Passing over a file that is dated far from the window. %s", error)
                return None
            # A lone year= folder, as in a training table without times, is only a partition.
            by_calendar = clock is not None and clock.column not in part.layout.leaves and "day" in entry.keys
            part.period = self._period(entry, by_calendar=by_calendar)
            choose_groups(part, self.where, clock, self.spans)
            part.close()
            if index >= _FOOTERS_KEPT or not part.bounds:
                part.footer = None
            return part

        new = {
            entry.path: (index, entry) for index, entry in enumerate(listing.files) if entry.path not in self._opened
        }
        parts = listing.store.map(opened, list(new.values()), threads if len(new) > _MANY_FILES else 1)
        self._opened.update(zip(new, parts, strict=True))
        return [part for entry in listing.files if (part := self._opened[entry.path])]


def _far_from(entry: Entry, clock: Clock, spans: Spans) -> bool:
    """Whether a date partition that is not the time column puts the file more than a day from every span."""
    period = Clock(clock.column, None, clock.zone).period(entry.keys, dated_by=DATE_KEYS)
    return period is not None and not spans.touch((period.start - DAY, period.end + DAY))


def knows_time(part: Part, clock: Clock) -> bool:
    in_folders = part.period or clock.column in part.entry.keys or part.entry.keys.get("year", "") is None
    return bool(in_folders) or clock.column in part.layout.leaves


def choose_groups(part: Part, where: Wanted, clock: Clock | None, spans: Spans) -> None:
    """Note which row groups can hold wanted rows, and their times."""
    leaves = part.layout.leaves
    groups = [
        group
        for group, rows in enumerate(part.sizes)
        if rows
        and all(
            group_may_match(part.statistics(group, name), leaves[name].type, where[name])
            for name in where.keys() & leaves.keys()
        )
    ]
    if not clock or not knows_time(part, clock):
        part.bounds = dict.fromkeys(groups)
        return
    if groups and not part.period and clock.column not in leaves:
        if text := part.entry.keys.get(clock.column):
            raise clock.unreadable(text, part.name)
        log.warning("%s has %d rows with no %r, which are in no window.", part.name, sum(part.sizes), clock.column)
    placed = {group: bounds for group in groups if (bounds := place(part, group, clock, spans))}
    part.bounds = {group: bounds for group, bounds in placed.items() if spans.touch(bounds)}
    if period := part.period:
        part.stray = max([0, *(max(period.start - first, end - period.end) for first, end in placed.values())])


def refuse_undated(parts: Sequence[Part], clock: Clock) -> None:
    for part in parts:
        if part.bounds and not knows_time(part, clock):
            raise DataError(
                f"{part.name} lacks the time column {clock.column!r}, which the other files have, so its rows are in "
                "no window. Rewrite it with that column, or move it away."
            )
