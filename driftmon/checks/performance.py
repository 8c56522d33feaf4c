"""The `performance` check: the model's metrics from its labels, against those of the labelled reference.

A score is by how much the metric is worse than the reference's, in the metric's own units.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np

from driftmon.calibration.bounds import median, upper_bound
from driftmon.calibration.constants import (
    COVERAGE_NEEDED,
    CRITICAL_RARITY,
    FAULTY_OUTPUTS,
    HARMS,
    MIN_WINDOWS,
    MODEL_BUDGET,
    MOST_LEARNT_HARM,
    RELATIVE_HARMS,
)
from driftmon.checks.common import too_few
from driftmon.checks.protocol import Period
from driftmon.config import NEED_PROBABILITY, Settings, Thresholds
from driftmon.explain import words
from driftmon.performance.metrics import METRICS, Outcome, Value
from driftmon.performance.rows import FAULTS, MATCHES, NO_PREDICTION
from driftmon.performance.tables import ScoredTable
from driftmon.result import Check, CheckKind, Limits
from driftmon.summaries.cells import Cell, pool

KIND: CheckKind = "performance"
Z90 = NormalDist().inv_cdf(0.95)
NEWEST_WINDOWS = 60  # of the reference, which show how a metric varies

Windows = Sequence[tuple[float, float]]  # a metric in each of the reference's windows, with its sampling variance


@dataclass(frozen=True)
class Reading:
    """A check of one metric, with what judging needs of it."""

    check: Check
    value: float | None = None
    reference: float | None = None
    deviation: float = 0.0  # the standard deviation behind its interval
    contradicts: bool = False  # it is from labels, and the estimate was far off


def unscored(kind: CheckKind, metric: str, segment: str | None, reason: str, **details: object) -> Reading:
    return Reading(Check(kind, metric, segment, reason=reason, details=details))


def faulty_outputs(table: ScoredTable, cell: Cell, *, probabilities: bool, side: str = "window") -> str | None:
    """Say what is wrong with the model's outputs, if too many rows would have to be left out."""
    shares = {name: own for name, own in table.shares(FAULTS, cell).items() if probabilities or name == NO_PREDICTION}
    if sum(shares.values()) < FAULTY_OUTPUTS:
        return None
    worst = max(shares, key=shares.__getitem__)
    return f"{words.percent(shares[worst])} of the {side}'s rows {worst}."


