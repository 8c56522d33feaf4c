"""The one path from data to results: plan, read, summarise, evaluate, threshold, explain, alert.

`compare`, `check`, `backtest` and shards all go through `measure` and `judge`. Nothing is stored or published here.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from driftmon.alerting.locating import unlocated
from driftmon.alerting.results import judge
from driftmon.alerting.state import Amendments, State
from driftmon.alerting.verdicts import judge_parts
from driftmon.calibration.evidence import Evidence, Verdict
from driftmon.calibration.thresholds import apply_thresholds
from driftmon.checks.protocol import LiveTable
from driftmon.config import Monitor, parse_settings
from driftmon.explain.locations import locate
from driftmon.measuring.batch import CheckedColumn, WindowBatch
from driftmon.measuring.evaluation import Reference, unreadable_column
from driftmon.measuring.measurement import Measurement
from driftmon.planning.plan import Context, LiveWindow, ReferencePlan, RunPlan, plan_comparison, plan_windows
from driftmon.result import Result
from driftmon.summaries.profile import Side
from driftmon.summaries.reading import TablePlan, open_table
from driftmon.windows import Window
from driftmon.workers import Progress, Workers, single_threaded_blas

Plans = Iterable[RunPlan | LiveWindow]


def compare(reference: Any, live: Any, *, progress: Progress | None = None, **settings: Any) -> Result:
    """Check `live` against `reference`, each a Parquet path, a frame or an Arrow table.

    The reference may also be the path of a stored one, from `driftmon fit`.
    The settings are those of a monitor's YAML: `features`, `exclude`, `thresholds`, `joint`, `segment_by`...
    """
    return run([plan_comparison(parse_settings(settings), reference, live)], progress)


def score_window(monitor: Monitor, window: Window | None, progress: Progress | None = None) -> Result:
    """Check one window as if it were the monitor's first. For a monitor with no time column, the window is None."""
    return run(plan_windows(monitor, [window] if window else []), progress)


def backtest(
    monitor: Monitor,
    windows: Sequence[Window],
    progress: Progress | None = None,
    amendments: Mapping[datetime | None, Amendments] | None = None,
    before: Callable[[State], None] = lambda state: None,
    measured: Iterable[Measurement] | None = None,
) -> Iterator[Result]:
    """Yield each window's result, in order, without plots. `amendments` are keyed by the end of their window.

    `before` is given the state that each window is judged in. `measured` has the windows, if others measure them.
    """
    state = State()
    measured = measured or measure(plan_windows(monitor, windows) if windows else (), plots=False)
    for done, measurement in enumerate(measured, start=1):
        before(state)
        result, state = judge_and_locate(state, measurement, (amendments or {}).get(measurement.end))
        yield result
        if progress:
            progress(done, len(windows))


def run(plans: Plans, progress: Progress | None = None, *, plots: bool = True) -> Result:
    """Measure one window, or two whole tables, and judge it with no window before."""
    return judge_and_locate(State(), next(measure(plans, progress, plots=plots)))[0]


def judge_and_locate(state: State, window: Measurement, amendments: Amendments | None = None) -> tuple[Result, State]:
    # 7. Alert: judge against recent windows, and gather the alarms into incidents.
    judged = judge_parts(state.memory, window)
    result, after = judge(state, window, amendments, judged)
    # 8. Locate: find each incident's slice and onset, and tell it again with them.
    window = located(window, result)
    return judge(state, window, amendments, judged) if any(own.found for own in window.locations) else (result, after)


def located(window: Measurement, result: Result) -> Measurement:
    """Search the window's sampled rows for the incidents of its result. Without an incident, nothing is done."""
    found = locate(window.samples, subjects) if window.samples and (subjects := unlocated(window, result)) else []
    return replace(window, locations=[*window.locations, *found])


