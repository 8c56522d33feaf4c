"""The Airflow 3 provider. Airflow loads this file while it starts, so it imports nothing."""

from importlib.metadata import version
from typing import Any


def get_provider_info() -> dict[str, Any]:
    hook = "driftmon.airflow.connections.PushgatewayHook"
    files = {"ca_file": "CA certificate file", "cert_file": "Client certificate file", "key_file": "Client key file"}
    return {
        "package-name": "driftmon",
        "name": "driftmon",
        "description": "Wasserstein drift monitoring: Parquet in, Prometheus metrics out.",
        "versions": [version("driftmon")],
        "operators": [{"integration-name": "driftmon", "python-modules": ["driftmon.airflow.operators"]}],
        "extra-links": ["driftmon.airflow.links.ReportLink"],
        "connection-types": [
            {
                "connection-type": "pushgateway",
                "hook-class-name": hook,
                "hook-name": "Prometheus Pushgateway",
                "ui-field-behaviour": {
                    "hidden-fields": [],
                    "relabeling": {"schema": "Scheme", "password": "Password, or bearer token when there is no login"},
                    "placeholders": {"host": "pushgateway.example.com", "schema": "https", "port": "9091"},
                },
                "conn-fields": {
                    key: {"label": label, "schema": {"type": ["string", "null"]}} for key, label in files.items()
                },
            }
        ],
    }
