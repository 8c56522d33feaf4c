import json
import subprocess

import pytest

import driftmon
from driftmon.operations.bundle import BUNDLED, placed
from tests.monitors import day, values, write_config, write_day, write_days
from tests.servers import ROOT, free_port, program
from tests.stack import exposed, pushgateway


def run(*arguments, status=0):
    done = subprocess.run([program("driftmon"), *map(str, arguments)], capture_output=True, text=True, check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    return done


@pytest.fixture
def write(tmp_path):
    write_days(tmp_path / "data", (0, 1, 2, 4))
    write_day(tmp_path / "data", day(5), shift=1)

    def config(name, **changes):
        path = tmp_path / f"monitors/{name}.yml"
        return write_config(path, **{"name": name, "data": "../data", "history": "../history"} | changes)

    return config


def test_status_shows_the_newest_verdict_of_each_monitor_worst_first(write, tmp_path):
    driftmon.check(write("calm"), at=day(5))
    for end in (6, 5):
        driftmon.check(write("drifting"), at=day(end))
    write("new")
    write("old", enabled=False)
    write("typo", windw="[bold]1d")

    rows = [json.loads(line) for line in run("status", tmp_path / "monitors", "--json", status=2).stdout.splitlines()]
    table = run("status", tmp_path / "monitors", status=2).stdout

    expected = {"typo.yml": "error", "drifting": "critical", "new": "unknown", "calm": "ok", "old": "retired"}
    assert [(row["monitor"], row["status"]) for row in rows] == list(expected.items())
    assert "price" in rows[1]["incidents"][0]["features"]
    assert [tuple(line.split()[1::-1]) for line in table.splitlines()[2:] if line[0] != " "] == list(expected.items())
    assert rows[1]["incidents"][0]["id"] in table


def test_after_a_failed_push_the_verdict_is_shown_and_publish_sends_it(write, tmp_path):
    port = free_port()
    config = write("shop", export={"pushgateway": f"http://127.0.0.1:{port}"})
    write("empty")

    failed = run("check", config, "--at", f"{day(6):%F}", status=1)
    assert "CRITICAL" in failed.stdout
    assert "driftmon publish" in " ".join(failed.stderr.split())

    with pushgateway(tmp_path, port=port) as gateway:
        assert "monitor empty" in " ".join(run("publish", config.parent, status=1).stderr.split())
        assert values(exposed(gateway), "driftmon_monitor_status", monitor="shop") == [2]
        run("check", config, "--at", f"{day(5):%F}")  # declining an older window is no failure
        assert values(exposed(gateway), "driftmon_monitor_status", monitor="shop") == [2]


def test_expect_lists_monitors_where_they_export_and_retires_the_disabled(write, tmp_path):
    driftmon.check(write("old", export={"textfile": "../metrics/old.prom"}), at=day(5))
    write("old", enabled=False, export={"textfile": "../metrics/old.prom"})
    write("new", labels={"team": "risk"}, export={"textfile": "../metrics/new.prom"})
    write("silent")
    write("typo", windw="1d")

    assert "windw" in run("expect", tmp_path / "monitors", "--inventory", "risk", status=2).stderr

    (listing,) = (tmp_path / "metrics").iterdir()
    assert values(listing.read_bytes(), "driftmon_expected", monitor="new", team="risk", inventory="risk") == [1]
    assert sorted(values(listing.read_bytes(), "driftmon_expected")) == [0, 1]


def test_the_history_and_a_backtest_export_the_same_past(write):
    config = write("shop")
    for end in (3, 5, 6):
        driftmon.check(config, at=day(end))
    span = "--start", f"{day(4):%F}", "--end", f"{day(6):%F}"

    text = run("openmetrics", config, *span).stdout

    points = [line.split()[1:] for line in text.splitlines() if line.startswith("driftmon_monitor_status")]
    assert [list(map(float, point)) for point in points] == [[0, day(5).timestamp()], [2, day(6).timestamp()]]
    assert text.endswith("# EOF\n")
    assert run("openmetrics", config, "--backtest", *span).stdout == text
    assert "--start" in run("openmetrics", config, "--backtest", status=2).stderr


def test_bundle_writes_the_shipped_files_and_keeps_edits(tmp_path):
    rules = tmp_path / "configs/prometheus/alerts.yml"
    run("bundle", tmp_path)
    assert all((tmp_path / placed(name)).read_bytes() == (ROOT / name).read_bytes() for name in BUNDLED)
    assert {path.name for path in (tmp_path / "dags").rglob("*")} == {"drift_monitors.py", "monitors"}
    assert {path.name for path in (tmp_path / "examples/dags").iterdir()} == {
        path.name for path in ROOT.glob("dags/examples/*.py")
    }

    rules.write_text("edited")
    assert "--force" in run("bundle", tmp_path, status=2).stderr
    assert rules.read_text() == "edited"

    run("bundle", tmp_path, "--force", "--runbook-url", "https://wiki.example/runbook")
    assert "runbook_url: https://wiki.example/runbook#driftmonnodata\n" in rules.read_text()


def test_a_folder_without_monitors_is_bad_usage(tmp_path):
    assert "no monitor" in run("status", tmp_path, status=2).stderr
