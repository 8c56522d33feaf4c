"""Null distributions: what a score would be if nothing had changed. They give p-values and noise floors."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Protocol, Self

import numpy as np

from driftmon.columns import Floats

SEED = 2013  # fixed, so that a retry gives the same result
ONE_SIGMA = NormalDist().cdf(-1)  # the probability of lying more than one standard deviation above the mean
SMALLEST_P = 1e-30
TIE = 1e-6  # scores this close, relatively, are one score reached by different arithmetic


class NullDistribution(Protocol):
    def p_value(self, score: float) -> float:
        """Return the probability of a score at least this large."""

    def critical_value(self, alpha: float) -> float:
        """Return a score that chance reaches with a probability of at most `alpha`."""


@dataclass(frozen=True)
class Simulated:
    """Simulated scores, with an exponential tail fitted to the largest, which is heavier than the true one."""

    draws: Floats  # ascending
    jump: float = 0.0  # the most that one row can move the score: rare rows make a tail that few draws show
    step: float = 0.0  # the score's own granularity, when the draws don't share it
    power: int = 1  # the draws are of the score to this power

    @classmethod
    def of(cls, draws: Floats, jump: float = 0.0, step: float = 0.0, power: int = 1) -> Self:
        return cls(np.sort(draws).astype(np.float64), jump, step, power)

    @cached_property
    def _tail(self) -> tuple[float, float, float]:
        """The score at which the exponential tail starts, the share of draws beyond it, and the tail's scale."""
        count = min(60, len(self.draws) // 4)
        start = float(self.draws[-count - 1])
        scale = float(self.draws[-count:].mean()) - start
        if count < 60:  # too few draws to trust their tail alone
            scale = max(scale, 0.7 * float(self.draws.std()))
        return start, (count + 1) / (len(self.draws) + 1), max(scale, self.jump / 3, 1e-12)

    def p_value(self, score: float) -> float:
        if score <= 0:
            return 1.0
        reached = score**self.power * (1 - TIE) - self.step / 2
        above = len(self.draws) - int(self.draws.searchsorted(reached))
        start, share, scale = self._tail
        if reached <= start:
            return (above + 1) / (len(self.draws) + 1)
        return max(share * math.exp((start - reached) / scale), above / len(self.draws), SMALLEST_P)

    def critical_value(self, alpha: float) -> float:
        start, share, scale = self._tail
        seen = float(self.draws[-max(1, int(alpha * (len(self.draws) + 1)))])
        fitted = start + scale * math.log(share / alpha) if alpha < share else seen
        return float(((max(seen, fitted, 0.0) + self.step / 2) * (1 + 2 * TIE) + 1e-12) ** (1 / self.power))


@dataclass(frozen=True)
class Exact:
    """Every score that chance can give, with its probability."""

    scores: Floats  # ascending
    at_least: Floats  # the chance of each score or a later one

    @classmethod
    def of(cls, scores: Floats, chances: Floats) -> Self:
        order = np.argsort(scores)
        return cls(scores[order], np.cumsum(chances[order][::-1])[::-1])

    def p_value(self, score: float) -> float:
        first = self.scores.searchsorted(score * (1 - TIE) - 1e-12)
        return min(1.0, max(float(self.at_least[first]), SMALLEST_P)) if first < len(self.scores) else SMALLEST_P

    def critical_value(self, alpha: float) -> float:
        likely = np.count_nonzero(self.at_least > alpha)
        return float(self.scores[likely - 1]) * (1 + 2 * TIE) + 2e-12


@dataclass(frozen=True)
class LargestNormal:
    """The largest size among some normal variables, by the union bound."""

    deviation: float
    count: int

    def p_value(self, score: float) -> float:
        return min(1.0, max(self.count * math.erfc(score / self.deviation / math.sqrt(2)), SMALLEST_P))

    def critical_value(self, alpha: float) -> float:
        return -NormalDist().inv_cdf(alpha / self.count / 2) * self.deviation


@dataclass(frozen=True)
class SkewedMean:
    """The rise in a mean, as deviation · z + jump · z² / 6 for a normal z: the Cornish-Fisher expansion."""

    deviation: float
    jump: float

    @classmethod
    def of(cls, moments: list[float], rows: float) -> Self:
        """Build the distribution from the values' first three raw moments and the effective number of rows."""
        mean, square, cube = moments
        variance = max(square - mean**2, 1e-18)
        return cls(math.sqrt(variance / rows), abs(cube - 3 * mean * variance - mean**3) / variance / rows)

    def p_value(self, score: float) -> float:
        z = 2 * score / (self.deviation + math.sqrt(self.deviation**2 + 2 * self.jump * score / 3))
        return max(math.erfc(z / math.sqrt(2)) / 2, SMALLEST_P) if score > 0 else 1.0

    def critical_value(self, alpha: float) -> float:
        z = -NormalDist().inv_cdf(alpha)
        return self.deviation * z + self.jump * z**2 / 6


def difference_rows(n: float, m: float) -> float:
    """Return the size of one sample whose mean is as noisy as the difference of two: 1 / (1/n + 1/m)."""
    return n * m / (n + m)


def hypergeometric(marked: int, drawn: int, others: int) -> tuple[Floats, Floats]:
    """Return how many of the marked rows can fall among those drawn, and the probability of each count.

    Counts too unlikely to matter are left out, so the cost grows with the square root of the rows.
    """
    # scipy.stats.hypergeom agrees, but importing it takes 0.8 s, which would double the time of a small check.
    mean = marked * drawn / (drawn + others)
    reach = 12 * math.sqrt(min(mean, marked - mean, drawn - mean) + 1e-9) + 30
    least, most = max(0, marked - others, int(mean - reach)), min(marked, drawn, int(mean + reach))
    counts = np.arange(least, most + 1, dtype=np.float64)
    before = counts[:-1]
    ratios = (marked - before) * (drawn - before) / ((before + 1) * (others - marked + before + 1))
    logs = np.concatenate([[0.0], np.cumsum(np.log(ratios))])
    chances = np.exp(logs - logs.max())
    return counts, chances / chances.sum()
