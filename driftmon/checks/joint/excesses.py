"""The views that test how far rows lie out: from their nearest neighbour, and from what their other columns imply.

Each tests the rise in the mean excess over a starting point, which is at most the view's W1.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from driftmon.calibration.constants import (
    BROKEN_SHARE,
    LARGEST_EXCESS,
    NEIGHBOUR_TAIL,
    RESIDUAL_MARGIN,
    RESIDUAL_TAIL,
    TAIL_CRITICAL,
    TAIL_WARNING,
)
from driftmon.calibration.evidence import DRIFT, Bounds, FittedTest, TestResult
from driftmon.calibration.variation import Variation, rest_of
from driftmon.checks.joint.crossfit import ProjectedRows
from driftmon.columns import Floats
from driftmon.stats.nulls import SkewedMean, difference_rows

TAIL = Bounds(TAIL_WARNING, TAIL_CRITICAL)

# Gives a row of values for each thing that is tested, with NaN for gaps, and the same had each column been shuffled.
View = Callable[[ProjectedRows], tuple[Floats, Floats | None]]


class Hinge(NamedTuple):
    """Where the excess starts for each row of a view, and whether it lies upwards (1), downwards (-1) or either (0)."""

    starts: Floats
    side: int

    @property
    def bounds(self) -> Bounds:
        return TAIL if self.side else DRIFT

    def beyond(self, values: Floats) -> Floats:
        excesses = np.float32(self.side) * values if self.side else np.abs(values)
        excesses -= self.starts[:, None]
        np.fmax(excesses, 0, out=excesses)
        np.minimum(excesses, LARGEST_EXCESS, out=excesses)
        return np.asarray(excesses)


class _Moments(NamedTuple):
    rows: float  # the independent ones, or 0 where there are too few values
    mean: float
    square: float
    cube: float
    exposure: float


def neighbour_tests(reference: ProjectedRows, windows: Sequence[ProjectedRows]) -> list[FittedTest[ProjectedRows]]:
    """Test the distance to the nearest reference row, which is long off a curved surface or in a new cluster."""
    hinges = Hinge(np.zeros(1, np.float32), 0), _tails(reference.neighbour[None], NEIGHBOUR_TAIL)[0]
    test = _rises(lambda side: (side.neighbour[None], None), hinges, reference, windows)
    return [own for at, hinge in enumerate(hinges) if (own := test(f"neighbour:{hinge.side}", at, 0, (), 0.0))]


def residual_tests(
    reference: ProjectedRows, windows: Sequence[ProjectedRows], least_share: float
) -> list[FittedTest[ProjectedRows]]:
    """Test how far each column lies from what the others imply, in the bulk of the rows and in each tail."""
    fit = reference.fit
    if not fit.columns:
        return []
    usual = reference.residuals
    hinges = Hinge(np.full(len(usual), RESIDUAL_MARGIN, np.float32), 0), *_tails(usual, RESIDUAL_TAIL)
    test = _rises(lambda side: (side.residuals, side.shuffled()), hinges, reference, windows)
    tests = (
        test(f"residual:{own.start}:{hinge.side}", at, row, (fit.owner(own.start),), least_share)
        for row, own in enumerate(fit.columns)
        for at, hinge in enumerate(hinges)
        if hinge.side >= 0 or own.stop - own.start == 1  # a length has no lower tail
    )
    return list(filter(None, tests))


def _tails(values: Floats, share: float) -> tuple[Hinge, Hinge]:
    """Start beyond all but this share of the reference, so that a few far rows count and the rest add no noise."""
    ordered, last = np.sort(values), np.count_nonzero(values == values, axis=1) - 1
    places, rows = np.minimum(((1 - share) * (last + 1)).astype(np.intp), last), np.arange(len(values))
    upper, lower = (np.fmax(own, 2 * RESIDUAL_MARGIN) for own in (ordered[rows, places], -ordered[rows, last - places]))
    return Hinge(upper, 1), Hinge(lower, -1)


def _measure(view: View, hinges: Sequence[Hinge], side: ProjectedRows) -> Floats:
    """Return the `_Moments` of each hinge and row, along the last axis."""
    values, shuffled = view(side)
    counts = np.count_nonzero(values == values, axis=1)
    rows, counts = side.rows * counts * (counts > 1) / values.shape[1], np.maximum(counts, 1)

    def of(hinge: Hinge) -> list[Floats]:
        excesses = hinge.beyond(values)
        squares = excesses * excesses
        moments = (own / counts for own in (excesses.sum(axis=1), squares.sum(axis=1), np.vecdot(squares, excesses)))
        if shuffled is None:
            return [rows, *moments, np.ones(len(rows))]
        # The least threshold is added to both parts of a share, so that none is a share of next to nothing.
        return [rows, *moments, hinge.bounds.warning + hinge.beyond(shuffled).sum(axis=1) / counts]

    return np.array(list(map(of, hinges))).swapaxes(1, 2)


def _rises(
    view: View, hinges: Sequence[Hinge], reference: ProjectedRows, windows: Sequence[ProjectedRows]
) -> Callable[[str, int, int, Sequence[str], float], FittedTest[ProjectedRows] | None]:
    """Measure all of a view's rows at once, and return a function that gives the test of one hinge and row.

    On a wild day every residual is large. So what is learnt is the mean as a share of its value had the column been
    shuffled: that share rises only when the relation weakens.
    """
    measure = lru_cache(maxsize=1)(partial(_measure, view, hinges))
    pooled, past = measure(reference), np.array([measure(window) for window in windows])

    def test(
        name: str, at: int, row: int, columns: Sequence[str], least_share: float
    ) -> FittedTest[ProjectedRows] | None:
        hinge, before = hinges[at], _Moments(*pooled[at, row].tolist())
        if not before.rows:
            return None
        least = hinge.bounds.warning
        usual = (least + before.mean) / before.exposure

        def run(live: ProjectedRows) -> TestResult | None:
            if not (after := _Moments(*measure(live)[at, row].tolist())).rows:
                return None
            weight = after.rows / (before.rows + after.rows)
            moments = [old + weight * (new - old) for old, new in zip(before[1:4], after[1:4], strict=True)]
            null, rise = SkewedMean.of(moments, difference_rows(before.rows, after.rows)), after.mean - before.mean
            expected = usual * (after.exposure - before.exposure)
            return TestResult(
                max(0.0, rise), null, max(0.0, rise), expected=expected, exposure=after.exposure, columns=columns
            )

        variation = Variation()
        if len(past) and len(own := past[past[:, at, row, 0] > 0, at, row]) >= 2:
            rows, means, _, _, exposures = own.T
            variances = max(0, before.square - before.mean**2) * rest_of(means, rows)[1]
            shares = (least + means) / exposures
            variation = Variation(shares - usual, 0 * shares, variances / np.maximum(exposures, before.exposure) ** 2)
        # Shuffling a share of the rows moves that share of the way from the usual value to 1. In the tail of a column
        # that the others mostly explain, that stays an alarm however wild the reference's windows are.
        most = BROKEN_SHARE if columns and hinge.side and usual < 0.5 else math.inf
        return FittedTest(name, run, hinge.bounds, variation, least_share * max(0.0, 1 - usual), most)

    return test
