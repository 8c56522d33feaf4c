"""Matplotlib's part of the report: small SVG pictures of a check's aggregates."""

import re
import warnings
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO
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

COLOURS = {"reference": "#64748b", "live": "#2563eb", "warning": "#e59a0b", "critical": "#c0262d", "no_data": "#c9ced6"}
SIZE, BOX = (3.9, 2.2), (0.15, 0.12, 0.8, 0.84)  # inches; then left, bottom, width and height, as shares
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
    uri: str
    title: str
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
            axes.xaxis.set_label_coords(0.5, (0.03 - box[1]) / box[3] + 0.14 / size[1] / box[3])
            axes.yaxis.set_label_coords((0.16 / size[0] - box[0]) / box[2], 0.5)
        return self._made[name, size, box]

    def finish(self, axes: Axes, title: str, note: str = "") -> Picture:
        text = StringIO()
        assert isinstance(axes.figure, Figure)
        axes.figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        for artist in (*axes.lines, *axes.patches, *axes.collections, *axes.images):
            artist.remove()
        return Picture(
            f"data:image/svg+xml;base64,{b64encode(_smaller(text.getvalue()).encode()).decode()}", title, note
        )


@contextmanager
def drawing() -> Iterator[Easel]:
    with _drawing, matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield Easel()


def histograms(easel: Easel, plot: Mapping[str, Any]) -> Picture:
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
    return easel.finish(axes, _titled("Distribution", plot), " ".join(outside))


def quantiles(easel: Easel, plot: Mapping[str, Any]) -> Picture:
    """Draw both quantile functions. The area between them is W1."""
    axes, unit = easel.axes("quantiles"), unit_of(plot["reference"]["means"] + plot["live"]["means"])
    levels = np.array(plot["levels"])
    middles = np.concatenate([[0], (levels[1:] + levels[:-1]) / 2, [1]])
    before, after = (np.pad(np.divide(plot[side]["means"], unit), 1, "edge") for side in ("reference", "live"))
    axes.fill([*middles, *middles[::-1]], [*before, *after[::-1]], color=COLOURS["warning"], alpha=0.35, linewidth=0)
    axes.plot(middles, before, color=COLOURS["reference"], linewidth=1.4)
    axes.plot(middles, after, color=COLOURS["live"], linewidth=1.4)
    low, high = min(before[0], after[0]), max(before[-1], after[-1])
    scale(axes.xaxis, 0, 1, 100, "%")
    scale(axes.yaxis, low - 0.04 * (high - low), high + 0.04 * (high - low), unit)
    return easel.finish(axes, _titled("Quantiles (QQ)", plot))


def relation(easel: Easel, plot: Mapping[str, Any], side: str) -> Picture:
    axes = easel.axes("relation", (3.9, 3.2), (0.33, 0.3, 0.65, 0.68))
    depth = np.sqrt(np.divide(plot[side], np.max([plot["reference"], plot["live"]]) or 1))  # so that thin cells show
    shades = LinearSegmentedColormap.from_list(side, ["white", "#1e293b" if side == "reference" else "#1d4ed8"])
    cells(axes, shades(depth[::-1]))
    across, up = plot["x"], plot["y"]
    axes.set_xticks(
        np.arange(depth.shape[1]) + 0.5,
        shortened(across["classes"], 16),
        size=7,
        rotation=45,
        ha="right",
        rotation_mode="anchor",
    )
    axes.set_yticks(np.arange(depth.shape[0]) + 0.5, shortened(up["classes"][::-1], 16), size=7)
    axes.set(xlabel=shortened([across["name"]], 36)[0], ylabel=shortened([up["name"]], 32)[0])
    note = "Darker cells hold more rows." if side == "reference" else ""
    return easel.finish(axes, f"The relation, {'in the reference' if side == 'reference' else 'live'}", note)


def cells(axes: Axes, colours: Any) -> None:
    """Draw a grid of colours, first row on top, as one small bitmap with sharp edges."""
    rows, columns = colours.shape[:2]
    axes.imshow(colours, interpolation="none", aspect="auto", extent=(0, columns, rows, 0))
    axes.set(xlim=(0, columns), ylim=(rows, 0))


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
    shown = map(printable, texts)
    return [text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}" for text in shown]


def _titled(title: str, plot: Mapping[str, Any]) -> str:
    return f"{title}, in {plot['units']}" if plot["units"] else title


def _smaller(svg: str) -> str:
    """Strip an SVG of its prologue, indentation, unused ids and the digits that no screen can show."""

    def tag(found: re.Match[str]) -> str:
        text = re.sub(r' id="[a-zA-Z.0-9]+_\d+"', "", found[0])
        return re.sub(r"(\.\d)\d+", r"\1", text).replace("\n", "") if text.startswith("<path") else text

    return re.sub(r"<[^>]*>", tag, re.sub(r">\s*\n\s*<", "><", svg[svg.index("<svg") :]))
