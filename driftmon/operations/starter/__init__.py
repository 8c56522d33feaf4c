"""Writing a first config from the data, for `driftmon init`. Only here do values, and not types, decide settings."""

import json
import os
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from driftmon import storage
from driftmon.errors import DataError
from driftmon.operations.starter.patterns import FirstRows, identifiers, seasonality, unit_of
from driftmon.operations.starter.timing import Timing, dated_path, find_timings
from driftmon.sources import open_source
from driftmon.windows import Window

_COMMENT_COLUMN = 32
_OPTIONAL = """
# thresholds: {warning: 0.1, critical: 0.25}   # by default they are learnt from the reference
# history: history                             # keeps each window's result, for trends
# export:
#   pushgateway: {url: "http://localhost:9091"}
"""


@dataclass(frozen=True)
class Starter:
    text: str
    last_end: str | None  # the end of the data's last window, for `check --at`


def _quoted(text: str) -> str:
    """Spell a string for YAML, with quotes only if it needs them."""
    plain = re.fullmatch(r"[A-Za-z_./][\w./=-]*", text, re.ASCII) and text.lower() != "null"
    escaped = json.dumps(text, ensure_ascii=False)
    return text if plain else "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in escaped)


def _line(setting: str, comment: str) -> str:
    return f"{setting:{_COMMENT_COLUMN}}  # {comment}"


def _format_time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M}".removesuffix("T00:00")


def _name(data: str) -> str:
    """Make a monitor's name from the last plain part of the data's path."""
    path = re.sub(r"^iceberg://.*\.|/metadata/[^/]*\.metadata\.json(\.gz)?$", "", storage.absolute(data).split("?")[0])
    parts = [part for part in path.split("/") if not re.search(r"[*\[%=]", part)]
    stem = next(filter(None, reversed(parts)), "").partition(".")[0]
    return re.sub(r"[^A-Za-z0-9_-]+", "_", stem).strip("_-")[:100] or "monitor"


def _reference_span(timing: Timing, season: str | None) -> Window:
    """Choose the data's first windows as the reference: enough to learn thresholds from, and at most half of them."""
    wanted = {"1h": 14 * 24, "1d": 56 if season else 28}.get(str(timing.window), 12)
    count = max(1, min(wanted, len(timing.windows) // 2))
    cycle = {"1h": 24, "1d": 7}.get(str(timing.window), 1)
    return Window(timing.windows[0].start, timing.windows[(count - count % cycle or count) - 1].end)


def draft(data: str, folder: Path | None = None) -> Starter:
    """Guess a monitor for this data. Its paths are relative to `folder`, where it will be kept, or else absolute."""
    source = open_source(data)
    timings = find_timings(data, source)
    if not timings and (dated := dated_path(data, source)):
        data, timings = dated, find_timings(dated, source, [("date", None, "the date in the files' paths")])
    timing = timings[0] if timings else None
    time_column = timing.column if timing else None
    usable = [
        name
        for name, field in source.fields.items()
        if field.kinds and not (field.skip or field.partition_only or name == time_column)
    ]
    sample = FirstRows.of(timing.source if timing else source, timing)
    unit = unit_of(sample, usable)
    excluded = [name for name in identifiers(sample, usable) if name != unit]
    features = [name for name in usable if name != unit and name not in excluded] or usable
    if not features:
        raise DataError(f"{data} has no column that can be checked: only times, identifiers or types with no distance.")
    season = timing and seasonality(timing, features)

    path = storage.absolute(data)
    path = _quoted(os.path.relpath(path, folder.resolve()) if folder and not storage.is_uri(path) else path)
    last_end = timing and _format_time(timing.windows[-1].end)
    lines = ["# A starter monitor. Read it through: each setting is a guess from the data."]
    lines += [f"# To check the data's last window: driftmon check FILE --at {last_end}"] * bool(last_end)
    lines += ["version: 1", f"name: {_quoted(_name(data))}"]
    if timing:
        span = _reference_span(timing, season or None)
        lines += [_line(f"time_column: {_quoted(timing.column)}", timing.origin)]
        lines += [_line(f"time_format: {_quoted(timing.format or '')}", "judged by its values")] * bool(timing.format)
        lines += [
            _line(f"window: {timing.window}", f"about {timing.rows:,} rows each"),
            _line("timezone: UTC", "of calendar days, and of times that name no zone"),
            _line("reference:", "what normal looks like: best, the data that the model was trained on"),
            f"  path: {path}",
            f"  start: {_format_time(span.start)}",
            _line(f"  end: {_format_time(span.end)}", "not included"),
            "live:",
        ]
    else:
        lines += [_line("reference:", "no time column was found, so the two paths are compared whole")]
        lines += [f"  path: {path}", _line("live:", "point this at the data to check")]
    lines += [f"  path: {path}"]
    shown = ", ".join(map(_quoted, features[:8])) + f" and {len(features) - 8} more" * (len(features) > 8)
    lines += [f"# Every usable column is checked, unless `features` lists some: {shown}"]
    if skipped := [name for name, field in source.fields.items() if field.skip == "an identifier" and name != unit]:
        lines += [f"# Known as identifiers by name or type, and skipped: {', '.join(map(_quoted, skipped))}"]
    if excluded := [name for name in excluded if name not in features]:
        lines += [_line(f"exclude: [{', '.join(map(_quoted, excluded))}]", "identifiers: hardly a value repeats")]
    if unit and unit not in features:
        lines += [_line(f"unit: {_quoted(unit)}", "rows that share its value resemble each other")]
    if season:
        lines += [_line(f"seasonality: {season}", "the data has this rhythm, so like is compared with like")]
    if any(str(other.window) == "1h" and seasonality(other, features) for other in timings[1:]):
        lines += ["# The data follows the hour. For faster alerts, use `window: 1h` with `seasonality: hour_of_day`."]
    return Starter("\n".join(lines) + "\n" + _OPTIONAL, last_end or None)
