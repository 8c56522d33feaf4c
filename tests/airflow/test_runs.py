from datetime import datetime
from types import SimpleNamespace

import pytest

from driftmon.airflow.runs import declared_complete, partition_windows, run_windows
from driftmon.errors import ConfigError
from driftmon.windows import Duration
from tests.monitors import day, monitor

LATER = day(400)


def starts(windows):
    return [f"{window.start:%m-%d %H}" for window in windows]


@pytest.mark.parametrize(
    "key",
    [
        "2024-03-05",
        "20240305",
        "2024/03/05",
        "date=2024-03-05",
        "year=2024/month=3/day=5",
        "region=eu1/dt=2024-03-05",
        "2024-03-05T00:00:00",
        "2024-03-04T15:00:00+00:00",
    ],
)
def test_a_partition_is_read_however_it_is_spelt(key):
    (window,) = partition_windows(key, Duration(1, "d"), "Asia/Tokyo", day(0))

    assert window.start == datetime.fromisoformat("2024-03-05T00:00+09:00")


@pytest.mark.parametrize(
    ("key", "window", "now", "expected"),
    [
        ("2024-03-05", "12h", day(0), ["03-05 00", "03-05 12"]),
        ("date=2024-03-05/hour=7", "1h", day(0), ["03-05 07"]),
        ("2024-03-05T07", "1d", day(4), []),
        ("2024-03-05T23", "1d", day(4), ["03-05 00"]),
        ("2024-03-05T07", "1d", LATER, ["03-05 00"]),
        ("2024-03-05T07:00:00", "1d", day(4), []),
        ("2024-03-06", "1w", day(6), []),
        ("2024-03-10", "1w", day(10), ["03-04 00"]),
        ("2024-03", "1mo", day(0), ["03-01 00"]),
    ],
)
def test_a_partition_gives_the_windows_that_it_completes(key, window, now, expected):
    assert starts(partition_windows(key, Duration.parse(window), "UTC", now)) == expected


def test_a_partition_without_a_date_is_refused():
    with pytest.raises(ConfigError, match="names no date"):
        partition_windows("region=eu", Duration(1, "d"), "UTC", LATER)


def context(run_type, run_after, interval_end=None, partitions=(), key=None):
    run = SimpleNamespace(run_type=run_type, run_after=run_after, data_interval_end=interval_end, partition_key=key)
    events = [SimpleNamespace(extra={"partition": key} if key else {}) for key in partitions]
    return {"dag_run": run, "triggering_asset_events": {"orders": events}}


def test_events_that_share_a_run_each_get_their_window():
    shared = context("asset_triggered", day(9), partitions=["2024-03-06", "2024-03-05", "2024-03-06", None])

    assert starts(run_windows(monitor(), shared, None)) == ["03-05 00", "03-06 00", "03-09 00"]


def test_only_a_manual_run_steps_back_from_the_delay():
    slow, one_o_clock = monitor(delay="3h"), day(9).replace(hour=1)

    assert starts(run_windows(slow, context("scheduled", day(9), day(9)), None)) == ["03-09 00"]
    assert starts(run_windows(slow, context("asset_triggered", one_o_clock, partitions=[None]), None)) == ["03-09 00"]
    assert starts(run_windows(slow, context("manual", one_o_clock), None)) == ["03-08 00"]
    assert starts(run_windows(slow, context("manual", one_o_clock, day(5)), None)) == ["03-05 00"]
    assert starts(run_windows(slow, context("manual", one_o_clock), "2024-03-03T06:00")) == ["03-02 06"]


def test_only_an_event_that_names_the_partition_says_that_it_is_complete():
    named = context("asset_triggered", day(9), partitions=["2024-03-10"])

    assert declared_complete(named, "")
    assert not declared_complete(named, "2024-03-12")
    assert not declared_complete(context("asset_triggered", day(9), partitions=[None]), "")
    assert not declared_complete(context("manual", day(9), key="2024-03-10"), "")


def test_a_runs_own_partition_key_picks_its_window():
    assert starts(run_windows(monitor(), context("asset_triggered", day(9), key="2024-03-04"), None)) == ["03-04 00"]
