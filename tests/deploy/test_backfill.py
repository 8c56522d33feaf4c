"""The documented backfill, into a real Prometheus that holds another job's recent samples."""

import json
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from driftmon.config import load_monitor
from driftmon.operations import past
from driftmon.outputs import history
from tests.cli.running import run
from tests.monitors import a_result, write_config
from tests.servers import eventually
from tests.stack import prometheus_with, promtool, raw_server

HOUR = timedelta(hours=1)


def store_hours(config, ends):
    for end in ends:
        history.store(load_monitor(config), replace(a_result(0), start=end - HOUR, end=end), end)


@pytest.mark.parametrize("guarded", [True, False], ids=["as shipped", "without the limit"])
def test_another_job_loses_nothing_to_a_backfill_and_a_restart(tmp_path, monkeypatch, guarded):
    if not guarded:  # shows that this test can see the loss
        monkeypatch.setattr(past, "backfill_limit", lambda now: now)
    # A sample with a time of its own stretches the head block over nearly the three hours that it can hold.
    page = f"HTTP/1.0 200 OK\r\ncontent-type: text/plain\r\n\r\norders 7 {int(time.time() - 2.9 * 3600)}000\n".encode()
    config = write_config(tmp_path / "shop.yml", history="history")

    def samples(server, query):
        return [point for series in server.get("query", query=query)["result"] for point in series["values"]]

    with raw_server(lambda request: page) as target:
        job = {"job_name": "other", "scrape_interval": "200ms", "static_configs": [{"targets": [target[7:]]}]}
        (tmp_path / "other.yml").write_text(json.dumps({"scrape_configs": [job]}))
        with prometheus_with(tmp_path, f"--config.file={tmp_path}/other.yml") as server:
            eventually(lambda: len(samples(server, "up[1h]")) >= 8, "some scrapes")
            before = samples(server, "{job='other', __name__=~'up|orders'}[4h]")
            assert len(samples(server, "orders[4h]")) == 1
            store_hours(config, [datetime.now(UTC).replace(microsecond=0) - hours * HOUR for hours in range(8)])
            run("openmetrics", config, "--out", tmp_path / "past.om")
            promtool("tsdb", "create-blocks-from", "openmetrics", tmp_path / "past.om", tmp_path / "tsdb")
    with prometheus_with(tmp_path, f"--config.file={tmp_path}/other.yml") as server:
        after = samples(server, "{job='other', __name__=~'up|orders'}[4h]")
        assert len(samples(server, "driftmon_monitor_status[1d]")) >= 3

    assert ([point for point in before if point not in after] == []) == guarded


@pytest.mark.parametrize(
    ("now", "limit"),
    [("12:59+00:00", "08:00"), ("13:00+00:00", "10:00"), ("14:30+00:00", "10:00"), ("20:00+05:30", "10:00")],
)
def test_the_limit_is_the_last_even_hour_that_is_three_hours_old(now, limit):
    found = past.backfill_limit(datetime.fromisoformat(f"2024-03-05T{now}"))

    assert found == datetime.fromisoformat(f"2024-03-05T{limit}Z")


def test_the_export_says_what_it_left_out_and_writes_no_empty_file(tmp_path):
    config, now = write_config(tmp_path / "shop.yml", history="history"), datetime.now(UTC).replace(microsecond=0)
    store_hours(config, [now, now - 2 * HOUR])
    assert "nothing to export yet" in run("openmetrics", config, "--out", tmp_path / "past.om", status=1).err
    assert not (tmp_path / "past.om").exists()

    store_hours(config, [now - 6 * HOUR])
    assert "Left out 2 of 3 windows" in run("openmetrics", config, "--out", tmp_path / "past.om").err
    assert (tmp_path / "past.om").read_text().count("\ndriftmon_monitor_status") == 1
