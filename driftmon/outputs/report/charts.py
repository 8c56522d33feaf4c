"""Matplotlib's part of the report: small SVG pictures of a check's aggregates."""

import re
import warnings
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO
from itertools import takewhile
from threading import Lock
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from driftmon.columns import Floats
from driftmon.explain import words
from driftmon.outputs.findings import printable

# The same as in style.css. They differ in lightness as well as in hue, so that they survive a greyscale printer.
COLOURS = {"reference": "#64748b", "live": "#1d4ed8", "warning": "#eda015", "critical": "#8f1118"}
SIZE, BOX = (3.9, 2.1), (0.14, 0.11, 0.81, 0.85)  # inches; then left, bottom, width and height, as shares
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays text, in any script that the browser has a font for
    "svg.hashsalt": "driftmon",  # the same result gives the same page
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#94a3b8",
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in (("color", "#475569"), ("major.size", 0))},
}
_drawing = Lock()  # Matplotlib's settings belong to the whole process


@dataclass(frozen=True)
class Picture:
    """An image with its words, which the page sets as text so that they can wrap and be searched."""

    uri: str
    title: str
    across: str  # the title of the horizontal axis
    up: str  # of the vertical one
    key: Mapping[str, str]  # each mark's CSS class, and what the mark means
    note: str = ""


class Easel:
    """Hands out Matplotlib axes and turns them into pictures. Axes are slow to make, so they are cleared and reused."""

    def __init__(self) -> None:
        self._made: dict[tuple[Any, ...], Axes] = {}

    def axes(self, name: str, size: tuple[float, float] = SIZE, box: tuple[float, float, float, float] = BOX) -> Axes:
        if (name, size, box) not in self._made:
            axes = self._made[name, size, box] = Figure(size, frameon=False).add_axes(box)
            axes.set_autoscale_on(False)
            # Left to itself, Matplotlib measures every tick label again to place titles that are not there.
            axes.set_title("", y=1)
            axes.xaxis.set_label_coords(0, 0)
            axes.yaxis.set_label_coords(0, 0)
        return self._made[name, size, box]

    def finish(self, axes: Axes) -> str:
        """Return what has been drawn as a data URI, and clear the axes."""
        text = StringIO()
        assert isinstance(axes.figure, Figure)
        axes.figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        for artist in (*axes.lines, *axes.patches, *axes.collections, *axes.images):
            artist.remove()
        return f"data:image/svg+xml;base64,{b64encode(_smaller(text.getvalue()).encode()).decode()}"


@contextmanager
def drawing() -> Iterator[Easel]:
    with _drawing, matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield Easel()


def histograms(easel: Easel, plot: Mapping[str, Any], name: str) -> Picture:
    axes, unit = easel.axes("histograms"), unit_of(plot["edges"])
    edges = np.divide(plot["edges"], unit)
    before, after = (plot[side]["shares"][1:-1] for side in ("reference", "live"))
    axes.fill(np.repeat(edges, 2), [0, *np.repeat(before, 2), 0], color=COLOURS["reference"], alpha=0.35, linewidth=0)
    axes.plot(np.repeat(edges, 2), [0, *np.repeat(after, 2), 0], color=COLOURS["live"], linewidth=1.4)
    scale(axes.xaxis, edges[0], edges[-1], unit)
    scale(axes.yaxis, 0, 1.05 * max(*before, *after), 100, "%")
    outside = [
        f"Off the {way} edge: {words.percent(plot['live']['shares'][end])} live, "
        f"{words.percent(plot['reference']['shares'][end])} reference."
        for way, end in (("left", 0), ("right", -1))
        if max(plot[side]["shares"][end] for side in ("reference", "live")) >= 0.01
    ]
    key = {"area": "reference", "line": "live"}
    return Picture(easel.finish(axes), "Distribution", _in_units(name, plot), "share of values", key, " ".join(outside))


def quantiles(easel: Easel, plot: Mapping[str, Any], name: str) -> Picture:
    """Draw both quantile functions. The area between them is W1."""
    axes, unit = easel.axes("quantiles"), unit_of(plot["reference"]["means"] + plot["live"]["means"])
    levels = np.array(plot["levels"])
    middles = np.concatenate([[0], (levels[1:] + levels[:-1]) / 2, [1]])
    before, after = (np.pad(np.divide(plot[side]["means"], unit), 1, "edge") for side in ("reference", "live"))
    axes.fill([*middles, *middles[::-1]], [*before, *after[::-1]], color=COLOURS["live"], alpha=0.15, linewidth=0)
    axes.plot(middles, before, color=COLOURS["reference"], linewidth=1.4, linestyle="--")
    axes.plot(middles, after, color=COLOURS["live"], linewidth=1.4)
    low, high = min(before[0], after[0]), max(before[-1], after[-1])
    scale(axes.xaxis, 0, 1, 100)
    scale(axes.yaxis, low - 0.04 * (high - low), high + 0.04 * (high - low), unit)
    key = {"dashed": "reference", "line": "live", "gap": "distance (W1)"}
    return Picture(easel.finish(axes), "Quantiles", "percentile", _in_units(name, plot), key)


