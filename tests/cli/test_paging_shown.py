import re

from tests.cli.running import run
from tests.monitors import day, write_config, write_day, write_days


def test_check_and_backtest_say_when_alert_after_holds_drift_back(tmp_path):
    write_days(tmp_path / "data", range(4))
    for number in (4, 5):
        write_day(tmp_path / "data", day(number), shift=1)
    config = write_config(tmp_path / "shop.yml", alert_after=2, history="history", skip_checks=["values"])

    def said(*arguments):
        return " ".join(run(*arguments).out.split())

    for _ in range(2):  # a rerun does not count its own stored window
        assert "does not page yet" in said("check", config, "--at", day(5))
    assert "does not page" not in said("check", config, "--at", day(6))
    replay = said("backtest", config, "--start", day(4), "--end", day(6))
    assert re.findall(r"critical \S+ (page|ticket|nothing)", replay) == ["nothing", "page"]
    assert "1 would page and 0 would raise a ticket" in replay
