"""Tables in any supported format, read a typed column at a time. `protocol` says what a format must supply."""

from driftmon.sources.batch import Batch, Chunk
from driftmon.sources.left_out import LeftOut
from driftmon.sources.source import Source, open_source

__all__ = ["Batch", "Chunk", "LeftOut", "Source", "open_source"]
