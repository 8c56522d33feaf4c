"""Locating an incident in a window's sampled rows: its slice, its onset, and what happened to those rows."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Any, Self

import numpy as np

from driftmon.columns import Column, Floats, Labels, Numbers, Vectors
from driftmon.explain.changes import Binned, Change, Mask
from driftmon.explain.conditions import Condition, LabelColumn, NumberColumn
from driftmon.explain.effects import EMPTY, effect
from driftmon.explain.onsets import STEPS, find_onset, since
from driftmon.explain.slices import Search, Slice
from driftmon.result import DRIFT_KINDS, CheckKind
from driftmon.stats.ranks import correlation, ranks
from driftmon.summaries.cells import TOP_BIT, Tags, compact, scramble
from driftmon.summaries.profile import present
from driftmon.windows import from_micros, micros

# Values that are all but new are tried first, since they stand out even where all the rows have drifted a little.
RATIOS = (10.0, 1.05)
SHARED_KINDS = ("joint", "relation")  # of check, which no one column owns
LEAST_CORRELATION = 0.6  # of ranks, below which a shuffled row looks much like any other
LEAST_APART = 0.1  # by which ranks, from -1 to 1, must have moved apart. Shuffling all rows leaves them 0.67 apart.
REFERENCE_ROWS, REFERENCE_TIMES = 2000, 2  # no more are used than the first, plus the second times the window's


@dataclass(frozen=True)
class Sample:
    """One side's sampled rows."""

    columns: Mapping[str, Column]
    tags: Tags

    def take(self, rows: Any) -> Self:
        return type(self)({name: column.take(rows) for name, column in self.columns.items()}, self.tags.take(rows))


@dataclass(frozen=True)
class Samples:
    """The rows that a window's incidents are located in. They are never stored."""

    live: Sample
    main: Sample  # the reference that drift is measured from
    nearest: Sample  # the one that is most like the recent windows
    start: datetime | None
    repeats: bool  # whether a heavy row may have been drawn several times
    outputs: Collection[str] = ()  # the model's, which follow from the other columns and so are never a cause


@dataclass(frozen=True)
class Subject:
    """What to locate: the change that one kind of check found in a column."""

    kind: CheckKind
    column: str
    others: tuple[str, ...] = ()  # the columns that changed with it. They are symptoms, so no condition is on them.


@dataclass(frozen=True)
class Location:
    """What the search found, as aggregates. It has neither conditions nor an onset if the change is everywhere."""

    subject: Subject
    conditions: tuple[Condition, ...] = ()
    share: float = 1.0  # of the window's rows, that meet the conditions
    onset: datetime | None = None
    effect: str | None = None  # completes "amount ...", where all these rows changed in one plain way

    @property
    def found(self) -> bool:
        return bool(self.conditions or self.onset)

    @property
    def slice(self) -> dict[str, Any] | None:
        where = {own.column: list(own.labels) or {"min": own.low, "max": own.high} for own in self.conditions}
        return {"where": where, "share": self.share} if where else None


