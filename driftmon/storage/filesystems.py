"""Choosing the Arrow filesystem on which a path or a URI is opened."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from driftmon.errors import ConfigError
from driftmon.storage import azure
from driftmon.storage.errors import failures, quoted
from driftmon.storage.secrets import refuse_secret
from driftmon.storage.uris import Address, absolute, split

Resolver = Callable[[str], Any]  # a URI -> a pyarrow FileSystem, or None for pyarrow's own choice

GCS_RETRY_SECONDS = 15  # Arrow's own limit is 15 minutes, which it spends in silence

_resolver: ContextVar[Resolver | None] = ContextVar("resolver", default=None)


@contextmanager
def use_filesystems(resolver: Resolver) -> Iterator[None]:
    """Inside the block, URIs are opened on the filesystem that the resolver gives for them."""
    token = _resolver.set(resolver)
    try:
        yield
    finally:
        _resolver.reset(token)


def has_connection(uri: str) -> bool:
    """Tell whether the resolver in force opens this URI, and not the credentials of this process."""
    resolver = _resolver.get()
    with failures(uri, "open"):
        return bool(resolver and split(uri).root and resolver(uri) is not None)


def filesystem(uri: str) -> tuple[Any, str]:
    """Return the pyarrow filesystem that holds the URI, and the path on it."""
    from pyarrow import fs

    from driftmon.storage.handlers import AzureBlobs, GcsFolders

    if not uri:  # an unset variable must not stand for the working folder
        raise ConfigError("A path is empty. Name a file, a folder or a URI.")
    address = split(refuse_secret(uri))
    if not address.root:
        return fs.LocalFileSystem(), Path(absolute(address.path)).as_posix()
    resolver = _resolver.get()
    with failures(uri, "open"):
        chosen = resolver(uri) if resolver else None
        store, path = _from_environment(address) if chosen is None else (chosen, _path(address))
    handler = {"gcs": GcsFolders, "azure": AzureBlobs}.get(address.cloud or "")
    return fs.PyFileSystem(handler(store)) if handler else store, path


def _path(address: Address) -> str:
    if address.cloud == "azure":
        return azure.locate(address)[1]
    return address.authority.rpartition("@")[2] + address.path.rstrip("/")


def _from_environment(address: Address) -> tuple[Any, str]:
    """Open a store with the credentials of this process."""
    from pyarrow import fs

    options = address.options
    if address.cloud == "gcs" and "retry_limit_seconds=" not in options:
        options += f"{'&' if options else '?'}retry_limit_seconds={GCS_RETRY_SECONDS}"
    try:
        if address.cloud == "azure":
            return azure.from_environment(address), _path(address)
        # Arrow gets the root alone: it would read a path's spaces, % and ? as URI syntax.
        store, base = fs.FileSystem.from_uri(f"{address.cloud or address.scheme}://{address.authority}/{options}")
    except ConfigError:
        raise
    except (ValueError, NotImplementedError) as error:
        # Of an unknown kind of address, any part might be a secret.
        cause = quoted(error) if address.cloud else "Arrow has no filesystem for it, or cannot read it"
        remedy = "Use a path, or an s3, gs, abfs or hdfs URI."
        raise ConfigError(f"Cannot open this {address.scheme}:// address: {cause}. {remedy}") from None
    return store, base.rstrip("/") + address.path.rstrip("/")
