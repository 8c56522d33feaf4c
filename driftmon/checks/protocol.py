"""What a kind of check is given, and what it must provide. A check never reads a file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from driftmon.calibration.budget import Budget
from driftmon.calibration.evidence import Evidence, Outcome
from driftmon.checks.recent import Recent, Statistics
from driftmon.columns import Column
from driftmon.config import Settings
from driftmon.planning.plan import RunPlan
from driftmon.planning.selection import ColumnSpec, Selection
from driftmon.sources import LeftOut
from driftmon.summaries.cells import Cell, Tags, pool
from driftmon.summaries.hashing import RowSketches
from driftmon.summaries.observed import Observed, observe
from driftmon.summaries.profile import ColumnProfile, Profile
from driftmon.workers import Workers

RECENT_WINDOWS = 28  # four of each weekday, for a daily monitor

# Gives the outcomes of a check's tests on one window's statistics, or the reason why it cannot be judged yet.
Judge = Callable[[Statistics, Recent], Sequence[Outcome] | str]


@dataclass(frozen=True)
class Period:
    """Where one live window lies: its period in the live table, and its season in the reference."""

    index: int
    slot: int
    plots: bool  # whether its result carries what the report draws

    def live(self, segment: str | None = None) -> Cell:
        return Cell(self.index, segment)

    def reference(self, segment: str | None = None) -> Cell:
        return Cell(pool(self.slot), segment)


@dataclass(frozen=True)
class ColumnData:
    """One column of one side, summarised in each cell."""

    spec: ColumnSpec
    profile: Profile
    summaries: ColumnProfile
    icc: float  # the intraclass correlation of the rows of one `unit`, as the reference has it

    def observe(self, cell: Cell, least: int = 0) -> Observed[Any] | None:
        """Return the column's values in a cell, or None if the cell has no rows, or fewer than `least` values."""
        return observe(self.profile, self.summaries, self.icc, least, cell)


@dataclass(frozen=True)
class ColumnCheck:
    """A kind of check that looks at one column at a time, in all rows and in each segment.

    `fit(reference, settings)` returns the function `evaluate(live, period, segment)`. That gives the evidence for one
    window, or None if the check has nothing to test in this column.

    A kind with a `judge` puts statistics in its evidence, and is judged later against those of up to `memory` recent
    sound windows. The first of them come from calling `evaluate` on the reference's own windows.
    """

    weight: float  # its share of the false-alarm rate, relative to the other kinds
    fit: Callable[[ColumnData, Settings], EvaluateColumn]
    applies: Callable[[ColumnSpec], bool] = lambda spec: True
    judge: Judge | None = None
    memory: int = RECENT_WINDOWS


@dataclass(frozen=True)
class ReferenceTable:
    settings: Settings
    selection: Selection
    profile: Profile
    samples: Mapping[str, Column]  # the sampled rows of each column that was read
    segments: Sequence[str]  # those that are checked
    budget: Budget
    workers: Workers


@dataclass(frozen=True)
class LiveTable:
    profile: Profile
    period: Period
    samples: Mapping[str, Column]  # this window's sampled rows of each column that could be read
    tags: Tags  # and those rows' segments, units and parts of the window's time
    sketches: RowSketches | None  # of all its rows; None if it is empty, or a stored reference holds none
    faults: Mapping[str, str] = field(default_factory=dict)  # the columns that are gone or of another kind, and how
    left_out: Sequence[LeftOut] = ()  # rows and files that belong to the window but could not be read with it

    @property
    def rows(self) -> int:
        return self.profile.rows(self.period.index)


@dataclass(frozen=True)
class TableCheck:
    """A kind of check that looks at a window's rows as a whole, after all the columns have been read.

    `fit(reference)` returns the function `evaluate(live)`, which gives the evidence for each of its checks.
    `judge` and `memory` are as for a ColumnCheck.
    """

    weight: float
    fit: Callable[[ReferenceTable], EvaluateTable]
    count: Callable[[RunPlan], int] = lambda run: 1  # of its checks, segments aside
    judge: Judge | None = None
    memory: int = RECENT_WINDOWS
    combine: Callable[[Statistics, Statistics], Statistics] | None = None  # adds the rows before and after a deploy


EvaluateColumn = Callable[[ColumnData, Period, str | None], Evidence | None]
EvaluateTable = Callable[[LiveTable], Iterable[Evidence]]
