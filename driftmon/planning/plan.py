"""Plans: all that is settled about some live windows before any feature is read."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import groupby
from os import PathLike, fspath
from typing import Any

from driftmon.columns import Field
from driftmon.config import Monitor, Reference, Settings
from driftmon.performance.rows import ModelColumns
from driftmon.planning import model, periods, sizes
from driftmon.planning.inputs import (
    ReferenceData,
    absences,
    fingerprint,
    live_fingerprint,
    open_live,
    open_reference,
    window_labels,
)
from driftmon.planning.periods import ReferencePeriod, WindowPart
from driftmon.planning.selection import Selection, schema_faults, select
from driftmon.planning.stored import SHAPING, load_for_comparison, refuse_as_table
from driftmon.planning.where import require_matches
from driftmon.result import Result
from driftmon.sources import LeftOut, Source, Tables, open_source
from driftmon.summaries.cells import Layout, pool
from driftmon.summaries.parquet import PIECE
from driftmon.summaries.profile import Side
from driftmon.summaries.reading import TablePlan
from driftmon.summaries.tagging import RowRoles
from driftmon.windows import Window, from_micros
from driftmon.workers import usable_cpus

BATCH_WINDOWS = 64  # the most that are read together, when they share a reference


@dataclass(frozen=True)
class LiveWindow:
    blank: Result  # its result, with the monitor's name, the times and the fingerprints, but no checks yet
    period: int  # which of the live table's periods holds its rows
    slot: int = 0  # its season
    left_out: Sequence[LeftOut] = ()
    unfinished: bool = False  # a deploy divides it, and the next plan has the rest of its rows


@dataclass(frozen=True)
class Context:
    """What a monitor's recent windows depend on. When it changes, some are taken from the reference again."""

    reference: str  # a hash of the entry of `reference`, and of the settings that divide and weigh the rows
    choice: str  # a hash of the settings that choose the columns and their checks
    kinds: Mapping[str, str]  # of the columns that are read


@dataclass(frozen=True)
class ReferencePlan:
    period: ReferencePeriod
    rows: TablePlan | Side  # a stored reference is open already
    key: object = None  # equal for two plans that give the same summaries
    seeds: Sequence[Any] | None = None  # a stored reference's own windows as the checks observed them, in JSON
    keep: bool = False  # whether later plans will use it too, so that its fitted columns are worth their memory


@dataclass(frozen=True)
class RunPlan:
    """Live windows that share their references and their schema, and fit the memory budget together."""

    settings: Settings
    selection: Selection
    windows: Sequence[LiveWindow]
    references: Sequence[ReferencePlan]  # the main one first
    live: TablePlan
    faults: Mapping[str, str]  # the live columns that are gone or have changed their kind, and how
    threads: int
    context: Context
    live_columns: Mapping[str, str]  # every column of the live files, with its type
    zone: str = "UTC"
    alert_after: int = 1
    model: ModelColumns | None = None


def plan_comparison(settings: Settings, reference: Any, live: Any) -> RunPlan:
    """Plan the comparison of two whole tables, each a path or a frame. The reference may be a stored one."""
    before, after = (open_source(side, threads=settings.threads or usable_cpus()) for side in (reference, live))
    refuse_as_table(after.fields, "The live data")
    stored = None
    if PIECE in before.fields and isinstance(reference, str | PathLike):
        stored, settings = load_for_comparison(fspath(reference), settings)
    else:
        refuse_as_table(before.fields, "The reference")
    columns = stored.columns if stored else before.usual_fields_in(None)
    selection = select(settings, columns, after.fields, {})
    faults = schema_faults(settings, selection, columns, after.fields)
    blank = Result(None, None, None, 0, 0, (), selection.skipped, fingerprints=_snapshots(before, after))
    whole, scored = Layout(pooled=True), None
    if config := settings.model:
        labels = model.open_labels(config, Tables())
        classes = stored.classes_of(config) if stored else model.find_classes(config, before, None, labels)
        scored = model.live_columns(config, classes, labels)
    if stored:
        blank = replace(blank, model_version=stored.model_version)
        planned = ReferencePlan(ReferencePeriod("stored"), stored.summaries_for(selection, scored), seeds=stored.seeds)
    else:
        rows = _as_reference(table_plan(settings, selection, before, None, whole), scored, columns)
        planned = ReferencePlan(ReferencePeriod("fixed"), rows)
    return RunPlan(
        settings,
        selection,
        [LiveWindow(blank, pool(), left_out=after.left_out(None))],
        [planned],
        _with_model(table_plan(settings, selection, after, None, whole, faults), scored),
        faults,
        sizes.thread_count(settings, before.estimate(None) + after.estimate(None)),
        Context("", "", {}),
        {},
        model=scored,
    )


