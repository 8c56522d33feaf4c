"""One snapshot of an Iceberg table: its data files, and the rows that its delete files remove from each.

See https://iceberg.apache.org/spec/.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property, lru_cache
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.manifest import DataFileContent, FileFormat, read_manifest_list
from pyiceberg.table.delete_file_index import DeleteFileIndex
from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
from pyiceberg.table.puffin import PuffinFile

from driftmon.columns import Ints
from driftmon.errors import ConfigError, DataError
from driftmon.sources.arrays import raw
from driftmon.sources.iceberg.statistics import Describer
from driftmon.sources.protocol import Entry, Part, PartitionFilter, Snapshot, Store, Table
from driftmon.sources.snapshots import DataFiles, TableColumn, metadata_failures
from driftmon.windows import from_micros, micros

Locate = Callable[[str], tuple[Store, str]]

NO_SNAPSHOT = -1  # Iceberg's own id for the state of a table that has had no write
_DELETE_FILES_KEPT = 32  # one may serve several data files, which are opened one after another


class _File(NamedTuple):
    """As much of pyiceberg's FileIO and InputFile as its manifest readers use."""

    locate: Locate
    location: str = ""

    def new_input(self, location: str) -> _File:
        return self._replace(location=location)

    def open(self) -> BytesIO:
        store, path = self.locate(self.location)
        return BytesIO(store.read(path))


