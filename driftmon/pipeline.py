"""The one path from data to results: plan, read, summarise, evaluate, threshold, explain, alert.

`compare`, `check`, `backtest` and shards all end in `run`. Nothing is stored or published here.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from driftmon.alerting.results import assemble
from driftmon.calibration.evidence import Evidence
from driftmon.calibration.thresholds import Verdict, apply_thresholds
from driftmon.checks.evaluation import FittedColumn, Reference, unreadable_column
from driftmon.checks.protocol import LiveTable, Period
from driftmon.columns import Column
from driftmon.config import Monitor, parse_settings
from driftmon.planning.plan import ReferencePlan, RunPlan, plan_comparison, plan_windows
from driftmon.result import Result
from driftmon.summaries.cells import pool, split
from driftmon.summaries.profile import Side
from driftmon.summaries.reading import TablePlan, open_table
from driftmon.windows import Window
from driftmon.workers import Progress, Workers, single_threaded_blas


def compare(reference: Any, live: Any, *, progress: Progress | None = None, **settings: Any) -> Result:
    """Check `live` against `reference`, each a Parquet path, a frame or an Arrow table.

    The settings are those of a monitor's YAML: `features`, `exclude`, `thresholds`, `joint`, `segment_by`...
    """
    return next(run([plan_comparison(parse_settings(settings), reference, live)], progress))


def score_window(monitor: Monitor, window: Window | None, progress: Progress | None = None) -> Result:
    """Check one window of a monitor. For a monitor with no time column, the window is None."""
    return next(run(plan_windows(monitor, [window] if window else []), progress))


def backtest(monitor: Monitor, windows: Sequence[Window], progress: Progress | None = None) -> Iterator[Result]:
    """Yield each window's result, in order, without plots. A fixed reference is read and fitted once."""
    for done, result in enumerate(run(plan_windows(monitor, windows) if windows else (), plots=False), start=1):
        yield result
        if progress:
            progress(done, len(windows))


def run(
    plans: Iterable[RunPlan | Result], progress: Progress | None = None, *, plots: bool = True, live: Side | None = None
) -> Iterator[Result]:
    """Carry out plans in order. `live` gives the live table's summaries, where shards have made them already."""
    references: Sequence[Reference] = ()
    for plan in plans:  # 1. Plan: the columns, the periods, and the windows that are read together.
        if isinstance(plan, Result):  # a window that cannot be checked, with the reason
            yield plan
            continue
        workers = Workers(plan.threads, progress)
        periods = [Period(window.period, window.slot, plots) for window in plan.windows]
        with single_threaded_blas():
            # 2. Read the rows' times, segments and weights, and divide the rows into cells.
            references = _open_references(plan, references, workers)
            side = live or open_table(plan.live, references[0].side.profile.layout.segments, workers)
            # 3 to 6, a column at a time so that few are in memory, and then for the table as a whole.
            rows = references[0].side.profile.rows(pool(periods[0].slot)) + side.profile.rows(periods[0].index)
            check = partial(_check_column, plan, references, side, periods)
            columns = workers.for_rows(rows).map(check, list(plan.selection.specs))
            references = [own.fit_table(plan, _read(columns, index)) for index, own in enumerate(references)]
            tables = [_check_table(plan, references, side, columns, period) for period in periods]
        for index, window in enumerate(plan.windows):  # 7. Alert: decide what people are told.
            verdicts = [*(verdict for column in columns for verdict in column.verdicts[index]), *tables[index]]
            sizes = [reference.side.profile.rows(pool(window.slot)) for reference in references]
            yield assemble(window.blank, verdicts, side.profile.rows(window.period), sizes, plan.settings.min_rows)


def _check_column(
    plan: RunPlan, references: Sequence[Reference], live: Side, periods: Sequence[Period], name: str
) -> "_CheckedColumn":
    spec, settings = plan.selection.specs[name], plan.settings
    if not (fault := plan.faults.get(name)):
        # 3. Summarise: read the column from each side, and sort or count it in each cell.
        fitted = [own.columns.get(name) or own.fit_column(spec, own.side.read(name), settings) for own in references]
        summaries = live.read(name)
        fault = fitted[0].resized(summaries.sample)
    if fault:
        unscored = [verdict for own in references for verdict in _judge(unreadable_column(spec, fault, settings), own)]
        return _CheckedColumn(name, [unscored] * len(periods), fault)
    verdicts = [  # 4. Evaluate: run each check's tests.
        [
            v
            for own, fit in zip(references, fitted, strict=True)
            for v in _judge(fit.evaluate(live.profile, summaries, p), own)
        ]
        for p in periods
    ]
    kept = [
        (fit.reference.summaries.sample, fit if own.keep else None)
        for own, fit in zip(plan.references, fitted, strict=True)
    ]
    return _CheckedColumn(name, verdicts, None, summaries.sample, kept)


def _judge(evidence: Iterable[Evidence], reference: Reference) -> Iterator[Verdict]:
    for found in evidence:
        verdict = apply_thresholds(found, reference.budget)  # 5. Threshold.
        yield Verdict(found.explain(verdict.check), verdict.outcomes, reference.plan.period.style)  # 6. Explain.


def _check_table(
    plan: RunPlan, references: Sequence[Reference], live: Side, columns: Sequence["_CheckedColumn"], period: Period
) -> list[Verdict]:
    rows = split(live.profile.sample.windows).get(period.index, slice(0, 0))
    samples = {column.name: column.sample.take(rows) for column in columns if column.sample}
    faults = {**plan.faults, **{column.name: column.fault for column in columns if column.fault}}
    table = LiveTable(live.profile, period, samples, live.profile.sample.take(rows), faults)
    return [verdict for own in references for check in own.table_checks for verdict in _judge(check(table), own)]


@dataclass(frozen=True)
class _CheckedColumn:
    """What is kept of one column when its summaries are dropped."""

    name: str
    verdicts: Sequence[Sequence[Verdict]]  # for each window
    fault: str | None
    sample: Column | None = None  # of the live table
    references: Sequence[tuple[Column, FittedColumn | None]] = ()  # each one's sample, and its fit if that is kept


def _read(columns: Sequence[_CheckedColumn], reference: int) -> dict[str, tuple[Column, FittedColumn | None]]:
    return {column.name: column.references[reference] for column in columns if column.references}


def open_reference(plan: ReferencePlan, segments: tuple[str, ...] | None, workers: Workers) -> Side:
    """Open a reference's table, or take its stored summaries. With `segments` None, its largest are chosen."""
    return open_table(plan.rows, segments, workers) if isinstance(plan.rows, TablePlan) else plan.rows


def _open_references(plan: RunPlan, earlier: Sequence[Reference], workers: Workers) -> list[Reference]:
    """Open the plan's references, or reuse those of the plan before. All take the segments of the first."""
    opened: list[Reference] = []
    for own in plan.references:
        segments = opened[0].side.profile.layout.segments if opened else None
        same = (reference for reference in earlier if reference.plan.key == own.key)
        opened.append(next(same, None) or Reference.of(plan, own, open_reference(own, segments, workers)))
    return opened
