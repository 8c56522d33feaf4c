import json
import subprocess
import sys

from tests.airflow.deployment import environment

# In a process of its own, because importing Airflow takes over the logging and makes a home folder.
SCRIPT = """
import json
from dataclasses import asdict
from driftmon.airflow.connections import connect, connection_for
from driftmon.config import Pushgateway
from driftmon.errors import ConfigError
from tests.monitors import monitor

def outcome(call):
    try:
        return {key: value for key, value in asdict(call()).items() if value}
    except ConfigError as error:
        return str(error)

shop = monitor(
    connection="own",
    live={"path": "s3://lake/orders/date=%Y-%m-%d/*.parquet", "connection": "live"},
    reference={"stored": "s3://models/v1/reference.json", "connection": "models"},
)
regional = monitor(connection="own", live={"path": "s3://lake/orders?region=eu-west-1", "connection": "live"})
uris = ["s3://lake/orders", "s3://lake/orders/date=1/_OK", "s3://models/v1/reference.json", "s3://lake/orders-old"]
print(json.dumps({
    "basic": outcome(lambda: connect(Pushgateway(connection="basic"))),
    "bearer": outcome(lambda: connect(Pushgateway(connection="bearer"))),
    "both": outcome(lambda: connect(Pushgateway(connection="bearer", url="https://other.example"))),
    "absent": outcome(lambda: connect(Pushgateway(connection="absent"))),
    "regional": [connection_for(regional, f"s3://lake/{name}?region=eu-west-1") for name in ("orders", "history")],
    "stores": [connection_for(shop, uri) for uri in uris],
}))
"""


def test_connections_become_gateways_and_are_chosen_by_folder(tmp_path):
    basic = {"host": "gw.example", "schema": "https", "port": 8443, "login": "ops", "password": "pw"}
    bearer = {"host": "https://gw.example/prefix/", "port": 8443, "password": "abc", "extra": {"ca_file": "/ca.pem"}}
    env = environment(
        tmp_path,
        AIRFLOW_CONN_BASIC=json.dumps(basic | {"conn_type": "pushgateway"}),
        AIRFLOW_CONN_BEARER=json.dumps(bearer | {"conn_type": "pushgateway"}),
    )

    found = json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT], env=env).splitlines()[-1])

    assert found["basic"] == {"url": "https://gw.example:8443", "username": "ops", "password": "pw"}
    assert found["bearer"] == {"url": "https://gw.example:8443/prefix", "token": "abc", "ca_file": "/ca.pem"}
    assert found["both"] == found["bearer"] | {"url": "https://other.example"}
    assert "no connection absent" in found["absent"]
    assert found["regional"] == ["live", "own"]
    assert found["stores"] == ["live", "live", "models", "own"]
