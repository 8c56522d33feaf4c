"""The parts of the joint check against closed forms, and each view's null distribution against simulation."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest

import driftmon
from driftmon.calibration.evidence import run_tests
from driftmon.checks.joint.blocks import BLOCK_DIMENSIONS, related_blocks
from driftmon.checks.joint.crossfit import CrossFit
from driftmon.checks.joint.views import view_tests
from driftmon.columns import Labels, Numbers
from driftmon.stats.whitening import RIDGE, Gaps, Whitening, nearest_distances
from driftmon.summaries.observed import intraclass_correlation
from driftmon.workers import Workers

COVARIANCE = np.array([[1, 0.8, 0.3], [0.8, 1, 0.5], [0.3, 0.5, 1]])


def rows(count, seed=0):
    return np.random.default_rng(seed).multivariate_normal(np.zeros(3), COVARIANCE, count).astype(np.float32)


def test_a_gap_is_filled_with_its_conditional_mean():
    filled = np.array([[np.nan, 1, -2], [np.nan, np.nan, 2]], np.float32)
    Gaps.take_from(filled).fill(filled, np.linalg.inv(COVARIANCE))
    assert filled[0, 0] == pytest.approx(COVARIANCE[0, 1:] @ np.linalg.solve(COVARIANCE[1:, 1:], [1, -2]), abs=1e-5)
    assert filled[1] == pytest.approx([0.6, 1, 2], abs=1e-5)


def test_a_residual_is_that_of_a_ridge_regression_and_stretches_no_whitened_distance():
    fitted, other = rows(4000), rows(200, 1)
    blocks = [slice(at, at + 1) for at in range(3)]
    fit = Whitening.fit(fitted, blocks, np.ones(3))
    whitened, residuals = other @ fit.whitener, other @ fit.to_residuals
    ridged = fitted.T @ fitted / 4000 + (RIDGE + 3 / 4000) * np.eye(3)
    slopes = np.linalg.solve(ridged[1:, 1:], ridged[1:, 0])
    expected = (other[:, 0] - other[:, 1:] @ slopes) / np.sqrt(ridged[0, 0] - ridged[0, 1:] @ slopes)
    assert residuals[:, 0] == pytest.approx(expected, abs=1e-4)
    steps = np.linalg.norm(np.diff(whitened, axis=0), axis=1)
    assert (np.abs(np.diff(residuals, axis=0)).max(axis=1) <= steps + 1e-5).all()
    nearest = np.linalg.norm(other.clip(-2, 2)[:, None] - fitted[:50].clip(-2, 2), axis=2).min(axis=1)
    assert nearest_distances(other, fitted[:50]) == pytest.approx(nearest, abs=1e-3)


def columns(points):
    return {name: Numbers(np.array(own)) for name, own in zip("abc", points.T, strict=True)}


def fitted_views(reference):
    fit = CrossFit.fit(columns(reference), None, Workers(1).map).fit

    def project(points):
        return fit.project(columns(points), None).take(slice(None), len(points))

    return view_tests(project(reference), []), project


def test_the_shift_view_is_the_mahalanobis_distance():
    tests, project = fitted_views(rows(20_000))
    shift = np.array([0.3, -0.2, 0.1])
    (score,) = (
        result.score for test, result in run_tests(tests, project(rows(20_000, 1) + shift)) if test.name == "shift"
    )
    assert score == pytest.approx(np.sqrt(shift @ np.linalg.solve(COVARIANCE + RIDGE * np.eye(3), shift)), rel=0.04)


def test_no_views_p_values_are_too_small_or_far_too_large():
    p_values = defaultdict(list)
    for seed in range(150):
        tests, project = fitted_views(rows(600, seed))
        for test, result in run_tests(tests, project(rows(200, 1000 + seed))):
            p_values[test.name.partition(":")[0]].append(result.null.p_value(result.score))
    shares = {view: np.mean(np.array(own) <= 0.1) for view, own in p_values.items()}
    assert sorted(shares) == ["neighbour", "pair", "residual", "shift", "spread"]
    assert all(0.02 <= share <= 0.16 for share in shares.values()), shares


@pytest.mark.parametrize("shared", [0, 0.3, 0.8])
def test_the_intraclass_correlation_is_a_close_upper_estimate(shared):
    random, units = np.random.default_rng(0), np.arange(4000).repeat(5)
    values = np.sqrt(shared) * random.normal(size=4000)[units] + np.sqrt(1 - shared) * random.normal(size=20_000)
    spearman = 6 / np.pi * np.arcsin(shared / 2)
    assert spearman <= intraclass_correlation(Numbers(values), units) <= 1.15 * shared + 0.03
    # A row keeps its unit's label with probability sqrt(shared), so two rows agree beyond chance with `shared`.
    codes = np.where(random.random(20_000) < np.sqrt(shared), units % 6, random.integers(6, size=20_000))
    assert shared <= intraclass_correlation(Labels(codes, list("abcdef")), units) <= 1.15 * shared + 0.03


def test_related_columns_share_a_block_wherever_they_lie_in_a_wide_table():
    random = np.random.default_rng(0)
    causes = random.normal(size=(1500, 200))
    owners = random.permutation(np.repeat(np.arange(200), 3))
    points = (causes[:, owners] + random.normal(size=(1500, 600))).astype(np.float32)
    blocks = related_blocks(points, [1] * 600)
    assert sorted(index for block in blocks for index in block) == list(range(600))
    assert max(map(len, blocks)) <= BLOCK_DIMENSIONS
    assert sum(len(set(owners[block])) for block in blocks) == 200


def test_a_vector_wider_than_a_block_has_one_to_itself():
    points = np.random.default_rng(0).normal(size=(500, 404)).astype(np.float32)
    assert related_blocks(points, [1, 1, 400, 1, 1]) == [[0, 1], [2], [3, 4]]


def test_a_bad_join_in_a_wide_table_is_named_with_its_partner():
    def table(count, seed):
        first, noise = np.random.default_rng(seed).normal(size=(2, count, 150))
        return pd.DataFrame(np.hstack([first, first + noise / 3])).add_prefix("c")

    live = table(600, 1)
    checks = [
        next(own for own in driftmon.compare(table(2000, 0), side).checks if own.kind == "joint")
        for side in (live, live.assign(c7=live.c7.to_numpy()[::-1]))
    ]
    assert [own.status for own in checks] == ["ok", "critical"]
    assert set(checks[1].drivers[:2]) == {"c7", "c157"}
