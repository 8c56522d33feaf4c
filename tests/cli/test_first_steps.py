"""What a new user brings: a CSV, a stored reference without its monitor, and training data apart from the live data."""

import json
import re
import shlex
import subprocess

import numpy as np
import pandas as pd
import pytest

import driftmon
from driftmon.config import load_monitor
from driftmon.errors import ConfigError
from tests.cli.running import run
from tests.orders import config, orders, write


@pytest.mark.parametrize(
    ("file", "given"),
    [("it's $(mine).csv", None), ("a.tsv", None), ("a.CSV.gz", None), ("in/a.csv", "in"), ("in/day=1/a.csv", "in")],
)
def test_a_csv_is_told_how_to_become_parquet(tmp_path, file, given):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame({"price": [1.5, 2.5], "shop": ["a, b", None]})
    table.to_csv(tmp_path / file, sep="\t" if "tsv" in file else ",", index=False)
    said, command = run("init", tmp_path / (given or file), status=1).err.splitlines()
    assert re.search("is a [CT]SV file, not Parquet", said)
    subprocess.run(shlex.split(command), check=True)
    pd.testing.assert_frame_equal(pd.read_parquet(*tmp_path.rglob("*.parquet")), table)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("shop"), 21, lambda day, table: table.assign(till=table.index % 7))
    return folder


def today(rows=3000):
    return orders(50, rows).assign(till=np.arange(rows) % 7)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"segment_by": "channel"},
        {"joint": False},
        {"features": {"price": {}, "till": "categorical", "channel": {}}},
    ],
)
def test_compare_takes_a_stored_reference_as_it_was_fitted(shop, tmp_path, settings):
    run("fit", config(shop, **settings), "--out", stored := tmp_path / "reference.parquet")
    today().to_parquet(tmp_path / "today.parquet")
    quiet = json.loads(run("compare", stored, tmp_path / "today.parquet", "--json").out)
    assert (quiet["status"], quiet["rows"]["reference"]) == ("ok", 21 * 800)
    assert any(check["segment"] for check in quiet["checks"]) == ("segment_by" in settings)
    result = driftmon.compare(stored, today().assign(price=lambda own: own.price + 10), features=["price", "till"])
    assert result.incidents[0].features == ("price",)
    distance = next(own.distance for own in result.checks if own.key == ("distribution", "price", None))
    assert distance == pytest.approx(10, abs=0.5)


@pytest.mark.parametrize(
    ("fitted", "given", "said"),
    [
        ({}, {"segment_by": "channel"}, "fitted with `segment_by`"),
        ({"seasonality": "day_of_week"}, {}, "driftmon check"),
    ],
)
def test_a_stored_reference_that_cannot_serve_says_why(shop, tmp_path, fitted, given, said):
    run("fit", config(shop, **fitted), "--out", stored := tmp_path / "reference.parquet")
    with pytest.raises(ConfigError, match=said):
        driftmon.compare(stored, today(), **given)


def started(tmp_path, *arguments):
    """Run init, and the check that it advises, which must find nothing. Returns the monitor and its text."""
    advice = run("init", tmp_path / "data", *arguments, "--out", file := tmp_path / "m.yml").err
    run("validate", file)
    assert not json.loads(run("check", file, "--at", re.search(r"--at (\S+)", advice)[1], "--json").out)["incidents"]
    return load_monitor(file), file.read_text()


def test_init_takes_a_separate_reference_and_keeps_a_history(tmp_path):
    write(tmp_path, 8)
    orders(99, 5000).drop(columns="at").assign(fold=1).to_parquet(tmp_path / "train.parquet")
    monitor, _ = started(tmp_path, "--reference", tmp_path / "train.parquet")
    (reference,) = monitor.references
    assert (reference.path, reference.start, monitor.exclude) == (str(tmp_path / "train.parquet"), None, ["fold"])
    assert json.loads(run("status", tmp_path / "m.yml", "--json").out)["status"] == "ok"


def test_init_points_out_codes_versions_and_the_calendar(tmp_path):
    def change(day, table):
        random, at = np.random.default_rng(day), table["at"].dt
        odds = np.array([30, 1, 12, 2, 40, 3, 9, 1])
        return table.assign(
            month=at.month,
            year=at.year,
            dayName=at.day_name(),
            is_weekend=at.day_of_week > 4,
            hour=at.hour,
            days_late=random.poisson(3, len(table)),
            agency=random.choice(8, len(table), p=odds / odds.sum()),
            zip_code=random.integers(1000, 1010, len(table)),
            model_version="v2" if day > 35 else "v1",
        )

    write(tmp_path, 42, change)
    monitor, text = started(tmp_path)
    assert monitor.exclude == ["month", "year", "dayName", "is_weekend", "model_version"]
    assert "live_where: {model_version: ...}" in text
    (tmp_path / "m.yml").write_text(text.replace("# features:", "features:"))
    typed = {name: own.type for name, own in load_monitor(tmp_path / "m.yml").features.items()}
    assert typed == {"*": None, "agency": "categorical", "zip_code": "categorical"}


def scored(task, target):
    def change(day, table):
        random = np.random.default_rng(day)
        if task == "regression":
            return table.assign(predicted_cost=table.price * 2, **{target: table.price * 2 + random.normal(0, 3, 800)})
        chances = random.dirichlet([0.4] * (2 if task == "binary" else 3), 800)
        truth = (random.random(800)[:, None] > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
        if task == "binary":
            outputs = {"risk_score": random.random(800), "y_pred_proba": chances[:, 1], "y_pred": chances.argmax(1)}
            return table.assign(**outputs, **{target: truth > 0})
        names = np.array(["cat", "dog", "owl"])
        outputs = {f"p_{name}": own for name, own in zip(names, chances.T, strict=True)}
        return table.assign(prediction=names[chances.argmax(1)], **outputs, **{target: names[truth]})

    return change


@pytest.mark.parametrize(
    ("task", "target", "outputs"),
    [
        ("binary", "label", ["y_pred", "y_pred_proba"]),
        ("multiclass", "y_true", ["prediction", "p_cat", "p_dog", "p_owl"]),
        ("regression", "actual_cost", ["predicted_cost"]),
    ],
)
def test_init_proposes_the_model(tmp_path, task, target, outputs):
    write(tmp_path, 8, scored(task, target))
    model = started(tmp_path)[0].model
    assert (model.task, model.target.column, model.outputs) == (task, target, outputs)


def test_labels_that_are_only_a_guess_are_left_for_the_user_to_confirm(tmp_path):
    write(tmp_path, 8, scored("binary", "cancelled"))
    monitor, text = started(tmp_path)
    assert monitor.model is None
    (tmp_path / "m.yml").write_text(re.sub(r"# (model:|  (task|prediction|probability|target):)", r"\1", text))
    assert load_monitor(tmp_path / "m.yml").model.target.column == "cancelled"
