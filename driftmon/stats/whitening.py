"""Whitening of rows, and the projections of them that the joint check compares.

For any 1-Lipschitz function f of the whitened rows, W1(f(reference), f(live)) is a lower bound on the joint W1. Unlike
exact transport between two samples, it is not drowned in sampling noise when there are many columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from driftmon.columns import Floats

RIDGE = 0.05  # keeps rounding in nearly collinear columns from being blown up into a change
CLIP = 2.0  # in each dimension of a distance between rows: the heavy tails of real columns would only add noise
ANCHORS = 512
FILL_STEPS = 6


class Projection(NamedTuple):
    """The projections of n rows of d dimensions."""

    whitened: Floats  # (n, d)
    filled: Floats  # (n, d): the rows, with their gaps filled
    residuals: Floats  # (n, d): how far each dimension lies from what the other columns imply


@dataclass(frozen=True)
class Whitening:
    """A ridge-regularised whitening, with the regression of each column on the others, fitted on reference rows."""

    precision: Floats
    whitener: Floats
    to_residuals: Floats
    own_effect: Floats  # the part of `to_residuals` from each column to its own residual

    @classmethod
    def fit(cls, rows: Floats, columns: Sequence[slice], deviations: Floats) -> Self:
        """Fit on standardised rows with NaN for gaps. Each slice is one column's dimensions, of these deviations."""
        ridge = RIDGE + rows.shape[1] / len(rows)  # the fewer rows to a column, the less their covariance is trusted
        gaps = np.isnan(rows)
        filled = np.where(gaps, np.float32(0), rows)
        # Gaps weaken the covariance that fills them, so many gaps take a second round.
        for _ in range(int(gaps.any()) + int(gaps.mean(axis=0).max() > 0.1)):
            filled = fill_gaps(
                rows, np.linalg.inv(_covariance(filled) + ridge * np.eye(rows.shape[1], dtype=np.float32))
            )
        variances, axes = np.linalg.eigh(_covariance(filled))

        def power(added: float, exponent: float) -> Floats:
            return np.asarray((axes * (variances.clip(0) + added) ** exponent) @ axes.T, np.float32)

        precision = power(ridge, -1)
        to_residuals, own_effect = np.zeros_like(precision), np.zeros_like(precision)
        for own in columns:
            to_residuals[:, own] = _residual_map(precision, own, deviations[own])
            own_effect[own, own] = to_residuals[own, own]
        return cls(precision, power(ridge, -0.5), to_residuals, own_effect)

    def project(self, rows: Floats) -> Projection:
        filled = fill_gaps(rows, self.precision)
        return Projection(filled @ self.whitener, filled, filled @ self.to_residuals)

    def links(self) -> Floats:
        """Return the absolute partial correlation of each pair of dimensions."""
        scale = np.sqrt(np.diag(self.precision))
        return np.asarray(np.abs(self.precision) / np.outer(scale, scale))


def nearest_distances(rows: Floats, anchors: Floats) -> Floats:
    """Return each row's distance to the nearest anchor. Neither is whitened, or a thin direction would decide which."""
    anchors = anchors.clip(-CLIP, CLIP)
    halves, squares = np.einsum("ij,ij->i", anchors, anchors)[:, None] / 2, np.empty(len(rows), np.float32)
    for first in range(0, len(rows), ANCHORS):  # so that the products stay in the processor's cache
        some = rows[first : first + ANCHORS].clip(-CLIP, CLIP)
        products = anchors @ some.T
        products -= halves
        squares[first : first + len(some)] = np.einsum("ij,ij->i", some, some) - 2 * products.max(axis=0)
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def fill_gaps(rows: Floats, precision: Floats) -> Floats:
    """Give each gap the value that the rest of its row implies, so that a gap breaks no relation.

    That value minimises row · precision · row. Conjugate gradients solve all the rows' systems at once.
    """
    gaps = np.isnan(rows)
    gappy_rows, gappy_columns = np.flatnonzero(gaps.any(axis=1)), np.flatnonzero(gaps.any(axis=0))
    if not len(gappy_rows):
        return rows
    filled = np.where(gaps, np.float32(0), rows)
    place = np.ix_(gappy_rows, gappy_columns)
    free, pull = gaps[place], precision[:, gappy_columns].astype(np.float32)
    remainder: Floats = -(filled[gappy_rows] @ pull) * free
    direction = remainder
    values: Floats = np.zeros_like(remainder)
    size = _row_dot(remainder, remainder)
    for _ in range(min(FILL_STEPS, int(free.sum(axis=1).max()))):
        pushed = (direction @ pull[gappy_columns]) * free
        step = size / (_row_dot(direction, pushed) + 1e-20)
        values, remainder = values + step * direction, remainder - step * pushed
        size, previous = _row_dot(remainder, remainder), size
        direction = remainder + size / (previous + 1e-20) * direction
    filled[place] += values
    return filled


def _row_dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", a, b)[:, None])


def _covariance(rows: Floats) -> Floats:
    return np.asarray(rows.T @ rows / len(rows))


def _residual_map(precision: Floats, block: slice, deviations: Floats) -> Floats:
    """Return the matrix that maps rows to one column's residual, scaled to be 1-Lipschitz in the whitened rows."""
    if len(deviations) == 1:
        return np.asarray(precision[:, block] / np.sqrt(precision[block, block]))
    covariance = np.linalg.inv(precision[block, block].astype(np.float64))
    widest = np.linalg.eigvalsh(covariance * np.outer(deviations, deviations))[-1]
    return np.asarray(precision[:, block] @ covariance * (deviations / np.sqrt(widest)))
