"""Finding an Iceberg table's current metadata, in its folder or through a catalog."""

import gzip
import re
from collections.abc import Sequence
from typing import Any

from pyiceberg.table.metadata import TableMetadataUtil

from driftmon import storage
from driftmon.errors import ConfigError, DataError
from driftmon.sources.iceberg.table import IcebergTable
from driftmon.sources.protocol import Store, Table
from driftmon.sources.snapshots import Locator, metadata_failures
from driftmon.storage.errors import quoted, refused, unreachable
from driftmon.storage.uris import split

_NUMBERED = re.compile(r"v?(\d+)[.-]")  # v12.metadata.json, or 00012-UUID.metadata.json from a catalog
_STORE_SETTINGS = ("s3.", "client.", "gcs.", "adls.", "hdfs.")


def from_files(uri: str, files: Sequence[Any]) -> Table:
    """Open a table at the newest of these metadata files. Files inside its folder are read from where that now is."""
    locator = Locator()
    store, _ = locator(uri)
    with metadata_failures(f"the Iceberg table {uri}"):
        path, metadata = _newest(uri, store, files)
    folder, _, name = path.rpartition("/")[0].rpartition("/")
    written_at = _plain(metadata.location) + "/"

    def locate(file: str) -> tuple[Store, str]:
        inside = name == "metadata" and _plain(file).startswith(written_at)
        return (store, f"{folder}/{_plain(file).removeprefix(written_at)}") if inside else locator(file)

    return IcebergTable(uri, metadata, locate, folder)


def _plain(uri: str) -> str:
    """Drop a URI's scheme, which engines spell in different ways: s3 and s3a, or file:/ and file:///."""
    return re.sub(r"^\w+:/+|^/", "", uri).rstrip("/")


def _newest(uri: str, store: Store, files: Sequence[Any]) -> tuple[str, Any]:
    """Return the metadata file with the highest number, unless it is in doubt whether that is the current one."""

    def number(file: Any) -> int:
        found = _NUMBERED.match(file.base_name)
        return int(found[1]) if found else -1

    newest = max(files, key=number)
    metadata = _read(store, newest.path)
    # Two commits that raced leave two files of one number, and a table that was made anew starts again from zero.
    rivals = [file for file in files if file is not newest and number(file) == number(newest)]
    last_written = max(files, key=lambda file: (file.mtime_ns or 0, number(file)))
    if last_written is not newest and _read(store, last_written.path).table_uuid != metadata.table_uuid:
        rivals.append(last_written)
    if rivals:
        raise DataError(
            f"Only its catalog knows whether {newest.base_name} or {rivals[0].base_name} is the current state of the "
            f"Iceberg table {uri}. Name the table as iceberg://CATALOG/NAMESPACE.TABLE, or name a metadata file."
        )
    return newest.path, metadata


def _read(store: Store, path: str) -> Any:
    data = store.read(path)
    return TableMetadataUtil.parse_raw((gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data).decode())


def from_catalog(uri: str) -> Table:
    """Open `iceberg://CATALOG/NAMESPACE.TABLE`. The catalog is described in pyiceberg's own configuration."""
    table = _load(uri)
    settings = table.io.properties
    storage.conceal(*(value for key, value in settings.items() if re.search("secret|token|key|credential", key)))

    def connect(file: str) -> tuple[Store, str]:
        """Use the monitor's connection, or else the settings and credentials that the catalog gives for the store."""
        vended = any(key.startswith(_STORE_SETTINGS) for key in settings)
        if not (vended and split(file).root) or storage.has_connection(file):
            return Store.of(file)
        from pyiceberg.io.pyarrow import PyArrowFileIO

        io = PyArrowFileIO(settings)
        with storage.failures(file, "open"):
            scheme, host, path = io.parse_location(file, settings)
            return Store(io.fs_by_scheme(scheme, host), f"{scheme}://"), path

    locator = Locator(connect)
    return IcebergTable(uri, table.metadata, locator, locator(table.metadata.location)[1])


def _load(uri: str) -> Any:
    from pyiceberg import exceptions
    from pyiceberg.catalog import load_catalog

    address = split(storage.refuse_secret(uri))
    name, failed = address.path.strip("/").replace("/", "."), f"Cannot load {uri} from its catalog"
    if not (address.authority and "." in name) or address.options:
        raise ConfigError(f"{uri} names no table in a catalog. Write iceberg://CATALOG/NAMESPACE.TABLE.")
    with storage.failures(uri, "load"):
        try:
            try:
                catalog = load_catalog(address.authority)
            except (ValueError, exceptions.NotInstalledError, exceptions.NoSuchPropertyException) as error:
                raise ConfigError(
                    f"{failed}: {quoted(error)}. Describe the catalog {address.authority!r} in .pyiceberg.yaml or in "
                    "PYICEBERG_CATALOG__ variables, and install pyiceberg's extra for its type."
                ) from None
            with catalog:  # which gives back a SQL catalog's connections
                return catalog.load_table(name)
        except exceptions.NoSuchTableError, exceptions.NoSuchNamespaceError:
            raise DataError(f"The catalog {address.authority!r} has no table {name!r}. Check the name.") from None
        except (exceptions.UnauthorizedError, exceptions.ForbiddenError, exceptions.OAuthError) as error:
            raise refused(failed, error) from None
        except (exceptions.ServerError, exceptions.ServiceUnavailableError) as error:
            raise unreachable(failed, error) from None
