"""Estimating a model's metrics on rows without labels, by scoring its predictions against probable labels."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from driftmon.calibration.constants import KNOWLEDGE_KEPT, MIN_WINDOWS, STRETCHES
from driftmon.checks.estimated_performance.inputs import Encoding, Input
from driftmon.checks.estimated_performance.label_models import LabelModel, fit_classes, fit_numbers
from driftmon.checks.estimated_performance.validation import Validation
from driftmon.columns import Column, Floats, Ints
from driftmon.performance.tables import Sample, ScoredTable
from driftmon.summaries.cells import split

PERIOD_ROWS = 20  # the least that a reference's window needs in the sample, to show how windows vary
NEWEST_PERIODS = 60


@dataclass(frozen=True)
class Estimator:
    table: ScoredTable  # the reference
    columns: Mapping[str, Column]  # the sampled rows of the model's inputs
    _models: dict[tuple[frozenset[str], bool], LabelModel] = field(default_factory=dict, repr=False)
    _validations: dict[frozenset[str], Validation] = field(default_factory=dict, repr=False)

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
    def windows(self) -> list[Ints]:
        """The rows of each of the reference's windows, if there are enough to show how windows vary."""
        places, windows = np.arange(len(self.usable)), split(self.table.profile.sample.windows[self.usable])
        found: list[Ints] = [places[rows] for window, rows in windows.items() if window >= 0]
        found = [rows for rows in found if len(rows) >= PERIOD_ROWS][-NEWEST_PERIODS:]
        return found if len(found) >= MIN_WINDOWS else []

    @cached_property
    def _periods(self) -> list[Ints]:
        stretches: list[Ints] = [*np.array_split(np.arange(len(self.usable)), STRETCHES)]
        return self.windows or stretches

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

    @cached_property
    def validation(self) -> Validation:
        """The estimate with sound inputs, tried on the reference."""
        probable = self._model((), outputs=True).held_out
        return Validation(self.table.model, self.rows, probable, self._certain, self._periods)

    def validation_despite(self, lost: Collection[str]) -> Validation:
        """Try the estimate without the `lost` inputs on the reference.

        The reference has no predictions made from broken inputs, so those of the model that lacks them stand in.
        """
        if (key := frozenset(lost)) not in self._validations:
            model, probable = self.table.model, self._model(lost, outputs=False).held_out
            predicted = probable.argmax(axis=1).astype(np.float64) if model.classes else probable.mean(axis=1)
            rows = Sample(predicted, self.rows.truth, probable if model.classes else None)
            self._validations[key] = Validation(model, rows, probable, self._certain, self._periods)
        return self._validations[key]
