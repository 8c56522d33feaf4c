"""From an incident's id to its rows, and slices that are the same however the windows were checked."""

import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import driftmon
from driftmon.config import load_monitor
from driftmon.operations.shards import measure_shards, plan_shards, summarise_shard
from driftmon.outputs import history
from driftmon.windows import Window
from tests.cli.running import run
from tests.orders import config, date, during, orders, replay, write

INCIDENT = "20240423T000000Z-1"


def hit(table):
    return (table.channel == "shop") & (table["at"] >= f"{date(22)} 13:00")


def cents(day, table):
    table = table.assign(order_id=[f"secret-{day}-{row}" for row in range(len(table))])
    return table.assign(price=table.price.mask(hit(table) & (day < 24), table.price * 100))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("shop"), 25, cents)
    file = config(folder, history="history")
    for day in range(21, 25):
        driftmon.check(file, at=date(day + 1))
    return file


def planted(*days):
    table = pd.concat([cents(day, orders(day)).assign(day=date(day)) for day in days])
    return table[hit(table)].reset_index(drop=True)


def test_the_rows_are_those_planted_with_all_their_columns(shop, tmp_path):
    said = run("rows", shop, INCIDENT, "--out", tmp_path / "rows.parquet").err
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "rows.parquet"), planted(22, 23), check_dtype=False)
    assert f"Wrote {len(planted(22, 23))} rows from 2 windows" in said
    run("rows", shop, INCIDENT, "--out", tmp_path / "rows.parquet", "--at", date(24))
    assert list(pd.read_parquet(tmp_path / "rows.parquet").order_id) == list(planted(23).order_id)


def test_without_a_history_the_window_is_checked_again(shop, tmp_path):
    run("rows", config(shop.parent, "bare.yml"), INCIDENT, "--out", tmp_path / "rows.parquet")
    assert list(pd.read_parquet(tmp_path / "rows.parquet").order_id) == list(planted(22).order_id)


def test_the_history_holds_no_row(shop):
    files = list((shop.parent / "history").rglob("*.gz"))
    stored = b"".join(gzip.decompress(file.read_bytes()) for file in files)
    assert b'"conditions"' in stored
    assert b'"samples"' not in stored
    assert b"secret" not in stored


@pytest.mark.parametrize("order", [[24, 23, 22, 21], [23, 21, 24, 22]])
def test_any_order_of_checks_locates_as_the_backtest_does(shop, tmp_path, order):
    file = config(shop.parent, "other.yml", history=str(tmp_path))
    for day in order:
        driftmon.check(file, at=date(day + 1))
    stored = [entry.read().incidents for entry in history.entries(history.folder(load_monitor(file)))]
    assert stored == [result.incidents for result in replay(file, 25).values()]
    assert stored[2][0].onset == stored[1][0].onset is not None


def test_a_fault_that_only_earlier_windows_reveal_is_located_when_they_come(tmp_path):
    def change(day, table):  # the reference's gaps come and go, and then none comes for weeks
        gaps = (table.index % 4 == 0) & (day % 2 == 0) if day < 21 else (table.channel == "shop") & (day == 80)
        return table.assign(wait=table.wait.mask(gaps))

    write(tmp_path, 81, change)
    file = config(tmp_path, history="history", features=["wait", "channel"], joint={})
    assert not driftmon.check(file, at=date(81)).incidents
    for day in range(21, 80):
        driftmon.check(file, at=date(day + 1))
    (incident,) = history.recent(load_monitor(file), None, 1)[0].incidents
    assert incident.slice["where"] == {"channel": ["shop"]}


