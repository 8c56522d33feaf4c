"""Fitting a check's tests apart for each season and segment of the reference."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from driftmon.calibration.constants import SLOT_WINDOWS
from driftmon.calibration.evidence import FittedTest
from driftmon.calibration.variation import Variation
from driftmon.summaries.cells import Cell, Layout, pool


def fit_by_season[Observation](
    layout: Layout,
    observe: Callable[[Cell], Observation | None],
    build: Callable[[Observation, Sequence[Observation]], Sequence[FittedTest[Observation]]],
) -> Callable[[int, str | None], Sequence[FittedTest[Observation]]]:
    """Return a function that gives the tests for a season and a segment, and fits them when first asked.

    `observe` gives the reference's rows in a cell, and `build` fits tests on a season's rows and on its windows.
    """
    members: dict[int, list[int]] = {}
    for window in range(len(layout.bounds)):
        members.setdefault(layout.slot(window), []).append(window)

    @cache
    def own(slot: int, segment: str | None) -> Sequence[FittedTest[Observation]]:
        reference = observe(Cell(pool(slot), segment))
        windows = (observe(Cell(window, segment)) for window in members.get(slot, ()))
        return () if reference is None else build(reference, [seen for seen in windows if seen is not None])

    @cache
    def borrowed(segment: str | None) -> dict[str, Variation]:
        variations: dict[str, list[Variation]] = {}
        for test in (test for slot in members for test in own(slot, segment)):
            variations.setdefault(test.name, []).append(test.variation)
        return {name: Variation.pooled(parts) for name, parts in variations.items()}

    def tests(slot: int, segment: str | None) -> Sequence[FittedTest[Observation]]:
        if layout.slots is None or len(members.get(slot, ())) >= SLOT_WINDOWS:
            return own(slot, segment)
        return [replace(test, variation=borrowed(segment)[test.name]) for test in own(slot, segment)]

    return tests
