"""The whole path on real servers: Airflow, an S3 store, a Pushgateway, Prometheus and Alertmanager."""

import json
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import urllib3
from pyarrow import fs
from scipy.stats import wasserstein_distance

from tests.airflow.deployment import deployment
from tests.monitors import day, table, values, write_config, write_day, write_days
from tests.servers import ROOT, eventually, free_port, program, running
from tests.stack import alertmanager, exposed, prometheus, promtool, pushgateway, recorder

# It is about noon in this zone, so no day ends there while the tests run.
ZONE = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"
TODAY = datetime.now(ZoneInfo(ZONE)).replace(hour=0, minute=0, second=0, microsecond=0)
SECRET = "a-secret-of-the-store"
END = "driftmon_window_end_timestamp_seconds"
BY_CONNECTION = {"pushgateway": {"connection": "gateway"}}


def ago(days):
    return TODAY - timedelta(days=days)


def write_monitors(home, gateway):
    def write(name, **changes):
        write_config(home / f"monitors/{name}.yml", **{"name": name, "data": home / "data"} | changes)

    unused = {"assets": ["unused"]}
    write(
        "flights",
        reference={"path": home / "data", "start": day(0), "end": day(6)},
        schedule={"assets": [{"name": "orders", "uri": "s3://lake/orders"}]},
        history=home / "history",
        export=BY_CONNECTION,
        labels={"team": "risk"},
        dashboard_url="https://grafana.example/d/driftmon-monitor",
    )
    write(
        "daily",
        data="s3://lake/daily",
        connection="store",
        timezone=ZONE,
        delay="1h",
        ready={"marker": "s3://lake/daily/date=%Y-%m-%d/_SUCCESS", "deadline": "1d"},
        history="s3://lake/history",
        export=BY_CONNECTION,
    )
    shards = {"count": 2, "path": home / "shards"}
    write("keyed", schedule={"assets": ["s3://lake/keyed"], "partitioned": True}, shards=shards)
    write("misplaced", schedule=unused, data=home / "nowhere")
    write(
        "offline", schedule=unused, history=home / "history", export={"pushgateway": f"http://127.0.0.1:{free_port()}"}
    )
    write("unstored", schedule=unused, history=home / "blocked/history", export=BY_CONNECTION)
    (home / "blocked").touch()  # a file, where the history needs a folder
    write("retired", enabled=False, export={"pushgateway": gateway})
    write("typo", windw="1d")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    with ExitStack() as stack:
        enter, port = stack.enter_context, free_port()
        enter(running([program("moto_server"), "-H", "127.0.0.1", "-p", port], home / "s3.log", port=port))
        extra = {"endpoint_url": f"http://127.0.0.1:{port}", "region_name": "us-east-1"}
        store = fs.S3FileSystem(
            access_key="key",
            secret_key=SECRET,
            region=extra["region_name"],
            endpoint_override=extra["endpoint_url"],
            allow_bucket_creation=True,
        )
        webhook, notifications = enter(recorder())
        gateway = enter(pushgateway(home))
        metrics = enter(prometheus(home, gateway, enter(alertmanager(home, webhook))))

        first_days = write_days(home / "data", range(6))
        for date in (*map(day, range(3)), *map(ago, (4, 3, 2))):
            write_day("lake/daily", date, filesystem=store)
        write_monitors(home, gateway)
        urllib3.request("PUT", f"{gateway}/metrics/job/driftmon/monitor/retired", body=b"driftmon_left_over 1\n")
        host, gateway_port = gateway.removeprefix("http://").split(":")
        connections = {
            "AIRFLOW_CONN_GATEWAY": {"conn_type": "pushgateway", "host": host, "port": int(gateway_port)},
            "AIRFLOW_CONN_STORE": {"conn_type": "aws", "login": "key", "password": SECRET, "extra": extra},
        }
        dags = ROOT / "dags", ROOT / "tests/airflow/site"
        airflow = enter(deployment(home, dags, **{name: json.dumps(value) for name, value in connections.items()}))
        yield SimpleNamespace(
            airflow=airflow,
            home=home,
            store=store,
            gateway=gateway,
            prometheus=metrics,
            notifications=notifications,
            first_days=first_days,
        )


