"""Splitting and joining paths and URIs. A path's spaces, % and ? are literal, so `urllib.parse` does not serve."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_URI = re.compile(r"(?P<root>[a-zA-Z][a-zA-Z0-9+.-]+://[^/?]*)(?P<path>.*?)(?P<options>\?\w[\w.-]*=.*)?", re.DOTALL)
_CLOUDS = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gcs", "gcs": "gcs", "abfs": "azure", "abfss": "azure"}


class Address(NamedTuple):
    """The parts of `s3://lake/orders?region=x` are `s3://lake`, `/orders` and `?region=x`. A file has only a path."""

    root: str
    path: str
    options: str

    @property
    def scheme(self) -> str:
        return self.root.partition("://")[0].lower()

    @property
    def authority(self) -> str:
        return self.root.partition("://")[2]

    @property
    def cloud(self) -> str | None:
        """Which object store the scheme stands for: `s3`, `gcs`, `azure`, or None for any other filesystem."""
        return _CLOUDS.get(self.scheme)


def is_uri(uri: str) -> bool:
    return bool(_URI.fullmatch(uri))


def split(uri: str) -> Address:
    found = _URI.fullmatch(uri)
    if not found:
        return Address("", uri, "")
    if found["root"] in ("file://", "file://localhost"):
        from urllib.request import url2pathname

        return Address("", url2pathname(found["path"]), "")
    return Address(found["root"], found["path"], found["options"] or "")


def local_path(uri: str) -> Path | None:
    """Return the path of a file on the local disk, or None for a URI on a store."""
    root, path, _ = split(str(uri))
    return None if root else Path(path)


def absolute(uri: str, folder: str = ".") -> str:
    """Make a path absolute, starting from `folder` and without following links. A store's URI is returned as it is."""
    path = local_path(uri)
    if path is None:
        return uri
    with suppress(RuntimeError):  # no such user: the name is meant as it stands
        path = path.expanduser()
    return os.path.normpath(Path(folder).absolute() / path)


def join(uri: str, *parts: str) -> str:
    """Add names to a path or a URI, and keep the store's options at the end."""
    root, path, options = split(str(uri))
    return root + "/".join([path.rstrip("/"), *parts]) + options
