"""Distributions under another order or ground cost. Their noise has no shortcut, so it is resampled."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar, cast

import numpy as np

from driftmon.calibration.evidence import DRIFT, Bounds, FittedTest, TestResult
from driftmon.calibration.variation import USUAL_DEVIATIONS, Variation, excess
from driftmon.columns import Floats
from driftmon.config import Feature
from driftmon.stats.kernel import sorted_distance
from driftmon.stats.nulls import SEED, Simulated, difference_rows
from driftmon.summaries.counts import Counts
from driftmon.summaries.observed import Observed
from driftmon.summaries.scale import RobustScale
from driftmon.summaries.values import Values, merge_values

Live = TypeVar("Live")

DRAWS = 240
LEARNT_WINDOWS = 21


def resampled_variation(run: Callable[[Live, int], TestResult], windows: Sequence[Live]) -> Variation:
    """From the newest windows. Two deals of each give its noise's level, and all of them together its spread."""
    if len(windows) < 2:
        return Variation()
    results = [run(window, 2) for window in windows[-LEARNT_WINDOWS:]]
    # Each was compared with a reference that includes it.
    scores = np.array([result.score for result in results]) * len(windows) / (len(windows) - 1)
    deals = np.array([cast("Simulated", result.null).draws for result in results])
    noise = deals.mean(axis=1) + USUAL_DEVIATIONS * np.sqrt(deals.var(axis=1, ddof=1).mean())
    return Variation(excess(scores, noise), excess(scores, noise), noise)


def order_test(
    reference: Observed[Values], windows: Sequence[Observed[Values]], p: float
) -> FittedTest[Observed[Values]]:
    """W_p, for p above 1."""
    scale = RobustScale.of(reference.present, reference.rows)
    clipped = reference.present.clip(scale.low, scale.high)
    sketch = clipped.signature(1000)

    def run(live: Observed[Values], draws: int = DRAWS) -> TestResult:
        fenced = live.present.clip(scale.low, scale.high)
        sides = (sketch, reference.rows), (fenced.signature(1000), live.rows)
        pooled = merge_values([Values(side.sorted, side.masses * (rows / side.mass)) for side, rows in sides])
        distance = partial(sorted_distance, pooled.sorted, pooled.sorted, p=p)
        chance = _redrawn(distance, pooled.masses, reference.rows, live.rows, draws)
        jump = np.ptp(pooled.sorted) / 4 * difference_rows(reference.rows, live.rows) ** (-1 / p)
        null = Simulated.of(chance / scale.scale, float(jump) / scale.scale)
        whole = reference.present.distance(live.present, p)
        return TestResult(clipped.distance(fenced, p) / scale.scale, null, whole, scale.scale, details={"p": p})

    return FittedTest("distribution", run, DRIFT, resampled_variation(run, windows))


def cost_test(
    reference: Observed[Counts], windows: Sequence[Observed[Counts]], feature: Feature
) -> FittedTest[Observed[Counts]]:
    """W_p between labels under an order or a table of costs. The score is in units of the largest cost."""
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
        null = Simulated.of(_redrawn(score, pooled, reference.rows, live.rows, draws), jump)
        moved = score(before, after)
        return TestResult(moved, null, moved * largest, largest)

    bounds = Bounds(DRIFT.warning, DRIFT.critical, ceiling=1.0)
    return FittedTest("distribution", run, bounds, resampled_variation(run, windows))


def _redrawn(distance: Callable[[Floats, Floats], float], pooled: Floats, n: float, m: float, draws: int) -> Floats:
    """The distance between the two sides when the pooled rows are dealt out again."""
    random = np.random.default_rng(SEED)
    counts = np.maximum(np.round(pooled * min(1.0, 1e8 / pooled.sum())), pooled > 0).astype(np.int64)
    if counts.sum() < 2:
        return np.zeros(draws)
    drawn = int(np.clip(round(counts.sum() * m / (n + m)), 1, counts.sum() - 1))
    dealt = random.multivariate_hypergeometric(counts, drawn, draws)
    return np.array([distance((counts - side).astype(np.float64), side.astype(np.float64)) for side in dealt])
