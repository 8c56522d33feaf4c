"""One version of a Delta table: its files, with their partition values, statistics and deletion vectors."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import unquote

import deltalake
import numpy as np
import pyarrow as pa

from driftmon.errors import DataError
from driftmon.sources.delta.log import Log
from driftmon.sources.delta.vectors import deleted_rows
from driftmon.sources.protocol import Entry, Part, PartitionFilter, Snapshot, Statistics, Store, Table
from driftmon.sources.schema import arrays_of, family, leaves_of
from driftmon.sources.snapshots import DataFiles, Locator, TableColumn, metadata_failures
from driftmon.sources.times import DAY

# The reader features that are honoured here, or that do not change how a data file is read.
_FEATURES = frozenset(
    {"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "v2Checkpoint", "vacuumProtocolCheck"}
    | {"variantType", "variantShredding"}
)


class _State(NamedTuple):
    actions: Any  # an Arrow table with a row for each file
    columns: Sequence[TableColumn]  # less the partition columns, whose values are in the log
    files: DataFiles


class DeltaTable(Table):
    def __init__(self, log: Log, version: int) -> None:
        self._log, self._version, self.snapshot = log, version, Snapshot(version)
        self.name, self._locator = f"version {version} of the Delta table {log.uri}", Locator()
        self._vectors: dict[str, Mapping[str, Any]] = {}

    def at(self, pin: Snapshot | datetime) -> Table:
        with metadata_failures(self.name):
            version = self._log.version_at(pin) if isinstance(pin, datetime) else self._log.require(pin.version)
        return self if version == self._version else DeltaTable(self._log, version)

    def list(self, wanted: PartitionFilter) -> Sequence[Entry]:
        actions, columns, files = self._state
        with metadata_failures(self.name):
            stored = {name: path for name, path in _stored_paths(columns) if name in wanted.columns}
            statistics = {name: found for name, path in stored.items() if (found := _statistics(actions, path))}
            keys = _partition_values(actions)
            paths, sizes, times = (actions[name].to_pylist() for name in ("path", "size_bytes", "modification_time"))
            vectors = actions["deletion_vector"].to_pylist() if "deletion_vector" in actions.schema.names else None
        entries = []
        for row, path in enumerate(paths):
            store, path = self._locate(path)
            vector = vectors[row] if vectors else None
            entry = Entry(
                path,
                {name: values[row] for name, values in keys.items()},
                size=sizes[row],
                mtime_ns=times[row] * 10**6,
                store=store,
                root=self._log.root,
                revision=f"{vector['cardinality']} {vector['pathOrInlineDv']}" if vector else "",
                statistics={name: (arrow_type, own[row]) for name, (arrow_type, own) in statistics.items()},
            )
            if wanted.accepts(entry):
                entries.append(entry)
                self._vectors |= {path: vector} if vector else {}
        return files.in_order(entries)

    def open(self, entry: Entry) -> Part:
        with metadata_failures(self.name):
            vector = self._vectors.get(entry.path)
            deleted = deleted_rows(vector, self._locate) if vector else np.empty(0, np.int64)
        return self._state.files.open(entry, deleted)

    def _locate(self, uri: str) -> tuple[Store, str]:
        """Find a file that the log names. It is inside the table, unless that is a shallow clone of another."""
        if re.match(r"\w+:/|/", uri):
            return self._locator(unquote(uri))
        return self._log.store, f"{self._log.root}/{unquote(uri)}"

    @cached_property
    def _state(self) -> _State:
        with metadata_failures(self.name), TemporaryDirectory(prefix="driftmon-") as folder:
            self._log.copy(self._version, Path(folder))
            table = deltalake.DeltaTable(folder)
            protocol, metadata = table.protocol(), table.metadata()
            unknown = [
                name for name in protocol.reader_features or () if name.removesuffix("-preview") not in _FEATURES
            ]
            if unknown or protocol.min_reader_version > 3:
                needs = ", ".join(sorted(unknown)) or f"reader version {protocol.min_reader_version}"
                raise DataError(
                    f"Cannot read {self.name}: it needs {needs}, which is not supported. Monitor a copy without that."
                )
            mode = metadata.configuration.get("delta.columnMapping.mode", "none").lower()
            fields = json.loads(table.schema().to_json())["fields"]
            columns = [_column(field, mode) for field in fields if field["name"] not in metadata.partition_columns]
            actions = pa.RecordBatchReader.from_stream(table.get_add_actions()).read_all()
        return _State(actions, columns, DataFiles(self.name, columns))


def _column(field: Mapping[str, Any], mode: str) -> TableColumn:
    notes, kind = field["metadata"] if mode != "none" else {}, field["type"]
    return TableColumn(
        field["name"],
        [notes.get("delta.columnMapping.physicalName", field["name"])],
        notes.get("delta.columnMapping.id") if mode == "id" else None,
        [_column(child, mode) for child in (kind.get("fields", ()) if isinstance(kind, dict) else ())],
        utc=kind == "timestamp",
    )


def _stored_paths(columns: Sequence[TableColumn]) -> Iterator[tuple[str, str]]:
    """Yield each column's dotted name in the table, and in its files."""
    for column in columns:
        yield column.name, column.stored_names[0]
        for name, path in _stored_paths(column.children):
            yield f"{column.name}.{name}", f"{column.stored_names[0]}.{path}"


def _partition_values(actions: Any) -> dict[str, list[str | None]]:
    if "partition" not in actions.schema.names:
        return {}
    names = (field.name for field in actions.schema.field("partition").type)
    return {
        name: own.cast(pa.string()).to_pylist() for name, own in zip(names, actions["partition"].flatten(), strict=True)
    }


def _statistics(actions: Any, path: str) -> tuple[Any, list[Statistics]] | None:
    """Return a column's type and each file's statistics, if the log has them in a type that can be used."""
    leaves = leaves_of(actions.schema)
    if not all(f"{kind}.{path}" in leaves for kind in ("min", "max", "null_count")):
        return None
    lows, highs, nulls = (
        pa.chunked_array(arrays_of(actions, leaf), leaf.type)
        for leaf in (leaves[f"{kind}.{path}"] for kind in ("min", "max", "null_count"))
    )
    # Writers cut text short and times to milliseconds, so the greatest value may lie a little above the stated one.
    slack: bytes | int
    if family(lows.type) == "text":
        raw_type, each, slack = pa.binary(), 1, b"\xff"
    elif pa.types.is_timestamp(lows.type):
        raw_type, each, slack = pa.int64(), 1, 999
    elif pa.types.is_date32(lows.type):
        raw_type, each, slack = pa.int32(), DAY, 0
    elif pa.types.is_integer(lows.type):
        raw_type, each, slack = pa.int64(), 1, 0
    else:
        return None
    rows = zip(lows.cast(raw_type).to_pylist(), highs.cast(raw_type).to_pylist(), nulls.to_pylist(), strict=True)
    return lows.type, [
        Statistics(None if low is None or high is None else (low * each, high * each + slack), missing)
        for low, high, missing in rows
    ]