def plan_windows(
    monitor: Monitor, windows: Sequence[Window], tables: Tables | None = None
) -> Iterator[RunPlan | LiveWindow]:
    """Plan these windows in batches, in order. A window that cannot be checked comes alone, with the reason.

    With no windows, the two sides are compared whole.
    """
    tables = tables or Tables()
    parts = [part for window in windows for part in periods.parts_of(monitor, window)]
    whole = [(periods.reference_at(monitor, None), list[WindowPart]())]
    for entry, own in [(entry, list(own)) for entry, own in groupby(parts, lambda part: part.entry)] or whole:
        within = [part.window for part in own]
        live, reference = open_live(monitor, entry, within, tables), open_reference(monitor, entry, within, tables)
        require_matches(reference, live)
        stamps = {"config": fingerprint(monitor.model_dump_json(exclude_defaults=True))}
        stamps["reference"] = reference.fingerprint()
        stamps |= _snapshots(reference.table, live)
        for batch in _batches(reference, live, own):
            yield from _plan_batch(reference, live, batch, stamps, last=batch[-1:] == own[-1:])


def _snapshots(reference: Source | None, live: Source) -> dict[str, str]:
    """Name the snapshot that each side reads, if it is a Delta or an Iceberg table."""
    tables = {"reference_snapshot": reference and reference.table, "live_snapshot": live.table}
    return {key: str(table.snapshot.version) for key, table in tables.items() if table and table.snapshot}


def dry_run(monitor: Monitor, entry: Reference) -> None:
    """Raise the config errors that a check against this entry of `reference` would, without reading a feature."""
    reference = open_reference(monitor, entry, [], Tables())
    if columns := reference.fields(reference.fixed):
        selection = select(monitor, columns, {}, reference.roles)
        scored = reference.model
        if reference.stored:
            reference.stored.summaries_for(selection, scored)
    require_matches(reference, open_live(monitor, entry, [], reference.tables))


def table_plan(
    settings: Settings,
    selection: Selection,
    source: Source,
    spans: Sequence[Window] | None,
    layout: Layout,
    unreadable: Collection[str] = (),
) -> TablePlan:
    return TablePlan(
        source,
        spans,
        sizes.chunk_rows(settings, selection, source, spans),
        layout,
        {name: spec.kind for name, spec in selection.specs.items() if name not in unreadable},
        RowRoles(*(getattr(settings, role.name) for role in fields(RowRoles))),
        sizes.sample_rows(settings, selection, layout),
        only_sampled=selection.specs.keys() - selection.features,
    )


def _with_model(rows: TablePlan, scored: ModelColumns | None) -> TablePlan:
    return replace(rows, kinds={**rows.kinds, **scored.kinds}, derived=scored) if scored else rows


def _as_reference(rows: TablePlan, scored: ModelColumns | None, columns: Mapping[str, Field]) -> TablePlan:
    """Add the model's columns to a reference, and sample enough rows for the estimate to learn from."""
    least = sizes.MODEL_SAMPLE if scored and scored.config.estimate else 0
    return _with_model(
        replace(rows, sample_rows=max(rows.sample_rows, least)), model.reference_columns(scored, columns)
    )


def reference_plan(reference: ReferenceData, period: ReferencePeriod, selection: Selection) -> ReferencePlan:
    key = reference.entry, period, selection.specs, selection.groups
    if period.style == "stored" and reference.stored:
        return ReferencePlan(
            period, reference.stored.summaries_for(selection, reference.model), key, reference.stored.seeds
        )
    monitor, table = reference.monitor, reference.table
    assert table
    rows = table_plan(monitor, selection, table, period.spans, periods.reference_layout(monitor, period))
    if period.style == periods.styles(reference.entry)[0]:  # the model is judged against the main reference alone
        rows = _as_reference(rows, reference.model, table.fields_in(period.spans))
    return ReferencePlan(period, replace(rows, absences=absences(table, period)), key)


def _batches(reference: ReferenceData, live: Source, parts: Sequence[WindowPart]) -> Iterator[list[WindowPart]]:
    batch: list[WindowPart] = []
    shared, rows = None, 0
    for part in parts:
        window = part.rows
        own = reference.periods_for(part.window, live), live.fields_in([window])
        joins = own == shared and len(batch) < BATCH_WINDOWS and batch[-1].rows.end <= window.start
        if batch and not (joins and live.estimate([*(taken.rows for taken in batch), window]) <= rows):
            yield batch
            batch = []
        if not batch and len(parts) > 1 and (columns := reference.fields(own[0][0])):
            rows = sizes.chunk_rows(
                reference.monitor, select(reference.monitor, columns, own[1], reference.roles), live, [window]
            )
        batch.append(part)
        shared = own
    yield batch


