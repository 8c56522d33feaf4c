"""Each shortcut to a null distribution, against the slow way."""

import numpy as np
import ot
import pytest
from scipy import stats

from driftmon.calibration.permutation import permuted_distances, total_variation_null, wasserstein_null
from driftmon.checks.distribution.labels import label_test
from driftmon.columns import Labels
from driftmon.summaries.counts import Counts
from driftmon.summaries.observed import Observed
from driftmon.summaries.values import Values


@pytest.mark.parametrize("law", ["normal", "exponential", "poisson"])
@pytest.mark.parametrize(("n", "m"), [(1000, 40), (300, 300)])
def test_the_null_of_numbers_matches_a_permutation_test(law, n, m):
    random = np.random.default_rng(1)
    rows = getattr(random, law)(size=n + m).astype(float)
    null = wasserstein_null(Observed(Values.of(rows[:n]), n), Observed(Values.of(rows[n:]), m))
    permuted = [stats.wasserstein_distance(*np.split(random.permutation(rows), [n])) for _ in range(600)]
    assert 0.92 < null.critical_value(0.1) / np.quantile(permuted, 0.9) < 1.15


@pytest.mark.parametrize("labels", [2, 12, 200, 5000])
def test_the_null_of_labels_matches_a_permutation_test(labels):
    random = np.random.default_rng(2)
    odds = 1 / np.arange(1, labels + 1)
    codes, names = random.choice(labels, 3400, p=odds / odds.sum()), list(map(str, range(labels)))

    def total_variation(rows):
        return (
            np.abs(np.bincount(rows[:3000], None, labels) / 3000 - np.bincount(rows[3000:], None, labels) / 400).sum()
            / 2
        )

    before, after = (Observed(Counts.of(Labels(side, names)), len(side)) for side in np.split(codes, [3000]))
    result = label_test(before, []).run(after)
    permuted = np.array([total_variation(random.permutation(codes)) for _ in range(1500)])
    assert result.distance == pytest.approx(total_variation(codes))
    assert -0.3 < (result.null.critical_value(0.1) - np.quantile(permuted, 0.9)) / permuted.std() < 0.5


@pytest.mark.parametrize("p", [1, 2])
def test_permuted_distances_match_a_permutation_test(p):
    random = np.random.default_rng(3)
    values, pooled = np.arange(5.0), np.array([300.0, 100, 50, 30, 20])
    rows = np.repeat(values, pooled.astype(int))
    quick = permuted_distances(
        lambda u, v: ot.wasserstein_1d(values, values, u / u.sum(), v / v.sum(), p), pooled, 400, 100, 600
    )
    slow = [ot.wasserstein_1d(*np.split(random.permutation(rows), [400]), p=p) for _ in range(600)]
    assert np.quantile(quick, [0.5, 0.9]) == pytest.approx(np.quantile(slow, [0.5, 0.9]), rel=0.1)


@pytest.mark.parametrize(("labels", "rows"), [(20, 40), (40, 100), (40, 300)])
def test_the_null_of_many_labels_keeps_its_tail_in_a_small_window(labels, rows):
    random, odds, before = np.random.default_rng(4), 1 / np.arange(1, labels + 1), 5000
    pooled = random.multinomial(before + rows, odds / odds.sum())
    drawn = stats.multivariate_hypergeom(pooled, rows).rvs(20_000, random)
    distances = np.abs(drawn / rows - (pooled - drawn) / before).sum(axis=1) / 2
    assert 0.002 < np.mean(distances >= total_variation_null(pooled, before, rows).critical_value(0.01)) < 0.013
