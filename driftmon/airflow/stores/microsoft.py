"""Azure Storage from a `wasb` or `adls` connection, whose fields mean what they do to the Azure provider's hooks."""

from dataclasses import replace
from typing import Any

from airflow.sdk import Connection

from driftmon.airflow.stores.common import refuse_fields, uri_options
from driftmon.errors import ConfigError
from driftmon.storage.azure import Account, account_at, locate
from driftmon.storage.uris import Address

_UNSUPPORTED = (
    *("client_secret_auth_config", "proxies", "connection_verify", "credential"),
    *("tenant", "tenantId", "key_path", "key_json"),  # of the provider's other types of connection
)


def filesystem(connection: Connection, address: Address) -> Any:
    uri_options(connection, address)
    prefix = f"extra__{connection.conn_type}__"  # as older versions of the provider's form saved the fields
    extra = {name.removeprefix(prefix): value for name, value in connection.extra_dejson.items() if value != ""}
    refuse_fields(connection, {name: extra.get(name) not in (None, {}) for name in _UNSUPPORTED})
    named, _ = locate(address)
    if text := extra.get("connection_string"):
        account = Account.from_connection_string(text)
    else:
        account = _with_credentials(_account(connection, extra, named), connection, extra)
    if named and not account.serves(named):
        raise ConfigError(
            f"The connection {connection.conn_id} is for {account.url}, but the URI names {named.url}. "
            "Correct the URI, or name that account's connection."
        )
    if str(extra.get("anon")).lower() == "true":
        return Account(account.name, account.endpoint).filesystem("?credential_kind=anonymous")
    return account.filesystem()


def _account(connection: Connection, extra: dict[str, Any], named: Account | None) -> Account:
    """Find which account the connection is for. One that names none serves the account that the URI names."""
    sas_url = extra["sas_token"].partition("?")[0] if "://" in extra.get("sas_token", "") else None
    host = sas_url or extra.get("account_url") or extra.get("account_host") or connection.host or ""
    if "." in host or ":" in host:
        endpoint = (host if "://" in host else f"https://{host}").replace(".dfs.", ".blob.")
        return Account(extra.get("account_name") or account_at(endpoint), endpoint)
    # A host without dots is the account's name to `adls`. To `wasb` the login is, unless that is a client's id.
    login = None if extra.get("tenant_id") else connection.login
    own = (host or login) if connection.conn_type == "adls" else (login or host)
    name = extra.get("account_name") or own or (named and named.name)
    if not name:
        raise ConfigError(f"The connection {connection.conn_id} names no Azure account. Set its host to the account's.")
    return Account(name)


def _with_credentials(account: Account, connection: Connection, extra: dict[str, Any]) -> Account:
    """Add the first kind of credentials that the connection has, in the provider's order."""
    if tenant := extra.get("tenant_id"):
        if not (connection.login and connection.password):
            raise ConfigError(
                f"The connection {connection.conn_id} has a tenant_id. Set its login and password to the client's id "
                "and secret."
            )
        return replace(account, tenant_id=tenant, client_id=connection.login, client_secret=connection.password)
    if key := extra.get("shared_access_key"):
        return replace(account, key=key)
    if token := extra.get("sas_token"):
        return replace(account, sas_token=token.rpartition("?")[2])
    if key := connection.password or extra.get("account_key"):
        return replace(account, key=key)
    # Arrow takes a workload identity only from the pod's environment, which might name another.
    workload = ("workload_identity_client_id", "workload_identity_tenant_id")
    refuse_fields(connection, {name: extra.get(name) for name in workload})
    return replace(account, client_id=extra.get("managed_identity_client_id"))
