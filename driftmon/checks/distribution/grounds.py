"""Distributions under another order or ground cost. Their null distribution is found by permuting."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from driftmon.calibration.evidence import DRIFT, Bounds, FittedTest, TestResult
from driftmon.calibration.permutation import permuted_distances
from driftmon.calibration.resampled import resampled_variation
from driftmon.columns import Floats
from driftmon.config import Feature
from driftmon.stats.kernel import sorted_distance
from driftmon.stats.nulls import Simulated, difference_rows
from driftmon.summaries.counts import Counts
from driftmon.summaries.observed import Observed
from driftmon.summaries.scale import RobustScale
from driftmon.summaries.values import Values, merge_values

DRAWS = 240


def order_test(
    reference: Observed[Values], windows: Sequence[Observed[Values]], p: float
) -> FittedTest[Observed[Values]]:
    """Fit the test of a numeric column by W_p, for p above 1."""
    scale = RobustScale.of(reference.present, reference.rows)
    clipped = reference.present.clip(scale.low, scale.high)
    sketch = clipped.signature(1000)

    def run(live: Observed[Values], draws: int = DRAWS) -> TestResult:
        fenced = live.present.clip(scale.low, scale.high)
        sides = (sketch, reference.rows), (fenced.signature(1000), live.rows)
        pooled = merge_values([Values(side.sorted, side.masses * (rows / side.mass)) for side, rows in sides])
        distance = partial(sorted_distance, pooled.sorted, pooled.sorted, p=p)
        chance = permuted_distances(distance, pooled.masses, reference.rows, live.rows, draws)
        jump = np.ptp(pooled.sorted) / 4 * difference_rows(reference.rows, live.rows) ** (-1 / p)
        null = Simulated.of(chance / scale.scale, float(jump) / scale.scale)
        whole = reference.present.distance(live.present, p)
        return TestResult(clipped.distance(fenced, p) / scale.scale, null, whole, scale.scale, details={"p": p})

    return FittedTest("distribution", run, DRIFT, resampled_variation(run, windows))


def cost_test(
    reference: Observed[Counts], windows: Sequence[Observed[Counts]], feature: Feature
) -> FittedTest[Observed[Counts]]:
    """Fit the test of labels under an order or a table of costs. The score is W_p in units of the largest cost."""
    from driftmon.stats.costs import label_costs
    from driftmon.stats.solvers import exact_cost

    listed, table = label_costs(feature.order, feature.costs)
    unseen, p = feature.unseen_cost or float(table.max()), feature.p
    largest = max(float(table.max()), unseen)
    # Unlisted labels are all equally far from everything, so three nodes stand for them: the mass that stays on its
    # label, the mass that leaves, and the mass that arrives.
    matrix = np.pad(table, (0, 3), constant_values=unseen)
    np.fill_diagonal(matrix, 0)
    matrix = (matrix / largest) ** p

    def score(before: Floats, after: Floats) -> float:
        before, after, known = before / before.sum(), after / after.sum(), len(listed)
        stays = float(np.minimum(before[known:], after[known:]).sum())
        leaves, arrives = (max(0.0, float(side[known:].sum()) - stays) for side in (before, after))
        source, target = np.append(before[:known], [stays, leaves, 0]), np.append(after[:known], [stays, 0, arrives])
        return float(max(0.0, exact_cost(source, target, matrix)) ** (1 / p))

    def run(live: Observed[Counts], draws: int = DRAWS) -> TestResult:
        labels = [*listed, *sorted({*reference.present.by_label, *live.present.by_label} - {*listed})]
        before, after = reference.present.masses_of(labels), live.present.masses_of(labels)
        pooled = before * (reference.rows / before.sum()) + after * (live.rows / after.sum())
        jump = difference_rows(reference.rows, live.rows) ** (-1 / p)
        null = Simulated.of(permuted_distances(score, pooled, reference.rows, live.rows, draws), jump)
        moved = score(before, after)
        return TestResult(moved, null, moved * largest, largest)

    bounds = Bounds(DRIFT.warning, DRIFT.critical, ceiling=1.0, limits_distance=True)
    return FittedTest("distribution", run, bounds, resampled_variation(run, windows))
