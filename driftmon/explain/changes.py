"""How one column changed, in a form that can be counted in any set of rows.

The reference's sampled rows and the window's are laid end to end. The column's values are put in bins, and a bin is
marked as *gained* if the window has too many rows in it, or as *lost* if those rows may have come from it. A set of
rows has changed when more of its marked rows lie in gained bins than the reference's rows of the same set do. So a
slice that always had unusual values is not blamed for them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from driftmon.columns import Floats, Ints, Labels, Numbers

Mask = NDArray[np.bool_]

GAINED, LOST, NEITHER = 0, 1, 4  # a row of the reference adds 2 to the first two
MOST_LABELS = 60  # with a bin of their own
LEAST_RATE = 0.01  # below this, the reference's rate of gained rows is too noisy to take a logarithm of
PRIOR_ROWS = 2  # how far that rate is drawn towards the whole reference's, which serves for a label that is new
_TAIL = np.array([0, 0.001, 0.005, 0.01, 0.02])
_LEVELS = np.concatenate([_TAIL, np.arange(1, 25) / 25, 1 - _TAIL])


@dataclass(frozen=True)
class Binned:
    """A column's rows from both sides, each in a bin. Bin 0 holds the empty values."""

    bins: Ints
    live: Mask
    zero: int = 0  # the bin of the number 0, if it has one of its own

    @classmethod
    def of(cls, column: Numbers | Labels, live: Mask, *, only_empty: bool) -> Self:
        if isinstance(column, Labels):
            return cls((column.codes >= 0).astype(np.intp) if only_empty else _label_bins(column, live), live)
        known = np.isfinite(column.values)
        sides = [own for side in (live, ~live) if len(own := np.sort(column.values[known & side]))]
        if only_empty or not sides:
            return cls(known.astype(np.intp), live)
        quantiles = [own[(_LEVELS * (len(own) - 1)).astype(np.intp)] for own in sides]
        pairs = zip(sides, quantiles, strict=True)
        # A value that many rows share gets a bin of its own, and so does all that lies above either side's largest.
        shared = [q[own.searchsorted(q, "right") - own.searchsorted(q) > 1 + len(own) / 200] for own, q in pairs]
        ends = np.concatenate([*shared, [own[-1] for own in sides]])
        edges = np.unique(np.concatenate([*quantiles, np.nextafter(ends, np.finfo(float).max)]))
        bins = np.where(known, edges.searchsorted(column.values, "right") + 1, 0)
        return cls(bins, live, int(edges.searchsorted(0, "right")) + 1 if 0 in ends else 0)

    def shares(self, rows: Mask) -> tuple[Floats, Floats, int, int]:
        """Return each bin's share of these rows in the window and in the reference, and each side's number of rows."""
        size = int(self.bins.max()) + 1
        now, before, whole = (
            np.bincount(self.bins[own], minlength=size) for own in (rows & self.live, rows & ~self.live, ~self.live)
        )
        n, m = int(now.sum()), int(before.sum())
        return now / max(n, 1), (before + PRIOR_ROWS * whole / whole.sum()) / (m + PRIOR_ROWS), n, m

    def distance(self, rows: Mask) -> float:
        """Return the total variation distance between the two sides in these rows, less its sampling noise."""
        now, before, n, m = self.shares(rows)
        spread = 1 / max(n, 1) + 1 / (m or len(self.live))
        noise = np.sqrt(before * (1 - before) * spread)
        # In few rows, noise hides the difference in every bin, but not that of the cumulative shares.
        cumulative = np.abs(np.cumsum(now - before)).max() - np.sqrt(spread)
        return float(max((now - before - noise).clip(0).sum(), cumulative))

    def change(self, rows: Mask, ratio: float) -> Change:
        """Mark as gained the bins whose share of these rows has clearly grown, by `ratio` at least."""
        now, before, n, m = self.shares(rows)
        pooled = (n * now + m * before) / max(1, n + m)
        noise = np.sqrt(pooled * (1 - pooled) * (1 / max(n, 1) + 1 / max(m, 1)))
        return self._marked((now > ratio * before) & (now - before > 2.5 * noise), now, before)

    def change_in(self, inside: Mask, outside: Mask) -> Change:
        """Mark the bins again, now that the changed rows are roughly known. What grew everywhere is not their gain."""
        now, before, n, _ = self.shares(inside)
        usual = np.maximum(before, self.shares(outside)[0])
        return self._marked(now - usual > np.minimum(usual, 2.5 * np.sqrt(usual / max(n, 1))), now, before)

    def _marked(self, gained: Mask, now: Floats, before: Floats) -> Change:
        marks = np.where(gained, GAINED, LOST)
        # Arithmetic leaves empty values alone, and scaling leaves zeros, so those rows cannot show such a fault.
        kept = [own for own in {0, self.zero} if not gained[own] and now[own] > 0.7 * before[own]]
        others = np.setdiff1d(np.flatnonzero(~gained), kept)
        if now[others].sum() < 0.5 * before[others].sum():
            marks[kept] = NEITHER
        return Change(self, np.minimum(marks[self.bins] + 2 * ~self.live, NEITHER))


