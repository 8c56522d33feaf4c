"""What a monitor would miss, as data and as two tables for the terminal."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import groupby
from typing import Any, Literal

from rich.console import Console
from rich.table import Table
from rich.text import Text

from driftmon.explain import words
from driftmon.outputs.findings import printable


@dataclass(frozen=True)
class SmallestChange:
    """The least amounts that make one of a feature's own checks alarm. None means that no amount did."""

    feature: str
    labels: bool
    up: float | None  # a shift in its own units; of labels, the share of rows that move to another of its labels
    down: float | None  # likewise; of labels, the share of rows that move to a new one
    empty: float | None  # the share of rows that are emptied
    units: str | None
    alarming: bool  # it alarms as it is, so the amounts are those that make that worse


@dataclass(frozen=True)
class Planted:
    fault: str
    feature: str | None  # None for a fault of the whole window
    sent: Literal["page", "ticket", "nothing"]


@dataclass(frozen=True)
class Sensitivity:
    start: datetime  # of the window that was changed
    end: datetime
    rows: int
    smallest: Sequence[SmallestChange]
    planted: Sequence[Planted]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"start": self.start.isoformat(), "end": self.end.isoformat()}


def print_sensitivity(found: Sensitivity, console: Console) -> None:
    start = f"{found.start:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    console.print(Text(f"\nWhat it would miss, tried on the {found.rows:,} rows of the window from {start}", "bold"))
    changes = _table("Feature", "Smallest change that alarms", "Or empty in")
    for own in found.smallest:
        _add(changes, own.feature + " (alarms already)" * own.alarming, _in_words(own), _share(own.empty))
    console.print()
    console.print(changes)
    console.print(Text("These go by each feature's own checks. The joint check may notice a smaller change."))
    faults = _table("Planted fault", "Paged", "Only a ticket in", "Nothing new sent for")
    for fault, group in groupby(found.planted, lambda own: own.fault):
        tried = list(group)
        names = {
            sent: [own.feature or "the window" for own in tried if own.sent == sent] for sent in ("ticket", "nothing")
        }
        _add(
            faults,
            fault,
            f"{sum(own.sent == 'page' for own in tried)} of {len(tried)}",
            *map(", ".join, names.values()),
        )
    console.print()
    console.print(faults)
    paged = sum(own.sent == "page" for own in found.planted)
    console.print(Text(f"{paged} of {words.count(len(found.planted), 'planted fault')} would have paged."))


def _in_words(own: SmallestChange) -> str:
    if own.labels:
        return f"another label in {_share(own.up)}; a new label in {_share(own.down)}"
    shifts = (
        f"{way} by {words.with_units(words.number(amount, 2), own.units)}" if amount else f"no shift {way} alarms"
        for way, amount in (("up", own.up), ("down", own.down))
    )
    return "; ".join(shifts)


def _share(share: float | None) -> str:
    return f"{words.percent(share)} of rows" if share else "no share that alarms"


def _table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 2))
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def _add(table: Table, *cells: str) -> None:
    table.add_row(*(Text(printable(cell)) for cell in cells))
