"""The `volume` check: a window's rows against the reference's usual window, and each segment's share of them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from driftmon.calibration.evidence import Bounds, Evidence, FittedTest, TestResult, run_tests
from driftmon.calibration.seasons import fit_by_season
from driftmon.calibration.variation import Variation, signed_variation
from driftmon.checks.protocol import EvaluateTable, LiveTable, ReferenceTable, TableCheck
from driftmon.checks.rates import Rate, fold_test
from driftmon.columns import Floats
from driftmon.result import Check
from driftmon.stats.nulls import SEED, Simulated
from driftmon.summaries.cells import OTHER_SEGMENT, Cell, Size
from driftmon.summaries.counts import Counts
from driftmon.summaries.observed import Observed
from driftmon.summaries.profile import Profile

VOLUME = Bounds(math.log2(1.6), 2.0)  # in doublings
DRAWS = 2000
NEW_SEGMENTS = 5  # the largest get a check of their own


def fit(reference: ReferenceTable) -> EvaluateTable:
    profile, shares = reference.profile, _fit_shares(reference)
    tests = fit_by_season(profile.layout, profile.sizes.get, lambda _, past: volume_tests(past) if past else ())

    def evaluate(live: LiveTable) -> Iterator[Evidence]:
        if reference.settings.segment_by:
            yield from shares(live)
        if profile.layout.bounds:
            size = live.profile.sizes.get(live.period.live())
            reason = "The window is empty." if size is None else "The reference has no whole window."
            yield Evidence(
                Check("volume", None, reason=reason), run_tests(tests(live.period.slot, None), size) if size else ()
            )

    return evaluate


CHECK = TableCheck(0.05, fit, count=lambda _, reference: int(bool(reference.layout.bounds or reference.segment_counts)))


def _fit_shares(table: ReferenceTable) -> EvaluateTable:
    """Check each segment's share of the window, so that a small delivery alarms once and not in every segment."""
    reference, min_rows = table.profile, table.settings.min_rows
    known = {name for period, counts in reference.segment_counts.items() if period < 0 for name in counts.by_label}

    def rate(segment: str, side: Observed[Counts]) -> Rate:
        names = [segment] if segment != OTHER_SEGMENT else [*side.present.by_label.keys() - reference.layout.segments]
        return Rate(min(1.0, float(side.present.masses_of(names).sum()) / side.present.mass), side.rows)

    def diagnose(before: float, after: float) -> str:
        return "" if before and after else "a new segment: " if after else "the segment vanished: "

    def fitted(segment: str) -> Callable[[int, None], Sequence[Any]]:
        def build(whole: Observed[Counts], windows: Sequence[Observed[Counts]]) -> list[Any]:
            own = partial(rate, segment)
            return [
                fold_test(
                    "share", own, own(whole), windows, subject=lambda _: "rows are in this segment", diagnose=diagnose
                )
            ]

        return fit_by_season(reference.layout, partial(_mix, reference), build)

    tests = {segment: fitted(segment) for segment in table.segments}

    def evaluate(window: LiveTable) -> Iterator[Evidence]:
        live = _mix(window.profile, window.period.live())
        found: Mapping[str, float] = live.present.by_label if live else {}
        least = min_rows * (live.mass / window.rows if live else 1)
        new = sorted(
            (name for name in found.keys() - known if found[name] >= least), key=lambda name: (-found[name], name)
        )
        for segment in [*table.segments, *new[:NEW_SEGMENTS]]:
            blank = Check("volume", None, segment, reason="There are too few rows to tell this segment's share.")
            own = (tests.get(segment) or fitted(segment))(window.period.slot, None)
            yield Evidence(blank, run_tests(own, live) if live and window.rows >= min_rows else ())

    return evaluate


def _mix(profile: Profile, cell: Cell) -> Observed[Counts] | None:
    size = profile.sizes.get(cell)
    return Observed(profile.segment_counts[cell.period], size.effective_rows(), size.mass) if size else None


def volume_tests(windows: Sequence[Size]) -> list[FittedTest[Size]]:
    """One for each direction, so that quiet weekends don't hide a delivery that came twice."""
    masses = np.array([window.mass for window in windows])
    usual = float(np.median(masses))
    events = float(np.median([window.effective_rows() for window in windows]))
    # Independent rows arrive as a Poisson count, and the median of a few windows is itself uncertain.
    random = np.random.default_rng(SEED)
    known = max(1.0, len(windows) / 1.6)
    chance = np.log2((random.poisson(events, DRAWS) + 0.5) / (random.poisson(events * known, DRAWS) / known + 0.5))

    def test(name: str, direction: int) -> FittedTest[Size]:
        null = Simulated.of(np.maximum(chance * direction, 0), step=1.44 / events)

        def run(live: Size) -> TestResult:
            details = {"usual_rows": usual, "live_rows": live.mass}
            return TestResult(
                max(0.0, direction * math.log2(live.mass / usual)),
                null,
                details=details,
                sentence=f"{live.mass:,.0f} rows came, against a usual {usual:,.0f}",
            )

        return FittedTest(name, run, VOLUME, _variation(masses, events, direction))

    return [test("fewer", -1), test("more", 1)]


def _variation(masses: Floats, events: float, direction: int) -> Variation:
    if len(masses) < 2:
        return Variation()
    ordered = np.sort(masses)
    # The median of the others is one of three values, by the side of the middle on which a window lies.
    middle = len(masses) // 2
    medians = np.array([np.median(np.delete(ordered, place)) for place in (0, middle, -1)])
    rest = medians[np.sign(masses - ordered[middle]).astype(int) + 1]
    return signed_variation(np.log2(masses / rest), np.full(len(masses), 1.44 / math.sqrt(events)), direction)
