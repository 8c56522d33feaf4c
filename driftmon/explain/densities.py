"""What the report draws of a numeric feature: two histograms and two quantile functions."""

import math
import sys
from typing import Any

import numpy as np

from driftmon.columns import Floats
from driftmon.explain.explanation import rounded, shares
from driftmon.explain.quantiles import POINTS, Grid
from driftmon.summaries.values import Values

MOST_BINS = 40
CUTS = (2, 5, 10, *range(20, 990, 20), 990, 995, 998)  # finer in the tails, where quantiles are steep


def numbers_plot(reference: Values, live: Values, grid: Grid, units: str | None) -> dict[str, Any]:
    """Return both sides' histograms and quantiles.

    `shares` has one entry more than `edges`, because its first and last are the rows outside them. Each of the `means`
    is that of the values between two neighbouring `levels`.
    """
    edges, cuts = _edges(grid), _cuts(grid)
    sums = np.concatenate([np.add.reduceat(side, cuts[:-1]) / np.diff(cuts) for side in (grid.reference, grid.live)])
    means = rounded(sums * grid.scale)
    halves = means[: len(cuts) - 1], means[len(cuts) - 1 :]
    sides = {
        name: {"shares": shares(np.diff(np.concatenate([[0], side.cdf(edges, "left"), [1]]))), "means": half}
        for name, side, half in zip(("reference", "live"), (reference, live), halves, strict=True)
    }
    return {"type": "numbers", "units": units, "edges": edges, "levels": [cut / POINTS for cut in cuts], **sides}


def _cuts(grid: Grid) -> list[int]:
    cuts = [0]
    for cut in CUTS:
        if grid.holds_enough(min(cut - cuts[-1], POINTS - cut)):
            cuts.append(cut)
    return [*cuts, POINTS]


def _edges(grid: Grid) -> list[float]:
    """Return round, evenly spaced bin edges that cover both sides. Bins of width 1 are centred on whole numbers."""
    ends = [end * grid.scale for side in (grid.reference, grid.live) for end in _trimmed_range(side)]
    low, high = min(ends), max(ends)
    least = (high / MOST_BINS - low / MOST_BINS) * (1 if grid.rows >= 400 else 2) or abs(high) / 10 or 1
    least = max(least, 1e-13 * max(-low, high), 1e-300)
    both = np.concatenate([grid.reference, grid.live]) * grid.scale
    whole = bool(np.all(both == both.round()))
    power = 10.0 ** math.floor(math.log10(least))
    step = max(next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least), float(whole))
    offset = 0.5 if whole and step == 1 else 0
    places = range(math.floor(low / step + offset), math.floor(high / step + offset) + 2)
    edges = (float(f"{(place - offset) * step:.15g}") for place in places)
    return [max(-sys.float_info.max, min(edge, sys.float_info.max)) for edge in edges]


def _trimmed_range(points: Floats) -> tuple[float, float]:
    """Return the range of the middle 99%, or less of it if a long tail would squeeze the rest into one bin."""
    low, high = points[POINTS // 10], points[-POINTS // 10]
    reach = 2 * (high - low) or np.inf
    return float(max(points[5], low - reach)), float(min(points[-6], high + reach))
