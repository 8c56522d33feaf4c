"""Reading, writing, listing and deleting whole files."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from driftmon.errors import DataError
from driftmon.storage.errors import failures
from driftmon.storage.filesystems import filesystem
from driftmon.storage.uris import join, local_path, split


def read_bytes(uri: str) -> bytes:
    with failures(uri, "read"):
        if local := local_path(uri):
            return local.read_bytes()
        store, path = filesystem(uri)
        with store.open_input_stream(path, compression=None) as stream:
            return bytes(stream.read())


def write_bytes(uri: str, data: bytes) -> None:
    """Write a file atomically: it holds the old content or the new, whatever interrupts and whoever else writes."""
    with failures(uri, "write"):
        if local := local_path(uri):
            _replace(local, data)
            return
        store, path = filesystem(uri)
        folder, _, name = path.rpartition("/")
        draft = f"{folder}/{_draft_name(name)}"
        match split(uri).cloud:
            case "s3" | "gcs":  # an object appears whole when its upload ends
                _upload(store, path, data)
            case "azure":  # Arrow empties a blob on opening it, and plain Blob Storage cannot rename
                _upload(store, draft, data)
                try:
                    store.copy_file(draft, path)
                finally:
                    with suppress(OSError):  # the credentials may not allow it, and listings hide drafts
                        store.delete_file(draft)
            case _:
                store.create_dir(folder)
                _upload(store, draft, data)
                store.move(draft, path)


def _upload(store: Any, path: str, data: bytes) -> None:
    with store.open_output_stream(path, compression=None) as stream:
        stream.write(data)


def _draft_name(name: str) -> str:
    return f".{name[:40]}.{os.urandom(6).hex()}.tmp"


def _replace(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout, must stay one
        path.write_bytes(data)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(_draft_name(path.name))
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _info(uri: str) -> Any:
    store, path = filesystem(uri)
    with failures(uri, "look for"):
        return store.get_file_info(path)


def exists(uri: str) -> bool:
    return bool(_info(uri).type.name != "NotFound")


def modified(uri: str) -> datetime:
    """Return the time at which a file was last written."""
    info = _info(uri)
    if info.type.name == "NotFound":
        raise DataError(f"Cannot read {uri}: it does not exist. Check the path.")
    if info.mtime_ns is None:
        raise DataError(f"The store does not say when {uri} was written. Keep it on a disk, S3, GCS or Azure.")
    return datetime.fromtimestamp(info.mtime_ns / 1e9, UTC)


def list_files(uri: str) -> list[str]:
    """List the URIs of the files directly in a folder, sorted, without hidden ones. A missing folder has none."""
    with failures(uri, "list"):
        if local := local_path(uri):
            names = [own.name for own in os.scandir(local) if own.is_file()] if local.exists() else []
        else:
            from pyarrow import fs

            store, path = filesystem(uri)
            listed = store.get_file_info(fs.FileSelector(path, allow_not_found=True))
            names = [info.base_name for info in listed if info.is_file]
    return [join(uri, name) for name in sorted(names) if not name.startswith(".")]


def delete(uri: str) -> None:
    """Remove a file, or a folder with all that it holds, if it is there."""
    store, path = filesystem(uri)
    with failures(uri, "delete"), suppress(FileNotFoundError):
        kind = store.get_file_info(path).type.name
        if kind != "NotFound":
            (store.delete_dir if kind == "Directory" else store.delete_file)(path)
