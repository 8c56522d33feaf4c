"""A change in how labels follow from inputs, on real Airflow and Prometheus: nothing shows it until the labels come."""

import json
from contextlib import ExitStack
from datetime import datetime

import pytest

from tests.airflow.deployment import deployment
from tests.model.scored import BINARY, config, scored, write
from tests.monitors import day
from tests.servers import ROOT, eventually
from tests.stack import alertmanager, prometheus, pushgateway, recorder


def test_a_fall_pages_and_retrains_once_its_labels_come_two_days_late(tmp_path):
    days = {number: scored(number, flipped=0.3) for number in (3, 4, 5)}
    with ExitStack() as stack:
        webhook, notifications = stack.enter_context(recorder())
        gateway = stack.enter_context(pushgateway(tmp_path))
        server = stack.enter_context(
            prometheus(tmp_path, gateway, stack.enter_context(alertmanager(tmp_path, webhook)))
        )
        target = {"path": str(tmp_path / "labels"), "column": "label", "join_on": "id", "within": "3d"}
        model = BINARY | {"target": target, "metrics": ["accuracy"]}
        settings = config(tmp_path, model=model, schedule={"assets": ["unused"]}, export={"pushgateway": gateway})
        (tmp_path / "monitors").mkdir()
        (tmp_path / "monitors/shop.yml").write_text(json.dumps(settings))
        write(tmp_path / "labels", 0, scored(0)[["id", "label"]])
        airflow = stack.enter_context(deployment(tmp_path, [ROOT / "dags"]))

        def check(number):
            write(tmp_path / "data", number, days[number].drop(columns="label"))
            return airflow.trigger("driftmon_shop", at=f"{day(number + 1):%F}").finish().xcom()["incidents"]

        assert (check(3), check(4)) == ([], [])
        write(tmp_path / "labels", 3, days[3][["id", "label"]])
        (incident,) = check(5)

        (page,) = eventually(lambda: [own.json() for own in notifications if own.path == "/page"], "a page")
        (alert,) = page["alerts"]
        assert (alert["labels"]["alertname"], alert["labels"]["incident"]) == (
            "DriftmonPerformanceCritical",
            incident["id"],
        )
        assert "labels no longer follow from inputs" in alert["annotations"]["summary"]
        assert datetime.fromisoformat(incident["since"]) == day(3)
        exported = server.values('driftmon_performance{kind="performance", feature="accuracy", side="live"}')
        assert exported == [pytest.approx((days[3]["label"] == days[3]["predicted"]).mean())]
        (event,) = eventually(lambda: airflow.api("assets/events")["asset_events"], "the retraining event")
        assert event["extra"]["incidents"][0]["id"] == incident["id"]
