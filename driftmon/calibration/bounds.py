"""The one model of how a statistic varies between windows: sampling noise plus a heavy-tailed window effect.

A window's value is the usual one, plus a normal sampling error whose variance is known, plus an effect of the window
that follows Student's t. Only the upper side is modelled, so to bound a fall, negate the values.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import repeat
from statistics import NormalDist

from driftmon.calibration.constants import SOUND_SHARE, TAIL_DEGREES

_NORMAL = NormalDist()


def upper_bound(
    past: Sequence[float],
    variances: Iterable[float],
    variance: float,
    alpha: float,
    least: float = 0.0,
    trusted: Iterable[bool] | bool = False,
) -> float:
    """Return the value that the next window passes with probability `alpha`.

    `past` has each earlier window's value, or NaN where it has none. `variances` are those values' sampling variances,
    and `variance` is the next window's. The bound is

        median + max(least, sqrt((t * tau)² + z² * (variance + mean(variances) / windows)))

    where tau² is the variance above the median less the sampling variance, and t and z are the upper `alpha` quantiles
    of Student's t and the normal distribution.

    Windows that are not `trusted` may hold faults. They are admitted from the lowest up (a forward search). Once three
    quarters are in, the first that passes the bound of those before it is left out, with all above it.

    >>> upper_bound([5, 5, 90, 5, 5, 5, 5, 5], [0] * 8, 0, 0.001, least=1)
    6.0
    """
    # For a few dozen windows, plain Python is several times as fast as NumPy.
    centre, z = median(past), -_NORMAL.inv_cdf(alpha)
    given = zip(past, variances, repeat(trusted) if isinstance(trusted, bool) else trusted, strict=False)
    count, total, excess, doubtful = 0, 0.0, 0.0, []
    for value, noise, sound in given:
        if (rise := value - centre) == rise:
            count, total = count + 1, total + noise
            if sound:
                excess += (2 * rise * rise if rise > 0 else 0) - noise
            else:
                doubtful.append((rise, noise))
    if not count:
        return math.nan
    taken, enough = count - len(doubtful), SOUND_SHARE * count

    def effect() -> float:
        return student_quantile(z, min(max(taken - 1, 3), TAIL_DEGREES)) ** 2 * max(excess / taken, 0)

    for rise, noise in sorted(doubtful):
        if taken >= enough and rise > least and rise > math.sqrt(effect() + z * z * noise):
            break
        taken, excess = taken + 1, excess + (2 * rise * rise if rise > 0 else 0) - noise
    return centre + max(least, math.sqrt(effect() + z * z * (variance + total / count**2)))


def median(values: Iterable[float]) -> float:
    """Return the median of the values that are not NaN, or NaN if there are none."""
    known = sorted([own for own in values if own == own])
    return known[(len(known) - 1) // 2] / 2 + known[len(known) // 2] / 2 if known else math.nan


def student_quantile(z: float, degrees: int) -> float:
    """Approximate the quantile of Student's t that has the same tail probability as the normal quantile `z`."""
    return math.sqrt(degrees * math.expm1(z * z * (degrees - 1.5) / (degrees - 1) ** 2))
