"""Delta's deletion vectors, a file's at a time. deltalake gives only a whole table's, with a flag for every row."""

import zlib
from collections.abc import Callable, Mapping
from struct import unpack
from typing import Any
from uuid import UUID

import numpy as np
from pyroaring import BitMap64

from driftmon import storage
from driftmon.columns import Ints
from driftmon.sources.protocol import Store

_Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
_MAGIC = (1681511377).to_bytes(4, "little")
_UUID_LENGTH = 20  # in Z85


def deleted_rows(vector: Mapping[str, Any], locate: Callable[[str], tuple[Store, str]]) -> Ints:
    """Return the positions that a deletion vector's descriptor stands for. Raise ValueError if it is damaged."""
    kind, text, size = vector["storageType"], vector["pathOrInlineDv"], vector["sizeInBytes"]
    if kind == "i":
        data = _from_z85(text)[:size]
    else:
        if kind == "u":  # a folder inside the table, then the file's UUID
            name = f"deletion_vector_{UUID(bytes=_from_z85(text[-_UUID_LENGTH:]))}.bin"
            text = f"{text[:-_UUID_LENGTH]}/{name}".lstrip("/")
        store, path = locate(text)
        with storage.failures(store.scheme + path, "read"), store.filesystem.open_input_file(path) as file:
            framed = file.read_at(size + 8, vector["offset"] or 1)
        stated_size, data, checksum = unpack(f">I{size}sI", framed)
        if (stated_size, checksum) != (size, zlib.crc32(data)):
            raise ValueError(f"the deletion vector in {path} has a wrong checksum")
    if not data.startswith(_MAGIC) or len(rows := BitMap64.deserialize(data[4:])) != vector["cardinality"]:
        raise ValueError("a deletion vector is not the bitmap that the log describes")
    return np.array(rows.to_array(), np.int64)


def _from_z85(text: str) -> bytes:
    digits = np.array([_Z85.index(char) for char in text]).reshape(-1, 5)
    return bytes((digits @ 85 ** np.arange(4, -1, -1)).astype(">u4").tobytes())
