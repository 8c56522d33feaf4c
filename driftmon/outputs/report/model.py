"""The report's section on the model: each metric beside the reference's, and over time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from driftmon.columns import Floats
from driftmon.outputs import model
from driftmon.outputs.findings import labelled_until, window_name, with_interval
from driftmon.outputs.report.charts import COLOURS, Easel, Picture, drawing, scale, unit_of
from driftmon.performance.metrics import METRICS
from driftmon.result import MODEL_KINDS, Check, Result


@dataclass(frozen=True)
class Section:
    rows: Sequence[tuple[str, model.Line, str, str]]  # each metric's title and line, its value and its estimate
    coverage: float | None
    labelled_until: str
    costs: Mapping[str, float]
    pictures: Sequence[Picture]


def section(windows: Sequence[Result]) -> Section | None:
    """Describe the model in the last of these windows, and draw it in all of them. None if there is no model."""
    last = next((window for window in reversed(windows) if model.lines(window)), None)
    if last is None:
        return None
    found = model.lines(last)
    with drawing() as easel:
        drawn = [_over_time(easel, [own for own in windows if own.end], line.metric) for line in found]
    rows = [
        (METRICS[own.metric].title, own, with_interval(own.measured), with_interval(own.estimated)) for own in found
    ]
    return Section(
        rows, model.coverage(last), labelled_until(last), model.costs(last), [picture for picture in drawn if picture]
    )


def _over_time(easel: Easel, windows: Sequence[Result], metric: str) -> Picture | None:
    measured, estimated = (_series(windows, (kind, metric, None)) for kind in MODEL_KINDS)
    either = np.fmax(measured[0], estimated[0])
    if np.isfinite(either).sum() < 2:
        return None
    every = np.concatenate([measured[[0, 3]], estimated], axis=None)
    every = every[np.isfinite(every)]
    axes, unit = easel.axes("performance"), unit_of(every)
    times = np.array([window.end.timestamp() for window in windows if window.end])
    x = (times - times[0]) / (times[-1] - times[0])
    axes.fill_between(x, estimated[1] / unit, estimated[2] / unit, color=COLOURS["live"], alpha=0.2, linewidth=0)
    axes.plot(x, estimated[0] / unit, color=COLOURS["live"], linewidth=1.2)
    axes.plot(x, np.fmax(measured[3], estimated[3]) / unit, color=COLOURS["reference"], linewidth=1.1, linestyle="--")
    axes.plot(x, measured[0] / unit, "o", color=COLOURS["warning"], markersize=3, clip_on=False)
    margin = np.ptp(every) / 12 or 0.01 * unit
    scale(axes.yaxis, (every.min() - margin) / unit, (every.max() + margin) / unit, unit)
    axes.set_xlim(0, 1)
    axes.set_xticks([0, 1], [window_name(windows[at])[:16] for at in (0, -1)])
    for label, side in zip(axes.get_xticklabels(), ("left", "right"), strict=True):
        label.set(horizontalalignment=side)
    key = {"dot warning": "from labels", "line": "estimated, with its 90% interval", "dashed": "reference"}
    title = METRICS[metric].title
    return Picture(easel.finish(axes), f"{title[0].upper()}{title[1:]} over time", "window", title, key)


def _series(windows: Sequence[Result], key: object) -> Floats:
    """Return four rows, with NaN where unknown: the value in each window, its interval's ends, and the reference's."""

    def figures(check: Check | None) -> list[float | None]:
        details = check.details if check else {}
        return [details.get("value"), *details.get("interval", (None, None)), details.get("reference")]

    checks = (next((check for check in window.checks if check.key == key), None) for window in windows)
    return np.array(list(map(figures, checks)), float).reshape(-1, 4).T