@dataclass(frozen=True)
class Baseline:
    """The labelled reference, which sets each metric's usual value and its thresholds."""

    table: ScoredTable
    settings: Settings
    segments: Sequence[str]
    _windows: dict[tuple[str, str | None], Windows] = field(default_factory=dict, repr=False)

    @property
    def metrics(self) -> Sequence[str]:
        return list(self.table.model.config.chosen)

    def obstacle(self, period: Period, segment: str | None = None) -> str | None:
        """Say why the reference cannot serve, if it cannot."""
        rows, least = self.table.labelled_rows(period.reference(segment)), self.settings.min_rows
        if rows or segment:
            return too_few(rows, "labelled rows", "reference", least) if rows < least else None
        target = self.table.model.config.target
        remedy = "Check `model.target`, or use a reference that has them."
        if target.path:
            remedy = "Their table must keep the reference's keys too, unless the reference has that column itself."
        return f"The reference has no labels in {target.column!r}. {remedy}"

    def usual(self, metric: str, period: Period, segment: str | None) -> Outcome:
        cell, strict = period.reference(segment), metric in NEED_PROBABILITY
        reason = self.obstacle(period, segment) or faulty_outputs(
            self.table, cell, probabilities=strict, side="reference"
        )
        found = reason or self.table.metric(metric, cell)
        return f"In the reference: {found}" if isinstance(found, str) and not reason else found

    def whole(self, metric: str) -> Outcome:
        """Return a metric of all the reference's rows. With seasons, it is the mean of theirs."""
        cells = [c for c in self.table.profile.sizes if c.period <= pool() and c.segment is None]
        found = [(self.table.metric(metric, c), rows) for c in cells if (rows := self.table.labelled_rows(c))]
        known = [(own, rows) for own, rows in found if isinstance(own, Value)]
        return (
            Value(*np.average([own for own, _ in known], 0, [n for _, n in known]).tolist()) if known else found[0][0]
        )

    def coverage_needed(self, period: Period) -> float:
        written = self.table.model.config.target.min_coverage
        return written or COVERAGE_NEEDED * (self.table.coverage(period.reference()) or 1.0)

    def windows(self, metric: str, segment: str | None) -> Windows:
        if (metric, segment) not in self._windows:
            table, least = self.table, self.settings.min_rows
            cells = sorted(cell for cell in table.profile.sizes if cell.period >= 0 and cell.segment == segment)
            cells = [cell for cell in cells[-NEWEST_WINDOWS:] if table.labelled_rows(cell) >= least]
            found = ((table.metric(metric, cell), table.effective_rows(cell, table.icc)) for cell in cells)
            self._windows[metric, segment] = [(v.value, v.variance / n) for v, n in found if isinstance(v, Value)]
        return self._windows[metric, segment]

    def reading(
        self,
        kind: CheckKind,
        metric: str,
        period: Period,
        segment: str | None,
        value: float,
        deviation: float,
        noise: float,
        windows: Windows,
    ) -> Reading:
        """Set a value against the reference. `noise` is the variance of their difference if nothing has changed."""
        usual, definition = self.usual(metric, period, segment), METRICS[metric]
        assert isinstance(usual, Value)
        limits, reason = self._limits(kind, metric, period, segment, noise, windows)
        check = Check(
            kind,
            metric,
            segment,
            score=max(0.0, definition.harm(value, usual.value)),
            thresholds=limits,
            reason=reason,
            explanation=sentence(metric, value, usual.value, estimated=kind != KIND),
            details={"value": value, "reference": usual.value, "interval": interval(metric, value, deviation)},
        )
        return Reading(check, value, usual.value, deviation)

    def least_harms(self, metric: str, period: Period, segment: str | None) -> tuple[float, float]:
        """Return the least change for the worse that is worth a warning, and a page."""
        if metric in HARMS:
            return HARMS[metric]
        usual = self.usual("rmse" if metric == "bias" else metric, period, segment)
        scale = max(usual.value if isinstance(usual, Value) else 0.0, 1e-9)
        return RELATIVE_HARMS[metric][0] * scale, RELATIVE_HARMS[metric][1] * scale

    def _limits(
        self, kind: CheckKind, metric: str, period: Period, segment: str | None, noise: float, windows: Windows
    ) -> tuple[Limits, str]:
        alpha = self.settings.false_alarm_rate * MODEL_BUDGET / (2 * len(self.metrics))
        if self.segments:
            alpha /= 2 * (len(self.segments) if segment else 1)
        spread = math.sqrt(noise) * self.settings.noise_floor
        floor, rare_floor = (-NormalDist().inv_cdf(own) * spread for own in (alpha, alpha / CRITICAL_RARITY))
        model = self.table.model.config
        if isinstance(written := model.chosen[metric].thresholds or model.thresholds, Thresholds):
            levels = written.warning, written.critical
            warning, critical = (level and max(level, floor) for level in levels)
            raised = ", raised to what chance alone reaches with this many rows" * ((warning, critical) != levels)
            return Limits(warning, critical), f"Thresholds come from the config{raised}."
        least, least_critical = self.least_harms(metric, period, segment)
        learnt = min(_window_effect(metric, windows, alpha), MOST_LEARNT_HARM[kind] * least)
        warning = max(least, math.hypot(floor, learnt))
        if warning == least:
            reason = "Thresholds are the defaults: the smallest change worth an alarm."
        elif learnt <= floor / 2:
            reason = "Thresholds are what chance alone reaches with this many rows."
        else:
            reason = f"Thresholds are learnt from how the reference's {len(windows)} windows differ."
        return Limits(warning, max(least_critical, math.hypot(rare_floor, 1.5 * learnt))), reason


def _window_effect(metric: str, windows: Windows, alpha: float) -> float:
    """Return by how much a window's own character makes a metric worse, with probability `alpha`."""
    if len(windows) < MIN_WINDOWS:
        return 0.0
    harms = [METRICS[metric].harm(value, 0.0) for value, _ in windows]
    return upper_bound(harms, [variance for _, variance in windows], 0.0, alpha) - median(harms)


def interval(metric: str, value: float, deviation: float) -> list[float]:
    """Return the 90% interval, within the metric's range."""
    return [METRICS[metric].clip(value + side * Z90 * deviation) for side in (-1, 1)]


