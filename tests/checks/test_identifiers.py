"""Identifiers are no features, but a fault in one is told, and none of their values is kept."""

import gzip
import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import driftmon
from driftmon.config import as_monitor
from driftmon.operations.fitting import fit
from tests.checks.days import broken, check_of, date, every, last_day, orders, replay

REGULAR = 987_654_321  # a customer who has a twentieth of the rows


def with_ids(day, rows):
    """The orders are numbered on from day to day."""
    users = np.where(every(rows, 20), REGULAR, np.random.default_rng(day).integers(9e8, 1e9, size=len(rows)))
    return rows.assign(order_id=5000.0 * (day + 1) + rows.index, user_id=[f"u{own}" for own in users], card_id=users)


FAULTS = {
    "gaps": ("missing", "user_id", lambda t: t.user_id.mask(every(t, 5))),
    "a placeholder": ("values", "user_id", lambda t: t.user_id.mask(every(t, 10), "")),
    "another form": ("values", "user_id", lambda t: t.user_id.str.upper()),
    "one value": ("values", "user_id", lambda t: "u1"),
    "zeros": ("values", "order_id", lambda t: t.order_id.mask(every(t, 5), 0)),
    "a sentinel": ("values", "order_id", lambda t: t.order_id.mask(every(t, 50), -1)),
}


@pytest.mark.parametrize("budget", [1024, 1])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_an_identifier_pages(tmp_path, fault, budget):
    kind, column, change = FAULTS[fault]
    result = last_day(tmp_path, lambda rows: rows.assign(**{column: change}), with_ids, memory_budget_mb=budget)
    assert broken(result) == {(kind, column): "critical"}
    assert [(own.severity, own.features) for own in result.incidents] == [("page", (column,))]


def test_identifiers_that_move_on_are_no_drift(tmp_path):
    results = replay(tmp_path, with_ids, days=30, joint=None)
    assert {result.status for result in results} == {"ok"}
    assert {own.kind for own in results[-1].checks if own.feature == "order_id"} == {"missing", "values"}


@pytest.mark.parametrize("settings", [{"exclude": ["user_id"]}, {"features": ["price"]}])
def test_an_identifier_that_the_config_leaves_out_is_not_checked(tmp_path, settings):
    assert last_day(tmp_path, lambda rows: rows.assign(user_id="u1"), with_ids, **settings).status == "ok"


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas])
def test_two_tables_are_compared_on_their_identifiers_gaps_alone(frame):
    before, after = with_ids(100, orders(0)), with_ids(0, orders(1))
    result = driftmon.compare(frame(before), frame(after.assign(user_id=after.user_id.mask(every(after, 4)))))
    assert broken(result) == {("missing", "user_id"): "critical"}
    assert check_of(result, "missing", "user_id").details["live_share"] == 0.25


def test_a_stored_reference_and_a_history_serve_identifiers_without_holding_any(tmp_path):
    def change(day, rows):
        rows = with_ids(day, rows)
        return rows.assign(order_id=rows.order_id.mask(every(rows, 5) & (day == 14)))

    replay(tmp_path, change)
    table, stored = str(tmp_path / "t.parquet"), tmp_path / "stored.parquet"
    settings = {"version": 1, "name": "m", "time_column": "time", "live": table, "history": str(tmp_path / "history")}
    fit(as_monitor({**settings, "reference": {"path": table, "start": date(0), "end": date(14)}}), str(stored))
    result = driftmon.check(as_monitor({**settings, "reference": {"stored": str(stored)}}), at=date(15))

    assert broken(result) == {("missing", "order_id"): "critical"}
    ledger = b"".join(gzip.decompress(file.read_bytes()) for file in (tmp_path / "history").rglob("*.gz"))
    assert b"card_id" in ledger
    kept = (
        f"{ledger} {json.dumps(result.to_dict())} {pl.read_parquet_metadata(stored)} {pl.read_parquet(stored).rows()}"
    )
    assert str(REGULAR) not in kept
    assert not re.search(r"\b7[56]\d{3}\.0\b", kept)  # the last day's orders


def test_an_identifier_far_from_the_others_is_no_fault(tmp_path):
    assert broken(last_day(tmp_path, lambda t: t.assign(order_id=t.order_id + 1e9 * every(t, 9)), with_ids)) == {}


def test_an_identifier_that_turns_to_text_warns():
    before, after = with_ids(0, orders(0)), with_ids(1, orders(1))
    result = driftmon.compare(before, after.astype({"card_id": str}))
    assert [(own.key, own.status) for own in result.checks if own.alarming] == [
        (("schema", "card_id", None), "warning")
    ]


@pytest.mark.parametrize("budget", [1024, 1])
@pytest.mark.parametrize("fault", ["gaps", "another form", "one value"])
def test_the_unit_is_checked_as_an_identifier(tmp_path, fault, budget):
    kind, column, change = FAULTS[fault]
    settings = {"unit": column, "memory_budget_mb": budget}
    result = last_day(tmp_path, lambda rows: rows.assign(**{column: change}), with_ids, **settings)
    assert broken(result) == {(kind, column): "critical"}
    assert (result.incidents[0].severity, result.incidents[0].features[0]) == ("page", column)
    assert last_day(tmp_path, lambda rows: rows, with_ids, **settings).status == "ok"
