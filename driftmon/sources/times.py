"""The time of each row, from a column or from the names of its folders, in UTC microseconds."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from driftmon.columns import Ints
from driftmon.config.values import EPOCH_UNITS
from driftmon.errors import ConfigError, DataError
from driftmon.sources.arrays import Array, Constant, nulls, raw, ticks_per_second
from driftmon.sources.convert import to_numbers
from driftmon.sources.protocol import Entry
from driftmon.sources.schema import decoded, family, plain_type
from driftmon.sources.text import to_labels
from driftmon.windows import EPOCH, Duration, Window, in_zone, micros, shift

NO_TIME = np.iinfo(np.int64).min
DAY = 86_400_000_000
CALENDAR_KEYS = ("year", "month", "day", "hour", "minute")
DATE_KEYS = ("date", "dt", "ds", "day")

Bounds = tuple[int, int]  # the first time, and the time just past the last

_GRAINS = (Duration(12, "mo"), Duration(1, "mo"), Duration(1, "d"), Duration(1, "h"), Duration(1, "min"))
_EARLIEST, _LATEST = (micros(EPOCH.replace(year=year)) for year in (2, 9999))  # Python's own range, less a margin
_MANY_TEXTS = 10_000
_QUARTER_HOUR = 900_000_000
_NAIVE_EPOCH = EPOCH.replace(tzinfo=None)


@dataclass(frozen=True)
class TimeRanges:
    """Disjoint ranges of time, as their sorted starts and ends in UTC microseconds."""

    edges: Sequence[int]

    @classmethod
    def of(cls, windows: Iterable[Window] | None) -> Self:
        if windows is None:
            return cls([NO_TIME + 1, -(NO_TIME + 1)])
        edges: list[int] = []
        for start, end in sorted((micros(window.start), micros(window.end)) for window in windows):
            if edges and start <= edges[-1]:
                edges[-1] = max(edges[-1], end)
            elif start < end:
                edges += [start, end]
        return cls(edges)

    def overlaps(self, bounds: Bounds | None) -> bool:
        if bounds is None:
            return False
        at = bisect_right(self.edges, bounds[0])
        return at % 2 == 1 or (at < len(self.edges) and self.edges[at] < bounds[1])

    def contains(self, times: Ints) -> NDArray[np.bool_]:
        if len(self.edges) == 2:
            return (times >= self.edges[0]) & (times < self.edges[1])
        return np.asarray(np.searchsorted(np.array(self.edges, np.int64), times, "right") % 2 == 1)


@dataclass(frozen=True)
class PartitionTime:
    """The range of time that a partition's name stands for, and its nominal length."""

    start: int
    end: int
    grain: Duration


