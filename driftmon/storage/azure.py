"""Azure Storage: the account that a URI or a connection string names, and Arrow's filesystem for it."""

import os
import re
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode, urlsplit

from driftmon.errors import ConfigError
from driftmon.storage.secrets import conceal
from driftmon.storage.uris import Address

_SERVICE_HOST = re.compile(r"(?P<account>[^.]+)\.(?:blob|dfs)\.(?P<suffix>.+)")


@dataclass(frozen=True)
class Account:
    """A storage account, and at most one way to sign in to it. With none, Azure's default credential is used."""

    name: str
    endpoint: str | None = None  # of the blob service; None in Azure's public cloud
    key: str | None = field(default=None, repr=False)
    sas_token: str | None = field(default=None, repr=False)
    tenant_id: str | None = None
    client_id: str | None = None  # alone, it names a managed identity
    client_secret: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if re.search("[?@]", self.endpoint or ""):
            raise ConfigError(
                "An Azure account's address takes no query or login. Give a SAS token as the connection's `sas_token`, "
                "or as the connection string's SharedAccessSignature."
            )

    @classmethod
    def from_connection_string(cls, text: str) -> Self:
        given = {name.strip().lower(): value for name, _, value in (item.partition("=") for item in text.split(";"))}
        endpoint = given.get("blobendpoint")
        name = given.get("accountname") or (endpoint and account_at(endpoint))
        if not name:
            raise ConfigError("The Azure connection string names no account. Give it AccountName or BlobEndpoint.")
        scheme, suffix = given.get("defaultendpointsprotocol", "https"), given.get("endpointsuffix", "core.windows.net")
        key = given.get("accountkey")
        sas_token = None if key else given.get("sharedaccesssignature")
        return cls(name, endpoint or f"{scheme}://{name}.blob.{suffix}", key, sas_token)

    @property
    def url(self) -> str:
        return (self.endpoint or f"https://{self.name}.blob.core.windows.net").rstrip("/")

    def serves(self, named: Account) -> bool:
        """Whether a URI that names that account means this one. A private endpoint serves the public address too."""
        return self.name == named.name and (named.endpoint is None or _place(self.url) == _place(named.url))

    def filesystem(self, options: str = "") -> Any:
        """Build Arrow's filesystem. Where the account has no credentials, Arrow's URI `options` may choose some."""
        from pyarrow import fs

        url = urlsplit(self.url)
        if url.path == f"/{self.name}":  # as an emulator has it
            authority = url.netloc
        elif not url.path and url.netloc.startswith(f"{self.name}."):
            authority = url.netloc.removeprefix(self.name)
        else:
            raise ConfigError(
                f"The address of the Azure account {self.name} must be like https://{self.name}.blob.core.windows.net "
                f"or https://host/{self.name}. A custom domain cannot be used."
            )
        where = {"blob_storage_authority": authority, "dfs_storage_authority": authority.replace(".blob.", ".dfs.")}
        if not (self.key or self.sas_token or self.client_id):
            query = where | {"enable_tls": str(url.scheme == "https").lower()} | dict(parse_qsl(options[1:]))
            return fs.FileSystem.from_uri(f"abfs://{self.name}@container?{urlencode(query)}")[0]
        signature = dict(parse_qsl((self.sas_token or "").lstrip("?"))).get("sig")
        conceal(self.key, self.sas_token, signature, self.client_secret)
        return fs.AzureFileSystem(
            self.name,
            account_key=self.key,
            sas_token=self.sas_token and "?" + self.sas_token.lstrip("?"),
            tenant_id=self.tenant_id,
            client_id=self.client_id,
            client_secret=self.client_secret,
            blob_storage_scheme=url.scheme,
            dfs_storage_scheme=url.scheme,
            **where,
        )


def _place(url: str) -> str:
    return url.partition("://")[2]


def account_at(endpoint: str) -> str:
    """Return the account's name from its address: the path of an emulator's, or else the host's first label."""
    url = urlsplit(endpoint)
    return url.path.strip("/") or url.netloc.partition(".")[0]


def locate(address: Address) -> tuple[Account | None, str]:
    """Return the account that an `abfs` URI names, if it names one, and the path, which starts with the container.

    The forms are `container@account.dfs.core.windows.net/path`, `account.blob.core.windows.net/container/path`,
    `account@host:port/container/path` and `[account@]container/path`.
    """
    user, _, host = address.authority.rpartition("@")
    if service := _SERVICE_HOST.fullmatch(host):
        name, suffix = service.groups()
        endpoint = None if suffix == "core.windows.net" else f"https://{name}.blob.{suffix}"
        return Account(name, endpoint), (user + address.path).strip("/")
    if user and re.search(r"[.:]", host):
        return Account(user, f"https://{host}/{user}"), address.path.strip("/")
    return Account(user) if user else None, (host + address.path).rstrip("/")


def from_environment(address: Address) -> Any:
    """Open a URI's account with AZURE_STORAGE_CONNECTION_STRING if that is for the same account, or else by Arrow."""
    named, _ = locate(address)
    text = os.environ.get("AZURE_STORAGE_CONNECTION_STRING")
    own = Account.from_connection_string(text) if text and not address.options else None
    account = own if own and (named is None or own.serves(named)) else named
    if account is None:
        raise ConfigError(
            f"{address.root} names no Azure account. Write abfs://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH."
        )
    return account.filesystem(address.options)
