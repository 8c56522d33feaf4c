"""Arrow filesystems from Airflow connections. Arrow's own clients read the data, because they do so in parallel."""

from importlib import import_module
from typing import Any

from airflow.sdk import Connection

from driftmon.errors import ConfigError
from driftmon.storage.uris import Address

_MODULES = {"s3": "amazon", "gcs": "google", "azure": "microsoft"}
_CLOUD_OF_TYPE = {"aws": "s3", "google_cloud_platform": "gcs", "wasb": "azure", "adls": "azure", "azure": "azure"}


def filesystem(connection: Connection, address: Address) -> Any:
    """Build the filesystem that opens this bucket or container with the connection."""
    # A provider would find none of its fields in another cloud's connection, and use the worker's own credentials.
    if _CLOUD_OF_TYPE.get(connection.conn_type or "", address.cloud) != address.cloud:
        raise ConfigError(
            f"The connection {connection.conn_id} is of type {connection.conn_type}, which cannot open {address.root}. "
            "Name a connection for that store in the config."
        )
    # Each module imports its own provider and pyarrow, which parsing a DAG file must not load.
    name = _MODULES.get(address.cloud or "", "other")
    try:
        module = import_module(f"{__name__}.{name}")
    except ImportError as error:
        raise ConfigError(
            f"Opening {address.root} with a connection needs its Airflow provider ({error}). "
            f"Install apache-airflow-providers-{name}."
        ) from None
    return module.filesystem(connection, address)