@dataclass(frozen=True)
class TimeColumn:
    """The column or partition key that holds a table's times, and how it spells them."""

    name: str
    format: str | None
    zone: str

    def stated_time(self, entry: Entry) -> PartitionTime | None:
        """Return the time that the config ties to a path, by a date pattern or by naming a partition key."""
        if entry.dated and (dated := self.partition_time(entry.dated)):
            return dated
        return self.partition_time(entry.keys) if self.name in entry.keys or self.name in CALENDAR_KEYS else None

    def likely_time(self, entry: Entry) -> PartitionTime | None:
        """Return the time of a partition that is named like a date, even if it is not the time column's."""
        return TimeColumn(self.name, None, self.zone).partition_time(entry.keys, dated_by=DATE_KEYS)

    def partition_time(self, keys: Mapping[str, str | None], *, dated_by: Sequence[str] = ()) -> PartitionTime | None:
        """Read a time from partition keys: this column's own, else one of `dated_by`, else year, month and day."""
        with suppress(ValueError, OverflowError):
            parts = []
            for key in CALENDAR_KEYS:
                if not (keys.get(key) or "").isdecimal():
                    break
                parts.append(int(keys[key] or ""))
            named = next((text for key in (self.name, *dated_by) if (text := keys.get(key))), None)
            if parts and (named is None or len(named) <= 4):
                year, month, day, hour, minute = parts + [1, 1, 1, 0, 0][len(parts) :]
                moment, grain = _NAIVE_EPOCH.replace(year, month, day, hour, minute), _GRAINS[len(parts) - 1]
            elif named is not None:
                moment, grain = self._parse(named), self._grain(named)
                if grain == _GRAINS[2] and (hours := keys.get("hour") or keys.get("hr") or "").isdecimal():
                    moment, grain = moment.replace(hour=int(hours)), _GRAINS[3]
            else:
                return None
            start = in_zone(moment, self.zone)
            # The name of a repeated hour stands for both of them.
            last = start if grain.calendar else max(start, in_zone(moment.replace(fold=1), self.zone))
            return PartitionTime(micros(start), micros(shift(last, grain, 1, self.zone)), grain)
        return None

    def _grain(self, text: str) -> Duration:
        if self.format in EPOCH_UNITS:
            return _GRAINS[3]
        if self.format:
            codes = ("%[Yy]", "%[mbB]", "%[djUW]", "%[HI]")
            return _GRAINS[max(index for index, code in enumerate(codes) if re.search(code, self.format))]
        return _GRAINS[1 if len(text) == 7 else 2 if len(text) <= 10 else 3]

    def _parse(self, text: str) -> datetime:
        text = text.strip()
        if self.format in EPOCH_UNITS:
            return EPOCH + timedelta(microseconds=float(text) * EPOCH_UNITS[self.format])
        if self.format:
            return datetime.strptime(text, self.format)  # noqa: DTZ007
        if len(text) != 8 and text.replace(".", "").isdecimal():  # an epoch number can pass for a compact ISO time
            raise ValueError(text)
        return datetime.fromisoformat(text + "-01" if len(text) == 7 else text.replace(" UTC", "Z"))

    def localise(self, local: Ints) -> Ints:
        """Convert local times to UTC. A time in a repeated hour is taken as its first occurrence."""
        if self.zone == "UTC" or not len(local):
            return local
        zone, quarters = ZoneInfo(self.zone), np.unique(local // _QUARTER_HOUR) * _QUARTER_HOUR
        moments = (_NAIVE_EPOCH + timedelta(microseconds=one) for one in quarters.clip(_EARLIEST, _LATEST).tolist())
        offsets = np.array([zone.utcoffset(moment) for moment in moments], "m8[us]").astype(np.int64)
        changes = np.flatnonzero(np.diff(offsets)) + 1
        return np.asarray(local - offsets[np.append(0, changes)][quarters[changes].searchsorted(local, "right")])

    def check_type(self, arrow_type: Any, part: str) -> None:
        kind, plain = family(arrow_type), plain_type(arrow_type)
        if kind == "number" and not self.format:
            raise ConfigError(
                f"The time column {self.name!r} of {part} holds numbers ({plain}), whose unit cannot be known. "
                f"Set `time_format` to one of {', '.join(EPOCH_UNITS)}, or to a pattern such as '%Y%m%d'."
            )
        if kind not in ("datetime", "number", "text", "bytes", "null"):
            raise ConfigError(f"The time column {self.name!r} of {part} has the type {plain}. Name one of times.")

    def read(self, array: Array, part: str, *, utc: bool = False) -> Ints:
        """Return each row's time, or NO_TIME. With `utc`, timestamps that name no zone are in UTC."""
        if isinstance(array, Constant) or not len(array) or array.null_count == len(array):
            return np.full(len(array), NO_TIME)
        if family(array.type) == "text" and not self.format and len(array) > _MANY_TEXTS:
            array = _cast_iso(decoded(array))
        if family(array.type) == "datetime":
            array = decoded(array)
            times = to_micros(raw(array), 1e6 / ticks_per_second(array.type))
            times = times if utc or getattr(array.type, "tz", None) else self.localise(times)
            times[nulls(array)] = NO_TIME
            return times
        if family(array.type) == "number" and self.format in EPOCH_UNITS:
            return self._epochs(decoded(array), part)
        labels = to_labels([array], len(array))
        return np.asarray(np.append(self._texts(labels.names, part), NO_TIME)[labels.codes])

    def check_unit(self, latest: float, part: str) -> None:
        """Refuse an epoch unit that puts the rows in early 1970 or past 9999, which would look like empty windows."""
        if latest > 1e8 and not 60 * DAY < latest * EPOCH_UNITS[self.format or ""] < _LATEST + 366 * DAY:
            raise ConfigError(
                f"The time column {self.name!r} of {part} holds {latest:.0f}, which is no likely time as "
                f"{self.format}. Correct `time_format`."
            )

    def _epochs(self, array: Any, part: str) -> Ints:
        counts = to_numbers([array], len(array), np.float64).values
        known = np.isfinite(counts)
        self.check_unit(float(counts.max(where=known, initial=0)), part)
        exact = raw(array) if pa.types.is_integer(array.type) else np.where(known, counts, 0)
        return np.where(known, to_micros(exact, EPOCH_UNITS[self.format or ""]), NO_TIME)

    def _texts(self, texts: Sequence[str], part: str) -> Ints:
        times, naive, step = np.full(len(texts), NO_TIME), [], timedelta(microseconds=1)
        for index, text in enumerate(texts):
            if text.strip() in ("", "NaT"):
                continue
            try:
                moment = self._parse(text)
            except ValueError, OverflowError:
                raise self.unreadable(text, part) from None
            times[index] = (moment - (EPOCH if moment.tzinfo else _NAIVE_EPOCH)) // step
            if not moment.tzinfo:
                naive.append(index)
        times[naive] = self.localise(times[naive])
        return times.clip(None, _LATEST)

    def unreadable(self, text: str, part: str) -> Exception:
        found = f"The time column {self.name!r} of {part} holds {text[:40]!r}"
        if self.format:
            return DataError(
                f"{found}, which does not fit the `time_format` {self.format!r}. Mend the one or the other."
            )
        return ConfigError(f"{found}, which is no ISO time. Set `time_format`, as in '%d/%m/%Y %H:%M' or epoch_ms.")


def _cast_iso(texts: Any) -> Any:
    """Cast ISO text to timestamps, many times faster than Python does, or return it as it is if Arrow cannot."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            texts[:100].cast(target := pa.timestamp("us", zone))  # a cast that fails is slow, so try a few first
            return texts.cast(target)
    return texts


def to_micros(counts: ArrayLike, micros_each: float) -> Ints:
    """Convert counts of some unit to microseconds, clipped to the years that Python can spell."""
    ticks = np.asarray(counts)
    if ticks.dtype.kind == "f":
        return np.asarray((ticks * micros_each).clip(_EARLIEST, _LATEST).round().astype(np.int64))
    if micros_each < 1:
        return np.asarray(ticks.astype(np.int64) // round(1 / micros_each))
    factor = round(micros_each)
    return np.asarray(ticks.astype(np.int64, copy=False).clip(_EARLIEST // factor, _LATEST // factor) * factor)


def bounds_of(times: Ints) -> Bounds | None:
    known = times[times != NO_TIME]
    return (int(known.min()), int(known.max()) + 1) if len(known) else None
