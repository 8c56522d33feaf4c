import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import duckdb
import numpy as np
import psutil
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

import driftmon
from driftmon.errors import ConfigError, DataError, TransientError
from driftmon.sources import open_source
from tests.sources.files import check_of, monitor, span, values, write


def test_what_writers_leave_beside_the_data_is_passed_over(tmp_path):
    for index, name in enumerate(["000000_0", "part-0.snappy.parquet", "part-1.c000", "sub/a.parq"]):
        write(tmp_path / name, {"x": [index]})
    for name in ["_temporary/0/a.parquet", ".staging/a.parquet", "_metadata", "b.parquet.tmp", "tmp_000000_0"]:
        write(tmp_path / name, {"x": [99]})
    for name in ["_SUCCESS", ".part-0.snappy.parquet.crc", "README.md", "schema.json", "c.parquet._COPYING_"]:
        (tmp_path / name).write_text("no Parquet")
    (tmp_path / "no-bytes.parquet").touch()
    write(tmp_path / "no-rows.parquet", {"x": pa.array([], pa.string())})
    assert values(open_source(tmp_path), "x") == [0, 1, 2, 3]


@pytest.mark.parametrize("names", ["abc", "cba", "bca"])
def test_columns_added_or_widened_in_any_file_order(tmp_path, names):
    files = [
        {"x": pa.array([1], pa.int8()), "late": pa.nulls(1), "guessed": pa.nulls(1, pa.int32())},
        {"x": pa.array([2.5], pa.float32())},
        {"late": [7], "x": [2**40], "guessed": ["text"]},
    ]
    for name, columns in zip(names, files, strict=True):
        write(tmp_path / f"{name}.parquet", columns)
    source = open_source(tmp_path)
    rows = set(zip(*(values(source, name) for name in ("x", "late", "guessed")), strict=True))
    assert rows == {(1, None, None), (2.5, None, None), (2**40, 7, "text")}
    assert not any(field.skip for field in source.fields.values())


def test_a_column_retyped_in_one_file_of_the_window_is_a_schema_fault(tmp_path):
    for name, column in [("01/a", range(50)), ("03/a", range(50)), ("03/b", ["n/a"] * 50)]:
        write(tmp_path / f"date=2024-01-{name}.parquet", {"x": column})
    assert check_of(driftmon.check(monitor(tmp_path), at="2024-01-04"), "schema", "x").status == "critical"


def test_partition_values_keep_their_spelling(tmp_path):
    for index, value in enumerate(["007", "1.50", "7", "__HIVE_DEFAULT_PARTITION__", "a%2Fb c"]):
        write(tmp_path / f"store={value}/p.parquet", {"x": [index]})
    source = open_source(tmp_path)
    assert (values(source, "store"), source.fields["store"].partition_only) == (
        ["007", "1.50", "7", None, "a/b c"],
        True,
    )
    for wanted, rows in [("007", [0]), (7, [2]), (1.5, [1]), ([None, "a/b c"], [3, 4]), ("other", [])]:
        assert values(open_source(tmp_path, where={"store": wanted}), "x", "numeric") == rows


def test_a_key_that_is_in_the_files_too_has_the_files_type(tmp_path):
    for month in (1, 2):
        write(tmp_path / f"month=0{month}/p.parquet", {"month": pa.array([month], pa.int8())})
    assert values(open_source(tmp_path), "month") == [1, 2]
    assert values(open_source(tmp_path, where={"month": 2}), "month") == [2]


def test_keys_in_the_given_path_are_no_columns_unless_named(tmp_path):
    folder = write(tmp_path / "split=train/p.parquet", {"x": [1]}).parent
    assert list(open_source(folder).fields) == ["x"]
    assert values(open_source(folder, where={"split": "train"}), "x") == [1]


@pytest.mark.parametrize(
    ("column", "wanted", "rows"),
    [
        (["a", "b", None, "a"], ["a", None], [0, 2, 3]),
        (["1.10", "1.1", "x", "y"], "1.10", [0]),
        ([3, 4, 5, 3], "3.0", [0, 3]),
        (pa.array([0.1, 0.2, 0.1, None], pa.float32()), 0.1, [0, 2]),
        ([True, False, None, False], "False", [1, 3]),
        (pa.array([0, 1, 1, 2], pa.date32()), "1970-01-02", [1, 2]),
    ],
    ids=["text", "numeric text", "integer", "float", "flag", "date"],
)
def test_where_reads_its_values_by_the_columns_type(tmp_path, column, wanted, rows):
    file = write(tmp_path / "t.parquet", {"key": column, "row": range(4)}, row_group_size=2)
    assert values(open_source(file, where={"key": wanted}), "row") == rows


def test_where_spares_partitions_and_row_groups(tmp_path):
    write(tmp_path / "model=a/p.parquet", {"n": range(100), "s": [f"{n:02}" for n in range(100)]}, row_group_size=10)
    (tmp_path / "model=b").mkdir()
    (tmp_path / "model=b/p.parquet").write_text("corrupt")
    for where in ({"n": [5, 95]}, {"s": ["05", "95"]}):
        source = open_source(tmp_path, where={"model": "a", **where})
        assert (source.estimate(None), values(source, "n")) == (20, [5, 95])


