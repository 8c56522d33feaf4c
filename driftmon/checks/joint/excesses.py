"""The views that test how far rows lie out: from their nearest neighbour, and from what their other columns imply.

Each tests the rise in the mean excess over a starting point, which is at most the view's W1.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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
from driftmon.calibration.variation import Variation
from driftmon.checks.joint.crossfit import ProjectedRows
from driftmon.columns import Floats, Ints
from driftmon.stats.nulls import SkewedMean, difference_rows

TAIL = Bounds(TAIL_WARNING, TAIL_CRITICAL)
CACHED_VALUES = 100_000  # are worked on at a time, so that they stay in the processor's cache

# Gives a row of values for each thing that is tested, with NaN for gaps, and the same had each column been shuffled
# within groups of these sizes.
View = Callable[[ProjectedRows, Ints], tuple[Floats, Floats | None]]


class Hinge(NamedTuple):
    """Where the excess starts for each row of a view, and whether it lies upwards (1), downwards (-1) or either (0)."""

    starts: Floats
    side: int

    @property
    def bounds(self) -> Bounds:
        return TAIL if self.side else DRIFT

    def beyond(self, values: Floats, rows: slice) -> Floats:
        """Return the excesses of these rows of the view."""
        excesses = np.float32(self.side) * values if self.side else np.abs(values)
        excesses -= self.starts[rows, None]
        return np.asarray(excesses.clip(0, LARGEST_EXCESS, out=excesses))


class _Moments(NamedTuple):
    rows: float  # the independent ones, or 0 where there are too few values
    mean: float
    square: float
    cube: float
    exposure: float


def neighbour_tests(reference: ProjectedRows, windows: Sequence[ProjectedRows]) -> list[FittedTest[ProjectedRows]]:
    """Test the distance to the nearest reference row, which is long off a curved surface or in a new cluster."""
    hinges = Hinge(np.zeros(1, np.float32), 0), _tails(reference.neighbour[None], NEIGHBOUR_TAIL)[0]
    test = _rises(lambda side, _: (side.neighbour[None], None), hinges, reference, windows)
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
    test = _rises(lambda side, sizes: (side.residuals, side.shuffled(sizes)), hinges, reference, windows)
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


def _measure(view: View, hinges: Sequence[Hinge], groups: Sequence[ProjectedRows]) -> Floats:
    """Return the `_Moments` of each group of one side's rows, hinge and row of the view, in that order of axes."""
    positions = [own.positions for own in groups]
    sizes = np.array(list(map(len, positions)))
    values, shuffled = view(groups[0] if len(groups) == 1 else groups[0].take(np.concatenate(positions), 0), sizes)
    sums = partial(np.add.reduceat, indices=np.cumsum(sizes) - sizes, axis=1)
    found, step = np.ones((len(hinges), 5, len(values), len(groups))), 1 + CACHED_VALUES // values.shape[1]
    for rows in (slice(first, first + step) for first in range(0, len(values), step)):
        gaps = np.isnan(values[rows])
        counts = sizes - sums(gaps, dtype=np.intp) if gaps.any() else sizes
        # A gap counts as 0, which is under every start.
        known, moved = _without(gaps, values[rows]), None if shuffled is None else _without(gaps, shuffled[rows])
        found[:, 0, rows] = np.array([own.rows for own in groups]) * counts * (counts > 1) / sizes
        for hinge, own in zip(hinges, found[:, 1:, rows], strict=True):
            excesses = hinge.beyond(known, rows)
            squares = excesses * excesses
            own[:3] = np.array([sums(excesses), sums(squares), sums(squares * excesses)]) / np.maximum(counts, 1)
            if moved is not None:
                # The least threshold is added to both parts of a share, so that none is a share of next to nothing.
                own[3] = hinge.bounds.warning + sums(hinge.beyond(moved, rows)) / np.maximum(counts, 1)
    return found.transpose(3, 0, 2, 1)


def _without(gaps: NDArray[np.bool_], values: Floats) -> Floats:
    return np.where(gaps, np.float32(0), values) if gaps.any() else values


def _variations(hinges: Sequence[Hinge], pooled: Floats, past: Floats) -> Floats:
    """Return each window's share less the usual one, and that share's variance, for every hinge and row at once."""
    least = np.array([[hinge.bounds.warning] for hinge in hinges])
    (_, mean, square, _, exposure), (rows, means, _, _, exposures) = (np.moveaxis(own, -1, 0) for own in (pooled, past))
    with np.errstate(divide="ignore", invalid="ignore"):  # a window without values is left out later
        variances: Floats = np.maximum(square - mean**2, 0) * (1 / rows + 1 / (rows.sum(axis=0) - rows))
    rises: Floats = (least + means) / exposures - (least + mean) / exposure
    return np.array([rises, variances / np.maximum(exposures, exposure) ** 2])


def _rises(
    view: View, hinges: Sequence[Hinge], reference: ProjectedRows, windows: Sequence[ProjectedRows]
) -> Callable[[str, int, int, Sequence[str], float], FittedTest[ProjectedRows] | None]:
    """Measure all of a view's rows at once, and return a function that gives the test of one hinge and row.

    On a wild day every residual is large. So what is learnt is the mean as a share of its value had the column been
    shuffled: that share rises only when the relation weakens.
    """
    measure = lru_cache(maxsize=1)(lambda side: _measure(view, hinges, [side])[0])
    pooled = measure(reference)
    past = _measure(view, hinges, windows) if windows else np.empty((0, *pooled.shape))
    variations, filled = _variations(hinges, pooled, past), past[..., 0] > 0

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

        rises, variances = variations[:, filled[:, at, row], at, row]
        variation = Variation(rises, 0 * rises, variances) if len(rises) >= 2 else Variation()
        # Shuffling a share of the rows moves that share of the way from the usual value to 1. In the tail of a column
        # that the others mostly explain, that stays an alarm however wild the reference's windows are.
        most = BROKEN_SHARE if columns and hinge.side and usual < 0.5 else math.inf
        return FittedTest(name, run, hinge.bounds, variation, least_share * max(0.0, 1 - usual), most)

    return test
