"""The model of variation between windows."""

from itertools import repeat

import numpy as np
import pytest
from scipy import stats

from driftmon.calibration.bounds import median, student_quantile, upper_bound


@pytest.mark.parametrize("degrees", [5, 10])
@pytest.mark.parametrize("alpha", [0.05, 1e-3, 1e-4])
def test_the_student_quantile_is_close_to_scipys(degrees, alpha):
    assert student_quantile(stats.norm.isf(alpha), degrees) == pytest.approx(stats.t.isf(alpha, degrees), rel=0.06)


def test_the_median_leaves_out_gaps():
    values = np.random.default_rng(0).normal(size=(50, 9))
    values[values > 1] = np.nan
    assert list(map(median, values)) == pytest.approx(np.nanmedian(values, axis=1))
    assert np.isnan(median(np.full(3, np.nan)))


def test_windows_that_never_differ_leave_sampling_noise_alone():
    expected = 3 + stats.norm.isf(0.001) * np.sqrt(4 * (1 + 1 / 8))
    assert upper_bound([3.0] * 8, [4.0] * 8, 4.0, 0.001) == pytest.approx(expected)


@pytest.mark.parametrize("windows", [7, 28, 56])
@pytest.mark.parametrize("effect", [stats.norm(), stats.t(8)], ids=["normal", "heavy"])
def test_the_bound_is_passed_about_as_often_as_it_says(windows, effect):
    random = np.random.default_rng(windows)
    values = effect.rvs((40_000, windows + 1), random_state=random) + random.normal(size=(40_000, windows + 1))
    passed = np.mean([own[-1] > upper_bound(own[:-1], repeat(1), 1, 0.001, trusted=True) for own in values.tolist()])
    assert passed < (0.012 if windows == 7 else 0.004)


def test_repeated_faults_do_not_widen_it_unless_they_are_trusted():
    past = np.random.default_rng(0).normal(size=14)
    past[[3, 9]] = 100
    assert upper_bound(past, repeat(0), 0, 0.001) < 10
    assert upper_bound(past, repeat(0), 0, 0.001, trusted=True) > 100


def test_a_gap_counts_for_nothing():
    past = np.random.default_rng(1).normal(size=12)
    gappy, whole = (upper_bound(own, repeat(0.1), 0.1, 0.01) for own in (np.insert(past, 4, np.nan), past))
    assert gappy == pytest.approx(whole)
