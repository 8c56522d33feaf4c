"""Each row's prediction beside its label, as derived columns.

They are summarised like any other column. So the metrics need no code of their own for windows, segments, weights,
streaming, shards or stored references.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from zlib import crc32

import numpy as np

from driftmon.columns import Column, Floats, Ints, Labels, Numbers, Vectors
from driftmon.config import Model
from driftmon.errors import DataError
from driftmon.performance.classes import MOST_CLASSES, as_classes, class_name
from driftmon.performance.labels import Joined, LabelTable
from driftmon.result import ColumnKind
from driftmon.sources import Batch

PAIRS = "(model) pairs"  # JSON: [predicted, true or null], each a class's position or an unknown one's name
OUTPUTS = "(model) outputs"  # the probability of each class, or a regression's prediction; only the sample is kept
FAULTS = "(model) faults"  # one of OUTPUT_FAULTS, for the rows that have one
MATCHES = "(model) matches"  # what the join with a table of labels found
ERRORS = "(model) errors"  # a regression's prediction less its label
LOG_LOSSES = "(model) log losses"
MEMBERS, OTHERS = "(model) members of ", "(model) others than "  # a class's probability, in its own rows and the rest

NO_PREDICTION = "have no prediction"
OUTPUT_FAULTS = (
    NO_PREDICTION,
    "lack a probability for some class",
    "have a probability outside [0, 1]",
    "have probabilities that do not sum to 1",
)
SUM_TOLERANCE = 0.005  # for each class, so that probabilities may be rounded to two decimals
LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # where scikit-learn clips them for the log loss


@dataclass(frozen=True)
class ModelColumns:
    """Where a table holds the model's outputs and labels, and what is derived from them."""

    config: Model
    classes: tuple[str, ...]  # in the order of the probabilities; a binary model's positive class is last
    labels: LabelTable | None = field(default=None, compare=False)  # None: they are in the same rows
    label_fault: str | None = field(default=None, compare=False)  # why their own table cannot be read

    @property
    def columns(self) -> list[str]:
        """The table's own columns that are read."""
        return [*self.config.outputs, self.labels.key if self.labels else self.config.target.column]

    @property
    def ranked(self) -> tuple[str, ...]:
        """The classes whose probabilities are set against their labels."""
        if not {"roc_auc", "calibration"} & self.config.chosen.keys():
            return ()
        return self.classes[-1:] if self.config.task == "binary" else self.classes

    @cached_property
    def kinds(self) -> Mapping[str, ColumnKind]:
        """The derived columns."""
        kinds: dict[str, ColumnKind] = {FAULTS: "categorical", MATCHES: "categorical"}
        if self.config.task == "regression":
            return kinds | {OUTPUTS: "vector", ERRORS: "numeric"}
        kinds[PAIRS] = "categorical"
        if self.config.probability:
            kinds[OUTPUTS] = "vector"
        if "log_loss" in self.config.chosen:
            kinds[LOG_LOSSES] = "numeric"
        return kinds | {side + name: "numeric" for name in self.ranked for side in (MEMBERS, OTHERS)}

    def rows(self, batch: Batch) -> ModelRows:
        return ModelRows(self, batch)


