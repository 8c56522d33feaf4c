"""What the checks of one monitor share: the columns, the live window, the false-alarm budget and the seasons."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, TypeVar

from driftmon.config import Feature, Settings, Thresholds
from driftmon.judge.learning import Variation
from driftmon.judge.verdict import Probe, Rules
from driftmon.result import CheckKind, ColumnKind
from driftmon.summaries.cells import OTHER_SEGMENT, Cell, Layout, Size, pool
from driftmon.summaries.profile import Profile

Seen = TypeVar("Seen")

BUDGET: Mapping[CheckKind, float] = {"distribution": 0.4, "joint": 0.3, "values": 0.15, "missing": 0.1, "volume": 0.05}
LEAST_INDEPENDENT_ROWS = 10
SLOT_WINDOWS = 14  # a season with fewer windows than this also learns from the other seasons


@dataclass(frozen=True)
class Spec:
    """A column that the monitor reads."""

    name: str
    kind: ColumnKind
    options: Feature = field(default_factory=Feature)
    scored: bool = True  # False for a column that only a joint group names
    pages: bool = True
    units: str | None = None


@dataclass(frozen=True)
class Scene:
    """One live window."""

    profile: Profile
    period: int
    slot: int = 0
    plots: bool = True  # whether its result carries what the report draws

    def rows(self) -> int:
        return self.profile.rows(self.period)


@dataclass(frozen=True)
class Budget:
    """The false-alarm rate, shared out: by kind, then evenly; half to all rows and half to the segments."""

    settings: Settings
    checks: Mapping[CheckKind, int]  # how many of each kind there are for all rows
    segments: Sequence[str]
    references: int = 1

    def rules(self, kind: CheckKind, segment: str | None, thresholds: Thresholds | Literal["auto"] = "auto") -> Rules:
        kinds = sum(BUDGET[name] for name, count in self.checks.items() if count)
        alpha = self.settings.false_alarm_rate * BUDGET[kind] / kinds / self.checks[kind] / self.references
        if self.segments:
            alpha /= 2 if segment is None else 2 * len(self.segments)
        return Rules(alpha, thresholds, self.settings.noise_floor)


def checked_segments(reference: Profile, min_rows: int) -> list[str]:
    others = sum(
        size.rows for cell, size in reference.sizes.items() if cell.period < 0 and cell.segment == OTHER_SEGMENT
    )
    return [*reference.layout.segments, *([OTHER_SEGMENT] if others >= min_rows else [])]


def calibrate(
    layout: Layout,
    observe: Callable[[Cell], Seen | None],
    build: Callable[[Seen, Sequence[Seen]], Sequence[Probe[Seen]]],
) -> Callable[[int, str | None], Sequence[Probe[Seen]]]:
    """The probes for a season's slot and a segment, built when first asked for; none where the reference is empty."""
    members: dict[int, list[int]] = {}
    for window in range(len(layout.bounds)):
        members.setdefault(layout.slot(window), []).append(window)

    @cache
    def own(slot: int, segment: str | None) -> Sequence[Probe[Seen]]:
        reference = observe(Cell(pool(slot), segment))
        windows = (observe(Cell(window, segment)) for window in members.get(slot, ()))
        return () if reference is None else build(reference, [seen for seen in windows if seen is not None])

    @cache
    def borrowed(segment: str | None) -> dict[str, Variation]:
        variations: dict[str, list[Variation]] = {}
        for probe in (probe for slot in members for probe in own(slot, segment)):
            variations.setdefault(probe.name, []).append(probe.variation)
        return {name: Variation.pooled(parts) for name, parts in variations.items()}

    def probes(slot: int, segment: str | None) -> Sequence[Probe[Seen]]:
        if layout.slots is None or len(members.get(slot, ())) >= SLOT_WINDOWS:
            return own(slot, segment)
        return [replace(probe, variation=borrowed(segment)[probe.name]) for probe in own(slot, segment)]

    return probes


def too_alike(size: Size, likeness: float, side: str, min_rows: int) -> str | None:
    """When a few units or weights hold most rows, the noise floor is so high that nothing could alarm."""
    if (worth := size.effective_rows(likeness)) >= min(min_rows, LEAST_INDEPENDENT_ROWS) - 1e-9:
        return None
    return (
        f"The {side}'s {size.rows:,} rows are worth only {worth:.0f} independent ones: a few values of `unit`, or "
        "weights, hold most of them. Make a placeholder such as 'guest' null, or leave its rows out."
    )


def too_few(count: float, what: str, side: str, min_rows: int) -> str:
    return f"The {side} has {count:,.0f} {what}, and `min_rows` is {min_rows:,}."
