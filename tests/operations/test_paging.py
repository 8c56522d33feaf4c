from datetime import UTC, datetime, timedelta

import pytest

from driftmon.operations import paging_checks
from driftmon.operations.paging import failing_checks, retraining_causes, shows_no_drift
from driftmon.operations.schedule import cron, due
from tests.monitors import a_check, a_result, an_incident, monitor

DRIFT, MILD = a_check("critical"), a_check("warning", "joint", "all")


def held(check, why):
    """A result whose one alarm is held back."""
    return a_result(4, check, incidents=(an_incident(check, held=why),))


def test_the_checks_that_page_are_those_of_alerting_incidents():
    assert paging_checks(monitor(), [a_result(4, DRIFT, MILD, a_check("ok", feature="weight"))]) == [DRIFT, MILD]
    assert paging_checks(monitor(), [a_result(3, DRIFT), held(DRIFT, "alert_after")]) == []


def test_retrain_on_sets_the_level_of_the_checks_and_not_of_the_alert():
    ticket, mild = an_incident(DRIFT, severity="ticket"), an_incident(MILD)
    result = a_result(4, DRIFT, MILD, incidents=(ticket, mild))

    assert retraining_causes(monitor(), result) == [ticket, mild]
    assert retraining_causes(monitor(retrain_on="critical"), result) == [ticket]


@pytest.mark.parametrize("why", ["event", "alert_after", "importance", "accepted"])
def test_drift_that_is_held_back_does_not_retrain(why):
    assert retraining_causes(monitor(), held(DRIFT, why)) == []


@pytest.mark.parametrize(
    ("fields", "retrains"),
    [({}, False), ({"held": "importance"}, False), ({"held": "accepted"}, True), ({"state": "resolved"}, True)],
)
def test_broken_data_is_not_trained_on_until_it_is_mended_or_accepted(fields, retrains):
    fault = a_check("warning", "missing", "weight")
    result = a_result(4, DRIFT, fault, incidents=(an_incident(DRIFT), an_incident(fault, **fields)))

    assert bool(retraining_causes(monitor(), result)) == retrains


def test_only_a_judged_and_sound_window_shows_that_drift_is_over():
    assert shows_no_drift(a_result(4))
    assert shows_no_drift(held(DRIFT, "importance"))
    assert not shows_no_drift(held(DRIFT, "alert_after"))
    assert not shows_no_drift(a_result(4, event="sale"))
    assert not any(shows_no_drift(a_result(4, check)) for check in (MILD, a_check("no_data"), a_check(kind="volume")))


def test_an_acceptance_excuses_only_its_own_checks():
    result = a_result(4, DRIFT, MILD, incidents=(an_incident(MILD), an_incident(DRIFT, held="accepted")))

    assert (failing_checks(result, "warning"), failing_checks(result, "critical")) == ([MILD], [])


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "0 0 * * *"),
        ({"window": "15min"}, "*/15 * * * *"),
        ({"window": "6h"}, "0 */6 * * *"),
        ({"window": "5h"}, "0 */1 * * *"),
        ({"window": "1w"}, "0 0 * * 1"),
        ({"window": "1w", "schedule": "@weekly"}, "0 0 * * 1"),
        ({"window": "1mo", "reference": {"path": "data", "rolling": "3mo"}}, "0 0 1 * *"),
        ({"schedule": "30 2 * * *"}, "30 2 * * *"),
    ],
)
def test_the_schedule_follows_the_window_unless_it_is_given(changes, expected):
    assert cron(monitor(**changes)) == expected


@pytest.mark.parametrize(
    ("changes", "hours"),
    [
        ({}, 24 + 6),
        ({"schedule": {"assets": ["orders"]}}, 24 + 6),
        ({"schedule": "@daily"}, 18 + 6),
        ({"schedule": "@daily", "timezone": "Asia/Tokyo"}, 9 + 6),
        ({"schedule": "0 6 * * 1-5"}, 72 + 6),
        ({"schedule": "@hourly", "window": "1h"}, 1 + 0.5),
        ({"schedule": "@hourly", "window": "1h", "delay": "2h", "ready": {"min_rows": 9, "deadline": "3h"}}, 4.5),
    ],
)
def test_a_monitor_is_overdue_by_its_own_schedule(changes, hours):
    friday_at_six = datetime(2024, 3, 8, 6, tzinfo=UTC)

    assert due(monitor(**changes), friday_at_six) - friday_at_six == timedelta(hours=hours)