class ModelRows:
    """The derived columns of one batch of rows."""

    def __init__(self, model: ModelColumns, batch: Batch) -> None:
        self.model, self.config, self.batch = model, model.config, batch

    def read(self, name: str) -> Column:
        if name == FAULTS:
            return Labels(self._faults, OUTPUT_FAULTS)
        if name == MATCHES:
            return self._joined.matches if self._joined else Labels(np.full(self.batch.rows, -1, np.int8), ())
        if name == PAIRS:
            return self._pairs()
        if name == OUTPUTS:
            return Vectors(self._outputs)
        if name == ERRORS:
            assert isinstance(self._target, Numbers)
            with np.errstate(invalid="ignore", over="ignore"):
                return Numbers(self._outputs[:, 0] - self._target.values)
        if name == LOG_LOSSES:
            own = np.take_along_axis(self._outputs, self._truth.clip(0, len(self.model.classes) - 1)[:, None], 1)[:, 0]
            own = own * (self._truth < len(self.model.classes))  # a class that the model lacks has no probability
            losses = -np.log(own.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
            return Numbers(np.where(self._truth < 0, np.nan, losses))
        members = name.startswith(MEMBERS)
        index = self.model.classes.index(name.removeprefix(MEMBERS if members else OTHERS))
        wanted = (self._truth >= 0) & ((self._truth == index) == members)
        return Numbers(np.where(wanted, self._outputs[:, index], np.nan))

    @cached_property
    def _joined(self) -> Joined | None:
        return self.model.labels.join(self.batch) if self.model.labels else None

    @cached_property
    def _target(self) -> Column:
        if self._joined:
            return self._joined.labels
        column = self.config.target.column
        return self.batch.read(column, "numeric") if self.config.task == "regression" else self._classes(column)

    @cached_property
    def _predicted(self) -> Labels:
        return self._classes(self.config.prediction)

    def _classes(self, column: str) -> Labels:
        return as_classes(self.batch.read(column, "categorical"))

    @cached_property
    def _truth(self) -> Ints:
        """Each row's position among the classes: -1 without a label, and one past the last for any other class."""
        assert isinstance(self._target, Labels)
        places = {name: index for index, name in enumerate(self.model.classes)}
        return np.array([*(places.get(name, len(places)) for name in self._target.names), -1])[self._target.codes]

    def _pairs(self) -> Labels:
        predicted, target = self._predicted, self._target
        assert isinstance(target, Labels)
        _require_few(predicted.names, self.config.prediction)
        _require_few(target.names, self.config.target.column)
        ones, others = ([self._short(name) for name in column.names] for column in (predicted, target))
        names = [json.dumps([one, other], ensure_ascii=False) for one in ones for other in (None, *others)]
        codes = predicted.codes * np.int32(len(target.names) + 1) + target.codes + 1
        return Labels(np.where(predicted.codes < 0, -1, codes), names)

    def _short(self, name: str) -> int | str:
        """Keep a pair within the length at which labels are shortened."""
        if name in self.model.classes:
            return self.model.classes.index(name)
        return name if len(name) <= 30 else f"{name[:20]}...{crc32(name.encode()):x}"

    @cached_property
    def _given(self) -> Floats:
        """The outputs as they are written, with a column for each class."""
        given, classes = self.config.probability, self.model.classes
        if self.config.task == "regression":
            return self._numbers(self.config.prediction)[:, None]
        if isinstance(given, Mapping):
            columns = {class_name(name): column for name, column in given.items()}
            return np.column_stack([self._numbers(columns[name]) for name in classes])
        if given is None:
            return np.empty((self.batch.rows, 0))
        if self.config.task == "binary":
            positive = self._numbers(given)
            return np.column_stack([1 - positive, positive])
        lists = self.batch.read(given, "vector").values.astype(np.float64)
        return lists if lists.shape[1] == len(classes) else np.full((self.batch.rows, len(classes)), np.nan)

    def _numbers(self, column: str) -> Floats:
        return self.batch.read(column, "numeric").values.astype(np.float64, copy=False)

    @cached_property
    def _faults(self) -> Ints:
        given = self._given
        with np.errstate(invalid="ignore", over="ignore"):
            sums = given @ np.ones(given.shape[1])
        if self.config.task == "regression":
            return np.asarray(np.isfinite(sums).astype(np.int8) * np.int8(-1))
        faults = np.full(self.batch.rows, -1, np.int8)
        if self.config.probability:  # from the last of OUTPUT_FAULTS to the first, so that the plainest one stands
            faults[np.abs(sums - 1) > SUM_TOLERANCE * given.shape[1]] = 3
            faults[np.flatnonzero(np.abs(given - 0.5) > 0.5 + 1e-6) // given.shape[1]] = 2
            faults[~np.isfinite(sums)] = 1
        faults[self._predicted.codes < 0] = 0
        return faults

    @cached_property
    def _outputs(self) -> Floats:
        faulty = self._faults >= 0
        return np.where(faulty[:, None], np.nan, self._given) if faulty.any() else self._given


def _require_few(names: Collection[str], column: str) -> None:
    if len(names) > 2 * MOST_CLASSES:
        raise DataError(f"{column!r} holds {len(names):,} distinct values, so they are no classes. Mend it upstream.")
