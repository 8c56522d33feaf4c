"""One incident for each cause, followed over the windows of a backtest."""

import numpy as np
import pandas as pd
import pytest

import driftmon
from tests.orders import config, date, during, orders, replay, told, write


def dead(table):
    return table.assign(price=np.nan)


def shifted(by):
    return lambda table: table.assign(weight=table.weight + 2 * by)  # in standard deviations


def test_a_fault_opens_goes_on_and_resolves_once_under_one_id(tmp_path):
    write(tmp_path, 27, during({22, 23, 24}, dead))
    results = replay(config(tmp_path), 27)
    states = [[], *([("broken", "page", state, "price")] for state in ("new", "ongoing", "ongoing", "resolved")), []]
    assert list(map(told, results.values())) == states
    assert {own.id for result in results.values() for own in result.incidents} == {"20240423T000000Z-1"}


def test_columns_that_break_alike_are_one_incident_and_unlike_faults_are_two(tmp_path):
    def faults(table):
        gone = table.index % 2 == 0
        return table.assign(price=table.price.mask(gone), wait=table.wait.mask(gone), weight=table.weight * 1000)

    write(tmp_path, 22, during({21}, faults))
    result = replay(config(tmp_path), 22)[21]
    assert sorted(sorted(own.features) for own in result.incidents) == [["price", "wait"], ["weight"]]
    assert {key for own in result.incidents for key in own.checks} == {c.key for c in result.checks if c.alarming}


def test_a_second_fault_is_a_second_incident(tmp_path):
    write(
        tmp_path, 25, lambda day, t: t.assign(price=t.price.mask([day > 21] * 800), wait=t.wait.mask([day > 23] * 800))
    )
    assert told(replay(config(tmp_path), 25)[24]) == [
        ("broken", "page", "new", "wait"),
        ("broken", "page", "ongoing", "price"),
    ]


def test_a_creep_is_one_ticket_and_a_fault_in_its_column_is_another_incident(tmp_path):
    def change(day, table):
        crept = shifted(max(0, day - 21) / 30)(table)
        return crept.assign(weight=crept.weight.mask(crept.index % 2 == 0)) if day == 70 else crept

    write(tmp_path, 82, change)
    incidents = [own for result in replay(config(tmp_path), 82).values() for own in result.incidents]
    assert [(own.kind, own.severity) for own in incidents if own.state == "new"] == [
        ("drift", "ticket"),
        ("broken", "page"),
    ]
    assert [own.kind for own in incidents if own.state == "resolved"] == ["broken"]


def test_a_sudden_shift_pages_once_and_stays_a_ticket(tmp_path):
    write(tmp_path, 60, during(range(23, 60), shifted(1.5)))
    results = replay(config(tmp_path), 60)
    assert (told(results[23]), results[23].incidents[0].features) == ([("drift", "page", "new", "weight")], ("weight",))
    assert {(*told(results[day]), results[day].status) for day in range(24, 60)} == {
        (("drift", "ticket", "ongoing", "weight"), "critical")
    }


def test_a_shift_is_as_sudden_the_fifth_time_as_the_first(tmp_path):
    write(tmp_path, 40, during(days := range(22, 40, 4), shifted(1.5)))
    results = replay(config(tmp_path), 40)
    assert [told(results[day]) for day in days] == [[("drift", "page", "new", "weight")]] * 5


def test_a_written_critical_threshold_pages_however_slowly_it_is_reached(tmp_path):
    write(tmp_path, 45, lambda day, table: shifted(max(0, day - 21) / 30)(table))
    results = replay(config(tmp_path, thresholds={"critical": 0.5}, joint=False), 45)
    assert [told(results[day])[0][1] for day in (42, 43, 44)] == ["page"] * 3


def test_a_trend_in_the_reference_hides_no_sudden_change(tmp_path):
    write(tmp_path, 22, lambda day, table: shifted(day / 5 if day < 21 else 5.2)(table))
    (check,) = (c for c in replay(config(tmp_path), 22)[21].checks if c.key == ("distribution", "weight", None))
    assert (check.status, "suddenly" in check.reason) == ("warning", True)


