"""Reading one column of some rows of a row group, whatever the format."""

from collections.abc import Iterator
from itertools import chain
from threading import Lock
from typing import Any, NamedTuple

from driftmon.errors import DataError
from driftmon.sources.arrays import Array, Constant
from driftmon.sources.protocol import Entry, Part
from driftmon.sources.schema import Leaf, arrays_of, family


class RowRange(NamedTuple):
    """Rows `start` to `stop` of one row group."""

    entry: Entry
    part: Part
    group: int
    start: int
    stop: int

    @classmethod
    def whole(cls, entry: Entry, part: Part, group: int) -> RowRange:
        return cls(entry, part, group, 0, part.row_groups[group])

    @property
    def rows(self) -> int:
        return self.stop - self.start


class _Cursor(NamedTuple):
    """A column that is partly decoded."""

    row: int  # where `arrays` starts in the row group
    arrays: list[Any]  # decoded, and not yet used up
    rest: Iterator[Any]


class Cursors:
    """Keeps the place in a row group that is cut into several chunks, so that the next one does not decode it anew.

    Each place holds a few megabytes, so only `limit` are kept, apart from those in vectors, which cost most to decode.
    """

    def __init__(self, limit: int = 0) -> None:
        self._limit, self._lock = limit, Lock()
        self._kept: list[tuple[tuple[Any, ...], _Cursor]] = []

    def read(self, rows: RowRange, name: str) -> Iterator[Array]:
        """Yield one column of the rows. A column that the part lacks has its partition's value, or is missing."""
        leaf = rows.part.schema.leaves.get(name)
        if leaf is None or not leaf.field.kinds:
            yield Constant(rows.entry.keys.get(name), rows.rows)
            return
        _, part, group, start, stop = rows
        at, decoded, rest = self._resume(rows, leaf)
        for array in chain(decoded, rest):
            end = at + len(array)
            if end >= stop and stop < part.row_groups[group]:
                self._keep((part, group, leaf.path, stop), _Cursor(at, [array], rest), leaf)
            if end > start:
                yield array if start <= at and end <= stop else array[max(start - at, 0) : stop - at]
            if end >= stop:
                return
            at = end
        raise wrong_row_count(rows.entry)

    def _resume(self, rows: RowRange, leaf: Leaf) -> _Cursor:
        with self._lock:
            for index, (key, _) in enumerate(self._kept):
                if key == (rows.part, rows.group, leaf.path, rows.start):
                    return self._kept.pop(index)[1]
        tables = rows.part.read([rows.group], [leaf])
        return _Cursor(0, [], (array for table in tables for array in arrays_of(table, leaf)))

    def _keep(self, key: tuple[Any, ...], cursor: _Cursor, leaf: Leaf) -> None:
        with self._lock:
            if len(self._kept) < self._limit or (self._limit and family(leaf.type) == "vector"):
                self._kept.append((key, cursor))


def wrong_row_count(entry: Entry) -> DataError:
    return DataError(
        f"{entry.name} is truncated or corrupt: it has other rows than its metadata says. Write it again, or move it "
        "out of the folder."
    )
