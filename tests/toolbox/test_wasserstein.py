import sys
from decimal import Decimal

import numpy as np
import ot
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from driftmon import ConfigError, DataError, transport, wasserstein
from driftmon.config import rules
from driftmon.stats import solvers

pytestmark = pytest.mark.filterwarnings("error", "ignore:numItermax")

U, V = np.random.default_rng(0).normal(size=(2, 200, 2))
METHODS = ["exact", "sliced", "sinkhorn", "unbalanced"]
ANIMALS = {"cat": {"dog": 2, "tiger": 1, "lion": 1.5}, "dog": {"tiger": 3, "lion": 2.5}, "tiger": {"lion": 1}}


@pytest.mark.parametrize("p", [1, 1.5, 2, 3, 400])
def test_a_shift_is_its_own_distance_at_every_order(p):
    assert wasserstein([1, 2], [5, 6], p=p) == pytest.approx(4)
    assert wasserstein(U[:30], U[:30] + np.array([3, 4]), p=p) == pytest.approx(5)


def test_labels_under_each_ground_cost():
    pets, beasts = ["cat", "dog"], ["tiger", "lion"]
    assert wasserstein(pets, beasts) == 1
    assert wasserstein(pets, beasts, costs=ANIMALS) == pytest.approx((1 + 2.5) / 2)
    assert wasserstein({"cat": 3, "dog": 1}, {"cat": 1, "dog": 1}, p=2) == pytest.approx(0.25**0.5)
    assert wasserstein(["S", "S"], ["M", "L"], order=["S", "M", "L"]) == pytest.approx(1.5)
    assert wasserstein([1, 2], [1, 900], metric="0/1") == 0.5
    assert wasserstein(pd.Categorical([1, 2]), pd.Categorical([1, 900])) == 0.5


def test_an_unseen_label_costs_the_most_unless_told_and_nothing_against_itself():
    assert wasserstein(["cat"], ["yak"], costs=ANIMALS) == 3
    assert wasserstein(["cat"], ["yak"], costs=ANIMALS, unseen_cost=10) == 10
    assert wasserstein(["cat", "yak"], ["tiger", "yak"], costs=ANIMALS) == 0.5


def test_many_labels_need_no_matrix():
    assert wasserstein([f"u{n}" for n in range(20_000)], [f"u{n}" for n in range(5_000, 25_000)]) == pytest.approx(0.25)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 15), st.integers(1, 15), st.integers(1, 4))
def test_exact_is_scipys_with_ties_and_weights(seed, n, m, d):
    rng = np.random.default_rng(seed)
    u, v, a, b = rng.integers(0, 4, (n, d)), rng.integers(0, 5, (m, d)), rng.random(n), rng.integers(1, 9, m)
    expected = pytest.approx(stats.wasserstein_distance_nd(u, v, a, b), abs=1e-9)
    assert wasserstein(u, v, u_weights=a, v_weights=b) == expected
    assert transport(v, u, u_weights=b, v_weights=a).distance == expected
    assert wasserstein(u, v, u_weights=a, v_weights=b, cost_matrix=cdist(u, v)) == expected


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize(("metric", "name"), [("euclidean",) * 2, ("manhattan", "cityblock"), ("cosine",) * 2])
def test_each_metric_is_the_best_assignment(metric, name, p):
    costs = cdist(U, V + 1, name) ** p
    assert wasserstein(U, V + 1, metric=metric, p=p) == pytest.approx(
        costs[linear_sum_assignment(costs)].mean() ** (1 / p)
    )


def test_a_far_point_on_both_sides_does_not_blur_the_rest():
    u, v = (np.vstack([side[:99], [1e12, 0]]) for side in (U, V))
    costs = cdist(U[:99], V[:99]) ** 2
    assert wasserstein(u, v, p=2) == pytest.approx((costs[linear_sum_assignment(costs)].sum() / 100) ** 0.5)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("d", [1, 2, 10, 100])
def test_sinkhorn_is_near_exact_on_shifted_clouds_and_zero_on_itself(d, p):
    u, v = np.random.default_rng(d).normal(size=(2, 100, d))
    costs = cdist(u, v + 1) ** p
    exact = costs[linear_sum_assignment(costs)].mean() ** (1 / p)
    assert wasserstein(u, v + 1, method="sinkhorn", p=p) == pytest.approx(exact, rel=0.1)
    assert wasserstein(u, u[::-1], method="sinkhorn", p=p) == 0


