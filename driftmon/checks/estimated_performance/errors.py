"""Forecasting the estimate's next error from its earlier ones, which run in streaks as labels change over time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftmon.calibration.constants import LEAST_PERIODS, MOVE_ERROR
from driftmon.checks.performance import Z90


class Forecast(NamedTuple):
    error: float
    deviation: float


def widening(errors: Sequence[float]) -> float:
    """Return the factor that takes the variance of these errors, in time order, to that of a later period's error.

    With it, a normal 90% interval is Student's prediction interval. Errors whose lag-one autocorrelation is r count as
    n (1 - r) / (1 + r) independent ones, since a slow change shows few of its states within the reference.

    >>> round(widening([1, -1, 1, -1, 1]), 2)  # (6 / 4) (2.132 / 1.645)²
    2.52
    """
    from scipy.special import stdtrit

    own = np.asarray(errors, float)
    correlation = max(0.0, own[1:] @ own[:-1] / (own @ own or 1.0))
    periods = max(LEAST_PERIODS, len(own) * (1 - correlation) / (1 + correlation))
    return float((periods + 1) / (periods - 1) * (stdtrit(periods - 1, 0.95) / Z90) ** 2)


def forecast(errors: Sequence[float | None], deviation: float) -> Forecast | None:
    """Forecast the next window's error from those of the windows before it, which are None where labels are lacking.

    The newest known error e is multiplied by the regression slope of each error on the one as many windows before it.
    One more pair, (e, e), and a ridge of `deviation` squared make that slope e² / (e² + deviation²) at first. So an
    error that the estimate's own standard deviation explains is mostly ignored, and a far larger one is taken to last.
    """
    known = np.array(errors, float)
    if not (places := np.flatnonzero(np.isfinite(known))).size:
        return None
    newest, lag = known[places[-1]], len(known) - places[-1]
    pairs = np.array([known[:-lag], known[lag:]])
    before, after = pairs[:, np.isfinite(pairs).all(axis=0)]
    slope = np.clip((before @ after + newest**2) / (before @ before + newest**2 + deviation**2 or 1.0), 0, 1)
    error, residuals = slope * newest, after - slope * before
    variance = max(deviation**2, residuals @ residuals / max(1, len(residuals))) + (MOVE_ERROR * error) ** 2
    return Forecast(float(error), float(np.sqrt(variance)))
