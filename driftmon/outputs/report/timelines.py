"""Pictures over many windows: a check's trend against its thresholds, and a backtest's heat map."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba

from driftmon.columns import Floats
from driftmon.outputs.findings import name_of, window_name
from driftmon.outputs.report.charts import COLOURS, Easel, Picture, cells, scale, shortened, unit_of
from driftmon.result import Check, Result

MOST_ROWS, MOST_COLUMNS = 50, 730
# A cell's heat. From 0 to 1 is ok, on the way to the first threshold; what was not measured outranks that.
ABSENT, LEVELS = -1.0, {"no_data": 1.5, "warning": 2.0, "critical": 3.0}
CALM = LinearSegmentedColormap.from_list("calm", ["#f4f8ff", "#8fb4f5"])


def trend(easel: Easel, windows: Sequence[Result], check: Check) -> Picture | None:
    """Draw the check's measure in each window, with gaps where it had none. Return None for fewer than two points."""
    if len(windows) < 2 or check.thresholds is None:
        return None
    measure, key = check.thresholds.measure, check.key
    series = [next((found for found in window.checks if found.key == key), None) for window in windows]
    lines = np.full((len(windows), 3), np.nan)
    for at, found in enumerate(series):
        if found and found.thresholds and found.thresholds.measure == measure:
            lines[at] = np.array([found.measured, found.thresholds.warning, found.thresholds.critical], float)
    if np.isfinite(lines[:, 0]).sum() < 2:
        return None
    first = np.fmin(lines[:, 1], lines[:, 2])
    # Each view of a joint check has its own threshold, and a line that jumps about would hide the score.
    relative = bool(np.nanmax(first, initial=0) > 2 * np.nanmin(first, initial=np.inf) > 0)
    if relative:
        lines /= first[:, None]
        lines[:, 2] = np.where(np.isnan(lines[:, 1]), lines[:, 2], np.nan)
    axes, unit = easel.axes("trend"), unit_of(lines[np.isfinite(lines)])
    lines /= unit
    places, edges = np.arange(len(windows)) + 0.5, np.repeat(np.arange(len(windows) + 1), 2)[1:-1]
    axes.plot(places, lines[:, 0], color=COLOURS["live"], linewidth=1.2)
    alone = np.isnan(np.append(lines[1:, 0], np.nan)) & np.isnan(np.append(np.nan, lines[:-1, 0]))
    _dots(axes, places[alone], lines[alone, 0], COLOURS["live"])
    for column, level in enumerate(("warning", "critical"), 1):
        axes.plot(edges, np.repeat(lines[:, column], 2), color=COLOURS[level], linewidth=0.9, linestyle="--")
        reached = [at for at, found in enumerate(series) if found and found.status == level]
        _dots(axes, places[reached], lines[reached, 0], COLOURS[level])
    scale(axes.yaxis, 0, 1.08 * float(np.nanmax(lines)), unit)
    _dates(axes, windows, 2)
    title = f"{check.kind.capitalize()} {measure}{' ÷ threshold' if relative else ''}, over time"
    return easel.finish(axes, title)


def heat_map(easel: Easel, windows: Sequence[Result]) -> Picture | None:
    """Draw a row for each feature and a column for each window, coloured by the feature's worst check or segment."""
    heat: dict[str, Floats] = {}
    for at, window in enumerate(windows):
        for check in window.checks:
            name = f"{check.feature} (joint)" if check.kind == "joint" else name_of(check, segment=False)
            if name not in heat:
                heat[name] = np.full(len(windows), ABSENT)
            if check.segment is None or check.status != "no_data":  # a small segment says nothing of the rest
                heat[name][at] = max(heat[name][at], LEVELS.get(check.status, min(check.pressure, 1)))
    if not heat:
        return None
    names = sorted(heat, key=lambda name: (-int(np.sum(heat[name] >= LEVELS["warning"])), -heat[name].mean(), name))[
        :MOST_ROWS
    ]
    together = -(-len(windows) // MOST_COLUMNS)
    grid = np.maximum.reduceat([heat[name] for name in names], np.arange(0, len(windows), together), axis=1)
    colours = CALM(grid)
    for status, level in (("no_data", ABSENT), *LEVELS.items()):
        colours[grid == level] = to_rgba(COLOURS[status])
    labels = shortened(names, 30)
    margin, height = min(0.3, 0.02 + 0.0075 * max(map(len, labels))), 0.24 * len(names) + 0.35
    axes = easel.axes("heat", (11, height), (margin, 0.3 / height, 0.99 - margin, 1 - 0.35 / height))
    cells(axes, colours)
    axes.hlines(range(1, len(names)), 0, grid.shape[1], color="white", linewidth=1.5)
    axes.set_yticks(np.arange(len(names)) + 0.5, labels)
    _dates(axes, windows[::together], 7)
    notes = [f"The {len(names)} loudest of {len(heat):,} features."] * (len(heat) > len(names))
    notes += [f"Each column is the worst of {together} windows."] * (together > 1)
    return easel.finish(axes, "Each feature's worst check in each window", " ".join(notes))


def _dots(axes: Axes, x: Floats, y: Floats, colour: str) -> None:
    """Draw dots as round-ended strokes of no length, which take a fifth of the bytes that markers do."""
    if len(x):
        strokes = (np.column_stack([along, along, np.full(len(x), np.nan)]).ravel() for along in (x, y))
        (line,) = axes.plot(*strokes, color=colour, linewidth=4.5, solid_capstyle="round", snap=False)
        line.get_path().should_simplify = False


def _dates(axes: Axes, windows: Sequence[Result], most: int) -> None:
    shown = np.unique(np.linspace(0, len(windows) - 1, most).round().astype(int)).tolist()
    axes.set_xlim(0, len(windows))
    axes.set_xticks(np.add(shown, 0.5), [window_name(windows[at])[:16] for at in shown], ha="center")
    labels = axes.get_xticklabels()
    labels[0].set_horizontalalignment("left")
    labels[-1].set_horizontalalignment("right")
