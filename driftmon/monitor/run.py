"""Scoring windows. A check is a backtest of one window, and a comparison is a check with no times."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from typing import Any

from driftmon.config import Monitor, Reference, Settings, parse_settings
from driftmon.judge.calibration import Scene
from driftmon.monitor import spans
from driftmon.monitor.baseline import Baseline
from driftmon.monitor.reading import Reader
from driftmon.monitor.references import References, fingerprint, live_where, open_side, require_time
from driftmon.monitor.selection import Selection, schema_faults, select
from driftmon.monitor.stored import refuse_as_table
from driftmon.monitor.verdicts import during_event, results_of
from driftmon.monitor.workers import Progress, Workers, single_threaded_blas, usable_cpus
from driftmon.result import Result
from driftmon.sources import Source, open_source
from driftmon.summaries.cells import Layout, pool
from driftmon.summaries.profile import Profile
from driftmon.windows import Window

BATCH_WINDOWS = 64  # read together, when they share a reference
THREAD_ROW_BYTES = 40


def compare(reference: Any, live: Any, *, progress: Progress | None = None, **settings: Any) -> Result:
    """Check `live` against `reference`, each a Parquet path, a frame or an Arrow table.

    The settings are those of a monitor's YAML: `features`, `exclude`, `thresholds`, `joint`, `segment_by`...
    """
    parsed = parse_settings(settings)
    before, after = (open_source(side, threads=parsed.threads or usable_cpus()) for side in (reference, live))
    refuse_as_table(before.fields, "The reference")
    selection = select(parsed, before.fields, after.fields, {})
    faults = schema_faults(parsed, selection, before.fields, after.fields)
    reader = make_reader(parsed, selection, before.estimate(None) + after.estimate(None), progress)
    with single_threaded_blas():
        layout, chunks = Layout(pooled=True), before.chunks(None, reader.chunk_rows)
        baseline = Baseline(
            reader.profile(chunks, layout, selection.specs, choose_segments=True), reader, 1, keep=False
        )
        chunks = after.chunks(None, reader.chunk_rows)
        profile = reader.profile(chunks, baseline.profile.layout, selection.specs.keys() - faults)
        return results_of({"fixed": baseline}, selection, [Scene(profile, pool())], faults)[0]


def score_window(monitor: Monitor, window: Window | None, progress: Progress | None = None) -> Result:
    """One window; None, for a monitor with no time column."""
    return Run.of(monitor, window, progress).results([window])[0]


def backtest(monitor: Monitor, windows: Sequence[Window], progress: Progress | None = None) -> Iterator[Result]:
    """Each window's result, in order, without plots. A fixed reference is read and calibrated once."""
    done = 0
    for entry, own in groupby(windows, lambda window: spans.reference_at(monitor, window.start)):
        run = Run(monitor, entry, list(own), plots=False)
        for batch in run.batches():
            yield from run.results(batch)
            done += len(batch)
            if progress:
                progress(done, len(windows))


def live_source(monitor: Monitor, window: Window | None) -> Source:
    return Run.of(monitor, window).live


def rehearse(monitor: Monitor, entry: Reference) -> None:
    """Raise the config errors that a check under this reference would, without reading a row."""
    run = Run(monitor, entry, [])
    references = run.references
    fields = references.fields([] if entry.stored or "fixed" not in references.styles else [references.fixed])
    selection = references.select(fields, {}) if fields else None
    if selection and references.stored:
        references.stored.profile_for(selection)
    _ = run.live  # opening it checks its times and its `where`


def make_reader(settings: Settings, selection: Selection, rows: int, progress: Progress | None) -> Reader:
    reader = Reader(settings, selection, Workers(1, progress))
    affordable = settings.memory_budget_mb * 2**20 // (THREAD_ROW_BYTES * max(1, min(rows, reader.chunk_rows)))
    threads = settings.threads or min(usable_cpus(), max(1, affordable))
    return replace(reader, workers=Workers(threads, progress))


@dataclass(frozen=True)
class Setup:
    """All that is settled about a batch of windows before their rows are read."""

    reader: Reader
    baselines: Callable[[], Mapping[str, Baseline]]  # a shard has no need to read the reference
    faults: Mapping[str, str]
    cut: Layout

    def layout(self) -> Layout:
        """The live side's, with the reference's segments."""
        if not self.reader.settings.segment_by:
            return self.cut
        return replace(self.cut, segments=next(iter(self.baselines().values())).profile.layout.segments)

    @property
    def readable(self) -> list[str]:
        return [name for name in self.reader.selection.specs if name not in self.faults]