def test_alert_after_holds_a_page_back_but_does_not_lose_it(tmp_path):
    write(tmp_path, 29, during({22, 25, 26, 27}, shifted(1.5)))
    results = replay(config(tmp_path, alert_after=2, history="history"), 29)
    severities = [[(own.severity, own.held) for own in results[day].incidents] for day in (22, 25, 26, 27)]
    assert severities == [[("none", "alert_after")], [("none", "alert_after")], [("page", None)], [("ticket", None)]]


def test_an_event_holds_back_drift_but_no_fault(tmp_path):
    write(tmp_path, 22, during({21}, lambda table: dead(shifted(1.5)(table))))
    result = replay(config(tmp_path, events=[{"name": "sale", "start": date(21), "end": date(22)}]), 22)[21]
    assert [(own.kind, own.severity, own.held) for own in result.incidents] == [
        ("broken", "page", None),
        ("drift", "none", "event"),
    ]


def test_an_empty_window_pages_and_resolves_nothing(tmp_path):
    write(tmp_path, [*range(22), 23], during({21, 23}, dead))
    results = replay(config(tmp_path), 24)
    assert told(results[22]) == [("broken", "page", "new"), ("broken", "page", "ongoing", "price")]
    assert told(results[23]) == [("broken", "page", "ongoing", "price"), ("broken", "page", "resolved")]


@pytest.mark.parametrize(
    "fault",
    [
        dead,
        lambda t: t.assign(price=t.price / 1000),
        lambda t: t.drop(columns="price"),
        lambda t: t.astype({"price": str}),
    ],
)
def test_a_rolling_reference_neither_gets_used_to_a_fault_nor_blames_the_repair(tmp_path, fault):
    write(tmp_path, 28, during(range(10, 26), fault))
    results = replay(config(tmp_path, reference={"path": "data", "rolling": "7d"}), 28, start=9)
    assert {tuple(told(results[day])) for day in range(11, 26)} == {(("broken", "page", "ongoing", "price"),)}
    assert (told(results[26]), told(results[27])) == ([("broken", "page", "resolved", "price")], [])


def test_variation_is_learnt_from_live_windows_when_the_reference_has_no_times(tmp_path):
    moods = [*np.random.default_rng(3).normal(0, 0.3, 40), *[3] * 30]
    write(tmp_path, 70, lambda day, table: shifted(moods[day])(table))
    orders(99, 9000).drop(columns="at").to_parquet(tmp_path / "train.parquet")
    results = replay(config(tmp_path, reference="train.parquet"), 70, start=0)
    first = next(check for check in results[0].checks if check.key == ("distribution", "weight", None))
    assert "not learnt yet" in first.reason
    assert sum(results[day].status != "ok" for day in range(15, 40)) <= 1
    assert all(results[day].status != "ok" for day in range(40, 70))


def test_the_step_into_a_drift_is_not_learnt_as_variation(tmp_path):
    write(tmp_path, 14, during(range(3, 14), shifted(1)))
    results = replay(config(tmp_path, reference={"path": "data", "end": date(3)}), 14, start=3)
    assert {result.status for result in results.values()} == {"critical"}


@pytest.mark.parametrize("told_apart", [True, False])
@pytest.mark.parametrize("broken", [None, "old", "new"])
def test_a_deploy_in_mid_window_judges_both_models_rows(tmp_path, told_apart, broken):
    switch = pd.Timestamp(f"{date(21)} 15:00")

    def scored(day, table):
        table = table.assign(model=np.where(table["at"] < switch, "old", "new"))
        table = table.assign(weight=table.weight + 50 * (table.model == "new"))
        return table.assign(price=table.price.mask((table.model == broken) & (day == 21)))

    write(tmp_path, 24, scored)
    orders(98, 9000).drop(columns="at").assign(weight=lambda t: t.weight + 50).to_parquet(tmp_path / "new.parquet")
    entries = [{"path": "data", "end": date(21)}, {"path": "new.parquet", "from": str(switch), "model_version": "new"}]
    if told_apart:
        entries = [entry | {"live_where": {"model": name}} for entry, name in zip(entries, ("old", "new"), strict=True)]
    results = replay(config(tmp_path, reference=entries, exclude="model"), 24)
    assert (results[21].live_rows, results[21].model_version) == (800, "new")
    assert told(results[21]) == ([("broken", "page", "new", "price")] if broken else [])
    assert results[23].status == "ok"


