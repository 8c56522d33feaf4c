import logging
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from driftmon.errors import ConfigError, TransientError
from driftmon.operations.publishing import from_environment, publish, publish_stored, retire, withheld
from driftmon.outputs import history
from tests.monitors import a_check, a_result, day, monitor, values
from tests.servers import eventually, free_port
from tests.stack import exposed, pushgateway

END = "driftmon_window_end_timestamp_seconds"


@pytest.fixture
def gateway(tmp_path):
    with pushgateway(tmp_path) as url:
        yield url


def record(shop, result, checked_at, complete=False):
    if not withheld(shop, result, checked_at, complete):
        history.store(shop, result, checked_at)


def run(shop, result):
    record(shop, result, day(50))
    return publish(shop, result, day(50))


@pytest.mark.parametrize("export", ["pushgateway", "textfile"])
def test_an_older_window_never_replaces_a_newer_one_even_without_a_history(tmp_path, gateway, export):
    textfile = tmp_path / "shop.prom"
    shop = monitor(export={export: gateway if export == "pushgateway" else str(textfile)})

    def current(metric):
        return values(exposed(gateway) if export == "pushgateway" else textfile.read_bytes(), metric)

    assert run(shop, a_result(6))
    assert not run(shop, a_result(5, a_check("critical")))
    assert (current(END), current("driftmon_status")) == ([day(7).timestamp()], [0])

    assert run(shop, a_result(6, a_check("warning")))
    assert current("driftmon_status") == [1]


def test_a_backfill_publishes_the_newest_window_in_its_own_place(tmp_path, gateway):
    shop = monitor(history=str(tmp_path), export={"pushgateway": gateway})
    record(shop, a_result(6), day(50))

    assert not run(shop, a_result(5))  # so it triggers no retraining
    assert values(exposed(gateway), END) == [day(7).timestamp()]
    assert len(history.recent(shop, None, 9)) == 2


def test_runs_at_once_leave_the_newest_window_in_the_textfile(tmp_path):
    shop = monitor(export={"textfile": str(tmp_path / "shop.prom")})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: run(shop, a_result(number)), [*range(8), 40, *range(8, 30)]))

    assert values((tmp_path / "shop.prom").read_bytes(), END) == [day(41).timestamp()]
    assert [path.name for path in tmp_path.iterdir()] == ["shop.prom"]


def test_a_run_that_is_overtaken_between_reading_and_pushing_puts_the_newer_window_back(tmp_path, gateway):
    shop = monitor(history=str(tmp_path), export={"pushgateway": gateway})
    rivals = [a_result(6)]

    class Slow(type(from_environment(shop.export.pushgateway))):
        def read(self):
            seen = super().read()
            while rivals:
                run(shop, rivals.pop())
            return seen

    record(shop, a_result(5), day(50))
    assert not publish(shop, a_result(5), day(50), lambda settings: Slow(settings.url))
    assert values(exposed(gateway), END) == [day(7).timestamp()]


def test_a_window_that_has_not_begun_cannot_keep_real_ones_out(tmp_path):
    shop = monitor(history=str(tmp_path), export={"textfile": str(tmp_path / "shop.prom")})

    assert not run(shop, a_result(3650))
    assert run(shop, a_result(5))
    assert history.recent(shop, None, 9) == [a_result(5)]


def test_a_removed_feature_and_a_retired_monitor_leave_and_the_others_stay(tmp_path, gateway):
    export = {"pushgateway": gateway, "textfile": str(tmp_path / "shop.prom")}
    shop = monitor(history=str(tmp_path), export=export)
    run(monitor(name="other", labels={"team": "risk"}, export={"pushgateway": gateway}), a_result(9, name="other"))
    run(shop, a_result(5, a_check("ok"), a_check("ok", feature="weight")))
    assert len(values(exposed(gateway), "driftmon_score", monitor="shop")) == 2

    run(shop, a_result(6))
    assert len(values(exposed(gateway), "driftmon_score", monitor="shop")) == 1

    retire(shop)
    eventually(lambda: b'monitor="shop"' not in exposed(gateway), "the group to go")
    assert values(exposed(gateway), END, monitor="other") == [day(10).timestamp()]
    assert not (tmp_path / "shop.prom").exists()
    assert len(history.recent(shop, None, 9)) == 2


def test_a_monitor_cannot_take_or_remove_anothers_textfile(tmp_path):
    export = {"textfile": str(tmp_path / "shared.prom")}
    run(monitor(export=export), a_result(5))
    other = monitor(name="other", export=export)

    with pytest.raises(ConfigError, match="holds the metrics of monitor shop"):
        run(other, a_result(6, name="other"))
    retire(other)
    assert values((tmp_path / "shared.prom").read_bytes(), END, monitor="shop") == [day(6).timestamp()]


