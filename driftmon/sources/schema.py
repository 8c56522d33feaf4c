"""What an Arrow schema says of each column: where it is, and how it can be scored."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Literal, Self

import pyarrow as pa

from driftmon.columns import IDENTIFIER, Field
from driftmon.result import ColumnKind

# Arrow types that are read alike, whatever their width or encoding.
Family = Literal["number", "boolean", "text", "bytes", "datetime", "time_of_day", "duration", "vector", "null", "other"]

_FAMILIES: dict[Family, str] = {
    "number": "integer floating decimal",
    "boolean": "boolean",
    "text": "string large_string string_view",
    "bytes": "binary large_binary binary_view fixed_size_binary",
    "datetime": "timestamp date",
    "time_of_day": "time",
    "duration": "duration interval",
    "vector": "list large_list fixed_size_list list_view large_list_view",
    "null": "null",
}
KINDS: dict[Family, tuple[ColumnKind, ...]] = {
    "number": ("numeric", "categorical"),
    "boolean": ("categorical", "numeric"),
    "text": ("categorical",),
    "bytes": ("categorical",),
    "datetime": ("numeric", "categorical"),
    "time_of_day": ("numeric", "categorical"),
    "duration": ("numeric", "categorical"),
    "vector": ("vector",),
    "null": ("numeric", "categorical", "vector"),
    "other": (),
}
_SKIPS: dict[str, str] = {
    "bytes": "raw bytes; name it in `features` to score them as labels",
    "datetime": "a date or time",
    "time_of_day": "a date or time",
    "pandas.period": "a date or time",
    "arrow.uuid": IDENTIFIER,
    "arrow.json": "JSON documents",
}
_UNITS = {"datetime": "seconds since 1970", "time_of_day": "seconds", "duration": "seconds"}
_IDENTIFIER = re.compile(r"(^|[\W_])(?i:id|uuid|guid)$|[a-z\d](Id|ID|Uuid|UUID|Guid|GUID)$")


def plain_type(arrow_type: Any) -> Any:
    """Return the type of the values, under any dictionary, run-length or extension wrapping."""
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


def is_spark_vector(plain: Any) -> bool:
    """Tell whether a type is how Spark ML stores a vector, which is dense or sparse from row to row."""
    names = [column.name for column in plain] if pa.types.is_struct(plain) else []
    return names == ["type", "size", "indices", "values"] and family(plain.field("values").type) == "vector"


def item_type(vector_type: Any) -> Any:
    """Return the type of a vector's elements."""
    plain = plain_type(vector_type)
    return plain_type(plain_type(plain.field("values").type if is_spark_vector(plain) else plain).value_type)


def _nested_family(plain: Any) -> Family:
    is_list = any(getattr(pa.types, f"is_{test}")(plain) for test in _FAMILIES["vector"].split())
    return "vector" if (is_list and family(plain.value_type) == "number") or is_spark_vector(plain) else "other"


@dataclass(frozen=True)
class Leaf:
    """A column that is no struct, or a field at the bottom of a struct."""

    path: tuple[str, ...]  # a column, then the struct fields inside it
    type: Any
    index: int  # of its first column in a Parquet file, or -1 if the file does not hold it
    field: Field
    decode: Callable[[Any], Any] | None = None  # turns a stored array into one of `type`, where the two differ

    @property
    def indices(self) -> range:
        """All its columns in a Parquet file."""
        return range(self.index, self.index + (_leaf_count(self.type) if self.field.kinds == KINDS["vector"] else 1))


@dataclass(frozen=True, eq=False)
class Schema:
    """A part's columns. Parts that share one Schema object are known to be alike, which saves work."""

    leaves: Mapping[str, Leaf]
    utc: frozenset[str] = frozenset()  # timestamp columns that are in UTC, though their Arrow type names no zone

    @classmethod
    def of(cls, arrow_schema: Any) -> Self:
        return cls(leaves_of(arrow_schema, index_columns(arrow_schema)))

    @cached_property
    def texts(self) -> list[Leaf]:
        """The columns of text or bytes."""
        return [leaf for leaf in self.leaves.values() if family(leaf.type) in ("text", "bytes")]


def describe_column(name: str, column: Any) -> Field:
    plain, kind = plain_type(column.type), family(column.type)
    if kind == "other":
        return Field(str(plain), (), f"the type {plain} has no distance")
    extension = getattr(column.type, "extension_name", None) or (column.metadata or {}).get(b"ARROW:extension:name")
    skip = _SKIPS.get(extension.decode() if isinstance(extension, bytes) else extension or "") or _SKIPS.get(kind)
    if kind == "vector" and not pa.types.is_floating(item_type(plain)):
        skip = f"lists of {item_type(plain)}; name it in `features` to score them as vectors"
    return Field(
        type=str(plain),
        kinds=KINDS[kind],
        skip=IDENTIFIER if _IDENTIFIER.search(name) else skip,
        untyped=kind == "null",
        units=_UNITS.get(kind),
    )


def _leaf_count(arrow_type: Any) -> int:
    """Return how many Parquet columns hold a value of this type."""
    plain = plain_type(arrow_type)
    return sum(_leaf_count(plain.field(index).type) for index in range(plain.num_fields)) or 1


def _walk(columns: Any, path: tuple[str, ...], index: int) -> Iterator[Leaf]:
    for column in columns:
        here, plain = (*path, column.name), plain_type(column.type)
        if pa.types.is_struct(plain) and plain.num_fields and not is_spark_vector(plain):
            yield from _walk(plain, here, index)
        else:
            yield Leaf(here, column.type, index, describe_column(".".join(here), column))
        index += _leaf_count(plain)


def leaves_of(schema: Any, index_columns: Collection[str] = ()) -> dict[str, Leaf]:
    """Return the columns by name, with struct fields by dotted name and without pandas' unnamed index."""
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
    """Name the columns that pandas wrote from a frame's index."""
    with suppress(json.JSONDecodeError):
        return [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)]
    return []


def decoded(array: Any) -> Any:
    """Return the array without any dictionary, run-length or extension wrapping."""
    if isinstance(array, pa.ExtensionArray):
        return decoded(array.storage)
    if pa.types.is_run_end_encoded(array.type):
        import pyarrow.compute as pc

        return decoded(pc.run_end_decode(array))
    return decoded(array.dictionary_decode()) if pa.types.is_dictionary(array.type) else array


def arrays_of(table: Any, leaf: Leaf) -> Iterator[Any]:
    """Yield one column of an Arrow table. A struct's field is null wherever the struct is."""
    for array in table.column(leaf.path[0]).chunks:
        for name in leaf.path[1:]:
            struct = decoded(array)
            array = struct.flatten()[struct.type.get_field_index(name)]
        yield leaf.decode(decoded(array)) if leaf.decode else array
