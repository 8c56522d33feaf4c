"""A model beside the other features of a monitor, and on degenerate rows."""

import json

import numpy as np
import pytest

import driftmon
from driftmon import pipeline
from driftmon.config import as_monitor
from driftmon.operations.fitting import fit
from driftmon.windows import Window
from tests.model.scored import BINARY, REGRESSION, config, estimated, find, scored, write
from tests.monitors import day

FIXED = {"start": day(0), "end": day(3)}
MONITORS = {
    "rolling": lambda path: {"reference": {"path": path, "rolling": "3d"}},
    "two references": lambda path: {"reference": {"path": path, "rolling": "9d", **FIXED}},
    "seasons": lambda path: {"seasonality": "day_of_week"},
    "weights and units": lambda path: {"weight_column": "id", "weight_kind": "sampling", "unit": "id"},
    "deploy": lambda path: {"reference": [{"path": path, **FIXED}, {"path": path, "from": day(7.5), **FIXED}]},
}


@pytest.mark.parametrize("name", MONITORS)
def test_a_fall_is_seen_whatever_the_reference(tmp_path, name):
    monitor = as_monitor(config(tmp_path, **MONITORS[name](str(tmp_path / "data"))))
    write(tmp_path / "data", 6, scored(6))
    write(tmp_path / "data", 7, scored(7, flipped=0.3))
    fallen, empty = pipeline.backtest(monitor, [Window(day(7), day(8)), Window(day(8), day(9))])
    assert (find(fallen).status, estimated(fallen).status) == ("critical", "ok")
    assert [own.state for own in empty.incidents if own.kind == "performance"] == ["ongoing"]


def test_a_dated_event_holds_a_fall_back(tmp_path):
    monitor = as_monitor(config(tmp_path, events=[{"name": "sale", "start": day(3), "end": day(4)}]))
    write(tmp_path / "data", 3, scored(3, flipped=0.3))
    assert [own.held for own in driftmon.check(monitor, day(4)).incidents] == ["event"]


def test_a_regression_joins_its_labels_against_a_stored_reference(tmp_path):
    reference, live = scored(1, task="regression"), scored(2, task="regression")
    for name, rows in {"reference": reference, "live": live.drop(columns="label")}.items():
        rows.to_parquet(tmp_path / f"{name}.parquet")
    live[["id", "label"]].astype({"id": str})[::-1].to_parquet(tmp_path / "labels.parquet")
    model = REGRESSION | {"target": {"path": tmp_path / "labels.parquet", "column": "label", "join_on": "id"}}
    sides = {side: tmp_path / f"{side}.parquet" for side in ("reference", "live")}
    fit(as_monitor({"version": 1, "name": "shop", "model": model, **sides}), str(tmp_path / "stored.parquet"))

    result = driftmon.compare(tmp_path / "stored.parquet", sides["live"], model=model)

    wanted = abs(live["predicted"] - live["label"]).mean()
    assert find(result, "mae").details["value"] == pytest.approx(wanted, abs=1e-9)
    assert estimated(result, "mae").details["value"] == pytest.approx(wanted, rel=0.1)


DEGENERATE = {
    "a perfect model": lambda rows: rows.assign(predicted=rows["label"]),
    "a constant model": lambda rows: rows.assign(predicted=0, p=0.0),
    "one label": lambda rows: rows.assign(label=0),
    "empty and constant inputs": lambda rows: rows.assign(x=np.nan, y=1.0),
    "infinite and huge inputs": lambda rows: rows.assign(x=rows["x"].where(rows["y"] > -2, np.inf) * 1e200),
    "no predictions": lambda rows: rows.assign(predicted=np.nan),
}


@pytest.mark.parametrize("model", [BINARY, REGRESSION], ids=["binary", "regression"])
@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_rows_get_a_figure_or_a_reason_and_never_nan(name, model):
    plain = [scored(seed, 400, model["task"]) for seed in (1, 2)]
    odd = list(map(DEGENERATE[name], plain))
    for sides in (odd, (plain[0], odd[1]), (odd[0], plain[1])):
        result = driftmon.compare(*sides, model=model, features=["x", "y", "shop"], joint=False)
        json.dumps(result.to_dict(), allow_nan=False)
        checks = [check for check in result.checks if check.kind.endswith("performance")]
        assert checks
        assert all(check.reason if check.score is None else check.details["interval"] for check in checks)
