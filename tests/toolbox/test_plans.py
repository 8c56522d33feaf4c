import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from driftmon import ConfigError, DataError, transport, wasserstein

pytestmark = pytest.mark.filterwarnings("error")

PILES, HOLES = {0: 0.2, 1: 0.1, 4: 0.3, 6: 0.4}, {1: 0.5, 2: 0.3, 4: 0.2}
FLOWS, DISTANCES = np.array([0.2, 0.1, 0.2, 0.1, 0.2, 0.2]), np.array([1, 0, 3, 2, 4, 2])


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize(("u", "v"), [(PILES, HOLES), (HOLES, PILES)])
def test_the_worked_example_both_ways_round(u, v, p):
    weights = {"u_weights": list(u.values()), "v_weights": list(v.values())}
    plan = transport(list(u), list(v), p=p, **weights)
    assert list(plan.flows) == ["source", "target", "flow", "distance", "work"]
    assert_allclose(plan.flows.flow, FLOWS)
    assert_allclose(plan.flows.distance, DISTANCES)
    assert_allclose([plan.work, plan.flows.work.sum()], FLOWS @ DISTANCES**p)
    expected = 2.2 if p == 1 else (FLOWS @ DISTANCES**p) ** (1 / p)
    assert_allclose([plan.distance, wasserstein(list(u), list(v), p=p, **weights)], expected)


def test_work_is_in_the_weights_own_mass_when_both_sides_have_the_same():
    plan = transport(range(4), range(4), u_weights=[3, 2, 1, 4], v_weights=[1, 2, 4, 3])
    assert_allclose([plan.work, plan.distance, plan.flows.flow.sum()], [5, 0.5, 10])
    assert transport(range(4), range(4), u_weights=[6, 4, 2, 8], v_weights=[1, 2, 4, 3]).work == pytest.approx(0.5)


def test_rounding_makes_no_flows_of_its_own():
    assert len(transport({0: 0.1, 1: 0.2, 2: 0.7}, {5: 0.3, 6: 0.7}).flows) == 3


def test_blue_turns_red_and_back():
    blue, red = (0, 0, 1), (1, 0, 0)
    plan = transport([blue], [red])
    assert_allclose([plan.distance, wasserstein([blue], [red])], 2**0.5)
    assert plan.apply([blue]).tolist() == [list(red)]
    assert plan.invert(red).tolist() == list(blue)
    assert (plan.flows.source[0], plan.flows.target[0]) == (blue, red)


def test_on_a_line_the_map_blends_between_points_and_shifts_beyond_them():
    plan = transport([2, 0, 1], [10, 30, 20])
    assert plan.flows.source.tolist() == [0, 1, 2]
    assert_allclose(plan.apply([0, 0.5, 2, 5]), [10, 15, 30, 33])
    assert plan.invert(25) == 1.5
    assert_allclose(transport(PILES, HOLES).apply([4, 6]), [4 / 3, 3])


@pytest.mark.parametrize(("method", "tolerance"), [("exact", 1e-9), ("sinkhorn", 0.4)])
def test_a_shifted_cloud_maps_new_points_by_the_shift(method, tolerance):
    cloud, new = np.random.default_rng(0).normal(size=(2, 60, 3))
    plan = transport(cloud, cloud[::-1] + 1, p=2, method=method)
    assert_allclose(plan.apply(new), new + 1, atol=tolerance)
    assert_allclose(plan.invert(new + 1), new, atol=tolerance)
    assert plan.flows.flow.sum() == pytest.approx(1)


def test_a_frame_is_carried_by_column_name():
    frame = pd.DataFrame({"a": [0, 1], "b": [0, 1]})
    plan = transport(frame, frame + np.array([1, 100]), p=2)
    assert_allclose(plan.apply(frame[["b", "a"]]), [[100, 1], [101, 2]])
    with pytest.raises(DataError, match="3 dimensions"):
        plan.apply([[1, 2, 3]])


def test_labels_keep_what_they_can_and_follow_their_largest_flow():
    plan = transport({"cat": 6, "dog": 4}, {"dog": 5, "tiger": 4, "cat": 1})
    moved = {(row.source, row.target): round(row.flow, 9) for row in plan.flows.itertuples()}
    assert moved == {("cat", "cat"): 1, ("cat", "dog"): 1, ("cat", "tiger"): 4, ("dog", "dog"): 4}
    assert plan.work == pytest.approx(5)
    assert plan.apply(["cat", "dog", "yak"]).tolist() == ["tiger", "dog", "yak"]
    assert plan.invert("tiger") == "cat"


def test_a_cost_matrix_assigns_anything_to_anything():
    plan = transport(["ann", "bo"], [7, 8], cost_matrix=[[5, 1], [2, 9]])
    assert plan.apply(["ann", "bo"]).tolist() == [8, 7]
    assert plan.distance == pytest.approx(1.5)


def test_an_unbalanced_plan_leaves_an_outlier_where_it_is():
    plan = transport([0, 1000], [1, 10], method="unbalanced", reach=4)
    assert plan.flows[["source", "target", "flow"]].to_numpy().tolist() == [[0, 1, 0.5]]
    assert_allclose(plan.apply([0, 1000]), [1, 1000])
    assert_allclose(transport([0], [100], method="unbalanced", reach=4).apply([0]), [0])


def test_sliced_has_no_plan():
    with pytest.raises(ConfigError, match="no one plan"):
        transport([1], [2], method="sliced")
