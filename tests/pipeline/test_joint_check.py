import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import driftmon
from benchmarks.scenarios import topics, vector_table
from tests.pipeline.helpers import alarms, find, shop

JOINT = ("joint", "all", None)

BAD_JOIN = {JOINT, *(("relation", name, None) for name in ("price", "items", "total"))}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def shuffled(table, column, random):
    return table.assign(**{column: random.permutation(table[column])})


def test_a_shuffled_column_moves_no_distance_and_is_named(random):
    u, v = shop(random, 5000), shop(random, 800)
    clean, broken = driftmon.compare(u, v), driftmon.compare(u, shuffled(v, "total", random))
    assert all(find(broken, "distribution", name).distance == find(clean, "distribution", name).distance for name in u)
    assert (alarms(clean), alarms(broken)) == (set(), BAD_JOIN)
    assert find(broken, *JOINT).drivers[0] == "total"
    assert "total" in find(broken, *JOINT).explanation


def test_relations_between_labels_count(random):
    def side(rows):
        town = random.integers(12, size=rows)
        return pd.DataFrame(
            {"town": town.astype(str), "country": (town // 4).astype(str), "x": random.normal(size=rows)}
        )

    result = driftmon.compare(side(3000), shuffled(side(500), "country", random))
    assert (alarms(result), set(find(result, *JOINT).drivers[:2])) == ({JOINT}, {"town", "country"})


def test_rows_with_gaps_count(random):
    def side(rows):
        shared = random.normal(size=(rows, 1)) + 0.3 * random.normal(size=(rows, 12))
        return pd.DataFrame(np.where(random.random(shared.shape) < 0.3, np.nan, shared)).add_prefix("x")

    assert not alarms(driftmon.compare(side(3000), side(500)))
    assert find(driftmon.compare(side(3000), shuffled(side(500), "x7", random)), *JOINT).drivers[0] == "x7"


def test_a_curved_relation_counts(random):
    def ring(rows):
        angle = random.uniform(0, 2 * np.pi, rows)
        return pd.DataFrame({"x": np.cos(angle), "y": np.sin(angle)})

    assert alarms(driftmon.compare(ring(3000), shuffled(ring(500), "y", random))) == {JOINT}


AWKWARD = {
    "collinear": lambda random, rows: pd.DataFrame(random.normal(size=(rows, 2)) @ [[1, 2, 0, 1], [0, 0, 1, 1]]),
    "constant": lambda random, rows: shop(random, rows).assign(one=1.0, label="a", empty=np.nan),
    "duplicates": lambda random, rows: pd.DataFrame(random.integers(0, 2, (rows, 3))),
    "some duplicates": lambda random, rows: pd.DataFrame(random.poisson(0.5, (rows, 7))),
    "wider than long": lambda random, rows: pd.DataFrame(random.normal(size=(rows // 10, 120))),
}


@pytest.mark.parametrize("table", AWKWARD)
def test_awkward_tables_stay_quiet(random, table):
    results = [driftmon.compare(*(AWKWARD[table](random, n).rename(columns=str) for n in (800, 400))) for _ in range(8)]
    checks = [find(result, *JOINT) for result in results]
    assert {check.status for check in checks} == {"ok"}
    assert np.median([check.p_value for check in checks]) > 0.15


def test_a_table_is_at_no_distance_from_itself(random):
    table = shop(random, 700)
    assert {check.score for check in driftmon.compare(table, table.sample(frac=1, random_state=1)).checks} == {0}


@pytest.mark.parametrize("typical", [50, 400])
def test_rounding_money_raises_no_alarm(random, typical):
    def bills(rows):
        price = random.lognormal(np.log(typical), 0.7, rows)
        return pd.DataFrame({"price": price, "tax": 0.08 * price, "total": 1.08 * price})

    assert not alarms(driftmon.compare(bills(20_000).round(2), bills(5000).round()))


def test_a_named_group_may_use_columns_that_are_no_features(random):
    u, v = shop(random, 3000), shuffled(shop(random, 500), "total", random)
    result = driftmon.compare(
        u, v, features=["age"], joint={"bill": ["price", "items", "total"], "who": ["age", "channel"]}
    )
    assert alarms(result) == {("joint", "bill", None)}
    assert [check.feature for check in result.checks if check.kind == "distribution"] == ["age"]


def test_the_default_group_defers_to_a_features_own_thresholds(random):
    u, v = shop(random, 5000), shop(random, 2000)
    v["age"] += 5
    own = {"*": {}, "age": {"thresholds": {"warning": 10, "measure": "distance"}}}
    assert alarms(driftmon.compare(u, v)) == {JOINT, ("distribution", "age", None)}
    assert alarms(driftmon.compare(u, v, features=own)) == set()
    assert alarms(driftmon.compare(u, shuffled(v, "total", random), features=own)) == BAD_JOIN


@pytest.mark.parametrize("fault", [lambda x: x + 6, lambda x: x.fillna(0), lambda x: x * 0 + 40, lambda x: 2 * x - 40])
def test_a_column_that_changed_alone_is_the_first_driver(random, fault):
    u, v = shop(random, 5000), shop(random, 1000)
    assert find(driftmon.compare(u, v.assign(age=fault(v["age"]))), *JOINT).drivers[0] == "age"


def test_a_relation_that_appears_names_its_pair(random):
    u, v = (pd.DataFrame(random.normal(size=(rows, 12))).add_prefix("x") for rows in (4000, 800))
    result = driftmon.compare(u, v.assign(x3=0.6 * v.x8 + 0.8 * v.x3))
    assert (alarms(result), set(find(result, *JOINT).drivers[:2])) == ({JOINT}, {"x3", "x8"})


def test_a_vanished_column_leaves_the_others_judged_together(random):
    result = driftmon.compare(shop(random, 3000), shop(random, 500).drop(columns="price"))
    assert (alarms(result), find(result, *JOINT).status) == ({("schema", "price", None)}, "ok")


@pytest.mark.parametrize("method", ["sliced", "exact", "sinkhorn", "unbalanced"])
def test_the_solvers_are_quiet_until_a_relation_breaks(random, method):
    def side(rows):
        return pd.DataFrame(random.normal(size=(rows, 1)) + 0.1 * random.normal(size=(rows, 3)), columns=list("abc"))

    joint = {"all": {"method": method, "sample": 200}}
    quiet, loud = (
        find(driftmon.compare(side(900), v, joint=joint), *JOINT) for v in (side(400), shuffled(side(400), "b", random))
    )
    assert (quiet.status, loud.alarming, loud.drivers[0]) == ("ok", True, "b")
    assert (loud.details["method"], loud.details["live_sample"]) == (method, 200)


def test_a_new_topic_among_embeddings_alarms(random):
    assert alarms(topics(random, 256, 0)) == set()
    assert alarms(topics(random, 256, 0.1)) == {("joint", "embedding", None)}


def test_vectors_of_another_length_are_a_schema_change(random):
    result = driftmon.compare(*(vector_table(random.normal(size=(99, width))) for width in (8, 16)))
    assert alarms(result) == {("schema", "embedding", None)}


def test_no_process_column_order_or_thread_count_changes_a_digit(random, tmp_path):
    u, v = shop(random, 12_000), shop(random, 700)
    u[u.columns[::-1]].to_parquet(tmp_path / "u.parquet")
    v.sample(frac=1, random_state=0).to_parquet(tmp_path / "v.parquet")
    script = "import driftmon, json; print(json.dumps(driftmon.compare('u.parquet', 'v.parquet', threads=3).to_dict()))"
    other = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "7"}
    )
    assert json.loads(other) == driftmon.compare(u, v, threads=1).to_dict()
