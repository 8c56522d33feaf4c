"""Telling gaps that come in runs, as when a sensor is off for some hours, from gaps that are scattered over the rows.

Where short outages are routine, longer ones come every few weeks, and nobody can act on them at night.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftmon.calibration.constants import IN_RUNS, LONG_OUTAGE
from driftmon.checks.series import Windows, figure
from driftmon.columns import Floats, Ints

LEAST_TIMES = 12  # distinct ones in a window, below which runs cannot be told from chance


def statistics(empty: NDArray[np.bool_], times: Ints | None) -> dict[str, Any]:
    """Return von Neumann's ratio of the number of gaps at each time.

    That is the mean square difference between successive times, over what a random order would give. It is near 0
    for an outage, whether of one or of all the sensors that report together.

    >>> statistics(np.arange(100) < 50, np.arange(100))
    {'scatter': 0.02}
    >>> hours = np.arange(24).repeat(50)
    >>> statistics((hours >= 6) & (hours < 12), hours)  # 2 * 50² / (2 * 24 * 50² * 0.25 * 0.75)
    {'scatter': 0.22222}
    """
    if times is None or not 0 < (gaps := int(empty.sum())) < len(empty):
        return {}
    places, share = np.unique(times, return_inverse=True)[1], gaps / len(empty)
    excess, rows = np.bincount(places, empty - share), np.bincount(places)
    if len(rows) < LEAST_TIMES:
        return {}
    # Gaps that take all the rows of a time at once vary by more than chance, in or out of order.
    by_chance = max(share * (1 - share) * (rows[1:] + rows[:-1]).sum(), 2 * float(excess @ excess))
    return {"scatter": figure(np.square(np.diff(excess)).sum() / by_chance)}


def least_sizes(windows: Windows, least: tuple[float, float]) -> tuple[float, float]:
    """Raise the least critical size for an outage in a column that has had one in a sound window."""
    *before, now = windows["scatter"] < IN_RUNS
    return (least[0], LONG_OUTAGE) if now and any(before) else least


def like_with_like(windows: Windows, shares: Floats) -> Floats:
    """Unless this window has an outage, leave out those whose gaps were far less scattered, so that they hide none."""
    scatter = windows["scatter"]
    outages = scatter < np.fmax(IN_RUNS, (1 - IN_RUNS) * np.minimum(scatter[-1], 1))
    return shares if outages[-1] or outages[:-1].all() else np.where(outages, np.nan, shares)
