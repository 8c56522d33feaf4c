"""Arrow arrays as numpy arrays."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from driftmon.columns import Floats, Ints
from driftmon.sources.schema import decoded, family

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_EXACT = 2**53


@dataclass(frozen=True)
class Constant:
    """Rows that all have one value: a partition's, or None where a file lacks the column."""

    text: str | None
    rows: int

    def __len__(self) -> int:
        return self.rows


Array = Any  # an Arrow array or a Constant; a column is read as a sequence of them


# `raw` and `nulls` view Arrow's buffers directly, because `Array.to_numpy` and `fill_null` import pandas. That would
# take a comparison of 25,000 rows from 0.6 s and 166 MB to 0.9 s and 204 MB.
def raw(array: Any) -> NDArray[Any]:
    """Return a view of a fixed-width array's values. Null slots hold anything."""
    if pa.types.is_boolean(array.type):
        return _bits(array.buffers()[1], array)
    code = "f" if pa.types.is_floating(array.type) else "u" if pa.types.is_unsigned_integer(array.type) else "i"
    size = array.type.byte_width
    return np.frombuffer(array.buffers()[1] or b"", f"{code}{size}", len(array), array.offset * size)


def records(array: Any, dtype: DTypeLike) -> NDArray[Any]:
    """Return a view of a fixed-width array whose values each consist of several numbers."""
    return np.frombuffer(array.buffers()[1] or b"", dtype, len(array), array.offset * np.dtype(dtype).itemsize)


def nulls(array: Any) -> Ints:
    """Return the positions of the nulls."""
    return np.flatnonzero(~_bits(array.buffers()[0], array)) if array.null_count else np.empty(0, np.intp)


def _bits(buffer: Any, array: Any) -> NDArray[np.bool_]:
    packed = np.frombuffer(buffer, np.uint8)[array.offset // 8 :]
    skip = array.offset % 8
    return np.unpackbits(packed, count=skip + len(array), bitorder="little")[skip:].view(np.bool_)


def ticks_per_second(arrow_type: Any) -> float:
    if pa.types.is_date(arrow_type):
        return 1 / 86_400 if pa.types.is_date32(arrow_type) else 1000
    return _PER_SECOND[arrow_type.unit]


def too_large_for_floats(values: NDArray[Any]) -> bool:
    """Tell whether some values are integers past 2^53, which float64 would round."""
    return values.dtype.kind in "iu" and values.itemsize == 8 and (values.max() > _EXACT or values.min() < -_EXACT)


def numbers(array: Any) -> NDArray[Any]:
    """Return an array of numbers, booleans or times as numbers. Times are in seconds, and null slots hold anything."""
    if pa.types.is_decimal(array.type):
        return _decimals(array)
    if family(array.type) in ("number", "boolean"):
        return raw(array)
    if pa.types.is_interval(array.type):
        parts = records(array, [("months", "i4"), ("days", "i4"), ("nanos", "i8")])
        whole, rest = np.divmod(parts["nanos"], 10**9)
        return np.asarray(interval_seconds(parts["months"], parts["days"]) + whole + rest / 10**9)
    per_second = ticks_per_second(array.type)
    if per_second < 1:
        return np.asarray(raw(array) * 86_400.0)
    whole, rest = np.divmod(raw(array), per_second)  # so that every unit rounds alike
    return np.asarray(whole + rest / per_second)


def interval_seconds(months: Ints, days: Ints) -> Floats:
    """Count months and days in seconds. A month is 30 days, as it is when DuckDB or PostgreSQL compares intervals."""
    return (30.0 * months + days) * 86_400


def _decimals(array: Any) -> Floats:
    # Arrow's cast to float can be a last digit off, which would make 19.99 as a decimal differ from 19.99 as a float.
    # Dividing the unscaled integers is exact while both fit a float, and 15 times as fast as going through text.
    unscaled_type = getattr(pa, f"decimal{array.type.bit_width}")(array.type.precision, 0)
    with suppress(pa.ArrowInvalid):  # they are too large for int64
        unscaled = raw(array.view(unscaled_type).cast(pa.int64()))
        if 0 <= array.type.scale <= 22 and not too_large_for_floats(unscaled):
            return np.asarray(unscaled / 10.0**array.type.scale)
    return raw(array.cast(pa.string()).cast(pa.float64()))


def with_targets(arrays: Iterable[Array], out: NDArray[Any]) -> Iterator[tuple[Array, NDArray[Any]]]:
    """Yield each array that has rows, with the slice of `out` that those rows belong in."""
    start = 0
    for array in arrays:
        if len(array):
            yield array, out[start : start + len(array)]
            start += len(array)


def between(arrays: Iterable[Array], start: int, stop: int) -> Iterator[Array]:
    """Yield rows `start` to `stop` of the arrays laid end to end, and ask for no array after those."""
    for array in arrays:
        first, end = max(start, 0), min(stop, len(array))
        if first < end:
            yield Constant(array.text, end - first) if isinstance(array, Constant) else array[first:end]
        start, stop = start - len(array), stop - len(array)
        if stop <= 0:
            return


def taken(arrays: Iterable[Array], positions: Ints) -> Iterator[Array]:
    """Yield the rows at these ascending positions of the arrays laid end to end."""
    start = 0
    for array in arrays:
        own = positions[slice(*positions.searchsorted([start, start + len(array)]))] - np.int64(start)
        start += len(array)
        if isinstance(array, Constant):
            yield Constant(array.text, len(own))
        else:
            plain = array if pa.types.is_dictionary(array.type) else decoded(array)
            viewed = plain.type in (pa.string_view(), pa.binary_view())  # Arrow cannot `take` from these
            indices = pa.Array.from_buffers(pa.int64(), len(own), [None, pa.py_buffer(own)])
            yield (plain.cast(pa.large_binary()) if viewed else plain).take(indices)
