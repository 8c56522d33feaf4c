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
    return {"run": figure(_longest_run(values, bins, counts))}


def _longest_run(values: Floats, bins: Ints, counts: Ints) -> float:
    """Return the share of the rows that lie in the longest stretch of time with only one value."""
    sizes = counts[counts > 0]
    ordered, starts = values[np.argsort(bins.astype(np.int8), kind="stable")], np.cumsum(sizes) - sizes
    lows = np.minimum.reduceat(ordered, starts)
    only = np.where(lows == np.maximum.reduceat(ordered, starts), lows, np.nan)
    stretches = np.cumsum(np.concatenate([[True], only[1:] != only[:-1]]))
    return float(np.bincount(stretches, sizes * np.isfinite(only)).max() / len(values))


def tests(windows: Windows) -> Iterator[Test]:
    if "run" not in windows.live:
        return
    # Chance and slow change both make longer runs where one value is common.
    if (tied := 2 * usual_of(windows["top"])) < 1:
        least, what = (max(SPOILT[0], tied), max(SPOILT[1], tied)), "rows came while it was stuck at one value"
        yield share_test("run", windows["run"], windows["rows"], least, what, early="wait")
