"""What Spark, Databricks, Kafka Connect, DuckDB, Polars and fastparquet leave behind."""

import gc
import json
import shutil
import tempfile
from decimal import Decimal
from pathlib import Path

import duckdb
import fastparquet
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import driftmon
from driftmon.errors import DataError
from driftmon.sources import open_source
from tests.sources.files import check_of, span, values, write

WRITTEN = Path(__file__).parent / "written"
SPARK_VECTOR = pq.read_schema(next(WRITTEN.glob("spark_vectors/*.parquet"))).field("features").type


def test_spark_vectors_are_read_dense_or_sparse():
    source = open_source(WRITTEN / "spark_vectors")
    assert (list(source.fields), source.fields["features"].type) == (["features", "row"], "vector of 3")
    expected = [[1, 2, 3], [0, 5, 0], None, [0, 0, 0], None] + [[-1, 0, 7]] * 10  # the fifth has another length
    assert values(source, "features") == values(source, "features", max_rows=2) == expected
    assert values(source, "row") == list(range(15))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.lists(st.integers(-2, 2), min_size=4, max_size=4)), min_size=1))
def test_spark_vectors_give_back_their_matrix(rows):
    def stored(sparse, row):
        indices = np.flatnonzero(row).tolist()
        parts = {"type": 0, "size": 4, "indices": indices, "values": [row[index] for index in indices]}
        return parts if sparse else {"type": 1, "values": row}

    source = open_source({"v": pa.array([stored(*row) for row in rows], SPARK_VECTOR)})
    assert values(source, "v", max_rows=3) == [row for _, row in rows]


def test_malformed_and_very_wide_sparse_vectors():
    rows = [([0], [1.0]), ([2], [1.0]), ([0, 1], [1.0]), ([-1], [1.0]), ([1], [4.0])]
    narrow, wide = (
        pa.array([{"type": 0, "size": size, "indices": at, "values": held} for at, held in rows], SPARK_VECTOR)
        for size in (2, 2**18)
    )
    source = open_source({"narrow": narrow, "hashed": wide})
    assert values(source, "narrow") == [[1, 0], None, None, None, [0, 4]]
    assert source.fields["hashed"].skip == "262,144 dimensions are over the limit of 4,096"


def test_small_files_of_spark_vectors_are_read_together(tmp_path):
    for copy in range(6):
        shutil.copy(next(WRITTEN.glob("spark_vectors/*.parquet")), tmp_path / f"{copy}.parquet")
    assert values(open_source(tmp_path), "features") == values(open_source(WRITTEN / "spark_vectors"), "features") * 6


@pytest.fixture
def stream(tmp_path):
    """Four batches of ten rows, the first three in a compacted log, and the file of a batch that failed."""
    table = shutil.copytree(WRITTEN / "spark_stream", tmp_path / "stream")
    write(table / "date=2024-01-01/part-00000-failed.c000.snappy.parquet", {"x": [99]})
    return table


def test_a_stream_is_read_as_its_log_lists_it(stream, caplog):
    assert sorted(values(open_source(stream), "x")) == list(range(40))
    assert "does not list 1 files, such as part-00000-failed" in caplog.text
    for batch in "01":  # Spark deletes them once they are compacted
        (stream / "_spark_metadata" / batch).unlink()
    assert sorted(values(open_source(stream), "x")) == list(range(40))


@pytest.mark.parametrize("path", ["", "date=2024-01-01", "date=%Y-%m-%d", "*/*.parquet", "../*"])
def test_a_streams_log_holds_however_the_path_is_written(stream, path):
    day = span("2024-01-01", "2024-01-02")
    source = open_source(f"{stream}/{path}", time_column="date", spans=day)
    found = values(source, "x", spans=day)
    assert (len(found), max(found) < 40) == (20, True)


def test_a_damaged_stream_log_fails_the_run(stream):
    (stream / "_spark_metadata/3").write_text('v1\n{"path": "file:///tm')
    with pytest.raises(DataError, match="_spark_metadata/3 is damaged"):
        open_source(stream)


def databricks_write(folder, write_id, value, *, removed=None):
    """Databricks' writer is not public, so its markers are rebuilt here. Without `removed`, the write has failed."""
    name = f"part-00000-tid-{write_id}-5b1c-7-1-c000.snappy.parquet"
    write(folder / name, {"x": [value]})
    (folder / f"_started_{write_id}").touch()
    if removed is not None:
        (folder / f"_committed_{write_id}").write_text(json.dumps({"added": [name], "removed": removed}))
    return name


def test_databricks_markers_hide_failed_replaced_and_speculative_files(tmp_path):
    one, other = tmp_path / "date=2024-01-01", tmp_path / "date=2024-01-02"
    replaced = databricks_write(one, 1, 1, removed=[])
    databricks_write(one, 2, 2, removed=[replaced])
    write(one / "part-00000-tid-2-5b1c-8-1-c000.snappy.parquet", {"x": [3]})  # a second attempt at the same task
    databricks_write(one, 4, 4)
    write(one / "part-00000-tid-5-5b1c-7-1-c000.snappy.parquet", {"x": [5]})  # its markers were vacuumed
    write(one / "uploaded.parquet", {"x": [6]})
    databricks_write(other, 7, 7)
    (other / "_committed_7").touch()  # still being written
    assert values(open_source(tmp_path), "x") == [2, 5, 6]
    assert open_source(other).estimate(None) == 0
    (other / "_committed_7").write_text('{"added": ["par')
    with pytest.raises(DataError, match="_committed_7 is damaged"):
        open_source(tmp_path)


