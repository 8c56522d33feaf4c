"""Writing a first config from the data, for `driftmon init`. Only here do values, and not types, decide settings."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from driftmon import storage
from driftmon.columns import IDENTIFIER
from driftmon.errors import DataError
from driftmon.operations.starter.kinds import calendar_columns, integer_codes, model_versions
from driftmon.operations.starter.models import guess_model
from driftmon.operations.starter.patterns import FirstRows, identifiers, seasonality, unit_of
from driftmon.operations.starter.timing import Timing, dated_path, find_timings
from driftmon.planning.stored import refuse_as_table
from driftmon.sources import Source, open_source
from driftmon.windows import Window

_COMMENT_COLUMN = 32
_OPTIONAL = """
# thresholds: {warning: 0.1, critical: 0.25}   # by default they are learnt from the reference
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


def draft(data: str, folder: Path | None = None, reference: str | None = None) -> Starter:
    """Guess a monitor for this data. Its paths are relative to `folder`, where it will be kept, or else absolute.

    Without a `reference` of its own, the data's first windows are the reference.
    """
    source = open_source(data)
    timings = find_timings(data, source)
    if not timings and (dated := dated_path(data, source)):
        data, timings = dated, find_timings(dated, source, [("date", None, "the date in the files' paths")])
    timing = timings[0] if timings else None
    time_column, time_format = (timing.column, timing.format) if timing else (None, None)
    before = open_source(reference, time_column=time_column, time_format=time_format) if reference else None
    if before:
        refuse_as_table(before.fields, str(reference))
    sample = FirstRows.of(timing.source if timing else source, timing)
    columns = _choose_columns(sample, timing, before)
    if not columns.features:
        lacks = f"{data} and {reference} share no" if reference else f"{data} has no"
        raise DataError(f"{lacks} column that can be checked: only times, identifiers or types with no distance.")
    season = seasonality(timing, columns.features) if timing and (not before or _has_seasons(before)) else None

    last_end = timing and _format_time(timing.windows[-1].end)
    lines = ["# A starter monitor. Read it through: each setting is a guess from the data."]
    lines += [f"# To check the data's last window: driftmon check FILE --at {last_end}"] * bool(last_end)
    lines += ["version: 1", f"name: {_quoted(_name(data))}"]
    if timing:
        lines += [_line(f"time_column: {_quoted(timing.column)}", timing.origin)]
        lines += [_line(f"time_format: {_quoted(timing.format or '')}", "judged by its values")] * bool(timing.format)
        lines += [_line(f"window: {timing.window}", f"about {timing.rows:,} rows each")]
        lines += [_line("timezone: UTC", "of calendar days, and of times that name no zone")]
    lines += _sides(_path(data, folder), reference and _path(reference, folder), timing, season)
    history = "history" if folder else _path("history", None)
    lines += [_line(f"history: {history}", "follows incidents from window to window; every worker must reach it")]
    lines += _column_lines(columns, sample)
    lines += _model_lines(FirstRows.of(before, None) if before else sample, sample, columns)
    if season:
        lines += [_line(f"seasonality: {season}", "the data has this rhythm, so like is compared with like")]
    if any(str(other.window) == "1h" and seasonality(other, columns.features) for other in timings[1:]):
        lines += ["# The data follows the hour. For faster alerts, use `window: 1h` with `seasonality: hour_of_day`."]
    return Starter("\n".join(lines) + "\n" + _OPTIONAL, last_end or None)


def _path(data: str, folder: Path | None) -> str:
    path = storage.absolute(data)
    return _quoted(os.path.relpath(path, folder.resolve()) if folder and not storage.is_uri(path) else path)


def _has_seasons(reference: Source) -> bool:
    """Say whether a reference has times, and two of each weekday."""
    extent = reference.extent()
    return bool(extent and (extent.end - extent.start).days >= 13)


def _sides(live: str, reference: str | None, timing: Timing | None, season: str | None) -> list[str]:
    if reference:
        return [_line("reference:", "what normal looks like"), f"  path: {reference}", "live:", f"  path: {live}"]
    if not timing:
        whole = _line("reference:", "no time column was found, so the two paths are compared whole")
        return [whole, f"  path: {live}", _line("live:", "point this at the data to check"), f"  path: {live}"]
    span = _reference_span(timing, season)
    return [
        _line("reference:", "what normal looks like: best, the data that the model was trained on"),
        f"  path: {live}",
        f"  start: {_format_time(span.start)}",
        _line(f"  end: {_format_time(span.end)}", "not included"),
        "live:",
        f"  path: {live}",
    ]


