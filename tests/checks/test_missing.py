"""Gaps, against those of recent sound windows."""

import numpy as np
import pytest
from scipy import stats

from tests.checks.days import broken, check_of, every, last_day, replay


def gaps(step):
    return lambda rows: rows.assign(margin=rows.margin.mask(every(rows, step)))


def test_the_score_is_the_share_of_the_usual_values_that_are_lost(tmp_path):
    check = check_of(last_day(tmp_path, gaps(2), lambda day, rows: gaps(10)(rows)), "missing", "margin")
    assert (check.status, check.score, check.distance) == (
        "critical",
        pytest.approx(0.4 / 0.9, 1e-5),
        pytest.approx(0.4),
    )
    assert check.explanation == "50% of values are empty, against 10% usually"


def test_in_small_steady_windows_the_threshold_is_what_chance_reaches(tmp_path):
    check = check_of(last_day(tmp_path, gaps(50), lambda day, rows: rows[::30]), "missing", "margin")
    z = stats.norm.isf(0.01 * 0.1 / 1.1 / 4)  # its kind's part of the false-alarm rate, among four columns
    assert check.thresholds.warning == pytest.approx(np.sin(z * np.sqrt((1 + 1 / 14) / (4 * 40))) ** 2, rel=1e-3)


def test_fewer_gaps_never_alarm(tmp_path):
    assert broken(replay(tmp_path, lambda day, rows: gaps(2)(rows) if day < 14 else rows)[0]) == {}


def test_a_sparse_column_that_dies_is_critical(tmp_path):
    def sparse(day, rows):
        return rows.assign(margin=rows.margin.where(np.random.default_rng(day).random(len(rows)) < 0.03))

    assert broken(last_day(tmp_path, gaps(1), sparse)) == {("missing", "margin"): "critical"}


@pytest.mark.parametrize(("step", "status"), [(15, "warning"), (5, "critical")])
def test_gaps_that_last_never_become_usual(tmp_path, step, status):
    results = replay(tmp_path, lambda day, rows: gaps(step)(rows) if 14 <= day < 50 else rows, days=51)
    assert [broken(result) for result in results] == [{("missing", "margin"): status}] * 36 + [{}]


@pytest.mark.parametrize("step", [1, 2])
def test_gaps_that_come_every_sunday_are_a_habit_on_sundays_only(tmp_path, step):
    def change(day, rows):
        return gaps(step)(rows) if day % 7 == 6 or day in (16, 44) else rows

    results = replay(tmp_path, change, days=45)
    assert [day for day, result in enumerate(results, 14) if any(check.alarming for check in result.checks)] == [16, 44]


def test_stormy_days_do_not_hide_a_far_larger_loss(tmp_path):
    def change(day, rows):
        return gaps(3 if day == 28 else 12 if day % 3 == 0 else 200)(rows)

    check = check_of(replay(tmp_path, change, days=29, reference=28)[0], "missing", "margin")
    assert (check.status, check.thresholds.critical) == ("critical", pytest.approx(3 * (1 / 12 - 0.005) / 0.995, 1e-4))


def outage(rows, hours):
    return rows.assign(margin=rows.margin.mask(rows.time.dt.hour < hours))


@pytest.mark.parametrize(
    ("routine", "fault", "status"),
    [
        (True, lambda rows: outage(rows, 8), "warning"),
        (True, lambda rows: outage(rows, 16), "critical"),
        (True, lambda rows: rows.assign(margin=rows.margin.mask(every(rows, 3))), "critical"),
        (False, lambda rows: outage(rows, 8), "critical"),
    ],
    ids=["a routine outage", "a long one", "scattered gaps", "the first outage"],
)
def test_an_outage_under_half_the_window_only_warns_where_outages_are_routine(tmp_path, routine, fault, status):
    result = last_day(tmp_path, fault, lambda day, rows: outage(rows, routine and day % 6 == 3))
    assert broken(result) == {("missing", "margin"): status}


def test_long_outages_in_the_reference_hide_no_scattered_gaps(tmp_path):
    result = last_day(tmp_path, gaps(5), lambda day, rows: outage(rows, [0, 9, 0, 5, 12][day % 5] * (day < 14)))
    assert broken(result) == {("missing", "margin"): "critical"}


def test_several_brief_outages_a_day_hide_no_scattered_gaps_either(tmp_path):
    def hourly(day, rows):
        # Runs of four hours in eight give von Neumann's ratio 5 / (2 * 24 * 0.5 * 0.5) = 0.42.
        off = rows.time.dt.hour % 8 < 4
        return rows.assign(time=rows.time.dt.floor("h"), margin=rows.margin.mask(off)) if day % 3 == 0 else rows

    def fault(rows):
        return rows.assign(margin=rows.margin.mask(np.random.default_rng(1).random(len(rows)) < 0.2))

    assert broken(last_day(tmp_path, fault, hourly)) == {("missing", "margin"): "critical"}
