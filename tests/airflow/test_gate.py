from dataclasses import replace

import pytest
from airflow.sdk.exceptions import AirflowFailException

from driftmon.airflow.operators import DriftGateOperator
from driftmon.errors import ConfigError
from tests.monitors import a_check, a_result, an_incident, day

EMPTY_COLUMN, DRIFT = a_check("critical", "missing"), a_check("warning", feature="weight")


def objection(result, **options):
    summary = result.to_dict(plots=False) | {"checked_at": day(9).isoformat(), "earlier": []}
    try:
        DriftGateOperator(task_id="gate", result=summary, **options).execute({})
    except AirflowFailException as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    ("options", "closed_by"),
    [
        ({}, ["price changed"]),
        ({"level": "warning"}, ["price changed", "weight changed"]),
        ({"level": "warning", "kinds": ["drift"]}, ["weight changed"]),
        ({"level": "warning", "kinds": ["broken"]}, ["price changed"]),
        ({"level": "warning", "kinds": ["schema", "missing"]}, ["price changed"]),
        ({"kinds": ["drift", "schema"]}, []),
    ],
)
def test_the_gate_closes_for_incidents_of_its_level_and_kinds(options, closed_by):
    said = objection(a_result(4, EMPTY_COLUMN, DRIFT), **options) or ""

    assert [text for text in ("price changed", "weight changed") if text in said] == closed_by


def test_an_incident_is_named_once_however_many_checks_it_has():
    checks = EMPTY_COLUMN, a_check("critical", "missing", "weight")
    result = a_result(4, *checks, incidents=(an_incident(*checks, id="first", summary="Two columns are empty."),))

    assert objection(result) == "The gate is closed: Two columns are empty (incident first)."


@pytest.mark.parametrize(("held", "closed"), [("accepted", False), ("event", True), ("alert_after", True)])
def test_only_an_acceptance_opens_the_gate_for_an_incident(held, closed):
    result = a_result(4, EMPTY_COLUMN, incidents=(an_incident(EMPTY_COLUMN, held=held),))

    assert bool(objection(result)) == closed


def test_a_window_that_was_not_judged_closes_the_gate_unless_that_is_allowed():
    empty = a_result(4, a_check("no_data"), reason="it has no rows")

    assert "it has no rows" in objection(empty, kinds=["drift"])
    assert objection(empty, allow_no_data=True) is None
    with pytest.raises(ConfigError, match="broken, drift, performance, distribution"):
        objection(empty, kinds=["brokn"])


@pytest.mark.parametrize(
    ("options", "closed"), [({}, True), ({"kinds": ["performance"]}, True), ({"kinds": ["broken"]}, False)]
)
def test_a_fall_that_late_labels_showed_closes_the_gate_in_a_window_without_labels(options, closed):
    fall = replace(an_incident(EMPTY_COLUMN), kind="performance", checks=())

    assert bool(objection(a_result(4, a_check("ok"), incidents=(fall,)), **options)) == closed
