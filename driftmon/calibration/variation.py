"""How far a reference's own windows lie from each other, beyond what sampling noise explains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np

from driftmon.calibration.bounds import median, upper_bound
from driftmon.calibration.constants import MIN_WINDOWS
from driftmon.columns import Floats

# Of the absolute value of a standard normal variable.
_ABSOLUTE_MEAN, _ABSOLUTE_VARIANCE = math.sqrt(2 / math.pi), 1 - 2 / math.pi


def _nothing() -> Floats:
    return np.empty(0)


@dataclass(frozen=True)
class Variation:
    """Each window's score against all the others, with the mean and variance that chance alone would give it."""

    scores: Floats = field(default_factory=_nothing)
    null_means: Floats = field(default_factory=_nothing)
    null_variances: Floats = field(default_factory=_nothing)

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        return cls(
            *(
                np.concatenate(own)
                for own in zip(*((p.scores, p.null_means, p.null_variances) for p in parts), strict=True)
            )
        )

    @property
    def windows(self) -> int:
        return len(self.scores)

    @property
    def typical(self) -> float:
        """The effect of the median window."""
        return self._effect(median(self.scores.tolist())) if self.windows >= MIN_WINDOWS else 0.0

    @cached_property
    def largest(self) -> float:
        return max([0.0, *self.scores.tolist()])

    def bound(self, alpha: float) -> float:
        """Return the score that a sound window of endless rows would pass with probability `alpha`.

        That is a prediction bound of the reference's windows with sampling noise taken out, or 0 if they are too few.
        """
        if self.windows < MIN_WINDOWS:
            return 0.0
        if alpha not in self._bounds:
            score = upper_bound(self.scores.tolist(), self.null_variances.tolist(), 0.0, alpha, trusted=True)
            self._bounds[alpha] = self._effect(score)
        return self._bounds[alpha]

    @cached_property
    def _bounds(self) -> dict[float, float]:
        return {}

    @cached_property
    def _noise(self) -> float:
        return median(self.null_means.tolist())

    def _effect(self, score: float) -> float:
        """Take sampling noise out of a score. A window's effect and its noise add as squares."""
        return math.sqrt(max(max(score, 0.0) ** 2 - self._noise**2, 0.0))


def prediction_bound(past: Sequence[float] | Floats, deviation: float, alpha: float, trusted: Any = False) -> float:
    """Return a value that the next of these exceeds with probability `alpha`, or 0 if they are too few to tell.

    `deviation` is that of each value's sampling noise. Outliers are left out, unless they are `trusted`.
    """
    if len(past) < MIN_WINDOWS - 1:
        return 0.0
    return upper_bound(list(map(float, past)), repeat(deviation**2), deviation**2, alpha, trusted=trusted)


def rest_of(means: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """Return, for each window, the mean of all the others, and the variance of the gap to it for rows of variance 1."""
    others = rows.sum() - rows
    return ((rows @ means) - (means.T * rows).T) / others.reshape(-1, *[1] * (means.ndim - 1)), 1 / rows + 1 / others


def share_variation(shares: Floats, rows: Floats, widths: Floats, *, cumulative: bool) -> Variation:
    """Return the variation of a score of the form Σ width · |gap in share|. `shares` has a row for each window."""
    if len(rows) < 2:
        return Variation()
    overall = rows @ shares / rows.sum()
    rarer = np.minimum(overall, 1 - overall).clip(0)
    rest, variances = rest_of(shares, rows)
    deviations = np.sqrt(np.outer(variances, rarer * (1 - rarer))) * widths
    expected = np.minimum(np.outer(1 / variances, rarer), 1)  # under one row, the gap is that of a Poisson count
    means = np.minimum(_ABSOLUTE_MEAN * deviations, 2 * rarer * widths * np.exp(-expected)).sum(axis=1)
    # The gaps of a CDF rise and fall together, and those of labels nearly independently.
    spread = deviations.sum(axis=1) ** 2 if cumulative else np.square(deviations).sum(axis=1)
    return Variation(np.abs(shares - rest) @ widths, means, _ABSOLUTE_VARIANCE * spread)
