"""Incidents name the rows that were planted, and the time at which they were, and nothing where there is neither."""

import json
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import driftmon
from driftmon import pipeline
from driftmon.explain.onsets import first_of_trend
from tests.orders import FIRST, config, date, during, replay, write


def payments(seed, rows=6000):
    random = np.random.default_rng(seed)
    size = random.integers(1, 1000, rows)
    return pd.DataFrame(
        {
            "amount": random.lognormal(3, 0.5, rows) * (1 + size / 500),
            "fee": random.lognormal(0, 0.3, rows) * (random.random(rows) < 0.3),
            "size": size,
            "app": random.choice(["android", "ios", "web"], rows, p=[0.35, 0.35, 0.3]),
            "country": random.choice(["DE", "FR", "IT", "ES", "PL"], rows),
        }
    )


def planted(column, fault, query, reference=None, **settings):
    live = payments(1)
    hit = live.eval(query)
    live[column] = live[column].mask(hit, fault(live[column]))
    result = driftmon.compare(payments(0) if reference is None else reference, live, **settings)
    return next(own for own in result.incidents if column in own.features), hit


@pytest.mark.parametrize(
    ("column", "fault", "said"),
    [
        ("amount", lambda own: own * 100, "amount is about 100 times too large"),
        ("amount", lambda own: own / 1000, "amount is about 1,000 times too small"),
        ("amount", lambda own: own + 500, "amount is about 500 higher than usual"),
        ("amount", lambda own: own * np.nan, "amount is empty"),
        ("amount", lambda own: own * 0 - 999, "amount is -999"),
        ("fee", lambda own: own * 100, "fee is about 100 times too large"),  # most fees are 0, and stay so
    ],
)
def test_the_sentence_says_what_happened_and_where(column, fault, said):
    incident, hit = planted(column, fault, "app == 'android' and country == 'DE'")
    assert incident.slice == {"where": {"app": ["android"], "country": ["DE"]}, "share": round(hit.mean(), 4)}
    assert incident.summary == f"{said} where app is android and country is DE ({100 * hit.mean():.2g}% of rows)"
    assert incident.onset is None


@pytest.mark.parametrize(
    ("query", "where"),
    [
        ("size >= 900", {"size": {"min": 900, "max": None}}),
        ("size <= 100", {"size": {"min": None, "max": 100}}),
        ("300 <= size <= 400", {"size": {"min": 300, "max": 400}}),
        ("country in ['IT', 'PL'] and size >= 700", {"country": ["IT", "PL"], "size": {"min": 700, "max": None}}),
        ("app != 'web'", {"app": ["android", "ios"]}),
    ],
)
def test_bounds_are_inclusive_and_labels_are_sets(query, where):
    assert planted("amount", lambda own: own * 100, query)[0].slice["where"] == where


@pytest.mark.parametrize("column", ["amount", "fee"])
@pytest.mark.parametrize("fault", [lambda own: own * 100, lambda own: own + own.std(), lambda own: own * np.nan])
@pytest.mark.parametrize("query", ["size > 0", "index % 5 == 0"])
def test_a_change_in_all_rows_or_in_random_ones_has_no_slice(column, fault, query):
    assert planted(column, fault, query)[0].slice is None


def test_rows_that_were_always_empty_are_not_blamed():
    def gaps(table):
        return table.assign(amount=table.amount.mask(table.app == "web"))

    live = gaps(payments(1))
    live.loc[live.eval("country == 'FR' and app == 'ios'"), "amount"] = np.nan
    where = driftmon.compare(gaps(payments(0)), live).incidents[0].slice["where"]
    assert where == {"app": ["ios"], "country": ["FR"]}


def test_a_label_that_the_reference_never_had_can_be_the_slice():
    live = payments(1)
    live.loc[:599, "app"] = "android2"
    live.loc[:599, "amount"] *= 100
    incident = next(own for own in driftmon.compare(payments(0), live).incidents if own.features[0] == "amount")
    assert incident.slice == {"where": {"app": ["android2"]}, "share": 0.1}


def test_a_column_that_broke_with_it_is_no_condition():
    def with_total(table):
        return table.assign(total=table.amount * 1.19)

    live = payments(1)
    live.loc[::10, "amount"] *= 100
    assert {own.slice is None for own in driftmon.compare(with_total(payments(0)), with_total(live)).incidents} == {
        True
    }


@pytest.mark.parametrize("weighted", [False, True])
def test_rare_labels_are_never_named(weighted):
    def table(seed):
        own = payments(seed, 450).assign(who=[f"person{row // 9}" for row in range(450)])
        return own.assign(weight=np.where(own.index < 45, 5.0, 1.0))

    live = table(1)
    live.loc[:44, "amount"] = np.nan
    settings = {"weight_column": "weight", "weight_kind": "sampling"} if weighted else {"exclude": ["weight"]}
    incident = driftmon.compare(table(0), live, **settings).incidents[0]
    assert incident.features[0] == "amount"
    assert "person" not in json.dumps(incident.to_dict())


def test_nothing_is_searched_without_an_incident(monkeypatch):
    monkeypatch.setattr(pipeline, "locate", lambda *_: pytest.fail("searched"))
    assert not driftmon.compare(payments(0), payments(1)).incidents