def test_shards_locate_as_one_process_does(shop, tmp_path):
    from driftmon.alerting.state import State
    from driftmon.pipeline import judge_and_locate

    monitor, whole = load_monitor(shop), replay(shop, 23, 22)[22]
    window = Window(whole.start, whole.end)
    for index in range(plan_shards(monitor, window, 3, str(tmp_path))):
        summarise_shard(monitor, window, index, str(tmp_path))
    sharded = judge_and_locate(State(), measure_shards(monitor, window, str(tmp_path)))[0]
    assert sharded.incidents == whole.incidents
    assert whole.incidents[0].onset


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["price"], "is no incident's id"),
        (["20241399T000000Z-1"], "does not begin with a time"),
        (["20240423T000000Z-7"], f"That window has: {INCIDENT} (price is about 100 times"),
        ([INCIDENT, "--at", date(25)], "has no window in which"),
    ],
)
def test_a_wrong_id_says_what_to_do(shop, tmp_path, arguments, said):
    assert said in run("rows", shop, *arguments, "--out", tmp_path / "rows.parquet", status=2).err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("out", ["data/rows.parquet", f"data/day={date(22)}/0.parquet"])
def test_the_data_is_never_written_to(shop, out):
    assert "lies in the monitor's own data" in run("rows", shop, INCIDENT, "--out", shop.parent / out, status=2).err


def test_scattered_gaps_give_the_empty_rows_and_types_are_kept(tmp_path):
    write(tmp_path, 21)
    rows = orders(21).assign(wait=lambda own: own.wait.mask(own.index % 4 == 0))
    (folder := tmp_path / f"data/day={date(21)}").mkdir()
    extra = {
        "paid": pa.array([Decimal("1.10")] * 400),
        "tags": pa.array([["a", "b"]] * 400),
        "home": pa.array([{"town": "Ulm"}] * 400),
        "coupon": pa.array([7] * 400),
    }
    first, second = (pa.Table.from_pandas(half, preserve_index=False) for half in (rows[:400], rows[400:]))
    pq.write_table(
        pa.table(dict(zip(first.column_names, first.columns, strict=True)) | extra), folder / "0.parquet", 150
    )
    pq.write_table(second.append_column("coupon", pa.array(["X"] * 400).dictionary_encode()), folder / "1.parquet")
    run("rows", config(tmp_path), "20240422T000000Z-1", "--out", tmp_path / "rows.parquet")
    written = pq.read_table(tmp_path / "rows.parquet").to_pydict()
    assert written["price"] == list(rows.price[::4])
    assert written["coupon"] == ["7"] * 100 + ["X"] * 100
    for name, value in {"paid": Decimal("1.10"), "tags": ["a", "b"], "home.town": "Ulm"}.items():
        assert written[name] == [value] * 100 + [None] * 100


def test_changed_files_are_pointed_out(tmp_path):
    write(tmp_path, 22, during([21], lambda table: table.assign(price=np.nan)))
    driftmon.check(file := config(tmp_path, history="history"), at=date(22))
    write(tmp_path, [21])
    said = run("rows", file, "20240422T000000Z-1", "--out", tmp_path / "rows.parquet").err
    assert "have changed since it was checked" in said
    assert "Wrote 0 rows" in said


@pytest.mark.parametrize("settings", [{}, {"history": "history"}])
def test_a_monitor_without_times_gives_the_rows_of_its_live_table(tmp_path, settings):
    orders(0, 3000).to_parquet(tmp_path / "train.parquet")
    live = orders(1, 3000)
    live.assign(wait=live.wait.mask(live.channel == "shop", -1)).to_parquet(tmp_path / "today.parquet")
    file = config(tmp_path, reference="train.parquet", live="today.parquet", time_column=None, **settings)
    run("rows", file, driftmon.check(file).incidents[0].id, "--out", tmp_path / "rows.parquet")
    assert list(pd.read_parquet(tmp_path / "rows.parquet").price) == list(live.price[live.channel == "shop"])


def test_gaps_that_break_a_rule_between_columns_give_the_empty_rows(tmp_path):
    def change(day, table):
        together = np.random.default_rng(day).random(len(table)) < [0.02, 0.3, 0.05, 0.35][day % 4]
        alone = (day == 22) & (table.index % 5 == 0)
        return table.assign(left=table.price.mask(together | alone), landed=table.price.mask(together))

    write(tmp_path, 23, change)
    run("rows", config(tmp_path), INCIDENT, "--out", tmp_path / "rows.parquet")
    found = pd.read_parquet(tmp_path / "rows.parquet")
    assert (len(found), found.left.count()) == (change(22, orders(22)).left.isna().sum(), 0)
