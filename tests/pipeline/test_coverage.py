"""What was not judged is never ok."""

import numpy as np
import pandas as pd
import pytest

import driftmon
from tests.orders import config, date, during, orders, told, write
from tests.pipeline.helpers import alarms, find


def last_day(folder, **settings):
    return driftmon.check(config(folder, **settings), at=date(22))


@pytest.mark.parametrize(("every", "status"), [(400, "ok"), (20, "warning"), (4, "critical")])
def test_rows_without_a_time_count_by_their_share(tmp_path, every, status):
    write(tmp_path, 22, during({21}, lambda t: t.assign(at=t["at"].mask(t.index % every == 1))))
    check = find(last_day(tmp_path), "coverage")
    assert (check.score, check.status) == (pytest.approx(1 / every), status)


def test_a_file_without_the_where_column_is_told(tmp_path):
    write(tmp_path, 22, lambda _, table: table.assign(model="main"))
    orders(21, 100).to_parquet(tmp_path / f"data/day={date(21)}/1.parquet")
    result = last_day(tmp_path, live={"path": "data", "where": {"model": "main"}})
    assert (told(result), "100 rows" in result.incidents[0].summary) == ([("broken", "ticket", "new")], True)


def test_an_empty_file_is_told(tmp_path):
    write(tmp_path, 22)
    (tmp_path / f"data/day={date(21)}/1.parquet").touch()
    assert alarms(last_day(tmp_path)) == {("coverage", None, None)}


def test_a_feature_that_cannot_be_scored_warns_beside_others_that_can():
    sides = [orders(day).assign(serial=2**60 + np.arange(800)) for day in (0, 1)]
    result = driftmon.compare(*sides, joint=False)
    assert (alarms(result), "2^53" in result.incidents[0].summary) == ({("coverage", "serial", None)}, True)


def test_a_column_that_is_always_too_sparse_to_score_does_not():
    sides = [
        orders(day, rows).assign(refund=lambda t: t.price.where(t.index % 50 == 0))
        for day, rows in ((0, 9000), (1, 800))
    ]
    result = driftmon.compare(*sides)
    assert (result.status, find(result, "distribution", "refund").status) == ("ok", "no_data")


@pytest.mark.parametrize(("feature", "warning"), [("channel", 1.5), ("weight", 40)])
def test_a_threshold_that_cannot_be_reached_is_told(feature, warning):
    result = driftmon.compare(orders(0), orders(1), features={"*": {}, feature: {"thresholds": {"warning": warning}}})
    assert (alarms(result), "could never alarm" in result.incidents[0].summary) == ({("coverage", feature, None)}, True)


@pytest.mark.parametrize(
    ("settings", "missed"), [({}, True), ({"features": ["price"]}, True), ({"exclude": "order_id"}, False)]
)
def test_an_unscored_column_is_missed_unless_it_is_excluded(tmp_path, settings, missed):
    write(tmp_path, 22, during(range(21), lambda table: table.assign(order_id=table.index)))
    assert alarms(last_day(tmp_path, **settings)) == ({("schema", "order_id", None)} if missed else set())


def test_a_training_table_may_have_more_than_the_listed_features():
    assert driftmon.compare(orders(0).assign(label=1), orders(1), features=["price"]).status == "ok"


@pytest.mark.parametrize(
    ("kind", "weight"), [("frequency", 1e18), ("frequency", 1e200), ("sampling", 1e200), ("sampling", 1e-200)]
)
def test_weights_that_arithmetic_cannot_hold_are_refused(kind, weight):
    with pytest.raises(driftmon.DataError, match="weights in 'w'"):
        driftmon.compare(*(orders(day).assign(w=weight) for day in (0, 1)), weight_column="w", weight_kind=kind)


@pytest.mark.parametrize(("kind", "weight"), [("frequency", 1e9), ("sampling", 1e18), ("sampling", 1e-90)])
def test_other_large_or_small_weights_change_no_distance(kind, weight):
    sides = [pd.DataFrame({"x": np.arange(100.0) + shift, "y": np.arange(100) % 7, "w": weight}) for shift in (0, 5)]
    assert find(
        driftmon.compare(*sides, weight_column="w", weight_kind=kind), "distribution", "x"
    ).distance == pytest.approx(5)