def sentence(metric: str, value: float, reference: float, *, estimated: bool) -> str:
    """Word a metric beside the reference's.

    >>> sentence("accuracy", 0.7412, 0.8307, estimated=True)
    'accuracy is about 0.74, down from 0.83'
    """
    definition = METRICS[metric]
    digits = 2 if definition.share and estimated and max(value, reference) < 0.95 else 3
    now, before = (words.number(own, digits) for own in (value, reference))
    moved = "as in the reference" if now == before else f"{'up' if value > reference else 'down'} from {before}"
    return f"{definition.title} is {'about ' * estimated}{now}, {moved}"


def measure(baseline: Baseline, live: ScoredTable, period: Period) -> Iterator[Reading]:
    """Yield each metric of all the rows, and then of each segment."""
    for segment in (None, *baseline.segments):
        cell = period.live(segment)
        facts = {"coverage": live.coverage(cell), "labelled_rows": live.labelled_rows(cell)}
        matches = {name: round(share, 6) for name, share in live.shares(MATCHES, cell).items()}
        unknown = live.unknown_classes(cell)
        extras = {name: own for name, own in (("keys", matches), ("unknown_classes", unknown)) if own}
        for metric in baseline.metrics:
            found = _measured(baseline, live, period, segment, metric)
            check, notes = found.check, _notes(matches, unknown)
            check = replace(check, details={**check.details, **facts, **extras})
            yield replace(found, check=replace(check, explanation=check.explanation and check.explanation + notes))


def _measured(baseline: Baseline, live: ScoredTable, period: Period, segment: str | None, metric: str) -> Reading:
    cell, usual = period.live(segment), baseline.usual(metric, period, segment)
    known = {"reference": usual.value} if isinstance(usual, Value) else {}
    found = _obstacle(baseline, live, period, segment, metric) or live.metric(metric, cell)
    if isinstance(found, str):
        return unscored(KIND, metric, segment, baseline.obstacle(period) or found, **known)
    icc = baseline.table.icc
    rows = live.effective_rows(cell, icc)
    # A share of 0 or 1 shows no variance, however few the rows. One more row of the other kind allows for that.
    edge = METRICS[metric].share / rows**2
    deviation = math.sqrt(found.variance / rows + edge)
    if isinstance(usual, str):
        return unscored(
            KIND, metric, segment, usual, value=found.value, interval=interval(metric, found.value, deviation)
        )
    before = baseline.table.effective_rows(period.reference(segment), icc)
    # Errors have long tails, so a window that is worse by chance also varies more than the reference does.
    noise = max(usual.variance, (usual.variance + found.variance) / 2) / rows + usual.variance / before + edge
    windows = baseline.windows(metric, segment)
    return baseline.reading(KIND, metric, period, segment, found.value, deviation, noise, windows)


def _obstacle(baseline: Baseline, live: ScoredTable, period: Period, segment: str | None, metric: str) -> str | None:
    cell, least = period.live(segment), baseline.settings.min_rows
    if (rows := live.profile.sizes[cell].rows if cell in live.profile.sizes else 0) < least:
        return too_few(rows, "rows", "window", least)
    if reason := faulty_outputs(live, cell, probabilities=metric in NEED_PROBABILITY):
        return reason
    if live.model.label_fault:
        return f"The labels cannot be read: {live.model.label_fault}"
    coverage, needed = live.coverage(cell), baseline.coverage_needed(period)
    if not coverage:
        return "No row has a label yet."
    # A segment's own rows may always have been labelled less often than the rest.
    share = min(
        1.0, baseline.table.coverage(period.reference(segment)) / (baseline.table.coverage(period.reference()) or 1)
    )
    if live.coverage(period.live()) < needed or coverage < needed * share:
        return (
            f"{words.percent(coverage)} of the rows have a label so far. The first to come are often unusual, "
            f"so a verdict waits for {words.percent(needed)}."
        )
    return too_few(rows, "labelled rows", "window", least) if (rows := live.labelled_rows(cell)) < least else None


def _notes(matches: Mapping[str, float], unknown: Mapping[str, float]) -> str:
    """Tell of the rows that the join or the classes make doubtful."""
    notes = [
        f"{words.percent(matches[name])} of the rows {said}" for name, said in KEY_FAULTS.items() if matches.get(name)
    ]
    if unknown:
        names = words.listing([words.label(name) for name in sorted(unknown, key=lambda name: -unknown[name])])
        notes.append(
            f"{words.percent(sum(unknown.values()))} of the rows have a class that the reference lacks ({names})"
        )
    return "".join(f"; {note}" for note in notes)


KEY_FAULTS = {
    "conflicting": "have several labels that differ",
    "duplicate": "have the same label more than once",
    "unmatched": "have a key that the labels lack",
    "keyless": "have no key",
}
