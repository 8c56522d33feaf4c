"""What one column's checks say, on ordinary and odd columns."""

import json

import numpy as np
import ot
import pandas as pd
import pytest
from scipy import stats

import driftmon
from driftmon.result import Result
from tests.pipeline.helpers import alarms, compare_column, find, shop


@pytest.fixture
def random():
    return np.random.default_rng(0)


def distribution(reference, live, **settings):
    return find(compare_column(reference, live, **settings), "distribution", "x")


def test_the_score_is_w1_in_reference_deviations(random):
    u, v = random.normal(10, 3, 5000), random.normal(11, 3, 700)
    check = distribution(u, v)
    assert check.distance == pytest.approx(stats.wasserstein_distance(u, v), rel=1e-12)
    assert check.score == pytest.approx(stats.wasserstein_distance(u, v) / u.std(), rel=1e-12)
    assert check.alarming


@pytest.mark.parametrize("law", ["standard_cauchy", "lognormal", "poisson"])
def test_the_distance_is_exact_beyond_the_fences(random, law):
    u, v = (getattr(random, law)(size=rows) for rows in (70_000, 3000))
    v = np.append(v, [-500, 9000])
    assert distribution(u, v).distance == pytest.approx(stats.wasserstein_distance(u, v), rel=1e-11)


def test_a_long_flag_is_scored_like_a_short_one():
    u, v = np.arange(100_000) % 50 == 0, np.arange(1000) % 10 == 0
    assert distribution(u * 1, v * 1).score == pytest.approx(0.08 / np.sqrt(0.02 * 0.98))


def test_categories_score_their_total_variation():
    check = distribution(["a"] * 60 + ["b"] * 40, ["a"] * 30 + ["b"] * 50 + ["c"] * 20)
    assert (check.distance, check.score) == pytest.approx((0.3, 0.3))


def test_written_thresholds_on_the_missing_share_have_fishers_p_value():
    result = compare_column(
        [1.0] * 95 + [np.nan] * 5, [1.0] * 80 + [np.nan, np.inf, -np.inf, None] * 5, missing_thresholds={"warning": 0.1}
    )
    check = find(result, "missing", "x")
    assert check.score == pytest.approx(0.15)
    assert check.p_value == pytest.approx(stats.fisher_exact([[95, 5], [80, 20]]).pvalue)


@pytest.mark.parametrize("rows", [200, 2000])
@pytest.mark.parametrize("wild", [1e12, -1.7e308])
def test_a_wild_reference_value_hides_no_shift(random, rows, wild):
    u, v = random.normal(size=rows), random.normal(1, size=500)
    clean, spoilt = distribution(u, v), distribution(np.append(u, wild), v)
    assert spoilt.status == "critical"
    assert spoilt.score == pytest.approx(clean.score, rel=0.05 if rows == 2000 else 0.2)


@pytest.mark.parametrize(("before", "after"), [(0, 1), (5.0, 5.001), (20130101, 20130102), (1e-9, 2e-9)])
def test_a_constant_that_changes_is_drift(before, after):
    assert distribution([before] * 200 + [1e12], [after] * 100).status == "critical"
    assert compare_column([before] * 200, [before] * 100).status == "ok"


def test_a_constant_survives_float32():
    assert compare_column([0.1] * 200, np.full(100, 0.1, np.float32)).status == "ok"


def test_the_amounts_of_a_rare_event_are_seen(random):
    def claims(rows, size):
        return random.lognormal(np.log(size), 0.3, rows) * (random.random(rows) < 0.005)

    assert compare_column(claims(50_000, 100), claims(20_000, 100)).status == "ok"
    assert distribution(claims(50_000, 100), claims(20_000, 500)).alarming


def test_all_null_is_missing_and_never_a_distance(random):
    dying = random.normal(size=99), [None] * 99
    for sides in (dying, dying[::-1]):
        result = compare_column(*sides)
        check = find(result, "distribution", "x")
        assert (check.status, check.score, check.distance) == ("no_data", None, None)
        assert (result.status, alarms(result)) == (
            ("critical", {("missing", "x", None)}) if sides is dying else ("no_data", set())
        )
    assert compare_column([np.nan] * 99, [np.nan] * 99).status == "no_data"