def relation(easel: Easel, plot: Mapping[str, Any], side: str) -> Picture:
    axes = easel.axes("relation", (3.9, 2.9), (0.27, 0.26, 0.71, 0.73))
    most = float(np.max([plot["reference"], plot["live"]]))
    depth = np.sqrt(np.divide(plot[side], most or 1))  # so that thin cells show
    shades = LinearSegmentedColormap.from_list(side, ["white", COLOURS["live"]])
    axes.imshow(shades(depth[::-1]), interpolation="none", aspect="auto", extent=(0, depth.shape[1], len(depth), 0))
    axes.set(xlim=(0, depth.shape[1]), ylim=(len(depth), 0))
    across, up = plot["x"], plot["y"]
    axes.set_xticks(
        np.arange(depth.shape[1]) + 0.5,
        shortened(across["classes"], 14),
        size=7,
        rotation=45,
        ha="right",
        rotation_mode="anchor",
    )
    axes.set_yticks(np.arange(depth.shape[0]) + 0.5, shortened(up["classes"][::-1], 14), size=7)
    title = f"The relation, {'in the reference' if side == 'reference' else 'live'}"
    return Picture(
        easel.finish(axes), title, across["name"], up["name"], {"ramp": f"0 to {words.percent(most)} of rows"}
    )


def unit_of(values: Sequence[float] | Floats) -> float:
    """Return a power of ten to divide the values by, since Matplotlib's own sums overflow near the ends of a float."""
    return float(10 ** np.clip(np.floor(np.log10(np.abs(values).max() or 1)), -300, 300))


def scale(axis: Axis, low: float, high: float, unit: float, suffix: str = "") -> None:
    """Set an axis's range and a few round ticks. One drawn step is `unit` of what the labels count."""
    if high - low <= 1e-13 * abs(high):
        low, high = low - 0.5 * bool(low), high + 0.5
    axis.axes.set(**{f"{axis.axis_name}lim": (low, high)})  # type: ignore[attr-defined]
    for bins in (5, 2):
        found = MaxNLocator(bins, steps=[1, 2, 5, 10]).tick_values(low, high)
        ticks = [float(tick) for tick in found if low <= tick <= high and np.isfinite(float(tick) * unit)] or [low]
        labels = [text + suffix for text in words.numbers(*(round(tick, 14) * unit for tick in ticks))]
        if max(map(len, labels)) <= 7:
            break
    upright = axis is axis.axes.yaxis and max(map(len, labels)) > 7  # long labels would run off the picture's side
    axis.set_ticks(ticks, labels, rotation=90 * upright)


def shortened(texts: Sequence[str], most: int) -> list[str]:
    """Cut tick labels to about `most` characters, keeping the part in which each first differs from the others."""
    shown = [printable(text) for text in texts]

    def cut(text: str) -> str:
        shared = max(
            (sum(takewhile(bool, map(str.__eq__, text, other, strict=False))) for other in shown if other != text),
            default=0,
        )
        start = max(0, min(shared - most // 3, len(text) - most)) if shared >= most - 1 else 0
        return "…" * (start > 0) + text[start : start + most] + "…" * (start + most < len(text))

    short = [cut(text) for text in shown]
    return [
        text if short.count(text) == 1 else f"{text} ({short[:at].count(text) + 1})" for at, text in enumerate(short)
    ]


def _in_units(name: str, plot: Mapping[str, Any]) -> str:
    return f"{name}, in {plot['units']}" if plot["units"] else name


def _smaller(svg: str) -> str:
    """Strip an SVG of its prologue, indentation, unused ids and the digits that no screen can show."""

    def tag(found: re.Match[str]) -> str:
        text = re.sub(r' id="[a-zA-Z.0-9]+_\d+"', "", found[0])
        return re.sub(r"(\.\d)\d+", r"\1", text).replace("\n", "") if text.startswith("<path") else text

    return re.sub(r"<[^>]*>", tag, re.sub(r">\s*\n\s*<", "><", svg[svg.index("<svg") :]))
