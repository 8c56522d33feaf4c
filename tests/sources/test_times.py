from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import driftmon
from driftmon.errors import ConfigError, DataError
from driftmon.sources import open_source
from driftmon.windows import Window
from tests.sources.files import monitor, span, values, write

ZONE = "America/New_York"
# Every hour from 2 November 2013 in New York. The 3rd has 25 of them: rows 24 to 48.
HOURS = [datetime(2013, 11, 2, 4, tzinfo=UTC) + timedelta(hours=hour) for hour in range(73)]
LOCAL = [moment.astimezone(ZoneInfo(ZONE)) for moment in HOURS]
NAIVE = [moment.replace(tzinfo=None) for moment in LOCAL]
SECONDS = np.array([int(moment.timestamp()) for moment in HOURS])
LONG_DAY = span("2013-11-03", "2013-11-04", ZONE)
INT96 = {"use_deprecated_int96_timestamps": True}


def rows_in(path, spans=LONG_DAY, column="t", **options):
    source = open_source(path, time_column=column, timezone=ZONE, spans=spans, **options)
    return sorted(values(source, "row", "numeric", spans))


@pytest.mark.parametrize(
    ("column", "time_format", "options"),
    [
        pytest.param(pa.array(HOURS, pa.timestamp("s", "UTC")), None, {}, id="seconds"),
        pytest.param(pa.array(HOURS, pa.timestamp("ns", "Asia/Tokyo")), None, {}, id="nanoseconds"),
        pytest.param(pa.array(HOURS), None, {"write_statistics": False}, id="no statistics"),
        pytest.param(pa.array(HOURS), None, INT96 | {"store_schema": False}, id="Spark's INT96"),
        pytest.param(pa.array(HOURS), None, INT96, id="Arrow's INT96"),
        pytest.param(pa.array(NAIVE), None, INT96, id="naive INT96"),
        pytest.param(pa.array(NAIVE, pa.timestamp("ms")), None, {}, id="naive"),
        pytest.param(pa.array([moment.date() for moment in LOCAL]), None, {}, id="date32"),
        pytest.param(pa.array([moment.date() for moment in LOCAL], pa.date64()), None, {}, id="date64"),
        pytest.param([moment.isoformat() for moment in LOCAL], None, {}, id="ISO with offsets"),
        pytest.param([f"{moment:%Y-%m-%dT%H:%M:%S.%f}123Z" for moment in HOURS], None, {}, id="ISO in UTC"),
        pytest.param(list(map(str, NAIVE)), None, {}, id="naive ISO"),
        pytest.param([f"{moment:%d/%m/%Y %H:%M}" for moment in NAIVE], "%d/%m/%Y %H:%M", {}, id="pattern"),
        pytest.param([int(f"{moment:%Y%m%d}") for moment in NAIVE], "%Y%m%d", {}, id="number pattern"),
        pytest.param(SECONDS * 1000, "epoch_ms", {}, id="epoch_ms"),
        pytest.param(SECONDS * 10**9, "epoch_ns", {}, id="epoch_ns"),
        pytest.param(SECONDS + 0.5, "epoch_s", {}, id="float epoch"),
        pytest.param(
            pa.array(SECONDS + 0.5).cast(pa.decimal64(12, 1)),
            "epoch_s",
            {"store_decimal_as_integer": True},
            id="decimal epoch",
        ),
        pytest.param(SECONDS.astype(str), "epoch_s", {}, id="text epoch"),
    ],
)
def test_every_spelling_of_time_finds_the_day_that_the_clocks_change(tmp_path, column, time_format, options):
    file = write(tmp_path / "t.parquet", {"t": column, "row": range(73)}, row_group_size=10, **options)
    assert rows_in(file, time_format=time_format) == list(range(24, 49))
    assert open_source(file, time_column="t", time_format=time_format, timezone=ZONE).estimate(LONG_DAY) == 30


