import json
from datetime import UTC, datetime, timedelta

import pytest
from scipy.stats import wasserstein_distance

import driftmon
from driftmon import storage
from driftmon.config import load_monitor
from driftmon.errors import ConfigError, TransientError
from driftmon.operations.past import backtest_metrics
from driftmon.operations.readiness import awaited, newest_ready
from driftmon.outputs import history
from driftmon.windows import Window
from tests.monitors import day, values, write_config, write_day, write_days


@pytest.fixture
def config(tmp_path):
    write_days(tmp_path / "data", range(3))

    def write(**changes):
        own = {"history": "history", "export": {"textfile": "shop.prom"}}
        return write_config(tmp_path / "shop.yml", **own | changes)

    return write


def stored(path):
    return {result.start: result.status for result in history.recent(load_monitor(path), None, 99)}


def price(result):
    return next(check for check in result.checks if (check.kind, check.feature) == ("distribution", "price"))


def test_the_result_the_history_the_metrics_and_the_report_agree(config, tmp_path):
    write_day(tmp_path / "data", day(5), shift=1)

    result = driftmon.check(config(export={"textfile": "shop.prom", "report": "shop.html"}), at=day(6))

    (document,) = (tmp_path / "history/shop").iterdir()
    text = (tmp_path / "shop.prom").read_bytes()
    assert result.status == "critical"
    assert json.loads(document.read_text()) == json.loads(json.dumps(result.to_dict()))
    assert values(text, "driftmon_distance", kind="distribution", feature="price") == [price(result).distance]
    assert "price" in (tmp_path / "shop.html").read_text()


def test_an_empty_window_is_exported_as_no_data(config, tmp_path):
    assert driftmon.check(config(), at=day(6)).status == "no_data"

    text = (tmp_path / "shop.prom").read_bytes()
    assert values(text, "driftmon_monitor_status") == [-1]
    assert values(text, "driftmon_score", kind="distribution") == []


def test_a_late_partition_and_a_rewritten_one_end_right_in_the_history(config, tmp_path):
    path, data = config(lookback=3), tmp_path / "data"
    write_days(data, (4, 5))
    for number in (4, 5, 6):
        driftmon.check(path, at=day(number + 1))
    assert stored(path) == {day(4): "ok", day(5): "ok", day(6): "no_data"}
    untouched = history.entries(str(tmp_path / "history/shop"))[0].uri
    written_at = storage.modified(untouched)

    rewritten = write_day(data, day(5), shift=1)
    write_days(data, (6, 7))
    driftmon.check(path, at=day(8))

    assert stored(path) == {day(4): "ok", day(5): "critical", day(6): "ok", day(7): "ok"}
    reference = [value for part in write_days(tmp_path / "copy", range(3)) for value in part["price"].to_pylist()]
    (corrected,) = history.recent(load_monitor(path), day(6), 1)
    assert price(corrected).distance == pytest.approx(wasserstein_distance(reference, rewritten["price"]))
    assert storage.modified(untouched) == written_at
    assert values((tmp_path / "shop.prom").read_bytes(), "driftmon_monitor_status") == [0]


def test_lookback_fills_a_gap_and_an_old_fault_does_not_hold_up_today(config, tmp_path, caplog):
    path = config(lookback=3)
    write_days(tmp_path / "data", range(4, 8))
    driftmon.check(path, at=day(5))
    (tmp_path / f"data/date={day(5):%F}/part-0.parquet").write_bytes(b"PAR1 cut short")

    driftmon.check(path, at=day(8))

    assert stored(path) == {day(4): "ok", day(6): "ok", day(7): "ok"}
    assert "could not be rescored" in caplog.text


@pytest.mark.parametrize("ready", [{"marker": "data/date=%Y-%m-%d/_SUCCESS"}, {"min_rows": 600}])
def test_a_partition_that_is_three_hours_late_is_waited_for_until_the_deadline(config, tmp_path, ready):
    shop, window = load_monitor(config(ready=ready | {"deadline": "6h"})), Window(day(5), day(6))
    write_day(tmp_path / "data", day(5), rows=599)

    def chosen(hours):
        return newest_ready(shop, shop.window, day(6) + timedelta(hours=hours))

    assert awaited(shop, window, day(6), shop.ready)
    assert (chosen(2).end, chosen(6).end) == (day(5), day(6))

    write_day(tmp_path / "data", day(5))
    (tmp_path / f"data/date={day(5):%F}/_SUCCESS").touch()
    assert chosen(3) == window


def test_a_named_window_that_is_not_ready_gets_no_verdict_until_it_is(config, tmp_path):
    path, today = config(ready={"min_rows": 500, "deadline": "2d"}), datetime.now(UTC).date()

    with pytest.raises(TransientError, match="not ready: it has fewer than 500 rows"):
        driftmon.check(path, at=today)
    assert stored(path) == {}

    write_day(tmp_path / "data", today - timedelta(days=1))
    driftmon.check(path, at=today)
    assert list(stored(path).values()) == ["ok"]


def test_drift_in_an_event_is_shown_and_muted(config, tmp_path):
    write_day(tmp_path / "data", day(5), shift=1)
    driftmon.check(config(events=[{"name": "spring sale", "start": day(5), "end": day(6)}]), at=day(6))

    text = (tmp_path / "shop.prom").read_bytes()
    own = {"kind": "distribution", "feature": "price"}
    assert (values(text, "driftmon_status", **own), values(text, "driftmon_muted", **own)) == ([2], [1])


def test_an_empty_window_is_muted_in_a_known_outage_and_not_after_it(config, tmp_path):
    path = config(events=[{"name": "outage", "start": day(5), "end": day(6)}])

    def muted(end):
        assert driftmon.check(path, at=day(end)).status == "no_data"
        return values((tmp_path / "shop.prom").read_bytes(), "driftmon_muted", kind="")

    assert [muted(6), muted(7)] == [[1], []]


def test_a_disabled_monitor_loses_its_metrics_and_keeps_its_history(config, tmp_path):
    driftmon.check(config(), at=day(5))

    driftmon.check(config(enabled=False), at=day(6))

    assert not (tmp_path / "shop.prom").exists()
    assert list(stored(config())) == [day(4)]


def test_sides_that_are_compared_whole_have_no_window(config, tmp_path):
    path = config(time_column=None, reference=f"data/date={day(0):%F}", live=f"data/date={day(1):%F}")

    assert driftmon.check(path).status == "ok"
    assert stored(path) == {None: "ok"}
    assert values((tmp_path / "shop.prom").read_bytes(), "driftmon_rows", side="live") == [600]
    with pytest.raises(ConfigError, match="time_column"):
        driftmon.check(path, at=day(1))


def test_a_backtest_exports_no_sample_from_the_future_or_the_last_hours(config):
    now = datetime.now(UTC)

    text = backtest_metrics(load_monitor(config()), now - timedelta(days=2), now + timedelta(days=3), lambda *_: None)

    times = [float(line.split()[-1]) for line in text.splitlines() if line.startswith(b"driftmon_monitor_status")]
    assert times == pytest.approx([(now - timedelta(days=1)).timestamp()], abs=1)
