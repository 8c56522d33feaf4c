"""What `backtest --plant` says would alarm does so in real files, and a monitor that is made blind shows it."""

import json

import numpy as np
import pytest

from driftmon.operations.faults import COLUMN_FAULTS, FAULTS, known
from tests.cli.running import run
from tests.orders import config, date, during, replay, write


def richer(day, table):
    return table.assign(postage=2 * table.weight + table.wait / 10, items=table.index % 5 + 1)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("shop"), 22, richer)
    return folder


def planted(file, end=22):
    *results, last = run(
        "backtest", file, "--start", date(21), "--end", date(end), "--plant", "--json"
    ).out.splitlines()
    assert len(results) == end - 21
    found = json.loads(last)["sensitivity"]
    return found | {"smallest": {own["feature"]: own for own in found["smallest"]}}


@pytest.fixture(scope="module")
def usual(shop):
    return planted(config(shop))


def test_every_fault_is_planted_where_it_can_happen_and_pages(usual):
    assert list(dict.fromkeys(own["fault"] for own in usual["planted"])) == FAULTS
    where = {fault: {own["feature"] for own in usual["planted"] if own["fault"] == fault} for fault in FAULTS}
    assert (where["half shuffled"], where["8% UNKNOWN"], where["a copy"]) == (
        {"weight", "postage"},
        {"channel"},
        {None},
    )
    gross = ("times 100", "stuck", "three quarters lost", "30% doubled", "a copy")
    assert {own["sent"] for own in usual["planted"] if own["fault"] in gross} == {"page"}


@pytest.mark.parametrize(("times", "alarms"), [(1.01, True), (0.85, False)])
def test_the_smallest_shift_alarms_in_a_real_file_and_less_does_not(usual, tmp_path, times, alarms):
    shifts = {"wait": usual["smallest"]["wait"]["up"], "price": -usual["smallest"]["price"]["down"]}

    def shifted(table):
        return table.assign(**{name: table[name] + times * own for name, own in shifts.items()})

    write(tmp_path, 22, lambda day, table: during([21], shifted)(day, richer(day, table)))
    checks = replay(config(tmp_path), 22)[21].checks
    assert {own.feature for own in checks if own.alarming} & shifts.keys() == (shifts.keys() if alarms else set())


def test_a_monitor_that_is_tuned_blind_shows_it(shop):
    settings = {"features": ["wait", "channel"], "joint": False, "skip_checks": ["values", "volume", "missing"]}
    found = planted(config(shop, "blind.yml", thresholds={"warning": 3, "critical": 500}, **settings))
    # The warning is at 3 standard deviations, of 5 each, and no change of labels scores over 1.
    assert found["smallest"]["wait"]["up"] == pytest.approx(15, rel=0.1)
    assert (found["smallest"]["channel"]["up"], found["smallest"]["channel"]["down"]) == (None, None)
    sent = {(own["fault"], own["feature"]): own["sent"] for own in found["planted"]}
    assert sent["divided by 60", "wait"] == "ticket"
    assert sent["stuck", "channel"] == sent["three quarters lost", None] == "nothing"


def test_a_sound_window_is_chosen_and_nothing_is_stored(tmp_path):
    write(tmp_path, 23, during([22], lambda table: table.assign(price=np.nan)))
    file = config(tmp_path, history="history", features={"price": {"units": "[euros]"}}, segment_by="channel")
    shown = run("backtest", file, "--start", date(21), "--end", date(23), "--plant").out
    assert f"the 800 rows of the window from {date(21)}" in shown
    assert "[euros]; down by" in " ".join(shown.split())
    assert not (tmp_path / "history").exists()


def test_without_rows_to_plant_in_it_says_so(shop):
    said = run("backtest", config(shop), "--start", date(30), "--end", date(32), "--plant", status=1).err
    assert "Choose another --end" in said


@pytest.mark.parametrize("values", [np.arange(1.0, 101), np.array([f"label {row}" for row in range(100)], object)])
def test_a_fifth_null_leaves_four_fifths(values):
    changed = COLUMN_FAULTS["a fifth null"].plant(values, np.random.default_rng(0))
    assert known(changed).sum() == (changed == values).sum() == 80


def test_a_monitor_with_a_model_is_planted_in_too(tmp_path):
    write(tmp_path, 22, lambda day, table: table.assign(guess=table.wait > 30, late=table.wait + table.weight > 50))
    model = {"task": "binary", "prediction": "guess", "target": "late"}
    found = planted(config(tmp_path, model=model, features=["wait", "guess"]))
    assert found["smallest"].keys() == {"wait", "guess"}
    assert {own["sent"] for own in found["planted"] if own["fault"] == "times 100"} == {"page"}
