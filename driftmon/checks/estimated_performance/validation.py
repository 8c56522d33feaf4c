"""Scoring predictions against probable labels, and how far that was from the true ones in the reference's periods."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from driftmon.checks.estimated_performance.errors import widening
from driftmon.columns import Floats, Ints
from driftmon.performance.metrics import Scored, Value, compute
from driftmon.performance.rows import LEAST_PROBABILITY, ModelColumns
from driftmon.performance.tables import Sample
from driftmon.summaries.values import Values

_RANDOM_GROUPS = 20


@dataclass(frozen=True)
class Record:
    """One metric's estimate on all the reference's rows, when their labels were held out."""

    value: float
    variance: float  # of the estimate itself, for one row


@dataclass(frozen=True)
class Misses:
    """How one metric's estimate differed from the truth, from one of the reference's periods to the next."""

    variance: float  # of its error, beyond the noise of the labels
    later: float  # the variance to expect of that error in a period after the reference
    values: Sequence[tuple[float, int]]  # the estimate in each period, with the rows


@dataclass(frozen=True)
class Validation:
    """Predictions for the reference's rows, with probable labels from models that have not seen those rows."""

    model: ModelColumns
    rows: Sample
    probable: Floats
    certain: Floats  # the true labels, in the same form
    periods: Sequence[Ints]
    _records: dict[str, Record | str] = field(default_factory=dict, repr=False)
    _misses: dict[str, Misses] = field(default_factory=dict, repr=False)

    def record(self, metric: str) -> Record | str:
        """Return the estimate on all the rows, or why the metric is undefined there."""
        if metric not in self._records:
            whole, *groups = (compute(metric, rows) for rows in self._whole_and_groups)
            random = [own.value for own in groups if isinstance(own, Value)]
            variance = float(np.var(random, ddof=1)) * len(self.probable) / len(groups) if len(random) > 1 else 0.0
            self._records[metric] = whole if isinstance(whole, str) else Record(whole.value, variance)
        return self._records[metric]

    def misses(self, metric: str) -> Misses:
        if metric not in self._misses:
            errors, noise, values = [], 0.0, []
            for rows, pair in zip(self.periods, self._by_period, strict=True):
                estimated, true = (compute(metric, own) for own in pair)
                if isinstance(estimated, Value) and isinstance(true, Value):
                    errors.append(estimated.value - true.value)
                    noise += estimated.variance / len(rows)
                    values.append((estimated.value, len(rows)))
            variance = max(0.0, math.fsum(own**2 for own in errors) - noise) / max(1, len(errors))
            self._misses[metric] = Misses(variance, variance * widening(errors), values)
        return self._misses[metric]

    @cached_property
    def _whole_and_groups(self) -> list[Scored]:
        places = np.arange(len(self.probable))
        groups = (places[first::_RANDOM_GROUPS] for first in range(_RANDOM_GROUPS))
        return [self._scored(self.probable, rows) for rows in (places, *groups)]

    @cached_property
    def _by_period(self) -> list[tuple[Scored, Scored]]:
        return [(self._scored(self.probable, rows), self._scored(self.certain, rows)) for rows in self.periods]

    def _scored(self, labels: Floats, rows: Ints) -> Scored:
        return against(self.model, self.rows.take(rows), labels[rows])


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