def test_drift_pages_and_retrains_once_an_incident_and_a_clean_partition_resolves_it(site):
    airflow = site.airflow
    airflow.unpause("retrain_on_drift")

    def land(number, shift, rows=600):
        live = write_day(site.home / "data", day(number), shift, rows, seed=number)
        return live, airflow.emit("orders", "driftmon_flights", extra={"partition": f"{day(number):%F}"}).finish()

    def pages(status):
        sent = (request.json() for request in site.notifications if request.path == "/page")
        return [page for page in sent if (page["groupLabels"].get("monitor"), page["status"]) == ("flights", status)]

    def announced():
        events = airflow.api(f"assets/events?asset_id={airflow.asset('driftmon://flights/drift')}")["asset_events"]
        return sorted(datetime.fromisoformat(event["extra"]["window"]["start"]) for event in events)

    live, run = land(10, shift=1)
    assert run.xcom()["status"] == "critical"
    assert "CRITICAL" in run.log("check")

    query = 'driftmon_distance{monitor="flights", kind="distribution", feature="price"}'
    distance = eventually(lambda: site.prometheus.values(query), "a scrape")
    expected = wasserstein_distance(pa.concat_tables(site.first_days)["price"], live["price"])
    assert distance == pytest.approx([expected], abs=1e-9)
    own_lines = [line for line in exposed(site.gateway).splitlines(keepends=True) if b" driftmon_" in b" " + line]
    promtool("check", "metrics", text=b"".join(line for line in own_lines if b"left_over" not in line))

    (page,) = eventually(lambda: pages("firing"), "a page")
    (alert,), (incident,) = page["alerts"], run.xcom()["incidents"]
    assert (alert["labels"]["alertname"], alert["labels"]["incident"]) == ("DriftmonDriftCritical", incident["id"])
    assert alert["annotations"]["summary"] == f"flights: {incident['summary']}"
    assert alert["labels"]["team"] == "risk"
    assert alert["annotations"]["dashboard_url"].endswith("?var-monitor=flights")
    assert alert["annotations"]["report_url"] == run.api("/taskInstances/check/links")["extra_links"]["Drift report"]
    (event,) = airflow.runs("retrain_on_drift", 1)[0].finish().xcom("retrain")
    assert (event["features"][0], event["incidents"][0]["id"]) == ("price", incident["id"])

    run.clear("publish").finish()
    land(11, shift=1)
    assert announced() == [day(10)]

    land(13, shift=0)
    eventually(lambda: pages("resolved"), "the page to resolve")
    assert len(pages("firing")) == 1

    land(12, shift=1)  # late, and older than what is published
    assert announced() == [day(10)]
    assert values(exposed(site.gateway), END, monitor="flights") == [day(14).timestamp()]

    _, broken = land(14, shift=2, rows=60)
    alarms = {check["kind"] for check in broken.xcom()["checks"] if check["status"] in ("warning", "critical")}
    assert {"volume", "distribution"} <= alarms
    land(15, shift=1)
    airflow.runs("retrain_on_drift", 2)[1].finish()
    assert announced() == [day(10), day(15)]


def test_scheduled_backfilled_manual_and_cleared_runs_on_an_object_store(site):
    airflow, store = site.airflow, site.store

    def start_of(run):
        return datetime.fromisoformat(run.finish().xcom()["window"]["start"])

    (scheduled,) = airflow.runs("driftmon_daily", 1)
    scheduled.reach("wait", "up_for_reschedule")
    write_day("lake/daily", ago(1), filesystem=store)
    store.open_output_stream(f"lake/daily/date={ago(1):%F}/_SUCCESS").close()
    assert start_of(scheduled.clear("wait")) == ago(1)

    write_day("lake/daily", ago(3), shift=1, filesystem=store)
    airflow.api("backfills", {"dag_id": "driftmon_daily", "from_date": str(ago(3)), "to_date": str(ago(2))})
    backfilled = airflow.runs("driftmon_daily", 2, "backfill")
    assert {start_of(run): run.xcom()["status"] for run in backfilled} == {ago(3): "critical", ago(2): "ok"}
    assert len(store.get_file_info(fs.FileSelector("lake/history/daily"))) == 3
    assert values(exposed(site.gateway), END, monitor="daily") == [TODAY.timestamp()]
    assert values(exposed(site.gateway), "driftmon_monitor_status", monitor="daily") == [0]

    write_day("lake/daily", ago(3), filesystem=store)
    mended = next(run for run in backfilled if start_of(run) == ago(3)).clear("check")
    manual = airflow.trigger("driftmon_daily")
    assert (start_of(mended), mended.xcom()["status"]) == (ago(3), "ok")
    assert start_of(manual) == ago(1)
    assert SECRET not in manual.log("*") + json.dumps(manual.xcom())


def test_a_report_opens_only_for_those_who_may_read_its_dag(site):
    run = site.airflow.trigger("driftmon_daily", at=f"{ago(3):%F}").finish()
    link = run.api("/taskInstances/check/links")["extra_links"]["Drift report"]

    def get(url, user=None, token=None):
        token = site.airflow.sign_in(user) if user else token
        headers = {"Cookie": f"_token={token}"} if token else {}
        return urllib3.request("GET", url, headers=headers, timeout=120, redirect=False)

    page = get(link, "reader")
    assert page.status == 200, page.data
    assert "price" in page.data.decode()
    assert f"{ago(4):%F}" in page.data.decode()
    assert get(link).status == 401
    assert get(link, token="expired").status in (401, 403)
    assert get(link, "outsider").status == 403
    assert get(link.replace("driftmon_daily", "upstream"), "outsider").status == 404
    assert get(link[:-16] + "20990101T000000Z", "reader").status == 404