def _plan_batch(
    reference: ReferenceData, live: Source, parts: Sequence[WindowPart], stamps: Mapping[str, str], *, last: bool
) -> Iterator[RunPlan | LiveWindow]:
    monitor, spans = reference.monitor, [part.rows for part in parts] or None
    windows = [
        LiveWindow(
            _blank(reference, live, part, stamps),
            index,
            periods.season(monitor, part.window),
            live.left_out([part.rows]),
            part.unfinished,
        )
        for index, part in enumerate(parts)
    ] or [LiveWindow(_blank(reference, live, None, stamps), pool(), left_out=live.left_out(None))]
    compared = reference.periods_for(parts[0].window if parts else None, live)
    before, after = reference.fields(compared[0]), live.fields_in(spans)
    if not before:
        reason = "The reference has no rows. Check its path and its dates."
        for window in windows:
            rows = sum(batch.rows for batch in live.scan(spans and [spans[window.period]]))
            yield replace(window, blank=replace(window.blank, live_rows=rows, reason=reason))
        return
    selection = select(monitor, before, after or live.fields, reference.roles, one_table=reference.shares(live))
    faults = schema_faults(monitor, selection, before, after) if after else {}
    tabled = [reference.table.estimate(own.spans) for own in compared if reference.table and own.style != "stored"]
    stored = reference.stored if compared[0].style == "stored" else None
    bounds = stored.summaries.profile.layout.bounds if stored else periods.bounds(compared[0].windows)
    start, end = (from_micros(at, monitor.timezone) for at in (bounds[0][0], bounds[-1][1])) if bounds else (None, None)
    about: dict[str, Any] = {"skipped": selection.skipped, "reference_start": start, "reference_end": end}
    yield RunPlan(
        monitor,
        selection,
        [replace(window, blank=replace(window.blank, **about)) for window in windows],
        [replace(reference_plan(reference, own, selection), keep=not last and not own.moves) for own in compared],
        _with_model(
            table_plan(monitor, selection, live, spans, Layout(not parts, periods.bounds(spans or ())), faults),
            reference.model,
        ),
        faults,
        sizes.thread_count(monitor, live.estimate(spans) + sum(tabled)),
        context_of(reference, selection),
        {name: "/".join(field.kinds[:1]) for name, field in after.items()},
        monitor.timezone,
        monitor.alert_after,
        reference.model,
    )


def context_of(reference: ReferenceData, selection: Selection) -> Context:
    monitor, stored = reference.monitor, reference.stored
    # Paths are left out: the same monitor may run from two folders, as a command and in Airflow.
    entry = reference.entry.model_dump_json(exclude={"path", "stored", "connection"})
    rows = entry + monitor.model_dump_json(include={*SHAPING}) + (stored.fingerprint if stored else "")
    chosen = [*(monitor.features or ()), *monitor.exclude, *monitor.skip_checks, *selection.groups]
    return Context(
        fingerprint(rows), fingerprint(repr(chosen)), {name: spec.kind for name, spec in selection.specs.items()}
    )


def _blank(reference: ReferenceData, live: Source, part: WindowPart | None, stamps: Mapping[str, str]) -> Result:
    monitor, stored, window = reference.monitor, reference.stored, part.window if part else None
    divided = window and len(periods.parts_of(monitor, window)) > 1
    events = [name for span, name in periods.events(monitor).items() if window and periods.overlap(span, window)]
    labels = (
        window_labels(monitor, window, reference.labels, reference.tables)
        if window and divided
        else model.labels_fingerprint(reference.labels, [(live, [window] if window else None)])
    )
    own_rows = "The stored reference holds this window's own rows. Check it against the reference's table."
    return Result(
        monitor.name,
        window.start if window else None,
        window.end if window else None,
        reference_rows=0,
        live_rows=0,
        checks=(),
        reason=own_rows if window and stored and stored.holds(window) else None,
        event=events[-1] if events else None,
        model_version=reference.entry.model_version or (stored.model_version if stored else None),
        fingerprints={
            **stamps,
            **labels,
            "live": live_fingerprint(monitor, window, reference.tables)
            if window and divided
            else live.fingerprint([window] if window else None),
        },
    )
