import json
import re
from dataclasses import asdict

import numpy as np
import pytest
from scipy import stats

from driftmon.columns import Labels, Numbers, Vectors
from driftmon.explain import explain_joint

pytestmark = pytest.mark.filterwarnings("error")


def related(seed, rows=2000):
    rng = np.random.default_rng(seed)
    distance = rng.uniform(100, 2000, rows)
    return {"air_time": distance / 8 + rng.normal(0, 5, rows), "distance": distance}


def column(values):
    if values.dtype.kind != "U":
        return Numbers(values) if values.ndim == 1 else Vectors(values)
    names, codes = np.unique(values, return_inverse=True)
    return Labels(codes, names.tolist())


def explain(view, reference, live):
    sides = ({name: column(values) for name, values in side.items()} for side in (reference, live))
    account = explain_joint(view, list(reference), None, *sides, plot=True)
    json.dumps(asdict(account), allow_nan=False)
    return account


def test_a_bad_join_is_a_fallen_correlation_and_a_blurred_picture():
    reference, live = related(0), related(1)
    np.random.default_rng(2).shuffle(live["air_time"][:1000])
    old, new = (round(stats.spearmanr(*side.values()).statistic, 2) for side in (reference, live))
    account = explain("residual", reference, live)
    assert account.sentence == (
        f"the relation between air_time and distance changed: the rank correlation fell from {old:g} to {new:g}"
    )
    assert np.trace(account.plot["reference"]) > 0.8 > 0.6 > np.trace(account.plot["live"])


def test_the_partner_is_the_column_whose_relation_did_change():
    sides = [related(seed) for seed in (0, 1)]
    np.random.default_rng(2).shuffle(sides[1]["air_time"][:300])
    reference, live = ({"air_time": None, "noise": related(9)["distance"]} | side for side in sides)
    assert explain("residual", reference, live).details["relation"] == ["air_time", "distance"]


def test_an_offset_is_given_in_the_columns_units():
    live = related(1)
    live["air_time"] += 20
    sentence = explain("residual", related(0), live).sentence
    assert float(re.search(r"air_time is typically (\d+) higher", sentence)[1]) == pytest.approx(20, abs=2)


def test_labels_that_came_apart_name_a_combination_but_no_rare_label():
    country = np.array(["FR", "US"] * 200)
    reference = {"currency": np.array(["EUR", "USD"] * 199 + ["secret", "USD"]), "country": country}
    account = explain("residual", reference, {"currency": np.array(["USD"] * 400), "country": country})
    assert account.sentence.endswith("rows with currency USD and country FR rose from 0% to 50%")
    assert "secret" not in str(account)


def test_shift_and_spread_say_which_way():
    old, new = related(0), related(1)
    shifted = {"air_time": new["air_time"] + 20, "distance": new["distance"] - 200}
    assert explain("shift", old, shifted).sentence.endswith("air_time up, distance down")
    wider = {name: 1.3 * values - 0.3 * values.mean() for name, values in new.items()}
    assert explain("spread", old, wider).sentence.endswith("air_time and distance wider")


def test_only_the_columns_that_moved_are_named():
    old, new = ({**related(seed), "c": np.random.default_rng(seed + 5).choice(list("abc"), 2000)} for seed in (0, 1))
    assert explain("shift", old, new | {"air_time": new["air_time"] + 20}).sentence.endswith(": air_time up")
    assert explain("shift", old, new | {"c": np.char.replace(new["c"], "a", "b")}).sentence.endswith(": c in a new mix")
    assert explain("shift", old, new).sentence == "the rows shifted as a whole"


def test_a_new_topic_is_measured_on_rows_that_did_not_choose_its_direction():
    rng = np.random.default_rng(0)
    old, same, new = rng.normal(size=(3, 1000, 384))
    new[:100] += 0.5
    assert "region" not in explain("shift", {"text": old}, {"text": same}).sentence
    sentence = explain("shift", {"text": old}, {"text": new}).sentence
    assert 9 <= float(re.match(r"([\d.]+)% of the vectors lie in a region", sentence)[1]) <= 13


ODD = {
    "constant": np.ones(60),
    "gaps": np.full(60, np.nan),
    "huge": np.linspace(-1, 1, 60) * 1.7e308,
    "flag": np.arange(60.0) % 2,
    "labels": np.arange(60).astype(str),
}


@pytest.mark.parametrize("view", ["residual", "shift", "spread", "neighbour", "sinkhorn"])
@pytest.mark.parametrize("rows", [1, 60])
def test_odd_columns_still_get_a_sentence_and_a_whole_picture(view, rows):
    for first in ODD.values():
        for second in ODD.values():
            account = explain(view, {"y": first, "x": second}, {"y": first[:rows][::-1], "x": second[:rows]})
            assert not re.search(r"\b(nan|inf)\b", account.sentence)
            assert np.sum(account.plot["live"]) == pytest.approx(1, abs=1e-3)