def test_a_partition_key_picks_the_window_and_shards_give_the_same_distance(site):
    parts = [table(seed, shift=1, rows=300) for seed in (1, 2)]
    (site.home / f"data/date={day(20):%F}").mkdir()
    for index, part in enumerate(parts):
        pq.write_table(part, site.home / f"data/date={day(20):%F}/{index}.parquet")

    run = site.airflow.emit("s3://lake/keyed", "driftmon_keyed", partition_key=f"{day(20):%F}").finish()
    result = run.xcom()
    (price,) = (check for check in result["checks"] if (check["kind"], check["feature"]) == ("distribution", "price"))
    expected = wasserstein_distance(pa.concat_tables(site.first_days[:3])["price"], pa.concat_tables(parts)["price"])
    assert [task["task_id"] for task in run.instances()].count("summarise") == 2
    assert (result["window"]["start"], result["rows"]["live"]) == (day(20).isoformat(), 600)
    assert price["distance"] == pytest.approx(expected, abs=(price["error_bound"] or 0) + 1e-9)

    empty = site.airflow.emit("s3://lake/keyed", "driftmon_keyed", partition_key=f"{day(21):%F}").finish()
    assert empty.xcom()["status"] == "no_data"
    assert [path for path in (site.home / "shards").rglob("*") if path.is_file()] == []


def test_tasks_share_no_disk_and_a_gate_fails_without_retrying(site, tmp_path):
    write_days(tmp_path / "first/data", range(3))
    write_day(tmp_path / "first/data", day(5), shift=1)
    folders = {name: str(tmp_path / name) for name in ("first", "second")}
    for name in folders:
        write_config(tmp_path / name / "monitor.yml", name="apart", history="history", export=BY_CONNECTION)

    run = site.airflow.trigger("two_machines", at=f"{day(6):%F}", **folders).finish("failed")

    assert run.states() == {"check": "success", "lose_first_machine": "success", "publish": "success", "gate": "failed"}
    assert f"(incident {run.xcom()['incidents'][0]['id']})" in run.log("gate")
    assert {task["try_number"] for task in run.instances()} == {1}
    assert all(check["plot"] is None for check in run.xcom()["checks"])
    assert values(exposed(site.gateway), "driftmon_monitor_status", monitor="apart") == [2]


def test_data_errors_fail_at_once_and_network_errors_retry_without_scoring_again(site):
    misplaced, offline = (site.airflow.trigger(f"driftmon_{name}", day(30)) for name in ("misplaced", "offline"))

    misplaced.finish("failed")
    assert {task["task_id"]: task["try_number"] for task in misplaced.instances()} == {"check": 1, "publish": 0}
    assert "nowhere" in misplaced.log("check")

    offline.reach("publish", "up_for_retry")
    assert offline.states()["check"] == "success"
    assert "can send a stored result again" in offline.log("publish")
    assert len(list((site.home / "history/offline").iterdir())) == 1


def test_a_verdict_that_cannot_be_stored_is_still_pushed_and_the_run_fails(site):
    write_day(site.home / "data", day(25), shift=3)

    run = site.airflow.trigger("driftmon_unstored", at=f"{day(26):%F}").finish("failed")

    assert "blocked/history" in run.log("check")
    assert values(exposed(site.gateway), "driftmon_monitor_status", monitor="unstored") == [2]
    assert 2 in values(exposed(site.gateway), "driftmon_incident", monitor="unstored")


def test_a_broken_file_shows_as_a_failing_dag_and_the_inventory_lists_and_retires(site):
    broken = site.airflow.runs("driftmon-default-broken-typo_yml", 1)[0].finish("failed")
    assert "Did you mean 'window'" in broken.log("load_config")
    assert "driftmon_retired" not in site.airflow.dags()

    # One monitor's gateway is down, which fails the task and must not keep the list from the other.
    first = site.airflow.runs("driftmon-default-inventory", 1)[0]
    eventually(lambda: "failed 3 times" in first.log("export"), "the inventory's first try")
    text = exposed(site.gateway)
    listed = {name: values(text, "driftmon_expected", monitor=name) for name in ("daily", "typo.yml", "retired")}
    assert listed == {"daily": [1], "typo.yml": [0], "retired": []}
    assert b"driftmon_left_over" not in text


def test_the_gate_example_scores_a_sound_day_and_skips_a_broken_one(site):
    write_day(site.home / "data", day(6))
    write_day(site.home / "data", day(7), rows=40)
    site.airflow.unpause("gate_scoring")

    sound, broken = (site.airflow.trigger("gate_scoring", day(number + 1)) for number in (6, 7))

    assert sound.finish().states()["score"] == "success"
    assert broken.finish().states() == {"wait": "success", "check": "success", "gate": "skipped", "score": "skipped"}
    site.airflow.runs("gate_scoring", 1, "scheduled")[0].reach("wait", "up_for_reschedule")  # yesterday has no rows


def test_the_provider_and_its_connection_type_are_known_to_airflow(site):
    providers = site.airflow.api("providers")["providers"]
    given = {"connection_id": "new", "conn_type": "pushgateway", "host": site.gateway}
    given |= dict.fromkeys(["extra", "login", "password", "port", "schema"])

    assert "driftmon" in [provider["package_name"] for provider in providers]
    assert site.airflow.api("connections/test", given) == {"status": True, "message": "The Pushgateway answered."}
    assert site.airflow.listeners() == {"127.0.0.1"}