@dataclass(frozen=True)
class Change:
    """Each row's mark. Counts of marks come in fours: the window's gained and lost rows, and then the reference's."""

    column: Binned
    marks: Ints

    def count(self, rows: Mask) -> Floats:
        return np.bincount(self.marks[rows], minlength=5)[:4].astype(np.float64)

    def count_by(self, cells: Ints, size: int, rows: Ints) -> Floats:
        """Count these rows in each of `size` cells, given the cell of each. The counts of one cell form a column."""
        return np.bincount(self.marks[rows] * size + cells, minlength=5 * size).reshape(5, size)[:4].astype(np.float64)

    @cached_property
    def _usual(self) -> float:
        _, _, gained, lost = np.bincount(self.marks, minlength=5)[:4]
        return float(gained / max(1, int(gained + lost)))

    def _rates(self, counts: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the window's marked rows, the share of them that is gained, and that share in the reference."""
        rows = counts[0] + counts[1]
        before = (counts[2] + PRIOR_ROWS * self._usual) / (counts[2] + counts[3] + PRIOR_ROWS)
        return rows, counts[0] / np.maximum(rows, 1), np.minimum(before, 1 - LEAST_RATE)

    def strength(self, counts: Floats) -> Floats:
        """Return a binomial scan statistic: the log likelihood ratio that more rows are gained than before."""
        _, now, before = self._rates(counts)
        before = np.maximum(before, LEAST_RATE)
        now = np.maximum(now, before)
        now = np.minimum(now, 1 - 1e-12)
        return np.asarray(counts[0] * np.log(now / before) + counts[1] * np.log((1 - now) / (1 - before)))

    def changed(self, counts: Floats) -> Floats:
        """Return the share of the rows that could have changed which did."""
        _, now, before = self._rates(counts)
        return np.asarray((now - before) / (1 - before))

    def differs(self, inside: Mask, outside: Mask, *, ratio: float, z: float) -> bool:
        """Say whether the rows outside changed at most `ratio` times as much, and `z` standard errors less."""
        counts = np.column_stack([self.count(inside), self.count(outside)])
        rows, _, before = self._rates(counts)
        if not rows.all():
            return False
        changed, earlier = self.changed(counts), counts[2] + counts[3] + PRIOR_ROWS
        pooled = float(np.clip(changed @ rows / rows.sum(), 0, 1))
        rate = before + pooled * (1 - before)  # of gained rows, if both sets had changed alike
        variance = (rate * (1 - rate) / rows + (1 - pooled) ** 2 * before * (1 - before) / earlier) / (1 - before) ** 2
        apart = changed[0] - max(changed[1], 0)
        return bool(changed[1] <= ratio * changed[0] and apart > z * np.sqrt(variance.sum()))

    def lies_in(self, inside: Mask, outside: Mask, z: float) -> bool:
        """Say whether the change lies in the rows `inside`, and those `outside` are much as they were."""
        counts = np.column_stack([self.count(inside), self.count(outside)])
        within, beyond = self.changed(counts) * (counts[0] + counts[1])
        # Most rows may have drifted a little besides. But to say that only a few did not change takes more.
        allowed = 0.6 if inside.sum() < outside.sum() else 0.35
        # Values that are wholly new inside and unseen outside settle it, however far the rest has drifted.
        (now, elsewhere), usual = self.changed(counts), self._rates(counts)[2][0]
        plain = now >= 0.9 and max(elsewhere, usual) <= 0.02 and inside.sum() < 2 * outside.sum()
        return bool(
            self.differs(inside, outside, ratio=0.25, z=z)
            and within >= 1.5 * beyond
            # The marks were chosen for the rows inside, and might miss how the others changed.
            and (plain or self.column.distance(outside) < allowed * self.column.distance(inside))
        )


def _label_bins(column: Labels, live: Mask) -> Ints:
    """Give a bin to each label that moved most. Of the rest, one holds those that the reference has and one the new."""
    now, before = (np.bincount(column.codes[side] + 1, minlength=len(column.names) + 1) for side in (live, ~live))
    moved = np.abs(now / now.sum() - before / before.sum()) * (np.maximum(now, before) >= 5)
    own = np.argsort(-moved, kind="stable")[: min(MOST_LABELS, np.count_nonzero(moved))]
    bins = np.where(before > 0, 1, 2)
    bins[own] = 3 + np.arange(len(own))
    bins[0] = 0
    return bins[column.codes + 1]
