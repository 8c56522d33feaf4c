"""Fitting: a monitor's fixed reference, cut down to a file that replaces its table."""

from dataclasses import replace
from datetime import datetime

from driftmon import pipeline, storage
from driftmon.config import Monitor
from driftmon.errors import ConfigError, DataError, DriftmonError
from driftmon.planning import periods, sizes
from driftmon.planning.inputs import open_path, open_reference
from driftmon.planning.plan import reference_plan
from driftmon.planning.selection import select
from driftmon.planning.stored import save_reference
from driftmon.summaries.cells import Cell
from driftmon.summaries.profile import Summarised
from driftmon.summaries.reading import read_columns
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
    reference = open_reference(monitor, entry.model_copy(update={"rolling": None, "past_weeks": None}), [])
    period, table = reference.fixed, reference.table
    assert period
    assert table
    if storage.absolute(str(out)) in table.files:
        raise ConfigError(f"{out} is part of the reference's own data. Choose another path to write to.")
    if not (fields := reference.fields(period)):
        raise DataError(_EMPTY)
    selection = select(monitor, fields, {}, reference.roles)
    workers = Workers(sizes.thread_count(monitor, selection, table.estimate(period.spans)), progress)
    side = pipeline.open_reference(reference_plan(reference, period, selection), None, workers)
    if not (cells := side.profile.sizes):
        raise DataError(_EMPTY)

    specs = selection.specs
    numeric = max(1, sum(spec.kind == "numeric" for spec in specs.values()))
    pools = sum(cell.period < 0 for cell in cells)

    def buckets(cell: Cell) -> int:
        if cell.period >= 0:
            return min(BUCKETS, max(128, WINDOW_BUCKETS // (numeric * (len(cells) - pools))))
        return BUCKETS if cell.segment is None else min(BUCKETS, max(1000, POOL_BUCKETS // (numeric * pools)))

    sampled = set(specs) if monitor.unit else selection.grouped
    columns = {
        name: column if name in sampled else replace(column, sample=column.sample.take(slice(0, 0)))
        for name, column in read_columns(side, specs, buckets, workers).columns.items()
    }
    try:
        shared = reference.shares(open_path(monitor, monitor.live.path, {}, period.spans))
    except DriftmonError:  # a model is often fitted before its live data exists
        shared = False
    about = {
        "kinds": {name: spec.kind for name, spec in specs.items()},
        "sampled": sorted(sampled),
        "live_spans": periods.bounds(period.spans or ()) if shared else [],
    }
    save_reference(str(out), monitor, entry, Summarised(side.profile, columns), about, fields)
