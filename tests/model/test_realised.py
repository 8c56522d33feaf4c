"""Metrics from labels equal scikit-learn's, and bad input gets the right answer or a reason."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import driftmon
from driftmon.errors import ConfigError
from tests.model.scored import BINARY, MULTICLASS, REGRESSION, estimated, find, scored

OF_CLASSES = ["accuracy", "precision", "recall", "f1", "roc_auc", "log_loss", "calibration"]
MODELS = {"binary": BINARY, "multiclass": MULTICLASS, "regression": REGRESSION}


def compare(reference, live, model=BINARY, *, estimate=False, **settings):
    result = driftmon.compare(
        reference, live, model=model | {"estimate": estimate}, **{"features": ["x", "y"], "joint": False} | settings
    )
    json.dumps(result.to_dict(), allow_nan=False)
    return result


def calibration_error(members, p):
    true, predicted = calibration_curve(members, p, n_bins=10, strategy="uniform")
    rows = np.bincount(np.linspace(0, 1, 11)[1:-1].searchsorted(p))
    return np.average(abs(true - predicted), weights=rows[rows > 0])


def expected(rows, task, weights=None):
    pair, by = (rows["label"], rows["predicted"]), {"sample_weight": weights}
    if task == "regression":
        return {
            "mae": metrics.mean_absolute_error(*pair, **by),
            "rmse": metrics.root_mean_squared_error(*pair, **by),
            "bias": np.average(rows["predicted"] - rows["label"], weights=weights),
        }
    p = rows["p"] if task == "binary" else rows[["p_a", "p_b", "p_c"]]
    shares = metrics.precision_recall_fscore_support(*pair, average="binary" if task == "binary" else "macro", **by)
    whole = rows.loc[rows.index.repeat(1 if weights is None else (weights * 4).astype(int))]
    ranked = {1: "p"} if task == "binary" else MULTICLASS["probability"]
    return dict(zip(["precision", "recall", "f1"], shares, strict=False)) | {
        "accuracy": metrics.accuracy_score(*pair, **by),
        "roc_auc": metrics.roc_auc_score(rows["label"], p, multi_class="ovr", **by),
        "log_loss": metrics.log_loss(rows["label"], p, **by),
        "calibration": np.mean([calibration_error(whole["label"] == name, whole[c]) for name, c in ranked.items()]),
    }


@pytest.mark.parametrize("weight_kind", [None, "frequency", "sampling"])
@pytest.mark.parametrize("task", MODELS)
def test_every_metric_equals_scikit_learns_in_all_rows_and_each_segment(task, weight_kind):
    reference, live = scored(1, task=task), scored(2, 9000, task, flipped=0.1)
    for rows in (reference, live):
        rows["w"] = (1 + rows["id"] % 3) / (4 if weight_kind == "sampling" else 1)
        if task == "binary":
            rows["p"] = rows["p"].round(2)  # ties, and probabilities of 0 and 1
    names = ["mae", "rmse", "bias"] if task == "regression" else OF_CLASSES
    weighted = {"weight_column": "w", "weight_kind": weight_kind} if weight_kind else {}

    result = compare(reference, live, MODELS[task] | {"metrics": names}, segment_by="shop", **weighted)

    for segment, query in ((None, "id >= 0"), ("shop=east", "shop == 'east'")):
        for key, rows in (("value", live.query(query)), ("reference", reference.query(query))):
            found = {name: find(result, name, segment=segment).details[key] for name in names}
            assert found == pytest.approx(expected(rows, task, rows["w"] if weight_kind else None), abs=1e-9)


@pytest.mark.parametrize("task", MODELS)
def test_intervals_have_the_width_that_windows_really_vary_by(task):
    names = ["mae", "rmse", "bias"] if task == "regression" else OF_CLASSES[:-1]
    windows = pd.DataFrame([expected(scored(seed, 1000, task), task) for seed in range(60)])

    result = compare(scored(1, task=task), scored(2, 16_000, task), MODELS[task] | {"metrics": names})

    for name in names:
        low, high = find(result, name).details["interval"]
        assert (high - low) / (2 * 1.645) == pytest.approx(windows[name].std() / 4, rel=0.3), name


def test_copies_of_a_unit_do_not_narrow_the_interval():
    sides = scored(1, 500), scored(2, 500)
    alone = find(compare(*sides)).details["interval"]
    copied = find(compare(*(pd.concat([rows] * 6) for rows in sides), unit="id")).details["interval"]
    assert copied == pytest.approx(alone, abs=1e-3)


def test_a_fall_pages_and_a_rise_never_alarms():
    good, bad = scored(1), scored(2, flipped=0.25)
    fall, rise = compare(good, bad), compare(bad, good)
    (incident,) = fall.incidents
    before, after = ((rows["label"] == rows["predicted"]).mean() for rows in (good, bad))
    assert (incident.kind, incident.severity) == ("performance", "page")
    assert incident.summary == f"Accuracy is {after:.3g}, down from {before:.3g}"
    assert find(fall).score == pytest.approx(before - after)
    assert (find(rise).score, rise.incidents) == (0, ())


def test_written_thresholds_are_in_the_metrics_units_and_a_level_is_refused():
    sides = scored(1, 5000, "regression"), scored(2, 5000, "regression", flipped=0.1)  # MAE rises by about 0.4

    def status(**limits):
        return find(compare(*sides, REGRESSION | {"metrics": {"mae": {"thresholds": limits}}}), "mae").status

    assert [status(warning=0.6), status(warning=0.2, critical=0.6), status(critical=0.2)] == [
        "ok",
        "warning",
        "critical",
    ]
    with pytest.raises(ConfigError, match="by how much"):
        compare(*sides, BINARY | {"thresholds": {"critical": 0.75}})


@pytest.mark.parametrize(
    ("labels", "predictions"),
    [((False, True), (0, 1)), (("0", "1"), (0.0, 1.0)), (("False", "TRUE"), (False, True)), (("stays", "leaves"),) * 2],
)
def test_classes_may_be_text_flags_or_numbers(labels, predictions):
    plain = scored(1), scored(2)
    spelt = [
        rows.assign(label=np.array(labels)[rows["label"]], predicted=np.array(predictions)[rows["predicted"]])
        for rows in plain
    ]
    result, wanted = compare(*spelt), expected(plain[1], "binary")
    for name in ("accuracy", "f1", "roc_auc"):
        assert find(result, name).details["value"] == pytest.approx(wanted[name], abs=1e-9)


def test_a_list_of_probabilities_follows_the_sorted_classes_or_those_written():
    def listed(order):
        sides = scored(1, task="multiclass"), scored(2, task="multiclass")
        return [rows.assign(p=rows[[f"p_{name}" for name in order]].to_numpy().tolist()) for rows in sides]

    model, wanted = MULTICLASS | {"probability": "p"}, expected(scored(2, task="multiclass"), "multiclass")["roc_auc"]
    assert find(compare(*listed("abc"), model), "roc_auc").details["value"] == pytest.approx(wanted)
    assert find(compare(*listed("cab"), model | {"classes": [*"cab"]}), "roc_auc").details["value"] == pytest.approx(
        wanted
    )
    with pytest.raises(ConfigError, match="holds 2 probabilities"):
        compare(*listed("ab"), model)


def test_a_class_that_the_reference_lacks_is_an_error_of_the_model_and_is_named():
    live = scored(2, task="multiclass")
    live.loc[:399, "label"] = "d"
    result = compare(scored(1, task="multiclass"), live, MULTICLASS, estimate=True)
    assert find(result, "f1").details["value"] == pytest.approx(
        metrics.f1_score(live["label"], live["predicted"], average="macro")
    )
    assert "20% of the rows have a class that the reference lacks (d)" in result.incidents[0].summary


@pytest.mark.parametrize(
    ("task", "change", "said"),
    [
        ("binary", lambda rows: rows.assign(p=rows["p"] * 100), "outside [0, 1]"),
        ("binary", lambda rows: rows.drop(columns="p"), "lack a probability"),
        ("multiclass", lambda rows: rows.assign(p_a=rows["p_a"] / 2), "do not sum to 1"),
    ],
)
@pytest.mark.parametrize("side", [0, 1])
def test_unusable_probabilities_are_a_fault_and_accuracy_is_still_measured(task, change, said, side):
    sides = [scored(1, task=task), scored(2, task=task)]
    sides[side] = change(sides[side]) if side or "lack" not in said else sides[side].assign(p=np.nan)
    result = compare(*sides, MODELS[task], estimate=True)
    assert find(result).status == "ok"
    for check in (find(result, "roc_auc"), estimated(result)):
        assert (check.status, said in check.reason) == ("no_data", True)
    assert [(own.kind, said in own.summary) for own in result.incidents] == [("broken", True)]


def test_a_window_of_one_class_has_an_accuracy_and_a_reason_for_the_rest():
    live = scored(2).query("label == 0 and predicted == 0")
    result = compare(scored(1), live, BINARY | {"metrics": OF_CLASSES}, estimate=True)
    assert find(result).details["value"] == 1
    assert find(result).details["interval"][0] < 1
    assert "one class" in find(result, "roc_auc").reason
    assert {find(result, name).status for name in ("precision", "recall", "f1", "roc_auc")} == {"no_data"}


@pytest.mark.parametrize("task", MODELS)
@pytest.mark.parametrize("strip", [lambda rows: rows.drop(columns="label"), lambda rows: rows.assign(label=None)])
def test_a_reference_without_labels_is_told_and_an_empty_window_is_no_error(task, strip):
    name, rows = "mae" if task == "regression" else "accuracy", scored(2, task=task)
    result = compare(strip(scored(1, task=task)), rows, MODELS[task], estimate=True)
    assert "reference has no labels" in estimated(result, name).reason
    assert find(result, name).details["value"] == pytest.approx(expected(rows, task)[name])
    assert [(own.severity, "reference has no labels" in own.summary) for own in result.incidents] == [("ticket", True)]
    assert find(compare(rows, rows[:0], MODELS[task], estimate=True), name).status == "no_data"


def test_the_target_is_never_a_feature():
    result = driftmon.compare(scored(1), scored(2).drop(columns="label"), model=BINARY | {"estimate": False})
    assert "label" not in {check.feature for check in result.checks}
    assert (result.incidents, find(result).details["coverage"]) == ((), 0)
    with pytest.raises(ConfigError, match="never a feature"):
        compare(scored(1), scored(2), features=["x", "label"])


@pytest.mark.parametrize(
    ("model", "said"),
    [
        (BINARY | {"prediction": "predictd"}, "Did you mean 'predicted'"),
        (BINARY | {"prediction": "p"}, "needs two classes"),
        (BINARY | {"metrics": ["mae"]}, "no metric of"),
        (BINARY | {"metrics": ["acuracy"]}, "accuracy"),
        (BINARY | {"positive": "yes"}, "one of '0', '1'"),
        (BINARY | {"task": "multiclass"}, "list column"),
        (BINARY | {"probability": None, "metrics": ["roc_auc"]}, "needs `model.probability`"),
        (BINARY | {"target": {"column": "label", "path": "labels"}}, "needs `join_on`"),
        (BINARY | {"target": None}, "target"),
        (REGRESSION | {"target": "shop"}, "numeric column"),
    ],
)
def test_a_mistaken_model_is_refused_with_the_remedy(model, said):
    with pytest.raises(ConfigError, match=said):
        compare(scored(1, 300), scored(2, 300), model)
