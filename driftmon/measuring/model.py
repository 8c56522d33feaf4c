"""Measuring the model in one window: from its labels, without them, and how many of them have come."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from driftmon.checks import performance
from driftmon.checks.estimated_performance import Estimate, estimate
from driftmon.checks.estimated_performance.estimator import Estimator
from driftmon.checks.performance import Baseline, Reading, faulty_outputs
from driftmon.checks.protocol import LiveTable, ReferenceTable
from driftmon.columns import Rows
from driftmon.performance.rows import MATCHES, ModelColumns
from driftmon.performance.tables import ScoredTable
from driftmon.summaries.profile import Side
from driftmon.workers import Workers


@dataclass(frozen=True)
class Labelling:
    """How far a window's labels have come."""

    target: str
    coverage: float
    needed: float  # for a verdict
    within: str  # how long after the window's end they may take, as the config spells it
    fault: str | None = None  # what is wrong with them that waiting will not mend
    conflicting: float = 0.0  # the share of the rows with several labels that differ
    joined: bool = False  # they have a table of their own


@dataclass(frozen=True)
class Performance:
    """All that one window's rows show of the model."""

    labelling: Labelling
    measured: Sequence[Reading]
    estimates: Sequence[Estimate]  # first the one with all inputs
    costs: Mapping[str, float] = field(default_factory=dict)  # the rise in loss that each input's shift alone brings
    outputs: Sequence[str] = ()  # the columns of the predictions and probabilities
    faulty: float = 0.0  # the share of the rows in which those cannot be used
    fault: str | None = None  # and why


def read_scored(model: ModelColumns, side: Side, threads: int) -> ScoredTable:
    names = list(model.kinds)
    return ScoredTable(model, side.profile, dict(zip(names, Workers(threads).map(side.read, names), strict=True)))


@dataclass(frozen=True)
class FittedModel:
    baseline: Baseline
    estimator: Estimator

    @classmethod
    def of(cls, model: ModelColumns, side: Side, reference: ReferenceTable) -> Self:
        table = read_scored(model, side, reference.workers.threads)
        inputs = {name: reference.samples[name] for name in reference.selection.inputs(model.config)}
        return cls(Baseline(table, reference.settings, reference.segments), Estimator(table, inputs))

    def measure(self, live: ScoredTable, window: LiveTable, sampled: Rows) -> Performance:
        """`sampled` are the window's rows in the live table's sample."""
        baseline, period, config = self.baseline, window.period, live.model.config
        cell, unreadable = period.live(), live.model.label_fault
        labelling = Labelling(
            config.target.column,
            live.coverage(cell),
            baseline.coverage_needed(period),
            str(config.target.within),
            f"The labels cannot be read: {unreadable}" if unreadable else baseline.obstacle(period),
            live.shares(MATCHES, cell).get("conflicting", 0.0),
            bool(config.target.path),
        )
        sample = live.sample.take(np.arange(len(live.sample.predicted))[sampled])
        estimates, costs = estimate(baseline, self.estimator, live, window, sample) if config.estimate else ([], {})
        sides = [(live, cell, "window"), (baseline.table, period.reference(), "reference")]
        table, cell, side = max(sides, key=lambda own: own[0].faulty_share(own[1]))
        fault = faulty_outputs(table, cell, probabilities=True, side=side)
        measured = list(performance.measure(baseline, live, period))
        return Performance(labelling, measured, estimates, costs, config.outputs, table.faulty_share(cell), fault)
