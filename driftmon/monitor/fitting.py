"""Fitting: a monitor's fixed reference, cut down to a file that replaces its table."""

from dataclasses import replace
from datetime import datetime

from driftmon import storage
from driftmon.config import Monitor
from driftmon.errors import ConfigError, DataError, DriftmonError
from driftmon.monitor import spans
from driftmon.monitor.references import References, open_side
from driftmon.monitor.run import make_reader
from driftmon.monitor.stored import save_reference
from driftmon.monitor.workers import Progress
from driftmon.summaries.cells import Cell
from driftmon.summaries.profile import ColumnProfile
from driftmon.summaries.values import BUCKETS

# Windows only teach thresholds, so they share a budget of buckets, as do the segments and seasons.
WINDOW_BUCKETS, POOL_BUCKETS = 300_000, 400_000


def fit(monitor: Monitor, out: str, at: datetime | None = None, progress: Progress | None = None) -> None:
    """Store the fixed reference that holds at `at`; by default the newest."""
    entry = spans.reference_at(monitor, at)
    if "fixed" not in spans.styles(entry):
        raise ConfigError("Only a fixed reference can be stored. Give `reference` a `path`, with `start` and `end`.")
    references = References(monitor, entry.model_copy(update={"rolling": None, "past_weeks": None}), [])
    stretch, table = references.fixed, references.table
    if storage.absolute(str(out)) in table.files:
        raise ConfigError(f"{out} is part of the reference's own data. Choose another path to write to.")
    fields = references.fields([stretch])
    selection = references.select(fields, {}) if fields else None
    reader = selection and make_reader(monitor, selection, table.estimate(stretch.spans), progress)
    if not reader or not (profile := references.profile(stretch, reader, None)).sizes:
        raise DataError("The reference has no rows to store. Check its path, its dates and its `where`.")

    specs = reader.selection.specs
    numeric = max(1, sum(spec.kind == "numeric" for spec in specs.values()))
    pools = sum(cell.period < 0 for cell in profile.sizes)

    def buckets(cell: Cell) -> int:
        if cell.period >= 0:
            return min(BUCKETS, max(128, WINDOW_BUCKETS // (numeric * (len(profile.sizes) - pools))))
        return BUCKETS if cell.segment is None else min(BUCKETS, max(1000, POOL_BUCKETS // (numeric * pools)))

    kept = reader.in_memory(profile, specs, buckets)
    sampled = set(specs) if monitor.unit else reader.selection.grouped

    def column(name: str) -> ColumnProfile:
        whole = kept.column(name)
        return whole if name in sampled else replace(whole, sample=whole.sample.take(slice(0, 0)))

    try:
        shared = references.may_share_rows(open_side(monitor, monitor.live.path, {}, stretch.spans))
    except DriftmonError:  # a model is often fitted before its live data exists
        shared = False
    about = {
        "kinds": {name: spec.kind for name, spec in specs.items()},
        "sampled": sorted(sampled),
        "live_spans": spans.bounds(stretch.spans or ()) if shared else [],
    }
    save_reference(str(out), monitor, entry, replace(kept, column=column), about, fields)
