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
