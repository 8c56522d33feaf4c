"""A verdict follows from the values, and not from their type, a sentinel, the budget or the reference's length."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import driftmon
from tests.pipeline.helpers import alarms, compare_column, find, monitor_of

SPELLINGS = [[False, True], [0, 1], ["no", "yes"]]


@pytest.mark.parametrize(("before", "after"), [(0.3, 0.33), (0.3, 0.36), (0.3, 0.43), (0.04, 0.065), (0.04, 0.1)])
def test_a_flag_scores_alike_however_it_is_spelt(before, after):
    flags = [(np.arange(50_000) < 50_000 * share) * 1 for share in (before, after)]
    pressures = [
        find(compare_column(*(np.array(s)[flag] for flag in flags)), "distribution", "x").pressure for s in SPELLINGS
    ]
    assert pressures == pytest.approx([(after - before) / np.sqrt(before * (1 - before)) / 0.1] * 3, rel=1e-3)


@pytest.mark.parametrize("types", [(bool, "i4"), ("f8", bool)])
def test_a_flag_may_change_its_type(types):
    flag = np.arange(3000) % 4 == 0
    assert compare_column(flag.astype(types[0]), flag.astype(types[1])).status == "ok"
    assert find(
        compare_column(flag.astype(types[0]), (~flag).astype(types[1])), "distribution", "x"
    ).distance == pytest.approx(0.5)


@pytest.mark.parametrize("sentinels", [[-999], [1e9], [-9999, 9999]])
@pytest.mark.parametrize("share", [0.02, 0.1, 0.2])
def test_a_standing_sentinel_does_not_change_the_unit_of_the_score(sentinels, share):
    random = np.random.default_rng(0)
    u, v = random.normal(50, 5, 10_000), random.normal(55, 5, 10_000)
    spoilt = round(10_000 * share)
    u[:spoilt] = v[:spoilt] = np.resize(sentinels, spoilt)
    check = find(compare_column(u, v), "distribution", "x")
    assert (check.score, check.status) == (pytest.approx(1 - share, rel=0.05), "critical")


def test_nor_does_it_hide_a_broken_relation():
    random = np.random.default_rng(1)

    def side(rows):
        x = random.normal(size=rows)
        return pd.DataFrame(
            {"x": np.where(random.random(rows) < 0.2, 9999, x), "y": x + 0.3 * random.normal(size=rows)}
        )

    live = side(1000)
    assert find(driftmon.compare(side(5000), live.assign(y=random.permutation(live.y))), "joint", "all").alarming


def test_rows_without_a_unit_are_independent_under_any_budget():
    def side(seed):
        random = np.random.default_rng(seed)
        who = pd.Series(random.integers(300, size=60_000)).mask(random.random(60_000) < 0.9)
        return pd.DataFrame({"who": who, "x": random.normal(size=60_000)})

    settings = {"unit": "who", "thresholds": {"warning": 1e-9}}
    tight, loose = (
        find(driftmon.compare(side(0), side(1), memory_budget_mb=mb, **settings), "distribution", "x")
        for mb in (1, 999)
    )
    assert tight.thresholds.warning == pytest.approx(loose.thresholds.warning, rel=0.02)


def test_a_column_that_began_before_the_windows_that_teach_has_no_gaps(tmp_path):
    times = pd.date_range("2024-01-01", periods=1400 * 40, freq="90s")
    table = pd.DataFrame(
        {"date": times, **dict(zip("xy", np.random.default_rng(0).normal(size=(2, len(times))), strict=True))}
    )
    (data := tmp_path / "data").mkdir()
    table[: 350 * 40].drop(columns="y").to_parquet(data / "0.parquet")
    table[350 * 40 :].to_parquet(data / "1.parquet")
    sides = {"path": str(data), "end": str(times[1390 * 40])}
    monitor = monitor_of(
        tmp_path, table[:1], sides, live={"path": str(data)}, window="1h", missing_thresholds={"warning": 0.01}
    )
    result = driftmon.check(monitor, at=str(times[1395 * 40]))
    assert (result.status, find(result, "missing", "y").details["reference_share"]) == ("ok", 0)


def test_a_short_vector_is_related_to_the_other_columns():
    def side(seed, order):
        inputs = np.random.default_rng(seed).normal(size=(2000, 4))
        return pd.DataFrame(inputs).add_prefix("x").assign(shares=list(np.tanh(inputs)[:, order]))

    assert driftmon.compare(side(0, [0, 1, 2, 3]), side(1, [0, 1, 2, 3])).status == "ok"
    result = driftmon.compare(side(0, [0, 1, 2, 3]), side(1, [0, 3, 2, 1]))
    assert (alarms(result), "shares" in result.incidents[0].features) == ({("joint", "all", None)}, True)


def test_a_new_class_in_a_tenth_of_the_digits_is_nearly_always_found():
    pixels, digit = load_digits(return_X_y=True, as_frame=True)
    found = quiet = 0
    for new in range(10):
        random = np.random.default_rng(100 + new)
        old, rare = (random.permutation(np.flatnonzero(chosen)) for chosen in (digit != new, digit == new))
        found += driftmon.compare(pixels.iloc[old[:1000]], pixels.iloc[[*old[1000:1540], *rare[:60]]]).status != "ok"
        quiet += driftmon.compare(pixels.iloc[old[:1000]], pixels.iloc[old[1000:1600]]).status == "ok"
    assert (found >= 9, quiet) == (True, 10)
