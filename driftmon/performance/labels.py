"""Labels that are kept in a table of their own, and are joined to the model's rows by a key."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from driftmon.columns import Floats, Ints, Labels, Numbers
from driftmon.performance.classes import as_classes
from driftmon.performance.keys import KeyRange
from driftmon.sources import Batch, Chunk, Source
from driftmon.summaries.merging import join_columns

KeyKind = Literal["numeric", "categorical"]

# What the join found for a row.
MATCHES = ("matched", "duplicate", "conflicting", "unmatched", "keyless")
MATCHED, DUPLICATE, CONFLICTING, UNMATCHED, KEYLESS = range(len(MATCHES))
CHUNK_ROWS = 2_000_000


@dataclass(frozen=True)
class Joined:
    labels: Numbers | Labels  # for each row; missing if it has none, or several that differ
    matches: Labels  # one of MATCHES for each row
    digest: int  # changes with any row's label, and adds up over batches


@dataclass(frozen=True)
class _Index:
    """Some rows' distinct keys. Each array has one more entry, at position -1, for a key that is not among them."""

    keys: Any  # a pandas Index
    values: Floats  # the label, or the code of its class
    matches: Ints
    hashes: Ints
    names: list[str]


@dataclass(frozen=True)
class _Reading:
    ranges: frozenset[object]
    index: _Index | None
    spent: int  # the rows read so far, for this index and those before it


@dataclass(frozen=True)
class LabelTable:
    source: Source
    key: str
    column: str
    classes: bool  # whether the labels are classes, and not numbers
    _last: dict[KeyKind, _Reading] = field(default_factory=dict, compare=False, repr=False)

    def join(self, batch: Batch) -> Joined:
        """Find each row's label. Keys match by their spelling, so the number 7 matches the text "7"."""
        keys, index = self._keys_of(batch)
        found = index.keys.get_indexer(keys)
        values, matches = index.values[found], np.where(_is_missing(keys), KEYLESS, index.matches[found])
        labels = (
            Labels(np.nan_to_num(values, nan=-1).astype(np.int32), index.names) if self.classes else Numbers(values)
        )
        return Joined(labels, Labels(matches, MATCHES), int(index.hashes[found].sum()))

    def _keys_of(self, batch: Batch) -> tuple[Any, _Index]:
        """Read the keys as numbers where that loses nothing, since it is many times faster than as text."""
        if self.source.fields[self.key].type.startswith(("int", "uint")):
            numbers = batch.read(self.key, "numeric")
            if not numbers.rounded and np.isfinite(numbers.values).all() and (index := self._index(numbers)):
                return numbers.values.astype(np.float64), index
        texts = batch.read(self.key, "categorical")
        as_text = self._index(texts)
        assert as_text
        return _spelt(texts), as_text

    def _index(self, keys: Numbers | Labels) -> _Index | None:
        """Return an index of the row groups that can hold these keys: the last one, if it has them all."""
        kind: KeyKind = "numeric" if isinstance(keys, Numbers) else "categorical"
        whole, last = self.source.chunks(None, CHUNK_ROWS), self._last.get(kind)
        chunks = KeyRange.of(keys).narrow(whole, self.key) or [replace(whole[0], ranges=whole[0].ranges[:1])]
        if last and last.ranges >= _ranges(chunks):
            return last.index
        # Batches may need the same row groups again and again. The whole table is read once that has cost as much.
        spent = sum(own.rows for own in chunks) + (last.spent if last else 0)
        chunks = chunks if spent < sum(own.rows for own in whole) else whole
        self._last[kind] = last = _Reading(_ranges(chunks), self._read(chunks, kind), spent)
        return last.index

    def _read(self, chunks: Sequence[Chunk], kind: KeyKind) -> _Index | None:
        """Index these chunks. Returns None if their keys are too large to be read as numbers."""
        import pandas as pd

        keys, labels = [], []
        for chunk in chunks:
            batch = chunk.open([self.key, self.column])
            own = batch.read(self.key, kind)
            if isinstance(own, Numbers) and own.rounded:
                return None
            keys.append(_spelt(own) if isinstance(own, Labels) else own.values.astype(np.float64))
            labels.append(batch.read(self.column, "categorical" if self.classes else "numeric"))
        whole = join_columns(self.column, labels)
        if isinstance(whole, Labels):
            named = as_classes(whole)
            names, values = list(named.names), np.where(named.codes < 0, np.nan, named.codes)
        else:
            names, values = [], np.where(np.isfinite(whole.values), whole.values, np.nan).astype(np.float64)
        frame = pd.DataFrame({"key": np.concatenate(keys), "value": values}).dropna()
        by_key = frame.groupby("key", sort=False)["value"].agg(["min", "max", "size"])
        low, high, size = (by_key[name].to_numpy() for name in by_key)
        matches = np.where(low < high, CONFLICTING, np.where(size > 1, DUPLICATE, MATCHED))
        # A class's code depends on the order of the rows, and its name does not.
        shown = np.array(names, object)[low.astype(np.intp)] if names else low
        entries = pd.DataFrame({"label": shown, "match": matches}, by_key.index)
        hashes = pd.util.hash_pandas_object(entries).to_numpy()
        return _Index(
            by_key.index,
            np.append(np.where(low < high, np.nan, low), np.nan),
            np.append(matches, UNMATCHED),
            np.append(hashes, np.uint64(0)),
            names,
        )


def _ranges(chunks: Sequence[Chunk]) -> frozenset[object]:
    return frozenset((rows.part, rows.group, rows.start) for chunk in chunks for rows in chunk.ranges)


def _spelt(keys: Labels) -> Any:
    return np.array([*keys.names, None], object)[keys.codes]


def _is_missing(keys: Any) -> Any:
    return np.equal(keys, None) if keys.dtype == object else np.isnan(keys)