def test_sinkhorn_is_the_divergence_that_pots_log_domain_solver_gives():
    def entropic(u, v):
        costs, mass = cdist(u, v), ot.unif(40)
        plan = ot.sinkhorn(mass, mass, costs, 0.5, method="sinkhorn_log", numItermax=10_000, stopThr=1e-7)
        return np.sum(plan * (costs + 0.5 * np.log(plan * 40**2)))

    u, v = U[:40], V[:40] + 1
    expected = entropic(u, v) - (entropic(u, u) + entropic(v, v)) / 2
    assert wasserstein(u, v, method="sinkhorn", regularisation=0.5) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("regularisation", [1e-3, 1e-6])
def test_sinkhorn_is_stable_at_small_regularisation(regularisation):
    found = wasserstein(U[:30], V[:40] + 2, method="sinkhorn", regularisation=regularisation)
    assert found == pytest.approx(stats.wasserstein_distance_nd(U[:30], V[:40] + 2), rel=2e-3)


def test_an_outlier_barely_moves_unbalanced_and_a_shift_does():
    wild = np.vstack([V[1:], [1e4, 1e4]])
    usual = wasserstein(U, V, method="unbalanced")
    assert wasserstein(U, wild) > 50
    assert wasserstein(U, wild, method="unbalanced") == pytest.approx(usual, abs=0.03)
    assert wasserstein(U, V + np.array([3, 4]), method="unbalanced") == pytest.approx(5, rel=0.1)


def test_unbalanced_prices_what_it_drops_and_makes():
    assert wasserstein([0, 10], [1, 1000], method="unbalanced", reach=4) == pytest.approx((1 + 4) / 2)
    # Of 4 units, 1 moves by 1 and 3 are dropped at half the reach.
    assert wasserstein({0: 4}, {1: 1}, method="unbalanced", reach=4, keep_mass=True) == pytest.approx((1 + 3 * 2) / 4)


