import logging
import traceback
from base64 import b64encode
from urllib.parse import quote

import pytest
import trustme

from driftmon.errors import ConfigError, DriftmonError, TransientError
from driftmon.outputs import prometheus
from driftmon.outputs.prometheus import Gateway
from tests.monitors import values
from tests.servers import free_port
from tests.stack import pushgateway, raw_server, recorder

TEXT = b'driftmon_monitor_status{monitor="shop"} 2\n'
# The password "test", hashed with bcrypt.
HASHED = "$2b$12$hNf2lSsxfm0.i4a.1kVpSOVyBCfIB51VRjgBUyv6kdnyTlgWj81Ay"


def test_a_real_gateway_behind_mutual_tls_and_a_password(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name, identity in (("server", "127.0.0.1"), ("client", "client.example")):
        authority.issue_cert(identity).private_key_and_cert_chain_pem.write_to_path(tmp_path / f"{name}.pem")
    (tmp_path / "web.yml").write_text(
        "tls_server_config: {cert_file: server.pem, key_file: server.pem, client_ca_file: ca.pem,\n"
        "  client_auth_type: RequireAndVerifyClientCert}\n"
        f"basic_auth_users: {{ops: '{HASHED}'}}\n"
    )
    given = {
        "USERNAME": "ops",
        "PASSWORD": "test",
        "CA_FILE": tmp_path / "ca.pem",
        "CERT_FILE": tmp_path / "client.pem",
    }
    for name, value in given.items():
        monkeypatch.setenv(f"DRIFTMON_PUSHGATEWAY_{name}", str(value))

    with pushgateway(tmp_path, f"--web.config.file={tmp_path}/web.yml") as plain:
        url = plain.replace("http:", "https:")
        Gateway.from_environment(url).push("monitor", "shop", TEXT)
        assert values(Gateway.from_environment(url).read(), "driftmon_monitor_status", job="driftmon") == [2]

        monkeypatch.setenv("DRIFTMON_PUSHGATEWAY_PASSWORD", "mistyped")
        with pytest.raises(DriftmonError, match="refused with 401") as refusal:
            Gateway.from_environment(url).read()
        assert "mistyped" not in f"{refusal.value} {Gateway.from_environment(url)}"

        with pytest.raises(TransientError, match="certificate verify failed"):
            Gateway(url).read()
        with pytest.raises(TransientError, match="No such file"):
            Gateway(url, ca_file=str(tmp_path / "absent.pem")).read()


def test_a_token_is_sent_as_a_bearer_under_the_gateways_prefix():
    with recorder() as (url, received):
        Gateway(f"{url}/prefix/", token="abc\n").push("monitor", "shop", TEXT)

    (request,) = received
    assert (request.method, request.path) == ("PUT", "/prefix/metrics/job/driftmon/monitor/shop")
    assert (request.headers["authorization"], request.body) == ("Bearer abc", TEXT)


@pytest.mark.parametrize(
    ("status", "tries", "error"), [(503, 3, TransientError), (400, 1, DriftmonError), (302, 1, DriftmonError)]
)
def test_only_a_busy_gateway_is_tried_again_and_not_for_ever(status, tries, error):
    with recorder(lambda request: status) as (url, received), pytest.raises(DriftmonError, match=str(status)) as raised:
        Gateway(url).push("monitor", "shop", TEXT)

    assert (len(received), raised.type) == (tries, error)


def test_a_gateway_that_is_down_is_named():
    url = f"http://127.0.0.1:{free_port()}"

    with pytest.raises(TransientError, match=f"{url} failed 3 times.*refused"):
        Gateway(url).read()


SECRET = "hunter2/+&"
ANSWERS = {
    "body": "HTTP/1.0 401 No\r\n\r\n{}",
    "busy body": "HTTP/1.0 503 {0}\r\n\r\n{0}",
    "reason phrase": "HTTP/1.0 403 {}\r\n\r\n",
    "redirect": "HTTP/1.0 302 Found\r\nlocation: /sign-in?from={}\r\n\r\n",
    "broken header": "HTTP/1.0 401 No\r\n{}\r\n\r\n",
    "status line": "{}\r\n\r\n",
    "version": "HTTP/{} 200 OK\r\n\r\n",
    "chunk size": "HTTP/1.1 401 No\r\ntransfer-encoding: chunked\r\n\r\n{}\r\n",
    "compressed body": "HTTP/1.0 200 OK\r\ncontent-encoding: gzip\r\n\r\n{}",
}


@pytest.mark.parametrize("login", [{"token": SECRET}, {"username": "ops", "password": SECRET}], ids=["token", "basic"])
@pytest.mark.parametrize("place", ANSWERS)
def test_a_secret_that_the_server_quotes_back_reaches_no_error_or_log(place, login, caplog, monkeypatch):
    monkeypatch.setattr(prometheus, "PAUSES_SECONDS", (0, 0))
    caplog.set_level(logging.DEBUG)
    raw = SECRET.encode()
    forms = ["hunter2", quote(SECRET), raw.hex(), b64encode(raw).decode(), b64encode(b"ops:" + raw).decode()]
    answer = ANSWERS[place].format(",".join([SECRET, *forms])).encode()

    with raw_server(lambda request: answer) as url, pytest.raises(DriftmonError, match=url) as raised:
        Gateway(url, **login).push("monitor", "shop", TEXT)

    shown = "".join([*traceback.format_exception(raised.value), caplog.text, repr(Gateway(url, **login))])
    assert [form for form in forms if form in shown] == []
    assert raised.value.__context__ is None


def test_without_a_login_the_gateways_own_words_are_shown(tmp_path):
    with pushgateway(tmp_path) as url, pytest.raises(DriftmonError, match="400 Bad Request: text format parsing error"):
        Gateway(url).push("monitor", "shop", b"not a metric\n")


@pytest.mark.parametrize(
    "address",
    [
        "http://127.0.0.1:1?token=hunter2",
        "http://127.0.0.1:1/push?hunter2",
        "http://127.0.0.1:1/#hunter2",
        "http://ops:hunter2@127.0.0.1:1",
        "http://ops:1/hunter2@127.0.0.1:1",
        "http://ops:hunter2",
        "ops:hunter2",
        "http://[hunter2",
    ],
)
def test_an_address_that_could_hold_a_secret_is_refused_without_being_shown(address):
    with pytest.raises(ConfigError, match="no login, query or fragment") as raised:
        Gateway(address)

    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("character", ["\u201d", "\x00", "\udcff"], ids=ascii)
def test_a_token_that_no_header_can_carry_is_refused_without_being_shown(character):
    with pytest.raises(ConfigError, match="token has a character") as raised:
        Gateway("http://127.0.0.1:1", token=f"hunter2{character}")

    assert "hunter2" not in str(raised.value)


def test_a_password_may_hold_any_character():
    with recorder() as (url, received):
        Gateway(url, username="ops", password="\u20ac\udcff").read()

    assert received[0].headers["authorization"] == "Basic " + b64encode(b"ops:\xe2\x82\xac\xff").decode()
