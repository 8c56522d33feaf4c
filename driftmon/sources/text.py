"""Reading Arrow arrays as a column of labels. Long text is shortened a few megabytes at a time."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from driftmon.columns import Ints, Labels
from driftmon.labels import LONGEST_LABEL, shorten
from driftmon.sources.arrays import Array, Constant, nulls, numbers, raw, with_targets
from driftmon.sources.schema import KINDS, decoded, family, plain_type

DECODED_BYTES = 4 << 20  # of long text at a time

_FEW_LABELS = 10_000


def spell_number(value: Any) -> str | None:
    """Spell a number in one way, whatever its type: 1, 1.0 and 1.00 are all "1"."""
    if not np.isfinite(float(value)):
        return None
    return str(int(value)) if value == int(value) else repr(float(str(value)))


def spell_micros(count: int) -> str:
    """Spell a time as the shortest ISO text that holds it, so that a midnight is its date."""
    return str(np.datetime_as_string(np.datetime64(count, "us"), unit="auto"))


def is_long(array: Any) -> bool:
    """Tell whether an array's values take more bytes, on average, than a label that is kept whole."""
    return bool(array.nbytes > LONGEST_LABEL * len(array))


def _slices(array: Any) -> Iterator[Any]:
    """Cut an array of long values into slices of a few megabytes. Yield any other whole."""
    large = array.nbytes > DECODED_BYTES and is_long(array)
    step = max(1, len(array) * DECODED_BYTES // array.nbytes if large else len(array))
    return (array[start : start + step] for start in range(0, len(array), step))


def spell_values(array: Any) -> list[str | None]:
    """Return the label of each value in a plain array. Only text and bytes may have nulls."""
    arrow_type, kind = array.type, family(array.type)
    if pa.types.is_fixed_size_binary(arrow_type) and arrow_type.byte_width == 16:
        return [str(UUID(bytes=value)) for value in array.to_pylist()]
    if kind in ("text", "bytes"):
        as_bytes = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}.get(arrow_type, arrow_type)
        values = (value for some in _slices(array.view(as_bytes)) for value in some.to_pylist())
        return [None if value is None else shorten(value.decode(errors="backslashreplace")) for value in values]
    if kind == "boolean":
        return [str(value).lower() for value in array.to_pylist()]
    if kind == "datetime":
        return [spell_micros(round(second * 1e6)) for second in numbers(array).clip(-9e12, 9e12).tolist()]
    if pa.types.is_integer(arrow_type):
        return list(map(str, raw(array).tolist()))
    spelt = map(spell_number, array.to_pylist() if pa.types.is_decimal(arrow_type) else numbers(array))
    return [label and shorten(label) for label in spelt]


def _encoded(array: Array) -> Iterator[Array]:
    """Bring a column of labels of any Arrow type to one form, so that counting them needs only one implementation.

    It comes in pieces. Each is a Constant, or a dictionary array with int32 indices and no null in its dictionary.
    """
    if isinstance(array, Constant):
        yield array
        return
    if "categorical" not in KINDS[family(array.type)] or array.null_count == len(array):
        yield Constant(None, len(array))
        return
    plain = plain_type(array.type)
    wider = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary(), pa.float16(): pa.float32()}
    if pa.types.is_decimal(plain) and plain.byte_width < 16:
        wider[plain] = pa.decimal128(plain.precision, plain.scale)
    if not pa.types.is_dictionary(array.type) or array.type.value_type != plain:
        for some in _slices(decoded(array)):
            yield (some.cast(wider[plain]) if plain in wider else some).dictionary_encode()
        return
    indices = array.indices if array.type.index_type == pa.int32() else array.indices.cast(pa.int32())
    values = array.dictionary.cast(wider[plain]) if plain in wider else array.dictionary
    if values.null_count:
        yield from _encoded(values.take(indices))
    elif len(values) > max(_FEW_LABELS, 2 * len(indices)):  # or each chunk would spell a whole row group's labels
        used = indices.dictionary_encode()
        yield pa.DictionaryArray.from_arrays(used.indices, values.take(used.dictionary), safe=False)
    else:
        yield pa.DictionaryArray.from_arrays(indices, values, safe=False)


def _short_type(array: Array) -> Any:
    """Return the type of a dictionary array whose labels are short, and None for anything else."""
    return None if isinstance(array, Constant) or is_long(array.dictionary) else array.type


def to_labels(arrays: Iterable[Array], rows: int) -> Labels:
    """Join arrays of any scalar type into one column of labels."""
    codes = np.empty(rows, np.int32)
    known: dict[str, int] = {}

    def code(name: str | None) -> int:
        return -1 if name is None else known.setdefault(name, len(known))

    def fill(alike: list[Any], targets: Iterable[Ints]) -> None:
        recoded = np.fromiter(map(code, spell_values(alike[0].dictionary)), np.int32)
        unchanged = np.array_equal(recoded, np.arange(len(recoded)))
        for array, target in zip(alike, targets, strict=True):
            target[:] = raw(array.indices) if unchanged else recoded.take(raw(array.indices), mode="clip")
            target[nulls(array.indices)] = -1

    encoded = (some for array in arrays if len(array) for some in _encoded(array))
    for short_type, pairs in groupby(with_targets(encoded, codes), key=lambda pair: _short_type(pair[0])):
        if short_type is not None:  # Arrow merges the dictionaries, so that Python spells each label once
            alike, targets = zip(*pairs, strict=True)
            fill(pa.chunked_array(alike).unify_dictionaries().chunks, targets)
            continue
        for array, target in pairs:
            if isinstance(array, Constant):
                target[:] = code(array.text and shorten(array.text))
            else:
                fill([array], [target])
    return Labels(codes, list(known))
