import json
import re

import numpy as np
import pandas as pd
import pytest

from driftmon.config import load_monitor
from tests.cli.running import run


def rows(times, each=150, seed=0):
    random = np.random.default_rng(seed)
    count = len(times) * each
    columns = {"amount": random.normal(50, 10, count), "cents": random.integers(0, 10**8, count)}
    return pd.DataFrame({"when": times.repeat(each), **columns, "shop": random.choice(list("abc"), count)})


DAYS = pd.date_range("2021-03-01", periods=42)


@pytest.fixture
def init(tmp_path):
    """Writes the frame and its starter config. That must validate, and find the data's last window ordinary."""

    def init(frame, **options):
        frame.to_parquet(tmp_path / "my data", index=False, **options)
        config = tmp_path / "monitors/m.yml"
        advice = run("init", tmp_path / "my data", "--out", config).err
        run("validate", config)
        at = re.findall(r"(--at) (\S+)", advice)
        assert json.loads(run("check", config, *sum(at, ()), "--json").out)["status"] == "ok"
        run("check", config)
        return load_monitor(config)

    return init


def test_plain_data_gets_a_plain_config_and_a_report_in_three_commands(init, tmp_path):
    frame = rows(DAYS)
    monitor = init(frame.assign(when=frame["when"].dt.date), partition_cols=["when"])
    assert (monitor.name, monitor.time_column, str(monitor.window)) == ("my_data", "when", "1d")
    assert (monitor.exclude, monitor.unit, monitor.seasonality) == ([], None, None)
    assert f"{monitor.references[0].start:%F} {monitor.references[0].end:%F}" == "2021-03-01 2021-03-22"
    run("check", tmp_path / "monitors/m.yml", "--at", "2021-04-12", "--html", tmp_path / "report.html")
    assert "amount" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("frequency", "periods", "each", "window"), [("h", 30, 150, "1h"), ("D", 120, 20, "1w"), ("W-MON", 10, 150, "1w")]
)
def test_the_window_suits_the_datas_pace(init, frequency, periods, each, window):
    assert str(init(rows(pd.date_range("2021-03-01", periods=periods, freq=frequency), each)).window) == window


@pytest.mark.parametrize(
    ("spell", "time_format"),
    [
        (lambda times: times.dt.strftime("%Y-%m-%dT%H:%M:%SZ"), None),
        (lambda times: times.dt.as_unit("ms").astype("int64"), "epoch_ms"),
        (lambda times: times.dt.strftime("%Y%m%d").astype(int), "%Y%m%d"),
    ],
)
def test_the_events_time_is_chosen_over_other_dates(init, spell, time_format):
    frame = rows(DAYS[:8])
    frame.insert(0, "signup_date", pd.Timestamp("2019-01-01"))
    monitor = init(frame.assign(event_time=spell(frame["when"])).drop(columns="when"))
    assert (monitor.time_column, monitor.time_format) == ("event_time", time_format)


def test_calendar_folders_are_found(init):
    frame = rows(DAYS[:8])
    times = frame.pop("when").dt
    monitor = init(
        frame.assign(year=times.year, month=times.month, day=times.day), partition_cols=["year", "month", "day"]
    )
    assert (monitor.time_column, str(monitor.window)) == ("day", "1d")


def test_identifiers_are_known_by_their_values_whatever_their_names(init):
    frame = rows(DAYS[:8])
    odd = {"no": [f"r{row}" for row in frame.index], "a: #b\n": frame.index * 3}
    assert init(frame.assign(**odd)).exclude == list(odd)


@pytest.mark.parametrize("name", ["customer_id", "customer"])
def test_rows_that_belong_together_get_a_unit(init, name):
    frame = rows(DAYS[:8], each=500)
    customers = frame.index // 5
    frame["amount"] += np.random.default_rng(1).normal(0, 20, len(frame))[customers]
    assert init(frame.assign(**{name: "c" + customers.astype(str)})).unit == name


def test_a_weekly_rhythm_gets_seasonality(init):
    frame = rows(DAYS)
    frame["amount"] += 10 * (frame["when"].dt.day_of_week >= 5)
    assert init(frame).seasonality == "day_of_week"


def test_a_daily_rhythm_is_suggested_for_hourly_windows(init, tmp_path):
    frame = rows(pd.date_range("2021-03-01", periods=8 * 24, freq="h"), each=40)
    frame["amount"] += 20 * (frame["when"].dt.hour < 6)
    assert init(frame).seasonality is None
    assert "`seasonality: hour_of_day`" in (tmp_path / "monitors/m.yml").read_text()


def test_without_a_time_the_paths_are_compared_whole(init):
    assert init(rows(DAYS[:1]).drop(columns="when")).time_column is None


def test_init_prints_by_default_and_keeps_an_existing_file(tmp_path):
    rows(DAYS[:1]).to_parquet(tmp_path / "t.parquet")
    (config := tmp_path / "m.yml").write_text(printed := run("init", tmp_path / "t.parquet").out)
    assert load_monitor(config).live.path == str(tmp_path / "t.parquet")
    assert "--force" in run("init", tmp_path / "t.parquet", "--out", config, status=2).err
    assert config.read_text() == printed
