"""Fitting: a monitor's fixed reference, cut down to a file that replaces its table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from driftmon import pipeline, storage
from driftmon.checks.recent import Series
from driftmon.config import Monitor
from driftmon.errors import ConfigError, DataError, DriftmonError
from driftmon.measuring.seeding import seeds_to_json
from driftmon.planning import periods, sizes
from driftmon.planning.inputs import open_path, open_reference
from driftmon.planning.plan import LiveWindow, ReferencePlan, RunPlan, context_of, reference_plan
from driftmon.planning.selection import select
from driftmon.planning.stored import about_model, save_reference
from driftmon.planning.where import require_matches
from driftmon.result import Result
from driftmon.sources import Tables
from driftmon.summaries import anonymous
from driftmon.summaries.cells import Cell, pool
from driftmon.summaries.counts import Counts
from driftmon.summaries.observed import intraclass_correlation
from driftmon.summaries.profile import Profile, Summarised, empty_table
from driftmon.summaries.reading import TablePlan, open_table, read_columns
from driftmon.summaries.values import BUCKETS
from driftmon.workers import Progress, Workers

# Windows only teach thresholds, so they share a budget of buckets, as do the segments and seasons.
WINDOW_BUCKETS, POOL_BUCKETS = 300_000, 400_000
_EMPTY = "The reference has no rows to store. Check its path, its dates and its `where`."


def fit(monitor: Monitor, out: str, at: datetime | None = None, progress: Progress | None = None) -> None:
    """Store the fixed reference that holds at `at`; by default the newest."""
    entry = periods.reference_at(monitor, at)
    if "fixed" not in periods.styles(entry):
        raise ConfigError("Only a fixed reference can be stored. Give `reference` a `path`, with `start` and `end`.")
    reference = open_reference(monitor, entry.model_copy(update={"rolling": None, "past_weeks": None}), [], Tables())
    require_matches(reference)
    period, table = reference.fixed, reference.table
    assert period
    assert table
    if storage.absolute(str(out)) in table.files:
        raise ConfigError(f"{out} is part of the reference's own data. Choose another path to write to.")
    if not (fields := reference.fields(period)):
        raise DataError(_EMPTY)
    selection = select(monitor, fields, {}, reference.roles)
    workers = Workers(sizes.thread_count(monitor, table.estimate(period.spans)), progress)
    rows = reference_plan(reference, period, selection).rows
    assert isinstance(rows, TablePlan)
    rows = replace(rows, roles=replace(rows.roles, min_rows=max(monitor.min_rows, anonymous.SHARED_ROWS)))
    side = open_table(rows, None, workers)
    if not side.profile.sizes:
        raise DataError(_EMPTY)

    # The checks observe the reference's windows now, while its rows are at hand, against a live side without any.
    window, planned = LiveWindow(Result(None, None, None, 0, 0, ()), pool()), [ReferencePlan(period, side)]
    context = context_of(reference, selection)
    plan = RunPlan(monitor, selection, [window], planned, rows, {}, workers.threads, context, {}, monitor.timezone)
    (part,) = next(pipeline.measure([plan], read_live=lambda _: empty_table(side.profile.layout))).parts

    rows = replace(rows, kinds={name: kind for name, kind in rows.kinds.items() if name not in rows.only_sampled})
    numeric = sum(kind == "numeric" for kind in rows.kinds.values())
    summaries = read_columns(side, rows.kinds, _buckets(side.profile, numeric), workers)
    try:
        shared = reference.shares(open_path(monitor, monitor.live.path, {}, period.spans))
    except DriftmonError:  # a model is often fitted before its live data exists
        shared = False
    model = reference.model
    sampled = selection.grouped | ({*model.kinds, *selection.inputs(model.config)} if model else set())
    about = {
        "kinds": {name: spec.kind for name, spec in selection.features.items()},
        "sampled": sorted(sampled),
        "live_spans": periods.bounds(period.spans or ()) if shared else [],
        "seeds": seeds_to_json(_nameless(part.seeds, rows)),
    }
    if model:
        about["model"] = about_model(model.config, model.classes)
    save_reference(str(out), monitor, entry, _anonymous(summaries, rows, sampled, workers), about, fields)


def _buckets(profile: Profile, numeric_columns: int) -> Callable[[Cell], int]:
    columns, pools = max(1, numeric_columns), sum(cell.period < 0 for cell in profile.sizes)

    def buckets(cell: Cell) -> int:
        if cell.period >= 0:
            return min(BUCKETS, max(128, WINDOW_BUCKETS // (columns * (len(profile.sizes) - pools))))
        return BUCKETS if cell.segment is None else min(BUCKETS, max(1000, POOL_BUCKETS // (columns * pools)))

    return buckets


def _anonymous(summaries: Summarised, rows: TablePlan, sampled: set[str], workers: Workers) -> Summarised:
    """Keep no rare label, no unit's identity, no row's hash, and sampled rows only of the columns in joint checks."""
    derived = rows.derived.kinds if rows.derived else ()
    labelled = {name: kind for name, kind in rows.kinds.items() if kind == "categorical" and name not in derived}
    counted = summaries
    if rows.roles.weight_kind == "sampling":  # a weight could make one row look like many
        unweighted = replace(rows, kinds=labelled, roles=replace(rows.roles, weight_column=None, weight_kind=None))
        counted = read_columns(open_table(unweighted, (), workers), labelled, lambda _: BUCKETS, workers)

    def common(cells: Mapping[Cell, object]) -> set[str]:
        pools = (own for cell, own in cells.items() if cell.period < 0 and cell.segment is None)
        return anonymous.common_labels(own for own in pools if isinstance(own, Counts))

    columns, units = {}, summaries.profile.sample.units
    for name, column in summaries.columns.items():
        sample = column.sample.take(slice(None if name in sampled else 0))
        kept = replace(column, sample=sample, icc=intraclass_correlation(column.sample, units))
        columns[name] = (
            anonymous.without_rare_labels(kept, common(counted.read(name).cells)) if name in labelled else kept
        )
    segments = common({Cell(period): counts for period, counts in counted.profile.segment_counts.items()})
    if not segments.issuperset(summaries.profile.layout.segments):
        raise DataError(
            f"A segment has under {anonymous.SHARED_ROWS} rows, so its name cannot be stored. Raise `min_rows`."
        )
    return Summarised(anonymous.without_identities(summaries.profile, segments, sampled=bool(sampled)), columns)


def _nameless(seeds: Sequence[Series], rows: TablePlan) -> list[Series]:
    """Leave out what was observed of labels under sampling weights, where a check cannot tell which are rare."""
    unsure = {
        name for name, kind in rows.kinds.items() if kind == "categorical" and rows.roles.weight_kind == "sampling"
    }
    return [series for series in seeds if series.key[1] not in unsure]
