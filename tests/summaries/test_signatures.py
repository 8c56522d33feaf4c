import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from driftmon.summaries.values import BUCKETS, Values, merge_values

ROWS = 100_000
LAWS = {
    "normal": lambda random: random.normal(size=ROWS),
    "lognormal": lambda random: random.lognormal(0, 2, ROWS),
    "pareto": lambda random: random.pareto(1.2, ROWS),
    "mostly zero": lambda random: random.exponential(size=ROWS) * (random.random(ROWS) < 0.2),
    "far clusters": lambda random: random.normal(size=ROWS) + 1e4 * (random.random(ROWS) < 1 / 3),
}


@pytest.mark.parametrize("law", LAWS)
def test_the_stated_error_is_the_true_distance_from_the_rows(law):
    rows = LAWS[law](np.random.default_rng(0))
    signature = Values.of(rows).signature()
    assert len(signature.sorted) < 1.2 * BUCKETS
    assert signature.error == pytest.approx(
        wasserstein_distance(rows, signature.sorted, None, signature.weights), rel=1e-6
    )
    assert signature.error < 0.001 * rows.std()


@pytest.mark.parametrize("law", LAWS)
def test_merged_signatures_stay_within_their_bound(law):
    random = np.random.default_rng(1)
    rows = LAWS[law](random)
    merged = merge_values([Values.of(part).signature(500) for part in np.split(rows, [100, 30_000, 40_000])]).signature(
        900
    )
    assert merged.mass == ROWS
    assert 0 < wasserstein_distance(rows, merged.sorted, None, merged.weights) <= merged.error * (1 + 1e-9)


def test_few_distinct_values_are_kept_exactly():
    rows = np.random.default_rng(2).poisson(3, ROWS) / 10
    signature, (values, counts) = Values.of(rows).signature(), np.unique(rows, return_counts=True)
    assert (signature.sorted.tolist(), signature.weights.tolist(), signature.error) == (
        values.tolist(),
        counts.tolist(),
        0,
    )


def test_a_spike_keeps_its_value_and_its_share():
    rows = np.random.default_rng(3).normal(size=ROWS)
    rows[:5000] = 0.3
    signature = Values.of(rows).signature(200)
    assert signature.cdf(0.3) - signature.cdf(0.3, "left") == pytest.approx(0.05)


def test_gaps_are_left_out():
    rows = np.array([np.nan, 2, -np.inf, 1, np.inf], np.float32)
    assert Values.of(rows).sorted.tolist() == Values.of(rows, np.ones(5)).sorted.tolist() == [1, 2]


@pytest.mark.parametrize(
    "values", [Values.of(np.array([1.0, 2, 2, 2, 5])), Values.of(np.array([5.0, 2, 1]), np.array([1.0, 3, 1]))]
)
def test_single_shares_and_quantiles_count_ties_and_weights(values):
    assert [values.share_below(at) for at in (1, 2, 3, 9)] == [0, 0.2, 0.8, 1]
    assert [values.share_up_to(at) for at in (0, 1, 2, 5)] == [0, 0.2, 0.8, 1]
    assert [values.quantile(level) for level in (0, 0.19, 0.21, 0.79, 0.81, 1)] == [1, 1, 2, 2, 5, 5]
