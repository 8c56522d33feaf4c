import numpy as np
import pytest
from scipy import stats

from driftmon import ConfigError, DataError, distance_interval, two_sample_test


def test_the_p_value_is_that_of_scipys_exhaustive_permutation_test():
    u, v = [1, 2, 2, 4, 7], [3, 5, 6, 8, 9]
    theirs = stats.permutation_test((u, v), stats.wasserstein_distance, alternative="greater")
    ours = two_sample_test(u, v, resamples=3999)
    assert ours.distance == pytest.approx(theirs.statistic)
    assert ours.p_value == pytest.approx(theirs.pvalue, abs=0.015)


def test_a_frequency_table_of_two_labels_gives_fishers_p_value():
    found = two_sample_test({"yes": 30, "no": 70}, {"yes": 42, "no": 58}, weight_kind="frequency", resamples=1999)
    assert found.p_value == pytest.approx(stats.fisher_exact([[30, 70], [42, 58]]).pvalue, abs=0.02)


def test_p_values_are_never_zero_and_ties_count():
    assert two_sample_test(range(30), range(100, 130), resamples=99).p_value == 0.01
    assert two_sample_test([0.1] * 9, [0.1] * 5, resamples=99).p_value == 1


def test_sampling_weights_do_not_count_as_rows():
    rng = np.random.default_rng(0)
    runs = [
        two_sample_test(
            *rng.normal(size=(2, 30)),
            u_weights=1000 * rng.random(30),
            v_weights=rng.random(30),
            weight_kind="sampling",
            resamples=39,
        ).p_value
        for _ in range(100)
    ]
    assert 0.4 < np.mean(runs) < 0.6


@pytest.mark.parametrize("method", ["exact", "sliced", "sinkhorn", "unbalanced"])
def test_every_method_sees_a_shifted_cloud(method):
    u, v = np.random.default_rng(0).normal(size=(2, 20, 3))
    assert two_sample_test(u, v + 2, method=method, resamples=19).p_value == 0.05


@pytest.mark.parametrize("shift", [0, 0.2, 1])
def test_the_interval_covers_the_true_distance_even_at_zero(shift):
    samples = np.random.default_rng(1).normal(size=(60, 2, 200))
    found = [distance_interval(u, v + shift, confidence=0.9, resamples=99) for u, v in samples]
    assert np.mean([item.low <= shift <= item.high for item in found]) >= 0.85
    assert np.mean([item.high - item.low for item in found]) < 1.25 * 2 * 1.645 * (2 / 200) ** 0.5


def test_the_interval_of_a_frequency_table_is_the_binomial_one():
    found = distance_interval({0: 8000, 1: 2000}, {0: 5000, 1: 5000}, weight_kind="frequency")
    half = 1.96 * ((0.16 + 0.25) / 10_000) ** 0.5
    assert [found.low, found.high] == pytest.approx([0.3 - half, 0.3 + half], abs=0.002)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"u_weights": [1, 2]}, ConfigError, "frequency, sampling"),
        ({"u_weights": [0.5, 0.5], "weight_kind": "frequency"}, DataError, "whole numbers"),
        ({"cost_matrix": np.ones((2, 2))}, ConfigError, "within each side"),
        ({"method": "unbalanced", "keep_mass": True}, ConfigError, "total mass"),
        ({"resamples": 0}, ConfigError, "whole number"),
        ({"resamples": 10}, ConfigError, "40 or more"),
        ({"confidence": 95}, ConfigError, "between 0 and 1"),
    ],
)
def test_what_cannot_be_resampled_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        distance_interval([1, 2], [3, 4], **options)
