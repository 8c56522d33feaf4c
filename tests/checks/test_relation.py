"""Columns whose values belong to other rows."""

import numpy as np
import pytest
from scipy import stats

from driftmon.stats.ranks import correlation, ranks
from tests.checks.days import broken, check_of, every, last_day, orders


def mismatched(column):
    def fault(rows):
        return rows.assign(
            **{column: rows[column].mask(every(rows, 2), np.random.default_rng(0).permutation(rows[column]))}
        )

    return fault


def test_the_correlation_of_ranks_is_spearmans():
    rows = orders(0)
    found, _ = correlation(ranks(rows["items"].to_numpy(float)), ranks(rows.price.to_numpy()))
    assert found == pytest.approx(stats.spearmanr(rows["items"], rows.price).statistic)


def test_a_bad_join_names_both_columns_and_the_share_of_rows(tmp_path):
    result = last_day(tmp_path, mismatched("price"))
    check = check_of(result, "relation", "price")
    assert (check.status, check.score) == ("critical", pytest.approx(0.5, abs=0.07))
    assert [set(incident.features) for incident in result.incidents] == [{"price", "items"}]


def test_a_relation_that_comes_and_goes_is_judged_by_the_time_too(tmp_path):
    def weather(day, rows):
        # Each shop has its own daily curve, and the relation between the two columns turns over on every fifth day.
        hours = rows.time.dt.hour + 4 * rows.shop.map("abcdef".index)
        heat = np.sin(hours * np.pi / 12)
        return rows.assign(heat=heat + rows.margin / 30, damp=heat * (1 if day % 5 else -1) + rows.margin / 10)

    assert broken(last_day(tmp_path, lambda rows: rows.assign(damp=-rows.damp), weather)) == {}
    assert broken(last_day(tmp_path, mismatched("heat"), weather))["relation", "heat"] == "critical"


def cancellations(day, rows):
    """Two columns are empty together, in up to a third of the rows."""
    gone = np.random.default_rng(day).random(len(rows)) < [0.02, 0.3, 0.1, 0.35, 0.05][day % 5]
    return rows.assign(margin=rows.margin.mask(gone), shop=rows.shop.mask(gone))


@pytest.mark.parametrize("column", ["margin", "shop"])
def test_gaps_that_come_alone_are_a_fault_where_as_many_together_are_not(tmp_path, column):
    result = last_day(tmp_path, lambda rows: rows.assign(**{column: rows[column].mask(every(rows, 5))}), cancellations)
    assert broken(result) == {("relation", column): "critical"}
    assert result.incidents[0].features == (column,)
    assert check_of(result, "relation", column).score == pytest.approx(0.2 * 0.95, abs=0.01)


def test_zeros_that_come_alone_are_a_fault_too(tmp_path):
    def calm(day, rows):
        rows = cancellations(day, rows)
        return rows.assign(margin=rows.margin.fillna(0), price=rows.price.mask(rows.shop.isna(), 0), shop="a")

    result = last_day(tmp_path, lambda rows: rows.assign(margin=rows.margin.mask(every(rows, 5), 0)), calm)
    assert check_of(result, "relation", "margin").explanation.startswith(
        "19% of rows have 0 in margin but not in price"
    )
    assert result.incidents[0].severity == "page"


def test_a_bad_join_of_a_sparse_column_breaks_its_rule(tmp_path):
    def coupons(day, rows):
        draws = np.random.default_rng(day).random(len(rows))
        return rows.assign(coupon=1.0 * (draws < 0.1), matched=1.0 * (draws < [0.02, 0.09, 0.05][day % 3]))

    check = check_of(last_day(tmp_path, mismatched("matched"), coupons), "relation", "matched")
    assert (check.status, check.details["test"]) == ("critical", "nonzero")
    assert check.score == pytest.approx(0.5 * 0.9, abs=0.15)


def test_a_calm_day_on_which_only_noise_is_left_is_no_bad_join(tmp_path):
    def weather(day, rows, swing=1.0):
        heat = swing * np.sin(rows.time.dt.hour * np.pi / 12)
        noise = np.random.default_rng(day).normal(0, 0.2, (2, len(rows)))
        return rows.assign(heat=heat + noise[0], damp=heat * (1 if day % 5 else -1) + noise[1])

    calm = last_day(tmp_path, lambda rows: weather(14, rows, swing=0.1), weather)
    assert check_of(calm, "relation", "heat").details["correlation"] < 0.2  # 0.005 / (0.005 + 0.04) is expected
    assert broken(calm) == {}
    assert broken(last_day(tmp_path, mismatched("heat"), weather))["relation", "heat"] == "critical"


def test_a_standing_sentinel_hides_no_bad_join_in_a_series(tmp_path):
    def weather(day, rows):
        heat = np.sin(rows.time.dt.hour * np.pi / 12)
        lost = np.random.default_rng(day).random(len(rows)) < 0.03
        damp = heat * (1 if day % 5 else -1) + rows.margin / 10
        return rows.assign(heat=(heat + rows.margin / 30).mask(lost, -9999), damp=damp)

    assert broken(last_day(tmp_path, mismatched("heat"), weather))["relation", "heat"] == "critical"
