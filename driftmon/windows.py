"""Durations and time windows, on the calendar of a time zone.

Every datetime that is made here has a fixed offset from UTC, so two of them compare correctly even in the hour that
repeats when clocks go back.
"""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import Self
from zoneinfo import ZoneInfo

from driftmon.errors import ConfigError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MAX_WINDOWS = 100_000
YEARS = range(1800, 2500)

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800, "mo": 2_592_000}
_SPELLINGS = {
    "s": "s sec secs second seconds",
    "min": "m min mins minute minutes",
    "h": "h hr hrs hour hours hourly",
    "d": "d day days daily",
    "w": "w wk wks week weeks weekly",
    "mo": "mo mon month months monthly",
}
_UNITS = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}
_LONGEST = 100 * 366 * 86_400


@dataclass(frozen=True)
class Duration:
    """A length of time. Days, weeks and months follow the calendar; hours, minutes and seconds are exact."""

    count: int
    unit: str  # s, min, h, d, w or mo

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read "1d", "1 day" or "90 min". Equal lengths get one spelling, so 24h is the calendar day 1d."""
        found = re.fullmatch(r"(\d{1,9})? *([a-zA-Z]+)", text.strip())
        unit = _UNITS.get(found[2].lower()) if found and found[2] != "M" else None  # M: minutes or months?
        if not found or not unit:
            raise ConfigError(f"{text!r} is no duration. Write a whole number and a unit: 15min, 6h, 1d, 2w or 1mo.")
        count = int(found[1] or 1)
        seconds = count * _SECONDS[unit]
        if seconds > _LONGEST:
            raise ConfigError(f"{text!r} is too long. The limit is 100 years.")
        if unit != "mo" and count:
            unit = next(larger for larger in ("w", "d", "h", "min", "s") if seconds % _SECONDS[larger] == 0)
        return cls(seconds // _SECONDS[unit], unit)

    @property
    def seconds(self) -> int:
        """The nominal length: a day is 24 hours and a month 30 days."""
        return self.count * _SECONDS[self.unit]

    @property
    def calendar(self) -> bool:
        return self.unit in ("d", "w", "mo")

    def __str__(self) -> str:
        return f"{self.count}{self.unit}"


@dataclass(frozen=True, order=True)
class Window:
    """The times from `start` up to, but not including, `end`."""

    start: datetime
    end: datetime

    def __post_init__(self) -> None:
        object.__setattr__(self, "start", _with_fixed_offset(self.start))
        object.__setattr__(self, "end", _with_fixed_offset(self.end))


def _with_fixed_offset(moment: datetime) -> datetime:
    offset = moment.utcoffset()
    if offset is None:
        raise ValueError(f"{moment} has no time zone")
    return moment.replace(tzinfo=timezone(offset), fold=0)


def in_zone(moment: datetime, zone: str) -> datetime:
    """Return the same instant in the zone's local time. A naive datetime is taken as local time there."""
    aware = moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))
    return _with_fixed_offset(aware.astimezone(UTC).astimezone(ZoneInfo(zone)))


def micros(moment: datetime) -> int:
    """Return the microseconds since 1970 in UTC."""
    return (moment - EPOCH) // timedelta(microseconds=1)


def from_micros(count: int, zone: str) -> datetime:
    return in_zone(EPOCH + timedelta(microseconds=count), zone)


def parse_moment(given: str | date | datetime, zone: str) -> datetime:
    """Read an ISO date or time. One without an offset is taken as local time in `zone`."""
    text = given.isoformat() if isinstance(given, date) else str(given).strip()
    text = re.sub(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)", lambda day: "{}-{:0>2}-{:0>2}".format(*day.groups()), text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ConfigError(
            f"{given!r} is no date or time. Write the year first, as in 2013-02-08 or 2013-02-08T06:00."
        ) from None
    if moment.year not in YEARS:
        raise ConfigError(f"{moment.date()} is out of range. Use a year from {YEARS[0]} to {YEARS[-1]}.")
    return in_zone(moment, zone)


def _midnight(day: date, zone: str) -> datetime:
    return in_zone(datetime.combine(day, time()), zone)


def _add_months(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def shift(moment: datetime, duration: Duration, times: int, zone: str) -> datetime:
    """Add a duration `times` times, which may be negative. Calendar units keep the local time of day."""
    local, length = in_zone(moment, zone), timedelta(seconds=duration.seconds * times)
    if not duration.calendar or not length:
        return in_zone(local + length, zone)
    day = _add_months(local.date(), duration.count * times) if duration.unit == "mo" else local.date() + length
    # Where clocks skip midnight, a day starts at 01:00 and its neighbours still start at 00:00.
    clock = time() if local == _midnight(local.date(), zone) else local.time()
    return in_zone(datetime.combine(day, clock), zone)


def _last_boundary(moment: datetime, duration: Duration, zone: str) -> datetime:
    """Return the last window boundary up to a moment: an hour, a midnight, a Monday or a month's first day."""
    local = moment.astimezone(ZoneInfo(zone))
    if duration.unit == "mo":
        first = local.date().replace(day=1)
        return _midnight(_add_months(first, -((first.year * 12 + first.month - 1) % duration.count)), zone)
    clock = local.replace(tzinfo=None)
    boundary = clock - (clock - datetime.combine(date.min, time())) % timedelta(seconds=duration.seconds)
    candidates = [
        in_zone(boundary.replace(fold=fold), zone) for fold in ((0,) if duration.calendar else (0, local.fold))
    ]
    return min(max(candidates), in_zone(moment, zone))


def window_ending(end: datetime, duration: Duration, zone: str) -> Window:
    return Window(shift(end, duration, -1, zone), in_zone(end, zone))


def last_complete(now: datetime, duration: Duration, zone: str) -> Window:
    """Return the newest window that has ended by `now`, among those that start on a calendar boundary."""
    return window_ending(_last_boundary(now, duration, zone), duration, zone)


def _check_count(start: datetime, end: datetime, duration: Duration) -> None:
    if (end - start).total_seconds() > MAX_WINDOWS * duration.seconds:
        raise ConfigError(
            f"{start:%Y-%m-%d} to {end:%Y-%m-%d} holds more than {MAX_WINDOWS:,} windows of {duration}. "
            "Use a shorter span or a longer window."
        )


def windows_between(start: datetime, end: datetime, duration: Duration, zone: str) -> list[Window]:
    """Return the whole windows in [start, end), stepping from `start`. If that is a boundary, they all start on one."""
    _check_count(start, end, duration)
    if not duration.calendar and _last_boundary(start, duration, zone) == start:
        return grid_windows(start, end, duration, zone)
    edges = [in_zone(start, zone)]
    while (edge := shift(start, duration, len(edges), zone)) <= end:
        edges.append(edge)
    return list(map(Window, edges, edges[1:], strict=False))


def grid_windows(start: datetime, end: datetime, duration: Duration, zone: str) -> list[Window]:
    """Return the windows between calendar boundaries that lie wholly in [start, end), oldest first."""
    _check_count(start, end, duration)
    windows: list[Window] = []
    while (window := last_complete(end, duration, zone)).start >= start:
        windows.append(window)
        end = window.start
    return windows[::-1]