def test_sliced_agrees_with_pot_and_with_the_closed_form():
    assert wasserstein(U, U + np.array([3, 4]), method="sliced") == pytest.approx(5 * 2 / np.pi, rel=0.1)
    theirs = ot.sliced_wasserstein_distance(U, 2 * V, n_projections=1000, p=2, seed=0)
    assert wasserstein(U, 2 * V, method="sliced", p=2) == pytest.approx(theirs, rel=0.03)
    assert (
        wasserstein(U, V, method="sliced")
        == wasserstein(U, V, method="sliced")
        != wasserstein(U, V, method="sliced", seed=1)
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_every_method_scales_with_the_data(method, scale):
    u, v = U[:30], V[:30] + 2
    found = wasserstein(u * scale, v * scale, method=method, p=2) / scale
    assert found == pytest.approx(wasserstein(u, v, method=method, p=2), rel=1e-3)


@pytest.mark.parametrize("method", ["exact", "sliced", "sinkhorn"])
def test_a_weight_is_the_same_as_repeating_a_row(method):
    counts = np.arange(30) % 4
    repeated = wasserstein(np.repeat(U[:30], counts, axis=0), V, method=method)
    assert wasserstein(U[:30], V, u_weights=counts, method=method) == pytest.approx(repeated, rel=1e-4)


CONTAINERS = [
    np.ndarray.tolist,
    lambda table: table.astype(np.uint8),
    lambda table: table.astype(np.float32),
    pd.DataFrame,
    lambda table: pd.DataFrame(table, dtype="Int64"),
    lambda table: pd.Series(list(table)),
    lambda table: pa.table({str(at): column for at, column in enumerate(table.T)}),
    lambda table: [[Decimal(value) for value in row] for row in table.tolist()],
]


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("contain", CONTAINERS)
def test_every_container_gives_the_float64_answer(contain, d):
    u, v = np.random.default_rng(1).integers(0, 250, (2, 12, d))
    found = wasserstein(contain(u), contain(v))
    assert type(found) is float
    assert found == pytest.approx(stats.wasserstein_distance_nd(u, v), rel=1e-9)


@pytest.mark.parametrize("values", [["a", "a", "b"], [0, 0, 1], [7.5, 7.5, 2]])
def test_counts_in_a_series_are_not_mistaken_for_values(values):
    column = pd.Series(values, name="x")
    tables = (
        column.value_counts(),
        column.rename(None).value_counts(normalize=True),
        column.to_frame().groupby("x").size(),
    )
    for counts in tables:
        with pytest.raises(DataError, match=r"u\.to_dict\(\)"):
            wasserstein(counts, counts)
        assert wasserstein(counts.to_dict(), values) == pytest.approx(0)


def test_an_ordinary_column_is_values_whatever_its_name_or_index():
    assert wasserstein(pd.Series([1, 2], name="count"), pd.Series([5, 6], ["ann", "bo"], name="age")) == 4


def test_frames_are_matched_by_column_name():
    frame = pd.DataFrame({"a": [1, 2], "b": [30, 40]})
    assert wasserstein(frame, frame[["b", "a"]]) == 0
    with pytest.raises(DataError, match="Select the same"):
        wasserstein(frame, frame.rename(columns={"b": "c"}))


@pytest.mark.parametrize(
    ("u", "options", "message"),
    [
        ([1, np.nan], {}, "NaN or infinite"),
        ([1, np.inf], {}, "NaN or infinite"),
        ([1, None], {}, "missing values"),
        (["a", np.nan], {"metric": "0/1"}, "missing values"),
        (np.ma.masked_equal([1, 2], 2), {}, "masked"),
        ([], {}, "empty"),
        (3, {}, "shape"),
        ([[1, 2], [3]], {}, "differ in length"),
        ([[1, 2]], {}, "2 dimensions"),
        (["1", "2"], {}, "not numbers"),
        ([1j], {}, "complex"),
        ([0, 1], {"metric": "cosine"}, "no direction"),
        ([1, 2], {"u_weights": [1, -1]}, "negative"),
        ([1, 2], {"u_weights": [0, 0]}, "sums to 0"),
        ([1, 2], {"u_weights": [1]}, "one weight for each"),
        ([1, 2], {"v_weights": [1, np.nan]}, "`v_weights` holds NaN"),
        ({1: 2}, {"u_weights": [1]}, "has its weights"),
        ([1, 2], {"cost_matrix": [[1, 2]]}, "shape"),
        ([1], {"cost_matrix": [[1, np.nan]]}, "NaN"),
        ([1], {"cost_matrix": [[1, -2]]}, "negative"),
        ([1], {"order": ["1", "5"]}, "spelling"),
        ([1, 1e12], {"method": "sinkhorn", "regularisation": 1e-6}, "cannot resolve"),
    ],
)
def test_bad_data_is_named(u, options, message):
    with pytest.raises(DataError, match=message):
        wasserstein(u, [5, 6], **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p": 0.5}, "1 or more"),
        ({"p": np.inf}, "finite"),
        ({"p": 9, "method": "sinkhorn"}, "`exact`"),
        ({"method": "emd"}, "Choose from: exact"),
        ({"regularization": 1}, "regularisation"),
        ({"reach": 1}, "only to the method `unbalanced`"),
        ({"method": "sinkhorn", "regularisation": 0}, "above 0"),
        ({"method": "sliced", "metric": "cosine"}, "cannot work"),
        ({"order": [1, 5], "metric": "0/1"}, "one of them"),
        ({"order": [1, 1, 5]}, "once"),
        ({"unseen_cost": 1}, "needs `order`"),
        ({"costs": [[1, 2]]}, "cost_matrix"),
        ({"costs": {1: {5: 1}, 5: {1: 2}}}, "same both ways"),
        ({"costs": {1: {5: 1, 6: 1}}}, "nothing between 5 and 6"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ConfigError, match=message):
        wasserstein([1, 2], [5, 6], **options)


@pytest.mark.parametrize("method", ["exact", "sinkhorn", "unbalanced"])
@pytest.mark.parametrize("function", [wasserstein, transport])
def test_too_many_points_are_refused_with_the_alternative(function, method):
    with pytest.raises(DataError, match="`sliced`"):
        function(np.zeros((200_000, 2)), np.ones((200_000, 2)), method=method)


def test_sinkhorn_refuses_one_long_side_which_it_would_weigh_against_itself():
    with pytest.raises(DataError, match="`sliced`"):
        wasserstein(np.arange(100_000), [1, 2], method="sinkhorn")


@pytest.mark.parametrize(("method", "cap"), [("exact", "solvers.MOST_PIVOTS"), ("sinkhorn", "sinkhorn.MOST_ROUNDS")])
def test_a_solver_that_stops_early_gives_no_number(monkeypatch, method, cap):
    monkeypatch.setattr(f"driftmon.stats.{cap}", 2)
    with pytest.raises(DataError, match="did not converge"):
        wasserstein(U, V, method=method)


def test_a_device_without_pytorch_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ConfigError, match="`gpu` extra"):
        wasserstein(U, V, method="sinkhorn", device="cuda")


def test_the_config_knows_the_solvers_limits():
    assert (rules.MOST_POINTS, rules.MOST_POINTS_ON_DEVICE) == (solvers.MOST_POINTS, solvers.MOST_POINTS_ON_DEVICE)
