"""A Delta table's `_delta_log`: which versions it holds, when they were committed, and which files describe each.

See https://github.com/delta-io/delta/blob/master/PROTOCOL.md.
"""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from driftmon.errors import ConfigError, DataError
from driftmon.sources.protocol import Store
from driftmon.windows import from_micros, micros

_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})|\.([\da-f-]{36}))?\.(?:parquet|json)")


class Log:
    """The log as it was listed once, so that later commits are not seen."""

    def __init__(self, uri: str, store: Store, root: str, files: Sequence[Any]) -> None:
        self.uri, self.store, self.root, self._folder = uri, store, root, f"{root}/_delta_log"
        self._commits = {int(found[1]): file for file in files if (found := _COMMIT.fullmatch(file.base_name))}
        pieces = defaultdict(list)
        for name in sorted(file.base_name for file in files if file.size):
            if found := _CHECKPOINT.fullmatch(name):
                pieces[int(found[1]), int(found[2] or 1), found[3]].append(name)
        self._checkpoints = {version: own for (version, parts, _), own in pieces.items() if len(own) == parts}
        starts = [*self._checkpoints, *{0}.intersection(self._commits)]
        if not starts:
            raise DataError(
                f"The log of the Delta table {uri} has neither a first commit nor a checkpoint. If the table is being "
                "created or copied, try again later. Otherwise restore its _delta_log."
            )
        self.oldest, self.newest = min(starts), max([*starts, *self._commits])

    def require(self, version: int) -> int:
        if not self.oldest <= version <= self.newest:
            raise ConfigError(
                f"The Delta table {self.uri} has no version {version}. Name one from {self.oldest} to {self.newest}."
            )
        return version

    def version_at(self, moment: datetime) -> int:
        """Return the last version that was committed at or before a time."""
        versions = sorted(version for version in self._commits if version >= self.oldest) or [self.newest]
        if index := bisect_right(versions, micros(moment), key=self._committed_at):
            return versions[index - 1]
        first = from_micros(self._committed_at(versions[0]), "UTC").isoformat()
        raise ConfigError(
            f"The Delta table {self.uri} has no version as old as {moment.isoformat()}. Its oldest, {versions[0]}, is "
            f"from {first}. Name that time or a later one."
        )

    def _committed_at(self, version: int) -> int:
        """Prefer the time that a commit states to its file's, which changes when the table is copied."""
        stated, *_ = [*_actions(self.store.read(f"{self._folder}/{version:020}.json"), "commitInfo"), {}]
        millis = stated.get("inCommitTimestamp") or stated.get("timestamp")
        return int(millis * 1000 if millis else self._commits[version].mtime_ns // 1000)

    def copy(self, version: int, folder: Path) -> None:
        """Copy a version's last checkpoint and the commits since then into a local folder's own `_delta_log`.

        deltalake reads that copy, so that it needs no credentials of its own and works on every store that Arrow does.
        """
        start = max((own for own in self._checkpoints if own <= version), default=None)
        commits = range(0 if start is None else start + (start not in self._commits), version + 1)
        if lost := [own for own in commits if own not in self._commits]:
            raise DataError(f"The log of the Delta table {self.uri} lacks commit {lost[0]}. Restore its _delta_log.")
        checkpoint = [] if start is None else self._checkpoints[start]
        (log := folder / "_delta_log").mkdir()
        (log / "_sidecars").mkdir()

        def fetch(name: str) -> None:
            (log / name).write_bytes(self.store.read(f"{self._folder}/{name}"))

        names = [*checkpoint, *(f"{own:020}.json" for own in commits)]
        self.store.map(fetch, names)
        sidecars = (unquote(sidecar["path"]) for name in checkpoint for sidecar in _actions_in(log / name, "sidecar"))
        self.store.map(fetch, [f"_sidecars/{path.rpartition('/')[2]}" for path in sidecars])

        # deltalake refuses a table that has one of Spark's user-defined types, such as its ML vector. So the copy gets
        # one more commit, which gives such columns the types that they are stored as.
        metadata = next((own for name in reversed(names) for own in _actions_in(log / name, "metaData")), None)
        if metadata and '"udt"' in metadata["schemaString"]:
            schema = json.loads(metadata["schemaString"], object_hook=_stored_type)
            action = {"metaData": metadata | {"schemaString": json.dumps(schema)}}
            (log / f"{version + 1:020}.json").write_text(json.dumps(action))


def _stored_type(node: dict[str, Any]) -> Any:
    return node["sqlType"] if node.get("type") == "udt" else node


def _actions_in(file: Path, kind: str) -> list[dict[str, Any]]:
    """Return the actions of one kind in a commit or a checkpoint."""
    if file.suffix == ".json":
        return _actions(file.read_bytes(), kind)
    with pq.ParquetFile(pa.OSFile(str(file))) as checkpoint:
        if kind not in checkpoint.schema_arrow.names:
            return []
        return list(checkpoint.read([kind])[0].drop_null().to_pylist(maps_as_pydicts="strict"))


def _actions(text: bytes, kind: str) -> list[dict[str, Any]]:
    lines = (json.loads(line) for line in text.splitlines() if f'"{kind}"'.encode() in line)
    return [action[kind] for action in lines if action.get(kind)]
