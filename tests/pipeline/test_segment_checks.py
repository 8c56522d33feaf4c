import numpy as np
import pandas as pd
import pytest
from scipy.stats import wasserstein_distance

import driftmon
from benchmarks.scenarios import segmented
from tests.pipeline.helpers import alarms, find


def stores(random, **rows):
    """Each store's `x` is normal round its place in the alphabet."""
    names = np.repeat(list(rows), list(rows.values()))
    return pd.DataFrame({"store": names, "x": random.normal([ord(name) for name in names])})


def test_a_small_segment_alarms_alone():
    random = np.random.default_rng(0)
    assert {segment for _, _, segment in alarms(segmented(random, 0.5))} == {"store=0"}
    assert not alarms(segmented(random, 0))


def test_segments_of_two_columns_have_their_own_rows():
    random = np.random.default_rng(1)
    u, v = (stores(random, a=400, b=400).assign(tier=random.choice(["gold", None], 800)) for _ in range(2))
    check = find(driftmon.compare(u, v, segment_by=["store", "tier"]), "distribution", "x", "store=b,tier=(missing)")
    assert check.distance == pytest.approx(
        wasserstein_distance(*(t.x[(t.store == "b") & t.tier.isna()] for t in (u, v)))
    )


def test_segments_that_vanish_and_appear_are_named():
    random = np.random.default_rng(2)
    result = driftmon.compare(stores(random, a=900, b=200), stores(random, a=900, c=100), segment_by="store")
    gone, new = (find(result, "volume", None, f"store={name}") for name in "bc")
    assert (gone.status, "vanished" in gone.explanation, new.status, "new" in new.explanation) == ("critical", True) * 2
    assert find(result, "distribution", "x", "store=b").status == "no_data"


def test_a_change_of_mix_is_told_from_a_change_within():
    random = np.random.default_rng(3)
    u, v = stores(random, a=3000, d=3000), stores(random, a=1500, d=4500)
    mix, within = (
        find(driftmon.compare(u, live, segment_by="store"), "distribution", "x") for live in (v, v.assign(x=v.x + 1))
    )
    assert (mix.alarming, mix.details["only_mix"], within.details["only_mix"]) == (True, True, False)


def test_small_segments_are_pooled():
    random = np.random.default_rng(4)
    u, v = (stores(random, a=500, b=400, c=100, d=100, e=5) for _ in range(2))
    result = driftmon.compare(u, v, segment_by="store", max_segments=2)
    assert {check.segment for check in result.checks} == {None, "store=a", "store=b", "(other)"}
    pooled = wasserstein_distance(u.x[900:], v.x[900:])
    assert find(result, "distribution", "x", "(other)").distance == pytest.approx(pooled)


def test_an_identifier_is_refused_as_a_segment():
    table = pd.DataFrame({"order": np.arange(20_000), "x": 1.0})
    with pytest.raises(driftmon.DataError, match="over 10,000 distinct"):
        driftmon.compare(table, table, segment_by="order")
