"""Files on the local disk and on object stores, by path or URI alike."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from driftmon.errors import ConfigError, DataError, DriftmonError, TransientError

Resolver = Callable[[str], Any]  # a URI -> a pyarrow FileSystem, or None for pyarrow's own choice

_resolver: ContextVar[Resolver | None] = ContextVar("resolver", default=None)
_URI = re.compile(r"(?P<root>[a-zA-Z][a-zA-Z0-9+.-]+://[^/?]*)(?P<path>.*?)(?P<options>\?\w+=.*)?", re.DOTALL)
# Arrow raises a plain OSError for whatever a store answers, and for a corrupt file too: only the text tells.
_STORE_FAILED = re.compile(r"AWS Error|google::cloud|Azure Error|HDFS|resolving region")
_STORE_REFUSED = re.compile(r"DENIED|ACCESS_KEY|SIGNATURE|NO_SUCH|NOT_FOUND|UNAUTHENTICATED|(status|Error:) 40[0134]")


def is_uri(uri: str) -> bool:
    return bool(_URI.fullmatch(uri))


def _split(uri: str) -> tuple[str, str, str]:
    """The scheme and host, the path, and the store's options. A local file has only a path."""
    found = _URI.fullmatch(uri)
    if not found:
        return "", uri, ""
    if found["root"] in ("file://", "file://localhost"):
        from urllib.request import url2pathname

        return "", url2pathname(found["path"]), ""
    return found["root"], found["path"], found["options"] or ""


def _local(uri: str) -> Path | None:
    root, path, _ = _split(str(uri))
    return None if root else Path(path)


def refuse_secret(uri: str) -> str:
    root, path, options = _split(uri)
    if re.match(r"[^/]*://[^/:@]*:(?!\d+/).*@", root + path) or re.search(
        r"[?&]\w*(secret|token|password|sig|key)\w*=", options, re.I
    ):
        raise ConfigError("The address holds a secret. Supply it through the environment or an Airflow connection.")
    return uri


def absolute(uri: str, folder: str = ".") -> str:
    """A URI as it is; a path made absolute, without following links, from `folder`."""
    path = _local(uri)
    if path is None:
        return uri
    with suppress(RuntimeError):  # no such user: the name is meant as it stands
        path = path.expanduser()
    return os.path.normpath(Path(folder).absolute() / path)


def join(uri: str, *parts: str) -> str:
    root, path, options = _split(str(uri))
    return root + "/".join([path.rstrip("/"), *parts]) + options


@contextmanager
def use_filesystems(resolver: Resolver) -> Iterator[None]:
    """Inside the block, URIs are opened on the filesystem that the resolver gives for them."""
    token = _resolver.set(resolver)
    try:
        yield
    finally:
        _resolver.reset(token)


def filesystem(uri: str) -> tuple[Any, str]:
    """The pyarrow filesystem that holds the URI, and the path on it."""
    from pyarrow import fs

    if not uri:  # an unset variable must not stand for the working folder
        raise ConfigError("A path is empty. Name a file, a folder or a URI.")
    root, path, options = _split(refuse_secret(uri))
    if not root:
        return fs.LocalFileSystem(), Path(absolute(path)).as_posix()
    resolver = _resolver.get()
    if resolver and (chosen := resolver(uri)) is not None:
        return chosen, root.partition("://")[2].partition("@")[0] + path.rstrip("/")
    # Arrow gets the root alone: it would read a path's spaces, % and ? as URI syntax.
    with failures(uri, "open"):
        try:
            chosen, base = fs.FileSystem.from_uri(re.sub(r"^s3[an]:", "s3:", root) + "/" + options)
        except (ValueError, NotImplementedError) as error:
            raise ConfigError(f"Cannot open {uri}: {error}. Use a path, or an s3, gs, abfs or hdfs URI.") from None
    return chosen, base.rstrip("/") + path.rstrip("/")


def store_failure(uri: str, verb: str, error: Exception) -> DriftmonError | None:
    """The failure of a disk or a store in the user's terms, or None when the file's content is at fault."""
    if isinstance(error, FileNotFoundError):
        return DataError(f"Cannot {verb} {uri}: it does not exist. Check the path.")
    if _STORE_FAILED.search(str(error)):
        if _STORE_REFUSED.search(str(error)):
            return DataError(f"Cannot {verb} {uri}: {error}. Check the bucket's name and the credentials.")
        return TransientError(f"Cannot {verb} {uri}: {error}. Check that the store is reachable, and try again.")
    if isinstance(error, OSError) and error.errno:
        return DataError(f"Cannot {verb} {uri}: {os.strerror(error.errno)}. Check the path, its permissions and disk.")
    return None


@contextmanager
def failures(uri: str, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise store_failure(uri, verb, error) or DataError(f"Cannot {verb} {uri}: {error}") from None
    except UnicodeError:
        raise DataError(f"Cannot {verb} {uri!a}: a name there is not UTF-8. Rename it.") from None


def read_bytes(uri: str) -> bytes:
    with failures(uri, "read"):
        if local := _local(uri):
            return local.read_bytes()
        store, path = filesystem(uri)
        with store.open_input_stream(path, compression=None) as stream:
            return bytes(stream.read())


def write_bytes(uri: str, data: bytes) -> None:
    """Leave the old content or the new, whatever interrupts the write and whoever else writes at once."""
    with failures(uri, "write"):
        if local := _local(uri):
            _replace(local, data)
            return
        store, path = filesystem(uri)
        # An object appears whole when its upload ends. Other filesystems need folders and a rename.
        direct = store.type_name in ("s3", "gcs")
        folder, _, name = path.rpartition("/")
        draft = path if direct else f"{folder}/{_draft_name(name)}"
        if not direct:
            store.create_dir(folder)
        with store.open_output_stream(draft, compression=None) as stream:
            stream.write(data)
        if not direct:
            store.move(draft, path)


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
    nanoseconds = _info(uri).mtime_ns
    if nanoseconds is None:
        raise DataError(f"Cannot read {uri}: it does not exist. Check the path.")
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC)


def list_files(uri: str) -> list[str]:
    """The URIs of the files directly in a folder, sorted, without hidden ones. A missing folder has none."""
    with failures(uri, "list"):
        if local := _local(uri):
            names = [path.name for path in local.iterdir() if path.is_file()] if local.exists() else []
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
