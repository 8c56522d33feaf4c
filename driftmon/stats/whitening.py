"""Whitening of rows, and the projections of them that the joint check compares.

For any 1-Lipschitz function f of the whitened rows, W1(f(reference), f(live)) is a lower bound on the joint W1. Unlike
exact transport between two samples, it is not drowned in sampling noise when there are many columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from driftmon.columns import Floats, Ints

RIDGE = 0.05  # keeps rounding in nearly collinear columns from being blown up into a change
CLIP = 2.0  # in each dimension of a distance between rows: the heavy tails of real columns would only add noise
ANCHORS = 512
FILL_STEPS = 6


@dataclass(frozen=True)
class Whitening:
    """A ridge-regularised whitening, with the regression of each column on the others, fitted on reference rows."""

    precision: Floats
    whitener: Floats
    to_residuals: Floats
    columns: Sequence[slice]  # the dimensions of each column that has a residual

    @classmethod
    def fit(cls, rows: Floats, columns: Sequence[slice], deviations: Floats) -> Self:
        """Fit on standardised rows, and fill their gaps. Each slice is one column's dimensions, of these deviations."""
        ridge = RIDGE + rows.shape[1] / len(rows)  # the fewer rows to a column, the less their covariance is trusted
        gaps = Gaps.take_from(rows)
        covariance, gappy = np.asarray(rows.T @ rows / len(rows)), gaps.columns
        # Gaps weaken the covariance that fills them, so many gaps take a second round.
        for _ in range(bool(len(gappy)) + int(gaps.mask.sum(axis=0).max(initial=0) > 0.1 * len(rows))):
            gaps.fill(rows, np.linalg.inv(covariance + ridge * np.eye(rows.shape[1], dtype=np.float32)))
            covariance[gappy] = rows[:, gappy].T @ rows / len(rows)
            covariance[:, gappy] = covariance[gappy].T
        variances, axes = np.linalg.eigh(covariance)

        def power(added: float, exponent: float) -> Floats:
            return np.asarray((axes * (variances.clip(0) + added) ** exponent) @ axes.T, np.float32)

        precision = power(ridge, -1)
        to_residuals = np.zeros_like(precision)
        for own in columns:
            to_residuals[:, own] = _residual_map(precision, own, deviations[own])
        return cls(precision, power(ridge, -0.5), to_residuals, columns)

    def own_effects(self, dimensions: Floats, out: Floats) -> None:
        """Find the part of each residual that comes from its own column. Both arrays have a row for each dimension."""
        np.multiply(dimensions, self.to_residuals.diagonal()[:, None], out=out)
        for own in self.columns:
            if own.stop - own.start > 1:
                out[own] = self.to_residuals[own, own].T @ dimensions[own]

    def links(self) -> Floats:
        """Return the absolute partial correlation of each pair of dimensions."""
        scale = np.sqrt(np.diag(self.precision))
        return np.asarray(np.abs(self.precision) / np.outer(scale, scale))


def nearest_distances(rows: Floats, anchors: Floats) -> Floats:
    """Return each row's distance to the nearest anchor. Neither is whitened, or a thin direction would decide which."""
    anchors = anchors.clip(-CLIP, CLIP)
    # With these extra coordinates, a product is (|row|² - distance²) / 2.
    anchors = np.column_stack([anchors, np.einsum("ij,ij->i", anchors, anchors) / -2])
    extended, squares = np.ones((anchors.shape[1], ANCHORS), np.float32), np.empty(len(rows), np.float32)
    for first in range(0, len(rows), ANCHORS):  # so that the products stay in the processor's cache
        some = rows[first : first + ANCHORS].T
        some = some.clip(-CLIP, CLIP, out=extended[:-1, : some.shape[1]])
        nearest = (anchors @ extended[:, : some.shape[1]]).max(axis=0)
        squares[first : first + ANCHORS] = np.einsum("ij,ij->j", some, some) - 2 * nearest
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


class Gaps(NamedTuple):
    """The columns of a matrix that have gaps, and which of their values are missing."""

    columns: Ints
    mask: NDArray[np.bool_]

    @classmethod
    def take_from(cls, rows: Floats) -> Self:
        """Find the NaN in a matrix, and replace them with 0."""
        columns = np.flatnonzero(np.isnan(np.ones(len(rows), np.float32) @ rows))
        mask = np.isnan(some := rows[:, columns])
        rows[:, columns] = np.where(mask, 0, some)
        return cls(columns, mask)

    def fill(self, rows: Floats, precision: Floats) -> None:
        """Give each gap the value that the rest of its row implies, so that a gap breaks no relation.

        That value minimises row · precision · row. Conjugate gradients solve all the rows' systems at once.
        """
        gappy = np.flatnonzero(self.mask.any(axis=1))
        free, pull = self.mask[gappy], precision[:, self.columns].astype(np.float32)
        remainder: Floats = -(rows @ pull)[gappy] * free
        direction = remainder
        values: Floats = np.zeros_like(remainder)
        size = _row_dot(remainder, remainder)
        for _ in range(min(FILL_STEPS, int(free.sum(axis=1).max(initial=0)))):
            pushed = (direction @ pull[self.columns]) * free
            step = size / (_row_dot(direction, pushed) + 1e-20)
            values, remainder = values + step * direction, remainder - step * pushed
            size, previous = _row_dot(remainder, remainder), size
            direction = remainder + size / (previous + 1e-20) * direction
        rows[np.ix_(gappy, self.columns)] += values


def _row_dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", a, b)[:, None])


def _residual_map(precision: Floats, block: slice, deviations: Floats) -> Floats:
    """Return the matrix that maps rows to one column's residual, scaled to be 1-Lipschitz in the whitened rows."""
    if len(deviations) == 1:
        return np.asarray(precision[:, block] / np.sqrt(precision[block, block]))
    covariance = np.linalg.inv(precision[block, block].astype(np.float64))
    widest = np.linalg.eigvalsh(covariance * np.outer(deviations, deviations))[-1]
    return np.asarray(precision[:, block] @ covariance * (deviations / np.sqrt(widest)))