def test_what_floats_cannot_hold_gets_a_reason(random):
    assert "2^53" in distribution(2**60 + np.arange(100), 2**60 + 50 + np.arange(100)).reason
    assert distribution(random.integers(0, 2**62, 900), random.integers(2**61, 2**62, 900)).status == "critical"
    huge = distribution(random.uniform(-1, 1, 99) * 1.7e308, random.uniform(-1, 1, 99) * 1.7e308)
    assert (huge.status, "largest float" in huge.reason) == ("no_data", True)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_the_score_has_no_unit(random, size):
    u, v = random.normal(size=500), random.normal(0.5, size=500)
    assert distribution(u * size, v * size).score == pytest.approx(distribution(u, v).score)


def test_labels_that_never_repeat_are_no_drift():
    labels = [f"order {number}" for number in range(6000)]
    check = distribution(labels[:5000], labels[5000:])
    assert (check.distance, check.status, "Chance alone" in check.reason) == (pytest.approx(1), "no_data", True)
    assert distribution(labels[:5000], ["order"] * 1000).alarming


def test_fixed_thresholds_are_raised_by_noise_alone(random):
    u, v, fixed = random.normal(0, 10, 5000), random.normal(0, 10, 50), {"warning": 0.01, "critical": 3}
    raised = distribution(u, v, thresholds=fixed)
    assert (raised.status, raised.thresholds.critical) == ("ok", 3)
    assert 2.5 < raised.thresholds.warning * np.sqrt(50) < 5
    exact = distribution(u, v, thresholds=fixed, noise_floor=False)
    assert (exact.status, exact.thresholds.warning) == ("warning", 0.01)


def test_thresholds_in_a_features_own_units(random):
    u, own = random.normal(0, 40, 9000), {"x": {"thresholds": {"warning": 15, "critical": 45, "measure": "distance"}}}
    assert [distribution(u, u + shift, features=own).status for shift in (14, 16, 46)] == ["ok", "warning", "critical"]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (lambda x: np.where(np.arange(len(x)) % 200, x, -999), "0.5% of values are -999"),
        (lambda x: np.where(np.arange(len(x)) % 200, x, 99_999), "values reach 100,000"),
        (lambda x: x / 10, "times smaller"),
    ],
)
def test_sentinels_and_a_collapsed_spread_are_breakage(random, fault, said):
    u, v = random.gamma(2, 400, 20_000), random.gamma(2, 400, 2000)
    assert compare_column(u, v).status == "ok"
    check = find(compare_column(u, fault(v)), "values", "x")
    assert (check.alarming, said in check.explanation) == (True, True)


@pytest.mark.parametrize("spelling", [[False, True], [0, 1], [0.0, 2.5], ["no", "yes"]])
def test_a_rare_flags_rate_is_tested_whatever_its_type(random, spelling):
    u, v = (np.array(spelling)[(random.random(rows) < rate) * 1] for rows, rate in [(50_000, 0.001), (5000, 0.01)])
    assert find(compare_column(u, v), "values", "x").alarming


def test_a_column_that_moved_as_a_whole_is_drift_and_not_breakage(random):
    assert alarms(compare_column(random.normal(size=5000), random.normal(20, size=500))) == {
        ("distribution", "x", None)
    }