@pytest.mark.parametrize(
    ("folders", "column", "pattern"),
    [
        ("date=%Y-%m-%d", "date", ""),
        ("site=a/dt=%Y%m%d", "dt", ""),
        ("date=%Y-%m-%d/hour=%H", "date", ""),
        ("ts=%Y-%m-%d %H%%3A00%%3A00", "ts", ""),
        ("year=%Y/month=%m/day=%d", "date", ""),
        ("year=%Y/month=%m/day=%d/hour=%H", "day", ""),
        ("%Y/%m/%d", "date", "%Y/%m/%d"),
        ("run_%d.%m.%Y", "date", "run_%d.%m.%Y/*.parquet"),
    ],
)
def test_folders_tell_the_time_and_other_days_are_never_opened(tmp_path, folders, column, pattern):
    for row, moment in enumerate(LOCAL):
        file = write(tmp_path / moment.strftime(folders) / f"{row}.parquet", {"row": [row]})
        if moment.day != 3:
            file.write_text("corrupt")
    assert rows_in(tmp_path / pattern, column=column) == list(range(24, 49))


def test_a_date_in_a_files_name(tmp_path):
    for day in (2, 3, 4):
        write(tmp_path / f"scores-2013110{day}.parquet", {"row": [day]})
    assert rows_in(tmp_path / "scores-%Y%m%d.parquet") == [3]


def test_a_day_of_the_month_in_the_files_is_no_time(tmp_path):
    for day in (2, 3):
        write(tmp_path / f"year=2013/month=11/day={day}/p.parquet", {"day": [day], "row": [day]})
    assert rows_in(tmp_path, column="day") == [3]


def test_a_partition_that_is_not_the_time_column_hides_no_late_rows(tmp_path, caplog):
    write(tmp_path / "date=2013-11-20/late.parquet", {"t": HOURS, "row": range(73)})
    write(tmp_path / "date=2012-01-01/old.parquet", {"row": [0]}).write_text("corrupt")
    assert rows_in(tmp_path) == list(range(24, 49))
    assert "old.parquet" in caplog.text
    write(tmp_path / "date=2013-11-04/near.parquet", {"row": [0]}).write_text("corrupt")
    with pytest.raises(DataError, match=r"near\.parquet"):
        rows_in(tmp_path)


def test_calendar_folders_do_not_overrule_the_times_in_the_files(tmp_path):
    write(tmp_path / "year=2013/month=11/day=20/late.parquet", {"t": HOURS[:30], "row": range(30)})
    assert rows_in(tmp_path) == list(range(24, 30))
    write(tmp_path / "year=2013/month=11/day=3/p.parquet", {"t": HOURS[30:], "row": range(30, 73)})
    assert rows_in(tmp_path) == list(range(24, 49))


def test_folders_cut_in_another_zone_lose_no_rows(tmp_path):
    for day in range(2, 6):
        rows = [row for row, moment in enumerate(HOURS) if moment.day == day]
        write(tmp_path / f"2013-11-0{day}.parquet", {"t": [HOURS[row] for row in rows], "row": rows}, row_group_size=2)
    assert rows_in(tmp_path / "%Y-%m-%d.parquet") == list(range(24, 49))


@pytest.mark.parametrize("times", [LOCAL, NAIVE, LOCAL[:30] + NAIVE[30:]], ids=["offsets", "naive", "mixed"])
def test_long_columns_of_iso_text(tmp_path, times):
    columns = {"t": [moment.isoformat() for moment in times] * 200, "row": list(range(73)) * 200}
    assert rows_in(write(tmp_path / "t.parquet", columns)) == sorted(list(range(24, 49)) * 200)


@pytest.mark.parametrize("folders", ["date={}", "year={0}/month={0}/day={0}"])
def test_the_partition_of_null_times_is_warned_of(tmp_path, caplog, folders):
    write(tmp_path / folders.format("__HIVE_DEFAULT_PARTITION__") / "p.parquet", {"row": [0]})
    assert rows_in(tmp_path, column="date") == []
    assert "1 rows with no 'date'" in caplog.text


