"""Finding the columns that need a word in a starter config: integer codes, model versions and calendar columns."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from driftmon.columns import Ints
from driftmon.operations.starter.patterns import FirstRows
from driftmon.operations.starter.timing import Timing

_CODE_NAME = re.compile(
    r"(^|[\W_])(code|zip|zipcode|postcode|type|kind|category|class|status|region|segment|mcc|sku|store|channel)$"
)
_VERSION_NAME = re.compile(r"^(ml_?)?model([\W_]?(version|ver|name|id|tag|uri))?$|(^|[\W_])model[\W_]?(version|ver)$")
_CALENDAR_NAME = re.compile(r"month|mnth|year|yr|week|day|dow|quarter|hour|hr")
_MOST_CODES, _MOST_VERSIONS = 2000, 20
_CHUNKS, _CHUNK_ROWS, _ROWS = 12, 250_000, 50_000  # how much of a table is read to compare columns with the calendar
_AGREEMENT = 0.75  # a column on a local clock differs from UTC for some hours of each day


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", name).lower()


def integer_codes(sample: FirstRows, features: Sequence[str]) -> list[str]:
    """Name the integers that seem to be labels: they are named so, or neighbouring values are unlike in frequency."""
    found = []
    for name in (name for name in features if "int" in sample.source.fields[name].type[:4]) if sample.batch else ():
        assert sample.batch
        values = sample.batch.read(name, "numeric").values
        counts = np.unique(values[np.isfinite(values)], return_counts=True)[1]
        if not 3 <= len(counts) <= _MOST_CODES:
            continue
        # A quantity's histogram is smooth, so each count is near the geometric mean of its neighbours.
        jagged = len(counts) >= 6 and np.median(counts) >= 20 and np.median(np.abs(np.diff(np.log(counts), 2))) > 1.5
        found += [name] * bool(jagged or _CODE_NAME.search(snake_case(name)))
    return found


def model_versions(sample: FirstRows) -> list[str]:
    """Name the columns that seem to say which model scored a row."""
    fields, batch = sample.source.fields, sample.batch
    named = (name for name in fields if _VERSION_NAME.search(snake_case(name)) and "categorical" in fields[name].kinds)
    # A bare "model" is as likely to be a car's or a phone's, and those have many values.
    return [name for name in named if batch and len(np.unique(batch.read(name, "categorical").codes)) <= _MOST_VERSIONS]


def calendar_columns(timing: Timing, features: Sequence[str]) -> list[str]:
    """Name the columns that only spell a part of the time, and so differ from any reference as time passes.

    A part that one window goes through whole, such as the hour of a daily window, is a feature like any other.
    """
    source = timing.source
    names = [
        name for name in features if _CALENDAR_NAME.search(name.lower()) and "categorical" in source.fields[name].kinds
    ]
    chunks = source.chunks(None, _CHUNK_ROWS) if names else []
    chunks = chunks[:: 1 + len(chunks) // _CHUNKS]
    times, labels = [], {name: list[str]() for name in names}
    for chunk in chunks:
        batch = chunk.open(names)
        assert batch.times is not None
        rows = slice(None, None, 1 + batch.rows * len(chunks) // _ROWS)
        times.append(batch.times[rows])
        for name in names:
            column = batch.read(name, "categorical").take(rows)
            labels[name] += np.array([*column.names, ""], object)[column.codes].tolist()
    parts = _calendar(np.concatenate(times), timing.window.seconds) if times else {}
    return [name for name in names if any(_spells(labels[name], *part) for part in parts.items())]


def _calendar(micros: Ints, window_seconds: float) -> Mapping[str, Ints]:
    """Return the parts of these times that change more slowly than windows come."""
    hours = micros // 3_600_000_000
    days = (hours // 24).astype("datetime64[D]")
    months, years = days.astype("datetime64[M]"), days.astype("datetime64[Y]")
    weekday = (days.astype(np.int64) + 3) % 7
    thursdays = days + (3 - weekday).astype("timedelta64[D]")  # an ISO week belongs to the year of its Thursday
    month: Ints = months.astype(np.int64) % 12
    parts: dict[str, Ints] = {
        "year": years.astype(np.int64) + 1970,
        "quarter": month // 3 + 1,
        "month": month + 1,
        "week": (thursdays - thursdays.astype("datetime64[Y]")).astype(np.int64) // 7 + 1,
        "day of the year": (days - years).astype(np.int64) + 1,
    }
    parts |= {"day": (days - months).astype(np.int64) + 1} if window_seconds < 28 * 86_400 else {}
    parts |= {"weekday": weekday, "weekend": weekday // 5} if window_seconds < 7 * 86_400 else {}
    return parts | ({"hour": hours % 24} if window_seconds < 86_400 else {})


def _spells(labels: Sequence[str], name: str, part: Ints) -> bool:
    """Say whether the labels are a part's own numbers, or stand for them one to one."""
    if np.mean(np.array(labels) == part.astype(str)) >= _AGREEMENT and (name != "weekend" or part.any()):
        return True
    (own, rows), (other, columns) = (np.unique(values, return_inverse=True) for values in (labels, part))
    if len(own) != len(other) or len(own) < 2:
        return False
    table = np.bincount(rows * len(own) + columns, minlength=len(own) ** 2).reshape(len(own), -1)
    return all(np.mean(table.max(axis=axis) / table.sum(axis=axis)) >= _AGREEMENT for axis in (0, 1))
