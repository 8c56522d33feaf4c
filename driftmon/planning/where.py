"""Refusing a `where` value that matches no row. Among several values, it would otherwise drop rows in silence."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from driftmon.config import nearest
from driftmon.errors import ConfigError, DataError
from driftmon.planning.inputs import ReferenceData, open_path
from driftmon.sources import Source, Table
from driftmon.windows import Window

_SHOWN = 8


def require_matches(reference: ReferenceData, live: Source | None = None) -> None:
    """Raise ConfigError for a value that no row of the reference has. A live one passes if any live row has it.

    A fixed reference must have its values within its own span. A moving one may lack them for a while.
    """
    monitor, entry, table = reference.monitor, reference.entry, reference.table
    if table is None:
        return
    spans = reference.fixed.spans if reference.fixed else None

    def absent(whole: Table, name: str, values: Sequence[str], within: Sequence[Window] | None) -> list[str]:
        """Look again without the other filters, and beyond the windows that were opened."""
        return open_path(monitor, whole, {name: [*values]}, within).absent(name, values, within) if values else []

    with suppress(DataError):  # damage elsewhere in a table must not fail a run that does not need those files
        for name, values in entry.where.items():
            if lacking := absent(table.table, name, table.absent(name, values, spans), spans):
                _refuse(name, lacking[0], open_path(monitor, table.table, {}, spans), spans, "the reference")
        for name, values in monitor.live.where.items():
            if live and name not in entry.live_where and (name in table.fields or name in entry.where):
                lacking = table.absent(name, live.absent(name, values, None), spans)
                if lacking := absent(live.table, name, lacking, None):
                    _refuse(
                        name,
                        lacking[0],
                        open_path(monitor, live.table, {}, None),
                        None,
                        "the reference or the live data",
                    )


def _refuse(name: str, value: str, source: Source, spans: Sequence[Window] | None, side: str) -> None:
    """Raise the error, unless the column has no values at all: an empty table is reported in its own way."""
    if not (known := source.labels(name, spans)):
        return
    composed = unicodedata.normalize("NFC", value)
    if twin := next((label for label in known if unicodedata.normalize("NFC", label) == composed), None):
        hint = f" Did you mean {twin!r}? The two look alike, but are the characters {value!a} and {twin!a}."
    else:
        some = ", ".join(map(repr, known[:_SHOWN])) + ", ..." * (len(known) > _SHOWN)
        hint = nearest(value, known) or f" Its values are {some}."
    raise ConfigError(
        f"`where` asks for {value!r} in {name!r}, which no row of {side} has.{hint} Correct or remove it."
    )
