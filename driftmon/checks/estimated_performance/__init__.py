"""The `estimated_performance` check: the model's metrics before the labels come.

Which inputs are broken is known only when the window is judged. So the estimate is made with all of them, and again
without each that looks suspect.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from driftmon.calibration.constants import ESTIMATOR_ROWS, MOST_SUSPECTS, MOVE_ERROR, SHIFT_ERROR
from driftmon.checks.common import too_few
from driftmon.checks.estimated_performance.estimator import Estimator
from driftmon.checks.estimated_performance.inputs import Shift
from driftmon.checks.estimated_performance.validation import Validation, against
from driftmon.checks.performance import Baseline, Reading, faulty_outputs, unscored
from driftmon.checks.protocol import LiveTable, Period
from driftmon.columns import Floats, Ints
from driftmon.performance.metrics import METRICS, Outcome, Value, compute
from driftmon.performance.tables import Sample, ScoredTable
from driftmon.result import CheckKind
from driftmon.summaries.cells import OTHER_SEGMENT

KIND: CheckKind = "estimated_performance"


@dataclass(frozen=True)
class Estimate:
    without: Sequence[str]  # the inputs that it takes to be broken
    readings: Sequence[Reading]
    cost: float = 0.0  # the rise in the share of wrong classes, or in the absolute error
    stuck: bool = False  # its inputs are constant, as in no period of the reference: broken, whatever other checks say


def estimate(
    baseline: Baseline, estimator: Estimator, live: ScoredTable, window: LiveTable, sample: Sample
) -> tuple[list[Estimate], dict[str, float]]:
    """Return the estimates, first the one with all inputs, and what each input's shift alone is likely to cost."""
    period, rows = window.period, np.flatnonzero(sample.scored)
    metrics = [name for name in baseline.metrics if name != "calibration"]  # probable labels are calibrated as such
    if reason := _obstacle(baseline, estimator, live, window, len(rows)):
        return [Estimate((), [unscored(KIND, name, None, reason) for name in metrics])], {}
    import sklearn.ensemble  # noqa: F401  Its OpenMP must be loaded before it can be limited.

    # On few rows threads gain nothing, and on a busy worker they wait for each other many times as long.
    with threadpool_limits(1):
        sample, matrix = sample.take(rows), estimator.encode(window.samples, rows)
        shifts = {
            name: own.shift(column) for (name, own), column in zip(estimator.inputs.items(), matrix.T, strict=True)
        }
        scoring = _Scoring(baseline, estimator, live, period, sample, metrics, _members(baseline, window, rows))
        sound = estimator.labels(matrix, sample)
        found = [scoring.estimate((), sound, shifts, 0.0, estimator.validation)]
        for without in _suspects(shifts):
            suspect = np.logical_or.reduce([shifts[name].suspect for name in without])
            labels, broken = sound.copy(), np.flatnonzero(suspect)
            restored = {name: own for name in without if (own := shifts[name].restored) is not None}
            mended = np.column_stack([restored.get(name, own) for name, own in zip(shifts, matrix.T, strict=True)])
            lost = {*without} - {*restored}
            labels[broken] = estimator.labels_despite(mended[broken], sample.take(broken), lost)
            validation = estimator.validation_despite(lost)
            found.append(scoring.estimate(without, labels, shifts, float(suspect.mean()), validation))
    return found, {name: shift.cost for name, shift in shifts.items()}


def _obstacle(baseline: Baseline, estimator: Estimator, live: ScoredTable, window: LiveTable, rows: int) -> str | None:
    least = baseline.settings.min_rows
    if window.rows < least:
        return too_few(window.rows, "rows", "window", least)
    if reason := baseline.obstacle(window.period) or faulty_outputs(live, window.period.live(), probabilities=True):
        return reason
    if reason := faulty_outputs(baseline.table, window.period.reference(), probabilities=True, side="reference"):
        return reason
    if len(estimator.usable) < ESTIMATOR_ROWS:
        return f"The estimate learns from {ESTIMATOR_ROWS} labelled reference rows, and has {len(estimator.usable)}."
    return None if rows else "No prediction is of a class that the reference has."


