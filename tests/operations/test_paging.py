from datetime import UTC, datetime, timedelta

import pytest

from driftmon.operations import paging_checks
from driftmon.operations.paging import ends_episode, retraining_causes
from driftmon.operations.schedule import cron, due
from tests.monitors import a_check, a_result, monitor

DRIFT, MILD = a_check("critical"), a_check("warning", "joint", "all")


def patient(windows, **changes):
    return monitor(alert_after=windows, history="history", **changes)


def test_drift_pages_at_once_by_default():
    assert paging_checks(monitor(), [a_result(4, DRIFT, MILD, a_check("ok", feature="weight"))]) == [DRIFT, MILD]


def test_drift_waits_for_enough_windows_in_a_row():
    statuses = ["critical", "warning", "ok", "warning", "critical", "critical", "critical", "no_data", "critical"]
    results = [a_result(number, a_check(status)) for number, status in enumerate(statuses)]

    paged = [number for number in range(len(results)) if paging_checks(patient(3), results[: number + 1])]
    assert paged == [5, 6]


@pytest.mark.parametrize("kind", ["schema", "volume", "values", "missing"])
def test_broken_data_pages_at_once_and_is_never_trained_on(kind):
    fault = a_check("warning", kind)
    result = a_result(4, DRIFT, fault)

    assert paging_checks(patient(2), [a_result(3), result]) == [fault]
    assert retraining_causes(monitor(), result, paging_checks(monitor(), [result])) == []
    assert retraining_causes(monitor(), a_result(4, DRIFT, a_check("warning", kind, pages=False)), [DRIFT]) == []


@pytest.mark.parametrize("schedule", [None, "0 6 * * *", "0 6 */2 * *", "@weekly", {"assets": ["orders"]}])
@pytest.mark.parametrize("apart", [2, 9])
def test_windows_that_were_never_checked_do_not_mute_drift(schedule, apart):
    results = [a_result(6, DRIFT), a_result(6 + apart, DRIFT)]

    assert paging_checks(patient(2, schedule=schedule), results) == [DRIFT]


def test_an_event_pages_only_for_broken_data_and_neither_starts_nor_ends_anything():
    fault = a_check("critical", "schema")
    sale = a_result(4, a_check("critical", pages=False), event="sale")

    assert paging_checks(monitor(), [sale]) == []
    assert paging_checks(monitor(), [a_result(4, fault, event="sale")]) == [fault]
    assert paging_checks(patient(2), [sale, a_result(5, DRIFT)]) == []
    assert not ends_episode(sale)


def test_only_a_checked_calm_window_ends_an_episode():
    assert ends_episode(a_result(4))
    assert ends_episode(a_result(4, a_check("critical", pages=False)))
    assert not any(ends_episode(a_result(4, check)) for check in (MILD, a_check("no_data"), a_check(kind="volume")))


def test_retrain_on_sets_the_level():
    result = a_result(4, DRIFT, MILD)

    assert retraining_causes(monitor(), result, result.checks) == [DRIFT, MILD]
    assert retraining_causes(monitor(retrain_on="critical"), result, result.checks) == [DRIFT]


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
