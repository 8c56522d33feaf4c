"""The reference's own windows as observations: a monitor's first recent windows, until live ones replace them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from pydantic import TypeAdapter

from driftmon.checks import KINDS
from driftmon.checks.distribution.position import position
from driftmon.checks.protocol import RECENT_WINDOWS, EvaluateColumn, EvaluateTable, LiveTable, Period
from driftmon.checks.recent import Observation, Series, Statistics
from driftmon.measuring.evaluation import FittedColumn, Reference
from driftmon.result import CheckKey
from driftmon.summaries.cells import LEARNT_WINDOWS, pool, split
from driftmon.summaries.profile import Profile
from driftmon.windows import from_micros, micros

Found = Iterable[tuple[CheckKey, Statistics | None]]


@dataclass(frozen=True)
class Seeding:
    """Chooses the windows of a reference that are nearest to the first live window, and observes them."""

    reference: Reference
    first: datetime | None  # the start of that window
    zone: str
    min_rows: int

    def of_column(self, fitted: FittedColumn) -> list[Series]:
        column, segments = fitted.reference, (None, *fitted.segments)

        def positions(period: Period) -> Found:
            cells = ((segment, column.observe(period.live(segment), self.min_rows)) for segment in segments)
            return ((("distribution", column.spec.name, segment), position(own)) for segment, own in cells if own)

        def statistics(check: EvaluateColumn, period: Period) -> Found:
            evidence = (check(column, period, segment) for segment in segments)
            return ((found.check.key, found.statistics) for found in evidence if found)

        series = self._observe(column.profile, RECENT_WINDOWS, positions) if "distribution" in fitted.checks else []
        for kind, check in fitted.checks.items():
            if KINDS[kind].judge:
                series += self._observe(column.profile, KINDS[kind].memory, partial(statistics, check))
        return series

    def of_table(self) -> list[Series]:
        reference, series = self.reference, []
        profile, sketches = reference.side.profile, reference.side.row_sketches()
        sampled = split(profile.sample.windows) | {pool(): slice(None)}

        def statistics(check: EvaluateTable, period: Period) -> Found:
            rows = sampled.get(period.index, slice(0, 0))
            lacking = {name for name, windows in profile.absences.items() if period.index in windows}
            samples = {name: sample.take(rows) for name, sample in reference.samples.items() if name not in lacking}
            window = LiveTable(profile, period, samples, profile.sample.take(rows), sketches.get(period.index))
            return ((found.check.key, found.statistics) for found in check(window))

        for kind, check in reference.table_checks.items():
            if KINDS[kind].judge:
                series += self._observe(profile, KINDS[kind].memory, partial(statistics, check), empty=True)
        return series

    @cached_property
    def _nearest(self) -> Sequence[int]:
        """The reference's windows with rows: those before the first live window, newest first, and then the rest."""
        profile = self.reference.side.profile
        bounds, now = profile.layout.bounds, micros(self.first) if self.first else 2**62
        filled = (
            index for index in range(len(bounds)) if profile.rows(index) and index >= len(bounds) - LEARNT_WINDOWS
        )
        return sorted(filled, key=lambda index: (bounds[index][0] >= now, abs(bounds[index][0] - now)))

    def _observe(
        self, profile: Profile, most: int, find: Callable[[Period], Found], *, empty: bool = False
    ) -> list[Series]:
        """With `empty`, the windows without rows between the chosen ones are observed too."""
        layout = profile.layout
        chosen = sorted(self._nearest[:most]) or [pool()]
        if empty:
            chosen = sorted({*chosen, *(index for index in range(chosen[0], chosen[-1]) if not profile.rows(index))})
        series: Mapping[CheckKey, list[Observation]] = defaultdict(list)
        for number, index in enumerate(chosen, start=-len(chosen)):
            start, end = [from_micros(time, self.zone) for time in layout.bounds[index]] if index >= 0 else (None, None)
            for key, statistics in find(Period(index, layout.slot(index) if index >= 0 else 0, plots=False)):
                if statistics is not None:
                    series[key].append(Observation(start, end, statistics, number))
        return [Series(*item) for item in series.items()]


def seeds_to_json(seeds: Sequence[Series]) -> Any:
    return TypeAdapter(list[Series]).dump_python(list(seeds), mode="json")


def seeds_from_json(stored: Sequence[Any]) -> list[Series]:
    return TypeAdapter(list[Series]).validate_python(stored)
