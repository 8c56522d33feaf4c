"""What a format must supply: a table's parts, their schemas, and their columns as Arrow data.

Windows, `where`, chunks, shards and the conversion of types are shared, and a format knows nothing of them.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

from pyarrow import fs

from driftmon import storage
from driftmon.errors import ConfigError
from driftmon.sources.schema import Leaf, Schema

Keys = Mapping[str, str | None]

_STORE_REQUESTS = 16  # at once: they wait on the network, not on a CPU


@dataclass(frozen=True)
class Store:
    """The local disk or an object store."""

    filesystem: Any = None  # a pyarrow FileSystem
    scheme: str = ""  # such as "s3://"; empty for the local disk

    @classmethod
    def of(cls, uri: str) -> tuple[Self, str]:
        """Return the store that holds a path or a URI, and the path on it."""
        filesystem, path = storage.filesystem(uri)
        remote = storage.is_uri(uri) and not uri.startswith("file:")
        return cls(filesystem, uri.partition("://")[0] + "://" if remote else ""), path

    def map[T, U](self, work: Callable[[T], U], items: Sequence[T], threads: int = 1) -> list[U]:
        """Apply `work` to each item in order, on `threads` for the local disk and on more for an object store."""
        workers = min(len(items), _STORE_REQUESTS if self.scheme else threads)
        if workers < 2:
            return list(map(work, items))
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(work, items))

    def info(self, path: str) -> Any:
        """Return Arrow's FileInfo of a path, which need not exist."""
        with storage.failures(self.scheme + path, "list"):
            return self.filesystem.get_file_info(path or "/")

    def children(self, folder: str) -> list[Any]:
        """Return the FileInfo of all that is directly in a folder. A missing folder, or a file, holds nothing."""
        with storage.failures(self.scheme + folder, "list"), suppress(NotADirectoryError):
            return list(self.filesystem.get_file_info(fs.FileSelector(folder or "/", allow_not_found=True)))
        return []

    def read(self, path: str) -> bytes:
        with storage.failures(self.scheme + path, "read"), self.filesystem.open_input_file(path) as file:
            return bytes(file.read())


class Statistics(NamedTuple):
    """What metadata says of one column in one row group, or in a whole file. None stands for unknown.

    Bounds are ints for integers, UTF-8 bytes for text, and microseconds since 1970 for dates and timestamps.
    """

    bounds: tuple[Any, Any] | None = None  # the least and the greatest value
    nulls: int | None = None


ColumnStatistics = Mapping[str, tuple[Any, Statistics]]  # by column, each with its Arrow type


@dataclass(frozen=True)
class Entry:
    """What is known of a part, usually a file, before it is opened."""

    path: str
    keys: Keys = field(default_factory=dict)  # its partition values as text; None is the missing value
    dated: Keys = field(default_factory=dict)  # year, month and so on, from a date pattern in the path
    size: int | None = None  # in bytes; with `mtime_ns`, it tells when a window's data has changed
    mtime_ns: int | None = None
    store: Store = Store()
    root: str = ""  # the start of `path` that all the table's parts share
    # Set where a table's log lists the file, which is then never written again. It changes as rows are deleted.
    revision: str | None = None
    statistics: ColumnStatistics = field(default_factory=dict)  # from such a log; they can spare opening the file

    @property
    def name(self) -> str:
        return self.store.scheme + self.path


class PartitionFilter(NamedTuple):
    """Which partitions can hold wanted rows."""

    accepts: Callable[[Entry], bool]  # also answers for a folder, of which only some keys are known
    columns: Collection[str]  # those that it looks at


class Part(Protocol):
    """An opened file or frame: rows of one schema, in one or more row groups."""

    schema: Schema
    row_groups: Sequence[int]  # how many rows each one has

    def read(self, groups: Sequence[int], columns: Sequence[Leaf]) -> Iterator[Any]:
        """Yield all the rows of these row groups, always in one order, as Arrow tables with at least these columns.

        Each table should take a few megabytes at most. Several threads may read at once.
        """

    def statistics(self, group: int, column: Leaf) -> Statistics:
        """Optional: with statistics, row groups that hold no wanted row are never read."""
        return Statistics()

    def close(self) -> None:
        """Optional: give back open files. A later `read` must open them again."""
        return


class Snapshot(NamedTuple):
    """One state of a table that has versions."""

    version: int  # Delta's version, or Iceberg's snapshot id
    schema: int | None = None  # Iceberg's schema id, which can change without a new snapshot


@runtime_checkable
class Table(Protocol):
    """A table in one format. A run may list it more than once, so a format with versions settles on one beforehand."""

    name: str = "the table"  # for messages
    snapshot: Snapshot | None = None  # the one that it settled on

    def at(self, pin: Snapshot | datetime) -> Table:
        """Optional: return the table as it was in a snapshot, or at a time. Raise ConfigError if there is none such."""
        raise ConfigError(
            f"{self.name} is no Delta or Iceberg table, so it has no versions. Remove `version` or `as_of`."
        )

    def list(self, wanted: PartitionFilter) -> Sequence[Entry]:
        """Return the parts that `wanted` accepts, always in one order."""

    def open(self, entry: Entry) -> Part:
        """Read a part's schema and row counts. Raise DataError if it is damaged."""
