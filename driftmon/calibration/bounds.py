"""The one model of how a statistic varies between windows: sampling noise plus a heavy-tailed window effect.

A window's value is the usual one, plus a normal sampling error whose variance is known, plus an effect of the window
that follows Student's t. Only the upper side is modelled, so to bound a fall, negate the values.
"""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from driftmon.calibration.constants import SOUND_SHARE, TAIL_DEGREES
from driftmon.columns import Floats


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
    centre, known = median(past)[..., None], np.isfinite(past)
    count, vouched = known.sum(-1, keepdims=True), known & np.asarray(trusted, bool)
    rises = np.maximum(past - centre, 0)
    order = np.argsort(np.where(vouched, -1, rises), axis=-1, kind="stable")
    rises = np.take_along_axis(rises, order, -1)
    noise = np.take_along_axis(np.broadcast_to(np.asarray(variances, float), past.shape), order, -1)

    taken, z = np.arange(1, past.shape[-1] + 1), -NormalDist().inv_cdf(alpha)
    between = np.maximum(np.cumsum(2 * rises**2 - noise, -1) / taken, 0)
    effects = student_quantile(z, np.clip(taken - 1, 3, TAIL_DEGREES)) ** 2 * between
    floor = np.asarray(least, float)[..., None]
    last = taken >= count
    passed = rises[..., 1:] > np.maximum(floor, np.sqrt(effects[..., :-1] + z**2 * noise[..., 1:]))
    last[..., :-1] |= passed & (taken[:-1] >= np.maximum(SOUND_SHARE * count, vouched.sum(-1, keepdims=True)))
    effect = np.take_along_axis(effects, last.argmax(-1)[..., None], -1)
    centre_variance = np.where(taken <= count, noise, 0).sum(-1, keepdims=True) / np.maximum(count, 1) ** 2
    sampling = z**2 * (np.asarray(variance, float)[..., None] + centre_variance)
    return np.asarray((centre + np.maximum(floor, np.sqrt(effect + sampling)))[..., 0])


def median(values: Floats) -> Floats:
    """Return the median along the last axis, leaving out NaN. Unlike np.nanmedian, it is quick and never warns."""
    ordered = np.sort(values, axis=-1)
    count = (ordered == ordered).sum(-1, keepdims=True)
    if values.ndim == 1:
        return np.asarray(ordered[max(count[0] - 1, 0) // 2] / 2 + ordered[count[0] // 2] / 2)
    middle = np.take_along_axis(ordered, np.concatenate([np.maximum(count - 1, 0), count], -1) // 2, -1)
    return np.asarray((middle / 2).sum(-1))


def student_quantile(z: float, degrees: ArrayLike) -> Floats:
    """Approximate the quantile of Student's t that has the same tail probability as the normal quantile `z`."""
    freedom = np.asarray(degrees, float)
    return np.asarray(np.sqrt(freedom * np.expm1(z**2 * (freedom - 1.5) / (freedom - 1) ** 2)))
