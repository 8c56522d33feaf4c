"""Grafana itself is not run. Every query is, on a real Prometheus that holds an exported past and live pushes."""

import json
import re
import runpy
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

import driftmon
from driftmon.config import load_monitor
from driftmon.operations.fleet import export_expected, load_fleet
from driftmon.operations.past import history_metrics
from tests.model import scored
from tests.monitors import day, write_config, write_day, write_days
from tests.servers import ROOT, eventually
from tests.stack import prometheus, promtool, pushgateway

DASHBOARDS = {path.name: json.loads(path.read_text()) for path in sorted((ROOT / "dashboards").glob("*.json"))}
PANELS = {panel["title"]: panel for dashboard in DASHBOARDS.values() for panel in dashboard["panels"]}
OF_MODEL = {panel["title"] for panel in DASHBOARDS["model.json"]["panels"]}
MIDNIGHT = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def ago(days):
    return MIDNIGHT - timedelta(days=days)


def filled(query, interval="1m"):
    for name, value in {
        "$monitor": "shop",
        "$feature": "price",
        "$metric": "accuracy",
        "$__interval": interval,
    }.items():
        query = query.replace(name, value)
    return query


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    home = tmp_path_factory.mktemp("dashboards")
    write_days(home / "data", range(3))
    for days in (5, 4, 3, 2):
        write_day(home / "data", ago(days), shift=days == 2)
    span = {"path": "data", "start": day(0), "end": day(3)}
    references = [span | {"model_version": "v1"}, span | {"model_version": "v2", "from": ago(3)}]
    features = {"price": {"importance": 3, "thresholds": {"warning": 4, "critical": 8, "measure": "distance"}}}
    with pushgateway(home) as gateway:
        own = {"reference": references, "features": features | {"weight": {"importance": 1}}, "history": "history"}
        config = write_config(home / "shop.yml", export={"pushgateway": gateway}, **own)
        write_config(home / "new.yml", name="new", export={"pushgateway": gateway})
        *_, newest = (driftmon.check(config, at=ago(days)) for days in (4, 3, 2, 1))
        export_expected(load_fleet([home]), "default")
        (home / "past.om").write_bytes(history_metrics(load_monitor(config), None, None))
        promtool("tsdb", "create-blocks-from", "openmetrics", home / "past.om", home / "tsdb")
        with prometheus(home, gateway) as server:
            eventually(lambda: server.values("ALERTS_FOR_STATE{monitor='shop'}"), "an alert")
            yield SimpleNamespace(prometheus=server, newest=newest)


def test_the_committed_json_is_what_the_code_generates():
    generated = runpy.run_path(ROOT / "dashboards/generate.py")["documents"]()

    assert {name: json.loads(text) for name, text in generated.items()} == DASHBOARDS, "run `make dashboards`"


@pytest.mark.parametrize("name", DASHBOARDS)
def test_a_dashboard_opens_on_the_default_data_source_and_uses_no_other(name):
    chosen = DASHBOARDS[name]["templating"]["list"][0]

    assert (chosen["name"], chosen["type"], chosen["current"]["value"]) == ("datasource", "datasource", "default")
    assert {panel["datasource"]["uid"] for panel in DASHBOARDS[name]["panels"]} == {"${datasource}"}


def test_every_query_returns_data(site):
    queries = [
        target["expr"] for title, panel in PANELS.items() if title not in OF_MODEL for target in panel["targets"]
    ]

    assert len(queries) > 25
    assert [query for query in queries if not site.prometheus.values(filled(query))] == []


def test_every_query_and_variable_of_the_model_returns_data(tmp_path):
    scored.write(tmp_path / "data", 3, scored.scored(3, spread=0.3))
    with pushgateway(tmp_path) as gateway, prometheus(tmp_path, gateway) as server:
        driftmon.check(scored.config(tmp_path, export={"pushgateway": gateway}), day(4))
        eventually(lambda: server.values("driftmon_performance"), "a scrape")
        queries = [target["expr"] for title in OF_MODEL for target in PANELS[title]["targets"]]

        assert [query for query in queries if not server.values(filled(query))] == []
        for variable, value in zip(
            DASHBOARDS["model.json"]["templating"]["list"][1:], ("shop", "accuracy"), strict=True
        ):
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"])).groups()
            assert server.get(f"label/{label}/values", **{"match[]": selector}) == [value]


def test_every_variable_has_values_and_every_link_a_dashboard(site):
    for dashboard in (DASHBOARDS["fleet.json"], DASHBOARDS["monitor.json"]):
        for variable in dashboard["templating"]["list"][1:]:
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"])).groups()
            assert {"shop", "price"} & set(site.prometheus.get(f"label/{label}/values", **{"match[]": selector}))
    assert set(re.findall(r"/d/([\w-]+)", json.dumps(DASHBOARDS))) == {DASHBOARDS["monitor.json"]["uid"]}


def test_the_panels_show_the_results_own_figures(site):
    def shown(title):
        return site.prometheus.values(filled(PANELS[title]["targets"][0]["expr"]))

    checks = {check.feature: check for check in site.newest.checks if check.kind == "distribution"}
    assert [shown(title) for title in ("Paging", "Tickets", "Quiet", "Missing", "Stopped")] == [[1], [0], [0], [1], [0]]
    rows = site.prometheus.get("query", query=filled(PANELS["Open incidents"]["targets"][0]["expr"]))["result"]
    assert {row["metric"]["summary"] for row in rows} == {incident.summary for incident in site.newest.incidents}
    assert shown("Score against threshold") == [checks["price"].distance]
    assert shown("Top features") == pytest.approx([checks["price"].distance / 4, checks["weight"].pressure])


def test_the_exported_past_is_drawn_and_a_new_model_is_marked_once(site):
    def series(query):
        # Steps that miss midnight, where the points are.
        span = {"start": ago(4).timestamp() + 3600, "end": time.time(), "step": "6h"}
        return site.prometheus.get("query_range", query=filled(query, "6h"), **span)["result"]

    (verdicts,) = series(PANELS["Verdicts"]["targets"][0]["expr"])
    marks = series(DASHBOARDS["monitor.json"]["annotations"]["list"][0]["expr"])

    assert [value for _, value in verdicts["values"]][:4] == ["0", "0", "0", "2"]
    assert {mark["metric"]["model_version"]: [at - 3600 for at, _ in mark["values"]] for mark in marks} == {
        "v1": [ago(4).timestamp()],
        "v2": [ago(2).timestamp()],
    }
