"""Each shortcut to a null distribution, against the slow way."""

import numpy as np
import pytest
from scipy import stats

from driftmon.calibration.permutation import wasserstein_null
from driftmon.checks.distribution.labels import label_test
from driftmon.columns import Labels
from driftmon.stats.nulls import Simulated, hypergeometric
from driftmon.summaries.counts import Counts
from driftmon.summaries.observed import Observed
from driftmon.summaries.values import Values


@pytest.mark.parametrize(("marked", "drawn", "others"), [(0, 5, 5), (3, 30, 2000), (400, 900, 27_000), (9, 4, 6)])
def test_hypergeometric_are_hypergeometric(marked, drawn, others):
    counts, chances = hypergeometric(marked, drawn, others)
    assert chances == pytest.approx(stats.hypergeom.pmf(counts, drawn + others, marked, drawn), rel=1e-8, abs=1e-25)


@pytest.mark.parametrize("alpha", [0.2, 0.05, 0.01, 1e-3, 1e-5])
def test_the_fitted_tail_is_a_little_cautious(alpha):
    noise = Simulated.of(np.abs(np.random.default_rng(0).normal(size=2000)))
    assert 0.95 < noise.critical_value(alpha) / stats.halfnorm.isf(alpha) < 1.25
    assert noise.p_value(noise.critical_value(alpha)) <= alpha


@pytest.mark.parametrize("law", ["normal", "exponential", "poisson"])
@pytest.mark.parametrize(("n", "m"), [(1000, 40), (300, 300)])
def test_wasserstein_null_matches_a_permutation_test(law, n, m):
    random = np.random.default_rng(1)
    rows = getattr(random, law)(size=n + m).astype(float)
    noise = wasserstein_null(Observed(Values.of(rows[:n]), n), Observed(Values.of(rows[n:]), m))
    dealt = [stats.wasserstein_distance(*np.split(random.permutation(rows), [n])) for _ in range(600)]
    assert 0.92 < noise.critical_value(0.1) / np.quantile(dealt, 0.9) < 1.15


@pytest.mark.parametrize("labels", [2, 12, 200, 5000])
def test_label_noise_matches_a_permutation_test(labels):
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
    dealt = np.array([total_variation(random.permutation(codes)) for _ in range(1500)])
    assert result.distance == pytest.approx(total_variation(codes))
    assert -0.3 < (result.null.critical_value(0.1) - np.quantile(dealt, 0.9)) / dealt.std() < 0.5
