"""Files on the local disk and on object stores, by path or URI alike."""

from driftmon.storage.errors import RefusedError, failures, store_failure
from driftmon.storage.files import delete, exists, list_files, modified, read_bytes, write_bytes
from driftmon.storage.filesystems import Resolver, filesystem, has_connection, use_filesystems
from driftmon.storage.secrets import conceal, redact, refuse_secret
from driftmon.storage.uris import absolute, is_uri, join

__all__ = [
    "RefusedError",
    "Resolver",
    "absolute",
    "conceal",
    "delete",
    "exists",
    "failures",
    "filesystem",
    "has_connection",
    "is_uri",
    "join",
    "list_files",
    "modified",
    "read_bytes",
    "redact",
    "refuse_secret",
    "store_failure",
    "use_filesystems",
    "write_bytes",
]