def test_kafka_connects_side_files_are_no_data(tmp_path):
    for suffix, value in ((".snappy.parquet", 1), (".keys.parquet", 2), (".headers.parquet", 3)):
        write(tmp_path / f"scores+0+0000000000{suffix}", {"x": [value]})
    assert values(open_source(tmp_path), "x") == [1]


def test_duckdb_intervals_are_durations(tmp_path):
    spelt = ["'1 month 2 days 3.5 seconds'", "null", "'90 minutes'"]
    rows = ", ".join(f"({text}::interval)" for text in spelt)
    relation = duckdb.sql(f"select wait, {{'inner': wait}} as s from (values {rows}) t(wait)")
    relation.write_parquet(str(tmp_path / "waits.parquet"))
    for source in map(open_source, (tmp_path / "waits.parquet", relation)):
        assert (source.fields["wait"].units, source.fields["wait"].skip) == ("seconds", None)
        assert values(source, "wait") == values(source, "s.inner", max_rows=1) == [32 * 86_400 + 3.5, None, 5400]
        assert values(source, "wait", "categorical") == ["2764803.5", None, "5400"]


def test_fastparquet_timedeltas_are_durations(tmp_path):
    for part, seconds in enumerate([[1.5, -5], [200_000, None, 0]]):
        fastparquet.write(tmp_path / f"{part}.parquet", pd.DataFrame({"wait": pd.to_timedelta(seconds, unit="s")}))
    source = open_source(tmp_path)
    assert (source.fields["wait"].skip, values(source, "wait")) == (None, [1.5, -5, 200_000, None, 0])


def test_decimal_epoch_times(tmp_path):
    seconds = [Decimal(1704067200 + 43_200 * half) + Decimal("0.5") for half in range(6)]
    for digits in (12, 30):  # DuckDB stores the one as an integer and the other as bytes
        frame = pa.table({"time": pa.array(seconds, pa.decimal128(digits, 1)), "x": range(6)})
        duckdb.from_arrow(frame).write_parquet(path := str(tmp_path / f"{digits}.parquet"))
        day = span("2024-01-02", "2024-01-03")
        assert values(open_source(path, time_column="time", time_format="epoch_s", spans=day), "x", spans=day) == [2, 3]


def test_polars_128_bit_integers_are_numbers_and_cost_no_other_column_its_type(tmp_path):
    signed, unsigned = [1, -2, None, -(2**100), 2**63], [1, 2**127, None, 2**64, 2**63]
    frame = pl.DataFrame(
        {
            "signed": pl.Series(signed, dtype=pl.Int128),
            "unsigned": pl.Series(unsigned, dtype=pl.UInt128),
            "wait": pl.Series([1500] * 5, dtype=pl.Duration("ms")),
            "city": pl.Series(["Oslo"] * 5, dtype=pl.Categorical),
        }
    )
    frame.with_columns(s=pl.struct("signed"), lists=pl.concat_list("signed")).write_parquet(tmp_path / "p.parquet")
    for source in map(open_source, (tmp_path, frame, frame.lazy())):
        assert (values(source, "signed", max_rows=2), values(source, "unsigned")) == (signed, unsigned)
        assert (values(source, "wait"), values(source, "city")) == ([1.5] * 5, ["Oslo"] * 5)
    assert values(open_source(tmp_path), "s.signed") == signed


@pytest.mark.parametrize("kind", [list, pd.Series, pd.Categorical])
def test_python_labels_of_mixed_types_are_labels(kind):
    column = kind(["free", 3, 2.5, None, True, 3.0, float("nan"), "3"])
    source = open_source({"plan": column} if kind is list else pd.DataFrame({"plan": column}))
    assert values(source, "plan") == ["free", "3", "2.5", None, "true", "3", None, "3"]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_lazy_frames_and_datasets_are_compared_with_their_filters(tmp_path, scratch):
    for model, shift in (("a", 3), ("b", 50)):
        write(tmp_path / f"scores/model={model}/0.parquet", {"x": np.arange(500) + shift})
    lazy = pl.scan_parquet(tmp_path / "scores").filter(pl.col("model") == "a")
    dataset = ds.dataset(tmp_path / "scores", partitioning="hive").filter(ds.field("model") == "a")
    for live in (lazy, dataset):
        result = driftmon.compare({"x": np.arange(500)}, live)
        assert (result.live_rows, check_of(result, "distribution", "x").distance) == (500, pytest.approx(3))
    gc.collect()
    assert not list(scratch.iterdir())


def test_a_query_is_run_once_so_that_its_columns_stay_in_step(scratch):
    shuffled = pl.LazyFrame({"x": range(100), "y": range(100)}).sort(pl.col("x").shuffle())
    source = open_source(shuffled)
    gc.collect()
    assert values(source, "x") == values(source, "y") != list(range(100))


def test_a_query_that_fails_is_a_data_error(scratch):
    with pytest.raises(DataError, match=r"Cannot read this LazyFrame: .*nope"):
        open_source(pl.LazyFrame({"x": [1]}).select("nope"))
