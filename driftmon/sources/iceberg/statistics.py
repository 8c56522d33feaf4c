"""What Iceberg's manifests say of the values in a file, or in all of a manifest's files, before any is opened."""

from collections.abc import Collection, Iterator, Mapping
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa
from pyiceberg.conversions import from_bytes

from driftmon.sources.protocol import ColumnStatistics, Keys, Statistics
from driftmon.sources.times import DAY
from driftmon.windows import EPOCH

# The types whose bounds are used, with the microseconds in each unit of a time.
_TYPES: Mapping[str, tuple[Any, float]] = {
    "int": (pa.int64(), 1),
    "long": (pa.int64(), 1),
    "string": (pa.string(), 1),
    "date": (pa.date32(), DAY),
    "timestamp": (pa.timestamp("us"), 1),
    "timestamptz": (pa.timestamp("us", "UTC"), 1),
    "timestamp_ns": (pa.timestamp("ns"), 0.001),
    "timestamptz_ns": (pa.timestamp("ns", "UTC"), 0.001),
}
_TIME_TRANSFORMS = {"year": "Y", "month": "M", "day": "D", "hour": "h"}  # each counts these units of numpy's from 1970


class Describer:
    """Gives the partition keys of files and manifests, and the statistics of some columns, under one schema."""

    def __init__(self, schema: Any, specs: Mapping[int, Any], columns: Collection[str]) -> None:
        self._specs = specs
        self._columns = {
            number: (name, schema.find_type(number))
            for number in schema.field_ids
            if (name := schema.find_column_name(number))
        }
        self._wanted = {
            number: (name, kind)
            for number, (name, kind) in self._columns.items()
            if name in columns and str(kind) in _TYPES
        }

    def file(self, file: Any) -> tuple[Keys, ColumnStatistics]:
        fields = self._specs[file.spec_id].fields
        values = [(field, file.partition[index]) for index, field in enumerate(fields)]
        found = dict(self._from_partition([(field, value, value) for field, value in values if value is not None]))
        lows, highs, nulls = (own or {} for own in (file.lower_bounds, file.upper_bounds, file.null_value_counts))
        for number, (name, kind) in self._wanted.items():
            if number in lows and number in highs:
                # Text stays bytes, since a bound is cut short and may end inside a character.
                ends = [end if str(kind) == "string" else _value(kind, end) for end in (lows[number], highs[number])]
                found[name] = _statistics(kind, *ends, nulls=nulls.get(number))
        return self._keys(values), found

    def manifest(self, manifest: Any) -> tuple[Keys, ColumnStatistics]:
        ranges = []
        for field, summary in zip(
            self._specs[manifest.partition_spec_id].fields, manifest.partitions or (), strict=False
        ):
            ends = summary.lower_bound, summary.upper_bound
            if field.source_id in self._wanted and not summary.contains_null and None not in ends:
                kind = field.transform.result_type(self._wanted[field.source_id][1])
                ranges.append((field, *(_value(kind, end) for end in ends)))
        keys = self._keys([(field, low) for field, low, high in ranges if low == high])
        return keys, dict(self._from_partition(ranges))

    def _keys(self, values: Collection[tuple[Any, Any]]) -> Keys:
        """Spell the values of identity partitions, which files that were imported from Hive do not hold themselves."""
        identities = (
            (*self._columns[field.source_id], value)
            for field, value in values
            if str(field.transform) == "identity" and field.source_id in self._columns
        )
        return {name: _spell(kind, value) for name, kind, value in identities}

    def _from_partition(self, ranges: Collection[tuple[Any, Any, Any]]) -> Iterator[tuple[str, tuple[Any, Statistics]]]:
        for field, low, high in ranges:
            if field.source_id in self._wanted:
                name, kind = self._wanted[field.source_id]
                if unit := _TIME_TRANSFORMS.get(str(field.transform)):
                    first, end = np.array([low, high + 1], f"M8[{unit}]").astype("M8[us]").astype(np.int64).tolist()
                    yield name, (_TYPES[str(kind)][0], Statistics((first, end - 1), 0))
                elif str(field.transform) == "identity":
                    yield name, _statistics(kind, low, high, nulls=0)


def _value(kind: Any, data: bytes) -> Any:
    """Decode a bound. One that was written before its column was widened from int or date has only four bytes."""
    if str(kind) not in _TYPES or str(kind) == "string":
        return from_bytes(kind, data)
    number = int.from_bytes(data, "little", signed=True)
    return number * round(DAY / _TYPES[str(kind)][1]) if len(data) == 4 and "timestamp" in str(kind) else number


def _statistics(kind: Any, low: Any, high: Any, *, nulls: int | None) -> tuple[Any, Statistics]:
    arrow_type, each = _TYPES[str(kind)]
    if str(kind) == "string":
        low, high = (end.encode() if isinstance(end, str) else end for end in (low, high))
    else:
        low, high = (end // round(1 / each) if each < 1 else end * each for end in (low, high))
    return arrow_type, Statistics((low, high), nulls)


def _spell(kind: Any, value: Any) -> str | None:
    if value is None:
        return None
    if str(kind) == "date":
        return (EPOCH + timedelta(days=value)).date().isoformat()
    if str(kind).startswith("timestamp"):
        moment = EPOCH + timedelta(microseconds=value // 1000 if str(kind).endswith("_ns") else value)
        return (moment if "tz" in str(kind) else moment.replace(tzinfo=None)).isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value).lower() if isinstance(value, bool) else str(value)
