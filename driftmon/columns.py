"""Typed columns: what every reader produces, whatever the physical type in the file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from driftmon.result import ColumnKind

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Rows = Ints | slice
IDENTIFIER = "an identifier"  # a reason to leave a column unscored


@dataclass(frozen=True)
class Numbers:
    """One float32 or float64 a row, possibly read-only. NaN and the infinities are missing."""

    values: Floats
    rounded: bool = False  # some were integers past 2^53, which float64 cannot hold exactly

    def take(self, rows: Rows) -> Self:
        return type(self)(self.values[rows], self.rounded)


@dataclass(frozen=True)
class Labels:
    """One index into `names` a row; -1 is missing.

    Names are distinct, in any order, and may be unused. Long ones are shortened, as `driftmon.labels` describes.
    """

    codes: Ints
    names: Sequence[str]

    def take(self, rows: Rows) -> Self:
        return type(self)(self.codes[rows], self.names)


@dataclass(frozen=True)
class Vectors:
    """An (n, d) array. A row with any NaN or infinity is missing."""

    values: Floats

    def take(self, rows: Rows) -> Self:
        return type(self)(self.values[rows])


Column = Numbers | Labels | Vectors


@dataclass(frozen=True)
class Field:
    """What a table's schema says of one column."""

    type: str  # the Arrow type, for messages
    # The kinds that the column can be read as, its natural kind first. Empty when it has no distance.
    kinds: tuple[ColumnKind, ...]
    # Why it is no feature unless the config names it: a date, an identifier, a type with no distance.
    skip: str | None = None
    partition_only: bool = False  # known from the folder names alone
    untyped: bool = False  # Arrow's null type: it has no values, so it fits any kind
    units: str | None = None  # what the reader's numbers count, where the type says so: "seconds"
    width: int | None = None  # of a vector