def test_a_year_folder_alone_is_the_time_only_when_it_is_named(tmp_path):
    write(tmp_path / "year=2013/p.parquet", {"row": [0]})
    assert [open_source(tmp_path, time_column=name).timed for name in ("t", "year")] == [False, True]


def test_the_repeated_hour_is_two_windows(tmp_path):
    file = write(tmp_path / "t.parquet", {"t": HOURS, "row": range(73)})
    assert [rows_in(file, [Window(LOCAL[row], LOCAL[row + 1])]) for row in (25, 26)] == [[25], [26]]


def test_a_pandas_index_can_be_the_time(tmp_path):
    frame = pd.DataFrame({"row": range(73)}, index=pd.DatetimeIndex(HOURS, name="t"))
    frame.to_parquet(tmp_path / "t.parquet")
    assert rows_in(frame) == rows_in(tmp_path) == list(range(24, 49))


def test_far_int96_times_do_not_wrap_round(tmp_path):
    wraps_to_the_day = HOURS[30] + timedelta(microseconds=2**64 // 1000)
    assert rows_in(write(tmp_path / "t.parquet", {"t": [wraps_to_the_day, HOURS[30]], "row": [0, 1]}, **INT96)) == [1]


def test_the_extent_runs_just_past_the_last_row():
    extent = open_source({"t": HOURS}, time_column="t").extent()
    assert extent == Window(HOURS[0], HOURS[-1] + timedelta(microseconds=1))


@pytest.mark.parametrize(
    ("column", "time_format", "error", "said"),
    [
        (SECONDS, None, ConfigError, "epoch_ms"),
        (SECONDS, "epoch_ms", ConfigError, "no likely time"),
        (SECONDS * 1000, "epoch_s", ConfigError, "no likely time"),
        (["03/11/2013"], None, ConfigError, "'03/11/2013', which is no ISO time"),
        (["1701011234567"], None, ConfigError, "no ISO time"),
        (["2013-11-03"], "%d/%m/%Y", DataError, "does not fit"),
        ([True], None, ConfigError, "has the type bool"),
    ],
)
def test_a_time_that_needs_a_guess_is_refused(tmp_path, column, time_format, error, said):
    with pytest.raises(error, match=said):
        rows_in(write(tmp_path / "t.parquet", {"t": column}), time_format=time_format)


def test_a_partition_that_is_no_date_is_refused(tmp_path):
    write(tmp_path / "t=03-11-2013/p.parquet", {"row": [1]})
    with pytest.raises(ConfigError, match="'03-11-2013'"):
        rows_in(tmp_path)
    assert rows_in(tmp_path, time_format="%d-%m-%Y") == [1]


def test_rows_without_a_time_take_their_folders_or_are_warned_of(tmp_path, caplog):
    columns = {"t": [date(2013, 11, 3), None, None], "row": [0, 1, 2]}
    assert rows_in(write(tmp_path / "dated/t=2013-11-03/p.parquet", columns).parents[1]) == [0, 1, 2]
    assert not caplog.text
    assert rows_in(write(tmp_path / "flat.parquet", columns)) == [0]
    assert "flat.parquet has 2 rows with no 't'" in caplog.text


def test_a_file_without_the_time_column_fails_the_run(tmp_path):
    write(tmp_path / "a.parquet", {"t": HOURS, "row": range(73)})
    write(tmp_path / "b.parquet", {"renamed": HOURS, "row": range(73)})
    with pytest.raises(DataError, match=r"b\.parquet lacks the time column"):
        rows_in(tmp_path)


def test_a_day_without_a_partition_is_no_data_and_hours_of_dates_are_refused(tmp_path):
    write(tmp_path / "date=2024-01-01/p.parquet", {"x": range(50)})
    result = driftmon.check(monitor(tmp_path), at="2024-01-09")
    assert (result.status, result.live_rows) == ("no_data", 0)
    with pytest.raises(ConfigError, match="1d"):
        driftmon.check(monitor(tmp_path, window="1h"), at="2024-01-01T01:00")
