"""Tables in any supported format, read a typed column at a time. `protocol` says what a format must supply."""

from driftmon.sources.batch import Batch, Chunk
from driftmon.sources.formats import Tables
from driftmon.sources.left_out import LeftOut
from driftmon.sources.protocol import Snapshot, Table
from driftmon.sources.source import Source, open_source

__all__ = ["Batch", "Chunk", "LeftOut", "Snapshot", "Source", "Table", "Tables", "open_source"]
