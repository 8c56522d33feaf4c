"""One table's derived columns, read back as the model's metrics in each window and segment."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from driftmon.columns import Floats, Ints, Labels, Numbers, Vectors
from driftmon.config import NEED_PROBABILITY
from driftmon.performance.metrics import Outcome, Scored, compute
from driftmon.performance.rows import ERRORS, FAULTS, LOG_LOSSES, MEMBERS, OTHERS, OUTPUTS, PAIRS, ModelColumns
from driftmon.summaries.cells import Cell
from driftmon.summaries.counts import Counts
from driftmon.summaries.observed import intraclass_correlation
from driftmon.summaries.profile import ColumnProfile, Profile
from driftmon.summaries.values import Values


@dataclass(frozen=True)
class Sample:
    """The model's side of the sampled rows. A class is its position among the model's classes."""

    predicted: Floats  # NaN where it is missing, or a class that the model should not have
    truth: Floats  # likewise
    probabilities: Floats | None  # a column for each class

    @property
    def scored(self) -> Any:
        """Which rows have sound outputs."""
        return np.isfinite(self.predicted + (0 if self.probabilities is None else self.probabilities[:, 0]))

    def take(self, rows: Ints) -> Sample:
        return Sample(
            self.predicted[rows], self.truth[rows], None if self.probabilities is None else self.probabilities[rows]
        )


@dataclass(frozen=True)
class ScoredTable:
    model: ModelColumns
    profile: Profile
    columns: Mapping[str, ColumnProfile]
    _known: dict[tuple[str, Cell], Outcome] = field(default_factory=dict, repr=False)

    def counts(self, name: str, cell: Cell) -> Mapping[str, float]:
        found = self.columns[name].cells.get(cell)
        return found.by_label if isinstance(found, Counts) else {}

    def shares(self, name: str, cell: Cell) -> dict[str, float]:
        return {label: mass / self.profile.sizes[cell].mass for label, mass in self.counts(name, cell).items()}

    def _values(self, name: str, cell: Cell) -> Values:
        found = self.columns[name].cells.get(cell) if name in self.columns else None
        return found if isinstance(found, Values) else Values(np.empty(0))

    def _classes(self, pair: str) -> list[Any]:
        return [self.model.classes[own] if isinstance(own, int) else own for own in json.loads(pair)]

    def _pairs(self, cell: Cell) -> list[tuple[str, str, float]]:
        """Return the mass of each predicted class with each true one."""
        pairs = ((self._classes(name), mass) for name, mass in self.counts(PAIRS, cell).items())
        return sorted((predicted, true, mass) for (predicted, true), mass in pairs if true is not None)

    def coverage(self, cell: Cell) -> float:
        """Return the share of the rows that have both a prediction and a label."""
        regression = self.model.config.task == "regression"
        mass = self._values(ERRORS, cell).mass if regression else sum(mass for *_, mass in self._pairs(cell))
        return min(1.0, round(mass / self.profile.sizes[cell].mass, 12)) if mass else 0.0

    def labelled_rows(self, cell: Cell) -> int:
        return round(self.coverage(cell) * self.profile.sizes[cell].rows) if cell in self.profile.sizes else 0

    def effective_rows(self, cell: Cell, icc: float) -> float:
        """Return how many independent rows the labelled ones are worth."""
        return max(1.0, self.coverage(cell) * self.profile.sizes[cell].effective_rows(icc))

    def unknown_classes(self, cell: Cell) -> dict[str, float]:
        """Return the share of the labelled rows that has each class which the model lacks, as label or prediction."""
        pairs, found = self._pairs(cell) if PAIRS in self.columns else [], dict[str, float]()
        total = sum(mass for *_, mass in pairs)
        for predicted, true, mass in pairs:
            for name in [name for name in (true, predicted) if name not in self.model.classes][:1]:
                found[name] = found.get(name, 0.0) + mass / total
        return found

    def faulty_share(self, cell: Cell) -> float:
        return sum(self.shares(FAULTS, cell).values())

    def metric(self, name: str, cell: Cell) -> Outcome:
        """Return a metric of the cell's labelled rows, of which there must be some."""
        if (name, cell) not in self._known:
            rows = self._scored(cell)
            masses = [rows.losses.mass, *(own.mass + other.mass for own, other in rows.probabilities)]
            blind = name in NEED_PROBABILITY and not any(masses)
            self._known[name, cell] = "No labelled row has sound probabilities." if blind else compute(name, rows)
        return self._known[name, cell]

    def _scored(self, cell: Cell) -> Scored:
        model = self.model
        if model.config.task == "regression":
            return Scored(losses=self._values(ERRORS, cell))
        pairs = self._pairs(cell)
        names = dict.fromkeys([*model.classes, *(name for pair in pairs for name in pair[:2])])
        places, confusion = {name: index for index, name in enumerate(names)}, np.zeros((len(names), len(names)))
        for predicted, true, mass in pairs:
            confusion[places[true], places[predicted]] = mass
        ranked = [(self._values(MEMBERS + name, cell), self._values(OTHERS + name, cell)) for name in model.ranked]
        return Scored(confusion, 1 if model.config.task == "binary" else None, ranked, self._values(LOG_LOSSES, cell))

    @cached_property
    def sample(self) -> Sample:
        rows, classes = len(self.profile.sample.windows), self.model.classes
        samples = {name: column.sample for name, column in self.columns.items()}
        outputs, errors, pairs = map(samples.get, (OUTPUTS, ERRORS, PAIRS))
        given = outputs.values.astype(np.float64) if isinstance(outputs, Vectors) else None
        if given is not None and not given.shape[1]:  # chunks without one sound row were merged
            given = np.full((rows, max(1, len(classes))), np.nan)
        if isinstance(pairs, Labels):
            places = {name: float(index) for index, name in enumerate(classes)}
            known = [[places.get(name, np.nan) for name in self._classes(pair)] for pair in pairs.names]
            predicted, truth = np.array([*known, [np.nan, np.nan]])[pairs.codes].T
            return Sample(predicted, truth, given)
        if given is None or not isinstance(errors, Numbers):
            return Sample(np.full(rows, np.nan), np.full(rows, np.nan), None)
        return Sample(given[:, 0], given[:, 0] - errors.values, None)

    @cached_property
    def losses(self) -> Floats:
        """Each sampled row's absolute error, or whether its class was wrong; NaN without a label."""
        errors = np.abs(self.sample.predicted - self.sample.truth)
        return errors if self.model.config.task == "regression" else np.sign(errors)

    @cached_property
    def icc(self) -> float:
        """How alike the losses of one unit's rows are."""
        return intraclass_correlation(Numbers(self.losses), self.profile.sample.units)
