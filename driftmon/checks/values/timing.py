"""A column that is stuck at one value for part of a window's time."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from driftmon.calibration.constants import SPOILT
from driftmon.checks.series import Test, Windows, figure, share_test, usual_of
from driftmon.columns import Column, Floats, Ints, Labels

LEAST_BINS = 4  # rows that have only a date, or come in one batch, show nothing of the time


class Stretch(NamedTuple):
    """Successive parts of the time, of those that have rows, in which a column has one value."""

    first: int
    end: int
    rows: int
    value: float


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
    only = lows == np.maximum.reduceat(ordered, starts)
    stretch = longest = Stretch(0, 0, 0, math.nan)
    for part in np.flatnonzero(only).tolist():
        rows, value = sizes.item(part), lows.item(part)
        joins = stretch.end == part and stretch.value == value
        stretch = Stretch(stretch.first if joins else part, part + 1, rows + joins * stretch.rows, value)
        longest = stretch if stretch.rows > longest.rows else longest
    if (run := longest.rows / len(values)) < SPOILT[0]:  # too short for its value to matter
        return {"run": figure(run)}
    edges = [*starts.tolist(), len(values), len(values)]
    apart = np.concatenate([ordered[: edges[max(longest.first - 1, 0)]], ordered[edges[longest.end + 1] :]])
    return {"run": figure(run), "apart": figure(np.count_nonzero(apart == longest.value) / max(1, len(apart)))}


def tests(windows: Windows) -> Iterator[Test]:
    if "run" not in windows.live:
        return
    # Chance and slow change both make longer runs where one value is common, if only today, as a sensor's floor may be.
    if (tied := 2 * max(usual_of(windows["top"]), windows.live.get("apart", 0.0))) < 1:
        least, what = (max(SPOILT[0], tied), max(SPOILT[1], tied)), "rows came while it was stuck at one value"
        yield share_test("run", windows["run"], windows["rows"], least, what, early="wait")
