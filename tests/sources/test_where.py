"""A `where` value that matches no row, and other settings that the data shows to be mistakes."""

import json
import unicodedata

import numpy as np
import pytest

import driftmon
from driftmon.config import as_monitor
from driftmon.errors import ConfigError
from driftmon.operations.fitting import fit
from driftmon.sources import open_source
from tests.cli.running import run
from tests.sources.files import check_of, monitor, values, write

SPAN = {"start": "2024-01-01", "end": "2024-01-03"}


@pytest.fixture
def data(tmp_path):
    """Six days. Rome is only in the first, and Bern only in the fifth."""
    for day, extra in enumerate(["Rome", "York", "York", "York", "Bern", "York"], start=1):
        rows = {"city": ["San José", "York", extra] * 40, "store": [1, 2] * 60, "x": np.arange(120.0)}
        write(tmp_path / f"data/date=2024-01-0{day}/0.parquet", rows)
    return str(tmp_path / "data")


def refusal(file):
    done = run("validate", file, status=2)
    return " ".join((done.out + done.err).split())


def check(data, reference=None, live=None, period=SPAN):
    sides = {"reference": {"path": data, "where": reference, **period}, "live": {"path": data, "where": live}}
    return driftmon.check(monitor(data, **sides), "2024-01-07")


@pytest.mark.parametrize("side", ["reference", "live"])
@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"city": ["San José", "Yrok"]}, r"'Yrok' in 'city', which no row .* Did you mean 'York'\?"),
        ({"city": unicodedata.normalize("NFD", "San José")}, r"look alike.*'San Jose\\u0301' and 'San Jos\\xe9'"),
        ({"city": "York", "store": [1, 7]}, "'7' in 'store'.* Its values are '1', '2'"),
    ],
)
def test_a_value_that_matches_no_row_is_named_with_the_nearest(data, side, where, message):
    with pytest.raises(ConfigError, match=message):
        check(data, **{side: where})


def test_a_fixed_reference_needs_the_value_in_its_span_and_a_moving_one_does_not(data):
    with pytest.raises(ConfigError, match="'Bern' in 'city'"):
        check(data, {"city": ["York", "Bern"]})
    both = {"city": ["York", "Rome"]}
    assert check(data, both, both, {"rolling": "3d"}).reference_rows == 80 + 80 + 40
    with pytest.raises(ConfigError, match="'Roma' in 'city'"):
        check(data, {"city": ["York", "Roma"]}, period={"rolling": "3d"})


def test_values_that_are_only_absent_for_now_are_no_error(data):
    assert check(data, live={"city": ["York", "Bern", None], "store": "01"}).live_rows == 40
    assert check(data, live={"city": "Rome"}).live_rows == 0
    assert "no rows" in check(data, {"city": "York"}, period={"start": "2023-01-01", "end": "2023-01-05"}).reason


def test_folders_that_only_look_like_times_are_labels(tmp_path):
    for value, batch in enumerate(["2024-01-01_v2", "9999-12-31", "2024-01-01"]):
        write(tmp_path / f"batch={batch}/0.parquet", {"x": [value]})
    assert values(open_source(tmp_path, where={"batch": ["9999-12-31", "2024-01-01"]}), "x") == [2, 1]


def test_validate_and_fit_refuse_it_too(data, tmp_path):
    config = monitor(data, reference={"path": data, "where": {"city": ["York", "Rom"]}, **SPAN})
    (tmp_path / "m.yml").write_text(json.dumps(config))
    assert "Did you mean 'Rome'?" in refusal(tmp_path / "m.yml")
    with pytest.raises(ConfigError, match="'Rom' in 'city'"):
        fit(as_monitor(config), str(tmp_path / "stored.parquet"))


@pytest.mark.parametrize(
    "options",
    [
        {"order": ["low", "high"]},
        {"order": [1, 2]},
        {"costs": {"low": {"high": 1}}},
        {"type": "categorical", "order": ["low", "high"]},
    ],
)
def test_validate_refuses_labels_for_floats(data, tmp_path, options):
    (tmp_path / "m.yml").write_text(json.dumps(monitor(data, features={"x": options})))
    assert "'x' holds floats" in refusal(tmp_path / "m.yml")


def test_floats_that_are_codes_may_have_an_order():
    options = {"type": "categorical", "order": [1, 5, 2]}
    result = driftmon.compare({"x": [1.0] * 50}, {"x": [2.0] * 50}, features={"x": options})
    assert check_of(result, "distribution", "x").distance == 2


def test_a_few_rows_of_text_do_not_drop_a_column_from_compare(tmp_path):
    write(tmp_path / "0.parquet", {"x": np.arange(500)})
    write(tmp_path / "1.parquet", {"x": ["n/a"] * 10})
    assert check_of(driftmon.compare(tmp_path, {"x": np.arange(500) + 7}), "distribution", "x").distance == 7