@pytest.mark.parametrize(
    ("where", "said"), [({"verson": 1}, "Did you mean 'version'"), ({"version": "v2"}, "of int64")]
)
def test_a_where_that_cannot_match_is_bad_config(where, said):
    with pytest.raises(ConfigError, match=said):
        open_source({"version": [1]}, where=where)


@pytest.mark.parametrize(
    ("pattern", "rows"),
    [("*/a.parquet", [0, 2]), ("x?", [0, 1, 2, 3]), ("**/a.*", [0, 2, 3]), ("x[1]/*", [0, 1]), ("**", [0, 1, 2, 3])],
)
def test_globs_below_a_folder_whose_own_name_looks_like_one(tmp_path, pattern, rows):
    for index, name in enumerate(["x1/a", "x1/b", "x2/a", "x2/deep/a"]):
        write(tmp_path / f"[old] 100%d/{name}.parquet", {"x": [index]})
    assert values(open_source(f"{tmp_path}/[old] 100%d/{pattern}"), "x") == rows


@pytest.mark.parametrize("below", ["", "/*.parquet", "/data", "/data/date=2024-01-01"])
@pytest.mark.parametrize(("log", "name"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")])
def test_a_table_format_is_refused_by_name(tmp_path, log, name, below):
    write(tmp_path / "data/date=2024-01-01/p.parquet", {"x": [1]})
    write(tmp_path / log, {"x": [1]})
    with pytest.raises(DataError, match=name):
        open_source(f"{tmp_path}{below}")


@pytest.mark.parametrize(
    ("path", "said"),
    [("absent", "does not exist"), ("*.pq", "no Parquet files"), (".", "a CSV file"), ("t.csv", "a CSV file")],
)
def test_a_path_without_parquet_is_an_error(tmp_path, path, said):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    with pytest.raises(DataError, match=said):
        open_source(tmp_path / path)


def test_an_empty_path_and_a_name_that_is_not_text_are_errors(tmp_path):
    with pytest.raises(ConfigError, match="empty"):
        open_source("")
    with pytest.raises(DataError, match="not UTF-8"):
        open_source(tmp_path / "caf\udce9")


def test_a_link_that_leads_back_up_is_an_error(tmp_path):
    (write(tmp_path / "t/p.parquet", {"x": [1]}).parent / "again").symlink_to(tmp_path / "t")
    with pytest.raises(DataError, match="link"):
        open_source(tmp_path)


@pytest.mark.parametrize("files", [2, 9])
@pytest.mark.parametrize("damage", ["truncated", "flipped"])
def test_a_damaged_file_fails_the_run_and_is_named(tmp_path, damage, files):
    plain = {"write_page_checksum": True, "compression": "none", "use_dictionary": False}
    for name in ["01/a", *(f"03/{index}" for index in range(files))]:
        file = write(tmp_path / f"date=2024-01-{name}.parquet", {"x": np.arange(500.0)}, **plain)
    content = bytearray(file.read_bytes())
    content[1000] ^= 1
    file.write_bytes(content[:-20] if damage == "truncated" else content)
    with pytest.raises(DataError, match=f"{file} is not Parquet, or is truncated or corrupt"):
        driftmon.check(monitor(tmp_path), at="2024-01-04")


def test_a_file_replaced_after_its_footer_was_read_is_not_misread(tmp_path):
    source = open_source(write(tmp_path / "t.parquet", {"x": [1, 2]}))
    before = source.fingerprint(None)
    os.utime(write(tmp_path / "t.parquet", {"x": [3, 4]}), (1, 1))
    with pytest.raises(TransientError, match="changed while"):
        values(source, "x")
    assert open_source(tmp_path / "t.parquet").fingerprint(None) != before


@pytest.mark.parametrize("max_rows", [7, 64, 10_000])
@pytest.mark.parametrize("shards", [1, 3])
def test_chunks_and_shards_hold_every_row_once_in_order(tmp_path, max_rows, shards):
    for index in range(6):
        rows = np.arange(50 * index, 50 * index + 50)
        write(tmp_path / f"{index}.parquet", {"x": rows, "s": rows.astype(str)}, row_group_size=30)
    source = open_source(tmp_path)
    for name in ("x", "s"):
        parts = [values(source, name, max_rows=max_rows, shard=(index, shards)) for index in range(shards)]
        assert [int(value) for part in parts for value in part] == list(range(300))
        assert {len(part) for part in parts} == {300 // shards}
    assert max(chunk.rows for chunk in source.chunks(None, max_rows)) <= 1.25 * max_rows


def test_threads_read_long_columns_of_one_file_and_leave_it_closed(tmp_path):
    columns = {f"c{index}": np.arange(300_000) * index for index in range(6)}
    file = write(tmp_path / "t.parquet", columns)
    source = open_source(file)
    with ThreadPoolExecutor(3) as pool:
        for chunk, rows in zip(source.chunks(None, 150_000), np.split(np.arange(300_000), 2), strict=True):
            for name, read in zip(columns, pool.map(chunk.open().read, columns, ["numeric"] * 6), strict=True):
                assert np.array_equal(read.values, columns[name][rows])
    assert str(file) not in [opened.path for opened in psutil.Process().open_files()]


def test_small_files_with_more_labels_than_their_own_index_holds(tmp_path):
    labels = [[f"{index}-{n}" for n in range(100)] for index in range(6)]
    for index, own in enumerate(labels):
        write(tmp_path / f"{index}.parquet", {"x": pa.array(own, pa.dictionary(pa.int8(), pa.string()))})
    assert values(open_source(tmp_path), "x") == [label for own in labels for label in own]


RANDOM = np.random.default_rng(0)
TIMES = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=20 * row) for row in range(4 * 72)]
TABLE = pa.table(
    {
        "n": pa.array(RANDOM.integers(0, 100, len(TIMES)), pa.int8(), mask=RANDOM.random(len(TIMES)) < 0.1),
        "label": RANDOM.choice(["a", "b", "c"], len(TIMES)),
        "date": pa.array(TIMES, pa.timestamp("us", "UTC")),
    }
)


def lay_out(folder, table, layout, groups):
    """Writes the table, and returns its path and its settings."""
    if layout in ("duckdb", "pandas", "calendar", "pattern"):
        days = TABLE["date"].cast(pa.date32())
        table = table.drop_columns("date").append_column("date", days)
    if layout == "duckdb":
        duckdb.from_arrow(table).to_parquet(str(folder), partition_by=["date"])
    elif layout == "pandas":
        table.to_pandas().to_parquet(folder, partition_cols=["date"])
    elif layout in ("calendar", "pattern"):
        names = "year=%Y/month=%m/day=%d" if layout == "calendar" else "%Y/%m/%d"
        for start in range(0, len(table), 72):
            write(folder / TIMES[start].strftime(names) / "p.parquet", table.slice(start, 72).drop_columns("date"))
        return folder / names if layout == "pattern" else folder
    else:
        step = len(table) if layout == "file" else 12
        for start in range(0, len(table), step):
            options = {"row_group_size": groups, "use_deprecated_int96_timestamps": layout == "int96"}
            write(folder / f"{start:03}.parquet", table.slice(start, step), **options)
    return folder


def verdicts(path):
    return [check.to_dict() for check in driftmon.check(monitor(path), at="2024-01-04").checks]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    found = verdicts(write(tmp_path_factory.mktemp("plain") / "t.parquet", TABLE))
    sides = [TABLE["n"][rows].drop_null().to_pylist() for rows in (slice(144), slice(144, 216))]
    distances = {(check["kind"], check["feature"]): check["distance"] for check in found}
    assert distances["distribution", "n"] == pytest.approx(wasserstein_distance(*sides))
    return found


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    number=st.sampled_from([pa.int32(), pa.uint8(), pa.float32(), pa.float64(), pa.decimal128(9, 2)]),
    text=st.sampled_from([pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())]),
    time=st.sampled_from([pa.timestamp("s"), pa.timestamp("ns", "Asia/Tokyo"), pa.date32(), pa.string()]),
    layout=st.sampled_from(["file", "files", "int96", "duckdb", "pandas", "calendar", "pattern"]),
    groups=st.sampled_from([5, 1000]),
)
def test_one_table_gives_one_result_in_every_type_and_layout(
    tmp_path_factory, plain, number, text, time, layout, groups
):
    table = pa.table(
        {"date": TABLE["date"].cast(time), "label": TABLE["label"].cast(text), "n": TABLE["n"].cast(number)}
    )
    assert verdicts(lay_out(tmp_path_factory.mktemp("layout") / "t", table, layout, groups)) == plain


