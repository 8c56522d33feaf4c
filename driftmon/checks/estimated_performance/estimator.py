"""Estimating a model's metrics on rows without labels, by scoring its predictions against probable labels."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from driftmon.calibration.constants import KNOWLEDGE_KEPT, MIN_WINDOWS, STRETCHES
from driftmon.checks.estimated_performance.inputs import Encoding, Input
from driftmon.checks.estimated_performance.label_models import LabelModel, fit_classes, fit_numbers
from driftmon.columns import Column, Floats, Ints
from driftmon.performance.metrics import Scored, Value, compute
from driftmon.performance.rows import LEAST_PROBABILITY, ModelColumns
from driftmon.performance.tables import Sample, ScoredTable
from driftmon.summaries.cells import split
from driftmon.summaries.values import Values

PERIOD_ROWS = 20  # the least that a reference's window needs in the sample, to show how windows vary
NEWEST_PERIODS = 60
_RANDOM_GROUPS = 20


@dataclass(frozen=True)
class Record:
    """How one metric's estimate did on the reference's own rows, when their labels were held out."""

    value: float  # on all those rows
    variance: float  # of the estimate itself, for one row
    error: float  # the variance between periods of its error, beyond the noise of the labels
    windows: Sequence[tuple[float, int]]  # its value in each of the reference's windows, with the rows


@dataclass(frozen=True)
class Estimator:
    table: ScoredTable  # the reference
    columns: Mapping[str, Column]  # the sampled rows of the model's inputs
    _models: dict[tuple[frozenset[str], bool], LabelModel] = field(default_factory=dict, repr=False)
    _records: dict[str, Record | str] = field(default_factory=dict, repr=False)

    @cached_property
    def usable(self) -> Ints:
        """The sampled rows that have sound outputs and a label."""
        return np.flatnonzero(self.table.sample.scored & np.isfinite(self.table.sample.truth))

    @cached_property
    def rows(self) -> Sample:
        return self.table.sample.take(self.usable)

    @cached_property
    def _encodings(self) -> Mapping[str, Encoding]:
        return {name: Encoding.of(column.take(self.usable)) for name, column in self.columns.items()}

    def encode(self, columns: Mapping[str, Column], rows: Ints) -> Floats:
        """Return these rows of the inputs as a matrix."""
        taken = {name: columns[name].take(rows) for name in self.columns if name in columns}
        found = [encoding.numbers(taken.get(name), len(rows)) for name, encoding in self._encodings.items()]
        return np.column_stack([np.empty((len(rows), 0)), *found])

    @cached_property
    def _matrix(self) -> Floats:
        return self.encode(self.columns, self.usable)

    @cached_property
    def _windows(self) -> list[Ints]:
        places, windows = np.arange(len(self.usable)), split(self.table.profile.sample.windows[self.usable])
        found: list[Ints] = [places[rows] for window, rows in windows.items() if window >= 0]
        found = [rows for rows in found if len(rows) >= PERIOD_ROWS][-NEWEST_PERIODS:]
        return found if len(found) >= MIN_WINDOWS else []

    @cached_property
    def _periods(self) -> list[Ints]:
        stretches: list[Ints] = [*np.array_split(np.arange(len(self.usable)), STRETCHES)]
        return self._windows or stretches

    @cached_property
    def inputs(self) -> Mapping[str, Input]:
        outputs, losses = self._outputs(self.rows), self.table.losses[self.usable]
        return {
            name: Input.of(encoding, numbers, outputs, losses, self._periods)
            for (name, encoding), numbers in zip(self._encodings.items(), self._matrix.T, strict=True)
        }

    def labels(self, matrix: Floats, rows: Sample) -> Floats:
        """Return the probable labels of rows whose inputs are sound."""
        return self._model((), outputs=True).predict(matrix, rows)

    def labels_despite(self, matrix: Floats, rows: Sample, lost: Collection[str]) -> Floats:
        """Return the probable labels of rows that reached the monitored model broken, without the `lost` inputs."""
        model = self._model(lost, outputs=False)
        labels = model.predict(matrix[:, [name not in lost for name in self.columns]], rows)
        return self._towards_outputs(labels, model.held_out, rows)

    def _towards_outputs(self, labels: Floats, held_out: Floats, rows: Sample) -> Floats:
        """Move labels that were made without the outputs towards those, as far as the outputs still know better.

        The monitored model usually makes more of the sound inputs than the small one does. Otherwise all that it knows
        better would count as its error. The step is the regression of the small model's error on their disagreement.
        """
        gaps, lead = self._outputs(rows) - self._means(labels), KNOWLEDGE_KEPT * self._lead
        disagreement = float(np.square(gaps).sum(axis=1).mean()) or 1.0
        if self.table.model.classes:
            return labels + min(KNOWLEDGE_KEPT, lead / disagreement) * gaps
        explained = lead / (held_out.var(axis=1).mean() or 1.0)  # as a share, since errors grow and shrink together
        step = min(KNOWLEDGE_KEPT, explained * labels.var(axis=1).mean() / disagreement)
        means, narrowing = self._means(labels), math.sqrt(max(0.1, 1 - step * explained))
        return np.asarray(means + step * gaps + narrowing * (labels - means))

    @cached_property
    def _lead(self) -> float:
        """The covariance of a small model's error with its disagreement from the outputs, when it has all inputs."""
        means = self._means(self._model((), outputs=False).held_out)
        return max(0.0, float(((self._certain - means) * (self._outputs(self.rows) - means)).sum(axis=1).mean()))

    def _means(self, labels: Floats) -> Floats:
        return labels if self.table.model.classes else labels.mean(axis=1, keepdims=True)

    def _outputs(self, rows: Sample) -> Floats:
        return self._as_labels(rows.predicted) if rows.probabilities is None else rows.probabilities

    def _as_labels(self, values: Floats) -> Floats:
        classes = len(self.table.model.classes)
        return np.eye(classes)[values.astype(np.intp)] if classes else values[:, None]

    @cached_property
    def _certain(self) -> Floats:
        return self._as_labels(self.rows.truth)

    def _model(self, without: Collection[str], *, outputs: bool) -> LabelModel:
        if ((key := frozenset(without)), outputs) not in self._models:
            matrix, classes = self._matrix[:, [name not in key for name in self.columns]], len(self.table.model.classes)
            labelled = [encoding.labels is not None for name, encoding in self._encodings.items() if name not in key]
            self._models[key, outputs] = (
                fit_classes(matrix, labelled, self.rows, classes, outputs=outputs)
                if classes
                else fit_numbers(matrix, labelled, self.rows, outputs=outputs)
            )
        return self._models[key, outputs]

    def record(self, metric: str) -> Record | str:
        """Return how the estimate did on the reference, or why the metric is undefined there."""
        if metric not in self._records:
            whole = compute(metric, self._held_out[0])
            self._records[metric] = whole if isinstance(whole, str) else self._record(metric, whole.value)
        return self._records[metric]

    @cached_property
    def _held_out(self) -> tuple[Scored, list[Scored], list[tuple[Scored, Scored]]]:
        """Score the reference against its probable labels: whole, in random groups, and by period beside the truth."""
        model, places = self.table.model, np.arange(len(self.usable))
        probable, certain = self._model((), outputs=True).held_out, self._certain

        def of(labels: Floats) -> Callable[[Ints], Scored]:
            return lambda rows: against(model, self.rows.take(rows), labels[rows])

        groups = [of(probable)(places[first::_RANDOM_GROUPS]) for first in range(_RANDOM_GROUPS)]
        return of(probable)(places), groups, [(of(probable)(rows), of(certain)(rows)) for rows in self._periods]

    def _record(self, metric: str, value: float) -> Record:
        _, groups, periods = self._held_out
        random = [own.value for own in (compute(metric, rows) for rows in groups) if isinstance(own, Value)]
        variance = float(np.var(random, ddof=1)) * len(self.usable) / _RANDOM_GROUPS if len(random) > 1 else 0.0
        errors, windows = [], []
        for rows, pair in zip(self._periods, periods, strict=True):
            estimated, true = (compute(metric, own) for own in pair)
            if isinstance(estimated, Value) and isinstance(true, Value):
                errors.append((estimated.value - true.value) ** 2 - estimated.variance / len(rows))
                windows.append((estimated.value, len(rows)))
        error = max(0.0, math.fsum(errors) / max(1, len(errors)))
        return Record(value, variance, error, windows if self._windows else [])


def against(model: ModelColumns, rows: Sample, labels: Floats) -> Scored:
    """Summarise predictions against probable labels: each row counts once for each label, with its probability."""
    if not model.classes:
        return Scored(losses=Values.of((rows.predicted[:, None] - labels).ravel()))
    confusion = labels.T @ np.eye(len(model.classes))[rows.predicted.astype(np.intp)]
    positive, given = 1 if model.config.task == "binary" else None, rows.probabilities
    if given is None:
        return Scored(confusion, positive)
    places = map(model.classes.index, model.ranked)
    ranked = [(Values.of(given[:, at], labels[:, at]), Values.of(given[:, at], 1 - labels[:, at])) for at in places]
    if "log_loss" not in model.config.chosen:
        return Scored(confusion, positive, ranked)
    losses = -np.log(given.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
    return Scored(confusion, positive, ranked, Values.of(losses.ravel(), labels.ravel()))
