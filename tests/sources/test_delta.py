"""Delta's log, checkpoints, deletion vectors and schema changes."""

import json
import shutil
import string
from base64 import b85encode
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyroaring import BitMap64

from driftmon.errors import ConfigError, DataError
from driftmon.sources import Snapshot, open_source
from driftmon.sources.formats import open_table
from tests.sources import tables
from tests.sources.files import span, values
from tests.sources.tables import WRITTEN

BASE85 = string.digits + string.ascii_uppercase + string.ascii_lowercase + "!#$%&()*+-;<=>?@^_`{|}~"


def actions(path, version, kind):
    lines = (path / f"_delta_log/{version:020}.json").read_text().splitlines()
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def commit(path, *new):
    """Write a commit by hand, for what no writer here can do."""
    version = max(int(file.stem) for file in path.glob("_delta_log/" + "[0-9]" * 20 + ".json")) + 1
    (path / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, new)))


def change_fields(path, change):
    (metadata,) = actions(path, 0, "metaData")
    schema = json.loads(metadata["schemaString"])
    change(schema["fields"])
    commit(path, {"metaData": metadata | {"schemaString": json.dumps(schema)}})


@pytest.mark.parametrize("name", ["delta_vectors", "delta_mapped"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_version_has_the_rows_that_deltalake_scans(name, version):
    expected = pa.table(DeltaTable(WRITTEN / name, version=version).scan(["id"]))["id"].to_pylist()
    assert sorted(values(open_source(open_table(WRITTEN / name).at(Snapshot(version))), "id")) == sorted(expected)


def test_an_inline_deletion_vector_across_row_groups(tmp_path):
    deleted = [0, 3, 4, 5, 6, 7, 11, 18, 29]  # with all of the second row group
    rows = pa.table({"x": range(30), "text": pa.array(map(str, range(30)), pa.string_view())})
    rows = rows.append_column("s", pa.StructArray.from_arrays([rows["text"].chunk(0)], ["inner"]))
    write_deltalake(tmp_path, rows, configuration={"delta.enableDeletionVectors": "true"})
    with pq.ParquetWriter(next(tmp_path.glob("*.parquet")), rows.schema) as writer:  # so that the text is read as views
        for start in range(0, 30, 4):
            writer.write_table(pa.Table.from_pylist(rows[start : start + 4].to_pylist(), rows.schema))
    bitmap = (1681511377).to_bytes(4, "little") + BitMap64(deleted).serialize()
    alphabet = string.digits + string.ascii_letters + ".-:+=^!/*?&<>()[]{}@%$#"
    text = b85encode(bitmap, pad=True).decode().translate(str.maketrans(BASE85, alphabet))
    vector = {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": len(bitmap), "cardinality": len(deleted)}
    (add,) = actions(tmp_path, 0, "add")
    add["size"] = (tmp_path / add["path"]).stat().st_size
    commit(tmp_path, {"remove": {"path": add["path"], "dataChange": True}}, {"add": add | {"deletionVector": vector}})

    kept = [row for row in range(30) if row not in deleted]
    assert sorted(pa.table(DeltaTable(tmp_path).scan())["x"].to_pylist()) == kept
    source = open_source(tmp_path)
    assert (values(source, "x", max_rows=2), values(source, "text")) == (kept, list(map(str, kept)))
    assert values(source, "s.inner") == list(map(str, kept))
    assert [row for part in range(3) for row in values(source, "x", shard=(part, 3))] == kept


def test_a_damaged_deletion_vector_fails_the_run(tmp_path):
    path = tables.written("delta_mapped")(tmp_path / "t")
    for file in path.glob("*/deletion_vector_*"):
        data = bytearray(file.read_bytes())
        data[-9] ^= 1
        file.write_bytes(data)
    with pytest.raises(DataError, match="wrong checksum"):
        open_source(path)


def test_renamed_and_dropped_columns_follow_the_mapping(tmp_path):
    rows = pa.table({"a": [1], "b": [2], "s": [{"inner": 3, "user": 4}]})
    write_deltalake(tmp_path, rows, configuration={"delta.columnMapping.mode": "name"})

    def change(fields):
        del fields[0]
        fields[0]["name"] = "a"
        fields[1]["type"]["fields"][1]["name"] = "user_id"

    change_fields(tmp_path, change)
    source = open_source(tmp_path)
    assert {name: values(source, name) for name in source.fields} == {"a": [2], "s.inner": [3], "s.user_id": [4]}
    assert source.fields["s.user_id"].skip == "an identifier"


def test_a_column_that_was_added_is_missing_in_older_rows(tmp_path):
    write_deltalake(tmp_path, pa.table({"a": [1]}))
    write_deltalake(tmp_path, pa.table({"a": [2], "b": [3]}), mode="append", schema_mode="merge")
    assert values(open_source(tmp_path), "b") == [None, 3]


@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_spark_vector_in_a_table(tmp_path, checkpoint):
    file = next(WRITTEN.glob("spark_vectors/*.parquet"))
    write_deltalake(tmp_path, pa.table({"row": [0.0]})[:0])
    (metadata,) = actions(tmp_path, 0, "metaData")
    spark_schema = pq.read_metadata(file).metadata[b"org.apache.spark.sql.parquet.row.metadata"].decode()
    shutil.copy(file, tmp_path / "a.parquet")
    added = {"path": "a.parquet", "partitionValues": {}, "size": file.stat().st_size, "modificationTime": 0}
    commit(tmp_path, {"add": added | {"dataChange": True}})
    if checkpoint:
        DeltaTable(tmp_path).create_checkpoint()
        rows = pq.read_table(written := next(tmp_path.glob("_delta_log/*.checkpoint.parquet")))
        changed = [
            row | {"metaData": row["metaData"] and row["metaData"] | {"schemaString": spark_schema}}
            for row in rows.to_pylist()
        ]
        pq.write_table(pa.Table.from_pylist(changed, rows.schema), written)
    else:
        commit(tmp_path, {"metaData": metadata | {"schemaString": spark_schema}})
    assert values(open_source(tmp_path), "features")[:2] == [[1, 2, 3], [0, 5, 0]]


def test_times_just_above_a_maximum_that_was_cut_to_milliseconds_are_found(tmp_path):
    midnight = np.datetime64("2024-01-02", "us")
    write_deltalake(
        tmp_path, pa.table({"time": midnight + np.array([-5, 700], "m8[us]"), "x": [1, 2]})
    )  # as timestamp_ntz
    day = span("2024-01-02T00:00:00.000500", "2024-01-03", "Asia/Tokyo")
    source = open_source(tmp_path, time_column="time", timezone="Asia/Tokyo", spans=day)
    assert values(source, "x", spans=day) == [2]


def test_a_cleaned_log_starts_at_its_checkpoint(tmp_path):
    path = tables.delta(tmp_path)
    DeltaTable(path, version=3).create_checkpoint()
    for version in range(3):
        (path / f"_delta_log/{version:020}.json").unlink()
    (path / f"_delta_log/{4:020}.checkpoint.0000000001.0000000002.parquet").write_text("half of a checkpoint")
    assert open_source(path).estimate(None) == len(tables.final_orders())
    with pytest.raises(ConfigError, match=r"no version 2\. Name one from 3 to 4"):
        open_table(path).at(Snapshot(2))


def test_a_time_is_judged_by_the_commits_and_not_by_their_files_ages(tmp_path):
    path = shutil.copytree(WRITTEN / "delta_vectors", tmp_path / "t", copy_function=shutil.copy)
    (stated,) = actions(path, 2, "commitInfo")
    assert open_table(path).at(datetime.fromtimestamp(stated["timestamp"] / 1000 + 1e-4, UTC)).snapshot.version == 2


@pytest.mark.parametrize(("text", "message"), [(None, "lacks commit 2"), ('{"add": {"pa', "Its metadata is damaged")])
def test_a_damaged_log_fails_the_run(tmp_path, text, message):
    path = tables.written("delta_vectors")(tmp_path / "t")
    file = path / f"_delta_log/{2:020}.json"
    file.write_text(text) if text else file.unlink()
    with pytest.raises(DataError, match=message):
        open_source(path)


@pytest.mark.parametrize("feature", ["catalogManaged", "rowsInSpace"])
def test_an_unknown_reader_feature_is_refused_by_name(tmp_path, feature):
    write_deltalake(tmp_path, pa.table({"a": [1]}))
    features = {"readerFeatures": [feature], "writerFeatures": [feature, "inCommitTimestamp"]}
    commit(tmp_path, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    with pytest.raises(DataError, match=feature):
        open_source(tmp_path)


def test_a_shallow_clone_reads_the_other_tables_files(tmp_path):
    original, clone = tmp_path / "an original", tmp_path / "clone"
    write_deltalake(original, pa.table({"a": [1, 2]}))
    write_deltalake(clone, pa.table({"a": [3]}))
    commit(clone, *({"add": add | {"path": (original / add["path"]).as_uri()}} for add in actions(original, 0, "add")))
    assert sorted(values(open_source(clone), "a")) == [1, 2, 3]


def test_a_table_without_rows(tmp_path):
    DeltaTable.create(tmp_path, tables.orders().schema, partition_by=["date"])
    assert open_source(tmp_path, time_column="time").estimate(None) == 0
