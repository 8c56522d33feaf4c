import os
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from driftmon.errors import ConfigError, DataError
from driftmon.sources import LeftOut, open_source
from driftmon.sources.parquet import ParquetFile
from tests.sources.files import span, values, write

START = datetime(2024, 1, 1, tzinfo=UTC)
DAYS = [span(f"2024-01-0{day}", f"2024-01-0{day + 1}") for day in (1, 2, 3)]


def hours(*offsets):
    return pa.array([None if at is None else START + timedelta(hours=at) for at in offsets], pa.timestamp("us", "UTC"))


def written_at(file, hour):
    os.utime(file, ((START + timedelta(hours=hour)).timestamp(),) * 2)


def losses(path, column="t", **options):
    """Each day's (reason, rows) pairs, which must be the same for a daily check and for one backtest."""
    whole = open_source(path, time_column=column, spans=span("2024-01-01", "2024-01-04"), **options)
    daily = [open_source(path, time_column=column, spans=day, **options).left_out(day) for day in DAYS]
    assert daily == [whole.left_out(day) for day in DAYS]
    return [[(loss.reason, loss.rows) for loss in day] for day in daily]


@pytest.mark.parametrize("group_rows", [1, 2, 3, 100])
def test_a_row_without_a_time_counts_in_the_window_of_the_row_before_it(tmp_path, group_rows):
    file = write(
        tmp_path / "t.parquet", {"t": hours(None, 1, 2, 25, 26, 49, None, None, 50)}, row_group_size=group_rows
    )
    assert losses(file) == [[("no_time", 1)], [], [("no_time", 2)]]


def test_in_a_shuffled_file_each_row_without_a_time_counts_once_and_in_proportion(tmp_path):
    offsets = np.random.default_rng(0).permutation([1] * 6000 + [25] * 3000 + [49] * 1000 + [None] * 1000)
    file = write(tmp_path / "t.parquet", {"t": hours(*offsets)}, row_group_size=700)
    rows = [rows for ((_, rows),) in losses(file)]
    assert sum(rows) == 1000
    assert rows == pytest.approx([600, 300, 100], abs=60)


@pytest.mark.parametrize(
    ("column", "time_format"),
    [(["2024-01-02T01:00", "", "NaT", None], None), ([1_704_160_000.0, np.nan, np.inf, None], "epoch_s")],
    ids=["text", "epoch"],
)
def test_blank_times_count_as_null_ones(tmp_path, column, time_format):
    file = write(tmp_path / "t.parquet", {"t": column})
    assert losses(file, time_format=time_format) == [[], [("no_time", 3)], []]


def test_rows_that_where_rules_out_are_no_loss(tmp_path):
    file = write(tmp_path / "t.parquet", {"t": hours(1, None, None, 25, None), "model": list("aabab")})
    assert losses(file, where={"model": "a"}) == [[("no_time", 1)], [], []]


def test_a_file_with_no_times_belongs_to_its_date_partition(tmp_path):
    write(tmp_path / "date=2024-01-01/a.parquet", {"t": hours(1, 2)})
    for name in "ab":
        write(tmp_path / f"date=2024-01-02/{name}.parquet", {"t": hours(None, None, None)})
    assert losses(tmp_path) == [[], [("no_time", 6)], []]
    (loss,) = open_source(tmp_path, time_column="t").left_out(DAYS[1])
    assert loss == LeftOut("no_time", "t", 6, 2, str(tmp_path / "date=2024-01-02/a.parquet"))
    assert str(loss).startswith("6 rows were not judged, for lack of a time in 't', in 2 files such as")


def test_the_partition_of_null_dates_belongs_to_the_window_that_it_was_written_with(tmp_path):
    for day in (1, 2, 3):  # each is written a week late
        written_at(write(tmp_path / f"date=2024-01-0{day}/p.parquet", {"x": [1]}), 24 * (day + 7))
    file = write(tmp_path / "date=__HIVE_DEFAULT_PARTITION__/p.parquet", {"x": [1, 2]})
    written_at(file, 24 * 10 + 0.1)
    assert losses(tmp_path, "date") == [[], [], [("no_time", 2)]]
    written_at(file, -1)
    assert losses(tmp_path, "date") == [[], [], []]


def test_files_that_lack_the_where_column_are_counted_even_if_they_are_all_that_a_window_has(tmp_path):
    write(tmp_path / "t=2024-01-01/a.parquet", {"model": ["a", "b"], "site": [1, 1]})
    write(tmp_path / "t=2024-01-02/a.parquet", {"model": ["a"], "site": [1]})
    write(tmp_path / "t=2024-01-02/b.parquet", {"site": [1, 1, 2]})
    write(tmp_path / "t=2024-01-03/a.parquet", {"site": [1] * 5})
    assert losses(tmp_path, where={"model": "a", "site": 1}) == [[], [("no_where_column", 2)], [("no_where_column", 5)]]
    assert losses(tmp_path, where={"model": ["a", None]}) == [[], [], []]
    source = open_source(tmp_path, time_column="t", spans=DAYS[2], where={"model": ["a", None]})
    assert values(source, "site") == [1] * 5
    with pytest.raises(ConfigError, match="Did you mean 'site'"):
        open_source(tmp_path, time_column="t", spans=DAYS[2], where={"sites": 1})


def test_only_the_windows_rows_of_a_file_without_the_where_key_are_counted(tmp_path):
    write(tmp_path / "model=b/p.parquet", {"t": hours(1)})
    write(tmp_path / "p.parquet", {"t": hours(1, 2, 49)})
    assert losses(tmp_path, where={"model": "a"}) == [[("no_where_column", 2)], [], [("no_where_column", 1)]]


@pytest.mark.parametrize("column", ["date", "t"])
def test_a_file_of_no_bytes_is_a_loss_and_one_of_no_rows_is_not(tmp_path, column):
    for day in (1, 2, 3):
        write(tmp_path / f"date=2024-01-0{day}/a.parquet", {"t": hours(24 * day - 1)})
    write(tmp_path / "date=2024-01-01/b.parquet", {"t": hours()})
    (tmp_path / "date=2024-01-02/b.parquet").touch()
    (tmp_path / "date=2024-01-03/000001_0").touch()
    assert losses(tmp_path, column) == [[], [("empty_file", None)], []]


def test_an_empty_file_without_a_date_belongs_to_the_window_that_it_was_written_in(tmp_path):
    for hour in (1, 25, 49):
        written_at(write(tmp_path / f"{hour}.parquet", {"t": hours(hour)}), hour)
    (file := tmp_path / "failed.parquet").touch()
    written_at(file, 30)
    assert losses(tmp_path) == [[], [("empty_file", None)], []]
    assert list(map(str, open_source(tmp_path).left_out(None))) == [f"Nothing was written to {file} (0 bytes)."]
    with pytest.raises(DataError, match="0 bytes"):
        open_source(file)


def test_no_row_is_read_when_nothing_is_left_out(tmp_path, monkeypatch):
    write(tmp_path / "t.parquet", {"t": hours(1, 25, 49), "model": list("aab")})
    monkeypatch.setattr(ParquetFile, "read", lambda *_: pytest.fail("a row was read"))
    assert losses(tmp_path, where={"model": "a"}) == [[], [], []]
