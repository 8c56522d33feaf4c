"""How far a reference's own windows lie from each other, beyond sampling noise."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np

from driftmon.columns import Floats

MIN_WINDOWS = 5
USUAL_DEVIATIONS = 1.5  # a normal variable strays further than this in about one window in seven


def _nothing() -> Floats:
    return np.empty(0)


@dataclass(frozen=True)
class Variation:
    from_rest: Floats = field(default_factory=_nothing)  # each window's excess against all the others
    from_previous: Floats = field(default_factory=_nothing)  # and against its neighbour, over √2
    noise: Floats | float = 0.0  # what was taken off each of `from_rest`

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([p.from_rest for p in parts]), np.concatenate([p.from_previous for p in parts]))

    @property
    def windows(self) -> int:
        return len(self.from_rest)

    @cached_property
    def usual(self) -> float:
        """The excess that one window in seven reaches: a weekly rhythm counts, and the odd bad day does not."""
        return _largest_but(self.from_rest, self.set_aside) if self.windows >= MIN_WINDOWS else 0.0

    @property
    def set_aside(self) -> int:
        return max(1, self.windows // 7 - 1)

    @cached_property
    def _unrest(self) -> float:
        """The part of the usual excess that comes and goes.

        A trend or a step puts windows far from the rest but near their neighbours. That is a known offset, which needs
        no extrapolating. A bad window spoils two of the steps between neighbours.
        """
        return min(self.usual, max(self.usual / 4, 1.5 * _largest_but(self.from_previous, 2 * self.set_aside)))

    def bound(self, alpha: float) -> float:
        """An upper prediction bound on the next window's excess."""
        if not self.usual:
            return 0.0
        normal = -NormalDist().inv_cdf(alpha / 2)
        student = normal * (1 + (normal**2 + 1) / (1.8 * self.windows))  # a quantile uses 45% of the information
        return self.usual + self._unrest * (min(4, max(1.5, student / USUAL_DEVIATIONS)) - 1)


def excess(scores: Floats, noise: Floats) -> Floats:
    """Real variation and sampling noise add as squares. `noise` is what chance reaches in one window in seven."""
    return np.asarray(np.sqrt(np.maximum(scores**2 - noise**2, 0)))


def rest_of(means: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """For each window, the mean of all the others, and the variance of the gap to it for a unit-variance row."""
    others = rows.sum() - rows
    return ((rows @ means) - (means.T * rows).T) / others.reshape(-1, *[1] * (means.ndim - 1)), 1 / rows + 1 / others


def share_variation(shares: Floats, rows: Floats, widths: Floats, *, cumulative: bool) -> Variation:
    """For a score of the form Σ width · |gap in share|. `shares` has a row for each window, in time order."""
    if len(rows) < 2:
        return Variation()
    overall = rows @ shares / rows.sum()
    rarer = np.minimum(overall, 1 - overall).clip(0)

    def noise_of(variances: Floats) -> Floats:
        deviations = np.sqrt(np.outer(variances, rarer * (1 - rarer))) * widths
        mean = np.minimum(0.8 * deviations, 2 * rarer * widths).sum(axis=1)
        # The gaps of a CDF rise and fall together, and those of labels nearly independently.
        return np.asarray(1.45 * mean if cumulative else mean + 0.7 * np.sqrt((deviations**2).sum(axis=1)))

    rest, variances = rest_of(shares, rows)
    steps = excess(np.abs(np.diff(shares, axis=0)) @ widths, noise_of(1 / rows[1:] + 1 / rows[:-1]))
    noise = noise_of(variances)
    return Variation(excess(np.abs(shares - rest) @ widths, noise), steps / np.sqrt(2), noise)


def signed_variation(changes: Floats, deviations: Floats, direction: int = 0) -> Variation:
    """For a signed change of known sampling deviation. A direction of 1 or -1 learns mostly from changes that way."""
    noise = USUAL_DEVIATIONS * deviations
    # One window in seven passes 1.07 deviations on a given side, against 1.5 on either.
    weights = np.where(changes * direction > 0, 1.4, 0.4) if direction else 1.0
    steps = excess(np.diff(changes), np.hypot(noise[1:], noise[:-1]))
    return Variation(excess(changes * weights, noise), steps / np.sqrt(2), noise)


def _largest_but(values: Floats, set_aside: int) -> float:
    return float(np.sort(values)[max(0, len(values) - 1 - set_aside)])


def prediction_bound(past: "Sequence[float] | Floats", alpha: float) -> float:
    """Return a value that the next window exceeds with probability `alpha`, or 0 if there are too few to tell."""
    if len(past) < MIN_WINDOWS - 1:
        return 0.0
    ordered = np.sort(past)
    centre, degrees = float(np.median(ordered)), min(10, len(past) - 1)
    rises = np.maximum(ordered[: len(past) - len(past) // 14] - centre, 0)
    z = -NormalDist().inv_cdf(alpha)
    t = np.sqrt(degrees * np.expm1(z**2 * (degrees - 1.5) / (degrees - 1) ** 2))
    return centre + float(t * np.sqrt(2 * np.mean(rises**2)))
