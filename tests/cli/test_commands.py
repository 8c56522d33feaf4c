import json
import subprocess
import sys
from importlib.metadata import version

import pytest
from scipy.stats import wasserstein_distance

from tests.cli.running import run
from tests.monitors import day, table, write_config, write_day, write_days
from tests.sources.files import write


@pytest.fixture
def pair(tmp_path):
    return write(tmp_path / "a.parquet", table(0)), write(tmp_path / "b.parquet", table(1, shift=1))


@pytest.fixture
def config(tmp_path):
    """Four ordinary days from 1 March, and a drifted 5 March."""
    write_days(tmp_path / "data", range(4))
    write_day(tmp_path / "data", day(4), shift=1)
    return lambda **changes: write_config(tmp_path / "shop.yml", **changes)


def checks(text, kind="distribution"):
    return {(one["feature"], one["segment"]): one for one in json.loads(text)["checks"] if one["kind"] == kind}


def test_compare_prints_only_the_result_and_writes_the_report(pair, tmp_path):
    done = run("compare", *pair, "--json", "--html", tmp_path / "new/report.html")
    expected = wasserstein_distance(table(0)["price"], table(1, shift=1)["price"])
    assert checks(done.out)["price", None]["distance"] == pytest.approx(expected)
    assert "price" in (tmp_path / "new/report.html").read_text()


def test_fail_on_sets_the_exit_status_after_the_table(pair):
    assert "CRITICAL" in run("compare", *pair).out
    assert "price" in run("compare", *pair, "--fail-on", "warning", status=3).out
    run("compare", *pair, "--fail-on", "warning", "--exclude", "price")
    run("compare", *pair, "--fail-on", "sometimes", status=2)


def test_compare_takes_features_and_segments(pair):
    done = run("compare", *pair, "--json", "--feature", "pri*", "--segment-by", "colour")
    assert set(checks(done.out)) == {("price", None), ("price", "colour=blue"), ("price", "colour=red")}
    assert "Did you mean 'colour'?" in run("compare", *pair, "--unit", "color", status=2).err


def test_bad_data_is_status_1_with_its_name_as_plain_text(pair, tmp_path):
    done = run("compare", pair[0], tmp_path / "absent\x1b[31m", "--json", status=1)
    assert (done.out, "absent" in done.err, "\x1b" in done.err) == ("", True, False)
    identifiers = write(tmp_path / "ids.parquet", {"user_id": [1]})
    assert "identifier" in run("compare", identifiers, identifiers, status=1).err


