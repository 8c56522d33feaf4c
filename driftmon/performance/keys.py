"""Which row groups of a table of labels can hold some keys, judged by the least and greatest key of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from driftmon.columns import Labels, Numbers
from driftmon.sources import Chunk
from driftmon.sources.ranges import RowRange
from driftmon.sources.schema import family

# Text is compared by this many of its first bytes, since a long key is shortened after them.
_COMPARED_BYTES = 48


@dataclass(frozen=True)
class KeyRange:
    family: str
    low: Any
    high: Any

    @classmethod
    def of(cls, keys: Numbers | Labels) -> Self:
        if isinstance(keys, Numbers):
            values = keys.values if len(keys.values) else [0]
            return cls("number", int(np.floor(np.min(values))), int(np.ceil(np.max(values))))
        low, high = (end(keys.names, default="").encode(errors="surrogatepass") for end in (min, max))
        return cls("text", low[:_COMPARED_BYTES], high[:_COMPARED_BYTES] + b"\xff")

    def narrow(self, chunks: Sequence[Chunk], column: str) -> list[Chunk]:
        """Return the chunks without the row groups whose statistics leave no room for these keys."""
        kept = (replace(own, ranges=[rows for rows in own.ranges if self._overlaps(rows, column)]) for own in chunks)
        return [own for own in kept if own.ranges]

    def _overlaps(self, rows: RowRange, column: str) -> bool:
        leaf = rows.part.schema.leaves.get(column)
        # Keys match by their spelling, and numbers do not sort as their spellings do.
        bounds = rows.part.statistics(rows.group, leaf).bounds if leaf and family(leaf.type) == self.family else None
        return bounds is None or bool(bounds[0] <= self.high and self.low <= bounds[1])
