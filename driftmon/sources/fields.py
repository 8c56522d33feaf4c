"""The columns of a table whose files need not agree on them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from driftmon.columns import Field
from driftmon.sources.convert import list_lengths
from driftmon.sources.pruning import PrunedPart
from driftmon.sources.ranges import Cursors
from driftmon.sources.schema import KINDS, Schema

_PEEK_ROWS, _PEEK_FILES = 1000, 10
_WIDEST_SPARSE = 4096  # no wider vector is scored, and a hashed one would take megabytes a row once it is dense

_BySchema = Mapping[Schema, list[PrunedPart]]


class Description(NamedTuple):
    fields: dict[str, Field]
    widths: dict[str, int | None]  # of the vector columns


def describe(parts: Sequence[PrunedPart], *, by_majority: bool = False) -> Description:
    """Merge the parts' columns and partition keys. With `by_majority`, a column has the kind of most of its rows."""
    by_schema: dict[Schema, list[PrunedPart]] = defaultdict(list)
    keys: dict[str, set[str | None]] = defaultdict(set)
    for part in parts:
        by_schema[part.schema].append(part)
        for key, value in part.entry.keys.items():
            keys[key].add(value)
    fields, widths = {}, {}
    for name in dict.fromkeys([*(name for schema in by_schema for name in schema.leaves), *keys]):
        holders: _BySchema = {schema: own for schema, own in by_schema.items() if name in schema.leaves}
        if len({schema.leaves[name].field.kinds for schema in holders}) > 1:
            # A writer that saw only nulls had to guess the type.
            holders = {schema: own for schema, own in holders.items() if not _all_null(own, name)} or holders
            holders = _majority(holders, name) if by_majority else holders
        fields[name] = _merge([schema.leaves[name].field for schema in holders] or [_partition_field(keys[name])])
        if fields[name].kinds == KINDS["vector"]:
            fields[name], widths[name] = _with_width(fields[name], _first_lengths(parts, name))
    return Description(fields, widths)


def _all_null(parts: Sequence[PrunedPart], name: str) -> bool:
    return all(
        own.part.statistics(group, own.schema.leaves[name]).nulls == rows
        for own in parts
        for group, rows in enumerate(own.part.row_groups)
    )


def _majority(holders: _BySchema, name: str) -> _BySchema:
    """Keep the files that have the column as the kind that most of its rows have."""
    rows: Counter[tuple[str, ...]] = Counter()
    for schema, parts in holders.items():
        rows[schema.leaves[name].field.kinds] += sum(sum(own.part.row_groups) for own in parts)
    usual = max(rows, key=rows.__getitem__)
    return {schema: parts for schema, parts in holders.items() if schema.leaves[name].field.kinds == usual}


def _partition_field(values: Collection[str | None]) -> Field:
    numeric = all(value is None or re.fullmatch(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?", value) for value in values)
    return Field("string", ("categorical", "numeric") if numeric else ("categorical",), partition_only=True)


def _merge(fields: Sequence[Field]) -> Field:
    """Describe one column as several files have it. The order of the files does not matter."""
    typed = sorted({field for field in fields if not field.untyped} or set(fields), key=repr)
    if len(typed) == 1:
        return typed[0]
    types = ", ".join(sorted({field.type for field in typed}))
    kinds = tuple(kind for kind in typed[0].kinds if all(kind in field.kinds for field in typed))
    if len({(field.kinds[:1], field.units) for field in typed}) > 1:
        kinds = tuple(sorted(kinds))  # as labels first: any scalar is one
        return Field(types, kinds, f"its files disagree on its type: {types}")
    skips = [field.skip for field in typed]
    return replace(typed[0], type=types, kinds=kinds, skip=skips[0] if all(skips) else None)


def _first_lengths(parts: Sequence[PrunedPart], name: str) -> Counter[int]:
    """Count the lengths of a column's first lists, since Parquet's list type has no length."""
    for part in [part for part in parts if name in part.schema.leaves][:_PEEK_FILES]:
        for rows in map(part.rows_of, list(part.groups)[:1]):
            if lengths := list_lengths(Cursors().read(rows._replace(stop=min(rows.stop, _PEEK_ROWS)), name)):
                return lengths
    return Counter()


def _with_width(field: Field, lengths: Mapping[int, int]) -> tuple[Field, int | None]:
    """Return a list column as a vector and its width, if nine in ten of its first lists have one length."""
    if not lengths:
        return field, None
    width = max(lengths, key=lengths.__getitem__)
    if lengths[width] < 0.9 * sum(lengths.values()):
        return Field(field.type, (), "lists of unequal length have no distance"), None
    if width > _WIDEST_SPARSE and field.type.startswith("struct"):
        return Field(f"vector of {width}", (), f"{width:,} dimensions are over the limit of {_WIDEST_SPARSE:,}"), None
    return replace(field, type=f"vector of {width}", width=width), width
