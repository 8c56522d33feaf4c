"""Streaming, shards and stored references all give what the rows in memory give, within the stated bound."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import wasserstein_distance

import driftmon
from driftmon.alerting.results import judge
from driftmon.alerting.state import State
from driftmon.config import as_monitor
from driftmon.operations.fitting import fit
from driftmon.operations.shards import measure_shards, plan_shards, summarise_shard
from driftmon.pipeline import score_window
from driftmon.windows import parse_moment, window_ending
from driftmon.workers import usable_cpus
from tests.cli.running import run
from tests.pipeline.helpers import find, shop

NUMBERS = ["price", "items", "total", "age"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("shop")
    dates = pd.date_range("2024-01-01", periods=14).repeat(2000)
    shop(random, 28_000).assign(date=dates, who=np.arange(28_000) // 3).to_parquet(folder / "reference.parquet")
    (folder / "live").mkdir()
    for part in range(5):
        rows = shop(random, 8000).assign(date=pd.Timestamp("2024-02-01"), who=np.arange(8000) // 3 + 9000 * part)
        rows.assign(price=rows["price"] * 1.2).to_parquet(folder / "live" / f"{part}.parquet")
    return folder


def monitor(folder, stored=None, **settings):
    reference = {"stored": str(stored)} if stored else {"path": str(folder / "reference.parquet")}
    sides = {"reference": reference, "live": {"path": str(folder / "live")}}
    return as_monitor({"version": 1, "name": "shop", "time_column": "date", "unit": "who", **sides, **settings})


def window(config, end="2024-02-02"):
    return window_ending(parse_moment(end, "UTC"), config.window, "UTC")


def score(config):
    return score_window(config, window(config))


def score_shards(config, window, folder):
    return judge(State(), measure_shards(config, window, folder))[0]


def assert_agrees(result, exact, folder):
    verdicts = [{(c.kind, c.feature, c.segment): c.status for c in own.checks} for own in (result, exact)]
    assert verdicts[0] == verdicts[1]
    assert (result.status, result.live_rows, result.reference_rows) == ("critical", 40_000, 28_000)
    assert find(result, "joint", "all").score == pytest.approx(find(exact, "joint", "all").score, rel=1e-6)
    reference, live = (pd.read_parquet(folder / name) for name in ("reference.parquet", "live"))
    for name in NUMBERS:
        check, truth = (
            find(result, "distribution", name),
            wasserstein_distance(reference[name].dropna(), live[name].dropna()),
        )
        assert abs(check.distance - truth) <= (check.error_bound or 0) + 1e-9
        assert (check.error_bound or 0) < 0.002 * reference[name].std()
        assert (check.error_bound is None) == (name == "items")
        assert find(exact, "distribution", name).error_bound is None


@pytest.mark.parametrize("settings", [{}, {"segment_by": "channel"}])
def test_a_stream_agrees_with_memory(folder, settings):
    assert_agrees(score(monitor(folder, memory_budget_mb=1, **settings)), score(monitor(folder, **settings)), folder)


@pytest.mark.parametrize("settings", [{}, {"segment_by": "channel"}])
def test_a_stored_reference_agrees_with_its_table(folder, tmp_path, settings):
    fit(monitor(folder, **settings), stored := tmp_path / "stored.parquet")
    assert_agrees(score(monitor(folder, stored, **settings)), score(monitor(folder, **settings)), folder)


def test_a_stream_reports_its_progress_as_one_job(folder):
    shares = []
    driftmon.compare(
        shop(np.random.default_rng(1), 99),
        folder / "live",
        memory_budget_mb=1,
        progress=lambda done, total: shares.append(done / total),
    )
    assert shares[:20] == pytest.approx(np.arange(1, 21) / 25)  # five columns of each of five files


def test_shards_agree_with_one_process_and_none_may_be_missing(folder, tmp_path):
    config = monitor(folder, segment_by="channel")
    count = plan_shards(config, window(config), 3, str(tmp_path))
    for index in range(1, count):
        summarise_shard(config, window(config), index, str(tmp_path))
    with pytest.raises(driftmon.DataError, match="Shard 0 is missing"):
        score_shards(config, window(config), str(tmp_path))
    summarise_shard(config, window(config), 0, str(tmp_path))
    assert_agrees(score_shards(config, window(config), str(tmp_path)), score(config), folder)
    with pytest.raises(driftmon.DataError, match="changed after its shards were planned"):
        score_shards(monitor(folder), window(config), str(tmp_path))


def test_an_empty_window_is_one_empty_shard(folder, tmp_path):
    config = monitor(folder)
    empty = window(config, "2024-03-01")
    assert plan_shards(config, empty, 3, str(tmp_path)) == 1
    summarise_shard(config, empty, 0, str(tmp_path))
    assert score_shards(config, empty, str(tmp_path)).status == "no_data"


def test_a_stored_reference_allows_other_thresholds_and_refuses_other_rows(folder, tmp_path):
    fit(monitor(folder, exclude=["total"]), stored := tmp_path / "stored.parquet")
    lax = score(monitor(folder, stored, features=["price"], thresholds={"critical": 9}))
    assert find(lax, "distribution", "price").status == "ok"
    changes = [{}, {"segment_by": "channel"}, {"timezone": "Asia/Tokyo"}, {"features": {"items": "categorical"}}]
    for change in changes:
        with pytest.raises(driftmon.ConfigError, match="driftmon fit"):
            score(monitor(folder, stored, **change))
    stored.write_bytes(stored.read_bytes()[:-500])
    with pytest.raises(driftmon.DataError, match="damaged"):
        score(monitor(folder, stored))


def test_without_a_joint_check_no_rows_are_stored(folder, tmp_path):
    fit(monitor(folder, joint=False, unit=None), stored := tmp_path / "stored.parquet")
    samples = pd.read_parquet(stored).query("driftmon_piece == 'sample'")
    assert {len(rows) for kind in ("values", "integers") for rows in samples[kind].dropna()} == {0}
    assert json.dumps(score(monitor(folder, stored, joint=False, unit=None)).to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    "files", [{"cpu.max": "50000 100000"}, {"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}]
)
def test_a_containers_quota_limits_the_threads(tmp_path, files):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cpus(tmp_path) == 1


def test_validate_finds_a_stored_reference_that_does_not_fit(folder, tmp_path):
    fit(monitor(folder), stored := tmp_path / "stored.parquet")
    config = {
        "version": 1,
        "name": "m",
        "time_column": "date",
        "reference": {"stored": str(stored)},
        "live": str(folder / "live"),
    }
    (file := tmp_path / "m.yml").write_text(json.dumps({**config, "unit": "who"}))
    run("validate", file)
    file.write_text(json.dumps(config))
    assert "fitted with `unit` as 'who'" in str(run("validate", file, status=2))
