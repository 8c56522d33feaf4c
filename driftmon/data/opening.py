"""Finding the files that can hold wanted rows, and reading their footers."""

import logging
from collections.abc import Sequence
from functools import cache

from driftmon.data.filters import Wanted, group_may_match, may_match
from driftmon.data.listing import Entry, Listing, list_data
from driftmon.data.parts import Layouts, ParquetFile, Part
from driftmon.data.placing import place, stated_period
from driftmon.data.times import CALENDAR_KEYS, DATE_KEYS, DAY, Clock, Period, Spans
from driftmon.errors import DataError

log = logging.getLogger("driftmon")

_FOOTERS_KEPT = 6000  # a parsed footer takes about a kilobyte a column, so later ones are parsed again when needed


def open_files(uri: str, where: Wanted, clock: Clock | None, spans: Spans) -> tuple[Listing, list[Part]]:
    @cache
    def period_of(keys: tuple[tuple[str, str | None], ...], dated: tuple[tuple[str, str | None], ...]) -> Period | None:
        return stated_period(Entry("", dict(keys), dict(dated)), clock) if clock else None

    def wanted(entry: Entry) -> bool:
        if not all(may_match(entry.keys[name], where[name]) for name in where.keys() & entry.keys.keys()):
            return False
        period = period_of(tuple(entry.keys.items()), tuple(entry.dated.items()))
        return period is None or spans.touch((period.start, period.end))

    def opened(numbered: tuple[int, Entry]) -> Part | None:
        index, entry = numbered
        try:
            part = ParquetFile(listing.store, entry, layouts)
        except DataError as error:
            if not (clock and _far_from(entry, clock, spans)):
                raise
            log.warning("Passing over a file that is dated far from the window. %s", error)
            return None
        part.period = period_of(tuple(entry.keys.items()), tuple(entry.dated.items()))
        if clock and not part.period and clock.column not in part.layout.leaves and clock.column not in entry.keys:
            part.period = clock.period(entry.keys)
        choose_groups(part, where, clock, spans)
        part.close()
        if index >= _FOOTERS_KEPT or not part.bounds:
            part.footer = None
        return part

    listing = list_data(uri, wanted, {*where, *((clock.column, *CALENDAR_KEYS) if clock else ())})
    if not listing.files and not listing.passed_over:
        raise DataError(f"{uri} holds no Parquet files. Check the path.")
    layouts = Layouts()
    return listing, list(filter(None, listing.store.map(opened, list(enumerate(listing.files)))))


def _far_from(entry: Entry, clock: Clock, spans: Spans) -> bool:
    """Whether a date partition that is not the time column puts the file more than a day from every span."""
    period = Clock(clock.column, None, clock.zone).period(entry.keys, dated_by=DATE_KEYS)
    return period is not None and not spans.touch((period.start - DAY, period.end + DAY))


def knows_time(part: Part, clock: Clock) -> bool:
    return part.period is not None or clock.column in part.layout.leaves or clock.column in part.entry.keys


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
        if text := part.entry.keys[clock.column]:
            raise clock.unreadable(text, part.name)
        log.warning("%s has %d rows with no %r, which are in no window.", part.name, sum(part.sizes), clock.column)
    part.bounds = {group: bounds for group in groups if (bounds := place(part, group, clock, spans))}


def refuse_undated(parts: Sequence[Part], clock: Clock) -> None:
    for part in parts:
        if part.bounds and not knows_time(part, clock):
            raise DataError(
                f"{part.name} lacks the time column {clock.column!r}, which the other files have, so its rows are in "
                "no window. Rewrite it with that column, or move it away."
            )
