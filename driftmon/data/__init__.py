"""Parquet and frames as typed columns, read a column at a time."""

from driftmon.data.batch import Batch, Chunk
from driftmon.data.source import Source, open_source

__all__ = ["Batch", "Chunk", "Source", "open_source"]
