"""Iceberg's metadata files, catalogs, field ids and delete files."""

import gzip
import json
import os
import shutil
import subprocess
import sys

import pyarrow as pa
import pytest
from pyiceberg.types import LongType, StringType

from driftmon.errors import ConfigError, DataError
from driftmon.operations.starter import draft
from driftmon.sources import Snapshot, open_source
from driftmon.sources.formats import open_table
from tests.sources import tables
from tests.sources.files import span, values, write
from tests.sources.tables import WRITTEN, iceberg_table, load


def newest(path):
    return max(path.glob("metadata/*.metadata.json"))


def edit_metadata(path, change):
    metadata = json.loads(newest(path).read_text())
    change(metadata)
    newest(path).write_text(json.dumps(metadata))


@pytest.fixture
def small(tmp_path):
    rows = pa.table({"x": pa.array([1, 2], pa.int32()), "s": [{"a": 5, "b": 6}] * 2})
    iceberg_table(tmp_path / "t", rows).append(rows)
    return tmp_path / "t"


def test_a_metadata_file_is_read_as_it_describes_the_table(small):
    earlier = newest(small)
    load(small).delete("x = 1")
    assert (values(open_source(small), "x"), values(open_source(earlier), "x")) == ([2], [1, 2])


def test_init_names_a_monitor_after_the_table_and_not_its_metadata_file(small):
    assert "\nname: t\n" in draft(str(newest(small))).text


def test_compressed_metadata(small):
    file = newest(small)
    file.with_name(file.name.replace(".metadata", ".gz.metadata")).write_bytes(gzip.compress(file.read_bytes()))
    file.unlink()
    assert values(open_source(small), "x") == [1, 2]


def test_a_folder_whose_current_state_is_in_doubt_is_refused(small):
    rival = shutil.copy(newest(small), small / "metadata/00001-rival.metadata.json")
    with pytest.raises(DataError, match=r"Only its catalog knows.*00001-rival"):
        open_source(small)
    rival.unlink()
    tables.catalog(small.parent).drop_table("sales.t")
    iceberg_table(small, pa.table({"y": [1]}))
    with pytest.raises(DataError, match="Only its catalog knows"):
        open_source(small)


def test_columns_are_found_by_id_and_not_by_name(small):
    table, first = load(small), load(small).current_snapshot().snapshot_id
    table.update_schema().delete_column("s.a").commit()
    table.update_schema().add_column(("s", "a"), LongType()).update_column("x", LongType()).commit()
    table.update_schema().rename_column("s.b", "c").commit()
    table.append(pa.table({"x": [2**40], "s": [{"c": 7, "a": 8}]}))

    source = open_source(small)
    assert {name: values(source, name) for name in source.fields} == {
        "x": [1, 2, 2**40],
        "s.c": [6, 6, 7],
        "s.a": [None, None, 8],
    }
    assert values(open_source(small, where={"x": 2}), "s.c") == [6]  # its bounds were written as four bytes
    assert list(open_source(open_table(small).at(Snapshot(first))).fields) == ["x", "s.a", "s.b"]


def test_a_column_that_is_dropped_and_added_again_does_not_get_its_old_values(tmp_path):
    rows = pa.table({"x": [1], "y": [2]})
    table = iceberg_table(tmp_path / "t", rows)
    table.append(rows)
    table.update_schema().delete_column("y").commit()
    table.update_schema().add_column("y", LongType()).commit()
    table.append(pa.table({"x": [3], "y": [4]}))
    assert values(open_source(tmp_path / "t"), "y") == [None, 4]


def test_older_rows_have_a_new_columns_default(tmp_path):
    path = tables.written("iceberg_vectors")(tmp_path / "t")
    field = {"id": 9, "name": "plan", "type": str(StringType()), "required": False, "initial-default": "free"}
    edit_metadata(path, lambda metadata: metadata["schemas"][-1]["fields"].append(field))
    source = open_source(path, where={"plan": "free"})
    assert values(source, "plan", max_rows=99) == ["free"] * len(tables.final_orders())


def test_imported_files_are_read_by_the_name_mapping(tmp_path):
    file = write(tmp_path / "elsewhere/0.parquet", {"old": [1, 2]})
    table = iceberg_table(tmp_path / "t", pa.table({"old": [1]}))
    table.add_files([str(file)])
    table.update_schema().rename_column("old", "new").commit()
    assert values(open_source(tmp_path / "t"), "new") == [1, 2]
    edit_metadata(tmp_path / "t", lambda metadata: metadata["properties"].clear())
    with pytest.raises(DataError, match="no name mapping"):
        open_source(tmp_path / "t")


def test_format_version_1_with_dates_as_numbers(tmp_path):
    rows = pa.table({"dt": [20240101, 20240102], "x": [1, 2]})
    table = iceberg_table(tmp_path / "t", rows, properties={"format-version": "1"})
    table.update_spec().add_identity("dt").commit()
    table.append(rows)
    next(tmp_path.glob("t/data/*20240101/*")).unlink()
    day = span("2024-01-02", "2024-01-03")
    assert values(open_source(tmp_path / "t", time_column="dt", time_format="%Y%m%d", spans=day), "x") == [2]


def test_equality_deletes_are_refused_by_name():
    with pytest.raises(DataError, match=r"it has equality deletes.*rewrite_data_files"):
        open_source(WRITTEN / "iceberg_equality")


def test_damaged_metadata_fails_the_run(small):
    next(small.glob("metadata/*-m0.avro")).write_bytes(b"Obj\x01")
    with pytest.raises(DataError, match="Its metadata is damaged"):
        open_source(small)
    newest(small).write_text("{")
    with pytest.raises(DataError, match="Its metadata is damaged"):
        open_source(small)


def test_a_table_without_a_snapshot(tmp_path):
    iceberg_table(tmp_path / "t", tables.orders())
    empty = open_table(tmp_path / "t")
    tables.append(tmp_path / "t", tables.orders())
    assert (
        open_source(empty).estimate(None)
        == open_source(open_table(tmp_path / "t").at(empty.snapshot)).estimate(None)
        == 0
    )


def test_a_table_in_a_catalog(tmp_path):
    path = tables.iceberg(tmp_path / "orders")
    shutil.copy(min(path.glob("metadata/*.json")), path / "metadata/00099-never-committed.metadata.json")
    env = os.environ | {"PYICEBERG_CATALOG__SHOP__URI": f"sqlite:///{tmp_path}/catalog.db", "HOME": str(tmp_path)}

    def compare(name):  # pyiceberg reads its configuration when it is imported
        command = [sys.executable, "-m", "driftmon", "compare", name, name, "--json"]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    result = json.loads(compare("iceberg://shop/sales.orders").stdout)
    assert result["rows"]["live"] == len(tables.final_orders())
    assert result["fingerprints"]["live_snapshot"] == str(load(path).current_snapshot().snapshot_id)
    assert "has no table 'sales.order'" in compare("iceberg://shop/sales.order").stderr


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("iceberg://unheard-of/sales.orders", "Describe the catalog 'unheard-of'"),
        ("iceberg://orders", "Write iceberg://"),
    ],
)
def test_a_name_that_no_catalog_can_have(uri, message):
    with pytest.raises(ConfigError, match=message):
        open_source(uri)
