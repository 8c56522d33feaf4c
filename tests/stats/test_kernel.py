import numpy as np
import ot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

from driftmon.stats.kernel import BLOCK, couple, sorted_distance
from driftmon.summaries.values import Values

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def lists(elements, dtype):
    return st.lists(elements, min_size=1, max_size=60).map(lambda values: np.array(values, dtype))


samples = st.one_of(
    lists(st.floats(-1e6, 1e6), np.float64),
    lists(st.floats(-1e3, 1e3, width=32), np.float32),
    lists(st.integers(-3, 3), np.float64),  # mostly ties
    lists(st.integers(-(2**40), 2**40), np.float64),
)


def distance(u, v):
    return Values.of(u).distance(Values.of(v))


@quick
@given(samples, samples)
def test_equals_scipy(u, v):
    assert distance(u, v) == pytest.approx(wasserstein_distance(u, v), rel=1e-11, abs=1e-300)


@quick
@given(samples, samples)
def test_is_symmetric(u, v):
    assert distance(u, v) == pytest.approx(distance(v, u), rel=1e-13, abs=1e-300)


@quick
@given(samples, st.floats(-1e3, 1e3))
def test_a_shift_is_its_own_distance(u, shift):
    u = u.astype(np.float64)
    assert distance(u, u + shift) == pytest.approx(abs(shift), abs=1e-15 * (np.abs(u).max() + abs(shift)) * 4)


@quick
@given(samples, samples, st.sampled_from([-8.0, -0.5, 0.25, 1024.0]))
def test_scales_with_its_samples(u, v, factor):
    scaled = distance(u.astype(np.float64) * factor, v.astype(np.float64) * factor)
    assert scaled == pytest.approx(abs(factor) * distance(u, v), rel=1e-12, abs=1e-300)


@pytest.mark.parametrize("seed", range(24))
def test_long_samples_match_scipy_however_they_cross_tie_or_lie_far_from_zero(seed):
    random = np.random.default_rng(seed)
    rows = 2 * BLOCK + int(random.choice([0, 1, 63, 1000]))
    offset, shift, digits = (random.choice(own) for own in ([0, -50, 1e6, 1e12], [0, 0.01, 9], [0, 2, 12]))
    u, v = (
        np.sort(random.standard_t(3, size).round(digits) + offset + moved)
        for size, moved in ((rows, 0), (int(rows / random.choice([1, 1.1, 2, 31])), shift))
    )
    assert sorted_distance(u, v) == pytest.approx(wasserstein_distance(u, v), rel=1e-10)


@pytest.mark.parametrize("sizes", [(3 * BLOCK + 17, BLOCK + 5), (2 * BLOCK, BLOCK), (BLOCK + 1, 1)])
def test_blocks_join_up(sizes):
    random = np.random.default_rng(1)
    u, v = random.lognormal(size=sizes[0]), random.normal(size=sizes[1])
    assert distance(u, v) == pytest.approx(wasserstein_distance(u, v), rel=1e-11)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("digits", [0, 12])
def test_a_long_side_against_a_short_one(weighted, digits):
    random = np.random.default_rng(3)
    u, v = (np.sort(random.normal(size=rows).round(digits)) for rows in (5 * BLOCK, 320))
    weights = random.random(len(v)) if weighted else None
    assert sorted_distance(v, u, weights) == pytest.approx(wasserstein_distance(v, u, weights), rel=1e-11)


@pytest.mark.parametrize("p", [1, 1.5, 2, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_orders_and_weights_equal_pot(p, weighted):
    random = np.random.default_rng(2)
    u, v = np.sort(random.normal(size=70)), np.sort(random.exponential(size=31))
    a, b = (random.dirichlet(np.ones(len(side))) if weighted else None for side in (u, v))
    assert sorted_distance(u, v, a, b, p) == pytest.approx(ot.wasserstein_1d(u, v, a, b, p=p) ** (1 / p), rel=1e-11)


def test_the_plan_matches_quantiles():
    source, target, mass = couple(np.array([1.0, 0.0, 3.0]), np.array([2.0, 2.0]))
    assert list(zip(source, target, mass, strict=True)) == [(0, 0, 0.25), (2, 0, 0.25), (2, 1, 0.5)]


def test_nothing_overflows_near_the_largest_float():
    assert distance(np.array([-1.5e308, 0, 0, 0]), np.array([1.5e308] * 4)) == np.inf
    assert distance(np.array([-1.5e308, 1.5e308]), np.array([1.5e308, 1.5e308])) == pytest.approx(1.5e308)
    assert sorted_distance(np.array([0.0]), np.array([1e200]), p=4) == pytest.approx(1e200)


def test_whole_numbers_give_an_exact_distance():
    values = np.arange(1000.0)
    assert sorted_distance(values, 5 * values) == 4 * 499.5
    assert sorted_distance(values, 5 * values, np.full(1000, 3.0), np.ones(1000)) == 4 * 499.5
