"""The one model of how a statistic varies between windows: sampling noise plus a heavy-tailed window effect.

A window's value is the usual one, plus a normal sampling error whose variance is known, plus an effect of the window
that follows Student's t. Only the upper side is modelled, so to bound a fall, negate the values.
"""

from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from driftmon.calibration.constants import SOUND_SHARE, TAIL_DEGREES
from driftmon.columns import Floats

_NORMAL = NormalDist()


def upper_bound(
    past: Floats,
    variances: ArrayLike,
    variance: ArrayLike,
    alpha: float,
    least: ArrayLike = 0.0,
    trusted: ArrayLike = False,
) -> Floats:
    """Return the value that the next window passes with probability `alpha`, for each row of `past`.

    `past` has one column for each earlier window, with NaN where it has no value. `variances` are those values'
    sampling variances, and `variance` is the next window's. The bound is

        median + max(least, sqrt((t * tau)² + z² * (variance + mean(variances) / windows)))

    where tau² is the variance above the median less the sampling variance, and t and z are the upper `alpha` quantiles
    of Student's t and the normal distribution.

    Windows that are not `trusted` may hold faults. They are admitted from the lowest up (a forward search). Once three
    quarters are in, the first that passes the bound of those before it is left out, with all above it.

    >>> steady = np.array([5.0, 5.0, 90.0, 5.0, 5.0, 5.0, 5.0, 5.0])
    >>> float(upper_bound(steady, 0.0, 0.0, 0.001, least=1.0))
    6.0
    """
    shape, past = past.shape[:-1], past.reshape(-1, past.shape[-1])
    rows, taken, z = np.arange(len(past)), np.arange(1, past.shape[1] + 1), -_NORMAL.inv_cdf(alpha)
    centre, known = median(past), past == past
    count, vouched = known.sum(1), known & np.asarray(trusted, bool)
    rises = np.maximum(past - centre[:, None], 0)
    order = rows[:, None], np.where(vouched, -1, rises).argsort(kind="stable")
    rises, noise = rises[order], np.where(known, variances, 0.0)[order]

    effects = _squared_quantiles(z, len(taken)) * np.maximum((2 * rises**2 - noise).cumsum(1) / taken, 0)
    last, floor = taken >= count[:, None], np.asarray(least, float)
    passed = rises[:, 1:] > np.maximum(floor[..., None], np.sqrt(effects[:, :-1] + z**2 * noise[:, 1:]))
    last[:, :-1] |= passed & (taken[:-1] >= np.maximum(SOUND_SHARE * count, vouched.sum(1))[:, None])
    sampling = z**2 * (np.asarray(variance, float) + noise.sum(1) / np.maximum(count, 1) ** 2)
    return np.asarray(centre + np.maximum(floor, np.sqrt(effects[rows, last.argmax(1)] + sampling))).reshape(shape)


@lru_cache(maxsize=256)  # most checks of a window have the same
def _squared_quantiles(z: float, windows: int) -> Floats:
    """Return the square of Student's quantile, for a bound from each number of windows up to this one."""
    return student_quantile(z, np.arange(windows).clip(3, TAIL_DEGREES)) ** 2


def median(values: Floats) -> Floats:
    """Return the median along the last axis, leaving out NaN. Unlike np.nanmedian, it is quick and never warns."""
    ordered = np.sort(values.reshape(-1, values.shape[-1]))
    rows, count = np.arange(len(ordered)), (ordered == ordered).sum(1)
    return np.asarray(ordered[rows, (count - 1) // 2] / 2 + ordered[rows, count // 2] / 2).reshape(values.shape[:-1])


def student_quantile(z: float, degrees: ArrayLike) -> Floats:
    """Approximate the quantile of Student's t that has the same tail probability as the normal quantile `z`."""
    freedom = np.asarray(degrees, float)
    return np.asarray(np.sqrt(freedom * np.expm1(z**2 * (freedom - 1.5) / (freedom - 1) ** 2)))
