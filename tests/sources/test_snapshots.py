"""What holds for Delta and Iceberg alike: the same result as Parquet, one snapshot a run, and pinned references."""

import json
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.transforms import DayTransform
from scipy.stats import wasserstein_distance

import driftmon
from driftmon.alerting.results import judge
from driftmon.alerting.state import State
from driftmon.columns import Vectors
from driftmon.config import as_monitor
from driftmon.errors import ConfigError, DataError
from driftmon.operations.checking import window_at
from driftmon.operations.fitting import fit
from driftmon.operations.shards import measure_shards, plan_shards, summarise_shard
from driftmon.operations.starter import draft
from driftmon.outputs import history
from driftmon.pipeline import backtest
from driftmon.sources import Snapshot, open_source, parquet
from driftmon.sources.formats import open_table
from driftmon.summaries.hashing import RowHasher, merge_sketches
from tests.sources import tables
from tests.sources.files import check_of, span, values, write
from tests.sources.tables import KINDS, append, final_orders, load, orders, orders_monitor, verdict

AT = "2024-01-05"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return tables.plain(tmp_path_factory.mktemp("plain") / "orders")


@pytest.fixture(scope="module", params=KINDS)
def any_table(request, tmp_path_factory):
    return KINDS[request.param](tmp_path_factory.mktemp("a table") / "orders")


@pytest.fixture(params=["delta", "iceberg"])
def table(request, tmp_path):
    """A table that a test may change."""
    return KINDS[request.param](tmp_path / "orders")


@pytest.fixture
def opened(monkeypatch):
    """The paths of the data files that are opened."""
    paths, original = set(), parquet.ParquetFile._open_file
    monkeypatch.setattr(parquet.ParquetFile, "_open_file", lambda file: paths.add(file._entry.path) or original(file))
    return paths


def current(path):
    return DeltaTable(path).version() if (path / "_delta_log").exists() else load(path).current_snapshot().snapshot_id


@pytest.mark.parametrize("max_rows", [37, 10**6])
def test_the_rows_are_those_left_by_the_deletes_and_the_update(any_table, max_rows):
    source, names = open_source(any_table), ["id", "amount", "city"]
    found = zip(*(values(source, name, max_rows=max_rows) for name in names), strict=True)
    assert sorted(found) == [tuple(row.values()) for row in final_orders().select(names).to_pylist()]
    assert source.estimate(None) == len(final_orders())


@pytest.mark.parametrize("time_column", ["time", "date"])
def test_the_result_is_that_of_plain_parquet(any_table, plain, time_column):
    ours, theirs = (driftmon.check(orders_monitor(path, time_column=time_column), AT) for path in (any_table, plain))
    ids, amounts = (final_orders()[name].to_numpy() for name in ("id", "amount"))
    expected = wasserstein_distance(amounts[ids < 600], amounts[ids >= 600])
    assert check_of(ours, "distribution", "amount").distance == pytest.approx(expected)
    assert verdict(ours) == verdict(theirs)


def test_where_init_fit_and_backtest_work_as_on_parquet(any_table, plain, tmp_path):
    def outcomes(path):
        where = {"city": ["York", "San José"]}
        config = orders_monitor(path, {"where": where, "end": "2024-01-03"}, live={"path": str(path), "where": where})
        fit(monitor := as_monitor(config), str(tmp_path / "stored.parquet"))
        stored = driftmon.check(config | {"reference": {"stored": str(tmp_path / "stored.parquet")}}, AT)
        past = backtest(monitor, [window_at(monitor, end) for end in ("2024-01-04", AT)])
        return draft(str(path)).last_end, stored.status, [*map(verdict, past)]

    assert outcomes(any_table) == outcomes(plain)


