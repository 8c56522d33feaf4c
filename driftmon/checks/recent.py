"""What a check is given when it judges a window against the monitor's own recent windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from driftmon.result import Check, CheckKey

AGAINST_REFERENCE = "reference"  # the name of a test that written thresholds hold to the reference instead

# Aggregates of one window, in plain JSON types. A history stores thousands, and pydantic takes twice as long over
# abstract types, so this is a dict, and all that holds it does so in lists.
Statistics = dict[str, Any]


@dataclass(frozen=True)
class Observation:
    """One check's statistics of one earlier window."""

    start: datetime | None  # None for a reference without windows, which counts as a single one
    end: datetime | None
    statistics: Statistics
    number: int = 0  # of its window among those that the monitor has seen; the reference's come first
    judged: bool = False  # True for a live window that was found sound. One of the reference's may hold a fault.
    files: str = ""  # for a live window without times, the fingerprint of its files

    @cached_property
    def clock(self) -> datetime | None:
        """Its start on the local clock, by which days are a week apart even when summer time begins between them."""
        return self.start and self.start.replace(tzinfo=None)


class Series(NamedTuple):
    """One check's observations, oldest first."""

    key: CheckKey
    observations: list[Observation]


@dataclass(frozen=True)
class Recent:
    """The sound windows that a live window is judged against, oldest first. None overlaps it in time."""

    check: Check  # the check that is being judged, without a score
    windows: Sequence[Observation]
    gaps: Sequence[float]  # for each, how many windows between it and the live one the monitor never saw
    start: datetime | None  # of the live window, on the monitor's clock
    end: datetime | None
    alpha: float  # the probability with which an unchanged window may make this check alarm
    first_alarm: Statistics | None = None  # of the window since which this check has been alarming, if it has
