"""The `values` check: the marks that a fault in a pipeline leaves on one column's values.

A shift in the population leaves none of them, however large or sudden it is. That is drift.
"""

from dataclasses import replace
from itertools import chain
from typing import Any

from driftmon.calibration.constants import SOUND_WINDOWS
from driftmon.calibration.evidence import Evidence, Outcome
from driftmon.checks.common import blank_check, least_rows, too_alike, too_few
from driftmon.checks.protocol import ColumnCheck, ColumnData, EvaluateColumn, Period
from driftmon.checks.recent import Recent, Statistics
from driftmon.checks.series import Windows, figure
from driftmon.checks.values import labels, numbers, spelling, text, timing
from driftmon.columns import Labels
from driftmon.config import Settings
from driftmon.summaries.anonymous import SHARED_ROWS
from driftmon.summaries.values import Values


def fit(reference: ColumnData, settings: Settings) -> EvaluateColumn:
    vocabulary = labels.vocabulary_of(reference)
    pools = (own for cell, own in reference.summaries.cells.items() if cell.period < 0 and cell.segment is None)
    small = max((numbers.small_value(own) for own in pools if isinstance(own, Values)), default=0.0)

    def evaluate(live: ColumnData, period: Period, segment: str | None) -> Evidence | None:
        if reference.spec.identifier and period.index < 0:
            return None  # identifiers differ from one table to the next by nature
        blank, cell = blank_check(reference.spec, "values", segment), period.live(segment)
        size, observed = live.profile.sizes.get(cell), live.observe(cell)
        count = round(size.rows * (1 - observed.missing)) if size and observed else 0
        least = least_rows(settings.min_rows, segment)
        if not (size and observed) or size.rows < least or count < min(least, SHARED_ROWS):
            reason = too_few(count, "usable values", "window", settings.min_rows)
            return Evidence(replace(blank, reason=reason), expected_gap=True)  # `missing` tells if that is unusual
        if alike := too_alike(size, 1.0, "window", settings.min_rows):
            return Evidence(replace(blank, reason=alike))

        present, rows = observed.present, live.profile.sampled(cell)
        sample, bins = live.summaries.sample.take(rows), live.profile.sample.bins
        found: dict[str, Any] = {"rows": figure(max(1.0, observed.cautious_rows))}
        if isinstance(present, Values):
            distinct = numbers.distinct_values(present)
            described = numbers.statistics(present, distinct, count, small)
            found |= numbers.of_identifiers(described) if reference.spec.identifier else described
            found |= labels.of_integers(distinct, count, vocabulary)
        else:
            found |= labels.of_counts(present, count, vocabulary)
        if vocabulary.open and isinstance(sample, Labels):
            found |= text.statistics(sample)
        if bins is not None and period.index >= 0:
            found |= timing.statistics(sample, bins[rows])
        return Evidence(blank, statistics=found | {"identifier": True} if reference.spec.identifier else found)

    return evaluate


def judge(statistics: Statistics, recent: Recent) -> list[Outcome] | str:
    windows = Windows(statistics, recent)
    tests = chain(*(part.tests(windows) for part in (numbers, spelling, labels, text, timing)))
    found = windows.judge((replace(own, early="wait") for own in tests) if "identifier" in statistics else tests)
    if isinstance(found, str):
        return found
    # New units also put values out of range and replace whole numbers, but they are the cause.
    return [own for own in found if own.test == "units" and own.limits.status(own.score) == "critical"] or found


CHECK = ColumnCheck(0.2, fit, applies=lambda spec: spec.kind != "vector", judge=judge, memory=SOUND_WINDOWS)
