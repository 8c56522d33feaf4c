"""Gateways and object stores from Airflow connections, so that no secret stands in a config."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

from airflow.sdk import BaseHook, Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from driftmon import storage
from driftmon.airflow.stores import filesystem
from driftmon.config import Monitor, Pushgateway
from driftmon.errors import ConfigError, DriftmonError
from driftmon.operations.publishing import from_environment
from driftmon.outputs.prometheus import Gateway
from driftmon.storage.uris import split


def _connection(name: str) -> Connection:
    try:
        return BaseHook.get_connection(name)
    except AirflowNotFoundException:
        raise ConfigError(f"Airflow has no connection {name}. Add it, or correct its name in the config.") from None


class PushgatewayHook(BaseHook):
    """A Pushgateway's address and login. A password without a login is a bearer token."""

    conn_name_attr = "pushgateway_conn_id"
    default_conn_name = "pushgateway_default"
    conn_type = "pushgateway"
    hook_name = "Prometheus Pushgateway"

    def __init__(self, pushgateway_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.pushgateway_conn_id = pushgateway_conn_id

    def get_conn(self) -> Gateway:
        given = _connection(self.pushgateway_conn_id)
        if not given.host:
            raise ConfigError(f"The connection {given.conn_id} has no host. Set it to the Pushgateway's.")
        url = given.host if "://" in given.host else f"{given.schema or 'http'}://{given.host}"
        if given.port:
            url = re.sub(r"://[^/]*", rf"\g<0>:{given.port}", url, count=1)
        login = {"username": given.login, "password": given.password} if given.login else {"token": given.password}
        tls = {key: given.extra_dejson.get(key) or None for key in ("ca_file", "cert_file", "key_file")}
        return Gateway(storage.refuse_secret(url), **login, **tls)

    def test_connection(self) -> tuple[bool, str]:
        try:
            self.get_conn().read()
        except DriftmonError as error:
            return False, str(error)
        return True, "The Pushgateway answered."


def connect(settings: Pushgateway) -> Gateway:
    """Return the config's gateway. If the config gives both, `url` is the address and the connection the login."""
    if settings.connection is None:
        return from_environment(settings)
    gateway = PushgatewayHook(settings.connection).get_conn()
    return replace(gateway, url=settings.url) if settings.url else gateway


def connection_for(monitor: Monitor, uri: str) -> str | None:
    """Name the connection that opens a URI: that of the side whose folder holds it, or else the monitor's own."""
    sides = [(monitor.live.path, monitor.live.connection)]
    sides += [(path, item.connection) for item in monitor.references for path in (item.path, item.stored) if path]
    if monitor.model and monitor.model.target.path:
        sides.append((monitor.model.target.path, monitor.model.target.connection))
    folders = [(_folder(path), name) for path, name in sides]
    root, path, _ = split(uri)
    holders = [(len(folder), name or "") for folder, name in folders if f"{root}{path}/".startswith(folder)]
    return max(holders, default=(0, ""))[1] or monitor.connection


def _folder(uri: str) -> str:
    """Return the folder from which a side is listed: for a glob or a date pattern, the last one before it."""
    root, path, _ = split(uri)
    return root + re.sub(r"[^/]*[*?\[%].*", "", path).rstrip("/") + "/"


@contextmanager
def stores(choose: Callable[[str], str | None]) -> Iterator[None]:
    """Inside the block, a URI is opened with the credentials of the connection that `choose` names for it."""
    opened = cache(lambda name, address: filesystem(_connection(name), address))

    def resolve(uri: str) -> Any:
        name = choose(uri)
        return opened(name, split(uri)._replace(path="")) if name else None

    with storage.use_filesystems(resolve):
        yield