@dataclass(frozen=True)
class _Table:
    """A window's sampled rows, followed by a reference's."""

    live: Mask
    columns: Mapping[str, Numbers | Labels]
    search: Search  # on every column that may be a cause
    times: NumberColumn

    @classmethod
    def of(cls, samples: Samples, reference: Sample) -> Self:
        window = samples.live.take(_first_draws(samples.live)) if samples.repeats else samples.live
        n, m = len(window.tags.windows), len(reference.tags.windows)
        reference = reference.take(slice(None, None, 1 + m // (REFERENCE_ROWS + REFERENCE_TIMES * n)))
        live = np.arange(n + len(reference.tags.windows)) < n
        # A stored reference has sampled values only of the columns in its joint checks.
        columns = {
            name: _joined(column, before)
            for name, column in sorted(window.columns.items())
            if n and (before := reference.columns.get(name)) and type(before) is type(column) and present(before).any()
        }
        causes = {
            name: LabelColumn(name, own, live) if isinstance(own, Labels) else NumberColumn(name, own.values, live)
            for name, own in columns.items()
            if not (name in samples.outputs or isinstance(window.columns[name], Vectors))
        }
        held_out = np.concatenate([_held_out(window.tags), _held_out(reference.tags)])
        seconds = np.concatenate([_seconds(window.tags), _seconds(reference.tags)])
        return cls(live, columns, Search(causes, held_out), NumberColumn("", seconds, live, STEPS))


def locate(samples: Samples, subjects: Iterable[Subject]) -> list[Location]:
    """Find the rows in which each subject's column changed, and since when."""
    table = cache(lambda drift: _Table.of(samples, samples.main if drift else samples.nearest))
    return [_locate(samples, table(own.kind in DRIFT_KINDS), own) for own in subjects]


def _locate(samples: Samples, table: _Table, subject: Subject) -> Location:
    drift, everywhere = subject.kind in DRIFT_KINDS, Location(subject)
    live, times, columns = table.live, table.times, dict(table.columns)
    if subject.column not in columns:
        return everywhere
    changed = columns.pop(subject.column)
    # Labels that drift along with the column are a likely cause: a new version of an app, say.
    symptoms = {
        subject.column,
        *(name for name in subject.others if not (drift and isinstance(columns.get(name), Labels))),
    }
    search = replace(
        table.search, columns={name: own for name, own in table.search.columns.items() if name not in symptoms}
    )
    conditions, onset = _search(Binned.of(changed, live, only_empty=subject.kind == "missing"), search, times)
    said = None
    if conditions or onset is not None:
        rows = search.rows(conditions) & since(onset, times)
        said = effect(changed, rows & live, rows & ~live if (rows & ~live).sum() >= 20 else ~live)
        said = said if subject.kind != "missing" or said == EMPTY else None  # the gaps were located, and not the values
    elif subject.kind in SHARED_KINDS and (related := _against_partner(changed, columns, live)):
        # A bad join leaves each column's values as they were, and shows only against a related column.
        partner, residuals = related
        search = replace(search, columns={name: own for name, own in search.columns.items() if name != partner})
        conditions, onset = _search(Binned.of(residuals, live, only_empty=False), search, times)
        rows, said = search.rows(conditions) & since(onset, times), f"no longer goes with {partner}"
        if residuals.values[rows & live].mean() < LEAST_APART + residuals.values[~live].mean():
            return everywhere
    if not conditions and onset is None:
        return everywhere
    began = None
    if onset is not None and samples.start:
        began = from_micros(micros(samples.start) + round(onset * 1e6), "UTC")
    share = np.all([meets(samples.live.columns[own.column], own) for own in conditions], axis=0).mean()
    conditions = [search.columns[own.column].plainest(own) for own in conditions]
    return Location(subject, tuple(conditions), round(float(share), 4), began, said)


def meets(column: Column, condition: Condition) -> Mask:
    return condition.of_labels(column) if isinstance(column, Labels) else condition.of_numbers(column.values)


def _against_partner(
    column: Numbers | Labels, others: Mapping[str, Numbers | Labels], live: Mask
) -> tuple[str, Numbers] | None:
    """Return the column that this one follows most closely in the reference, and how far each row's ranks are apart."""
    if not isinstance(column, Numbers):
        return None
    usual, numbers = (
        ranks(column.values[~live]),
        {name: own for name, own in others.items() if isinstance(own, Numbers)},
    )
    found = {name: own[0] for name in numbers if (own := correlation(usual, ranks(numbers[name].values[~live])))}
    partner = max(found, key=lambda name: abs(found[name]), default=None)
    if partner is None or abs(found[partner]) < LEAST_CORRELATION:
        return None
    # Both sides are ranked together, so that one value has one rank.
    apart = np.abs(ranks(column.values) - np.sign(found[partner]) * ranks(numbers[partner].values))
    return partner, Numbers(np.nan_to_num(apart))  # a gap is no disagreement


def _search(column: Binned, search: Search, times: NumberColumn) -> tuple[Slice, float | None]:
    everyone, onset = np.ones(len(column.live), bool), None
    tried: list[Change] = []
    for ratio in RATIOS:
        change = column.change(~search.held_out, ratio)
        if not change.count(everyone)[0] or any(np.array_equal(change.marks, own.marks) for own in tried):
            continue
        tried.append(change)
        # Time is tried first, or a column that follows the clock would pass for the slice of a change in all rows.
        rough = find_onset(change, times, everyone, sharp=False)
        if found := search.find(change, since(rough, times)):
            return _dated(*found, search, times, rough)
        if rough is not None and onset is None:
            later = since(rough, times)
            onset = find_onset(column.change_in(later, ~later), times, everyone)
    return [], onset


def _dated(
    conditions: Slice, change: Change, search: Search, times: NumberColumn, rough: float | None
) -> tuple[Slice, float | None]:
    """Find the onset among a slice's own rows. The `rough` one may only have been when such rows begin to come."""
    all_day = conditions if rough is None else search.fitted(conditions, change, since(None, times))
    if all_day and find_onset(change, times, search.rows(all_day)) is None:
        return all_day, None
    onset = find_onset(change, times, search.rows(conditions))
    return search.fitted(conditions, change, since(onset, times)), onset


def _joined(live: Column, reference: Column) -> Numbers | Labels:
    """Lay the two sides end to end. Labels are put in order, so that ties fall alike however the rows were read."""
    if isinstance(live, Labels) and isinstance(reference, Labels):
        sides = [compact(live), compact(reference)]
        names = sorted({name for side in sides for name in side.names})
        index = {name: code for code, name in enumerate(names)}
        return Labels(np.concatenate([np.array([*map(index.get, own.names), -1])[own.codes] for own in sides]), names)
    # Of vectors, only the gaps can be located.
    values = (
        own.values if isinstance(own, Numbers) else np.where(present(own), 1, np.nan) for own in (live, reference)
    )
    return Numbers(np.concatenate(list(values), dtype=np.float64))


def _held_out(tags: Tags) -> Mask:
    """Choose half of the rows, keeping those of one unit together."""
    hashes = scramble(np.arange(1, len(tags.windows) + 1)) if tags.units is None else tags.units
    return np.asarray(hashes >= TOP_BIT)


def _seconds(tags: Tags) -> Floats:
    return (
        np.full(len(tags.windows), np.nan)
        if tags.offsets is None
        else np.where(tags.windows < 0, np.nan, tags.offsets / 1e6)
    )


def _first_draws(sample: Sample) -> Any:
    """Return the rows that differ from the one before. One row that is drawn ten times must not get its label named."""
    arrays = (own.codes if isinstance(own, Labels) else np.nan_to_num(own.values) for own in sample.columns.values())
    differs = np.any([own[1:] != own[:-1] for own in arrays if own.ndim == 1] or [np.empty(0, bool)], axis=0)
    return np.flatnonzero(np.append(len(sample.tags.windows) > 0, differs))
