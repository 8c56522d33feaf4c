"""Finding identifiers, clustered rows and seasonality in a table's values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from driftmon.columns import IDENTIFIER, Floats, Ints
from driftmon.operations.starter.timing import CHUNK_ROWS, Timing, window_of
from driftmon.sources import Batch, Source
from driftmon.windows import Window

_SAMPLE_ROWS = 50_000
_EVIDENCE_COLUMNS = 30
_MOST_ROWS_READ = 20_000_000
_SIGNIFICANCE = 1e-4  # of seeing a pattern in one column that has none
_KEY_NAME = re.compile(r"(key|number|num|no|nr|ref|code|hash|index|idx|seq)$", re.IGNORECASE)


@dataclass(frozen=True)
class FirstRows:
    """A table's first rows. Unlike a random sample, they keep the rows of one customer together."""

    source: Source
    batch: Batch | None
    windows: Ints  # each row's window, counted from 1; 0 is before the first

    @classmethod
    def of(cls, source: Source, timing: Timing | None) -> Self:
        batch = next((chunk.open([]) for chunk in source.chunks(None, _SAMPLE_ROWS)), None)
        if batch and timing and batch.times is not None:
            return cls(source, batch, window_of(batch.times, timing.windows) + 1)
        return cls(source, batch, np.zeros(batch.rows if batch else 0, np.intp))

    def discrete(self, names: Sequence[str]) -> list[str]:
        """Return those of the columns that hold text or integers."""
        fields = self.source.fields
        return [name for name in names if fields[name].kinds == ("categorical",) or "int" in fields[name].type[:4]]


def identifiers(sample: FirstRows, usable: Sequence[str]) -> list[str]:
    """Name the columns whose values hardly repeat. Integers must also count up, be dense or be named like a key."""
    found = []
    for name in sample.discrete(usable) if sample.batch else ():
        assert sample.batch
        codes = sample.batch.read(name, "categorical").codes
        known = codes[codes >= 0]
        if len(known) < 30 or len(np.unique(known)) < 0.95 * len(known):
            continue
        if "numeric" in sample.source.fields[name].kinds and not _KEY_NAME.search(name):
            values = sample.batch.read(name, "numeric").values[codes >= 0]
            if np.mean(np.diff(values) > 0) < 0.95 and np.median(np.diff(np.sort(values))) > 1:
                continue
        found.append(name)
    return found


def _numeric(source: Source, names: Sequence[str]) -> list[str]:
    return [name for name in names if "numeric" in source.fields[name].kinds][:_EVIDENCE_COLUMNS]


def _ranks(values: Floats) -> Floats:
    """Return ranks scaled to mean 0 and variance 1, which outliers cannot sway. Missing values stay missing."""
    ordered = np.sort(values[np.isfinite(values)])
    ranks = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / max(2 * len(ordered), 1)
    return np.where(np.isfinite(values), (ranks - 0.5) * np.sqrt(12), np.nan)


def _group_means(values: Floats, groups: Ints) -> Floats:
    known = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(groups, np.where(known, values, 0)) / np.bincount(groups, known)


def _explained_variance(values: Floats, groups: Ints) -> float:
    """Estimate the variance between the groups' means, or return 0 if an F test cannot tell it from chance."""
    from scipy.special import fdtrc

    known = np.isfinite(values)
    labels, groups = np.unique(groups[known], return_inverse=True)
    values, between_df, within_df = values[known], len(labels) - 1, int(known.sum()) - len(labels)
    if between_df < 1 or within_df < 5:
        return 0.0
    fitted = _group_means(values, groups)[groups]
    between = float(np.square(fitted - values.mean()).sum()) / between_df
    within = max(float(np.square(values - fitted).sum()) / within_df, 1e-12)
    real = fdtrc(between_df, within_df, between / within) < _SIGNIFICANCE
    return (between - within) * between_df / len(values) if real else 0.0


def unit_of(sample: FirstRows, usable: Sequence[str]) -> str | None:
    """Find a column such as a customer's id: it has many values, and rows that share one resemble each other."""
    if not (batch := sample.batch):
        return None
    fields = sample.source.fields
    named = [name for name, field in fields.items() if field.skip == IDENTIFIER and "categorical" in field.kinds]
    texts = [name for name in usable if fields[name].kinds == ("categorical",)]
    ranks = [_ranks(batch.read(name, "numeric").values) for name in _numeric(sample.source, usable)]
    centred = [values - _group_means(values, sample.windows)[sample.windows] for values in ranks if len(values)]
    scores: dict[str, tuple[bool, float]] = {}
    for name in named + texts:
        codes = batch.read(name, "categorical").codes
        known = codes >= 0
        groups = codes[known].astype(np.int64) * (sample.windows.max(initial=0) + 1) + sample.windows[known]
        units, distinct = len(np.unique(groups)), len(np.unique(codes[known]))
        # An ordinary category has few labels, and is a feature however well it explains the others.
        many = units >= 30 * len(np.unique(sample.windows)) and (name in named or distinct > max(200, len(groups) / 50))
        if many and len(groups) >= 1.25 * units:
            scores[name] = (
                name in named,
                max((_explained_variance(values[known], groups) for values in centred), default=0),
            )
    return max((name for name in scores if scores[name][1] > 0.1), key=scores.__getitem__, default=None)


def seasonality(timing: Timing, features: Sequence[str]) -> str | None:
    """Return the `seasonality` setting, if row counts or some feature's means follow the weekday or the hour."""
    if str(timing.window) not in ("1d", "1h") or not timing.workable:
        return None
    hourly = timing.window.unit == "h"
    count = min(
        len(timing.windows), 14 * 24 if hourly else 84, max(_MOST_ROWS_READ // timing.rows, 48 if hourly else 14)
    )
    windows, counts = timing.windows[:count], timing.counts[:count]
    slots = np.array([window.start.hour if hourly else window.start.weekday() for window in windows])
    names = _numeric(timing.source, features)
    step = max(1, int(counts.sum()) // (4 * _SAMPLE_ROWS))
    indices, columns = [], []
    for chunk in timing.source.chunks([Window(windows[0].start, windows[-1].end)], CHUNK_ROWS):
        batch = chunk.open(names)
        assert batch.times is not None
        indices.append(window_of(batch.times[::step], windows))
        columns.append([batch.read(name, "numeric").values[::step].copy() for name in names])
    rows = np.concatenate(indices)
    series = [_group_means(_ranks(np.concatenate(parts)), rows) for parts in zip(*columns, strict=True)]
    series.append(np.log1p(counts) / 2)  # a swing of a fifth in size counts as much as 0.1 deviations in a feature
    seasonal = any(_explained_variance(values, slots[: len(values)]) > 0.1**2 for values in series)
    return ("hour_of_day" if hourly else "day_of_week") if seasonal else None
