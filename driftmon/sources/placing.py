"""Where in time a part's row groups lie, from its folders' names and its footer, or else from its time column."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date

import numpy as np

from driftmon.columns import Ints
from driftmon.config.values import EPOCH_UNITS
from driftmon.sources.listing import Entry
from driftmon.sources.parts import Part, Piece
from driftmon.sources.schema import family, plain_type
from driftmon.sources.times import CALENDAR_KEYS, DAY, NO_TIME, Bounds, Clock, Period, Spans, bounds_of
from driftmon.windows import EPOCH

log = logging.getLogger("driftmon")

_MICROS_EACH = {"milliseconds": 1000, "microseconds": 1, "nanoseconds": 0.001}


def stated_period(entry: Entry, clock: Clock) -> Period | None:
    """The time that the config ties to the path, by a date pattern or by naming a partition key."""
    if entry.dated and (period := clock.period(entry.dated)):
        return period
    return clock.period(entry.keys) if clock.column in entry.keys or clock.column in CALENDAR_KEYS else None


def in_rows(part: Part, clock: Clock) -> bool:
    """Whether the times are in the part's own rows. A `day` of the month beside year= and month= folders is no time."""
    leaf = part.layout.leaves.get(clock.column)
    if leaf is None:
        return False
    return not (part.period and family(leaf.type) == "number" and not clock.format)


def read_times(pieces: Sequence[Piece], clock: Clock) -> Iterator[Ints]:
    """The times of one part's pieces. A row without one takes its folder's, if that has one."""
    part = pieces[0].part
    fallback = part.period.start if part.period else NO_TIME
    if not in_rows(part, clock):
        yield np.full(sum(piece.rows for piece in pieces), fallback)
        return
    for run in part.read(pieces, clock.column, whole=True):
        times = clock.read(run, part.name, utc=clock.column in part.layout.instants)
        yield np.where(times == NO_TIME, fallback, times) if part.period else times


def place(part: Part, group: int, clock: Clock, spans: Spans) -> Bounds | None:
    """The row group's first and last time, or None when it has none. They are exact where they touch the spans."""
    if not in_rows(part, clock):
        bounds = (part.period.start, part.period.start + 1) if part.period else None
    else:
        clock.refuse_type(part.layout.leaves[clock.column].type, part.name)
        bounds, exact = _from_footer(part, group, clock)
        if not exact and (bounds is None or spans.touch(bounds)):
            times = np.concatenate(list(read_times(part.pieces([group]), clock)))
            bounds = bounds_of(times)
            if undated := np.count_nonzero(times == NO_TIME):
                log.warning("%s has %d rows with no %r, which are in no window.", part.name, undated, clock.column)
    return bounds


def _from_footer(part: Part, group: int, clock: Clock) -> tuple[Bounds | None, bool]:
    """Bounds that hold every time of the row group, and whether they are tight and it has no null time."""
    statistics, leaf = part.statistics(group, clock.column), part.layout.leaves[clock.column]
    if statistics is None or not statistics.has_min_max:
        return None, False
    complete = statistics.has_null_count and not statistics.null_count
    ends, kind = (statistics.min_raw, statistics.max_raw), family(leaf.type)
    if part.period and not complete:
        return None, False
    if kind == "moment" and statistics.logical_type.type in ("DATE", "TIMESTAMP"):
        each = _MICROS_EACH.get(json.loads(statistics.logical_type.to_json()).get("timeUnit"), DAY)
        local = not getattr(plain_type(leaf.type), "tz", None)
        return clock.bounds(np.array(ends), each, local=local), complete
    if kind == "number" and clock.format in EPOCH_UNITS and statistics.physical_type == "INT64":
        clock.refuse_unit(float(ends[1]), part.name)
        return clock.bounds(np.array(ends), EPOCH_UNITS[clock.format], local=False), complete
    if kind == "text" and not clock.format and all(end[4:5] == b"-" for end in ends):
        with suppress(ValueError):  # ISO text sorts by its date, but its offsets can move a time by most of a day
            first, last = ((date.fromisoformat(end[:10].decode()) - EPOCH.date()).days for end in ends)
            return ((first - 1) * DAY, (last + 2) * DAY), False
    return None, False
