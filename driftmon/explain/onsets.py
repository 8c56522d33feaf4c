"""When a change began: the moment of a step inside a window, or the window in which a slow trend set off."""

import numpy as np

from driftmon.columns import Floats
from driftmon.explain.changes import Change, Mask
from driftmon.explain.conditions import Condition, NumberColumn

# An onset is rounded to the largest of these seconds that still divides the same rows.
STEPS = (86_400, 3600, 600, 60, 1)
STEP_Z = 4.5  # no rows are held out, so this allows for the number of moments that were tried
LEAST_WINDOWS = 3  # of calm before a trend, and of the trend
TREND_T = 4.0  # the standard errors by which a trend's slope must stand out


def find_onset(change: Change, times: NumberColumn, among: Mask, *, sharp: bool = True) -> float | None:
    """Return how many seconds into the window these rows changed. Return None if they were changed from its start.

    The change may be over before the window is. With `sharp`, one that grew gradually has no onset either.
    """
    found = times.best(change, np.flatnonzero(among), exact=True)
    if not found or (onset := found.condition.low) is None:
        return None
    during, before = among & times.rows(found.condition), among & (times.values < onset)
    if not change.lies_in(during, before, STEP_Z):
        return None
    if sharp:
        first, last = (
            np.quantile(times.values[rows & times.live], at) for rows, at in ((during, 0.25), (before, 0.75))
        )
        near = times.rows(Condition("", low=float(last), high=float(first)))
        counts = [change.count(rows) for rows in (during & near, before & near, during)]
        just_after, just_before, in_all = change.changed(np.column_stack(counts))
        # An even rise through the whole window has about a fifth of its change here.
        if just_after - just_before < 0.35 * in_all:
            return None
    return onset


def since(onset: float | None, times: NumberColumn) -> Mask:
    """Return the rows from the onset on, with those of the reference that came as late in their own windows."""
    return ~(times.values < (-np.inf if onset is None else onset))


def first_of_trend(times: Floats, points: Floats) -> int | None:
    """Return the index of the first window of a trend that leads to the last one. Each window is a row of `points`.

    A line that is level and then rises is fitted by least squares, with the bend at each window in turn. Return None
    if the windows follow no such line, or were already moving when the first of them came.
    """
    if len(times) < 2 * LEAST_WINDOWS:
        return None
    with np.errstate(all="ignore"):  # constant or enormous values fit nothing
        course = points @ np.sign(points[-1] - points[: len(points) // 2].mean(axis=0))
        ramps = (times - times[:-1, None]).clip(0)
        ramps, course = ramps - ramps.mean(axis=1, keepdims=True), course - course.mean()
        fits = np.nan_to_num(ramps @ course / np.linalg.norm(ramps, axis=1) / np.linalg.norm(course), posinf=0)
    first, least = int(fits.argmax()) + 1, TREND_T / np.hypot(TREND_T, np.sqrt(len(times) - 2))  # as a correlation
    return first if LEAST_WINDOWS <= first <= len(times) - LEAST_WINDOWS and fits.max() >= least else None
