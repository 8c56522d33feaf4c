"""Which times a window is compared with: the reference in force, its spans, and its own windows and seasons."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import combinations, pairwise
from typing import Literal

from driftmon.config import Monitor, Reference, Where
from driftmon.errors import ConfigError
from driftmon.summaries.cells import Layout
from driftmon.windows import Duration, Window, grid_windows, last_complete, micros, shift, window_ending

Style = Literal["fixed", "stored", "rolling", "past_weeks"]

MOST_WINDOWS = 20_000  # of a reference, newest first
WEEK = Duration(1, "w")


@dataclass(frozen=True)
class ReferencePeriod:
    """The times that one reference covers, and the whole windows that they divide into."""

    style: Style
    spans: tuple[Window, ...] | None = None  # None: every row
    windows: tuple[Window, ...] = ()

    @property
    def moves(self) -> bool:
        """Whether each live window has a reference of its own."""
        return self.style in ("rolling", "past_weeks")


@dataclass(frozen=True)
class WindowPart:
    """The rows of a live window that one entry of `reference` applies to."""

    entry: Reference
    window: Window
    rows: Window  # the times of those rows
    unfinished: bool  # another part follows


def parts_of(monitor: Monitor, window: Window) -> list[WindowPart]:
    """Divide a window among the entries of `reference` that hold in it: one, unless a deploy falls inside it.

    Where their `live_where` tells the models' rows apart, each gets its own whenever they came. Otherwise time decides.
    """
    later = [entry for entry in monitor.references if entry.since and window.start < entry.since < window.end]
    entries = [reference_at(monitor, window.start), *later]
    edges = [window.start, *(entry.since for entry in later if entry.since), window.end]
    by_filter = all(disjoint(one.live_where, other.live_where) for one, other in combinations(entries, 2))
    return [
        WindowPart(entry, window, window if by_filter else Window(*ends), entry is not entries[-1])
        for entry, ends in zip(entries, pairwise(edges), strict=True)
    ]


def reference_at(monitor: Monitor, moment: datetime | None) -> Reference:
    holding = [entry for entry in monitor.references if moment is None or entry.since is None or entry.since <= moment]
    if not holding:
        first = monitor.references[0].since
        raise ConfigError(f"No reference holds at {moment}: the first is from {first}. Remove that entry's `from`.")
    return holding[-1]


def styles(reference: Reference) -> list[Style]:
    moving = reference.rolling or reference.past_weeks
    used: dict[Style, object] = {
        "stored": reference.stored,
        "fixed": not reference.stored and (reference.start or reference.end or not moving),
        "rolling": reference.rolling,
        "past_weeks": reference.past_weeks,
    }
    return [style for style, wanted in used.items() if wanted]


def too_long(monitor: Monitor, span: Window) -> bool:
    return (
        monitor.window is not None and (span.end - span.start).total_seconds() > MOST_WINDOWS * monitor.window.seconds
    )


def fixed_period(monitor: Monitor, span: Window, busy: Window) -> ReferencePeriod:
    """Return a fixed span without the monitor's dated events. Only the part `busy` is divided into windows."""
    assert monitor.window
    start = shift(busy.end, monitor.window, -MOST_WINDOWS, monitor.timezone) if too_long(monitor, busy) else busy.start
    windows = tuple(grid_windows(start, busy.end, monitor.window, monitor.timezone))
    return without(ReferencePeriod("fixed", (span,), windows), events(monitor))


def moving_period(monitor: Monitor, reference: Reference, style: str, window: Window) -> ReferencePeriod:
    """Return the `rolling` or `past_weeks` period of a live window, without the monitor's dated events."""
    assert monitor.window
    zone = monitor.timezone
    if style == "past_weeks":
        ends = (shift(window.end, WEEK, -weeks, zone) for weeks in range(reference.past_weeks or 0, 0, -1))
        slots = tuple(window_ending(end, monitor.window, zone) for end in ends)
        return without(ReferencePeriod("past_weeks", slots, slots), events(monitor))
    assert reference.rolling
    span = Window(shift(window.start, reference.rolling, -1, zone), window.start)
    count = min(MOST_WINDOWS, reference.rolling.seconds // monitor.window.seconds + 1)
    if last_complete(window.end, monitor.window, zone) == window:
        windows = grid_windows(shift(window.start, monitor.window, -count, zone), window.start, monitor.window, zone)
    else:
        ends = (shift(window.end, monitor.window, -back, zone) for back in range(count, 0, -1))
        windows = [window_ending(end, monitor.window, zone) for end in ends]
    inside = tuple(past for past in windows if past.start >= span.start)
    return without(ReferencePeriod("rolling", (span,), inside), events(monitor))


def without(period: ReferencePeriod, holes: Iterable[Window]) -> ReferencePeriod:
    spans, windows = list(period.spans or ()), list(period.windows)
    for hole in holes:
        if any(overlap(span, hole) for span in spans):
            pieces = ((s.start, min(s.end, hole.start), max(s.start, hole.end), s.end) for s in spans)
            spans = [Window(*ends) for piece in pieces for ends in (piece[:2], piece[2:]) if ends[0] < ends[1]]
            windows = [window for window in windows if not overlap(window, hole)]
    return ReferencePeriod(period.style, tuple(spans), tuple(windows))


def overlap(one: Window, other: Window) -> bool:
    return one.start < other.end and other.start < one.end


def disjoint(one: Where, other: Where) -> bool:
    """Say whether no row can pass both filters."""
    return any(key in other and not set(values) & set(other[key]) for key, values in one.items())


def union(spans: Iterable[Window]) -> list[Window]:
    joined: list[Window] = []
    for span in sorted(spans):
        if joined and span.start <= joined[-1].end:
            joined[-1] = hull([joined[-1], span])
        else:
            joined.append(span)
    return joined


def rounded_out(monitor: Monitor, span: Window) -> Window:
    """Widen a span to whole windows, so that a table whose first row is at 00:03 still holds its first day."""
    assert monitor.window
    first, last = (last_complete(moment, monitor.window, monitor.timezone).end for moment in (span.start, span.end))
    return Window(first, last if last == span.end else shift(last, monitor.window, 1, monitor.timezone))


def hull(windows: Sequence[Window]) -> Window:
    return Window(min(window.start for window in windows), max(window.end for window in windows))


def season(monitor: Monitor, window: Window) -> int:
    """Return a window's weekday or hour, going by its middle: it may be off the grid or span a change of clocks."""
    if monitor.seasonality is None or monitor.window is None:
        return 0
    start = last_complete(window.start + (window.end - window.start) / 2, monitor.window, monitor.timezone).end
    day, hour = start.weekday(), start.hour
    return {"day_of_week": day, "hour_of_day": hour, "hour_of_week": 24 * day + hour}[monitor.seasonality]


def bounds(windows: Iterable[Window]) -> tuple[tuple[int, int], ...]:
    return tuple((micros(window.start), micros(window.end)) for window in windows)


def reference_layout(monitor: Monitor, period: ReferencePeriod) -> Layout:
    slots = tuple(season(monitor, window) for window in period.windows) if monitor.seasonality else None
    return Layout(pooled=True, bounds=bounds(period.windows), slots=slots)


def events(monitor: Monitor) -> dict[Window, str]:
    return {Window(event.start, event.end): event.name for event in monitor.events}