def _suspects(shifts: Mapping[str, Shift]) -> list[list[str]]:
    """Return the sets of inputs that may turn out broken: the likeliest alone, and then together.

    Where familiar values swell in many columns at once, other rows have come, and the inputs are sound.
    """
    ranked = sorted((name for name, own in shifts.items() if own.suspect.any()), key=lambda n: -shifts[n].priority)
    foreign = [name for name in ranked if shifts[name].foreign]
    together = [foreign[:count] for count in sorted({2, len(foreign)}) if 2 <= count <= len(foreign)]
    return [*([name] for name in ranked[:MOST_SUSPECTS]), *together]


def _members(baseline: Baseline, window: LiveTable, rows: Ints) -> dict[str | None, Ints]:
    """Return the positions, among these sampled rows, of all of them and of each segment's."""
    found: dict[str | None, Ints] = {None: np.arange(len(rows))}
    if segments := window.tags.segments:
        names = np.array([name if name in baseline.segments else OTHER_SEGMENT for name in segments.names], object)
        found |= {name: np.flatnonzero(names[segments.codes[rows]] == name) for name in baseline.segments}
    return found


@dataclass(frozen=True)
class _Scoring:
    baseline: Baseline
    estimator: Estimator
    live: ScoredTable
    period: Period
    sample: Sample
    metrics: Sequence[str]
    members: Mapping[str | None, Ints]

    def estimate(
        self, without: Sequence[str], labels: Floats, shifts: Mapping[str, Shift], broken: float, despite: Validation
    ) -> Estimate:
        """Score the predictions against these labels.

        `broken` is the share of the rows with a broken input, and `despite` validates the labels of those rows.
        """
        model, least, readings = self.live.model, self.baseline.settings.min_rows, []
        shift = max([0.0, *(own.distance for name, own in shifts.items() if name not in without)])
        for segment, rows in self.members.items():
            if len(rows) < (least if segment else 1):
                reason = too_few(len(rows), "sampled rows", "window", least)
                readings += [unscored(KIND, name, segment, reason) for name in self.metrics]
                continue
            scored = against(model, self.sample.take(rows), labels[rows])
            readings += [
                self._reading(name, segment, compute(name, scored), len(rows), shift, broken, despite)
                for name in self.metrics
            ]
        if without:
            told = {"without": list(without)}
            readings = [replace(r, check=replace(r.check, details={**r.check.details, **told})) for r in readings]
        predicted = self.sample.predicted
        losses = 1 - labels[np.arange(len(labels)), predicted.astype(np.intp)] if model.classes else None
        loss = np.abs(predicted[:, None] - labels).mean() if losses is None else losses.mean()
        stuck = bool(without) and all(shifts[name].stuck for name in without)
        return Estimate(without, readings, float(loss - np.nanmean(self.baseline.table.losses)), stuck)

    def _reading(
        self,
        name: str,
        segment: str | None,
        found: Outcome,
        rows: int,
        shift: float,
        broken: float,
        despite: Validation,
    ) -> Reading:
        baseline, period, sound = self.baseline, self.period, self.estimator.validation
        record, usual = sound.record(name), baseline.usual(name, period, segment)
        whole = baseline.whole(name)
        if not isinstance(found, Value) or isinstance(record, str) or isinstance(usual, str) or isinstance(whole, str):
            return unscored(KIND, name, segment, next(r for r in (found, record, usual, whole) if isinstance(r, str)))
        # On the reference, the estimate should give the value that its labels show.
        value = METRICS[name].clip(found.value + (1 - broken) * (whole.value - record.value))
        size = self.live.profile.sizes[period.live(segment)]
        effective = size.effective_rows(baseline.table.icc)
        sampling = record.variance / rows if rows < size.rows else 0.0
        leaving = (MOVE_ERROR * (value - usual.value)) ** 2 + (SHIFT_ERROR * shift) ** 2 * found.variance
        misses = sound.misses(name)
        later = (1 - broken) * misses.later + broken * max(misses.later, despite.misses(name).later)
        deviation = math.sqrt(found.variance / effective + sampling + later + leaving)
        noise = record.variance / effective + sampling
        if segment:  # there, the correction above does not cancel the estimate's own error
            noise += misses.variance + usual.variance / baseline.table.effective_rows(period.reference(segment), 1.0)
        values = misses.values if self.estimator.windows and not segment else ()
        windows = [(own, record.variance / count) for own, count in values]
        return baseline.reading(KIND, name, period, segment, value, deviation, noise, windows)
