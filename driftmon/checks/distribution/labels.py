"""The distribution of a categorical column: total variation, which is W1 when any change of label costs 1."""

from collections.abc import Sequence

import numpy as np

from driftmon.calibration.evidence import DRIFT, Bounds, FittedTest, TestResult
from driftmon.calibration.variation import Variation, share_variation
from driftmon.columns import Floats, Ints
from driftmon.stats.nulls import SEED, Simulated, difference_rows
from driftmon.summaries.anonymous import RARE, SHARED_ROWS
from driftmon.summaries.counts import Counts
from driftmon.summaries.observed import Observed

DRAWS = 1000
DEALT_LABELS = 16  # the commonest are dealt one by one; the rest are many small terms, whose sum is nearly normal
LEARNING_CELLS = 1_000_000
SHARES = Bounds(DRIFT.warning, DRIFT.critical, ceiling=1.0)


def label_test(reference: Observed[Counts], windows: Sequence[Observed[Counts]]) -> FittedTest[Observed[Counts]]:
    # Labels that were rare by luck are pooled in a stored reference. Good and Turing's estimate of how much more of a
    # new sample they take is the share of the labels that are just too common to be pooled.
    rows = reference.present.masses * (reference.rows / reference.present.mass)
    barely = (
        rows[(rows >= SHARED_ROWS) & (rows < SHARED_ROWS + 1)].sum() / reference.rows
        if RARE in reference.present.by_label
        else 0.0
    )

    def run(live: Observed[Counts]) -> TestResult:
        _, before, after = reference.present.align(live.present)
        gaps = np.abs(before / reference.present.mass - after / live.present.mass)
        distance = min(1.0, float(np.sort(gaps).sum()) / 2)  # sorted, so that the labels' order changes no digit
        return TestResult(
            distance,
            _noise(pooled_counts(before, after, reference, live), reference.rows, live.rows),
            distance,
            expected=float(barely),
        )

    return FittedTest("distribution", run, SHARES, _variation(reference.present, windows))


def pooled_counts(before: Floats, after: Floats, reference: Observed[Counts], live: Observed[Counts]) -> Ints:
    """Each label's independent rows on both sides together."""
    worth = before * (reference.rows / reference.present.mass) + after * (live.rows / live.present.mass)
    return np.maximum((worth + 0.25).astype(np.int64), 1)


def _noise(pooled: Ints, reference_rows: float, live_rows: float) -> Simulated:
    """Deal the pooled rows out again, without replacement: a label seen once can only ever be on one side."""
    pooled = np.sort(pooled)[::-1]
    total = int(pooled.sum())
    drawn = int(np.clip(round(total * min(reference_rows, live_rows) / (reference_rows + live_rows)), 1, total))
    share = drawn / total
    if drawn == total:
        return Simulated.of(np.zeros(DRAWS), step=2.0)
    common, rare = pooled[:DEALT_LABELS], pooled[DEALT_LABELS:]
    piles = np.append(common, rare.sum())
    random = np.random.default_rng(SEED)
    if total < 10**9:  # numpy's limit, past which replacement makes no difference worth having
        strays = random.multivariate_hypergeometric(piles, drawn, DRAWS) - share * piles
    else:
        strays = (random.multinomial(drawn, piles / total, DRAWS) - share * piles) * np.sqrt(1 - share)
    draws = np.abs(strays[:, :-1]).sum(axis=1)
    if len(rare):
        mean, slope, variance = _rare_moments(rare, share, total)
        spread = mean + slope * strays[:, -1] + np.sqrt(variance) * random.standard_normal(DRAWS)
        draws += np.maximum(spread, np.abs(strays[:, -1]))
    rows = difference_rows(drawn, total - drawn)
    approximate = len(rare) or total != reference_rows + live_rows
    return Simulated.of(np.minimum(draws / (2 * rows), 1), jump=1 / rows, step=1 / rows if approximate else 0.0)


def _rare_moments(pooled: Ints, share: float, total: int) -> tuple[float, float, float]:
    """Of Σ |count - expected| over these labels: the mean, its slope on their total count, and the variance left."""
    sizes, labels = np.unique(pooled, return_counts=True)
    expected = sizes * share
    variances = expected * (1 - share)
    means, skews = np.sqrt(2 / np.pi * variances), (1 - 2 * share) * np.sqrt(8 / (9 * np.pi) * variances)
    small = expected < 25  # where the normal forms above are poor, sum over the binomial law
    counts = np.arange(80)
    ratios = np.maximum(sizes[small, None] - counts[:-1], 0) / counts[1:] * share / (1 - share)
    chances = np.cumprod(np.column_stack([(1 - share) ** sizes[small], ratios]), axis=1)
    strays = counts - expected[small, None]
    means[small], skews[small] = (chances * np.abs(strays)).sum(axis=1), (chances * np.abs(strays) * strays).sum(axis=1)
    slope = float(labels @ skews / (labels @ variances))
    variance = float(labels @ (variances - means**2) - slope * (labels @ skews))
    return float(labels @ (means * np.sqrt((total - sizes) / (total - 1)))), slope, max(variance, 0.0)


def _variation(reference: Counts, windows: Sequence[Observed[Counts]]) -> Variation:
    if len(windows) < 2:
        return Variation()
    width = min(len(reference.by_label), LEARNING_CELLS // len(windows))  # past that, labels share a column
    place = {label: index % width for index, label in enumerate(sorted(reference.by_label))}
    shares = [
        np.bincount([place[label] for label in w.present.by_label], w.present.masses, width) / w.present.mass
        for w in windows
    ]
    return share_variation(np.array(shares), np.array([w.rows for w in windows]), np.full(width, 0.5), cumulative=False)