def test_a_commit_in_mid_run_changes_nothing(table, tmp_path):
    monitor, folder = as_monitor(orders_monitor(table)), str(tmp_path / "shards")
    window, planned = window_at(monitor, AT), str(current(table))
    alone = driftmon.check(monitor, AT)

    assert plan_shards(monitor, window, 2, folder) == 2
    summarise_shard(monitor, window, 0, folder)
    append(table, orders(range(500, 700)))
    if not (table / "_delta_log").exists():  # this makes no snapshot
        load(table).update_schema().rename_column("amount", "total").commit()
    summarise_shard(monitor, window, 1, folder)
    sharded = judge(State(), measure_shards(monitor, window, folder))[0]

    assert (sharded.live_rows, sharded.status) == (alone.live_rows, alone.status)
    assert check_of(sharded, "distribution", "amount").distance == pytest.approx(
        check_of(alone, "distribution", "amount").distance
    )
    assert sharded.fingerprints == alone.fingerprints
    assert alone.fingerprints["live_snapshot"] == alone.fingerprints["reference_snapshot"] == planned
    assert driftmon.check(monitor, AT).live_rows == alone.live_rows + 100


def test_a_backtest_keeps_its_snapshot_across_references(table):
    references = [{"path": str(table), "rolling": "1d"}, {"path": str(table), "rolling": "2d", "from": "2024-01-04"}]
    monitor = as_monitor(orders_monitor(table) | {"reference": references})
    results = backtest(monitor, [window_at(monitor, end) for end in ("2024-01-04", AT)])
    first = next(results)
    append(table, orders(range(600, 700)))
    assert next(results).fingerprints["live_snapshot"] == first.fingerprints["live_snapshot"]


def test_a_reference_is_pinned_to_a_version_or_a_time(table):
    version, before = current(table), driftmon.check(orders_monitor(table), AT)
    moment = datetime.now(UTC) + timedelta(milliseconds=1)
    time.sleep(0.01)
    append(table, orders(range(100)))

    for pin in ({"version": version}, {"as_of": moment}):
        pinned = driftmon.check(orders_monitor(table, pin), AT)
        assert verdict(pinned) == verdict(before)
        assert [pinned.fingerprints[f"{side}_snapshot"] for side in ("reference", "live")] == [
            str(version),
            str(current(table)),
        ]
    assert driftmon.check(orders_monitor(table), AT).reference_rows == before.reference_rows + 100


@pytest.mark.parametrize(
    ("pin", "message"),
    [
        ({"as_of": "2020-01-01"}, "as old as 2020-01-01.*oldest"),
        ({"as_of": "2400-01-01"}, "Name a past time"),
        ({"version": 77}, "has no (version|snapshot) 77"),
        ({"version": 1, "as_of": "2020-01-01"}, "not both"),
        ({"version": 1, "rolling": "2d"}, "needs the newest rows"),
    ],
)
def test_a_pin_that_names_no_snapshot_is_an_error(pin, message):
    for name in ("delta_vectors", "iceberg_positions"):
        with pytest.raises(ConfigError, match=message):
            driftmon.check(orders_monitor(tables.WRITTEN / name, pin), AT)


def test_plain_parquet_cannot_be_pinned(plain):
    with pytest.raises(ConfigError, match="is no Delta or Iceberg table"):
        driftmon.check(orders_monitor(plain, {"version": 0}), AT)


def test_lookback_rescores_only_the_window_that_changed(table, tmp_path, caplog):
    config = orders_monitor(table, {"end": "2024-01-02"}, history=str(tmp_path / "history"), lookback=2)
    before = [driftmon.check(config, end).live_rows for end in ("2024-01-03", "2024-01-04", AT)]
    (DeltaTable(table) if (table / "_delta_log").exists() else load(table)).delete("id = 401")

    with caplog.at_level("INFO", "driftmon"):
        driftmon.check(config, AT)

    stored = [entry.read().live_rows for entry in history.entries(history.folder(as_monitor(config)))]
    assert (stored, caplog.text.count("Rescored")) == ([before[0], before[1] - 1, before[2]], 1)


