"""Parquet and frames as typed columns, read a column at a time."""

from driftmon.sources.batch import Batch, Chunk
from driftmon.sources.source import Source, open_source

__all__ = ["Batch", "Chunk", "Source", "open_source"]