def test_a_placeholder_unit_is_no_data_and_never_ok(random):
    u, v = (
        pd.DataFrame({"who": (np.arange(2000) // 4).astype(str), "x": random.normal(shift, size=500).repeat(4)})
        for shift in (0, 2)
    )
    result = driftmon.compare(u, v.assign(who=v.who.mask(v.index % 2 == 0, "guest")), unit="who")
    assert (result.status, "placeholder" in find(result, "distribution", "x").reason) == ("no_data", True)
    assert driftmon.compare(u, v.assign(who=v.who.mask(v.index % 2 == 0)), unit="who").status == "critical"


def test_an_order_of_other_labels_is_refused():
    with pytest.raises(driftmon.ConfigError, match="spelling and case"):
        compare_column(["S", "M"] * 50, ["S"] * 50, features={"x": {"order": ["s", "m"]}})


def test_too_few_rows_are_no_data(random):
    result = compare_column(random.normal(size=500), random.normal(9, size=29))
    assert (result.status, find(result, "distribution", "x").score) == ("no_data", None)
    assert "29 rows" in result.reason


def test_higher_orders_equal_pot(random):
    u, v = random.normal(size=3000), random.normal(0, 1.6, 800)
    check = distribution(u, v, features={"x": {"p": 2}})
    assert (check.distance, check.alarming) == (pytest.approx(np.sqrt(ot.wasserstein_1d(u, v, p=2))), True)
    assert distribution(u, v / 1.6, features={"x": {"p": 2}}).status == "ok"


def test_an_order_makes_far_labels_cost_more():
    sized = {"x": {"order": ["small", "medium", "large"]}}
    near, far, unseen = (
        distribution(["small"] * 99, [label] * 99, features=sized) for label in ("medium", "large", "?")
    )
    assert (near.score, far.score, unseen.score) == pytest.approx((0.5, 1, 1))
    assert far.distance == pytest.approx(2 * near.distance)


def test_a_table_of_costs_is_solved_exactly():
    costs = {"cat": {"tiger": 1, "lion": 2, "dog": 3}, "dog": {"tiger": 5, "lion": 4}, "tiger": {"lion": 1}}
    check = distribution(["cat", "dog"] * 99, ["tiger", "lion"] * 99, features={"x": {"costs": costs}})
    assert (check.distance, check.alarming) == (pytest.approx(0.5 * 1 + 0.5 * 4), True)


def test_frequency_weights_equal_repeated_rows(random):
    sides = [shop(random, rows).assign(n=random.integers(0, 6, rows)) for rows in (800, 300)]
    weighted = driftmon.compare(*sides, weight_column="n", weight_kind="frequency")
    repeated = driftmon.compare(*(side.loc[side.index.repeat(side["n"])].drop(columns="n") for side in sides))
    columns = ["kind", "feature", "score", "p_value", "warning"]
    # The checks of whole rows see them as they are stored, where the two do differ.
    found = (own.to_pandas().query("kind not in ('duplicates', 'relation')") for own in (weighted, repeated))
    pd.testing.assert_frame_equal(*(own[columns].reset_index(drop=True) for own in found), rtol=1e-3)
    assert weighted.live_rows == sides[1]["n"].sum()


def test_sampling_weights_add_no_evidence(random):
    u, v = (shop(random, rows).assign(w=random.lognormal(8, 0.7, rows)) for rows in (3000, 400))
    result = driftmon.compare(u, v, weight_column="w", weight_kind="sampling")
    expected = stats.wasserstein_distance(u["price"], v["price"], u["w"], v["w"])
    assert (result.status, find(result, "distribution", "price").distance) == ("ok", pytest.approx(expected))
    with pytest.raises(driftmon.DataError, match="negative or missing"):
        driftmon.compare(u, v.assign(w=-1), weight_column="w", weight_kind="sampling")


def test_other_figures_come_on_request(random):
    u, v = random.normal(size=500), random.normal(0.3, size=400)
    figures = distribution(u, v, figures=["ks", "energy"]).figures
    assert figures == pytest.approx({"ks": stats.ks_2samp(u, v).statistic, "energy": stats.energy_distance(u, v)})


def test_importances_weigh_rank_and_silence(random):
    u, v = shop(random, 3000), shop(random, 3000)
    features = {"age": {"importance": 0.1}, "price": {"importance": 3}, "items": {}}
    result = driftmon.compare(u, v.assign(age=v["age"] + 12, price=v["price"] + 6), features=features, min_importance=1)
    age, price = (find(result, "distribution", name) for name in ("age", "price"))
    assert result.weighted_score == pytest.approx((0.1 * age.score + 3 * price.score) / 3.1)
    assert (age.status, age.pages, price.pages, result.checks[0]) == ("critical", False, True, price)
    assert "age" not in find(result, "joint", "all").drivers


def test_a_result_is_strict_json_that_opens_again(random):
    result = driftmon.compare(shop(random, 900), shop(random, 300).assign(age=None, price=1.0), segment_by="channel")
    assert Result.from_dict(json.loads(json.dumps(result.to_dict(), allow_nan=False))) == result
