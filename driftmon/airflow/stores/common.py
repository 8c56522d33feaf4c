"""What the stores' modules share: renewing credentials, and refusing the settings that cannot be honoured."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from threading import Lock
from typing import Any
from urllib.parse import parse_qsl

from airflow.sdk import Connection
from pyarrow import fs

from driftmon.errors import ConfigError, DriftmonError
from driftmon.storage.errors import RefusedError, quoted, unreachable
from driftmon.storage.handlers import Delegate
from driftmon.storage.uris import Address


def refuse_fields(connection: Connection, fields: Mapping[str, object]) -> None:
    """Raise if any of these fields is set. To pass over one could reach another place, or do so as someone else."""
    if names := [name for name, value in fields.items() if value]:
        raise ConfigError(
            f"driftmon cannot honour {', '.join(names)} in the connection {connection.conn_id}. "
            "Give the monitor a connection without it."
        )


def uri_options(connection: Connection, address: Address, allowed: Collection[str] = ()) -> dict[str, str]:
    """Return the URI's options. Any that is not allowed is refused, since the connection decides who and where."""
    options = dict(parse_qsl(address.options[1:], keep_blank_values=True))
    if others := sorted(options.keys() - allowed):
        raise ConfigError(
            f"{address.root} is opened with the connection {connection.conn_id}, so the URI cannot also set "
            f"{', '.join(others)}. Remove that from the URI, and set it in the connection."
        )
    return options


@contextmanager
def signing_in(connection: Connection, is_outage: Callable[[Exception], bool]) -> Iterator[None]:
    """Turn a provider's failure to get credentials into driftmon's own error. The original may hold a secret."""
    try:
        yield
    except DriftmonError:
        raise
    except Exception as error:
        failed = f"Cannot sign in with the connection {connection.conn_id}"
        if is_outage(error):
            raise unreachable(failed, error) from None
        raise RefusedError(f"{failed}: {quoted(error)}. Check the connection's fields and credentials.") from None


def renewing[C: Hashable](credentials: Callable[[], C], build: Callable[[C], Any]) -> Any:
    """Return a filesystem that calls `credentials` before each operation, and is built anew when they have changed.

    Arrow takes credentials only as fixed text, and a task may outlive them. An open file keeps those that opened it.
    """
    built, lock = lru_cache(maxsize=1)(build), Lock()

    def current() -> Any:
        with lock:
            return built(credentials())

    return fs.PyFileSystem(Delegate(current))
