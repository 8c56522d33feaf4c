"""A critical verdict reaches the gateway whatever else fails, and the run still fails."""

import json
import shutil

import pytest

import driftmon
from driftmon.errors import ConfigError, DataError, TransientError
from driftmon.operations.failures import deferred_failures
from tests.cli.running import run
from tests.monitors import day, values, write_config, write_day, write_days
from tests.stack import exposed, pushgateway


def block(path):
    """Put a file where a folder must be. Unlike permissions, that stops root too."""
    shutil.rmtree(path)
    path.touch()


def truncate_earlier(home):
    next((home / "history/shop").iterdir()).write_text("{")


def mistype_earlier(home):
    file = next((home / "history/shop").iterdir())
    document = json.loads(file.read_text())
    document["checks"][0] |= {"score": "high", "thresholds": {"warning": 1, "critical": 2}}
    file.write_text(json.dumps(document))


FAULTS = {
    "the history cannot be written": lambda home: block(home / "history"),
    "the history cannot be listed": lambda home: block(home / "history/shop"),
    "an earlier document is cut short": truncate_earlier,
    "an earlier document has a wrong type": mistype_earlier,
    "the textfile cannot be written": lambda home: block(home / "metrics"),
}


@pytest.fixture
def site(tmp_path):
    write_days(tmp_path / "data", (0, 1, 2, 4))
    write_day(tmp_path / "data", day(5), shift=3)
    with pushgateway(tmp_path) as gateway:
        export = {"pushgateway": gateway, "textfile": "metrics/shop.prom", "report": "shop.html"}
        config = write_config(tmp_path / "shop.yml", history="history", export=export)
        assert driftmon.check(config, at=day(5)).status == "ok"
        yield config, gateway


@pytest.mark.parametrize("fault", FAULTS)
def test_python_publishes_what_is_known_and_then_raises(site, tmp_path, fault):
    config, gateway = site
    FAULTS[fault](tmp_path)

    with pytest.raises(DataError, match=r"history|metrics"):
        driftmon.check(config, at=day(6))

    assert values(exposed(gateway), "driftmon_monitor_status") == [2]
    assert "critical" in (tmp_path / "shop.html").read_text().split("</style>")[1]


@pytest.mark.parametrize("fault", ["the history cannot be listed", "an earlier document is cut short"])
def test_the_command_shows_publishes_and_reports_and_then_fails(site, tmp_path, fault):
    config, gateway = site
    FAULTS[fault](tmp_path)

    done = run("check", config, "--at", f"{day(6):%F}", "--html", tmp_path / "own.html", status=1)

    assert "CRITICAL" in done.out
    assert len(lines := [line for line in done.err.splitlines() if "history/shop" in line]) == len(set(lines)) > 0
    assert values(exposed(gateway), "driftmon_monitor_status") == [2]
    assert "price" in (tmp_path / "own.html").read_text()


def test_deferred_failures_are_raised_together_and_are_retried_if_one_can_be():
    def steps():
        with deferred_failures() as attempt:
            for error in (ConfigError("bad key"), ConfigError("bad key")):
                with attempt():
                    raise error
            raise TransientError("gateway down")

    with pytest.raises(TransientError, match=r"^bad key\ngateway down$"):
        steps()
