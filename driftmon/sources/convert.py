"""Arrow arrays as numpy columns. It reads Arrow's buffers itself, because `to_numpy` imports pandas."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from driftmon.columns import Floats, Ints, Labels, Numbers, Vectors
from driftmon.sources.schema import KINDS, decoded, family, plain_type

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_EXACT = 2**53


@dataclass(frozen=True)
class Repeat:
    """Rows of one value: a partition's, or None where a file lacks the column."""

    text: str | None
    rows: int

    def __len__(self) -> int:
        return self.rows


Run = Any  # an Arrow array or a Repeat; a column is read as a sequence of them


def _bits(buffer: Any, array: Any) -> NDArray[np.bool_]:
    packed = np.frombuffer(buffer, np.uint8)[array.offset // 8 :]
    skip = array.offset % 8
    return np.unpackbits(packed, count=skip + len(array), bitorder="little")[skip:].view(np.bool_)


def nulls(array: Any) -> Ints:
    """The positions of the nulls."""
    return np.flatnonzero(~_bits(array.buffers()[0], array)) if array.null_count else np.empty(0, np.intp)


def raw(array: Any) -> NDArray[Any]:
    """A view of a fixed-width array's values. Null slots hold anything."""
    if pa.types.is_boolean(array.type):
        return _bits(array.buffers()[1], array)
    code = "f" if pa.types.is_floating(array.type) else "u" if pa.types.is_unsigned_integer(array.type) else "i"
    size = array.type.byte_width
    return np.frombuffer(array.buffers()[1] or b"", f"{code}{size}", len(array), array.offset * size)


def ticks_per_second(arrow_type: Any) -> float:
    if pa.types.is_date(arrow_type):
        return 1 / 86_400 if pa.types.is_date32(arrow_type) else 1000
    return PER_SECOND[arrow_type.unit]


def _decimals(array: Any) -> Floats:
    # Arrow's own cast can be a last digit off, which would make 19.99 as a decimal differ from 19.99 as a float.
    size, scale = array.type.byte_width, array.type.scale
    word = min(size, 8)
    words = np.frombuffer(array.buffers()[1], f"i{word}", len(array) * size // word, array.offset * size)
    low, high = words[:: size // word], words.reshape(len(array), -1)[:, 1:]
    if 0 <= scale <= 22 and not _past_exact(low) and (high == (low >> 63)[:, None]).all():
        return np.asarray(low / 10.0**scale)
    return raw(array.cast(pa.string()).cast(pa.float64()))


def _past_exact(values: NDArray[Any]) -> bool:
    return values.dtype.kind in "iu" and values.itemsize == 8 and (values.max() > _EXACT or values.min() < -_EXACT)


def _values(array: Any) -> NDArray[Any]:
    if pa.types.is_decimal(array.type):
        return _decimals(array)
    if family(array.type) in ("number", "flag"):
        return raw(array)
    per_second = ticks_per_second(array.type)
    if per_second < 1:
        return np.asarray(raw(array) * 86_400.0)
    whole, rest = np.divmod(raw(array), per_second)  # so that every unit rounds alike
    return np.asarray(whole + rest / per_second)


def _as_number(text: str | None) -> float:
    try:
        return float(text or "nan")
    except ValueError:
        return np.nan


def float_type(types: Iterable[Any]) -> DTypeLike:
    """float32 where every type fits it, else float64."""
    plain = [plain_type(one.value_type if family(one) == "vector" else one) for one in map(plain_type, types)]
    return np.float32 if plain and all(one in (pa.float32(), pa.float16()) for one in plain) else np.float64


def _placed(runs: Iterable[Run], out: NDArray[Any]) -> Iterator[tuple[Run, NDArray[Any]]]:
    """Each run that has rows, with its stretch of the output."""
    start = 0
    for run in runs:
        if len(run):
            yield run, out[start : start + len(run)]
            start += len(run)


def to_numbers(runs: Iterable[Run], rows: int, dtype: DTypeLike) -> Numbers:
    values, rounded = np.empty(rows, dtype), False
    for run, target in _placed(runs, values):
        if isinstance(run, Repeat):
            target[:] = _as_number(run.text)
        elif "numeric" not in KINDS[family(run.type)] or run.null_count == len(run):
            target[:] = np.nan
        else:
            array = decoded(run)
            found, gaps = _values(array), nulls(array)
            rounded = rounded or (_past_exact(found) and len(gaps) < len(found) and _past_exact(np.delete(found, gaps)))
            if len(found) == rows and found.dtype == dtype and not len(gaps):
                return Numbers(found)  # a frame's column needs no copy
            with np.errstate(invalid="ignore"):
                target[:] = found
            target[gaps] = np.nan
    return Numbers(values, bool(rounded))


def spell_number(value: Any) -> str | None:
    """One spelling for a number, whatever its type: 1, 1.0 and 1.00 are all "1"."""
    if not np.isfinite(float(value)):
        return None
    return str(int(value)) if value == int(value) else repr(float(str(value)))


def spell_micros(count: int) -> str:
    """A time as ISO text, as short as it can be: a midnight is its date."""
    return str(np.datetime_as_string(np.datetime64(count, "us"), unit="auto"))


def _spellings(dictionary: Any) -> list[str | None]:
    arrow_type, kind = dictionary.type, family(dictionary.type)
    if kind in ("text", "bytes"):
        if pa.types.is_fixed_size_binary(arrow_type) and arrow_type.byte_width == 16:
            return [str(UUID(bytes=value)) for value in dictionary.to_pylist()]
        as_bytes = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}.get(arrow_type, arrow_type)
        return [value.decode(errors="backslashreplace") for value in dictionary.view(as_bytes).to_pylist()]
    if kind == "flag":
        return [str(value).lower() for value in dictionary.to_pylist()]
    if kind == "moment":
        return [spell_micros(round(second * 1e6)) for second in _values(dictionary).clip(-9e12, 9e12).tolist()]
    if pa.types.is_integer(arrow_type):
        return list(map(str, raw(dictionary).tolist()))
    values: Iterable[Decimal | float] = (
        dictionary.to_pylist() if pa.types.is_decimal(arrow_type) else _values(dictionary)
    )
    return list(map(spell_number, values))


def _encoded(run: Run) -> Run:
    """The run as a dictionary of plain values, none of them null, with int32 indices."""
    if isinstance(run, Repeat):
        return run
    if "categorical" not in KINDS[family(run.type)] or run.null_count == len(run):
        return Repeat(None, len(run))
    plain = plain_type(run.type)
    wider = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary(), pa.float16(): pa.float32()}
    if pa.types.is_decimal(plain) and plain.byte_width < 16:
        wider[plain] = pa.decimal128(plain.precision, plain.scale)
    if pa.types.is_dictionary(run.type) and run.type.value_type == plain:
        indices = run.indices if run.type.index_type == pa.int32() else run.indices.cast(pa.int32())
        values = run.dictionary.cast(wider[plain]) if plain in wider else run.dictionary
        if values.null_count:
            return values.take(indices).dictionary_encode()
        return pa.DictionaryArray.from_arrays(indices, values, safe=False)
    return (decoded(run).cast(wider[plain]) if plain in wider else decoded(run)).dictionary_encode()


def to_labels(runs: Iterable[Run], rows: int) -> Labels:
    codes = np.empty(rows, np.int32)
    known: dict[str, int] = {}

    def code(name: str | None) -> int:
        return -1 if name is None else known.setdefault(name, len(known))

    placed = ((_encoded(run), target) for run, target in _placed(runs, codes))
    for arrow_type, alike in groupby(placed, key=lambda pair: getattr(pair[0], "type", None)):
        arrays, targets = zip(*alike, strict=True)
        if arrow_type is None:
            for repeat, target in zip(arrays, targets, strict=True):
                target[:] = code(repeat.text)
            continue
        unified = pa.chunked_array(arrays).unify_dictionaries().chunks
        recoded = np.fromiter(map(code, _spellings(unified[0].dictionary)), np.int32)
        unchanged = np.array_equal(recoded, np.arange(len(recoded)))
        for array, target in zip(unified, targets, strict=True):
            target[:] = raw(array.indices) if unchanged else recoded.take(raw(array.indices), mode="clip")
            target[nulls(array.indices)] = -1
    return Labels(codes, list(known))


def _extents(array: Any) -> tuple[Ints, Ints]:
    """Where each list starts in `array.values`, and its length. A null list has none."""
    if pa.types.is_fixed_size_list(array.type):
        lengths = np.full(len(array), array.type.list_size)
        starts = (array.offset + np.arange(len(array))) * lengths
    elif hasattr(array, "sizes"):
        starts, lengths = raw(array.offsets), raw(array.sizes).copy()
    else:
        starts, lengths = raw(array.offsets)[:-1], np.diff(raw(array.offsets))
    lengths[nulls(array)] = 0
    return starts, lengths


def list_lengths(runs: Iterable[Run]) -> Counter[int]:
    """How often each length occurs, empty and null lists aside."""
    lists = (decoded(run) for run in runs if not isinstance(run, Repeat) and len(run) and family(run.type) == "vector")
    return Counter(length for array in lists for length in _extents(array)[1].tolist() if length)


def to_vectors(runs: Iterable[Run], rows: int, dtype: DTypeLike, width: int | None) -> Vectors:
    """Lists of any other length than `width`, by default the commonest, are missing."""
    if width is None:
        runs = list(runs)
        width = max(counted := list_lengths(runs), key=counted.__getitem__, default=1)
    values = np.empty((rows, width), dtype)
    for run, target in _placed(runs, values):
        if isinstance(run, Repeat) or family(run.type) != "vector":
            target[:] = np.nan
            continue
        array = decoded(run)
        starts, lengths = _extents(array)
        whole = lengths == width
        target[~whole] = np.nan
        if whole.any():
            first, last = int(starts[whole].min()), int(starts[whole].max()) + width
            flat = to_numbers([array.values.slice(first, last - first)], last - first, dtype).values
            if whole.all() and (np.diff(starts) == width).all():
                target[:] = flat.reshape(-1, width)
            else:
                target[whole] = np.lib.stride_tricks.sliding_window_view(flat, width)[starts[whole] - first]
    return Vectors(values)
