"""Types that some writers store in Parquet in a form that Arrow does not restore, or cannot open at all."""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from struct import pack_into, unpack_from
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from driftmon.sources.arrays import interval_seconds, records
from driftmon.sources.schema import Leaf, describe_column, plain_type

ARROW_SCHEMA = b"ARROW:schema"

# From Arrow's Schema.fbs and Message.fbs: the tags of two types, and the slots of some tables' fields.
_INT, _FIXED_SIZE_BINARY = 2, 15
_HEADER, _FIELDS, _NAME, _TAG, _TYPE, _CHILDREN, _WIDTH, _SIGNED = 2, 1, 0, 2, 3, 5, 0, 1

WideIntegers = Mapping[tuple[str, ...], bool]  # the paths of 128-bit integers, and whether each is signed


def restored(leaves: Mapping[str, Leaf], footer: Any, wide: WideIntegers) -> dict[str, Leaf]:
    """Give DuckDB's intervals, fastparquet's timedeltas and Polars' 128-bit integers the types that they stand for."""
    found = dict(leaves)
    for name, leaf in leaves.items():
        plain = plain_type(leaf.type)
        if not leaf.field.kinds:
            continue
        if leaf.path in wide:
            found[name] = _retyped(name, leaf, pa.float64(), partial(_wide_integers, signed=wide[leaf.path]))
        elif plain == pa.binary(12) and footer.schema.column(leaf.index).converted_type == "INTERVAL":
            found[name] = _retyped(name, leaf, pa.duration("ms"), _intervals)
        elif pa.types.is_time64(plain) and name in _timedeltas(footer):
            found[name] = _retyped(name, leaf, pa.duration(plain.unit), _durations)
    return found


def _retyped(name: str, leaf: Leaf, arrow_type: Any, decode: Callable[[Any], Any]) -> Leaf:
    field = describe_column(name, pa.field(name, arrow_type))
    return replace(leaf, type=arrow_type, field=field, decode=decode)


def _timedeltas(footer: Any) -> list[str]:
    with suppress(ValueError, KeyError, TypeError):
        columns = json.loads((footer.metadata or {})[b"pandas"])["columns"]
        return [column["name"] for column in columns if str(column["numpy_type"]).startswith("timedelta")]
    return []


def _durations(times: Any) -> Any:
    return times.view(pa.duration(times.type.unit))


def _intervals(array: Any) -> Any:
    months, days, millis = records(array, "3<u4").T
    whole = interval_seconds(months, days).astype(np.int64)
    return _with_values(array, pa.duration("ms"), whole * 1000 + millis)


def _wide_integers(array: Any, *, signed: bool) -> Any:
    halves = records(array, [("low", "<u8"), ("high", "<i8" if signed else "<u8")])
    low = halves["low"].astype(np.int64)  # taken as signed, so that small negative numbers lose no digits
    return _with_values(array, pa.float64(), (halves["high"].astype(np.float64) + (low < 0)) * 2.0**64 + low)


def _with_values(array: Any, arrow_type: Any, values: NDArray[Any]) -> Any:
    """Return an array of these values that is null wherever `array` is."""
    padded = np.concatenate([np.zeros(array.offset, values.dtype), values])
    return pa.Array.from_buffers(arrow_type, len(array), [array.buffers()[0], pa.py_buffer(padded)], -1, array.offset)


def without_arrow_schema(footer: Any) -> Any:
    """Copy a footer with its stored Arrow schema under another key. Arrow has no option to ignore that schema."""
    return _edited(footer, ARROW_SCHEMA, b"ARROW:unused")


def without_wide_integers(footer: Any) -> tuple[Any, WideIntegers]:
    """Copy a footer so that its Arrow schema calls 128-bit integers 16 bytes, and name those columns.

    Arrow refuses a whole file for one such column. To ignore the stored schema would lose the others' types, such as
    durations. The two types differ only in a tag and a width, so the schema's FlatBuffer is edited in place.
    """
    stored = (footer.metadata or {}).get(ARROW_SCHEMA)
    if not stored:
        return footer, {}
    data, wide = bytearray(b64decode(stored)), {}
    message = _follow(data, 8 if data.startswith(b"\xff" * 4) else 4)  # past the marker and the length
    for path, column in _columns(data, _slot(data, _follow(data, _slot(data, message, _HEADER)), _FIELDS), ()):
        tag, details = _slot(data, column, _TAG), _follow(data, _slot(data, column, _TYPE))
        if data[tag] == _INT and unpack_from("<i", data, width := _slot(data, details, _WIDTH))[0] == 128:
            signed = _slot(data, details, _SIGNED)
            wide[path], data[tag] = bool(signed and data[signed]), _FIXED_SIZE_BINARY
            pack_into("<i", data, width, 16)
    return _edited(footer, stored, b64encode(data)), wide


def _columns(data: bytearray, slot: int, parent: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], int]]:
    """Yield the path and the position of each Field in the vector that `slot` points to, and of those inside them."""
    vector = _follow(data, slot)
    for index in range(unpack_from("<I", data, vector)[0] if slot else 0):
        column = _follow(data, vector + 4 + 4 * index)
        text = _follow(data, _slot(data, column, _NAME))
        path = (*parent, data[text + 4 : text + 4 + unpack_from("<I", data, text)[0]].decode())
        yield path, column
        yield from _columns(data, _slot(data, column, _CHILDREN), path)


def _slot(data: bytearray, table: int, index: int) -> int:
    """Return the position of a FlatBuffer table's field, or 0 if it is absent."""
    vtable = table - unpack_from("<i", data, table)[0]
    listed = 4 + 2 * index < unpack_from("<H", data, vtable)[0]
    offset = unpack_from("<H", data, vtable + 4 + 2 * index)[0] if listed else 0
    return int(offset and table + offset)


def _follow(data: bytearray, position: int) -> int:
    return position + int(unpack_from("<I", data, position)[0])


def _edited(footer: Any, old: bytes, new: bytes) -> Any:
    written = pa.BufferOutputStream()
    footer.write_metadata_file(written)
    reader = pq.ParquetReader()
    reader.open(pa.BufferReader(written.getvalue().to_pybytes().replace(old, new)))
    return reader.metadata