@pytest.mark.parametrize("name", ["delta_vectors", "iceberg_positions", "iceberg_vectors"])
def test_a_windows_fingerprint_changes_when_only_its_deletes_do(name):

    whole, day = open_table(tables.WRITTEN / name), span("2024-01-01", "2024-01-02")
    versions = [1, 2] if "delta" in name else [own.snapshot_id for own in whole._metadata.snapshot_log[:2]]
    before, after = (open_source(whole.at(Snapshot(version)), time_column="time", spans=day) for version in versions)
    assert before.files == after.files
    assert (len(values(before, "id", spans=day)), len(values(after, "id", spans=day))) == (200, 171)
    assert before.fingerprint(day) != after.fingerprint(day)


@pytest.mark.parametrize("layout", ["delta by date", "delta by statistics", "iceberg by day", "iceberg by statistics"])
def test_a_day_opens_only_that_days_files(tmp_path, layout, opened):
    path, days = tmp_path / "orders", [orders(range(200 * day, 200 * day + 200)) for day in range(6)]
    if layout == "iceberg by day":  # without statistics, so that only the transform can tell
        made = tables.iceberg_table(path, days[0], properties={"write.metadata.metrics.default": "none"})
        made.update_spec().add_field("time", DayTransform()).commit()
    elif layout.startswith("iceberg"):
        tables.iceberg_table(path, days[0])
    else:
        write_deltalake(path, days[0][:0], partition_by=["date"] if layout.endswith("date") else None)
    for rows in days:
        append(path, rows)
    if layout == "iceberg by day":  # nor may it read the other days' manifests
        for manifest in load(path).current_snapshot().manifests(load(path).io)[:2]:
            load(path).io.delete(manifest.manifest_path)

    day = span("2024-01-03", "2024-01-04")
    for name in ["time", *["date"] * (layout != "iceberg by day")]:
        assert values(open_source(path, time_column=name, spans=day), "id", spans=day) == list(range(400, 600))
    assert len(opened) == 1


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_partition_values_come_out_right(tmp_path, kind):
    path = tmp_path / "orders"
    shops = ["a b", "50%/x=y", "José", None]
    rows = pa.table({"shop": shops, "open": [True, False] * 2, "floor": [-1, 2, 2, 7], "x": [0.0, 1, 2, 3]})
    if kind == "delta":
        write_deltalake(path, rows, partition_by=["shop", "open", "floor"])
    else:
        with tables.iceberg_table(path, rows).update_spec() as spec:
            spec.add_identity("shop").add_identity("open").add_identity("floor")
        append(path, rows)
    path = path.rename(tmp_path / "moved 100% [x]?")

    source = open_source(path)
    found = zip(*(values(source, name, "categorical") for name in ("x", "shop", "open", "floor")), strict=True)
    assert sorted(found) == list(zip("0123", shops, ["true", "false"] * 2, ["-1", "2", "2", "7"], strict=True))
    for where, kept in [({"shop": shops[1]}, [1]), ({"shop": None}, [3]), ({"open": True, "floor": 2}, [2])]:
        assert values(open_source(path, where=where), "x") == kept


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_a_partition_of_timestamps(tmp_path, kind):
    path, rows = tmp_path / "orders", orders([199, 200]).select(["id", "time"])
    if kind == "delta":
        write_deltalake(path, rows, partition_by=["time"])
    else:
        tables.iceberg_table(path, rows).update_spec().add_identity("time").commit()
        append(path, rows)
    day = span("2024-01-02", "2024-01-03")
    assert values(open_source(path, time_column="time", spans=day), "id", spans=day) == [200]
    assert values(open_source(path, where={"time": "2024-01-02T01:00+01:00"}), "id") == [200]


def test_a_parquet_file_named_metadata_is_no_table(tmp_path):
    write(tmp_path / "metadata", {"x": [1]})
    assert values(open_source(tmp_path), "x") == [1]


def test_rows_without_a_time_are_counted_as_lost(table):
    append(table, orders(range(600, 650)).set_column(2, "time", pa.nulls(50, pa.timestamp("us", "UTC"))))
    assert [lost.rows for lost in open_source(table, time_column="time").left_out(None)] == [50]


