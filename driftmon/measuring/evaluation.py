"""Fitting every kind of check on a reference, and evaluating them all on a live window."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from driftmon.calibration.budget import Budget
from driftmon.calibration.constants import MODEL_BUDGET
from driftmon.calibration.evidence import Evidence
from driftmon.checks import KINDS
from driftmon.checks.common import blank_check
from driftmon.checks.protocol import (
    ColumnCheck,
    ColumnData,
    EvaluateColumn,
    EvaluateTable,
    Period,
    ReferenceTable,
    TableCheck,
)
from driftmon.columns import Column, Vectors
from driftmon.config import Settings
from driftmon.measuring.model import FittedModel
from driftmon.planning.plan import ReferencePlan, RunPlan
from driftmon.planning.selection import ColumnSpec
from driftmon.result import CheckKind
from driftmon.summaries.cells import OTHER_SEGMENT
from driftmon.summaries.observed import intraclass_correlation
from driftmon.summaries.profile import ColumnProfile, Profile, Side, of_sample, present
from driftmon.workers import Workers


@dataclass(frozen=True)
class FittedColumn:
    """One column of a reference, with every check of it fitted."""

    reference: ColumnData
    checks: Mapping[CheckKind, EvaluateColumn]
    segments: Sequence[str]

    def live(self, profile: Profile, summaries: ColumnProfile) -> ColumnData:
        """Return the same column of a live table."""
        return _column(self.reference.spec, profile, summaries, self.reference.icc)

    def evaluate(self, live: ColumnData, period: Period) -> Iterator[Evidence]:
        """Run the column's checks on one live window: on all its rows, and then on each segment."""
        for segment in (None, *self.segments):
            yield from filter(None, (check(live, period, segment) for check in self.checks.values()))

    def resized(self, live: Column) -> str | None:
        """Say how a vector column's length changed, if it did. Parquet's schema does not hold that length."""
        sample = self.reference.summaries.sample
        if not (isinstance(sample, Vectors) and isinstance(live, Vectors)):
            return None
        before, after = sample.values.shape[1], live.values.shape[1]
        known = present(sample).any() and present(live).any()
        return f"the vectors had {before} dimensions and now have {after}" if known and before != after else None


@dataclass(frozen=True)
class Reference:
    """An opened reference, with as much as has been fitted on it so far."""

    plan: ReferencePlan
    side: Side
    budget: Budget
    segments: Sequence[str]  # its own, and the one that pools the rest if that has enough rows
    columns: Mapping[str, FittedColumn] = field(default_factory=dict)  # those kept for later windows
    samples: Mapping[str, Column] = field(default_factory=dict)  # of every column that has been read
    table_checks: Mapping[CheckKind, EvaluateTable] = field(default_factory=dict)
    model: FittedModel | None = None  # only of the main reference

    @classmethod
    def of(cls, run: RunPlan, plan: ReferencePlan, side: Side) -> Self:
        profile, settings = side.profile, run.settings
        others = sum(
            size.rows for cell, size in profile.sizes.items() if cell.period < 0 and cell.segment == OTHER_SEGMENT
        )
        segments = [*profile.layout.segments, *([OTHER_SEGMENT] if others >= settings.min_rows else [])]
        counts = {
            kind: sum(kind in _column_kinds(spec, settings) for spec in run.selection.specs.values())
            if isinstance(check, ColumnCheck)
            else check.count(run)
            for kind, check in KINDS.items()
            if kind not in settings.skip_checks
        }
        weights = {kind: KINDS[kind].weight for kind, count in counts.items() if count}
        rate, floor = settings.false_alarm_rate * (1 - MODEL_BUDGET * bool(settings.model)), settings.noise_floor
        return cls(plan, side, Budget(rate, floor, weights, counts, len(segments), len(run.references)), segments)

    def fit_column(self, spec: ColumnSpec, summaries: ColumnProfile, settings: Settings) -> FittedColumn:
        profile = self.side.profile
        units = None if spec.identifier else profile.sample.units
        icc = intraclass_correlation(summaries.sample, units) if summaries.icc is None else summaries.icc
        column = _column(spec, profile, summaries, icc)
        column = replace(column, profile=column.profile.having([spec.name]))
        checks = {kind: check.fit(column, settings) for kind, check in _column_kinds(spec, settings).items()}
        return FittedColumn(
            column, checks, () if spec.name in settings.segment_by or spec.identifier else self.segments
        )

    def fit_table(self, run: RunPlan, read: Mapping[str, tuple[Column | None, FittedColumn | None]]) -> Self:
        """Add the samples and fits of the columns that were just read, and fit the checks of the whole table."""
        kept = {**self.columns, **{name: fitted for name, (_, fitted) in read.items() if fitted}}
        samples = {**self.samples, **{name: sample for name, (sample, _) in read.items() if sample}}
        if self.table_checks and samples.keys() == self.samples.keys():
            return replace(self, columns=kept)
        table = ReferenceTable(
            run.settings, run.selection, self.side.profile, samples, self.segments, self.budget, Workers(run.threads)
        )
        kinds = ((kind, KINDS[kind]) for kind in self.budget.weights)
        checks = {kind: check.fit(table) for kind, check in kinds if isinstance(check, TableCheck)}
        main = self.plan.period == run.references[0].period
        model = FittedModel.of(run.model, self.side, table) if run.model and main else None
        return replace(self, columns=kept, samples=samples, table_checks=checks, model=model)


def _column(spec: ColumnSpec, profile: Profile, summaries: ColumnProfile, icc: float) -> ColumnData:
    if spec.unit:  # a fill makes the rows one unit, which must not pass for too little evidence of it
        profile = replace(profile, sample=replace(profile.sample, units=None))
    return ColumnData(spec, *(of_sample(profile, summaries.sample) if spec.identifier else (profile, summaries)), icc)


def unreadable_column(spec: ColumnSpec, fault: str, settings: Settings) -> list[Evidence]:
    """Return the checks of a column that is gone or has changed its kind, none of which has a score."""
    reason = f"It cannot be scored: {fault}."
    return [Evidence(replace(blank_check(spec, kind), reason=reason)) for kind in _column_kinds(spec, settings)]


def _column_kinds(spec: ColumnSpec, settings: Settings) -> dict[CheckKind, ColumnCheck]:
    return {
        kind: check
        for kind, check in KINDS.items()
        if isinstance(check, ColumnCheck) and spec.scored and check.applies(spec) and kind not in settings.skip_checks
    }
