"""The list of formats."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from driftmon.errors import ConfigError
from driftmon.sources import delta, frames, iceberg, parquet, streams
from driftmon.sources.protocol import Snapshot, Table

# Each returns None for data that is not its own. Parquet takes any path, so it comes last.
FORMATS: tuple[Callable[[Any], Table | None], ...] = (
    streams.open_table,
    frames.open_table,
    iceberg.open_catalog_table,
    delta.open_table,  # before Iceberg, whose copy of a UniForm table's metadata may lag
    iceberg.open_table,
    parquet.open_table,
)


def open_table(data: Any) -> Table:
    """Open a path, a URI or an object in memory, with the first format that knows it."""
    if isinstance(data, Table):
        return data
    data = os.fspath(data) if isinstance(data, os.PathLike) else data
    for open_format in FORMATS:
        if (table := open_format(data)) is not None:
            return table
    raise ConfigError(f"Cannot read a {type(data).__name__}. Pass a path, a frame or an Arrow table.")


class Tables:
    """Opens each path once, so that all of a run reads one snapshot of it. `pins` has those that another task chose."""

    def __init__(self, pins: Mapping[str, Snapshot] | None = None) -> None:
        self._pins = pins or {}
        self._opened: dict[str, Table] = {}

    def open(self, path: str) -> Table:
        if path not in self._opened:
            table = open_table(path)
            self._opened[path] = table.at(self._pins[path]) if path in self._pins else table
        return self._opened[path]

    @property
    def snapshots(self) -> dict[str, Snapshot]:
        return {path: table.snapshot for path, table in self._opened.items() if table.snapshot}
