"""Plans: all that is settled about some live windows before any feature is read."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import groupby
from typing import Any

from driftmon.config import Monitor, Reference, Settings
from driftmon.planning import periods, sizes
from driftmon.planning.inputs import ReferenceData, absences, fingerprint, open_live, open_reference
from driftmon.planning.periods import ReferencePeriod
from driftmon.planning.selection import Selection, schema_faults, select
from driftmon.planning.stored import refuse_as_table
from driftmon.result import Result
from driftmon.sources import Source, open_source
from driftmon.summaries.cells import Layout, pool
from driftmon.summaries.profile import Summarised
from driftmon.summaries.reading import TablePlan
from driftmon.summaries.tagging import RowRoles
from driftmon.windows import Window
from driftmon.workers import usable_cpus

BATCH_WINDOWS = 64  # the most that are read together, when they share a reference


@dataclass(frozen=True)
class LiveWindow:
    blank: Result  # its result, with the monitor's name, the times and the fingerprints, but no checks yet
    period: int  # which of the live table's periods holds its rows
    slot: int = 0  # its season


@dataclass(frozen=True)
class ReferencePlan:
    period: ReferencePeriod
    rows: TablePlan | Summarised  # a stored reference is summarised already
    key: object = None  # equal for two plans that give the same summaries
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


def plan_comparison(settings: Settings, reference: Any, live: Any) -> RunPlan:
    """Plan the comparison of two whole tables, each a path or a frame."""
    before, after = (open_source(side, threads=settings.threads or usable_cpus()) for side in (reference, live))
    refuse_as_table(before.fields, "The reference")
    selection = select(settings, before.fields, after.fields, {})
    faults = schema_faults(settings, selection, before.fields, after.fields)
    whole = Layout(pooled=True)
    return RunPlan(
        settings,
        selection,
        [LiveWindow(Result(None, None, None, 0, 0, (), selection.skipped), pool())],
        [ReferencePlan(ReferencePeriod("fixed"), table_plan(settings, selection, before, None, whole))],
        table_plan(settings, selection, after, None, whole, faults),
        faults,
        sizes.thread_count(settings, selection, before.estimate(None) + after.estimate(None)),
    )


def plan_windows(monitor: Monitor, windows: Sequence[Window]) -> Iterator[RunPlan | Result]:
    """Plan these windows in batches, in order. A window that cannot be checked comes as its result, with the reason.

    With no windows, the two sides are compared whole.
    """
    by_entry = groupby(windows, lambda window: periods.reference_at(monitor, window.start))
    for entry, own in [(entry, list(own)) for entry, own in by_entry] or [(periods.reference_at(monitor, None), [])]:
        live, reference = open_live(monitor, entry, own), open_reference(monitor, entry, own)
        stamps = {"config": fingerprint(monitor.model_dump_json(exclude_defaults=True))}
        stamps["reference"] = reference.fingerprint()
        for batch in _batches(reference, live, own):
            yield from _plan_batch(reference, live, batch, stamps, last=batch[-1:] == own[-1:])


def dry_run(monitor: Monitor, entry: Reference) -> None:
    """Raise the config errors that a check against this entry of `reference` would, without reading a feature."""
    reference = open_reference(monitor, entry, [])
    if columns := reference.fields(reference.fixed):
        selection = select(monitor, columns, {}, reference.roles)
        if reference.stored:
            reference.stored.summaries_for(selection)
    open_live(monitor, entry, [])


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
        sizes.chunk_rows(settings, selection),
        layout,
        {name: spec.kind for name, spec in selection.specs.items() if name not in unreadable},
        RowRoles(*(getattr(settings, role.name) for role in fields(RowRoles))),
        sizes.sample_rows(settings, selection, layout),
    )


def reference_plan(reference: ReferenceData, period: ReferencePeriod, selection: Selection) -> ReferencePlan:
    key = reference.entry, period, selection.specs, selection.groups
    if period.style == "stored" and reference.stored:
        return ReferencePlan(period, reference.stored.summaries_for(selection), key)
    monitor, table = reference.monitor, reference.table
    assert table
    rows = table_plan(monitor, selection, table, period.spans, periods.reference_layout(monitor, period))
    return ReferencePlan(period, replace(rows, absences=absences(table, period)), key)


def _batches(reference: ReferenceData, live: Source, windows: Sequence[Window]) -> Iterator[list[Window]]:
    batch: list[Window] = []
    shared, rows = None, 0
    for window in windows:
        own = reference.periods_for(window, live), live.fields_in([window])
        joins = own == shared and len(batch) < BATCH_WINDOWS and batch[-1].end <= window.start
        if batch and not (joins and live.estimate([*batch, window]) <= rows):
            yield batch
            batch = []
        if not batch and len(windows) > 1 and (columns := reference.fields(own[0][0])):
            rows = sizes.chunk_rows(reference.monitor, select(reference.monitor, columns, own[1], reference.roles))
        batch.append(window)
        shared = own
    yield batch


def _plan_batch(
    reference: ReferenceData,
    live: Source,
    windows: Sequence[Window],
    stamps: Mapping[str, str],
    *,
    last: bool,
) -> Iterator[RunPlan | Result]:
    monitor, spans = reference.monitor, windows or None
    listed: Sequence[Window | None] = windows or [None]
    blanks = [_blank(reference, live, window, stamps) for window in listed]
    compared = reference.periods_for(listed[0], live)
    before, after = reference.fields(compared[0]), live.fields_in(spans)
    if not before:
        for blank, window in zip(blanks, listed, strict=True):
            rows = sum(batch.rows for batch in live.scan([window] if window else None))
            yield replace(blank, live_rows=rows, reason="The reference has no rows. Check its path and its dates.")
        return
    selection = select(monitor, before, after or live.fields, reference.roles)
    faults = schema_faults(monitor, selection, before, after) if after else {}
    tabled = [reference.table.estimate(own.spans) for own in compared if reference.table and own.style != "stored"]
    yield RunPlan(
        monitor,
        selection,
        [
            LiveWindow(
                replace(blank, skipped=selection.skipped),
                index if window else pool(),
                periods.season(monitor, window) if window else 0,
            )
            for index, (blank, window) in enumerate(zip(blanks, listed, strict=True))
        ],
        [
            replace(reference_plan(reference, own, selection), keep=not last and own.style in ("fixed", "stored"))
            for own in compared
        ],
        table_plan(monitor, selection, live, spans, Layout(not windows, periods.bounds(windows)), faults),
        faults,
        sizes.thread_count(monitor, selection, live.estimate(spans) + sum(tabled)),
    )


def _blank(reference: ReferenceData, live: Source, window: Window | None, stamps: Mapping[str, str]) -> Result:
    monitor, stored = reference.monitor, reference.stored
    events = [name for span, name in periods.events(monitor).items() if window and periods.overlap(span, window)]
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
        fingerprints={**stamps, "live": live.fingerprint([window] if window else None)},
    )