@dataclass
class Run:
    """Some windows of one monitor, under one entry of its `reference`."""

    monitor: Monitor
    entry: Reference
    windows: Sequence[Window]
    progress: Progress | None = None
    plots: bool = True

    @classmethod
    def of(cls, monitor: Monitor, window: Window | None, progress: Progress | None = None) -> "Run":
        return cls(
            monitor, spans.reference_at(monitor, window.start if window else None), [window] if window else [], progress
        )

    @cached_property
    def references(self) -> References:
        return References(self.monitor, self.entry, self.windows)

    @cached_property
    def live(self) -> Source:
        within = [spans.hull(self.windows)] if self.windows else None
        source = open_side(self.monitor, self.monitor.live.path, live_where(self.monitor, self.entry), within)
        require_time(self.monitor, source, "live")
        return source

    def batches(self) -> Iterator[list[Window]]:
        """Runs of windows with one reference and one schema, which fit the memory budget together."""
        batch: list[Window] = []
        shared, rows = None, 0
        for window in self.windows:
            own = self.references.stretches(window, self.live), self.live.fields_in([window])
            joins = own == shared and len(batch) < BATCH_WINDOWS and batch[-1].end <= window.start
            if batch and not (joins and self.live.estimate([*batch, window]) <= rows):
                yield batch
                batch = []
            if not batch and (fields := self.references.fields(own[0])):
                rows = make_reader(self.monitor, self.references.select(fields, own[1]), 0, None).chunk_rows
            batch.append(window)
            shared = own
        yield batch

    def setup(self, windows: Sequence[Window | None]) -> Setup | str:
        """Or the reason why these windows cannot be checked."""
        within = [window for window in windows if window] or None
        stretches = self.references.stretches(windows[0], self.live)
        before, after = self.references.fields(stretches), self.live.fields_in(within)
        if not before:
            return "The reference has no rows. Check its path and its dates."
        selection = self.references.select(before, after or self.live.fields)
        tabled = [self.references.table.estimate(stretch.spans) for stretch in stretches if stretch.style != "stored"]
        reader = make_reader(self.monitor, selection, self.live.estimate(within) + sum(tabled), self.progress)
        baselines = partial(self.references.baselines, stretches, reader, again=len(windows) < len(self.windows))
        layout = Layout(within is None, spans.bounds(within or ()))
        return Setup(reader, baselines, schema_faults(self.monitor, selection, before, after) if after else {}, layout)

    def results(
        self, windows: Sequence[Window | None], gather: Callable[[Setup], Profile] | None = None
    ) -> list[Result]:
        """`gather` supplies the live profile, where others have read the rows."""
        with single_threaded_blas():
            setup = self.setup(windows)
            if isinstance(setup, str):
                return [self._stamp(Result(None, None, None, 0, self._rows(w), (), reason=setup), w) for w in windows]
            if gather:
                profile = gather(setup)
            else:
                chunks = self.live.chunks([window for window in windows if window] or None, setup.reader.chunk_rows)
                profile = setup.reader.profile(chunks, setup.layout(), setup.readable)
            scenes = [
                Scene(profile, index, spans.season(self.monitor, window), self.plots)
                if window
                else Scene(profile, pool())
                for index, window in enumerate(windows)
            ]
            results = results_of(setup.baselines(), setup.reader.selection, scenes, setup.faults)
        return list(map(self._stamp, results, windows))

    def _rows(self, window: Window | None) -> int:
        return sum(batch.rows for batch in self.live.scan([window] if window else None))

    def fingerprints(self, window: Window | None) -> dict[str, str]:
        live = self.live.fingerprint([window] if window else None)
        return {"config": self._config_fingerprint, "reference": self.references.fingerprint, "live": live}

    def _stamp(self, result: Result, window: Window | None) -> Result:
        stored = self.references.stored
        if window and stored and stored.holds(window):
            reason = "The stored reference holds this window's own rows. Check it against the reference's table."
            result = Result(None, None, None, result.reference_rows, result.live_rows, (), result.skipped, reason)
        for span, name in spans.events(self.monitor).items():
            if window and spans.overlap(span, window):
                result = during_event(result, name)
        return replace(
            result,
            monitor=self.monitor.name,
            start=window.start if window else None,
            end=window.end if window else None,
            model_version=self.entry.model_version or (stored.model_version if stored else None),
            fingerprints=self.fingerprints(window),
        )

    @cached_property
    def _config_fingerprint(self) -> str:
        return fingerprint(self.monitor.model_dump_json(exclude_defaults=True))
