"""A stored reference travels further than its table, so it names nobody."""

import json
from zlib import crc32

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import driftmon
from driftmon.config import load_monitor
from driftmon.operations.fitting import fit
from driftmon.summaries.cells import scramble
from tests.orders import config, date, during, write
from tests.pipeline.helpers import alarms, find


def with_people(day, table):
    random = np.random.default_rng(day)
    return table.assign(
        email=[f"secret{day}.{row // 3}@example.org" for row in table.index],
        town=np.where(
            table.index == day % 3, "secret village", "town " + random.zipf(1.3, len(table)).clip(0, 3000).astype(str)
        ),
        region=np.where((table.index == 5) & (day < 9), "secret region", random.choice(["north", "south"], len(table))),
        w=np.where(table.index < 6, 12.0, 1.0),
    ).assign(town=lambda t: t.town.mask((t.town == "secret village") & (day > 8), "town 1"))


def fitted(folder, **settings):
    fit(load_monitor(config(folder, **settings)), folder / "stored.parquet")
    return pq.read_table(folder / "stored.parquet"), config(
        folder, "stored.yml", reference={"stored": "stored.parquet"}, **settings
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("people"), 24, with_people)
    return folder


@pytest.mark.parametrize(
    "settings",
    [{}, {"segment_by": "region", "min_rows": 1}, {"unit": "email"}, {"weight_column": "w", "weight_kind": "sampling"}],
)
def test_no_label_of_under_ten_rows_is_stored(folder, settings):
    table, file = fitted(folder, **settings)
    text = json.dumps(table.select(["column", "segment", "facts", "labels"]).to_pylist()) + str(table.schema.metadata)
    assert ("secret" in text, "town 1" in text) == (False, True)
    hashed = scramble(np.array([crc32(b"secret0.%d@example.org" % who) + 1 for who in range(200)])).view(np.int64)
    assert not np.isin(hashed, table["integers"].combine_chunks().flatten().to_numpy()).any()
    assert driftmon.check(file, at=date(22)).status == "ok"


def test_rows_are_stored_only_of_the_columns_in_joint_checks(folder):
    table, _ = fitted(folder, unit="email", features=["price", "weight", "wait"], joint={"size": ["price", "weight"]})
    samples = table.to_pandas().query("driftmon_piece == 'sample'")
    assert {row.column for row in samples.itertuples() if len(row.values)} == {"price", "weight"}
    assert set(table["column"].drop_null().to_pylist()) == {"price", "weight", "wait", "windows", "units"}


def test_pooling_rare_labels_costs_no_more_than_the_stated_bound(folder):
    _, file = fitted(folder, features=["town"])
    reference, live = (
        pd.concat(pd.read_parquet(folder / f"data/day={date(day)}") for day in days).town.value_counts(normalize=True)
        for days in (range(21), [22])
    )
    check = find(driftmon.check(file, at=date(23)), "distribution", "town")
    assert (
        check.status,
        0 <= reference.sub(live, fill_value=0).abs().sum() / 2 - check.distance <= check.error_bound,
    ) == ("ok", True)


def test_a_new_label_is_still_seen_among_rare_ones(tmp_path):
    unknown = during({21}, lambda table: table.assign(email=table.email.mask(table.index % 10 == 0, "UNKNOWN")))
    write(tmp_path, 22, lambda day, table: unknown(day, with_people(day, table)))
    result = driftmon.check(fitted(tmp_path, features=["email", "price"], joint=False)[1], at=date(22))
    assert {feature for _, feature, _ in alarms(result)} == {"email"}
