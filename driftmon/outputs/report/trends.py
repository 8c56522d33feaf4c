"""One check over many windows, on a true time axis."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from matplotlib.axes import Axes

from driftmon.columns import Floats
from driftmon.outputs.findings import window_name
from driftmon.outputs.report.charts import COLOURS, Easel, Picture, scale, unit_of
from driftmon.result import Check, Result

# Each line's class in the page's key, and how it is drawn. The first is the check's own.
LINES = {
    "line": (COLOURS["live"], "-"),
    "dashed": (COLOURS["reference"], "--"),
    "dotted warning": (COLOURS["warning"], ":"),
    "dashed critical": (COLOURS["critical"], "--"),
}
DOT_SIZES = {"warning": 5.0, "critical": 6.5}


def trend(easel: Easel, windows: Sequence[Result], check: Check) -> Picture | None:
    """Draw a check in each window. Only windows that adjoin are joined. Return None for fewer than two points."""
    windows, key = [window for window in windows if window.start and window.end], check.key
    if len(windows) < 2 or check.thresholds is None:
        return None
    alike = ((own for own in window.checks if own.feature == check.feature and own.key == key) for window in windows)
    series = [next(found, None) for found in alike]
    up, suffix, lines = _lines(check, series)
    if np.isfinite(lines[:, 0]).sum() < 2:
        return None
    axes, unit = easel.axes("trend"), unit_of(lines[np.isfinite(lines)])
    lines /= unit
    spans = np.array([[_seconds(window.start), _seconds(window.end)] for window in windows])
    spans = (spans - spans[0, 0]) / (spans[-1, 1] - spans[0, 0])
    middles, breaks = spans.mean(axis=1), np.flatnonzero(spans[1:, 0] > spans[:-1, 1]) + 1
    x, y = (np.insert(along, breaks, np.nan) for along in (middles, lines[:, 0]))
    axes.plot(x, y, color=COLOURS["live"], linewidth=1.2)
    alone = np.isfinite(y) & np.isnan(np.append(y[1:], np.nan)) & np.isnan(np.append(np.nan, y[:-1]))
    _dots(axes, x[alone], y[alone], COLOURS["live"], 4)
    legend = {"line": "live"}
    for (mark, (colour, style)), levels in list(zip(LINES.items(), lines.T, strict=True))[1:]:
        if np.isfinite(levels).any():
            steps = (np.insert(along, 2 * breaks, np.nan) for along in (spans.ravel(), np.repeat(levels, 2)))
            axes.plot(*steps, color=colour, linewidth=1.1, linestyle=style)
            legend[mark] = f"{mark.split()[1]} threshold" if " " in mark else "usual"
    for level, size in DOT_SIZES.items():
        if reached := [at for at, found in enumerate(series) if found and found.status == level]:
            _dots(axes, middles[reached], lines[reached, 0], COLOURS[level], size)
            legend[f"dot {level}"] = level
    scale(axes.yaxis, 0, 1.08 * float(np.nanmax(lines)), unit, suffix)
    _dates(axes, windows, middles)
    note = "A break in the line is a time that was not checked." if np.isnan(y).any() else ""
    return Picture(easel.finish(axes), "Over time", "window", up, legend, note)


def _lines(check: Check, series: Sequence[Check | None]) -> tuple[str, str, Floats]:
    """Return the axis's title and suffix, and a column of values for each of `LINES`.

    Empty values and rows are drawn as they are counted, since that says more than their score does.
    """
    lines = np.full((len(series), len(LINES)), np.nan)

    def counted(live: str, usual: str) -> Floats:
        lines[:, :2] = np.array(
            [[(own.details if own else {}).get(key) for key in (live, usual)] for own in series], float
        )
        return lines

    if check.kind == "missing" and "live_share" in check.details:
        return "empty values", "%", 100 * counted("live_share", "reference_share")
    if "live_rows" in check.details:
        return "rows", "", counted("live_rows", "usual_rows")
    assert check.thresholds
    measure = check.thresholds.measure
    for at, own in enumerate(series):
        if own and own.thresholds and own.thresholds.measure == measure:
            lines[at] = np.array([own.measured, None, own.thresholds.warning, own.thresholds.critical], float)
    first = np.fmin(lines[:, 2], lines[:, 3])
    # Each test of a check has its own threshold, and a line that jumps about would hide the score.
    if not np.nanmax(first, initial=0) > 2 * np.nanmin(first, initial=np.inf) > 0:
        return f"{check.kind} {measure}", "", lines
    lines /= first[:, None]
    drawn = ~np.isnan(lines[:, 2])
    lines[drawn, 3] = np.nan
    return f"{check.kind} {measure} ÷ threshold", "", lines


def _seconds(moment: datetime | None) -> float:
    assert moment
    return moment.timestamp()


def _dots(axes: Axes, x: Floats, y: Floats, colour: str, size: float) -> None:
    """Draw dots as round-ended strokes of no length, which take a fifth of the bytes that markers do."""
    if len(x):
        strokes = (np.column_stack([along, along, np.full(len(x), np.nan)]).ravel() for along in (x, y))
        (line,) = axes.plot(*strokes, color=colour, linewidth=size, solid_capstyle="round", snap=False, clip_on=False)
        line.get_path().should_simplify = False


def _dates(axes: Axes, windows: Sequence[Result], middles: Floats) -> None:
    """Name the first and the last window, and one near the middle of the axis if there is room for it."""
    names, middle = [window_name(window)[:16] for window in windows], int(np.abs(middles - 0.5).argmin())
    clearance = min(middles[middle] - middles[0], middles[-1] - middles[middle])
    shown = [0, middle, -1] if len(names[0]) == 10 and clearance > 0.38 else [0, -1]
    axes.set_xlim(0, 1)
    axes.set_xticks(middles[shown], [names[at] for at in shown], ha="center")
    if middles[0] < 0.15:
        first, *_, last = axes.get_xticklabels()
        first.set_horizontalalignment("left")
        last.set_horizontalalignment("right")
