"""The list of formats."""

from collections.abc import Callable
from typing import Any

from driftmon.errors import ConfigError
from driftmon.sources import frames, parquet, streams
from driftmon.sources.protocol import Table

# Each returns None for data that is not its own. Parquet takes any path, so it comes last.
FORMATS: tuple[Callable[[Any], Table | None], ...] = (
    streams.open_table,
    frames.open_table,
    parquet.open_table,
)


def open_table(data: Any) -> Table:
    """Open a path, given as a string, or an object in memory, with the first format that knows it."""
    for open_format in FORMATS:
        if (table := open_format(data)) is not None:
            return table
    raise ConfigError(f"Cannot read a {type(data).__name__}. Pass a path, a pandas frame or an Arrow table.")
