"""A backtest's heat map: a row for each feature and a column for each window, which the page links to its story."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from driftmon.outputs.findings import title_of
from driftmon.outputs.incidents import alert_of
from driftmon.outputs.tallies import window_rank
from driftmon.result import Result

MOST_ROWS, MOST_COLUMNS = 50, 730
# The CSS classes of cells. Where checks share a cell, the later class shows: what was not measured outranks ok.
SHADES = ("", "calm", "near", "no_data", "warning", "critical")
NEAR = 0.5  # of its threshold
ALERT_SHADES = {"nothing": "calm", "ticket": "warning", "page": "critical"}

Paths = Mapping[str, str]  # for each shade in a row, an SVG path with a stroke through each run of its cells


@dataclass(frozen=True)
class HeatMap:
    columns: Sequence[Result | None]  # the worst window in each, or None for a time that was not checked
    alerts: Paths
    rows: Sequence[tuple[str, Paths]]
    note: str


def heat_map(windows: Sequence[Result]) -> HeatMap | None:
    """Shade each cell by the worst of the feature's checks and segments. Return None if there is nothing to show."""
    spans = np.array([(own.start.timestamp(), own.end.timestamp()) for own in windows if own.start and own.end])
    if len(spans) < len(windows) or not any(window.checks for window in windows):
        return None
    slots = ((spans[:, 0] - spans[:, 0].min()) / np.median(np.diff(spans))).round().astype(int)
    together = int(slots.max()) // MOST_COLUMNS + 1
    columns: list[Result | None] = [None] * (slots.max() // together + 1)
    alerts = [0] * len(columns)
    heat: dict[tuple[bool, str | None], list[int]] = {}
    names = {}
    for at, window in zip((slots // together).tolist(), windows, strict=True):
        columns[at] = max(earlier, window, key=window_rank) if (earlier := columns[at]) else window
        alerts[at] = max(alerts[at], SHADES.index(ALERT_SHADES[alert_of(*window.incidents)]))
        for check in window.checks:
            if (row := (check.kind == "joint", check.feature)) not in heat:
                heat[row] = [0] * len(columns)
            status = check.status
            if row not in names or check.drivers:  # an unscored joint check does not show whether it is a vector's
                names[row] = title_of(check, segment=False)
            if check.segment is None or status != "no_data":  # a small segment says nothing of the rest
                shade = status if status != "ok" else "near" if check.pressure >= NEAR else "calm"
                heat[row][at] = max(heat[row][at], SHADES.index(shade))

    def loudness(row: tuple[bool, str | None]) -> tuple[int, int, str]:
        return -sum(shade >= SHADES.index("warning") for shade in heat[row]), -sum(heat[row]), names[row]

    shown = sorted(heat, key=loudness)[:MOST_ROWS]
    notes = [f"These are the {len(shown)} of {len(heat):,} features that alarmed most."] * (len(heat) > len(shown))
    notes += [f"Each column is the worst of {together} windows."] * (together > 1)
    return HeatMap(columns, _paths(alerts), [(names[row], _paths(heat[row])) for row in shown], " ".join(notes))


def _paths(cells: Sequence[int]) -> Paths:
    paths: dict[str, str] = {}
    for shade, run in groupby(enumerate(cells), lambda cell: SHADES[cell[1]]):
        places = [at for at, _ in run]
        paths[shade] = paths.get(shade, "") + f"M{places[0]} 0h{len(places)}"
    return {shade: paths[shade] for shade in SHADES[1:] if shade in paths}
