from tests.cli.running import run
from tests.monitors import day, values, write_config, write_day, write_days


def said(*arguments, status=0):
    return " ".join(run(*arguments, status=status).out.split())


def test_every_output_follows_an_incident_that_is_held_back_then_sent_then_accepted(tmp_path):
    write_days(tmp_path / "data", range(4))
    for number in (4, 5, 6):
        write_day(tmp_path / "data", day(number), shift=1)
    config = write_config(tmp_path / "shop.yml", alert_after=2, history="history", export={"textfile": "shop.prom"})
    name = "20240305T000000Z-1"

    def exported():
        return values((tmp_path / "shop.prom").read_bytes(), "driftmon_incident", incident=name)

    for _ in range(2):  # a rerun does not count its own stored window
        assert "No alert, because it has not yet lasted" in said("check", config, "--at", day(5))
    assert exported() == [0]

    assert f"page {name} drift new" in said("check", config, "--at", day(6), "--fail-on", "critical", status=3)
    assert exported() == [2]
    assert f"page {name} drift 2 windows, still open" in said("backtest", config, "--start", day(4), "--end", day(6))

    run("accept", config, name)
    assert 2 not in exported()
    assert "critical shop nothing" in said("status", config)
    run("check", config, "--at", day(7), "--fail-on", "warning")
