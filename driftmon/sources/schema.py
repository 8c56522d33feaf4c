"""What an Arrow schema says of each column: where it is, and how it can be scored."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import pyarrow as pa

from driftmon.columns import Field
from driftmon.result import ColumnKind

Family = Literal["number", "flag", "text", "bytes", "moment", "clock", "duration", "vector", "null", "other"]

_FAMILIES: dict[Family, str] = {
    "number": "integer floating decimal",
    "flag": "boolean",
    "text": "string large_string string_view",
    "bytes": "binary large_binary binary_view fixed_size_binary",
    "moment": "timestamp date",
    "clock": "time",
    "duration": "duration",
    "vector": "list large_list fixed_size_list list_view large_list_view",
    "null": "null",
}
KINDS: dict[Family, tuple[ColumnKind, ...]] = {
    "number": ("numeric", "categorical"),
    "flag": ("categorical", "numeric"),
    "text": ("categorical",),
    "bytes": ("categorical",),
    "moment": ("numeric", "categorical"),
    "clock": ("numeric", "categorical"),
    "duration": ("numeric", "categorical"),
    "vector": ("vector",),
    "null": ("numeric", "categorical", "vector"),
    "other": (),
}
_SKIPS: dict[str, str] = {
    "bytes": "raw bytes; name it in `features` to score them as labels",
    "moment": "a date or time",
    "clock": "a date or time",
    "pandas.period": "a date or time",
    "arrow.uuid": "an identifier",
    "arrow.json": "JSON documents",
}
_UNITS = {"moment": "seconds since 1970", "clock": "seconds", "duration": "seconds"}
_IDENTIFIER = re.compile(r"(^|[\W_])(?i:id|uuid|guid)$|[a-z\d](Id|ID|Uuid|UUID|Guid|GUID)$")


def plain_type(arrow_type: Any) -> Any:
    """The type of the values, under any dictionary, run-length or extension wrapping."""
    if isinstance(arrow_type, pa.BaseExtensionType):
        return plain_type(arrow_type.storage_type)
    wrapped = pa.types.is_dictionary(arrow_type) or pa.types.is_run_end_encoded(arrow_type)
    return plain_type(arrow_type.value_type) if wrapped else arrow_type


def family(arrow_type: Any) -> Family:
    plain = plain_type(arrow_type)
    return _family(plain) if not plain.num_fields else _nested_family(plain)


@cache
def _family(plain: Any) -> Family:
    tests = ((name, getattr(pa.types, f"is_{test}")) for name, names in _FAMILIES.items() for test in names.split())
    return next((name for name, test in tests if test(plain)), "other")


def _nested_family(plain: Any) -> Family:
    is_list = any(getattr(pa.types, f"is_{test}")(plain) for test in _FAMILIES["vector"].split())
    return "vector" if is_list and family(plain.value_type) == "number" else "other"


@dataclass(frozen=True)
class Leaf:
    path: tuple[str, ...]  # a column, then the struct fields inside it
    type: Any
    index: int  # of its first column in a Parquet file
    field: Field


def _describe(name: str, column: Any) -> Field:
    plain, kind = plain_type(column.type), family(column.type)
    if kind == "other":
        return Field(str(plain), (), f"the type {plain} has no distance")
    extension = getattr(column.type, "extension_name", None) or (column.metadata or {}).get(b"ARROW:extension:name")
    skip = _SKIPS.get(extension.decode() if isinstance(extension, bytes) else extension or "") or _SKIPS.get(kind)
    if kind == "vector" and not pa.types.is_floating(plain.value_type):
        skip = f"lists of {plain.value_type}; name it in `features` to score them as vectors"
    return Field(
        type=str(plain),
        kinds=KINDS[kind],
        skip="an identifier" if _IDENTIFIER.search(name) else skip,
        untyped=kind == "null",
        units=_UNITS.get(kind),
    )


def _width(arrow_type: Any) -> int:
    """How many Parquet columns hold a value of this type."""
    plain = plain_type(arrow_type)
    return sum(_width(plain.field(index).type) for index in range(plain.num_fields)) or 1


def _walk(columns: Any, path: tuple[str, ...], index: int) -> Iterator[Leaf]:
    for column in columns:
        here, plain = (*path, column.name), plain_type(column.type)
        if pa.types.is_struct(plain) and plain.num_fields:
            yield from _walk(plain, here, index)
        else:
            yield Leaf(here, column.type, index, _describe(".".join(here), column))
        index += _width(plain)


def leaves_of(schema: Any, index_columns: Collection[str] = ()) -> dict[str, Leaf]:
    """The columns by name, with struct fields by dotted name and without pandas' unnamed index."""
    leaves: dict[str, Leaf] = {}
    for leaf in _walk(schema, (), 0):
        name = ".".join(leaf.path)
        if name in leaves:
            leaves[name] = replace(leaf, field=Field(leaf.field.type, (), "two columns have this name"))
        elif not re.fullmatch(r"__index_level_\d+__|__null_dask_index__", name):
            stored_index = leaf.path[0] in index_columns
            leaves[name] = replace(leaf, field=replace(leaf.field, skip="a pandas index")) if stored_index else leaf
    return leaves


def index_columns(schema: Any) -> list[str]:
    return [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)]


def decoded(array: Any) -> Any:
    """The array as its plain type."""
    if isinstance(array, pa.ExtensionArray):
        return decoded(array.storage)
    if pa.types.is_run_end_encoded(array.type):
        import pyarrow.compute as pc

        return decoded(pc.run_end_decode(array))
    return decoded(array.dictionary_decode()) if pa.types.is_dictionary(array.type) else array


def descend(array: Any, path: Sequence[str]) -> Any:
    """A struct field of one array. It is null wherever the struct is."""
    for name in path:
        struct = decoded(array)
        array = struct.flatten()[struct.type.get_field_index(name)]
    return array


def partition_field(values: Collection[str | None]) -> Field:
    numeric = all(value is None or re.fullmatch(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?", value) for value in values)
    return Field("string", ("categorical", "numeric") if numeric else ("categorical",), partition_only=True)


def merge_fields(fields: Sequence[Field]) -> Field:
    """One column as several files have it. The order of the files does not matter."""
    stored = [field for field in fields if not field.partition_only] or fields
    typed = sorted({field for field in stored if not field.untyped} or set(stored), key=repr)
    if len(typed) == 1:
        return typed[0]
    types = ", ".join(sorted({field.type for field in typed}))
    kinds = tuple(kind for kind in typed[0].kinds if all(kind in field.kinds for field in typed))
    if len({(field.kinds[:1], field.units) for field in typed}) > 1:
        kinds = tuple(sorted(kinds))  # as labels first: any scalar is one
        return Field(types, kinds, f"its files disagree on its type: {types}")
    skips = [field.skip for field in typed]
    return replace(typed[0], type=types, kinds=kinds, skip=skips[0] if all(skips) else None)


def with_width(field: Field, lengths: Mapping[int, int]) -> tuple[Field, int | None]:
    """A list column and the length of its vectors, given how often each length occurs in its first rows."""
    if not lengths:
        return field, None
    width = max(lengths, key=lengths.__getitem__)
    if lengths[width] < 0.9 * sum(lengths.values()):
        return Field(field.type, (), "lists of unequal length have no distance"), None
    return replace(field, type=f"vector of {width}"), width