def measure(
    plans: Plans,
    progress: Progress | None = None,
    *,
    plots: bool = True,
    known: Context | None = None,
    read_live: Callable[[RunPlan], Side | None] = lambda plan: None,
) -> Iterator[Measurement]:
    """Yield all that each window's own rows show.

    `known` is the context of the window before. `read_live` gives the live summaries that shards have made already.
    """
    references: Sequence[Reference] = ()
    earlier: Measurement | None = None
    for plan in plans:  # 1. Plan: the columns, the periods, and the windows that are read together.
        if isinstance(plan, LiveWindow):  # it cannot be checked, and says why
            windows, measured = [plan], [Measurement(plan.blank)]
        else:
            workers = Workers(plan.threads, progress)
            with single_threaded_blas():
                # 2. Read the rows' times, segments and weights, and divide the rows into cells.
                references = _open_references(plan, references, workers, seeding=plan.context != known)
                live = read_live(plan) or open_table(plan.live, references[0].side.profile.layout.segments, workers)
                batch = WindowBatch.of(plan, references, live, plots=plots, seeding=plan.context != known)
                # 3 to 6, a column at a time so that few are in memory, and then for the table as a whole.
                workers = workers.for_rows(batch.rows, len(references[0].side.profile.sizes))
                columns = workers.map(partial(_check_column, batch), list(plan.selection.specs))
                batch = batch.with_table_checks(columns)
                measured = batch.measurements(columns, partial(_check_table, batch))
            windows, references, known = list(plan.windows), batch.references, plan.context
        for window, measurement in zip(windows, measured, strict=True):
            earlier = earlier.followed_by(measurement) if earlier else measurement
            if not window.unfinished:
                yield earlier
                earlier = None


def _check_column(batch: WindowBatch, name: str) -> CheckedColumn:
    spec, settings = batch.plan.selection.specs[name], batch.plan.settings
    # 3. Summarise: read the column from each side, and sort or count it in each cell.
    fitted = [own.columns.get(name) or own.fit_column(spec, own.side.read(name), settings) for own in batch.references]
    summaries = None if name in batch.plan.faults else batch.live.read(name)
    fault = fitted[0].resized(summaries.sample) if summaries else batch.plan.faults[name]
    verdicts: list[list[Verdict]] = [[] for _ in batch.periods]
    for reference, column in zip(batch.references, fitted, strict=True):
        live = column.live(batch.live.profile, summaries) if summaries and not fault else None
        for own, period in zip(verdicts, batch.periods, strict=True):
            if live:  # 4. Evaluate: run each check's tests.
                own += _judge(column.evaluate(live, period), reference, batch)
            else:
                own += _judge(unreadable_column(spec, fault or "", settings), reference, batch)
    return batch.checked(name, fitted, verdicts, fault, summaries)


def _check_table(batch: WindowBatch, window: LiveTable) -> list[Verdict]:
    checks = ((own, check) for own in batch.references for check in own.table_checks.values())
    return [verdict for reference, check in checks for verdict in _judge(check(window), reference, batch)]


def _judge(evidence: Iterable[Evidence], reference: Reference, batch: WindowBatch) -> Iterator[Verdict]:
    for found in evidence:
        if found.statistics is None or reference is batch.nearest:  # recent windows are the same for every reference
            verdict = found.verdict or apply_thresholds(found, reference.budget)  # 5. Threshold.
            yield replace(
                verdict, check=found.explain(verdict.check), reference=reference.plan.period.style
            )  # 6. Explain.


def open_reference(plan: ReferencePlan, segments: tuple[str, ...] | None, workers: Workers) -> Side:
    """Open a reference's table, or take its stored summaries. With `segments` None, its largest are chosen."""
    return open_table(plan.rows, segments, workers) if isinstance(plan.rows, TablePlan) else plan.rows


def _open_references(
    plan: RunPlan, earlier: Sequence[Reference], workers: Workers, *, seeding: bool
) -> list[Reference]:
    """Open the plan's references, or reuse those of the plan before. All take the segments of the first."""
    opened: list[Reference] = []
    for own in plan.references:
        segments = opened[0].side.profile.layout.segments if opened else None
        same = (reference for reference in earlier if reference.plan.key == own.key)
        # A reference's rows are hashed only when its windows are about to become the recent ones.
        rows = replace(own.rows, hashed=seeding) if isinstance(own.rows, TablePlan) else own.rows
        opened.append(
            next(same, None) or Reference.of(plan, own, open_reference(replace(own, rows=rows), segments, workers))
        )
    return opened