class IcebergTable(Table):
    def __init__(self, uri: str, metadata: Any, locate: Locate, root: str, snapshot: Snapshot | None = None) -> None:
        self._uri, self._metadata, self._locate, self._root = uri, metadata, locate, root
        current = metadata.current_snapshot_id
        self.snapshot: Snapshot = snapshot or Snapshot(
            NO_SNAPSHOT if current is None else current, metadata.current_schema_id
        )
        self.name = f"snapshot {self.snapshot.version} of the Iceberg table {uri}"
        self._schema = metadata.schema_by_id(self.snapshot.schema)
        self._io: Any = _File(locate)
        self._entries: dict[str, Sequence[Any]] = {}  # of the manifests that have been read
        self._deletes: dict[str, tuple[str, Collection[Any]]] = {}  # a file's name in the manifests, and its deletes
        self._positions = lru_cache(_DELETE_FILES_KEPT)(self._read_positions)

    def at(self, pin: Snapshot | datetime) -> Table:
        """Return an earlier snapshot, with the schema that it was written under unless the pin names another."""
        pin = self._snapshot_at(pin) if isinstance(pin, datetime) else pin
        found = self._metadata.snapshot_by_id(pin.version)
        if found is None and (pin.version != NO_SNAPSHOT or pin.schema is None):
            raise ConfigError(
                f"The Iceberg table {self._uri} has no snapshot {pin.version}, or it has expired. Name another, such "
                f"as the current one, {self.snapshot.version}."
            )
        schemas = (pin.schema, found and found.schema_id, self._metadata.current_schema_id)
        pin = pin._replace(schema=next(number for number in schemas if number is not None))
        return self if pin == self.snapshot else IcebergTable(self._uri, self._metadata, self._locate, self._root, pin)

    def _snapshot_at(self, moment: datetime) -> Snapshot:
        log = self._metadata.snapshot_log
        if earlier := [own for own in log if own.timestamp_ms * 1000 <= micros(moment)]:
            return Snapshot(earlier[-1].snapshot_id)
        oldest = f"Its oldest is from {from_micros(log[0].timestamp_ms * 1000, 'UTC').isoformat()}" if log else ""
        raise ConfigError(
            f"The Iceberg table {self._uri} has no snapshot as old as {moment.isoformat()}. "
            f"{oldest or 'It has none'}. Name a time at which it had one."
        )

    def list(self, wanted: PartitionFilter) -> Sequence[Entry]:
        with metadata_failures(self.name):
            describer = Describer(self._schema, self._metadata.specs(), wanted.columns)
            written = {own.snapshot_id: own.timestamp_ms * 10**6 for own in self._metadata.snapshots}
            data, deletes = [], DeleteFileIndex()
            for listed in self._listed(wanted, describer):
                file, (keys, statistics) = listed.data_file, describer.file(listed.data_file)
                if file.content == DataFileContent.POSITION_DELETES:
                    deletes.add_delete_file(listed, file.partition)
                    continue
                store, path = self._locate(file.file_path)
                size, age = file.file_size_in_bytes, written.get(listed.snapshot_id, 0)
                entry = Entry(path, keys, {}, size, age, store, self._root, "", statistics)
                if wanted.accepts(entry):
                    self._require_readable(file)
                    data.append((entry, listed))
            return self._files.in_order([self._with_deletes(entry, listed, deletes) for entry, listed in data])

    def _listed(self, wanted: PartitionFilter, describer: Describer) -> Sequence[Any]:
        """Return the entries of those manifests whose partitions can hold wanted rows."""
        described = ((own, *describer.manifest(own)) for own in self._manifests)
        manifests = [
            own for own, keys, found in described if wanted.accepts(Entry(own.manifest_path, keys, statistics=found))
        ]
        if new := [own for own in manifests if own.manifest_path not in self._entries]:
            store, _ = self._locate(new[0].manifest_path)
            entries = store.map(lambda manifest: manifest.fetch_manifest_entry(self._io), new)
            self._entries.update(zip((own.manifest_path for own in new), entries, strict=True))
        return [entry for own in manifests for entry in self._entries[own.manifest_path]]

    def _with_deletes(self, entry: Entry, listed: Any, index: DeleteFileIndex) -> Entry:
        file = listed.data_file
        deletes = index.for_data_file(listed.sequence_number or 0, file, file.partition)
        for own in deletes:
            self._require_readable(own)
        self._deletes[entry.path] = file.file_path, deletes
        return replace(entry, revision=" ".join(sorted(own.file_path.rpartition("/")[2] for own in deletes)))

    def _require_readable(self, file: Any) -> None:
        if file.content == DataFileContent.EQUALITY_DELETES:
            problem = "equality deletes, which pyiceberg cannot apply. Compact the table with rewrite_data_files"
        elif file.file_format not in (FileFormat.PARQUET, FileFormat.PUFFIN):
            problem = f"{file.file_format.name} files, and only Parquet is read. Rewrite them with rewrite_data_files"
        elif file.key_metadata:
            problem = "encrypted files, which pyiceberg cannot read. Monitor a copy that is not encrypted"
        else:
            return
        raise DataError(f"Cannot read {self.name}: it has {problem}. One such file is {file.file_path}.")

    def open(self, entry: Entry) -> Part:
        name, deletes = self._deletes[entry.path]
        none = np.empty(0, np.int64)
        with metadata_failures(self.name):
            deleted = [self._positions(own.file_path, own.file_format).get(name, none) for own in deletes]
        return self._files.open(entry, np.concatenate([none, *deleted]))

    def _read_positions(self, location: str, file_format: FileFormat) -> Mapping[str, Ints]:
        """Return the rows that a delete file removes, by the name of their data file."""
        store, path = self._locate(location)
        data = store.read(path)
        if file_format == FileFormat.PUFFIN:
            vectors = deletion_vectors_from_puffin_file(PuffinFile(data))
            return {own.referenced_data_file: own.to_vector().to_numpy() for own in vectors}
        table = pq.ParquetFile(pa.BufferReader(data), read_dictionary=["file_path"]).read(["file_path", "pos"])
        files, rows = (table[name].combine_chunks() for name in ("file_path", "pos"))
        return {name: raw(rows)[raw(files.indices) == code] for code, name in enumerate(files.dictionary.to_pylist())}

    @cached_property
    def _manifests(self) -> Sequence[Any]:
        snapshot = self._metadata.snapshot_by_id(self.snapshot.version)
        return [*read_manifest_list(self._io.new_input(snapshot.manifest_list))] if snapshot else []

    @cached_property
    def _files(self) -> DataFiles:
        return DataFiles(self.name, _columns(self._schema.fields, self._metadata.name_mapping() or ()))


def _columns(fields: Sequence[Any], mapping: Collection[Any]) -> list[TableColumn]:
    """Describe a struct's fields. The name mapping says what files without field ids call them."""
    names, inner = {own.field_id: own.names for own in mapping}, {own.field_id: own.fields for own in mapping}
    return [
        TableColumn(
            field.name,
            names.get(field.field_id, ()),
            field.field_id,
            _columns(field.field_type.fields, inner.get(field.field_id, ())) if field.field_type.is_struct else (),
            utc=str(field.field_type).startswith("timestamptz"),
            default=_default(field),
        )
        for field in fields
    ]


def _default(field: Any) -> Any:
    if field.initial_default is None:
        return None
    from pyiceberg.io.pyarrow import schema_to_pyarrow

    return pa.scalar(field.initial_default, schema_to_pyarrow(field.field_type))