def test_a_vacuumed_file_is_explained(table):
    for file in table.glob("**/*.parquet"):
        file.unlink()
    with pytest.raises(DataError, match=r"which is gone\. A vacuum"):
        open_source(table)


@pytest.mark.parametrize("inside", ["date=2024-01-01", "date=%Y-%m-%d", "*/*.parquet", "../delta_v*"])
def test_a_path_into_a_table_is_refused(inside):
    with pytest.raises(DataError, match=r"delta_vectors is a Delta table.* Make that folder the whole path"):
        open_source(str(tables.WRITTEN / "delta_vectors" / inside))


def test_the_extras_are_imported_only_for_their_tables_and_named_when_missing(plain):
    script = f"""
import json, sys, driftmon
driftmon.compare(*[{str(plain)!r}] * 2)
found = [name for name in ("deltalake", "pyiceberg", "pyroaring", "polars") if name in sys.modules]
sys.modules.update(deltalake=None, pyiceberg=None)
for name in ("delta_vectors", "iceberg_vectors"):
    try:
        driftmon.compare(*[{str(tables.WRITTEN)!r} + "/" + name] * 2)
    except driftmon.ConfigError as error:
        found.append(str(error).split("`")[1])
print(json.dumps(found))
"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", script])) == ["delta", "iceberg"]


def test_a_retry_gives_the_same_digits_on_a_table_larger_than_the_sample(tmp_path):
    random = np.random.default_rng(0)
    rows = {"part": np.arange(60_000) % 12, "x": random.normal(size=60_000), "y": random.normal(size=60_000)}
    write_deltalake(tmp_path, pa.table(rows), partition_by=["part"])
    reference = {name: random.normal(size=5000) for name in "xy"}
    first = driftmon.compare(reference, tmp_path, memory_budget_mb=1).to_dict()
    DeltaTable(tmp_path).create_checkpoint()  # which lists the files in another order
    assert driftmon.compare(reference, tmp_path, memory_budget_mb=1).to_dict() == first


def test_a_compaction_changes_no_stored_verdict_but_one_changed_value_is_noticed(tmp_path):
    random, path, rows = np.random.default_rng(0), tmp_path / "t", 9000
    columns = {
        "date": np.datetime64("2024-01-01") + (np.arange(rows) % 5).astype("m8[D]"),
        "shop_id": np.arange(rows) // 5 % 2,
    }
    whole = pa.table(columns | {"id": range(rows)} | {name: random.normal(size=rows) for name in "xy"})
    for half in (whole[:4500], whole[4500:]):
        write_deltalake(path, half, partition_by=["date"], mode="append")
    settings = {"history": str(tmp_path / "history"), "lookback": 1, "joint": {"all": {"sample": 300}}}
    config = orders_monitor(path, time_column="date", segment_by="shop_id", **settings)

    def fourth_day():
        driftmon.check(config, "2024-01-06")
        return history.entries(history.folder(as_monitor(config)))[0].read()

    driftmon.check(config, AT)
    before = fourth_day()
    DeltaTable(path).optimize.z_order(["x"])
    after = fourth_day()
    assert (verdict(after), after.fingerprints["live_snapshot"]) == (verdict(before), "2")
    DeltaTable(path).update({"shop_id": "1"}, predicate="id = 3")  # a segment, which is no feature
    assert verdict(fourth_day()) != verdict(before)


def test_the_checksum_of_rows_ignores_their_order_and_sees_every_dimension():
    def checksum(values, cuts=()):
        parts = []
        for rows in np.split(values, cuts):
            (hasher := RowHasher(len(rows), None)).add("v", Vectors(rows))
            parts.append(hasher.sketches({0: slice(None)})[0])
        return merge_sketches(parts).checksum

    one_hot = np.eye(40)[np.arange(100) % 30]
    assert (
        checksum(one_hot)
        == checksum(one_hot[::-1].copy(), [7, 50])
        != checksum(np.vstack([one_hot[:-1], np.eye(40)[35]]))
    )
