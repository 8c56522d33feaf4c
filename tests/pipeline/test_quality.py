"""Quick, seeded versions of the quality benchmarks."""

import numpy as np
import pytest

from benchmarks import false_alarms, faults, fleet, joint_power, scenarios
from benchmarks.tables import REAL


def test_random_splits_of_real_tables_seldom_alarm():
    cases = [("flights, 60 columns", 100), ("weather", 30), ("weather", 4000), ("randhie", 500), ("digits", 100)]
    splits = (false_alarms.split_results(REAL[name](), rows, 8, reference_rows=4000) for name, rows in cases)
    alarms, p_values = false_alarms.tally(result for results in splits for result in results)
    assert sum(map(bool, alarms)) <= 1
    assert np.mean(np.array(p_values["distribution"]) <= 0.05) < 0.08


@pytest.mark.parametrize("shift", ["shuffle 20%", "4% more spread"])
def test_subtle_joint_shifts_are_seen(shift):
    statistics, named, _ = joint_power.measure(joint_power.factor_rows(1), shift, 10, {}, seed=1)
    assert np.mean(-statistics["driftmon"] < 0.05) >= 0.8
    assert named.sum() >= 9 or not shift.startswith("shuffle")


def test_the_flights_alarm_on_the_storms_and_few_other_days(tmp_path):
    results = faults.against_january(tmp_path, end="2013-04-01")
    alarming = [f"{result.start:%Y-%m-%d}" for result in results if result.status != "ok"]
    assert set(faults.STORMS) <= set(alarming)
    assert len(alarming) <= 0.15 * len(results)


def test_planted_faults_alarm(tmp_path):
    outcomes, _ = faults.planted(tmp_path, month=10, days=1)
    assert [case for case, caught in outcomes if not caught and case[0] != "bad join"] == []
    assert sum(caught for case, caught in outcomes if case[0] == "bad join") >= 6


def test_unit_keeps_customers_with_many_rows_quiet():
    random = np.random.default_rng(0)
    assert sum(bool(scenarios.alarms(scenarios.customers(random, 0, unit="customer"))) for _ in range(12)) <= 1
    assert scenarios.alarms(scenarios.customers(random, 0, exclude=["customer"]))
    assert "age" in [check.feature for check in scenarios.alarms(scenarios.customers(random, 0.5, unit="customer"))]


def test_a_monitor_of_the_fleet_pages_for_its_incident_alone(tmp_path):
    paged, false_pages, _ = fleet.monitor_year(tmp_path, np.random.default_rng(0), "bad join", end="2025-03-01")
    assert (paged, list(false_pages)) == (True, [])
