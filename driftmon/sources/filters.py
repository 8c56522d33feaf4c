"""Which rows are wanted, and which partitions, row groups and rows hold the values that `where` names."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftmon.columns import Labels
from driftmon.errors import ConfigError
from driftmon.labels import original_text, shorten
from driftmon.sources.protocol import Statistics
from driftmon.sources.schema import Family, family, plain_type
from driftmon.sources.text import spell_micros, spell_number
from driftmon.sources.times import TimeColumn, TimeRanges
from driftmon.windows import micros, parse_moment

WantedValues = Mapping[str, Collection[str | None]]  # by column; None is the missing value

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), "true") | dict.fromkeys(("false", "no", "off", "0"), "false")


@dataclass(frozen=True)
class RowFilter:
    """The rows whose time is in the ranges and whose values pass `where`. Without a time column, any time does."""

    time: TimeColumn | None
    ranges: TimeRanges
    where: WantedValues


def _label(text: str | None, kind: Family, zone: str = "UTC") -> str | None:
    """Spell a value as a column of this family does. Raise ValueError if the column cannot hold it."""
    try:
        if text is None or kind in ("text", "bytes", "null"):
            return text
        if kind == "boolean":
            return _BOOLEANS[text.lower()]
        if kind == "datetime":
            return spell_micros(micros(parse_moment(text, zone)))
        return spell_number(Decimal(text))
    except KeyError, ArithmeticError:
        raise ValueError(text) from None


def _loosely(text: str | None) -> str | None:
    with suppress(ValueError):
        return _label(text, "number") or text
    if text and re.match(r"\d{4}-\d\d-\d\d", text):  # a time, which each writer spells in its own way
        with suppress(ValueError):
            return _label(text, "datetime")
    return text.lower() if text and text.lower() in ("true", "false") else text


def may_match(value: str | None, wanted: Collection[str | None]) -> bool:
    """Tell whether a partition's value is wanted under some spelling: month=02 is month 2."""
    return value in wanted or _loosely(value) in map(_loosely, wanted)


def wanted_labels(
    name: str, wanted: Collection[str | None], types: Iterable[Any], folders: Collection[str | None], zone: str
) -> set[str | None]:
    """Return the labels that a column's wanted values are read as, in files of these types and in these folders."""
    # A bare time is an instant in `zone` for a zoned column, and is as it stands for one that has no zone either.
    kinds = {(family(own), zone if getattr(plain_type(own), "tz", None) else "UTC") for own in types}
    labels: set[str | None] = set()
    for text in wanted:
        # A folder that spells the value exactly wins, so that store=007 and store=7 stay apart.
        found = {text} if text is None or text in folders else {value for value in folders if may_match(value, [text])}
        for kind, own_zone in kinds:
            with suppress(ValueError):
                found.add(_label(text, kind, own_zone))
        if kinds and not found:
            held = ", ".join(sorted({str(plain_type(arrow_type)) for arrow_type in types}))
            raise ConfigError(f"`where` asks for {text!r} in {name!r}, a column of {held}. Give a value of that type.")
        labels |= found
    return {label and shorten(label) for label in labels}


def group_may_match(statistics: Statistics, arrow_type: Any, wanted: Collection[str | None]) -> bool:
    """Tell whether a row group's least and greatest values leave room for a wanted one."""
    if statistics.bounds is None or (None in wanted and statistics.nulls != 0):
        return True
    (low, high), texts = statistics.bounds, [text for text in wanted if text is not None]
    if family(arrow_type) == "text":
        # A label that was copied from a report is already shortened, and does not sort as the stored text does.
        return any(low <= text.encode() <= high or original_text(text) != text for text in texts)
    if pa.types.is_integer(plain_type(arrow_type)):
        with suppress(ArithmeticError):
            return any(low <= Decimal(text) <= high for text in texts)
    return True


def rows_matching(column: Labels, labels: Collection[str | None]) -> NDArray[np.bool_]:
    names: Sequence[str | None] = [*column.names, None]
    return np.asarray(np.fromiter(map(labels.__contains__, names), np.bool_, len(names))[column.codes])
