"""A history gives the same incidents however its windows came, survives a kill, and remembers what was accepted."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import driftmon
from driftmon import storage
from driftmon.config import load_monitor
from driftmon.operations import ledger
from driftmon.outputs import history
from tests.cli.running import run
from tests.monitors import values
from tests.orders import config, date, during, orders, replay, told, write

DAYS = range(21, 30)


def eventful(day, table):
    table = table.assign(weight=table.weight + 3 * (day > 24))
    return table.assign(price=np.nan) if day in (22, 23, 27, 28, 29) else table


def check(file, day):
    return driftmon.check(file, at=date(day + 1))


def stored(file):
    return [entry.read().to_dict(plots=False) for entry in history.entries(history.folder(load_monitor(file)))]


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("shop"), DAYS.stop, eventful)
    results = replay(config(folder), DAYS.stop)
    assert len({own.id for result in results.values() for own in result.incidents}) == 3
    return folder, [result.to_dict()["incidents"] for result in results.values()]


@pytest.mark.parametrize("order", [DAYS, DAYS[::-1], [25, 29, 21, 27, 22, 28, 22, 24, 26, 23]])
def test_any_order_of_checks_ends_as_the_backtest_does(year, tmp_path, order):
    file = config(year[0], history=str(tmp_path))
    for day in order:
        check(file, day)
    assert [result["incidents"] for result in stored(file)] == year[1]


def test_so_does_a_backfill_whose_runs_overlap(year, tmp_path):
    file = config(year[0], history=str(tmp_path))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda day: check(file, day), DAYS[::-1]))
    assert [result["incidents"] for result in stored(file)] == year[1]


def test_a_check_reads_no_earlier_window_again(year, tmp_path):
    shutil.copytree(year[0] / "data", tmp_path / "data")
    file = config(tmp_path, history="history")
    for day in [*DAYS[1:], DAYS[0]]:
        check(file, day)
        shutil.rmtree(tmp_path / f"data/day={date(day)}")
    assert [result["incidents"] for result in stored(file)] == year[1]


class KilledError(BaseException):
    pass


@pytest.mark.parametrize("writes", range(6))
def test_a_kill_at_any_write_loses_no_open_incident(year, tmp_path, monkeypatch, writes):
    file = config(year[0], history=str(tmp_path))
    for day in (26, 27):
        check(file, day)
    left = iter(range(writes))

    def dying(real):
        def act(*arguments):
            if next(left, None) is None:
                raise KilledError
            real(*arguments)

        return act

    with monkeypatch.context() as patch:
        for name in ("write_bytes", "delete"):
            patch.setattr(storage, name, dying(getattr(storage, name)))
        with pytest.raises(KilledError):
            [check(file, day) for day in (28, 25)]
    (fault,) = (own for own in check(file, 29).incidents if own.kind == "broken")
    assert (fault.id, fault.severity, fault.state) == ("20240428T000000Z-1", "page", "ongoing")


def test_neither_a_damaged_checkpoint_nor_deleted_old_windows_lose_an_incident(year, tmp_path):
    file = config(year[0], history=str(tmp_path))
    for day in (26, 27):
        check(file, day)
    for state in tmp_path.glob("_ledger/shop/*.state.*"):
        state.write_bytes(state.read_bytes()[:50])
    assert ("broken", "page", "ongoing", "price") in told(check(file, 28))
    for old in tmp_path.glob("**/2024042[78]T000000Z--*"):
        old.unlink()
    assert ("broken", "page", "ongoing", "price") in told(check(file, 29))


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.assign(price=t.price * 1000),
        lambda t: t.assign(price=np.nan),
        lambda t: t.drop(columns="price"),
        lambda t: t.assign(price=t.price * 1.6),
        lambda t: t[::5],
    ],
    ids=["units", "dead", "gone", "drift", "volume"],
)
def test_an_accepted_change_is_quiet_and_the_next_is_not(tmp_path, change):
    write(
        tmp_path,
        26,
        lambda day, t: (change(t) if day > 20 else t).assign(wait=lambda t: t.wait * (1000 if day == 25 else 1)),
    )
    file = config(tmp_path, history="history", export={"textfile": "shop.prom"})
    check(file, 21)
    (incident,) = check(file, 22).incidents
    run("accept", file, incident.id, "--why", "planned")
    assert not values((tmp_path / "shop.prom").read_bytes(), "driftmon_incident", severity=incident.severity)
    alerts = [[own.features for own in check(file, day).incidents if own.alerting] for day in (23, 24, 25)]
    assert alerts == [[], [], [("wait",)]]
    replayed = run("backtest", file, "--start", date(21), "--end", date(26), "--json").out
    assert (
        replayed.count('"held": "accepted"')
        == sum(own["held"] == "accepted" for r in stored(file) for own in r["incidents"])
        > 0
    )

    run("accept", file, incident.id, "--undo")
    assert all(
        any(own["id"] == incident.id and own["severity"] != "none" for own in r["incidents"]) for r in stored(file)
    )


@pytest.mark.parametrize(
    "further", [lambda day: 3 * (day > 30), lambda day: max(0, day - 25) / 8], ids=["step", "creep"]
)
def test_an_accepted_column_that_moves_on_is_a_new_incident(tmp_path, further):
    write(tmp_path, 34, lambda day, t: t.assign(weight=t.weight + 3 * (day > 20) + further(day)))
    file = config(tmp_path, history="history")
    run("accept", file, (first := check(file, 21).incidents[0]).id)
    alerts = {day: [own for own in check(file, day).incidents if own.alerting] for day in range(22, 34)}
    assert not any(alerts[day] for day in range(22, 26))
    assert [(own.features[0], own.id != first.id) for own in alerts[33]] == [("weight", True)]


def test_an_accepted_fault_that_doubles_is_a_new_incident_for_as_long_as_that_lasts(tmp_path):
    write(
        tmp_path, 25, lambda day, t: t.assign(price=t.price.mask(t.index < (0 if day < 21 else 60 + 400 * (day == 23))))
    )
    file = config(tmp_path, history="history", missing_thresholds={"warning": 0.05, "critical": 0.2})
    run("accept", file, check(file, 21).incidents[0].id)
    alerts = [[own.severity for own in check(file, day).incidents if own.alerting] for day in (22, 23, 24)]
    assert alerts == [[], ["page"], []]


def test_a_relapse_to_the_old_units_does_not_undo_an_acceptance(tmp_path):
    write(tmp_path, 28, during({21, 22, 23, 24, 26, 27}, lambda table: table.assign(price=table.price * 100)))
    file = config(tmp_path, history="history")
    run("accept", file, check(file, 21).incidents[0].id)
    alerts = [[own.kind for own in check(file, day).incidents if own.alerting] for day in range(22, 28)]
    assert alerts == [[], [], [], ["broken"], [], []]


def test_accept_names_the_open_incidents(tmp_path):
    write(tmp_path, 22, during({21}, lambda table: table.assign(price=np.nan)))
    assert "Set `history`" in run("accept", config(tmp_path), "x", status=2).err
    check(file := config(tmp_path, history="history"), 21)
    assert "20240422T000000Z-1" in run("accept", file, "../nothing", status=2).err
    assert "has not accepted" in run("accept", file, "20240422T000000Z-1", "--undo", status=2).err


@pytest.mark.parametrize("found_by", ["lookback", "a second check"])
def test_a_late_correction_that_finds_a_fault_tells_someone(tmp_path, found_by):
    write(tmp_path, 26)
    file = config(tmp_path, history="history", lookback=3 * (found_by == "lookback"), export={"textfile": "shop.prom"})
    assert not any(check(file, day).incidents for day in (21, 22, 23))
    orders(21).assign(price=np.nan).to_parquet(tmp_path / f"data/day={date(21)}/0.parquet")
    check(file, 24 if found_by == "lookback" else 21)
    (late,) = stored(file)[-1]["incidents"]
    assert (late["severity"], late["features"], late["since"][:10]) == ("ticket", ["price"], date(21))
    assert values((tmp_path / "shop.prom").read_bytes(), "driftmon_incident", severity="ticket") == [1]
    assert told(check(file, 25)) == [("broken", "ticket", "resolved", "price")]


def test_a_monitor_without_times_follows_its_incidents_too(tmp_path):
    orders(0, 5000).to_parquet(tmp_path / "train.parquet")
    file = config(tmp_path, history="history", time_column=None, reference="train.parquet", live="live.parquet")
    orders(1).assign(price=np.nan).to_parquet(tmp_path / "live.parquet")
    first = driftmon.check(file)
    for old in list(tmp_path.glob("history/**/2*Z.*")):  # as if that check had been a year ago
        old.rename(old.with_name(str(int(old.name[:4]) - 1) + old.name[4:]))
    assert told(first) + told(driftmon.check(file)) == [
        ("broken", "page", state, "price") for state in ("new", "ongoing")
    ]


def test_a_check_runs_its_tests_against_recent_windows_once(year, tmp_path, monkeypatch):
    file, judged, original = config(year[0], history=str(tmp_path)), [], ledger.judge_parts
    check(file, 21)
    monkeypatch.setattr(ledger, "judge_parts", lambda *given: judged.append(given) or original(*given))
    assert check(file, 22).incidents[0].severity == "page"
    assert len(judged) == 1