def test_a_comparison_has_incidents_too():
    result = driftmon.compare(orders(0, 5000), dead(shifted(1)(orders(1))))
    assert sorted(told(result)) == [("broken", "page", "new", "price"), ("drift", "page", "new", "weight")]
    assert sorted(own.id for own in result.incidents) == ["whole-1", "whole-2"]
    assert driftmon.Result.from_dict(result.to_dict()) == result


def test_rows_that_a_fault_makes_alike_are_no_second_incident(tmp_path):
    def emptied(day, table):
        table = table.assign(at=table["at"].dt.floor("h"))
        return table.assign(
            **{name: table[name].mask((table.index % 2 == 0) & (day == 21)) for name in ("price", "weight", "wait")}
        )

    write(tmp_path, 22, emptied)
    (incident,) = replay(config(tmp_path), 22)[21].incidents
    assert (("duplicates", None, None) in incident.checks, "empty" in incident.summary) == (True, True)


def test_a_segment_that_vanishes_is_one_incident(tmp_path):
    write(tmp_path, 22, during({21}, lambda table: table[table.channel != "shop"]))
    assert told(replay(config(tmp_path, segment_by="channel"), 22)[21]) in (
        [("broken", "page", "new", "channel")],
        [("broken", "page", "new")],
    )


def test_a_fault_in_every_segment_is_told_of_all_rows(tmp_path):
    write(tmp_path, 22, during({21}, lambda table: table.assign(price=table.price.mask(table.index % 2 == 0))))
    (incident,) = replay(config(tmp_path, segment_by="channel"), 22)[21].incidents
    assert incident.summary.startswith("price: 50% of values are empty")


def test_a_warning_about_the_window_swallows_no_page(tmp_path):
    write(tmp_path, 24, during({23}, lambda table: shifted(1.5)(table[table.index % 20 < 11])))
    assert told(replay(config(tmp_path), 24)[23]) == [("drift", "page", "new", "weight"), ("broken", "ticket", "new")]


def test_a_fault_that_hovers_at_its_critical_threshold_pages_once(tmp_path):
    gaps = {21: 170, 22: 150, 23: 170, 24: 150}  # of 800, round the 20% that is critical
    write(tmp_path, 25, lambda day, table: table.assign(price=table.price.mask(table.index < gaps.get(day, 0))))
    results = replay(config(tmp_path, missing_thresholds={"warning": 0.05, "critical": 0.2}), 25).values()
    assert [result.status for result in results] == ["critical", "warning"] * 2
    assert [told(result)[0][1:3] for result in results] == [("page", "new"), *[("page", "ongoing")] * 3]


def test_weekends_are_learnt_from_live_windows(tmp_path):
    write(tmp_path, 42, lambda day, table: shifted(0.5 * (day % 7 > 4) + 4 * (day == 41))(table))
    orders(99, 9000).drop(columns="at").to_parquet(tmp_path / "train.parquet")
    results = replay(config(tmp_path, reference="train.parquet", joint=False), 42, start=0)
    assert [day for day in range(16, 42) if results[day].status != "ok"] == [41]


def test_a_window_too_small_to_judge_pages_only_if_that_is_unusual(tmp_path):
    write(tmp_path, 31, lambda day, table: table[::40] if day % 7 == 6 or day == 30 else table)
    results = replay(config(tmp_path), 31)
    assert [(results[day].live_rows, told(results[day])[0][1]) for day in (27, 30)] == [(20, "none"), (20, "page")]
