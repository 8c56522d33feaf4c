"""References whose files change their schema, hold stray times, or span a change of clocks."""

import numpy as np
import pandas as pd
import pytest

import driftmon
from benchmarks.faults import replay
from driftmon.config import as_monitor
from driftmon.operations.fitting import fit
from tests.cli.running import run
from tests.pipeline.helpers import alarms, days, find, monitor_of

DRIFT = ("distribution", "x", None)


def daily_files(folder, levels, change=lambda number, day: day, name="{:%Y-%m-%d}.parquet"):
    table = days(levels).assign(y=np.random.default_rng(1).normal(size=500 * len(levels)))
    for number, (date, day) in enumerate(table.groupby("date")):
        (path := folder / name.format(date)).parent.mkdir(parents=True, exist_ok=True)
        change(number, day).to_parquet(path, index=False)


def config(folder, reference, **settings):
    return {"time_column": "date", "reference": {"path": str(folder), **reference}, "live": str(folder), **settings}


@pytest.mark.parametrize("reference", [{"rolling": "4d"}, {"end": "2024-01-10"}])
@pytest.mark.parametrize("fault", [lambda day: day.astype({"x": str}), lambda day: day.drop(columns="x")])
def test_one_broken_day_neither_ends_a_columns_checks_nor_pages_again(tmp_path, reference, fault):
    daily_files(tmp_path, [0] * 10 + [1], lambda number, day: fault(day) if number == 8 else day)
    results = replay(config(tmp_path, reference), "2024-01-09", "2024-01-12")
    assert list(map(alarms, results)) == [{("schema", "x", None)}, set(), {DRIFT, ("joint", "all", None)}]


def test_a_new_column_joins_a_rolling_reference_without_an_alarm(tmp_path):
    daily_files(tmp_path, [0] * 13, lambda number, day: day if number > 6 else day.drop(columns="y"))
    results = replay(config(tmp_path, {"rolling": "6d"}), "2024-01-08", "2024-01-14")
    assert [(result.status, "y" in [item.feature for item in result.skipped]) for result in results] == [
        ("ok", True)
    ] * 3 + [("ok", False)] * 3


@pytest.mark.parametrize("role", ["segment_by", "unit"])
def test_a_vanished_grouping_column_is_a_schema_check(tmp_path, role):
    daily_files(
        tmp_path,
        [0] * 7 + [1],
        lambda number, day: day.assign(user_id=day.index % (2 if role == "segment_by" else 999)) if number < 7 else day,
    )
    (result,) = replay(config(tmp_path, {"end": "2024-01-08"}, **{role: "user_id"}), "2024-01-08", "2024-01-09")
    assert {("schema", "user_id", None), DRIFT} <= alarms(result)


@pytest.mark.parametrize("stray", ["0001-01-01T00:00:00", "2099-01-01T00:00:00", "9999-12-31T00:00:00"])
def test_a_stray_date_does_not_place_the_windows(tmp_path, stray):
    table = days([0] * 20).assign(
        date=lambda rows: rows.date.dt.strftime("%Y-%m-%dT12:00:00").mask(rows.index == 7, stray)
    )
    result = driftmon.check(monitor_of(tmp_path, table, {}), at="2024-01-21")
    assert (result.status, find(result, "volume").details["usual_rows"]) == ("ok", 500)


def test_seasons_hold_off_the_grid(tmp_path):
    table = days([0, 0, 0, 0, 0, 2, 2] * 6).assign(date=lambda rows: rows.date + pd.Timedelta(hours=12))
    monitor = monitor_of(tmp_path, table, {"end": "2024-02-05"}, seasonality="day_of_week")
    assert driftmon.check(monitor, at="2024-02-10T23:59:59").status == "ok"


@pytest.mark.parametrize("reference", [{"rolling": "14d"}, {"end": "2024-10-26"}])
def test_seasons_hold_across_a_change_of_clocks(tmp_path, reference):
    times = pd.date_range("2024-10-10", "2024-10-30", freq="1min", tz="Europe/Berlin", inclusive="left")
    pd.DataFrame({"date": times, "x": np.random.default_rng(0).normal(times.hour // 6)}).to_parquet(
        tmp_path / "a.parquet"
    )
    seasons = {"window": "6h", "timezone": "Europe/Berlin", "seasonality": "hour_of_day"}
    results = replay(config(tmp_path, reference, **seasons), "2024-10-27", "2024-10-30")
    assert [(result.end.hour, result.status) for result in results] == [
        (6, "ok"),
        (12, "ok"),
        (18, "ok"),
        (0, "ok"),
    ] * 3
    assert min(result.reference_rows for result in results) >= 13 * 360


def test_where_reads_a_bare_time_in_the_monitors_zone(tmp_path):
    batches = pd.to_datetime(["2020-01-01 00:00"] * 400 + ["2020-01-01 01:00"] * 100).tz_localize("Europe/Berlin")
    live = {"where": {"batch": "2020-01-01 00:00"}}
    monitor = monitor_of(tmp_path, days([0, 0], 250).assign(batch=batches), {}, live=live, timezone="Europe/Berlin")
    assert driftmon.check(monitor, at="2024-01-03").live_rows == 150


def test_a_stored_reference_never_judges_its_own_rows(tmp_path):
    daily_files(data := tmp_path / "data", [0] * 8)
    sides = {"version": 1, "name": "m", **config(data, {}, live=str(data / "%Y-%m-%d.parquet"))}
    fit(as_monitor(sides), stored := tmp_path / "stored.parquet")
    result = driftmon.check(as_monitor({**sides, "reference": {"stored": str(stored)}}), at="2024-01-05")
    assert (result.status, "own rows" in result.reason) == ("no_data", True)


@pytest.mark.parametrize("name", ["{:%Y/%m/%d}/part.parquet", "scores-{:%Y%m%d}.parquet"])
def test_init_finds_a_date_in_the_paths(tmp_path, name):
    daily_files(tmp_path / "data", [0] * 19 + [1], lambda _, day: day.drop(columns="date"), name)
    run("init", tmp_path / "data", "--out", file := tmp_path / "m.yml")
    result = driftmon.check(file, at="2024-01-21")
    assert (result.live_rows, DRIFT in alarms(result)) == (500, True)
