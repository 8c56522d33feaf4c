"""Thresholds and the false-alarm budget, worked out by hand as docs/method.md says."""

import numpy as np
import pytest
from scipy import stats

from driftmon.calibration import evidence
from driftmon.calibration.budget import Budget
from driftmon.calibration.thresholds import apply_thresholds
from driftmon.calibration.variation import Variation, share_variation
from driftmon.config import Thresholds
from driftmon.result import Check
from driftmon.stats.nulls import LargestNormal

CHECK = Check("distribution", "x")
ALONE = Budget(0.001, True, {"distribution": 1}, {"distribution": 1})


def verdict(deviation, variation=None, written="auto", scores=(0.3,), bounds=evidence.DRIFT):
    results = [
        (
            evidence.FittedTest(str(score), None, bounds, variation or Variation()),
            evidence.TestResult(score, LargestNormal(deviation, 1)),
        )
        for score in scores
    ]
    return apply_thresholds(evidence.Evidence(CHECK, results, written), ALONE)


def limits(found):
    return found.check.thresholds.warning, found.check.thresholds.critical


def test_the_budget_is_shared_by_kind_by_check_by_segment_and_by_reference():
    budget = Budget(0.01, True, {"distribution": 0.4, "joint": 0.1}, {"distribution": 8, "joint": 1}, 5, 2)
    assert budget.alpha(CHECK) == pytest.approx(0.01 * 0.8 / 8 / 2 / 2)
    assert budget.alpha(Check("joint", "all", "a=1")) == pytest.approx(0.01 * 0.2 / 2 / 5 / 2)


def test_thresholds_are_the_least_ones_or_the_noise_floor():
    assert limits(verdict(0.001)) == (0.1, 0.25)
    assert limits(verdict(0.2)) == pytest.approx(0.2 * stats.halfnorm.isf([0.001, 0.001 / 20]))


def test_a_windows_effect_and_its_noise_add_as_squares():
    scores = np.tile([0.2, 0.3, 0.4], 7)  # the median is 0.3, and twice the mean square above it is 0.02 / 3
    bound = 0.3 + stats.t.isf(0.001, 10) * np.sqrt(0.02 / 3 - 0.03**2)
    found = verdict(0.05, Variation(scores, np.full(21, 0.04), np.full(21, 0.03**2)))
    assert limits(found)[0] == pytest.approx(
        np.sqrt(bound**2 - 0.04**2 + (0.05 * stats.halfnorm.isf(0.001)) ** 2), rel=0.005
    )


def test_a_score_with_a_ceiling_keeps_room_to_alarm():
    wild = Variation(np.tile([0.1, 0.3, 0.6], 7), np.zeros(21), np.zeros(21))
    assert limits(verdict(0.001, wild, bounds=evidence.Bounds(0.1, 0.25, ceiling=1))) == pytest.approx((0.8, 0.9))


def test_written_thresholds_are_raised_by_noise_and_by_nothing_else():
    wild = Variation(np.tile([1.0, 3, 6], 7), np.zeros(21), np.zeros(21))
    assert limits(verdict(0.1, wild, Thresholds(warning=0.05, critical=2))) == pytest.approx(
        (0.1 * stats.halfnorm.isf(0.001), 2)
    )


def test_a_check_shows_its_strongest_test_and_keeps_them_all():
    found = verdict(0.1, scores=(0.1, 0.4, 0.2))
    assert ([outcome.score for outcome in found.outcomes], found.check.score) == ([0.4, 0.2, 0.1], 0.4)
    assert found.check.p_value == pytest.approx(3 * stats.halfnorm.sf(4))


@pytest.mark.parametrize("cumulative", [False, True])
def test_the_null_moments_of_windows_that_differ_by_chance_alone(cumulative):
    shares = np.random.default_rng(0).multinomial(500, np.full(8, 1 / 8), 2000) / 500
    shares = shares.cumsum(axis=1)[:, :-1] if cumulative else shares
    found = share_variation(shares, np.full(2000, 500.0), np.ones(shares.shape[1]), cumulative=cumulative)
    assert found.scores.mean() == pytest.approx(found.null_means[0], rel=0.03)
    assert (0.5 if cumulative else 0.9) < found.scores.std() / np.sqrt(found.null_variances[0]) < 1.1
    assert found.bound(0.001) < np.quantile(found.scores, 0.999)
