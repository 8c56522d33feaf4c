"""A numeric column as sorted values: every row, or a signature of weighted buckets with a known error."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from driftmon.columns import Floats, Ints
from driftmon.stats.kernel import sorted_distance

BUCKETS = 4000  # keeps a signature within about 0.0005 standard deviations of its rows


@dataclass(frozen=True)
class Values:
    sorted: Floats  # finite float64, ascending; may be empty
    weights: Floats | None = None  # positive; None is 1 each
    error: float = 0.0  # an upper bound on W1 from the rows that these stand for

    @classmethod
    def of(cls, values: Floats, weights: Floats | None = None) -> Self:
        """Sort a column, leaving out NaN and the infinities."""
        if weights is None:
            ordered = np.sort(values)
            if len(ordered) and not -math.inf < ordered.item(0) <= ordered.item(-1) < math.inf:
                infinity = ordered.dtype.type(np.inf)  # a Python float would convert a whole float32 array
                ordered = ordered[ordered.searchsorted(-infinity, "right") : ordered.searchsorted(infinity)]
            return cls(ordered.astype(np.float64, copy=False))
        kept = np.flatnonzero(np.isfinite(values) & (weights > 0))
        order = kept[np.argsort(values[kept])]
        return cls(values[order].astype(np.float64, copy=False), weights[order])

    @cached_property
    def _cumulative(self) -> Floats:
        return np.concatenate([[0.0], np.cumsum(self.masses)])

    @property
    def masses(self) -> Floats:
        return np.ones(len(self.sorted)) if self.weights is None else self.weights

    @property
    def mass(self) -> float:
        return float(len(self.sorted) if self.weights is None else self._cumulative[-1])

    def cdf(self, points: ArrayLike, side: Literal["left", "right"] = "right") -> Floats:
        """Return the share of the values at or below each point, or with side "left" strictly below it."""
        below = self.sorted.searchsorted(np.asarray(points), side)
        return np.asarray((below if self.weights is None else self._cumulative[below]) / self.mass)

    def quantiles(self, levels: ArrayLike) -> Floats:
        """Return the quantile at each level in [0, 1]. Nothing is interpolated, so ties stay exact."""
        ranks = np.asarray(levels) * self.mass
        found = ranks.astype(np.intp) if self.weights is None else self._cumulative.searchsorted(ranks, "right") - 1
        return np.asarray(self.sorted.take(found, mode="clip"))

    # For a single point, NumPy's overhead is ten times the search, and it hands the interpreter to another thread.
    def share_below(self, point: float) -> float:
        return self._share(bisect_left(self._items, point))

    def share_up_to(self, point: float) -> float:
        return self._share(bisect_right(self._items, point))

    def quantile(self, level: float) -> float:
        rank = level * self.mass
        position = int(rank) if self.weights is None else bisect_right(self._cumulative.data, rank) - 1
        return self._items[min(position, len(self.sorted) - 1)]

    @property
    def _items(self) -> Sequence[float]:
        return self.sorted.data

    def _share(self, count: int) -> float:
        return (count if self.weights is None else self._cumulative.item(count)) / self.mass

    def clip(self, low: float, high: float) -> Self:
        if low <= self.sorted[0] and self.sorted[-1] <= high:
            return self
        return replace(self, sorted=self.sorted.clip(low, high))

    def tails(self, low: float, high: float) -> tuple[Values, Values]:
        """Return what clipping to [low, high] cuts off: the distributions of min(x, low) and of -max(x, high)."""

        def tail(rows: slice, sign: int, fence: float) -> Values:
            values = sign * self.sorted[rows][::sign]
            masses = np.ones(len(values)) if self.weights is None else self.weights[rows][::sign]
            return Values(np.append(values, sign * fence), np.append(masses, max(0.0, self.mass - masses.sum())))

        below, above = self.sorted.searchsorted(low), self.sorted.searchsorted(high, "right")
        return tail(slice(below), 1, low), tail(slice(above, None), -1, high)

    def scaled(self, factor: float) -> Self:
        """Return the same values with their weights multiplied by `factor`."""
        return replace(self, weights=self.masses * factor)

    def distance(self, other: Values, p: float = 1) -> float:
        return sorted_distance(self.sorted, other.sorted, self.weights, other.weights, p)

    def without_repeats(self) -> Values:
        """Replace each run of equal values by one weighted value, if the values are many and few are distinct."""
        glimpse = self.sorted[:: 1 + len(self.sorted) // 1000]
        if len(self.sorted) < 16 * BUCKETS or np.count_nonzero(glimpse[1:] != glimpse[:-1]) > 500:
            return self
        starts = self._run_starts(BUCKETS)
        return self if starts is None else Values(self.sorted[starts], self._bucket_masses(starts), self.error)

    def signature(self, buckets: int = BUCKETS) -> Values:
        """Cut the values into about this many buckets, each kept as its mean and mass. Fewer values stay exact."""
        if len(self.sorted) <= buckets:
            return self
        if (starts := self._run_starts(buckets)) is not None:
            return Values(self.sorted[starts], self._bucket_masses(starts), self.error)
        starts = self._bucket_starts(buckets)
        sizes, masses = np.diff(starts, append=len(self.sorted)), self._bucket_masses(starts)
        shares = (1.0 if self.weights is None else self.weights) / self.mass  # scaled first, so no sum overflows
        means = np.add.reduceat(self.sorted * shares, starts) / (masses / self.mass)
        means = means.clip(self.sorted[starts], self.sorted[starts + sizes - 1])  # a bucket of ties keeps its value
        moved = np.repeat(means, sizes)
        moved -= self.sorted
        moved *= shares
        return Values(means, masses, self.error + float(np.abs(moved, out=moved).sum()))

    def _bucket_masses(self, starts: Ints) -> Floats:
        if self.weights is None:
            return np.diff(starts, append=len(self.sorted)).astype(np.float64)
        return np.asarray(np.add.reduceat(self.weights, starts))

    def _run_starts(self, most: int) -> Ints | None:
        """Return the index at which each distinct value begins, or None if there are more than `most`."""
        changes = self.sorted[1:] != self.sorted[:-1]
        return np.append(0, np.flatnonzero(changes) + 1) if np.count_nonzero(changes) < most else None

    def _bucket_starts(self, buckets: int) -> Ints:
        # Even steps in the bulk, and steps that shrink to single values in the tails, where the gaps are wide.
        tail = np.geomspace(0.1 / len(self.sorted), 0.1, buckets // 6)
        levels = np.concatenate([tail, np.linspace(0, 1, buckets // 2), 1 - tail])
        cuts = self.quantiles(levels)
        first, last = self.sorted.searchsorted(cuts, "left"), self.sorted.searchsorted(cuts, "right")
        # A much repeated value gets a bucket of its own, and no bucket straddles one of the widest gaps.
        spike = last - first > max(1, len(self.sorted) // (4 * buckets))
        starts = np.unique(np.concatenate([[0], first, last[spike]]))
        starts = starts[starts < len(self.sorted)]
        ends = np.append(starts[1:], len(self.sorted))
        low, high = self.sorted[starts] / 2, self.sorted[ends - 1] / 2
        widest = np.argsort((high - low) * ((ends - starts) / len(self.sorted)))[-(buckets // 6) :]
        halves = self.sorted.searchsorted(low[widest] + high[widest], "right")
        return np.unique(np.concatenate([starts, halves[halves < len(self.sorted)]]))


def merge_values(parts: Sequence[Values]) -> Values:
    """Return the values of all the parts together. W1 is convex, so the error is at most the parts' mean error."""
    values = np.concatenate([part.sorted for part in parts])
    if all(part.weights is None for part in parts):
        return Values.of(values)
    merged = Values.of(values, np.concatenate([part.masses for part in parts]))
    return replace(merged, error=sum(part.error * (part.mass / merged.mass) for part in parts if part.mass))
