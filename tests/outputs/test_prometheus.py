import pytest
import trustme

from driftmon.errors import DriftmonError, TransientError
from driftmon.outputs.prometheus import Gateway
from tests.monitors import values
from tests.servers import free_port
from tests.stack import pushgateway, recorder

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
