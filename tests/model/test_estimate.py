"""The estimate without labels, against the labels that were kept from it."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import driftmon
from tests.model.scored import BINARY, MULTICLASS, REGRESSION, estimated, find, scored

MODELS = {"binary": BINARY, "multiclass": MULTICLASS, "regression": REGRESSION}
FAULTS = {
    "null": lambda x: x * np.nan,
    "stuck": lambda x: x * 0 + 0.5,
    "half null": lambda x: np.where(np.arange(len(x)) % 2, x, np.nan),
}


def compare(live, task="binary", model=None, **settings):
    reference, unlabelled = scored(1, 6000, task), live.drop(columns="label")
    return driftmon.compare(
        reference, unlabelled, model=model or MODELS[task], features=["noise", "x", "y"], joint=False, **settings
    )


def truth(rows, task):
    if task == "regression":
        return "mae", abs(rows["predicted"] - rows["label"]).mean()
    return "accuracy", (rows["predicted"] == rows["label"]).mean()


@pytest.mark.parametrize("task", MODELS)
def test_sound_rows_are_estimated_closely_and_quietly(task):
    live = scored(2, 4000, task)
    (name, value), result = truth(live, task), compare(live, task, segment_by="shop")
    assert estimated(result, name).details["value"] == pytest.approx(value, rel=0.03)
    east = truth(live.query("shop == 'east'"), task)[1]
    assert estimated(result, name, "shop=east").details["value"] == pytest.approx(east, rel=0.05)
    assert result.incidents == ()


@pytest.mark.parametrize(
    ("task", "fault"), [*(("binary", name) for name in FAULTS), ("multiclass", "null"), ("regression", "stuck")]
)
def test_a_broken_input_is_one_page_that_says_what_it_costs(task, fault):
    live = scored(2, 4000, task, broken=FAULTS[fault])
    (name, value), result = truth(live, task), compare(live, task)
    check, (incident,) = estimated(result, name), result.incidents
    assert check.details["value"] == pytest.approx(value, abs=0.04 if name == "accuracy" else 0.15)
    assert (check.status, check.details["without"]) == ("critical", ["x"])
    assert (incident.kind, incident.severity, incident.features) == ("broken", "page", ("x",))
    assert (incident.impact["metric"], incident.impact["value"]) == (name, check.details["value"])
    assert " is about " in incident.summary


@pytest.mark.parametrize("factor", [100, 60, 0.001])
def test_a_change_of_units_is_undone(factor):
    live = scored(2, 4000, broken=lambda x: x * factor)  # the model still sees the sign of x, unless it is tiny
    check = estimated(compare(live))
    assert check.details["without"] == ["x"]
    assert check.details["value"] == pytest.approx(truth(live, "binary")[1], abs=0.03)


def test_drift_that_hurts_pages_and_names_its_cause_and_the_interval_widens():
    live = scored(2, 4000, spread=0.3)
    live["noise"] += 1  # a larger drift, which costs nothing
    result, calm = compare(live), compare(scored(2, 4000))
    harm, drift = (next(own for own in result.incidents if own.kind == kind) for kind in ("performance", "drift"))
    low, high = estimated(result).details["interval"]
    assert low < truth(live, "binary")[1] < high
    assert high - low > 1.5 * np.diff(estimated(calm).details["interval"])
    assert estimated(result, "roc_auc").details["value"] == pytest.approx(
        roc_auc_score(live["label"], live["p"]), abs=0.03
    )
    assert (harm.severity, harm.features[0], drift.features) == ("page", "x", ("x", "noise"))


def test_a_model_without_probabilities_is_estimated_from_its_inputs():
    live = scored(2, 4000, spread=0.3)
    result = compare(live, model=BINARY | {"probability": None})
    assert estimated(result).details["value"] == pytest.approx(truth(live, "binary")[1], abs=0.04)


def test_labels_that_the_estimate_cannot_explain_say_so():
    result = driftmon.compare(scored(1), scored(2, flipped=0.3), model=BINARY, features=["x", "y"], joint=False)
    assert (find(result).status, estimated(result).status) == ("critical", "ok")
    assert "labels no longer follow from inputs as they did" in result.incidents[0].summary


def test_scikit_learn_is_loaded_only_for_a_model():
    code = (
        "import sys, driftmon, pyarrow as pa; rows = pa.table({'x': range(99)}); driftmon.compare(rows, rows); "
        "sys.exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_outputs_that_a_broken_input_moves_are_no_second_incident():
    live = scored(2, 4000, broken=FAULTS["null"]).drop(columns="label")
    result = driftmon.compare(scored(1, 6000), live, model=MODELS["binary"], exclude=["id"])
    assert ("distribution", "p", None) in result.incidents[0].checks
    assert [(own.kind, own.features) for own in result.incidents] == [("broken", ("x",))]
