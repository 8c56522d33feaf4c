"""Each null distribution against SciPy, a closed form or a simulation."""

import numpy as np
import pytest
from scipy import stats

from driftmon.stats.nulls import Exact, LargestNormal, Simulated, SkewedMean, hypergeometric


@pytest.mark.parametrize(("marked", "drawn", "others"), [(0, 5, 5), (3, 30, 2000), (400, 900, 27_000), (9, 4, 6)])
def test_hypergeometric_is_scipys(marked, drawn, others):
    counts, chances = hypergeometric(marked, drawn, others)
    assert chances == pytest.approx(stats.hypergeom.pmf(counts, drawn + others, marked, drawn), rel=1e-8, abs=1e-25)


@pytest.mark.parametrize("alpha", [0.2, 0.05, 0.01, 1e-3, 1e-5])
def test_the_fitted_tail_is_a_little_cautious(alpha):
    null = Simulated.of(np.abs(np.random.default_rng(0).normal(size=2000)))
    assert 0.95 < null.critical_value(alpha) / stats.halfnorm.isf(alpha) < 1.25
    assert null.p_value(null.critical_value(alpha)) <= alpha


@pytest.mark.parametrize("alpha", [0.3, 0.01, 1e-6])
def test_an_exact_distribution_has_the_binomials_tail(alpha):
    counts = np.random.default_rng(0).permutation(61)
    null = Exact.of(counts.astype(float), stats.binom.pmf(counts, 60, 0.2))
    assert null.p_value(20) == pytest.approx(stats.binom.sf(19, 60, 0.2))
    assert null.critical_value(alpha) == pytest.approx(stats.binom.isf(alpha, 60, 0.2), rel=1e-5)
    assert null.critical_value(alpha) > stats.binom.isf(alpha, 60, 0.2)


@pytest.mark.parametrize("count", [1, 45])
def test_the_largest_of_independent_normals_is_just_within_the_union_bound(count):
    null = LargestNormal(2.0, count)
    exact = 1 - (1 - 2 * stats.norm.sf(null.critical_value(0.01) / 2)) ** count
    assert (0.0099 < exact < 0.010001, null.p_value(null.critical_value(0.01))) == (True, pytest.approx(0.01))


@pytest.mark.parametrize("alpha", [0.05, 1e-3, 1e-5])
def test_a_skewed_mean_bounds_the_mean_of_exponentials(alpha):
    null, exact = SkewedMean.of([1, 2, 6], 50), stats.gamma.isf(alpha, 50, scale=1 / 50) - 1
    assert 1 <= null.critical_value(alpha) / exact < 1.05
    assert null.p_value(null.critical_value(alpha)) == pytest.approx(alpha)
