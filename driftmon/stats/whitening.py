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
    neighbour: Floats  # (n,): the distance to the nearest anchor


@dataclass(frozen=True)
class Whitening:
    """A ridge-regularised whitening, with the regression of each column on the others, fitted on reference rows."""

    precision: Floats
    whitener: Floats
    anchors: Floats  # reference rows, not whitened, so that no thin direction decides which is the nearest
    to_residuals: Floats
    own_effect: Floats  # the part of `to_residuals` from each column to its own residual

    @classmethod
    def fit(cls, rows: Floats, anchors: Floats, blocks: Sequence[slice], deviations: Floats) -> Self:
        """Fit on standardised rows with NaN for gaps. Each block is one column's dimensions, of these deviations."""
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
        for block in blocks:
            to_residuals[:, block] = _residual_map(precision, block, deviations[block])
            own_effect[block, block] = to_residuals[block, block]
        clipped = fill_gaps(anchors, precision).clip(-CLIP, CLIP)
        return cls(precision, power(ridge, -0.5), clipped, to_residuals, own_effect)

    def project(self, rows: Floats) -> Projection:
        filled = fill_gaps(rows, self.precision)
        clipped = filled.clip(-CLIP, CLIP)
        products = self.anchors @ clipped.T
        products -= np.square(self.anchors).sum(axis=1, keepdims=True) / 2
        nearness = products.max(axis=0)
        neighbour = np.sqrt(np.maximum(np.einsum("ij,ij->i", clipped, clipped) - 2 * nearness, 0))
        return Projection(filled @ self.whitener, filled, filled @ self.to_residuals, neighbour)

    def links(self) -> Floats:
        """Return the absolute partial correlation of each pair of dimensions."""
        scale = np.sqrt(np.diag(self.precision))
        return np.asarray(np.abs(self.precision) / np.outer(scale, scale))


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
