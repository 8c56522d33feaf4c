"""What reaches a person, through a real Pushgateway, Prometheus and Alertmanager on the shipped configs."""

import time
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from ruamel.yaml import YAML

import driftmon
from driftmon.operations import demo
from tests.cli.running import run
from tests.monitors import day, write_config, write_day, write_days
from tests.servers import eventually
from tests.stack import alertmanager, prometheus, pushgateway, recorder

REPORT = "https://reports.example/latest.html"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    home = tmp_path_factory.mktemp("notifications")
    with ExitStack() as stack:
        webhook, received = stack.enter_context(recorder())
        gateway = stack.enter_context(pushgateway(home))
        server = stack.enter_context(prometheus(home, gateway, stack.enter_context(alertmanager(home, webhook))))

        def sent(monitor, status="firing"):
            """The monitor's notifications so far, each with its receiver."""
            bodies = (request.json() for request in received)
            return [
                body for body in bodies if (body["groupLabels"].get("monitor"), body["status"]) == (monitor, status)
            ]

        def settle(result):
            """Wait until Prometheus has the window, and Alertmanager has had time to send what follows from it."""
            query = f'driftmon_window_end_timestamp_seconds{{monitor="{result.monitor}"}}'
            eventually(lambda: server.values(query) == [result.end.timestamp()], "a scrape")
            time.sleep(4)  # a rule evaluation and a group interval, as shortened for the tests

        yield SimpleNamespace(
            export={"export": {"pushgateway": gateway}, "report_url": REPORT}, sent=sent, settle=settle
        )


def test_the_blizzard_is_one_notification_with_its_sentence_and_its_report(site, tmp_path):
    demo.lay_out(tmp_path / "data/flights")
    config = YAML().load(demo.CONFIG.replace("ROOT", str(tmp_path))) | site.export
    assert driftmon.check(config, at="2013-02-08").incidents == ()

    first = driftmon.check(config, at="2013-02-09")
    (page,) = eventually(lambda: site.sent("flights"), "the page")
    site.settle(driftmon.check(config, at="2013-02-10"))  # the blizzard's second day
    site.settle(driftmon.check(config, at="2013-02-11"))
    eventually(lambda: site.sent("flights", "resolved"), "the page to resolve")

    assert site.sent("flights") == [page]
    (alert,), incident = page["alerts"], first.incidents[0]
    assert (page["receiver"], alert["labels"]["alertname"]) == ("page", "DriftmonDataBroken")
    assert alert["labels"]["incident"] == incident.id
    assert alert["annotations"]["summary"] == f"flights: {incident.summary}"
    assert "51%" in incident.summary  # 472 of the day's 930 flights were cancelled
    assert alert["annotations"]["report_url"] == REPORT


def test_a_month_of_drift_is_one_notification_and_a_new_fault_in_it_is_another(site, tmp_path):
    data = tmp_path / "data"
    write_days(data, range(14))
    reference = {"path": str(data), "start": day(0), "end": day(14)}
    config = write_config(tmp_path / "shop.yml", reference=reference, history="history", **site.export)

    ages = []
    for number in range(14, 56):  # `price` creeps up by 0.03 standard deviations a day
        write_day(data, day(number), shift=0.03 * (number - 13))
        result = driftmon.check(config, at=day(number + 1))
        ages += [(result.end - incident.since).days for incident in result.incidents]
        if ages and ages[-1] % 15 == 1:  # by then the sentence has other figures
            site.settle(result)
    assert ages[-1] > 30
    (ticket,) = eventually(lambda: site.sent("shop"), "the ticket")
    assert (ticket["receiver"], ticket["commonLabels"]["alertname"]) == ("ticket", "DriftmonDriftWarning")

    rows = write_day(data, day(56), shift=0.03 * 43)
    emptied = pa.array(rows["price"].to_numpy(), mask=np.arange(len(rows)) % 2 == 0)
    pq.write_table(rows.set_column(0, "price", emptied), data / f"date={day(56):%F}/part-0.parquet")
    site.settle(driftmon.check(config, at=day(57)))
    eventually(lambda: len(site.sent("shop")) > 1, "the page")

    _, page = site.sent("shop")
    (alert,) = page["alerts"]
    assert (page["receiver"], alert["labels"]["alertname"]) == ("page", "DriftmonDataBroken")
    assert "price" in alert["annotations"]["summary"]
    assert page["groupKey"] != ticket["groupKey"]
    assert site.sent("shop", "resolved") == []

    run("accept", config, alert["labels"]["incident"])
    (resolved,) = eventually(lambda: site.sent("shop", "resolved"), "the accepted page to resolve")
    assert resolved["groupKey"] == page["groupKey"]
