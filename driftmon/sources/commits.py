"""The commit logs that Spark keeps beside plain Parquet, which leave out the files of failed and replaced writes."""

import json
import logging
import re
from collections.abc import Collection, Sequence
from urllib.parse import unquote

from driftmon.errors import DataError
from driftmon.sources.protocol import Entry, Store

log = logging.getLogger("driftmon")

STREAM_LOG = "_spark_metadata"

_TRANSACTION = re.compile(r"-tid-(\d+)-")


def committed(store: Store, folder: str, names: Collection[str], files: Sequence[Entry]) -> list[Entry]:
    """Keep those of a folder's files that Databricks' markers in it, if there are any, make visible.

    A write leaves `_started_ID`, then files with `-tid-ID-` in their names, and last `_committed_ID`, which lists the
    files that it added and removed. VACUUM deletes old markers, so a file whose write has none is visible.
    """
    writes = {name.removeprefix("_started_") for name in names if name.startswith("_started_")}
    added, removed = set(), set()
    for name in names if files else ():
        if name.startswith("_committed_"):
            writes.add(name.removeprefix("_committed_"))
            if text := store.read(f"{folder}/{name}"):  # it is empty while it is being written
                try:
                    commit = json.loads(text)
                    added.update(commit["added"])
                    removed.update(commit["removed"])
                except ValueError, KeyError, TypeError:
                    raise _damaged(f"{store.scheme}{folder}/{name}") from None

    def visible(name: str) -> bool:
        write = _TRANSACTION.search(name)
        return name not in removed and (name in added or not write or write[1] not in writes)

    return [file for file in files if visible(_base_name(file.path))]


def stream_files(store: Store, folder: str, names: Collection[str]) -> frozenset[str]:
    """Return the names of the files that a Spark stream has committed, given the names in its log's `folder`.

    The log has a file for each batch, and every so often one, `N.compact`, that repeats all the earlier ones. It holds
    absolute paths, which a copy of the table would break, but each file's own name is unique.
    """
    batches = {int(found[1]): name for name in sorted(names) if (found := re.fullmatch(r"(\d+)(\.compact)?", name))}
    first = max((batch for batch, name in batches.items() if name.endswith(".compact")), default=0)

    def files_of(batch: int) -> list[str]:
        path = f"{folder}/{batches.get(batch, batch)}"
        try:
            version, *lines = store.read(path).splitlines()
            if version != b"v1":
                raise ValueError(version)
            return [unquote(_base_name(json.loads(line)["path"])) for line in lines]
        except ValueError, KeyError, TypeError:
            raise _damaged(store.scheme + path) from None

    # A stream that was given a new folder but kept its checkpoint does not start at batch 0.
    wanted = range(max(first, min(batches, default=0)), max(batches, default=-1) + 1)
    return frozenset(name for files in store.map(files_of, wanted) for name in files)


def streamed(files: Sequence[Entry], logs: dict[str, frozenset[str]]) -> list[Entry]:
    """Leave out the files that lie in a stream's folder but not in its log. `logs` has each such folder's files."""
    for folder, names in logs.items():
        if stray := {file.path for file in files if _is_stray(file, folder, names)}:
            log.warning(
                "%s/%s does not list %d files, such as %s, so they are not read. Spark does not read them either.",
                *(files[0].store.scheme + folder, STREAM_LOG, len(stray), _base_name(min(stray))),
            )
            files = [file for file in files if file.path not in stray]
    return list(files)


def _is_stray(file: Entry, folder: str, names: Collection[str]) -> bool:
    return file.path.startswith(folder + "/") and _base_name(file.path) not in names


def _base_name(path: str) -> str:
    return path.rpartition("/")[2]


def _damaged(name: str) -> DataError:
    return DataError(
        f"The commit log {name} is damaged, so it is not known which files hold the table's rows. If it is still "
        "being written, try again later. Otherwise restore it."
    )