def test_a_small_compare_loads_no_heavy_library(pair):
    done = subprocess.run(
        [sys.executable, "-Ximporttime", "-m", "driftmon", "compare", *pair], capture_output=True, check=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "pyarrow.parquet" in loaded
    assert not loaded & {"pandas", "scipy", "ot", "matplotlib", "jinja2", "pyarrow.compute", "ruamel.yaml"}


def test_check_ends_its_window_exactly_as_given(config):
    result = json.loads(
        run("check", config(), "--at", "2024-03-05T12:00", "--json", "--fail-on", "critical", status=3).out
    )
    assert result["window"] == {"start": "2024-03-04T12:00:00+00:00", "end": "2024-03-05T12:00:00+00:00"}
    assert "Write the year first" in run("check", config(), "--at", "5/3/2024", status=2).err


@pytest.mark.parametrize("level", ["warning", "critical"])
def test_an_empty_window_fails_fail_on_in_every_command(config, tmp_path, level):
    empty = write(tmp_path / "empty.parquet", table(0).slice(0, 0))

    run("check", config(), "--at", "2024-03-08", "--fail-on", level, status=3)
    run("backtest", config(), "--start", "2024-03-07", "--end", "2024-03-08", "--fail-on", level, status=3)
    run("compare", tmp_path / "data/date=2024-03-01", empty, "--fail-on", level, status=3)


def test_check_on_old_data_says_how_to_reach_it(config):
    done = run("check", config(), "--json")
    assert (json.loads(done.out)["status"], "--at" in done.err) == ("no_data", True)


def test_a_failure_to_publish_still_shows_the_stored_verdict(config, tmp_path):
    (tmp_path / "blocked").touch()
    file = config(history="history", export={"textfile": "blocked/shop.prom"})
    done = run("check", file, "--at", "2024-03-06", "--json", "--fail-on", "warning", status=1)
    (stored,) = (tmp_path / "history").rglob("*.json")
    assert json.loads(done.out)["status"] == json.loads(stored.read_text())["status"] == "critical"
    assert "blocked/shop.prom" in done.err


def test_backtest_prints_a_line_a_window_and_publishes_nothing(config, tmp_path):
    file, span = (
        config(history="history", export={"textfile": "shop.prom"}),
        ("--start", "2024-03-04", "--end", "2024-03-07"),
    )
    done = run("backtest", file, *span, "--json", "--html", tmp_path / "r.html", "--fail-on", "critical", status=3)
    assert [json.loads(line)["status"] for line in done.out.splitlines()] == ["ok", "critical", "no_data"]
    assert {path.name for path in tmp_path.iterdir()} == {"data", "shop.yml", "r.html"}
    assert "price" in run("backtest", file, *span).out
    assert "later --end" in run("backtest", file, "--start", "2024-03-04", "--end", "2024-03-04", status=2).err


def test_fit_writes_a_reference_that_replaces_the_table(config, tmp_path):
    assert "sampled rows" in run("fit", config(), "--out", tmp_path / "model.parquet").err
    from_table = checks(run("check", config(), "--at", "2024-03-06", "--json").out)
    from_file = checks(run("check", config(reference={"stored": "model.parquet"}), "--at", "2024-03-06", "--json").out)
    assert from_file["price", None]["distance"] == pytest.approx(from_table["price", None]["distance"], rel=1e-3)


MISSPELT = """\
version: 1
name: shop
time_column: date
reference: {path: data, start: 2024-03-01, end: 2024-03-04}
live:
  path: data
features:
  - prize
  - weight
  - color
segment_by: shape
"""


@pytest.mark.parametrize("command", [["validate"], ["check", "--at", "2024-03-06"]])
def test_every_unknown_column_is_named_with_its_line(config, command):
    (file := config()).write_text(MISSPELT)
    lines = run(*command, file, status=2).err.splitlines()
    assert [line.partition("shop.yml:")[2] for line in lines] == [
        "8: features.prize: The reference data has no column 'prize'. Did you mean 'price'?",
        "10: features.color: The reference data has no column 'color'. Did you mean 'colour'?",
        "11: segment_by: The reference data has no column 'shape'. Remove it, or use one of 'colour', 'date', 'price', "
        "'weight'.",
    ]


def test_validate_needs_no_data(tmp_path):
    (tmp_path / "shop.yml").write_text(MISSPELT)
    done = run("validate", tmp_path)
    assert ("shop.yml: ok" in done.out, "were not checked" in done.err) == (True, True)
    assert run("validate", "--no-data", tmp_path).err == ""


def test_validate_reports_every_file_and_what_monitors_must_not_share(tmp_path):
    assert "no monitor" in run("validate", tmp_path, status=2).err
    for name in ("a", "b"):
        write_config(tmp_path / f"{name}.yml", export={"textfile": "m.prom"})
    (tmp_path / "c.yaml").write_text("version: [")
    done = run("validate", "--no-data", tmp_path, tmp_path / "absent.yml", status=2)
    assert done.out == f"{tmp_path}/a.yml: ok\n"
    said = ["b.yml:1: name: ", "b.yml:1: export.textfile: ", "c.yaml:1: Bad YAML", "absent.yml: it does not exist"]
    assert all(map(str.__contains__, done.err.splitlines(), said, strict=False))
    assert len(done.err.splitlines()) == len(said)


def test_version_and_schema():
    assert run("--version").out == f"driftmon {version('driftmon')}\n"
    assert "features" in json.loads(run("schema").out)["properties"]
