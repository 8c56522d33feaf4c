import traceback

import pytest

from driftmon.config import Monitor, load_monitor
from driftmon.errors import ConfigError
from tests.monitors import monitor, write_config

SECRETS = [
    "https://ops:hunter2@gateway.example",
    "https://ops:hunter2" + "x" * 120 + "@gateway.example",  # longer than an error's quotation
    "https://gateway.example/?token=hunter2",
    "https://lake.s3.example/a?X-Amz-Algorithm=AWS4&X-Amz-Signature=hunter2",
    "abfs://lake@shop.dfs.core.windows.net/a?sv=2024&sig=hunter2",
]


def refusal(tmp_path, **settings):
    """The error as a traceback would show it, or nothing if the settings are accepted."""
    try:
        load_monitor(write_config(tmp_path / "shop.yml", **settings))
    except ConfigError as error:
        return "".join(traceback.format_exception(error))
    return ""


@pytest.mark.parametrize("secret", SECRETS)
def test_no_error_quotes_a_secret_whichever_key_it_was_pasted_under(tmp_path, secret):
    shapes = (secret, [secret], {secret: secret}, {"path": secret}, {"pushgateway": secret}, {"assets": secret})
    said = {key: [refusal(tmp_path, **{key: shape}) for shape in shapes] for key in Monitor.spellings()}

    assert [text for texts in said.values() for text in texts if "hunter2" in text] == []
    assert all(said[key][0] for key in ("live", "history", "dashboard_url", "report_url", "connection"))


@pytest.mark.parametrize("url", ["http://gw/?t=hunter2", "http://gw/#hunter2", "http://gw?hunter2", "http://a:hunter2"])
def test_a_gateways_address_takes_nothing_after_its_path(tmp_path, url):
    said = refusal(tmp_path, export={"pushgateway": {"url": url}})

    assert "export.pushgateway.url" in said
    assert "hunter2" not in said


def test_a_link_keeps_a_harmless_query():
    url = "https://grafana.example/d/driftmon-monitor?orgId=1&var-routing_key=eu#top"

    assert monitor(dashboard_url=url).dashboard_url == url


@pytest.mark.parametrize("cron", ["0 0 30 2 *", "0 0 31 4,6,9,11 *", "0 6 30-31 feb *"])
def test_a_schedule_that_never_runs_is_refused(cron):
    with pytest.raises(ConfigError, match="never runs"):
        monitor(schedule=cron)


@pytest.mark.parametrize("cron", ["0 0 29 2 *", "0 0 31 * *", "0 0 L 2 *", "0 0 30 2,3 *"])
def test_a_rare_schedule_is_accepted(cron):
    assert monitor(schedule=cron).schedule == cron