def cents(query):
    return lambda table: table.assign(price=table.price.mask(table.eval(query), table.price * 100))


def test_an_onset_is_on_the_monitors_clock_and_stays_with_the_incident(tmp_path):
    onset = FIRST + timedelta(days=22, hours=13, minutes=20)
    write(tmp_path, 24, during([22, 23], cents(f"channel == 'shop' and at >= '{onset}'")))
    results = replay(config(tmp_path), 24)
    (first,), (second,) = results[22].incidents, results[23].incidents
    assert abs(first.onset.replace(tzinfo=None) - onset) < timedelta(minutes=45)
    assert first.summary.startswith("price is about 100 times too large where channel is shop (")
    assert first.summary.endswith(f"of rows), since {first.onset:%H:%M} UTC")
    assert (second.id, second.onset, second.slice["where"]) == (first.id, first.onset, {"channel": ["shop"]})
    assert second.summary.endswith(f"since {date(22)} {first.onset:%H:%M} UTC")

    (local,) = driftmon.check(config(tmp_path, timezone="Asia/Kolkata"), at=date(23)).incidents
    assert local.onset.isoformat() == first.onset.isoformat().replace("+00:00", "+05:30")
    assert local.summary.endswith(f"since {first.onset:%H:%M} IST")


def test_a_column_that_follows_the_clock_is_not_taken_for_the_slice(tmp_path):
    def change(day, table):
        table = table.assign(hour=table["at"].dt.hour)
        return cents("hour >= 15")(table) if day == 21 else table

    write(tmp_path, 22, change)
    incident = replay(config(tmp_path), 22)[21].incidents[0]
    assert (incident.slice, f"{incident.onset:%H:%M}") == (None, "15:00")


@pytest.mark.parametrize("query", ["price > 0", "index % 3 == 0", "(index * 7919 % 800) < index"])
def test_a_fault_all_day_or_one_that_grows_has_no_onset(tmp_path, query):
    write(tmp_path, 22, during([21], cents(query)))
    assert [own.onset for own in replay(config(tmp_path), 22)[21].incidents] == [None]


def test_slow_drift_is_dated_to_the_window_in_which_it_set_off(tmp_path):
    write(tmp_path, 36, lambda day, table: table.assign(wait=table.wait + 0.15 * max(0, day - 27)))
    told = [
        own for result in replay(config(tmp_path), 36).values() for own in result.incidents if "wait" in own.features
    ]
    assert abs(told[0].began.replace(tzinfo=None) - (FIRST + timedelta(days=28))) <= timedelta(days=3)
    assert told[0].began < told[0].since
    assert told[-1].summary.endswith(f"It has built up since about {told[0].began:%F}")


@pytest.mark.parametrize(
    ("course", "first"),
    [
        ([0, 0, 0, 0, 0, 1, 2, 3, 4], 5),
        ([5, 5, 5, 5, 4, 3, 2, 1, 0], 4),
        (range(9), None),
        ([0, 0, 0, 0, 0, 0, 0, 0, 4], None),
        ([0, 3, 0, 3, 0, 3, 0, 3, 4], None),
        ([1] * 9, None),
    ],
)
def test_a_trend_needs_calm_before_it(course, first):
    assert first_of_trend(np.arange(9.0), np.array(course, float)[:, None]) == first


def test_a_fault_in_a_slice_is_told_behind_a_larger_one_everywhere():
    live = payments(1).assign(fee=np.nan)
    live.loc[live.eval("country == 'DE' and app == 'ios'"), "amount"] = np.nan
    incident = driftmon.compare(payments(0), live).incidents[0]
    assert incident.features[:2] == ("fee", "amount")
    assert ". amount is empty where app is ios and country is DE (" in incident.summary


def test_a_sudden_change_after_unseen_weeks_has_not_built_up(tmp_path):
    write(tmp_path, [*range(21), 200], during([200], lambda table: table.assign(wait=table.wait + 1.5)))
    (incident,) = replay(config(tmp_path), 201, 200)[200].incidents
    assert (incident.kind, incident.began) == ("drift", None)


def test_a_models_output_is_never_the_cause():
    def scored(table):
        return table.assign(guess=table.amount > 500, fraud=table.index % 9 == 0)

    live = payments(1)
    live.loc[::10, "amount"] *= 100
    model = {"task": "binary", "prediction": "guess", "target": "fraud", "estimate": False}
    incidents = driftmon.compare(scored(payments(0)), scored(live), model=model).incidents
    assert next(own for own in incidents if own.features[0] == "amount").slice is None


@pytest.mark.parametrize(("query", "where"), [("country == 'DE'", {"country": ["DE"]}), ("index % 4 == 0", None)])
def test_a_bad_join_is_found_against_the_related_column(query, where):
    def with_total(table):
        return table.assign(total=table.amount + table.fee + table.index % 3)

    live = with_total(payments(1))
    hit = live.eval(query)
    live.loc[hit, "total"] = np.random.default_rng(0).permutation(live.total[hit])
    incident = driftmon.compare(with_total(payments(0)), live).incidents[0]
    assert (incident.slice and incident.slice["where"]) == where
    assert ("no longer goes with" in incident.summary and "where country is DE" in incident.summary) == bool(where)
