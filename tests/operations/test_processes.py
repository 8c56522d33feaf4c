"""A backtest that is measured in several processes."""

import multiprocessing

import pandas as pd
import pyarrow as pa
import pytest
from deltalake import write_deltalake

from driftmon.config import as_monitor
from driftmon.errors import DataError, DriftmonError
from driftmon.operations.processes import measure_in_processes, process_count
from driftmon.pipeline import backtest
from driftmon.planning.plan import plan_windows
from driftmon.windows import parse_moment, windows_between
from tests.checks.days import date, orders


def days(first, end):
    return pd.concat([orders(day, 200).assign(weight=1) for day in range(first, end)], ignore_index=True)


def monitor_and_windows(path, end=30, reference=None, **settings):
    reference = reference or {"path": str(path), "rolling": "10d"}
    config = {"version": 1, "name": "m", "time_column": "time", "reference": reference, "live": str(path)}
    monitor = as_monitor(config | {"threads": 2} | settings)
    start, end = (parse_moment(date(day), monitor.timezone) for day in (10, end))
    return monitor, windows_between(start, end, monitor.window, monitor.timezone)


@pytest.fixture
def table(tmp_path):
    rows = days(0, 30)
    # A fault lasts from one process's windows into the other's.
    rows.loc[rows.time.between(date(18), date(22)), "price"] *= 100
    rows.to_parquet(tmp_path / "t.parquet")
    return tmp_path / "t.parquet"


@pytest.mark.parametrize("deploy", [None, date(20), f"{date(19)}T12:00"])
def test_the_results_are_those_of_one_process(table, deploy):
    references = [{"path": str(table), "rolling": "10d"}, {"path": str(table), "rolling": "8d", "from": deploy}]
    monitor, windows = monitor_and_windows(table, reference=deploy and references)
    assert process_count(monitor, list(plan_windows(monitor, windows))) == 2
    apart = [own.to_dict() for own in backtest(monitor, windows, measured=measure_in_processes(monitor, windows))]
    assert apart == [own.to_dict() for own in backtest(monitor, windows)]
    assert apart[8]["incidents"][0]["severity"] == "page"
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    "changed",
    [{"end": 25}, {"threads": 1}, {"memory_budget_mb": 256}, {"reference": {"start": date(0), "end": date(10)}}],
    ids=["few windows", "one thread", "little memory", "a fixed reference"],
)
def test_no_process_is_started_where_it_would_not_help_or_is_not_allowed(table, changed):
    if "reference" in changed:
        changed = {"reference": {"path": str(table), **changed["reference"]}}
    monitor, windows = monitor_and_windows(table, **changed)
    assert process_count(monitor, list(plan_windows(monitor, windows))) < 2


def test_every_process_reads_the_snapshot_that_the_backtest_began_with(tmp_path):
    write_deltalake(tmp_path, pa.Table.from_pandas(days(0, 90)))
    measured = measure_in_processes(*monitor_and_windows(tmp_path, end=90, joint=False))
    first = next(measured)
    write_deltalake(tmp_path, pa.Table.from_pandas(days(89, 90)), mode="append")
    assert {(own.blank.fingerprints["live_snapshot"], own.parts[0].live_rows) for own in (first, *measured)} == {
        ("0", 200)
    }


def test_an_error_in_a_process_keeps_its_message(tmp_path):
    days(0, 30).assign(weight=-1).to_parquet(path := tmp_path / "t.parquet")
    with pytest.raises(DataError, match="include negative or missing"):
        list(measure_in_processes(*monitor_and_windows(path, weight_column="weight", weight_kind="frequency")))


def test_a_process_that_dies_is_an_error_with_a_remedy(tmp_path):
    days(0, 90).to_parquet(path := tmp_path / "t.parquet")
    measured = measure_in_processes(*monitor_and_windows(path, end=90, joint=False))
    next(measured)
    multiprocessing.active_children()[0].kill()
    with pytest.raises(DriftmonError, match="threads: 1"):
        list(measured)
