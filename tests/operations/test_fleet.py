import pytest

from driftmon.config import load_monitor
from driftmon.errors import ConfigError
from driftmon.operations.checking import record
from driftmon.operations.fleet import export_expected, load_fleet, standings
from tests.monitors import a_check, a_result, day, values, write_config
from tests.stack import exposed, pushgateway


def test_two_routes_to_one_gateway_share_its_list_and_another_gateway_has_its_own(tmp_path):
    with pushgateway(tmp_path) as shared, pushgateway(tmp_path) as apart:
        routes = {"one": shared, "two": shared.replace("127.0.0.1", "localhost"), "three": apart}
        for name, url in routes.items():
            write_config(tmp_path / f"{name}.yml", name=name, export={"pushgateway": url})

        export_expected(load_fleet([tmp_path]), "default")

        for url, names in ((shared, ["one", "two"]), (apart, ["three"])):
            assert [name for name in routes if values(exposed(url), "driftmon_expected", monitor=name)] == names


def test_a_typo_in_shared_defaults_fails_the_inventory_and_still_reaches_the_gateway(tmp_path):
    write_config(tmp_path / "shop.yml", defaults="defaults.yml")
    with pushgateway(tmp_path) as url:
        (tmp_path / "defaults.yml").write_text(f"windw: 1d\nexport: {{pushgateway: '{url}'}}")
        with pytest.raises(ConfigError, match="windw"):
            export_expected(load_fleet([tmp_path]), "default")
        assert values(exposed(url), "driftmon_expected", monitor="shop.yml") == [0]

    (tmp_path / "defaults.yml").write_text("export: [")
    with pytest.raises(ConfigError, match=r"defaults\.yml"):
        export_expected(load_fleet([tmp_path]), "default")


def test_a_standing_says_when_alarms_are_muted(tmp_path):
    path = write_config(tmp_path / "shop.yml", history="history", alert_after=3)

    def after(number, *checks):
        record(load_monitor(path), a_result(number, *checks), day(50))
        (row,) = standings(load_fleet([path]), day(50))
        return row.to_dict()["muted"], row.note.split("; ")[-1]

    assert after(4, a_check()) == (1, "muted")
    assert after(5, a_check(), a_check(kind="missing", feature="weight")) == (1, "1 of 2 alarms muted")
    assert after(6, a_check()) == (0, "distribution: price")
