"""Rows that came twice, and windows that are copies."""

import pandas as pd
import pytest

import driftmon
from tests.checks.days import broken, check_of, last_day, orders, replay


def test_the_score_is_the_share_of_distinct_rows_that_repeat(tmp_path):
    result = last_day(tmp_path, lambda rows: pd.concat([rows, rows[::5]]))
    assert (broken(result), check_of(result, "duplicates").score) == ({("duplicates", None): "critical"}, 0.2)


def test_one_large_group_is_one_event(tmp_path):
    result = last_day(tmp_path, lambda rows: pd.concat([rows, rows.iloc[[0] * 100]]))
    assert check_of(result, "duplicates").status == "ok"


@pytest.mark.parametrize("age", [1, 9])
def test_a_copy_names_its_original(tmp_path, age):
    copy = orders(14 - age).assign(time=lambda rows: rows.time + pd.Timedelta(days=age))
    check = check_of(last_day(tmp_path, lambda _: copy), "duplicates")
    assert (check.status, check.score) == ("critical", 1)
    assert f"2024-04-{15 - age:02}" in check.explanation


def test_a_table_with_few_kinds_of_row_is_no_copy_of_itself(tmp_path):
    results = replay(tmp_path, lambda day, rows: rows[["time", "shop", "items"]], days=24)
    assert [broken(result) for result in results] == [{}] * 10


def test_more_rows_coincide_in_a_larger_table_by_chance():
    small, large = (orders(seed, rows)[["items", "shop", "margin"]].round() for seed, rows in [(0, 500), (1, 5000)])
    assert check_of(driftmon.compare(small, large), "duplicates").status == "ok"


def test_doubled_rows_are_told_from_those_that_coincide_by_chance():
    before, after = (orders(seed, 3000)[["items", "shop", "price"]].round(2) for seed in (0, 1))
    assert check_of(driftmon.compare(before, after.round(1)), "duplicates").status == "ok"
    assert check_of(driftmon.compare(before, pd.concat([after[:2200], after[:800]])), "duplicates").alarming