def test_with_the_gateway_down_the_result_is_kept_and_is_published_later_with_its_own_time(tmp_path):
    port = free_port()
    export = {"pushgateway": f"http://127.0.0.1:{port}", "textfile": str(tmp_path / "shop.prom")}
    shop = monitor(history=str(tmp_path), export=export)

    with pytest.raises(TransientError, match="`driftmon publish` can send a stored result again"):
        run(shop, a_result(5, a_check("critical")))
    assert values((tmp_path / "shop.prom").read_bytes(), "driftmon_status") == [2]

    os.utime(next((tmp_path / "shop").iterdir()), (day(7).timestamp(),) * 2)
    with pushgateway(tmp_path, port=port) as url:
        publish_stored(shop)
        assert values(exposed(url), "driftmon_status") == [2]
        assert values(exposed(url), "driftmon_last_success_timestamp_seconds") == [day(7).timestamp()]


def test_alert_after_on_a_history_that_workers_do_not_share_publishes_and_then_fails(tmp_path):
    shop = monitor(history=str(tmp_path), alert_after=2, export={"textfile": str(tmp_path / "shop.prom")})
    assert run(shop, a_result(5))

    with pytest.raises(ConfigError, match="where every worker can read it"):
        publish(shop, a_result(7, a_check()), day(50))  # stored on some other worker's disk
    assert values((tmp_path / "shop.prom").read_bytes(), END) == [day(8).timestamp()]


def test_too_many_series_cost_the_checks_metrics_and_not_the_alert(tmp_path):
    shop = monitor(export={"textfile": str(tmp_path / "shop.prom"), "max_series": 20})

    with pytest.raises(ConfigError, match="max_series"):
        publish(shop, a_result(5, a_check(), *(a_check("ok", feature=name) for name in "abc")), day(50))

    text = (tmp_path / "shop.prom").read_bytes()
    assert (values(text, "driftmon_incident"), values(text, "driftmon_score")) == ([2], [])


def test_the_command_cannot_use_an_airflow_connection(tmp_path):
    with pytest.raises(ConfigError, match=r"Only Airflow.*export\.pushgateway\.url") as refusal:
        run(monitor(history=str(tmp_path), export={"pushgateway": {"connection": "gateway"}}), a_result(5))
    assert "driftmon publish" not in str(refusal.value)


@pytest.mark.parametrize(
    ("seconds_left", "marker", "complete", "kept"),
    [
        (3600, None, False, False),
        (20, None, False, True),  # the worker's clock is behind
        (3600, None, True, True),
        (90_000, None, True, False),  # nothing completes a window that has not begun
        (3600, "%Y-%m-%d.done", False, True),
        (3600, "%Y-%m-%d.absent", False, False),
        (3600, "undated.done", False, False),
    ],
)
def test_a_window_counts_once_it_has_ended_or_its_producer_says_so(tmp_path, seconds_left, marker, complete, kept):
    for name in (f"{day(5):%F}.done", "undated.done"):
        (tmp_path / name).touch()
    ready = marker and {"marker": f"{tmp_path}/{marker}"}
    shop = monitor(history=str(tmp_path), ready=ready, export={"textfile": str(tmp_path / "shop.prom")})
    now = day(6) - timedelta(seconds=seconds_left)

    record(shop, a_result(5), now, complete=complete)
    publish(shop, a_result(5), now, complete=complete)

    assert (bool(history.recent(shop, None, 9)), (tmp_path / "shop.prom").exists()) == (kept, kept)
    assert run(shop, a_result(4, a_check())) != kept


def test_publishing_again_links_to_the_report_that_airflow_serves(tmp_path):
    shop = monitor(history=str(tmp_path), export={"textfile": str(tmp_path / "shop.prom")})
    history.keep_report_url(shop, "https://airflow.example/shop/20240302T000000Z")
    record(shop, a_result(5), day(50))

    publish_stored(shop)

    link = "https://airflow.example/shop/20240307T000000Z"
    assert values((tmp_path / "shop.prom").read_bytes(), "driftmon_info", report_url=link) == [1]


def test_the_log_names_the_monitor_and_claims_no_removal_that_did_not_happen(gateway, caplog):
    with caplog.at_level(logging.INFO, "driftmon"):
        run(monitor(export={"pushgateway": gateway}), a_result(5))
        retire(monitor(enabled=False))

    assert caplog.messages == [f"Pushed the metrics of shop to {gateway}.", "Monitor shop is retired."]
