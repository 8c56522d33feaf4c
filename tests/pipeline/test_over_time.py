"""Learnt thresholds, references that move, seasons, events and model versions."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import wasserstein_distance

import driftmon
from benchmarks.scenarios import hourly
from driftmon.pipeline import backtest
from driftmon.windows import parse_moment, windows_between
from tests.pipeline.helpers import alarms, days, find, monitor_of

FOUR_WEEKS = {"start": "2024-01-01", "end": "2024-01-29"}
NEXT = "2024-01-30"  # the end of the first window after them
DRIFT, VOLUME = ("distribution", "x", None), ("volume", None, None)


def replay(monitor, start, end):
    return list(
        backtest(monitor, windows_between(parse_moment(start, "UTC"), parse_moment(end, "UTC"), monitor.window, "UTC"))
    )


def after_four_weeks(tmp_path, levels, rows=500, **settings):
    return driftmon.check(monitor_of(tmp_path, days(levels, rows), FOUR_WEEKS, **settings), at=NEXT)


def test_days_that_usually_differ_raise_the_threshold(tmp_path):
    moods = np.random.default_rng(1).normal(0, 0.3, 28)
    check = find(after_four_weeks(tmp_path, [*moods, 0.5]), *DRIFT)
    assert (check.status, "learnt from how the reference's 28 windows" in check.reason) == ("ok", True)
    assert find(after_four_weeks(tmp_path, [*moods, 1.8]), *DRIFT).alarming
    assert find(after_four_weeks(tmp_path, [*moods, 0.5], thresholds={"warning": 0.1}), *DRIFT).alarming


@pytest.mark.parametrize(
    ("levels", "live"), [([0] * 12 + [3] + [0] * 15, 0.6), (np.linspace(-0.5, 0.5, 28), 1.3)], ids=["bad day", "trend"]
)
def test_an_unsteady_reference_does_not_blind_the_monitor(tmp_path, levels, live):
    assert find(after_four_weeks(tmp_path, [*levels, live]), *DRIFT).alarming


@pytest.mark.parametrize(
    ("kind", "incident", "later"),
    [
        ("distribution", lambda x: x * 60, lambda x: x * 1.6),
        ("distribution", lambda x: x + 0.7, lambda x: x + 0.7),
        ("values", *[lambda x: x.mask(x.index % 33 == 0, -999)] * 2),
        ("missing", *[lambda x: x.mask(x.index % 2 == 0)] * 2),
    ],
)
def test_an_incident_in_the_reference_does_not_hide_the_next(tmp_path, kind, incident, later):
    table = days([0] * 15, rows=1000)
    day = table.index // 1000
    table["x"] = table.x.mask(day.isin([4, 5]), incident(table.x)).mask(day == 14, later(table.x))
    result = driftmon.check(monitor_of(tmp_path, table, {"rolling": "14d"}), at="2024-01-16")
    assert find(result, kind, "x").status == "critical"
    expected = wasserstein_distance(table.x[day < 14].dropna(), table.x[day == 14].dropna())
    assert find(result, *DRIFT).distance == pytest.approx(expected)


def test_a_weekly_rhythm_is_no_incident(tmp_path):
    assert after_four_weeks(tmp_path, [2, 0, 0, 0, 0, 0, 0] * 4 + [2]).status == "ok"


def test_an_empty_reference_still_counts_the_window(tmp_path):
    result = driftmon.check(
        monitor_of(tmp_path, days([0]), {"start": "2020-01-01", "end": "2020-02-01"}), at="2024-01-02"
    )
    assert (result.status, result.reference_rows, result.live_rows) == ("no_data", 0, 500)


def test_a_short_reference_does_not_blind_the_monitor(tmp_path):
    table = days([0.1, -0.1, 0, 2, 0.05, -0.05, 0.1, 1.5])
    for start, said in (("2024-01-01", "learnt"), ("2024-01-05", "learning needs 5")):
        check = find(
            driftmon.check(monitor_of(tmp_path, table, {"start": start, "end": "2024-01-08"}), at="2024-01-09"), *DRIFT
        )
        assert (check.alarming, said in check.reason) == (True, True)


@pytest.mark.parametrize(
    ("rows", "expected"), [(100, {VOLUME}), (10, {VOLUME}), (2000, {VOLUME}), (700, set()), (1050, set())]
)
def test_a_tenth_or_double_the_rows_alarms_and_a_weekend_does_not(tmp_path, rows, expected):
    assert alarms(after_four_weeks(tmp_path, [0] * 29, [*([1000] * 5 + [700] * 2) * 4, rows])) == expected


def test_an_empty_window_is_no_data(tmp_path):
    result = after_four_weeks(tmp_path, [0] * 28)
    assert (result.status, result.live_rows, {check.score for check in result.checks}) == ("no_data", 0, {None})


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ({"rolling": "5d"}, [23, 24, 25, 26, 27]),
        ({"past_weeks": 3}, [7, 14, 21]),
        ({}, [*range(28), 29]),
        ({"start": "2024-01-27"}, [26, 27, 29]),
    ],
)
def test_a_reference_has_its_own_days_and_never_the_live_one(tmp_path, reference, expected):
    table = days(np.arange(30) / 10, 50)
    result = driftmon.check(monitor_of(tmp_path, table, reference), at=NEXT)
    day = table.index // 50
    assert result.reference_rows == 50 * len(expected)
    assert find(result, *DRIFT).distance == pytest.approx(
        wasserstein_distance(table.x[day.isin(expected)], table.x[day == 28])
    )


def test_a_fixed_reference_beside_a_rolling_one_sees_slow_drift(tmp_path):
    table = days([*[0] * 28, *np.linspace(0, 1, 100)], rows=3000)
    rolling, both = (
        driftmon.check(monitor_of(tmp_path, table, {"rolling": "7d", **fixed}), at="2024-05-07")
        for fixed in ({}, FOUR_WEEKS)
    )
    assert (rolling.status, both.status, find(both, *DRIFT).details["reference"]) == ("ok", "critical", "fixed")


def test_a_backtest_equals_checking_each_window(tmp_path):
    table = days([0] * 30 + [1, 0], [200] * 31 + [0]).assign(y=lambda rows: rows.x**2)
    monitor = monitor_of(tmp_path, table, FOUR_WEEKS, history=str(tmp_path / "history"))
    results = replay(monitor, "2024-01-28", "2024-02-02")
    assert [result.status for result in results] == ["ok", "ok", "ok", "critical", "no_data"]
    checked = [driftmon.check(monitor, at=result.end).to_dict(plots=False) for result in results]
    assert [result.to_dict() for result in results] == checked


def test_day_values_at_night_alarm_only_with_seasons(tmp_path):
    night, ordinary = hourly(np.random.default_rng(0), tmp_path, live_days=3, seasonality="hour_of_day")
    assert ("distribution", "load", None) in alarms(night)
    assert sum(bool(alarms(result)) for result in ordinary) <= 2
    assert ("distribution", "load", None) not in alarms(hourly(np.random.default_rng(0), tmp_path, live_days=1)[0])


def test_an_event_is_scored_but_neither_pages_nor_enters_a_reference(tmp_path):
    sales = [
        {"name": "sale", "start": day, "end": day + pd.Timedelta(days=1)}
        for day in pd.to_datetime(["2024-01-10", "2024-01-29"])
    ]
    result = after_four_weeks(tmp_path, [0] * 9 + [5] + [0] * 18 + [2], events=sales)
    assert (result.event, result.reference_rows) == ("sale", 27 * 500)
    assert (find(result, *DRIFT).status, find(result, *DRIFT).pages, find(result, "missing", "x").pages) == (
        "critical",
        False,
        True,
    )


def test_each_window_is_judged_against_the_model_of_its_time(tmp_path):
    # v2 scores far from v1. It runs as a canary through January, and takes over on 1 February.
    table = pd.concat([days([0] * 31).assign(model="v1"), days([3] * 34, seed=1).assign(model="v2")])
    versions = [
        {**FOUR_WEEKS, "model_version": name, "where": {"model": name}, "live_where": {"model": name}, **since}
        for name, since in (("v1", {}), ("v2", {"from": "2024-02-01"}))
    ]
    results = replay(monitor_of(tmp_path, table, versions), "2024-01-30", "2024-02-03")
    assert [(result.model_version, result.status, result.live_rows) for result in results] == [
        ("v1", "ok", 500)
    ] * 2 + [("v2", "ok", 500)] * 2
    assert len({result.fingerprints["reference"] for result in results}) == 2
