"""What only segments can tell: which vanished or appeared, and whether a change is just a change in their mix."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from driftmon.judge.calibration import Budget, Scene, calibrate
from driftmon.judge.feature import FeatureJudge, distribution_probes
from driftmon.judge.observed import Observed
from driftmon.judge.rates import Rate, fold_probe
from driftmon.judge.verdict import judge
from driftmon.result import Check
from driftmon.summaries.cells import OTHER_SEGMENT, Cell, pool
from driftmon.summaries.counts import Counts
from driftmon.summaries.profile import ColumnProfile, Profile, merge_summaries
from driftmon.summaries.values import Values

NEW_SEGMENTS = 5  # the largest get a check of their own


def segment_judge(reference: Profile, budget: Budget) -> Callable[[Scene], list[Check]]:
    """A `volume` check of each segment's share of the window, so that a small delivery alarms once and not in each."""
    known = {name for period, counts in reference.segment_counts.items() if period < 0 for name in counts.by_label}

    def rate(segment: str, side: Observed[Counts]) -> Rate:
        names = [segment] if segment != OTHER_SEGMENT else [*side.present.by_label.keys() - reference.layout.segments]
        return Rate(min(1.0, float(side.present.masses_of(names).sum()) / side.present.mass), side.rows)

    def calibrated(segment: str) -> Callable[[int, None], Sequence[Any]]:
        def build(whole: Observed[Counts], windows: Sequence[Observed[Counts]]) -> list[Any]:
            own = partial(rate, segment)
            return [fold_probe("share", own, own(whole), windows, subject=lambda _: "rows are in this segment")]

        return calibrate(reference.layout, partial(_mix, reference), build)

    probes = {segment: calibrated(segment) for segment in budget.segments}

    def checks(scene: Scene) -> list[Check]:
        live = _mix(scene.profile, Cell(scene.period))
        found: Mapping[str, float] = live.present.by_label if live else {}
        least = budget.settings.min_rows * (live.mass / scene.rows() if live else 1)
        new = sorted(
            (name for name in found.keys() - known if found[name] >= least), key=lambda name: (-found[name], name)
        )
        results = []
        for segment in [*budget.segments, *new[:NEW_SEGMENTS]]:
            blank = Check("volume", None, segment, reason="There are too few rows to tell this segment's share.")
            own = (probes.get(segment) or calibrated(segment))(scene.slot, None)
            if live is None or not own or scene.rows() < budget.settings.min_rows:
                results.append(blank)
                continue
            results.append(judge(blank, own, live, budget.rules("volume", segment)))
        return results

    return checks


def mix_adjusted_score(judge: FeatureJudge, scene: Scene, live: ColumnProfile) -> float | None:
    """The score against the reference's segments, weighted as the live window mixes them."""
    parts = []
    for segment in [*scene.profile.layout.segments, OTHER_SEGMENT]:
        before = judge.column.cells.get(Cell(pool(scene.slot), segment))
        after = live.cells.get(Cell(scene.period, segment))
        if before and before.mass and after and after.mass:
            small = before.signature(500) if isinstance(before, Values) else before
            parts.append(small.scaled(after.mass / before.mass))
    if not parts or (seen := judge.observe(scene, live, None)) is None:
        return None
    reading = distribution_probes(judge.spec, Observed(merge_summaries(parts), seen.rows), [])[0].read(seen)
    return reading.score if reading else None


def _mix(profile: Profile, cell: Cell) -> Observed[Counts] | None:
    size = profile.sizes.get(cell)
    return Observed(profile.segment_counts[cell.period], size.effective_rows(), size.mass) if size else None
