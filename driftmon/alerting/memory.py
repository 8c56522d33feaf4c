"""A monitor's memory of its recent windows: the sound ones, which set what is usual, and those that alarmed."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Self

from driftmon.calibration.evidence import Verdict
from driftmon.checks import KINDS
from driftmon.checks.recent import Observation, Recent, Series, Statistics
from driftmon.measuring.measurement import Measurement, Part
from driftmon.planning.plan import Context
from driftmon.result import Check, CheckKey

BROKEN_WINDOWS = 2000  # how many of a column's broken windows are remembered, for references that move


@dataclass(frozen=True)
class Memory:
    context: Context | None = None
    windows: int = 0  # how many live ones have been seen
    sound: list[Series] = field(default_factory=list)
    alarmed: Sequence[Series] = ()  # each check's windows since its fault began, which `accept` makes the sound ones
    broken: Mapping[str, Sequence[datetime]] = field(default_factory=dict)  # the starts of each column's broken windows

    @cached_property
    def _sound(self) -> Mapping[CheckKey, list[Observation]]:
        return dict(self.sound)

    @cached_property
    def _alarmed(self) -> Mapping[CheckKey, Sequence[Observation]]:
        return dict(self.alarmed)

    def entering(self, part: Part) -> Self:
        """Take in the reference's own windows, wherever this part's reference or columns are new to the monitor.

        A new reference says what its columns should look like, but how many rows come is still known best from life.
        """
        old, new = self.context, part.context
        if old == new:
            return self

        def holds(key: CheckKey) -> bool:
            name = key[1]
            return old is not None and (
                name is None or (old.reference == new.reference and old.kinds.get(name) == new.kinds.get(name))
            )

        seeds = {key: _renumbered(found, self.windows) for key, found in part.seeds}
        sound = seeds | {key: found for key, found in self.sound if holds(key)}
        return replace(self, context=new, sound=_series(sound), alarmed=[own for own in self.alarmed if holds(own.key)])

    def recent(self, check: Check, window: Measurement, alpha: float) -> Recent:
        recent = self._before(window, self._sound.get(check.key, ()), check, alpha)
        alarmed = self._alarmed.get(check.key)
        return replace(recent, first_alarm=alarmed[0].statistics) if alarmed else recent

    def since_alarm(self, check: Check, window: Measurement, alpha: float) -> Recent:
        """Return the windows in which a check has alarmed without a break. Some may hold other faults too."""
        found = self._alarmed.get(check.key, ())
        return self._before(window, [replace(own, judged=False) for own in found], check, alpha)

    def _before(self, window: Measurement, found: Sequence[Observation], check: Check, alpha: float) -> Recent:
        start, end = window.blank.start, window.blank.end
        apart = _apart(found, window)
        gaps = [max(0.0, _windows_apart(own.start, start, end) - (self.windows - own.number)) for own in apart]
        return Recent(check, apart, gaps, start, end, alpha)

    def learning(
        self, window: Measurement, found: Iterable[tuple[Verdict, Statistics]], broken: Collection[str]
    ) -> Self:
        """Remember a window. A check that alarmed, and the position of a column that is `broken`, teach nothing."""
        start, end = window.blank.start, window.blank.end
        files = "" if start else window.blank.fingerprints.get("live", "")
        sound, alarmed = dict(self._sound), dict(self.alarmed)
        empty = not any(part.live_rows for part in window.parts)
        for verdict, statistics in found:
            check = verdict.check
            unsound = check.alarming if verdict.statistics is not None else check.feature in broken
            if unsound:
                lists = [alarmed]
            elif empty and check.key in alarmed:  # an empty weekend is sound, but does not show that a fault is over
                lists = [sound, alarmed]
            else:
                lists = [sound]
                alarmed.pop(check.key, None)
            observation = Observation(start, end, statistics, self.windows, judged=True, files=files)
            for kept in lists:
                kept[check.key] = [*_apart(kept.get(check.key, ()), window), observation][-KINDS[check.kind].memory :]
        spells = {name: [*self.broken.get(name, ()), start][-BROKEN_WINDOWS:] for name in broken if start}
        return replace(self, sound=_series(sound), alarmed=_series(alarmed), broken={**self.broken, **spells})

    def accepting(self, checks: Collection[tuple[str, str | None]], features: Collection[str]) -> Self:
        """Make the alarmed windows of these kinds and features the sound ones, and count the features as mended."""
        accepted = {key: found for key, found in self.alarmed if key[:2] in checks}
        return replace(
            self,
            sound=_series({**self._sound, **accepted}),
            alarmed=[own for own in self.alarmed if own.key not in accepted],
            broken={name: starts for name, starts in self.broken.items() if name not in features},
        )


@lru_cache(maxsize=4096)  # every check of a window asks about the same earlier ones
def _windows_apart(earlier: datetime | None, start: datetime | None, end: datetime | None) -> float:
    return round(abs(start - earlier) / (end - start)) if earlier and start and end else 0.0


def _apart(earlier: Sequence[Observation], window: Measurement) -> list[Observation]:
    """Leave out the windows that hold some of this one's rows: their times overlap, or their files are the same."""
    start, end, files = window.blank.start, window.blank.end, window.blank.fingerprints.get("live")
    return [
        own
        for own in earlier
        if (own.end <= start or end <= own.start if own.start and own.end and start and end else own.files != files)
    ]


def _renumbered(seeds: list[Observation], windows: int) -> list[Observation]:
    return [replace(own, number=own.number + windows) for own in seeds] if windows else seeds


def _series(by_key: Mapping[CheckKey, list[Observation]]) -> list[Series]:
    return [Series(*item) for item in by_key.items()]
