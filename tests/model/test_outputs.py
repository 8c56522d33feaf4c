"""The model in the metrics, the terminal, the report and the demo."""

import json
import shutil
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import driftmon
from driftmon.config import as_monitor
from driftmon.operations import demo, demo_model
from driftmon.outputs import history
from driftmon.outputs.report import render_backtest, render_report
from driftmon.outputs.terminal import result_text
from tests.cli.running import run
from tests.model.scored import BINARY, config, estimated, scored, write
from tests.monitors import day, values
from tests.servers import ROOT


def test_the_newest_labels_and_the_estimate_are_exported_and_shown(tmp_path):
    monitor = as_monitor(config(tmp_path, export={"textfile": str(tmp_path / "shop.prom")}))
    labelled = scored(3)
    write(tmp_path / "data", 3, labelled)
    write(tmp_path / "data", 4, scored(4, broken=lambda x: x * np.nan).assign(label=np.nan))
    _, result = (driftmon.check(monitor, day(number)) for number in (4, 5))

    text, accuracy = (tmp_path / "shop.prom").read_bytes(), (labelled["label"] == labelled["predicted"]).mean()
    guess = estimated(result).details
    assert values(text, "driftmon_performance", kind="performance", side="live") == [pytest.approx(accuracy)]
    assert values(text, "driftmon_labelled_window_end_timestamp_seconds") == [day(4).timestamp()]
    sides = [values(text, "driftmon_performance", kind="estimated_performance", side=side) for side in ("low", "high")]
    assert sides == [[end] for end in guess["interval"]]
    assert values(text, "driftmon_label_coverage", side="live") == [0]
    assert values(text, "driftmon_feature_cost", feature="x") == [
        pytest.approx(guess["reference"] - guess["value"], abs=0.01)
    ]

    past = [entry.read() for entry in history.entries(history.folder(monitor))]
    for shown in (result_text(result), render_report(result, past), render_backtest(past)):
        assert f"{accuracy:.3g} (" in shown
        assert f"of the window from {day(3):%F}" in shown
    assert "Accuracy over time" in render_report(result, past)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({}, None),
        ({"column": "lable"}, "model.target.column: The labels' data has no column 'lable'. Did you mean 'label'?"),
        ({"join_on": "key"}, "model.target.join_on: The live data has no column 'key'"),
        ({"path": "lables"}, "model.target.path: No labels can be read"),
        ({"path": None, "join_on": None, "column": "gone"}, "model.target: The reference data has no column 'gone'"),
    ],
)
def test_validate_finds_labels_that_a_check_would_not(tmp_path, change, said):
    scored(0)[["id", "label"]].to_parquet(tmp_path / "labels.parquet")
    target = {"path": "labels.parquet", "column": "label", "join_on": "id"} | change
    (tmp_path / "shop.yml").write_text(json.dumps(config(tmp_path, model=BINARY | {"target": target})))
    done = run("validate", tmp_path / "shop.yml", status=2 if said else 0)
    assert said in done.err if said else "ok" in done.out


def test_the_demos_broken_input_pages_with_a_cost_that_its_labels_would_confirm(tmp_path):
    (tmp_path / "configs/monitors").mkdir(parents=True)
    monitor = shutil.copy(ROOT / "configs/monitors/arrivals.yml", tmp_path / "configs/monitors")
    demo_model.lay_out(tmp_path / "data/arrivals")

    calm, broken = (driftmon.check(monitor, end) for end in demo_model.WINDOW_ENDS)

    rows = pd.read_parquet(tmp_path / "data/arrivals/scored").query("dep_delay.isna()")
    late = demo.flights()["arr_delay"].to_numpy()[rows["flight_id"]] > 0
    incident = broken.incidents[0]
    assert [own for own in calm.incidents if own.severity == "page"] == []
    assert (incident.kind, incident.severity, incident.features) == ("broken", "page", ("dep_delay",))
    assert incident.since == datetime(2013, 2, 20, tzinfo=UTC)
    low, high = estimated(broken).details["interval"]
    assert low < (late == rows["prediction"]).mean() < high < incident.impact["reference"]
