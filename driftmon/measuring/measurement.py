"""All that is learnt from one window's rows. It depends on no other live window, and is enough to judge it again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from driftmon.calibration.evidence import Verdict
from driftmon.checks.recent import Series
from driftmon.explain.locations import Location
from driftmon.measuring.model import Performance
from driftmon.planning.periods import ReferencePeriod
from driftmon.planning.plan import Context
from driftmon.result import Result


@dataclass(frozen=True)
class Part:
    """The rows of a window that one entry of `reference` applies to: all of them, unless a deploy divides it."""

    context: Context
    verdicts: list[Verdict]
    live_rows: int
    reference_rows: Sequence[int]  # of each reference, the main one first
    live_columns: Mapping[str, str] = field(default_factory=dict)  # every column of the window's files, with its type
    moving: Sequence[ReferencePeriod] = ()  # the rolling and past weeks' references, which may hold broken windows
    seeds: list[Series] = field(default_factory=list)  # the reference's own windows; only where the context is new
    checksum: str | None = None  # of its rows, whichever files hold them and in whatever order
    performance: Performance | None = None

    @property
    def labels(self) -> object:
        """What the labels show, which changes as they come although the rows do not."""
        found = self.performance
        return found and (found.labelling, [own.value and round(own.value, 9) for own in found.measured])


@dataclass(frozen=True)
class Measurement:
    blank: Result  # the result so far: its monitor, times and fingerprints, and any reason why it has no checks
    parts: list[Part] = field(default_factory=list)
    min_rows: int = 1
    alert_after: int = 1
    checked_at: datetime | None = None  # stands in for the window's start, for a monitor without times
    zone: str = "UTC"
    locations: Sequence[Location] = ()  # of the changes that incidents have asked about
    # The window's `Samples`, until its incidents have been located. Rows are never stored.
    samples: Annotated[Any, Field(exclude=True)] = field(default=None, repr=False, compare=False)

    @property
    def start(self) -> datetime | None:
        return self.blank.start or self.checked_at

    @property
    def end(self) -> datetime | None:
        return self.blank.end or self.checked_at

    def has_rows_of(self, other: Measurement) -> bool:
        """Say whether two measurements are known to be of the same rows, as before and after a compaction."""
        ours, theirs = (
            [(part.checksum, part.live_columns, part.labels) for part in own.parts] for own in (self, other)
        )
        return ours == theirs and bool(ours) and all(checksum for checksum, *_ in ours)

    def followed_by(self, later: Measurement) -> Measurement:
        """Join the measurements of a window's rows before and after a deploy. The newer model names the result."""
        blank = replace(later.blank, reason=self.blank.reason or later.blank.reason)
        return replace(later, blank=blank, parts=[*self.parts, *later.parts], samples=None)
