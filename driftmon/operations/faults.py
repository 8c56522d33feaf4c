"""The usual faults of a data pipeline, for planting in real rows.

A column is an array: of floats with NaN for a gap, or of objects with None for one.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]
CLOSE = 0.7  # the rank correlation of two closely related columns


class ColumnFault(NamedTuple):
    columns: Literal["all", "numbers", "text", "related"]  # those that it can happen to
    plant: Callable[[Array, Generator], Array]


def known(values: Array) -> Array:
    return np.isfinite(values) if values.dtype.kind == "f" else np.not_equal(values, np.array(None))


def some(rows: int, share: float, random: Generator) -> Array:
    """Choose a share of the rows at random, and one at least."""
    return random.permutation(rows) < max(1, round(share * rows))


def replaced(values: Array, share: float, value: Any, random: Generator) -> Array:
    """Put one value in a share of the rows. None leaves gaps."""
    return np.where(some(len(values), share, random), np.array(value, values.dtype), values)


def _shuffled(values: Array, random: Generator) -> Array:
    order, hit = np.arange(len(values)), some(len(values), 0.5, random)
    order[hit] = random.permutation(order[hit])
    return values[order]


def _renamed(values: Array, random: Generator) -> Array:
    label = random.choice(values[known(values)])  # of a random row
    return np.where(values == label, f"{label}_v2", values)


COLUMN_FAULTS: Mapping[str, ColumnFault] = {
    "times 100": ColumnFault("numbers", lambda values, _: values * 100),
    "divided by 60": ColumnFault("numbers", lambda values, _: values / 60),
    "a fifth null": ColumnFault("all", lambda values, random: replaced(values, 0.2, None, random)),
    "a fifth zero": ColumnFault("numbers", lambda values, random: replaced(values, 0.2, 0, random)),
    "-999 in 2%": ColumnFault("numbers", lambda values, random: replaced(values, 0.02, -999, random)),
    "stuck": ColumnFault("all", lambda values, _: np.where(known(values), values[known(values)][:1], values)),
    "8% UNKNOWN": ColumnFault("text", lambda values, random: replaced(values, 0.08, "UNKNOWN", random)),
    "a label renamed": ColumnFault("text", _renamed),
    "half shuffled": ColumnFault("related", _shuffled),  # as a bad join leaves it
}
# Each gives the rows that the window then has, given how many it had.
ROW_FAULTS: Mapping[str, Callable[[int, Generator], Array]] = {
    "three quarters lost": lambda rows, random: np.flatnonzero(some(rows, 0.25, random)),
    "30% doubled": lambda rows, random: np.append(np.arange(rows), np.flatnonzero(some(rows, 0.3, random))),
}
COPY = "a copy"  # of the window before, under this one's times
FAULTS = [*COLUMN_FAULTS, *ROW_FAULTS, COPY]
