"""Conditions on one column, and finding the one whose rows have changed most: a set of labels, or a range."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from driftmon.columns import Floats, Ints, Labels
from driftmon.explain.changes import Change, Mask
from driftmon.summaries.anonymous import SHARED_ROWS

CELLS = 40  # a range is first looked for among this many quantiles, and then exactly
MOST_LABELS = 8  # in one condition


@dataclass(frozen=True)
class Condition:
    """A column has one of some labels, or lies in a range. Bounds are inclusive, and an empty value never passes."""

    column: str
    labels: tuple[str, ...] = ()
    low: float | None = None
    high: float | None = None

    def of_labels(self, column: Labels) -> Mask:
        return np.array([*(name in self.labels for name in column.names), False])[column.codes]

    def of_numbers(self, values: Floats) -> Mask:
        values = values.astype(np.float64, copy=False)
        low, high = -np.inf if self.low is None else self.low, np.inf if self.high is None else self.high
        return np.isfinite(values) & (values >= low) & (values <= high)


@dataclass(frozen=True)
class Found:
    condition: Condition
    strength: float  # of the change in its rows, less `cost`
    cost: float  # the logarithm of the number of conditions like it, which is about what chance alone would score


@dataclass(frozen=True)
class LabelColumn:
    name: str
    column: Labels
    live: Mask

    @cached_property
    def _common(self) -> tuple[Sequence[str], Ints]:
        """The labels that may be named, and each row's index among them. All other rows get the next index."""
        counts = np.bincount(self.column.codes[self.live] + 1, minlength=len(self.column.names) + 1)[1:]
        common = np.flatnonzero(counts >= SHARED_ROWS)
        index = np.full(len(counts) + 1, len(common))
        index[common] = np.arange(len(common))
        return [self.column.names[at] for at in common.tolist()], index[self.column.codes]

    def rows(self, condition: Condition) -> Mask:
        names, cells = self._common
        return condition.of_labels(Labels(cells, names))

    def plainest(self, condition: Condition) -> Condition:
        return condition

    def best(self, change: Change, rows: Ints, *, exact: bool = False) -> Found | None:
        names, cells = self._common
        if not names:
            return None
        counts = change.count_by(cells[rows], len(names) + 1, rows)[:, :-1]
        each = math.log(len(names)) + 2
        # The best set is among those that take the labels in order of how much they changed.
        worthy = change.strength(counts) > each
        order = np.argsort(-np.where(worthy, change.changed(counts), -1), kind="stable")[: worthy.sum()][:MOST_LABELS]
        if not len(order):
            return None
        costs = each * np.arange(1, len(order) + 1)
        strengths = change.strength(counts[:, order].cumsum(axis=1)) - costs
        last = int(strengths.argmax())
        labels = tuple(sorted(names[at] for at in order[: last + 1]))
        return Found(Condition(self.name, labels), strengths[last], costs[last])


@dataclass(frozen=True)
class NumberColumn:
    name: str
    values: Floats
    live: Mask
    steps: Sequence[float] = ()  # the multiples that bounds are rounded to, largest first; by default powers of ten

    @cached_property
    def _cells(self) -> tuple[Floats, Ints]:
        """The least value of each cell, and each row's cell. Empty values get the one after the last."""
        known = np.isfinite(self.values)
        ordered = np.sort(self.values[known & self.live])
        edges = np.unique(ordered[:: 1 + len(ordered) // CELLS])
        cells = (edges[1:, None] <= self.values).sum(axis=0, dtype=np.uint8)  # with few edges, quicker than a search
        return edges, np.where(known, cells, np.uint8(len(edges)))

    def rows(self, condition: Condition) -> Mask:
        return condition.of_numbers(self.values)

    def plainest(self, condition: Condition) -> Condition:
        """Spell a range that holds a single value as that value."""
        inside = self.values[self.rows(condition)]
        return (
            Condition(self.name, low=float(inside[0]), high=float(inside[0]))
            if inside.min() == inside.max()
            else condition
        )

    def best(self, change: Change, rows: Ints, *, exact: bool = False) -> Found | None:
        edges, cells = self._cells
        if len(edges) < 2:
            return None
        below = _running(change.count_by(cells[rows], len(edges) + 1, rows)[:, :-1])
        starts, ends = _ranges(len(edges))
        costs = (math.log(len(edges)) + 2) * ((starts > 0).astype(int) + (ends < len(edges)))
        strengths = change.strength(below[:, ends] - below[:, starts]) - costs
        at = int(strengths.argmax())
        if not costs[at]:
            return None
        low = float(edges[starts[at]]) if starts[at] else None
        high = math.nextafter(float(edges[ends[at]]), -math.inf) if ends[at] < len(edges) else None
        found = Found(Condition(self.name, low=low, high=high), strengths[at], costs[at])
        return self._exact(change, rows, found) if exact else found

    def _exact(self, change: Change, rows: Ints, rough: Found) -> Found | None:
        """Move each bound to the best gap between two of the window's values, and round it within that gap."""
        rows = rows[np.isfinite(self.values[rows])]
        values, live = self.values[rows], self.live[rows]
        distinct = np.unique(values[live])
        below = _running(change.count_by(distinct[1:].searchsorted(values, "right"), len(distinct), rows))
        high, size = rough.condition.high, len(distinct)
        end = size if high is None else max(1, int(distinct.searchsorted(high, "right")))
        for _ in range(2):
            start = int(change.strength(below[:, end, None] - below[:, :end]).argmax())
            strengths = change.strength(below[:, start + 1 :] - below[:, start, None])
            end = size - int(strengths[::-1].argmax())
        if not start and end == size:
            return None
        low = self._between(distinct.item(start - 1), distinct.item(start)) if start else None
        high = self._between(distinct.item(end), distinct.item(end - 1)) if end < size else None
        return Found(Condition(self.name, low=low, high=high), float(strengths.max()) - rough.cost, rough.cost)

    def _between(self, outside: float, inside: float) -> float:
        """Return the roundest number that keeps one value in a range and its neighbour out."""
        middle, gap = float(outside / 2 + inside / 2), abs(float(outside / 2 - inside / 2))
        digits = -math.floor(math.log10(gap)) if gap else 0
        tried: Iterable[float] = (
            (step * round(near / step) for step in self.steps for near in (middle, inside))
            if self.steps
            else (round(near, digits + more) for more in range(-2, 3) for near in (middle, float(inside)))
        )
        between = (own for own in tried if min(outside, inside) <= own <= max(outside, inside) and own != outside)
        return float(next(between, inside)) + 0.0


def _running(counts: Floats) -> Floats:
    return np.concatenate([np.zeros((len(counts), 1)), counts.cumsum(axis=1)], axis=1)


@cache
def _ranges(cells: int) -> tuple[Ints, ...]:
    return np.triu_indices(cells + 1, 1)
