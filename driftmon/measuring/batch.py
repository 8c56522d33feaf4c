"""The bookkeeping of one plan's windows while their columns are checked, until each is a measurement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from driftmon.calibration.evidence import Verdict
from driftmon.checks.protocol import LiveTable, Period
from driftmon.checks.recent import Series
from driftmon.columns import Column
from driftmon.explain.locations import Sample, Samples
from driftmon.measuring.evaluation import FittedColumn, Reference
from driftmon.measuring.measurement import Measurement, Part
from driftmon.measuring.model import read_scored
from driftmon.measuring.seeding import Seeding, seeds_from_json
from driftmon.planning.plan import RunPlan
from driftmon.summaries.cells import pool, split
from driftmon.summaries.profile import ColumnProfile, Side


@dataclass(frozen=True)
class CheckedColumn:
    """What is kept of one column when its summaries are dropped."""

    name: str
    verdicts: Sequence[Sequence[Verdict]]  # for each window
    fault: str | None
    sample: Column | None  # of the live table
    references: Sequence[tuple[Column | None, FittedColumn | None]]  # each one's sample, and its fit if that is kept
    seeds: Sequence[Series]


@dataclass(frozen=True)
class WindowBatch:
    plan: RunPlan
    references: Sequence[Reference]
    live: Side
    periods: Sequence[Period]
    seeding: bool  # whether the reference's own windows are needed, to be the first recent ones

    @classmethod
    def of(cls, plan: RunPlan, references: Sequence[Reference], live: Side, *, plots: bool, seeding: bool) -> Self:
        return cls(plan, references, live, [Period(own.period, own.slot, plots) for own in plan.windows], seeding)

    @property
    def rows(self) -> int:
        """The rows of the first window and of its reference."""
        first = self.periods[0]
        return self.references[0].side.profile.rows(pool(first.slot)) + self.live.profile.rows(first.index)

    @cached_property
    def nearest(self) -> Reference:
        """The reference whose windows are most like the recent ones."""
        return next((own for own in self.references if own.plan.period.style == "rolling"), self.references[0])

    @cached_property
    def _seeding(self) -> Seeding | None:
        if not self.seeding or self.nearest.plan.seeds is not None:
            return None
        return Seeding(self.nearest, self.plan.windows[0].blank.start, self.plan.zone, self.plan.settings.min_rows)

    def checked(
        self,
        name: str,
        fitted: Sequence[FittedColumn],
        verdicts: Sequence[Sequence[Verdict]],
        fault: str | None,
        live: ColumnProfile | None,
    ) -> CheckedColumn:
        by_reference = list(zip(self.references, self.plan.references, fitted, strict=True))
        feature = not self.plan.selection.specs[name].identifier  # no other check may see, or name, an identifier
        kept = [
            (fit.reference.summaries.sample if feature else None, fit if plan.keep else None)
            for _, plan, fit in by_reference
        ]
        nearest = next(fit for own, _, fit in by_reference if own is self.nearest)
        seeds = self._seeding.of_column(nearest) if self._seeding else ()
        return CheckedColumn(
            name, verdicts, fault, live.sample if live and feature and not fault else None, kept, seeds
        )

    def with_table_checks(self, columns: Sequence[CheckedColumn]) -> Self:
        references = [
            own.fit_table(self.plan, {column.name: column.references[index] for column in columns})
            for index, own in enumerate(self.references)
        ]
        return replace(self, references=references)

    def measurements(
        self, columns: Sequence[CheckedColumn], check_table: Callable[[LiveTable], Sequence[Verdict]]
    ) -> list[Measurement]:
        plan, profile, sketches = self.plan, self.live.profile, self.live.row_sketches()
        faults = {**plan.faults, **{column.name: column.fault for column in columns if column.fault}}
        seeds = [*(series for column in columns for series in column.seeds)]
        if self.seeding:
            seeds += self._seeding.of_table() if self._seeding else seeds_from_json(self.nearest.plan.seeds or ())
        moving = [own.period for own in plan.references if own.period.moves]
        sampled, measured = split(profile.sample.windows), []
        repeats = plan.settings.weight_kind == "sampling"
        outputs = plan.settings.model.outputs if plan.settings.model else ()
        main, nearest = (Sample(own.samples, own.side.profile.sample) for own in (self.references[0], self.nearest))
        model, scored = self.references[0].model, plan.model and read_scored(plan.model, self.live, plan.threads)
        for index, (window, period) in enumerate(zip(plan.windows, self.periods, strict=True)):
            rows = sampled.get(period.index, slice(0, 0))
            samples = {column.name: column.sample.take(rows) for column in columns if column.sample}
            tags, sketch = profile.sample.take(rows), sketches.get(period.index)
            table = LiveTable(profile, period, samples, tags, sketch, faults, window.left_out)
            verdicts = [*(verdict for column in columns for verdict in column.verdicts[index]), *check_table(table)]
            part = Part(
                plan.context,
                # Tests that are quiet now stay so, whatever earlier windows show.
                [replace(v, outcomes=[*v.outcomes[:1], *(o for o in v.outcomes[1:] if o.alarming)]) for v in verdicts],
                table.rows,
                [own.side.profile.rows(pool(period.slot)) for own in self.references],
                plan.live_columns,
                moving,
                [] if index else seeds,
                f"{sketch.checksum:x}" if sketch and not window.left_out else None,
                model.measure(scored, table, rows) if model and scored else None,
            )
            own = Samples(Sample(samples, tags), main, nearest, window.blank.start, repeats, outputs)
            measured.append(
                Measurement(window.blank, [part], plan.settings.min_rows, plan.alert_after, zone=plan.zone, samples=own)
            )
        return measured
