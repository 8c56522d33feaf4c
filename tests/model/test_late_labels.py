"""Labels that come days after their rows, and a model in backtests, stored references, streams and shards."""

import numpy as np
import pandas as pd
import pytest

import driftmon
from driftmon import pipeline
from driftmon.config import as_monitor
from driftmon.errors import ConfigError
from driftmon.operations import shards
from driftmon.operations.accepting import accept
from driftmon.operations.fitting import fit
from driftmon.operations.paging import open_falls, retraining_causes
from driftmon.outputs import history
from driftmon.windows import Window
from tests.model.scored import BINARY, config, estimated, find, scored, write
from tests.monitors import day


def window(number):
    return Window(day(number), day(number + 1))


def alerts(result):
    return [(own.kind, own.severity) for own in result.incidents if own.alerting]


class Shop:
    """A monitor whose labels come apart from its rows: in a table of their own, or by rewriting the day's file."""

    def __init__(self, folder, apart, estimate=False):
        self.folder, self.apart, self.days = folder, apart, {}
        table = {"path": str(folder / "labels"), "join_on": "id"} if apart else {}
        target = {"column": "label", "within": "3d", **table}
        model = BINARY | {"target": target, "metrics": ["accuracy"], "estimate": estimate}
        self.monitor = as_monitor(config(folder, model=model))
        if apart:
            write(folder / "labels", 0, scored(0)[["id", "label"]])

    def score(self, number, **changes):
        self.days[number] = rows = scored(number, **changes)
        write(self.folder / "data", number, rows.drop(columns="label") if self.apart else rows.assign(label=np.nan))
        return driftmon.check(self.monitor, day(number + 1))

    def label(self, number, known=None):
        rows = self.days[number]
        rows = rows.assign(label=rows["label"].where(known(rows))) if known else rows
        write(self.folder / ("labels" if self.apart else "data"), number, rows[["id", "label"]] if self.apart else rows)

    def stored(self):
        return [entry.read() for entry in history.entries(history.folder(self.monitor))]


@pytest.mark.parametrize("apart", [False, True])
def test_a_fall_alerts_when_its_labels_come_and_a_backtest_agrees(tmp_path, apart):
    shop, sent = Shop(tmp_path, apart, estimate=True), []
    for number in range(3, 8):
        if number >= 5:
            shop.label(number - 2)
        sent.append(shop.score(number, flipped=0.3 * (number >= 4)))

    assert list(map(alerts, sent)) == [[], [], [], [("performance", "page")], [("performance", "page")]]
    (incident,) = sent[3].incidents
    assert (incident.since, incident.id) == (day(4), sent[4].incidents[0].id)
    assert retraining_causes(shop.monitor, sent[3]) == [incident] == open_falls(sent[3], "critical")
    assert "labels no longer follow from inputs as they did" in estimated(sent[3]).reason
    assert (estimated(sent[2]).status, estimated(sent[3]).status) == ("ok", "no_data")
    replayed = pipeline.backtest(shop.monitor, [window(number) for number in range(3, 8)])
    assert [own.incidents for own in replayed] == [own.incidents for own in shop.stored()]


def test_the_estimate_is_relied_on_again_after_three_windows_that_bear_it_out(tmp_path):
    monitor = as_monitor(config(tmp_path))
    for number in range(3, 8):
        write(tmp_path / "data", number, scored(number, flipped=0.3 * (number == 3)))
    results = list(pipeline.backtest(monitor, [window(number) for number in range(3, 8)]))
    assert [estimated(own).status for own in results] == ["ok", "no_data", "no_data", "no_data", "ok"]
    assert [own.state for own in results[1].incidents] == ["resolved"]


def test_a_fall_that_half_recovers_for_a_window_is_one_incident(tmp_path):
    thresholds = {"warning": 0.1, "critical": 0.15}
    model = BINARY | {"metrics": ["accuracy"], "thresholds": thresholds, "estimate": False}
    monitor = as_monitor(config(tmp_path, model=model))
    for number, flipped in enumerate((0.5, 0.11, 0.5, 0), start=3):  # accuracy falls by 0.7 of the flipped share
        write(tmp_path / "data", number, scored(number, flipped=flipped))
    results = pipeline.backtest(monitor, [window(number) for number in range(3, 7)])
    assert [own.state for result in results for own in result.incidents] == ["new", "ongoing", "ongoing", "resolved"]


def test_a_fall_that_is_over_when_its_labels_come_is_told_once(tmp_path):
    shop = Shop(tmp_path, apart=True)
    shop.score(3, flipped=0.3)
    shop.score(4)
    shop.label(3)
    shop.label(4)
    (told,) = shop.score(5).incidents
    assert (told.kind, told.severity, told.summary[:10]) == ("performance", "ticket", "Found late")
    assert alerts(shop.score(6)) == []


@pytest.mark.parametrize("apart", [False, True])
def test_the_first_labels_give_no_verdict_and_labels_that_stop_are_a_ticket(tmp_path, apart):
    shop = Shop(tmp_path, apart)
    shop.score(3)
    shop.label(3, lambda rows: rows["label"] != rows["predicted"])  # complaints come first
    assert [alerts(shop.score(number)) for number in (4, 5)] == [[], []]
    first = find(shop.stored()[0])
    assert (first.status, "value" in first.details) == ("no_data", False)
    assert first.details["coverage"] == pytest.approx((shop.days[3]["label"] != shop.days[3]["predicted"]).mean())

    (stopped,) = shop.score(6).incidents
    assert (stopped.kind, stopped.severity, stopped.features) == ("broken", "ticket", ("label",))
    assert "labels have stopped" in stopped.summary
    shop.label(4)
    assert alerts(shop.score(7)) == []


