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
from numpy.typing import NDArray

from driftmon.columns import Ints
from driftmon.config.values import EPOCH_UNITS
from driftmon.errors import ConfigError, DataError
from driftmon.sources.convert import Repeat, Run, nulls, raw, ticks_per_second, to_labels, to_numbers
from driftmon.sources.schema import decoded, family, plain_type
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
class Spans:
    """Disjoint stretches of time, as their sorted edges."""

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

    def touch(self, bounds: Bounds | None) -> bool:
        if bounds is None:
            return False
        at = bisect_right(self.edges, bounds[0])
        return at % 2 == 1 or (at < len(self.edges) and self.edges[at] < bounds[1])

    def hold(self, times: Ints) -> NDArray[np.bool_]:
        if len(self.edges) == 2:
            return (times >= self.edges[0]) & (times < self.edges[1])
        return np.asarray(np.searchsorted(np.array(self.edges, np.int64), times, "right") % 2 == 1)


@dataclass(frozen=True)
class Period:
    """The stretch of time that a folder's name stands for."""

    start: int
    end: int
    grain: Duration


@dataclass(frozen=True)
class Clock:
    """How a table spells its times."""

    column: str
    format: str | None
    zone: str

    def period(self, keys: Mapping[str, str | None], *, dated_by: Sequence[str] = ()) -> Period | None:
        """What partition keys say: the time column's own, else any of `dated_by`, else year, month, day and hour."""
        with suppress(ValueError, OverflowError):
            parts = []
            for key in CALENDAR_KEYS:
                if not (keys.get(key) or "").isdecimal():
                    break
                parts.append(int(keys[key] or ""))
            named = next((text for key in (self.column, *dated_by) if (text := keys.get(key))), None)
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
            return Period(micros(start), micros(shift(last, grain, 1, self.zone)), grain)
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

    def localise(self, readings: Ints) -> Ints:
        """Readings of the zone's clock as instants. A repeated hour's are taken as its first."""
        if self.zone == "UTC" or not len(readings):
            return readings
        zone, quarters = ZoneInfo(self.zone), np.unique(readings // _QUARTER_HOUR) * _QUARTER_HOUR
        moments = (_NAIVE_EPOCH + timedelta(microseconds=one) for one in quarters.clip(_EARLIEST, _LATEST).tolist())
        offsets = np.array([zone.utcoffset(moment) for moment in moments], "m8[us]").astype(np.int64)
        changes = np.flatnonzero(np.diff(offsets)) + 1
        return np.asarray(readings - offsets[np.append(0, changes)][quarters[changes].searchsorted(readings, "right")])

    def refuse_type(self, arrow_type: Any, where: str) -> None:
        kind, plain = family(arrow_type), plain_type(arrow_type)
        if kind == "number" and not self.format:
            raise ConfigError(
                f"The time column {self.column!r} of {where} holds numbers ({plain}), whose unit cannot be known. "
                f"Set `time_format` to one of {', '.join(EPOCH_UNITS)}, or to a pattern such as '%Y%m%d'."
            )
        if kind not in ("moment", "number", "text", "bytes", "null"):
            raise ConfigError(f"The time column {self.column!r} of {where} has the type {plain}. Name one of times.")

    def read(self, run: Run, where: str, *, utc: bool = False) -> Ints:
        """One run's times, NO_TIME where there is none. `utc`: timestamps that name no zone are UTC."""
        if isinstance(run, Repeat) or not len(run) or run.null_count == len(run):
            return np.full(len(run), NO_TIME)
        if family(run.type) == "text" and not self.format and len(run) > _MANY_TEXTS:
            run = _cast_iso(decoded(run))
        if family(run.type) == "moment":
            array = decoded(run)
            times = _scaled(raw(array), 1e6 / ticks_per_second(array.type))
            times = times if utc or getattr(array.type, "tz", None) else self.localise(times)
            times[nulls(array)] = NO_TIME
            return times
        if family(run.type) == "number" and self.format in EPOCH_UNITS:
            return self._epochs(decoded(run), where)
        labels = to_labels([run], len(run))
        return np.append(self._texts(labels.names, where), NO_TIME)[labels.codes]

    def bounds(self, ends: Ints, micros_each: float, *, local: bool) -> Bounds:
        """The bounds of times whose least and greatest ticks are these."""
        times = _scaled(ends, micros_each)
        first, last = sorted((self.localise(times) if local else times).tolist())
        return first, last + 1

    def refuse_unit(self, latest: float, where: str) -> None:
        """A wrong unit puts every row in early 1970 or past 9999, which would only look like empty windows."""
        if latest > 1e8 and not 60 * DAY < latest * EPOCH_UNITS[self.format or ""] < _LATEST + 366 * DAY:
            raise ConfigError(
                f"The time column {self.column!r} of {where} holds {latest:.0f}, which is no likely time as "
                f"{self.format}. Correct `time_format`."
            )

    def _epochs(self, array: Any, where: str) -> Ints:
        counts = to_numbers([array], len(array), np.float64).values
        known = np.isfinite(counts)
        self.refuse_unit(float(counts.max(where=known, initial=0)), where)
        exact = raw(array) if pa.types.is_integer(array.type) else np.where(known, counts, 0)
        return np.where(known, _scaled(exact, EPOCH_UNITS[self.format or ""]), NO_TIME)

    def _texts(self, texts: Sequence[str], where: str) -> Ints:
        times, naive, step = np.full(len(texts), NO_TIME), [], timedelta(microseconds=1)
        for index, text in enumerate(texts):
            if text.strip() in ("", "NaT"):
                continue
            try:
                moment = self._parse(text)
            except (ValueError, OverflowError):
                raise self.unreadable(text, where) from None
            times[index] = (moment - (EPOCH if moment.tzinfo else _NAIVE_EPOCH)) // step
            if not moment.tzinfo:
                naive.append(index)
        times[naive] = self.localise(times[naive])
        return times.clip(None, _LATEST)

    def unreadable(self, text: str, where: str) -> Exception:
        found = f"The time column {self.column!r} of {where} holds {text[:40]!r}"
        if self.format:
            return DataError(
                f"{found}, which does not fit the `time_format` {self.format!r}. Mend the one or the other."
            )
        return ConfigError(f"{found}, which is no ISO time. Set `time_format`, as in '%d/%m/%Y %H:%M' or epoch_ms.")


def _cast_iso(texts: Any) -> Any:
    """As timestamps, if Arrow can read them all, which is many times faster than Python. Else as they are."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            texts[:100].cast(target := pa.timestamp("us", zone))  # a cast that fails is slow, so try a few first
            return texts.cast(target)
    return texts


def _scaled(ticks: NDArray[Any], micros_each: float) -> Ints:
    """Ticks as microseconds, held to the years that Python can spell."""
    if ticks.dtype.kind == "f":
        return np.asarray((ticks * micros_each).clip(_EARLIEST, _LATEST).round().astype(np.int64))
    if micros_each < 1:
        return np.asarray(ticks.astype(np.int64) // round(1 / micros_each))
    factor = round(micros_each)
    return np.asarray(ticks.astype(np.int64, copy=False).clip(_EARLIEST // factor, _LATEST // factor) * factor)


def bounds_of(times: Ints) -> Bounds | None:
    known = times[times != NO_TIME]
    return (int(known.min()), int(known.max()) + 1) if len(known) else None
