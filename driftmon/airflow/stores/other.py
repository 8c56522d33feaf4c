"""Any other scheme, through the fsspec filesystem that an Airflow provider registers for it."""

from typing import Any

from airflow.sdk import Connection
from airflow.sdk.io import get_fs, has_fs
from pyarrow import PythonFile, fs

from driftmon.airflow.stores.common import uri_options
from driftmon.errors import ConfigError
from driftmon.storage.uris import Address


def filesystem(connection: Connection, address: Address) -> Any:
    uri_options(connection, address)
    if not has_fs(address.scheme):
        raise ConfigError(
            f"No Airflow provider here opens {address.scheme}:// with a connection. Install that store's."
        )
    return fs.PyFileSystem(Handler(get_fs(address.scheme, connection.conn_id)))


class Handler(fs.FSSpecHandler):  # type: ignore[misc]
    """Arrow's own handler asks fsspec's `isdir`, `isfile` and `exists`, which answer "no" to a refusal or an outage."""

    def get_file_info(self, paths: list[str]) -> list[Any]:
        self.fs.invalidate_cache()
        return list(super().get_file_info(paths))

    def get_file_info_selector(self, selector: Any) -> list[Any]:
        if selector.recursive:
            return list(super().get_file_info_selector(selector))
        self.fs.invalidate_cache()
        try:
            listed = self.fs.ls(selector.base_dir, detail=True)
        except FileNotFoundError:
            if selector.allow_not_found:
                return []
            raise
        inside = (info for info in listed if info["name"].strip("/") != selector.base_dir.strip("/"))
        return [self._create_file_info(info["name"].rstrip("/"), info) for info in inside]

    def open_input_file(self, path: str) -> Any:
        return PythonFile(self.fs.open(path, mode="rb"), mode="r")

    open_input_stream = open_input_file

    def delete_file(self, path: str) -> None:
        self.fs.rm(path)

    @staticmethod
    def _create_file_info(path: str, info: dict[str, Any]) -> Any:
        written = info.get("mtime") or info.get("last_modified") or info.get("LastModified")
        return fs.FSSpecHandler._create_file_info(path, info | {"mtime": written})