@dataclass(frozen=True)
class _Columns:
    features: Sequence[str]
    excluded: Mapping[str, str]  # each with the reason
    unit: str | None
    versions: Sequence[str]


def _choose_columns(sample: FirstRows, timing: Timing | None, reference: Source | None) -> _Columns:
    def usable_in(source: Source) -> list[str]:
        fields = ((name, own) for name, own in source.fields.items() if name != (timing and timing.column))
        return [name for name, own in fields if own.kinds and not (own.skip or own.partition_only)]

    live, before = sample.source, reference or sample.source
    usable = [name for name in usable_in(live) if name in before.fields]
    unit, versions = unit_of(sample, usable), model_versions(sample)
    unit = unit if unit in before.fields else None
    excluded = {name: "an identifier: hardly a value repeats" for name in identifiers(sample, usable) if name != unit}
    excluded |= dict.fromkeys(calendar_columns(timing, usable) if timing else (), "it only follows the calendar")
    excluded |= {name: "the model's version, which each deploy changes" for name in versions if name in usable}
    if not (features := [name for name in usable if name != unit and name not in excluded]):
        features, excluded, unit = usable, {}, None
    gone = (name for name, own in before.fields.items() if name not in live.fields and not own.partition_only)
    return _Columns(features, excluded | dict.fromkeys(gone, "only the reference has it"), unit, versions)


def _column_lines(columns: _Columns, sample: FirstRows) -> list[str]:
    features, fields = columns.features, sample.source.fields
    shown = ", ".join(map(_quoted, features[:8])) + f" and {len(features) - 8} more" * (len(features) > 8)
    lines = [f"# Every usable column is checked, unless `features` lists some: {shown}"]
    if codes := integer_codes(sample, features):
        typed = ", ".join(f"{_quoted(name)}: categorical" for name in codes)
        lines += ["# These integers look like codes. If 3 is no nearer to 4 than to 40, check them as labels:"]
        lines += [f'# features: {{"*": {{}}, {typed}}}']
    if skipped := [name for name, field in fields.items() if field.skip == IDENTIFIER and name != columns.unit]:
        lines += [f"# Identifiers by name or type, checked only for broken data: {', '.join(map(_quoted, skipped))}"]
    lines += ["exclude:"] * bool(columns.excluded)
    lines += [_line(f"  - {_quoted(name)}", why) for name, why in columns.excluded.items()]
    for name in map(_quoted, columns.versions[:1]):
        lines += [f"# {name} seems to name the model. To compare each model's rows with a reference of its own, list"]
        lines += [f"# the references, each with `from`, `model_version` and `live_where: {{{name}: ...}}`."]
    if columns.unit:
        lines += [_line(f"unit: {_quoted(columns.unit)}", "rows that share its value resemble each other")]
    return lines


def _model_lines(reference: FirstRows, live: FirstRows, columns: _Columns) -> list[str]:
    """Propose a `model` block. It is commented out unless the labels are beyond doubt, and in the live rows too."""
    fields = reference.source.fields
    names = [name for name, own in fields.items() if own.kinds and not (own.skip or own.partition_only)]
    guess = guess_model(reference, names) or guess_model(live, columns.features)
    if not guess or guess.prediction not in live.source.fields:
        return []
    probability, target = guess.probability, _quoted(guess.target or "LABEL")
    block = [f"  task: {guess.task}", f"  prediction: {_quoted(guess.prediction)}"]
    if isinstance(probability, Mapping):
        pairs = (f"{json.dumps(own)}: {_quoted(name)}" for own, name in probability.items())
        block += [f"  probability: {{{', '.join(pairs)}}}"]
    elif probability:
        block += [f"  probability: {_quoted(probability)}"]
    in_rows = guess.target in live.source.fields
    block += [f"  target: {target}" if in_rows else f"  target: {{path: LABELS, column: {target}, join_on: KEY}}"]
    if guess.prediction not in fields:
        advice = "give the reference the model's outputs and the true labels"
    elif not in_rows:
        advice = "say where the true labels are"
    elif not (guess.named and guess.target in fields):
        advice = f"make sure that {target} holds the true labels"
    else:
        return [_line("model:", "checks its performance, from labels and before they come"), *block]
    return [
        f"# To check the model's performance, {advice}, and switch this on:",
        *(f"# {own}" for own in ["model:", *block]),
    ]