def test_labels_are_awaited_only_once_the_live_rows_have_had_them(tmp_path):
    model = BINARY | {"target": {"column": "label", "within": "1d"}, "estimate": False}
    monitor = as_monitor(config(tmp_path, model=model))
    for number in range(3, 8):
        write(tmp_path / "data", number, scored(number) if number == 5 else scored(number).drop(columns="label"))
    results = pipeline.backtest(monitor, [window(number) for number in range(3, 8)])
    assert list(map(alerts, results)) == [[], [], [], [], [("broken", "ticket")]]


def test_only_the_windows_whose_labels_changed_are_rescored(tmp_path, caplog):
    shop = Shop(tmp_path, apart=True)
    shop.score(3)
    shop.score(4)
    shop.label(3)
    with caplog.at_level("INFO", "driftmon"):
        shop.score(5)
        shop.score(6)
    assert [day(4).isoformat() in line for line in caplog.messages if "Rescored" in line] == [True]


def test_an_accepted_fall_is_held_until_it_falls_as_far_again(tmp_path):
    monitor = as_monitor(config(tmp_path, model=BINARY | {"metrics": ["accuracy"], "estimate": False}))

    def check(number, flipped):
        write(tmp_path / "data", number, scored(number, flipped=flipped))
        return driftmon.check(monitor, day(number + 1))

    accept(monitor, check(3, 0.15).incidents[0].id)
    assert [alerts(check(4, 0.15)), alerts(check(5, 0.5))] == [[], [("performance", "page")]]


@pytest.mark.parametrize("key", [lambda ids: ids, lambda ids: ids + 2**60, lambda ids: "k" + ids.astype(str)])
def test_duplicate_and_unmatched_keys_are_counted_and_told(tmp_path, key):
    live = scored(2).assign(id=lambda rows: key(rows["id"]))
    labels = live[["id", "label"]]
    differing = labels[200:260].assign(label=lambda rows: 1 - rows["label"])
    pd.concat([labels[40:], labels[100:200], differing]).sample(frac=1, random_state=0).to_parquet(
        tmp_path / "l.parquet"
    )
    model = BINARY | {"estimate": False, "target": {"path": tmp_path / "l.parquet", "column": "label", "join_on": "id"}}

    result = driftmon.compare(scored(1), live.drop(columns="label"), model=model, features=["x"])

    check, kept = find(result), live.drop([*range(40), *range(200, 260)])
    assert check.details["keys"] == {"matched": 0.9, "duplicate": 0.05, "conflicting": 0.03, "unmatched": 0.02}
    assert check.details["value"] == pytest.approx((kept["label"] == kept["predicted"]).mean(), abs=1e-9)
    assert "2% of the rows have a key that the labels lack" in check.explanation
    assert [own.summary for own in result.incidents] == [
        "label: 3% of the rows have several labels that differ, and are left out"
    ]


def test_labels_that_cannot_be_read_are_a_ticket_and_the_rest_is_checked(tmp_path):
    model = BINARY | {"target": {"path": tmp_path / "nowhere", "column": "label", "join_on": "id"}}
    result = driftmon.compare(scored(1), scored(2).drop(columns="label"), model=model, features=["x", "y"])
    assert (alerts(result), estimated(result).status) == ([("broken", "ticket")], "ok")
    assert "nowhere" in find(result).reason


def test_a_stored_reference_a_stream_and_shards_give_the_same_figures(tmp_path):
    settings = config(tmp_path, model=BINARY, segment_by="shop", history=None)
    write(tmp_path / "data", 3, scored(3, 30_000, broken=lambda x: x * np.nan))
    monitor, folder, path = as_monitor(settings), str(tmp_path / "shards"), str(tmp_path / "stored.parquet")
    fit(monitor, path)
    stored = settings | {"reference": {"stored": path}}
    for index in range(shards.plan_shards(monitor, window(3), 3, folder)):
        shards.summarise_shard(monitor, window(3), index, folder)

    def figures(checks):
        found = (check for check in checks if check.kind.endswith("performance"))
        return {(*check.key, key): check.details[key] for check in found for key in ("value", "reference")}

    plain = figures(pipeline.score_window(monitor, window(3)).checks)
    assert len(plain) == 2 * 3 * 3 * 2
    for changed in (stored, settings | {"memory_budget_mb": 1}):
        assert figures(pipeline.score_window(as_monitor(changed), window(3)).checks) == pytest.approx(plain, abs=1e-4)
    sharded = pipeline.judge(pipeline.State(), shards.measure_shards(monitor, window(3), folder))[0]
    assert figures(sharded.checks) == pytest.approx(plain, abs=1e-4)
    with pytest.raises(ConfigError, match="fitted without this `model`"):
        pipeline.score_window(as_monitor(stored | {"model": BINARY | {"target": "other"}}), window(3))
