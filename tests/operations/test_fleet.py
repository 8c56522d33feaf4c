import pytest

from driftmon.config import load_monitor
from driftmon.errors import ConfigError
from driftmon.operations.fleet import export_expected, load_fleet, standings
from driftmon.outputs import history
from tests.monitors import a_check, a_result, an_incident, day, values, write_config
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


def test_monitors_are_ranked_by_what_their_incidents_send(tmp_path):
    critical, mild = a_check(), a_check("warning", "missing")
    results = {
        "accepted": a_result(4, critical, incidents=(an_incident(critical, id="1", held="accepted"),)),
        "mended": a_result(4, incidents=(an_incident(critical, state="resolved"),)),
        "paging": a_result(4, critical, mild),
        "ticket": a_result(4, mild),
    }
    for name, result in results.items():
        history.store(load_monitor(write_config(tmp_path / f"{name}.yml", name=name, history="past")), result, day(9))

    rows = [row.to_dict() for row in standings(load_fleet([tmp_path]), day(9))]

    assert [(row["monitor"], row["alert"], len(row["incidents"]), row["muted"]) for row in rows] == [
        ("paging", "page", 2, 0),
        ("ticket", "ticket", 1, 0),
        ("accepted", "nothing", 1, 1),
        ("mended", "nothing", 0, 0),
    ]
    assert rows[2]["note"] == "1: price changed. No alert, because it has been accepted."
