"""Distributions under another order or ground cost. Their noise has no shortcut, so it is resampled."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar, cast

import numpy as np

from driftmon.columns import Floats
from driftmon.config import Feature
from driftmon.judge.learning import USUAL_DEVIATIONS, Variation, excess
from driftmon.judge.noise import SEED, Simulated
from driftmon.judge.observed import Observed, harmonic
from driftmon.judge.ruler import Ruler
from driftmon.judge.verdict import DRIFT, Bounds, Probe, Reading
from driftmon.stats.kernel import sorted_distance
from driftmon.summaries.counts import Counts
from driftmon.summaries.values import Values, merge_values

Live = TypeVar("Live")

DRAWS = 240
LEARNT_WINDOWS = 21


def resampled_variation(read: Callable[[Live, int], Reading], windows: Sequence[Live]) -> Variation:
    """From the newest windows. Two deals of each give its noise's level, and all of them together its spread."""
    if len(windows) < 2:
        return Variation()
    readings = [read(window, 2) for window in windows[-LEARNT_WINDOWS:]]
    # Each was compared with a reference that includes it.
    scores = np.array([reading.score for reading in readings]) * len(windows) / (len(windows) - 1)
    deals = np.array([cast("Simulated", reading.noise).draws for reading in readings])
    noise = deals.mean(axis=1) + USUAL_DEVIATIONS * np.sqrt(deals.var(axis=1, ddof=1).mean())
    return Variation(excess(scores, noise), excess(scores, noise), noise)


def order_probe(reference: Observed[Values], windows: Sequence[Observed[Values]], p: float) -> Probe[Observed[Values]]:
    """W_p, for p above 1."""
    ruler = Ruler.of(reference.present, reference.rows)
    clipped = reference.present.clip(ruler.low, ruler.high)
    sketch = clipped.signature(1000)

    def read(live: Observed[Values], draws: int = DRAWS) -> Reading:
        fenced = live.present.clip(ruler.low, ruler.high)
        sides = (sketch, reference.rows), (fenced.signature(1000), live.rows)
        pooled = merge_values([Values(side.sorted, side.masses * (rows / side.mass)) for side, rows in sides])
        distance = partial(sorted_distance, pooled.sorted, pooled.sorted, p=p)
        chance = _redrawn(distance, pooled.masses, reference.rows, live.rows, draws)
        jump = np.ptp(pooled.sorted) / 4 * harmonic(reference.rows, live.rows) ** (-1 / p)
        noise = Simulated.of(chance / ruler.scale, float(jump) / ruler.scale)
        whole = reference.present.distance(live.present, p)
        return Reading(clipped.distance(fenced, p) / ruler.scale, noise, whole, ruler.scale, details={"p": p})

    return Probe("distribution", read, DRIFT, resampled_variation(read, windows))


def cost_probe(
    reference: Observed[Counts], windows: Sequence[Observed[Counts]], feature: Feature
) -> Probe[Observed[Counts]]:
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

    def read(live: Observed[Counts], draws: int = DRAWS) -> Reading:
        labels = [*listed, *sorted({*reference.present.by_label, *live.present.by_label} - {*listed})]
        before, after = reference.present.masses_of(labels), live.present.masses_of(labels)
        pooled = before * (reference.rows / before.sum()) + after * (live.rows / after.sum())
        jump = harmonic(reference.rows, live.rows) ** (-1 / p)
        noise = Simulated.of(_redrawn(score, pooled, reference.rows, live.rows, draws), jump)
        moved = score(before, after)
        return Reading(moved, noise, moved * largest, largest)

    bounds = Bounds(DRIFT.warning, DRIFT.critical, ceiling=1.0)
    return Probe("distribution", read, bounds, resampled_variation(read, windows))


def _redrawn(distance: Callable[[Floats, Floats], float], pooled: Floats, n: float, m: float, draws: int) -> Floats:
    """The distance between the two sides when the pooled rows are dealt out again."""
    random = np.random.default_rng(SEED)
    counts = np.maximum(np.round(pooled * min(1.0, 1e8 / pooled.sum())), pooled > 0).astype(np.int64)
    if counts.sum() < 2:
        return np.zeros(draws)
    drawn = int(np.clip(round(counts.sum() * m / (n + m)), 1, counts.sum() - 1))
    dealt = random.multivariate_hypergeometric(counts, drawn, draws)
    return np.array([distance((counts - side).astype(np.float64), side.astype(np.float64)) for side in dealt])
