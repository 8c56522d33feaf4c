"""Rows of mixed columns as points: standardised numbers, label indicators, gap indicators and vectors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np

from driftmon.columns import Column, Floats, Ints, Labels, Numbers, Rows, Vectors
from driftmon.planning.selection import SHORT_VECTOR
from driftmon.summaries.cells import label_hashes, scramble
from driftmon.summaries.profile import present
from driftmon.summaries.scale import RobustScale
from driftmon.summaries.values import Values

FURTHEST = 10  # standard deviations
LABEL_DIMENSIONS = 128  # for all of a group's categorical columns together
LEAST_LABEL_ROWS = 10
LEAST_INDICATOR_DEVIATION = 0.15  # so that one row of a rare label is no outlier
LEAST_GAP_SHARE = 0.01


@dataclass(frozen=True)
class Part:
    """How one column becomes coordinates of a row's point: one for a number, and one for each label or vector element.

    `deviations` has the reference's standard deviation of each coordinate.
    """

    name: str
    encode: Callable[[Column], Floats]  # to (width, n)
    deviations: Floats
    unused: Sequence[Ints] = ()  # for each fold, the coordinates that it may not use, if there are any
    kind: Literal["number", "indicator", "vector"] = "indicator"


@dataclass(frozen=True)
class Encoder:
    parts: Sequence[Part]

    @property
    def widths(self) -> list[int]:
        return [len(part.deviations) for part in self.parts]

    def dimensions_of(self, *kinds: str) -> list[slice]:
        """Return the dimensions of each part of these kinds."""
        ends = np.cumsum(self.widths).tolist()
        return [slice(end - len(p.deviations), end) for p, end in zip(self.parts, ends, strict=True) if p.kind in kinds]

    @property
    def deviations(self) -> Floats:
        return np.concatenate([part.deviations for part in self.parts])

    def unused(self, fold: int) -> Ints:
        """Return the dimensions that a fold's fit may not use."""
        spans = zip(self.parts, self.dimensions_of("number", "indicator", "vector"), strict=True)
        unused = (span.start + part.unused[fold] for part, span in spans if part.unused)
        return np.concatenate([np.empty(0, np.intp), *unused])

    def encode(self, columns: Mapping[str, Column], rows: Ints) -> Floats:
        """Return these rows as an (n, d) float32 matrix in column-major order, with NaN for missing numbers."""
        coordinates = [part.encode(columns[part.name].take(rows)) for part in self.parts]
        return np.concatenate(coordinates, dtype=np.float32).T


def fit_encoder(columns: Mapping[str, Column], fitting: Sequence[Rows]) -> Encoder:
    """Fit each column's encoding. `fitting` holds, for each fold, the rows that choose which labels get a dimension.

    A label that is common by luck in the rows that chose it is rarer in all others, which would look like a change.
    """
    most = int(np.clip(LABEL_DIMENSIONS // max(1, sum(isinstance(c, Labels) for c in columns.values())), 2, 64))
    parts = []
    for name, column in sorted(columns.items()):
        if isinstance(column, Labels):
            parts += _label_parts(name, column, fitting, most)
        elif present(column).any():
            parts += (
                _number_parts(name, column)
                if isinstance(column, Numbers)
                else [_vector_part(name, column, alone=len(columns) == 1)]
            )
    return Encoder(parts)


def row_hashes(columns: Mapping[str, Column]) -> Ints:
    """Hash each row. Equal rows get equal hashes, whatever their position, their types or the columns' order."""
    hashes: Ints = np.zeros(1, np.uint64)
    for _, column in sorted(columns.items()):
        if isinstance(column, Labels):
            hashes = scramble(hashes + label_hashes(column))
            continue
        values = column.values[None] if isinstance(column, Numbers) else column.values[:, :16].T
        for dimension in np.where(np.isfinite(values), values, np.inf).astype(np.float64) + 0.0:  # -0.0 becomes 0.0
            hashes = scramble(hashes + dimension.view(np.uint64))
    return hashes


def _number_parts(name: str, reference: Numbers) -> list[Part]:
    values = Values.of(reference.values)
    scale = RobustScale.of(values, values.mass)

    def standard(raw: Floats) -> Floats:
        known = raw.astype(np.float64, copy=False)
        if scale.sentinels:  # they stand for missing values
            known = np.where(np.isin(known, scale.sentinels), np.nan, known)
        return np.asarray(((known.clip(scale.low, scale.high) - scale.centre) / scale.scale).clip(-FURTHEST, FURTHEST))

    mean = np.nanmean(standard(values.sorted))
    parts = [
        Part(name, lambda column: standard(cast("Numbers", column).values)[None] - mean, np.ones(1), kind="number")
    ]
    gaps = 1 - len(values.sorted) / len(reference.values)
    if gaps >= LEAST_GAP_SHARE:  # which rows are missing is a relation too
        deviation = _indicator_deviation(np.array([gaps]))
        parts.append(Part(name, lambda column: (~present(column) - gaps)[None] / deviation, deviation))
    return parts


def _label_parts(name: str, reference: Labels, fitting: Sequence[Rows], most: int) -> list[Part]:
    names = [None, *reference.names]  # missing is one more label

    def commonest(rows: Rows) -> set[int]:
        counts = np.bincount(reference.codes[rows] + np.intp(1))
        common = np.flatnonzero(counts >= LEAST_LABEL_ROWS).tolist()
        return set(sorted(common, key=lambda code: (-counts[code], names[code] or ""))[:most])

    chosen = [commonest(rows) for rows in fitting]
    codes = sorted(set().union(*chosen), key=lambda code: (code > 0, names[code] or ""))
    if not codes:
        return []
    shares = np.bincount(reference.codes + np.intp(1))[codes] / len(reference.codes)
    deviations = _indicator_deviation(shares)
    place = {names[code]: index for index, code in enumerate(codes)}
    scales, centres = ((own / deviations).astype(np.float32)[:, None] for own in (1, shares))

    def encode(column: Column) -> Floats:
        labels = cast("Labels", column)
        places = np.array([place.get(label, -1) for label in [*labels.names, None]], np.int16)[labels.codes]
        found: Floats = (np.arange(len(codes), dtype=np.int16)[:, None] == places) * scales
        found -= centres
        return found

    return [Part(name, encode, deviations, [np.flatnonzero([code not in own for code in codes]) for own in chosen])]


def _vector_part(name: str, reference: Vectors, *, alone: bool) -> Part:
    """Scale all of a vector's dimensions alike, which keeps its geometry. Among other columns it has a residual."""
    values = reference.values[present(reference)]
    low, high = np.quantile(values, [0.001, 0.999])
    values = values.clip(2 * low - high, 2 * high - low)
    mean = values.mean(axis=0, dtype=np.float64).astype(values.dtype)
    scale = float(np.sqrt(np.square(values - mean).mean(dtype=np.float64))) or 1.0

    def encode(column: Column) -> Floats:
        points = ((cast("Vectors", column).values - mean) / scale).clip(-3 * FURTHEST, 3 * FURTHEST)
        return np.where(present(column), points.T, np.nan)

    return Part(name, encode, np.ones(len(mean)), kind="vector" if alone or len(mean) > SHORT_VECTOR else "indicator")


def _indicator_deviation(shares: Floats) -> Floats:
    deviations: Floats = np.sqrt(shares * (1 - shares))
    return deviations.clip(LEAST_INDICATOR_DEVIATION)
