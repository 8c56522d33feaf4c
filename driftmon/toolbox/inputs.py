"""Checking the user's samples, and converting them to float64 points or to labels. Later code trusts these arrays."""

import sys
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftmon.columns import Floats
from driftmon.errors import DataError


def as_array(given: Any, name: str) -> NDArray[Any]:
    if np.ma.is_masked(given):
        raise DataError(f"`{name}` has masked entries. Drop or fill them first.")
    try:
        array = np.asarray(given)
    except ValueError:
        raise DataError(f"The rows of `{name}` differ in length. Give every point the same dimensions.") from None
    if array.dtype.kind in "US":  # numpy would spell a NaN among strings as "nan"
        array = np.asarray(given, dtype=object)
    if array.ndim == 1 and array.size and isinstance(array[0], list | np.ndarray):  # a column of embeddings
        return as_array(array.tolist(), name)
    if array.ndim not in (1, 2):
        raise DataError(f"`{name}` has the shape {array.shape}. Give n values, or an (n, d) table of points.")
    if not array.size:
        raise DataError(f"`{name}` is empty. Give at least one value.")
    return array


def as_floats(given: Any, name: str) -> Floats:
    array = as_array(given, name)
    if array.dtype.kind == "O":
        _refuse_missing(array, name)
        if not all(isinstance(value, Real | Decimal | np.bool_) for value in array.flat):
            raise DataError(f"`{name}` holds values that are not numbers. Convert them, or leave those columns out.")
    elif array.dtype.kind not in "biuf":
        raise DataError(f"`{name}` is of type {array.dtype}. Convert it to real numbers, such as seconds for a time.")
    floats = array.astype(np.float64, copy=False)
    if not np.isfinite(floats).all():
        raise DataError(f"`{name}` holds NaN or infinite values. Drop or fill them first.")
    return floats


def as_points(given: Any, name: str, columns: list[Any] | None = None) -> Floats:
    """Return an (n, d) array. A frame's columns are put in the order of `columns`."""
    points = as_floats(given, name)
    own = column_names(given)
    if columns is None or own is None or own == columns or len(own) == len(columns) == 1:
        return points.reshape(len(points), -1)
    if len(own) != len(columns) or set(own) != set(columns) or len(set(own)) < len(own):
        raise DataError(f"`{name}` has the columns {own}, where {columns} are expected. Select the same ones.")
    return points[:, [own.index(column) for column in columns]]


def column_names(given: Any) -> list[Any] | None:
    names = getattr(given, "column_names", getattr(given, "columns", None))  # Arrow's, or a data frame's
    return None if names is None else list(names)


def holds_labels(given: Any) -> bool:
    if str(getattr(given, "dtype", "")) == "category":
        return True
    array = as_array(given, "u")
    return array.size == len(array) and array.dtype.kind == "O" and any(isinstance(x, str | bytes) for x in array.flat)


def as_labels(given: Any, name: str) -> NDArray[Any]:
    array = as_array(given, name).astype(object)
    if array.size != len(array):
        raise DataError(f"`{name}` has several columns, and labels are compared one column at a time. Select one.")
    _refuse_missing(array, name)
    return array.ravel()


def with_weights(given: Any, weights: Any, name: str) -> tuple[Any, Floats | None]:
    """Return a sample's values and its checked weights. A mapping from value to mass holds both."""
    if isinstance(given, Mapping):
        if weights is not None:
            raise DataError(f"`{name}` is a table of masses, so it has its weights already. Remove `{name}_weights`.")
        given, weights = list(given), list(given.values())
    if _may_be_counts(given):
        raise DataError(
            f"`{name}` is a Series that may hold values, or the masses of its index as `value_counts()` does. "
            f"Give `{name}.to_dict()` for masses, or `{name}.to_numpy()` for values."
        )
    rows = len(as_array(given, name))
    if weights is None:
        return given, None
    masses = as_floats(weights, f"{name}_weights")
    if masses.shape != (rows,):
        raise DataError(f"`{name}_weights` has the shape {masses.shape}. Give one weight for each of {rows:,} rows.")
    if masses.min() < 0:
        raise DataError(f"`{name}_weights` holds a negative weight. A weight is a mass: give 0 or more.")
    with np.errstate(over="ignore"):
        if not 0 < masses.sum() < np.inf:
            raise DataError(f"`{name}_weights` sums to {masses.sum():g}. Give a positive, finite total.")
    return given, masses


def _may_be_counts(given: Any) -> bool:
    """Tell whether this is a pandas Series that looks like the output of `value_counts()` or `groupby().size()`."""
    pd = sys.modules.get("pandas")  # not loaded: then it is no Series
    if pd is None or not isinstance(given, pd.Series) or given.dtype.kind not in "iuf":
        return False
    by_label = given.index.name is not None or given.index.dtype.kind == "O"
    if given.name in ("count", "proportion"):
        return bool(by_label or given.is_monotonic_decreasing or not given.index.equals(pd.RangeIndex(len(given))))
    return bool(by_label and given.name is None)


def _refuse_missing(array: NDArray[Any], name: str) -> None:
    import pandas as pd

    if pd.isna(array).any():
        raise DataError(f"`{name}` holds missing values (None, NaN or NA). Drop or fill them first.")