def test_a_column_that_vanished_today_is_not_hidden_by_older_files(tmp_path):
    write(tmp_path / "a.parquet", TABLE.slice(0, 144))
    write(tmp_path / "b.parquet", TABLE.slice(144).drop_columns("n"))
    source = open_source(tmp_path, time_column="date")
    assert "n" in source.fields.keys() - source.fields_in(span("2024-01-03", "2024-01-04"))


@pytest.mark.parametrize("max_rows", [10**6, 50_000])
def test_a_day_in_the_middle_of_a_long_sorted_row_group_has_just_its_own_rows(tmp_path, max_rows):
    rows = np.arange(300_000)
    dates = np.datetime64("2024-01-01") + (rows // 70_000).astype("m8[D]")
    write(tmp_path / "a.parquet", {"date": dates, "x": rows, "label": (rows % 1000).astype(str)})
    write(tmp_path / "b.parquet", {"date": dates[-1:], "x": [0], "late": [1.0]})
    source, day = open_source(str(tmp_path), time_column="date"), span("2024-01-02", "2024-01-03")
    own = range(70_000, 140_000)  # which the reader decodes in two batches
    assert values(source, "x", spans=day, max_rows=max_rows) == list(own)
    assert values(source, "label", spans=day, max_rows=max_rows) == [str(row % 1000) for row in own]
    assert values(source, "late", spans=day, max_rows=max_rows) == [None] * len(own)
