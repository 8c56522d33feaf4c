from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from driftmon.errors import ConfigError
from driftmon.outputs.metrics import Metric, Times, exposition, read_gauge, result_samples
from driftmon.result import Limits
from tests.monitors import a_check, a_result, an_incident, day, monitor, values
from tests.stack import promtool


def text_of(result, **changes):
    return exposition(result_samples(monitor(**changes), result, Times(day(6), day(7))))


def test_a_check_becomes_the_documented_gauges():
    check = a_check("warning", segment="origin=JFK", thresholds=Limits(1.5, 4.0, "distance"), figures={"psi": 0.3})
    text = text_of(a_result(4, check, weighted_score=0.15), labels={"team": "risk"})
    own = {"monitor": "shop", "team": "risk", "kind": "distribution", "feature": "price", "segment": "origin=JFK"}

    assert values(text, "driftmon_distance", **own) == [2.0]
    assert values(text, "driftmon_score", **own) == [0.2]
    assert values(text, "driftmon_status", **own) == [1]
    assert values(text, "driftmon_threshold", severity="warning", measure="distance", **own) == [1.5]
    assert values(text, "driftmon_threshold", severity="critical", measure="distance", **own) == [4.0]
    assert values(text, "driftmon_figure", figure="psi", **own) == [0.3]
    assert values(text, "driftmon_weighted_score", team="risk") == [0.15]
    assert values(text, "driftmon_rows", side="reference") == [3000]
    assert values(text, "driftmon_rows", side="live") == [1000]
    assert values(text, "driftmon_window_end_timestamp_seconds") == [day(5).timestamp()]
    assert values(text, "driftmon_last_success_timestamp_seconds") == [day(6).timestamp()]
    assert values(text, "driftmon_muted") == []
    promtool("check", "metrics", text=text)


def test_what_was_not_measured_is_absent():
    text = text_of(replace(a_result(4, a_check("no_data", thresholds=None), reason="no rows"), start=None, end=None))

    assert values(text, "driftmon_status") == values(text, "driftmon_monitor_status") == [-1]
    for name in ("distance", "score", "threshold", "weighted_score", "window_end_timestamp_seconds"):
        assert f"driftmon_{name}".encode() not in text


def test_an_alarm_that_does_not_page_keeps_its_status_and_is_muted():
    held = an_incident(a_check(), held="alert_after")
    text = text_of(a_result(4, a_check(), a_check("ok", feature="weight"), incidents=(held,)))

    assert values(text, "driftmon_status", feature="price") == [2]
    assert values(text, "driftmon_muted", feature="price") == values(text, "driftmon_muted") == [1]


def test_drivers_shares_and_fingerprints_are_exported_and_the_checks_free_text_is_not():
    joint = a_check(kind="joint", feature="all", drivers=("b", "a", "c", "d"), explanation="prose", reason="prose")
    missing = a_check(kind="missing", details={"reference_share": 0.0, "live_share": 0.5})
    result = a_result(
        4, joint, missing, event="prose", model_version="v2", fingerprints={"config": "c", "reference": "r"}
    )
    text = text_of(result, dashboard_url="https://grafana.example/d/driftmon-monitor?orgId=1")

    assert [values(text, "driftmon_driver_rank", driver=name) for name in "bacd"] == [[1], [2], [3], []]
    assert values(text, "driftmon_missing_share") == [0.0, 0.5]
    link = "https://grafana.example/d/driftmon-monitor?orgId=1&var-monitor=shop"
    assert values(text, "driftmon_info", model_version="v2", config="c", reference="r", dashboard_url=link) == [1]
    assert b"prose" not in text


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(min_size=1) | st.just('x"} 1\ndriftmon_monitor_status{monitor="other"} 2'))
def test_any_column_name_stays_one_label_value(name):
    text = text_of(a_result(4, a_check(feature=name)))

    (family,) = (family for family in text_string_to_metric_families(text.decode()) if family.name == "driftmon_score")
    assert [sample.labels["feature"] for sample in family.samples] == [name]
    assert values(text, "driftmon_incident", features=name, summary=f"{name} changed") == [2]
    assert read_gauge(text, Metric.MONITOR_STATUS) == {"shop": 2}


def test_too_many_series_are_refused_with_the_remedy():
    result = a_result(4, *(a_check("ok", feature=f"f{index}") for index in range(10_000)))

    with pytest.raises(ConfigError, match=r"50,007 series.*limit is 50,000.*export\.max_series"):
        text_of(result)


def test_each_open_incident_is_one_series():
    empty = [a_check(kind="missing", feature=name) for name in "abcd"]
    incidents = (
        an_incident(*empty, id="1", since=day(4), summary="Four columns are empty"),
        an_incident(a_check("warning"), id="2", since=day(2), state="ongoing"),
        an_incident(a_check(feature="weight"), id="3", since=day(1), held="accepted"),
        an_incident(a_check(feature="size"), id="4", since=day(0), state="resolved"),
    )
    text = text_of(a_result(4, *empty, incidents=incidents), history="history", labels={"team": "risk"})

    own = {"monitor": "shop", "team": "risk", "kind": "broken", "severity": "page", "features": "a, b, c"}
    when = {"incident": "1", "since": "2024-03-05T00:00:00+00:00"}
    assert values(text, "driftmon_incident", **own, **when, summary="Four columns are empty") == [2]
    assert [values(text, "driftmon_incident", incident=name) for name in "1234"] == [[2], [1], [0], []]
    assert values(text, "driftmon_unwell_since_timestamp_seconds") == [day(2).timestamp()]
    promtool("check", "metrics", text=text)


def test_without_a_history_a_lasting_fault_keeps_one_identity():
    for number in (4, 5):
        incident = an_incident(a_check(), id=f"day {number}", since=day(number))
        text = text_of(a_result(number, a_check(), incidents=(incident,)))

        assert values(text, "driftmon_incident", incident="drift:price", since="") == [2]
        assert values(text, "driftmon_unwell_since_timestamp_seconds") == []
