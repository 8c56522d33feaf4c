"""A column that is stuck at one value for part of a window's time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from driftmon.calibration.constants import SPOILT
from driftmon.checks.series import Test, Windows, figure, share_test, usual_of
from driftmon.columns import Column, Floats, Ints, Labels

LEAST_BINS = 4  # rows that have only a date, or come in one batch, show nothing of the time


def statistics(sample: Column, bins: Ints) -> dict[str, Any]:
    """Describe a window's sampled values, given the part of the window's time in which each came."""
    values = np.where(sample.codes >= 0, sample.codes, np.nan) if isinstance(sample, Labels) else sample.values
    present = np.isfinite(values)
    values, bins = values[present].astype(np.float64), bins[present].astype(np.intp)
    counts = np.bincount(bins)
    if np.count_nonzero(counts) < LEAST_BINS:
        return {}
    return _longest_run(values, bins, counts)


def _longest_run(values: Floats, bins: Ints, counts: Ints) -> dict[str, float]:
    """Return the share of the rows in the longest stretch of time with only one value, and that value's share apart.

    The parts of the time next to the stretch are not apart from it: a column seldom sticks at the edge of one.
    """
    sizes = counts[counts > 0]
    ordered, starts = values[np.argsort(bins.astype(np.int8), kind="stable")], np.cumsum(sizes) - sizes
    lows = np.minimum.reduceat(ordered, starts)
    only = np.where(lows == np.maximum.reduceat(ordered, starts), lows, np.nan)
    if np.isnan(only).all():
        return {"run": 0.0}
    stretches = np.cumsum(np.concatenate([[True], only[1:] != only[:-1]]))
    lengths = np.bincount(stretches, sizes * np.isfinite(only))
    if (run := float(lengths.max()) / len(values)) < SPOILT[0]:  # too short for its value to matter
        return {"run": figure(run)}
    inside = stretches == lengths.argmax()
    apart = ordered[np.repeat(np.convolve(inside, [1, 1, 1], "same") == 0, sizes)]
    share = np.count_nonzero(apart == only[inside][0]) / max(1, len(apart))
    return {"run": figure(run), "apart": figure(share)}


def tests(windows: Windows) -> Iterator[Test]:
    if "run" not in windows.live:
        return
    # Chance and slow change both make longer runs where one value is common, if only today, as a sensor's floor may be.
    if (tied := 2 * max(usual_of(windows["top"]), windows.live.get("apart", 0.0))) < 1:
        least, what = (max(SPOILT[0], tied), max(SPOILT[1], tied)), "rows came while it was stuck at one value"
        yield share_test("run", windows["run"], windows["rows"], least, what, early="wait")
