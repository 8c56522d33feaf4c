"""Reading Arrow arrays as a column of numbers or of vectors."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from driftmon.columns import Floats, Ints, Numbers, Vectors
from driftmon.sources.arrays import Array, Constant, nulls, numbers, raw, too_large_for_floats, with_targets
from driftmon.sources.schema import KINDS, decoded, family, is_spark_vector, item_type, plain_type


def float_type(types: Iterable[Any]) -> DTypeLike:
    """Return float32 if every one of these Arrow types fits it, and float64 otherwise."""
    plain = [item_type(one) if family(one) == "vector" else plain_type(one) for one in types]
    return np.float32 if plain and all(one in (pa.float32(), pa.float16()) for one in plain) else np.float64


def _as_number(text: str | None) -> float:
    try:
        return float(text or "nan")
    except ValueError:
        return np.nan


def to_numbers(arrays: Iterable[Array], rows: int, dtype: DTypeLike) -> Numbers:
    """Join arrays into one column of floats, with NaN for nulls and for values that are no numbers."""
    values, rounded = np.empty(rows, dtype), False
    for array, target in with_targets(arrays, values):
        if isinstance(array, Constant):
            target[:] = _as_number(array.text)
        elif "numeric" not in KINDS[family(array.type)] or array.null_count == len(array):
            target[:] = np.nan
        else:
            plain = decoded(array)
            found, gaps = numbers(plain), nulls(plain)
            if not rounded and too_large_for_floats(found) and len(gaps) < len(found):
                rounded = too_large_for_floats(np.delete(found, gaps))
            if len(found) == rows and found.dtype == dtype and not len(gaps):
                return Numbers(found)  # a frame's column needs no copy
            with np.errstate(invalid="ignore"):
                target[:] = found
            target[gaps] = np.nan
    return Numbers(values, bool(rounded))


def _is_lists(array: Array) -> bool:
    return not isinstance(array, Constant) and family(array.type) == "vector"


def _lengths(lists: Any) -> Ints:
    if is_spark_vector(lists.type):
        _, size, _, values = lists.flatten()
        return np.where(_is_sparse(lists), raw(size), _lengths(values))
    lengths = raw(lists.value_lengths()).copy()
    lengths[nulls(lists)] = 0
    return lengths


def _is_sparse(vectors: Any) -> NDArray[np.bool_]:
    """Tell which of Spark's vectors are sparse. Such a row has the type 0, a size, and an index for each value."""
    kinds = vectors.flatten()[0]
    return np.asarray(to_numbers([kinds], len(kinds), np.float64).values == 0)


def _fill_from_spark(target: Floats, vectors: Any) -> None:
    _, _, indices, values = vectors.flatten()
    counts, sparse, width = _lengths(values), _is_sparse(vectors), target.shape[1]
    whole = (_lengths(vectors) == width) & (~sparse | (_lengths(indices) == counts))
    rows = np.repeat(np.arange(len(counts)), counts)
    columns = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    columns[(sparse & whole)[rows]] = raw(indices.flatten())[np.repeat(sparse & whole, _lengths(indices))]
    whole[rows[(columns < 0) | (columns >= width)]] = False
    flat, kept = to_numbers([values.flatten()], len(rows), target.dtype).values, whole[rows]
    target[:] = np.where(whole, 0, np.nan)[:, None]
    target[rows[kept], columns[kept]] = flat[kept]


def list_lengths(arrays: Iterable[Array]) -> Counter[int]:
    """Count how often each length of list occurs, leaving out empty and null lists."""
    lists = (decoded(array) for array in arrays if len(array) and _is_lists(array))
    return Counter(length for array in lists for length in _lengths(array).tolist() if length)


def to_vectors(arrays: Iterable[Array], rows: int, dtype: DTypeLike, width: int | None) -> Vectors:
    """Join arrays of lists into a matrix. Lists of another length than `width`, by default the commonest, are NaN."""
    if width is None:
        arrays = list(arrays)
        width = max(counted := list_lengths(arrays), key=counted.__getitem__, default=1)
    values = np.empty((rows, width), dtype)
    for array, target in with_targets(arrays, values):
        if not _is_lists(array):
            target[:] = np.nan
            continue
        lists = decoded(array)
        if is_spark_vector(lists.type):
            _fill_from_spark(target, lists)
            continue
        lengths, items = _lengths(lists), lists.flatten()
        flat, whole = to_numbers([items], len(items), dtype).values, lengths == width
        if whole.all():
            target[:] = flat.reshape(-1, width)
        else:
            target[~whole], target[whole] = np.nan, flat[np.repeat(whole, lengths)].reshape(-1, width)
    return Vectors(values)
