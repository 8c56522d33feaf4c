"""`where`: which partitions, row groups and rows hold the wanted values."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftmon.columns import Labels
from driftmon.errors import ConfigError
from driftmon.sources.convert import spell_micros, spell_number
from driftmon.sources.schema import Family, family, plain_type
from driftmon.windows import micros, parse_moment

Wanted = Mapping[str, Collection[str | None]]  # by column; None is the missing value

_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), "true") | dict.fromkeys(("false", "no", "off", "0"), "false")


def _label(text: str | None, kind: Family, zone: str = "UTC") -> str | None:
    """The text as a column of this family spells it. ValueError when it cannot hold such a value."""
    try:
        if text is None or kind in ("text", "bytes", "null"):
            return text
        if kind == "flag":
            return _FLAGS[text.lower()]
        if kind == "moment":
            return spell_micros(micros(parse_moment(text, zone)))
        return spell_number(Decimal(text))
    except (KeyError, ArithmeticError):
        raise ValueError(text) from None


def _loosely(text: str | None) -> str | None:
    with suppress(ValueError):
        return _label(text, "number") or text
    return text.lower() if text and text.lower() in ("true", "false") else text


def may_match(value: str | None, wanted: Collection[str | None]) -> bool:
    """Whether a partition's value is wanted under some spelling: month=02 is month 2."""
    return value in wanted or _loosely(value) in map(_loosely, wanted)


def wanted_labels(
    name: str, wanted: Collection[str | None], types: Iterable[Any], folders: Collection[str | None], zone: str
) -> set[str | None]:
    """The labels that a column's wanted values are read as, in files of these types and in these partitions."""
    # A bare time is an instant in `zone` for a zoned column, and is as it stands for one that has no zone either.
    kinds = {(family(own), zone if getattr(plain_type(own), "tz", None) else "UTC") for own in types}
    labels: set[str | None] = set()
    for text in wanted:
        # A folder that spells the value exactly wins, so that store=007 and store=7 stay apart.
        found = {text} if text in folders else {value for value in folders if may_match(value, [text])}
        for kind, clock in kinds:
            with suppress(ValueError):
                found.add(_label(text, kind, clock))
        if kinds and not found:
            held = ", ".join(sorted({str(plain_type(arrow_type)) for arrow_type in types}))
            raise ConfigError(f"`where` asks for {text!r} in {name!r}, a column of {held}. Give a value of that type.")
        labels |= found
    return labels


def group_may_match(statistics: Any, arrow_type: Any, wanted: Collection[str | None]) -> bool:
    """False when a row group's least and greatest values rule it out."""
    if statistics is None or not statistics.has_min_max:
        return True
    if None in wanted and (not statistics.has_null_count or statistics.null_count):
        return True
    texts = [text for text in wanted if text is not None]
    if family(arrow_type) == "text":
        return any(statistics.min_raw <= text.encode() <= statistics.max_raw for text in texts)
    if pa.types.is_signed_integer(plain_type(arrow_type)):
        with suppress(ArithmeticError):
            return any(statistics.min_raw <= Decimal(text) <= statistics.max_raw for text in texts)
    return True


def rows_matching(column: Labels, labels: Collection[str | None]) -> NDArray[np.bool_]:
    names: Sequence[str | None] = [*column.names, None]
    return np.asarray(np.fromiter(map(labels.__contains__, names), np.bool_, len(names))[column.codes])
