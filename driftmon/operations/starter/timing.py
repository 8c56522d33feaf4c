"""Guessing which column or partition tells the time, and how long a window should be."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from driftmon import storage
from driftmon.columns import Ints
from driftmon.config.values import EPOCH_UNITS
from driftmon.errors import ConfigError, DataError
from driftmon.sources import Source, open_source
from driftmon.windows import Duration, Window, from_micros, last_complete, micros, shift, windows_between

CHUNK_ROWS = 1_000_000

_HOUR = 3_600_000_000
_ENOUGH_ROWS, _ENOUGH_WINDOWS = 100, 4
_LENGTHS = (Duration(1, "d"), Duration(1, "w"), Duration(1, "mo"), Duration(1, "h"))  # the likeliest wish first
_TIME_NAME = re.compile(r"time|date|(^|[\W_])(ts|dt|ds|day|at|epoch)($|[\W_])", re.IGNORECASE)
_EVENT_NAME = re.compile(r"^(timestamp|ts|time|date|datetime|dt|ds)$|event|predict|scor|request|creat", re.IGNORECASE)
_OTHER_NAME = re.compile(r"birth|dob|expir|due|sign|regist|join|last|first|updat|modif|ingest|load", re.IGNORECASE)
_LIKELY = range(micros(datetime(1995, 1, 1, tzinfo=UTC)), micros(datetime(2100, 1, 1, tzinfo=UTC)))


@dataclass(frozen=True)
class Timing:
    """One way to cut a table into windows: a time column and a window length."""

    source: Source
    column: str
    format: str | None
    origin: str  # where the times come from, in words
    window: Duration
    windows: Sequence[Window]  # from the first that the data fills to the last
    counts: Ints  # each window's rows

    @property
    def rows(self) -> int:
        """The median number of rows in a window."""
        return int(np.median(self.counts))

    @property
    def workable(self) -> bool:
        """Whether there are enough windows, with enough rows, to monitor."""
        return len(self.windows) >= _ENOUGH_WINDOWS and self.rows >= 30


def window_of(times: Ints, windows: Sequence[Window]) -> Ints:
    """Return the index of the last window that starts at or before each time, or -1 if there is none."""
    return np.searchsorted([micros(window.start) for window in windows], times, "right") - 1


def _candidates(source: Source) -> Iterator[tuple[str, str | None, str]]:
    """Yield each possible time column with its format and a note on its origin, the likeliest first.

    Partition keys come before columns, because they let a check skip other days' files.
    """
    fields = source.fields
    for key in source.partition_keys:
        if key not in ("year", "month", "day", "hour"):
            yield key, None, "the partition key"
    ranked = sorted(fields, key=lambda name: (bool(_OTHER_NAME.search(name)), not _EVENT_NAME.search(name)))
    if {"year", "month", "day"} <= set(source.partition_keys):
        yield "day", None, "from the year=, month= and day= folders"
    first = next((chunk.open([]) for chunk in source.chunks(None, 1000)), None)
    for name in ranked:
        field = fields[name]
        if field.partition_only or not first or re.search("birth|dob", name, re.IGNORECASE):
            continue
        if field.type.startswith(("timestamp", "date")):
            yield name, None, "when each row happened"
        elif field.kinds == ("categorical",):
            if any(re.match(r"\d{4}-\d\d-\d\d", label) for label in first.read(name, "categorical").names[:5]):
                yield name, None, "when each row happened"
        elif field.kinds[:1] == ("numeric",) and _TIME_NAME.search(name):
            latest = float(np.fmax.reduce(first.read(name, "numeric").values, initial=0))
            formats = [unit for unit, each in EPOCH_UNITS.items() if _LIKELY.start <= latest * each < _LIKELY.stop]
            for time_format in formats + ["%Y%m%d"] * (19_950_101 <= latest < 21_000_000):
                yield name, time_format, "when each row happened"
    if {"year", "month"} <= set(source.partition_keys):
        yield "month", None, "from the year= and month= folders"


def dated_path(data: str, source: Source) -> str | None:
    """Return the path as a date pattern, if its files' paths hold dates such as 2024/01/05 or 20240105."""
    if source.table.snapshot:  # the names of a Delta or an Iceberg table's files mean nothing
        return None
    inside = min(source.files, default="").removeprefix(os.path.realpath(data) + "/")
    found = re.match(r"([\w .-][\w ./-]*?|)(?<!\d)(?:19|20)\d\d([/_-]?)(?:0[1-9]|1[0-2])\2[0-3]\d(?!\d)([^/]*)", inside)
    return storage.join(data, f"{found[1]}%Y{found[2]}%m{found[2]}%d{'*' * bool(found[3])}") if found else None


def find_timings(data: str, source: Source, candidates: Sequence[tuple[str, str | None, str]] = ()) -> list[Timing]:
    """Return the ways to cut the likeliest time column into windows, the best first, or none without such a column."""
    for column, time_format, origin in candidates or _candidates(source):
        with suppress(ConfigError, DataError):  # its values are no times after all
            timed = open_source(
                source.table if source.table.snapshot else data, time_column=column, time_format=time_format
            )
            hours = _rows_by_hour(timed)
            if timed.timed and 2 * hours.total() > source.estimate(None):
                timings = [
                    Timing(timed, column, time_format, origin, *cut) for cut in _window_choices(hours, timed.grain)
                ]
                return sorted(timings, key=lambda timing: (not timing.workable, -min(timing.rows, _ENOUGH_ROWS)))
    return []


def _rows_by_hour(source: Source) -> Counter[int]:
    hours: Counter[int] = Counter()
    for batch in source.scan(None):
        if (times := batch.times) is not None:
            starts, rows = np.unique(times // _HOUR * _HOUR, return_counts=True)
            hours.update(dict(zip(starts.tolist(), rows.tolist(), strict=True)))
    return Counter({start: count for start, count in hours.items() if 0 < start < _LIKELY.stop})  # no placeholders


def _window_choices(hours: Counter[int], grain: Duration | None) -> Iterator[tuple[Duration, list[Window], Ints]]:
    """Yield each window length that the times allow, with its windows and their row counts."""
    starts, rows = np.array(sorted(hours.items())).T
    # A few stray rows, years from the rest, must not place the reference.
    shares = np.cumsum(rows) / rows.sum()
    first, last = (from_micros(int(starts[shares.searchsorted(share)]), "UTC") for share in (0.001, 0.999))
    for length in _LENGTHS:
        too_fine = (grain and length.seconds < grain.seconds) or (last - first).days * 86_400 > 20_000 * length.seconds
        if too_fine and length.unit != "mo":
            continue
        start, end = (last_complete(moment, length, "UTC").end for moment in (first, last))
        windows = windows_between(start, shift(end, length, 1, "UTC"), length, "UTC")
        inside = (starts >= micros(start)) & (starts < micros(windows[-1].end))
        counts = np.bincount(window_of(starts[inside], windows), rows[inside]).astype(np.int64)
        partial = (counts < 0.8 * np.median(counts)) & (len(counts) > 3)  # the data may start or stop midway
        whole = slice(int(partial[0]), len(counts) - int(partial[-1]))
        yield length, windows[whole], counts[whole]
