"""Judging a window's statistics against their values in recent sound windows. All tests of broken data end here."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from itertools import chain
from statistics import NormalDist, median_low
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftmon.calibration.bounds import median, upper_bound
from driftmon.calibration.constants import KNOWN_WINDOWS, RECORD_RATIO, SOUND_SHARE, SOUND_WINDOWS, UNSEEN_WINDOWS
from driftmon.calibration.evidence import Outcome
from driftmon.checks.recent import Recent, Statistics
from driftmon.columns import Floats
from driftmon.explain import words
from driftmon.result import Limits

DAY, WEEK = timedelta(days=1), timedelta(days=7)
NOTHING_YET = "No earlier window has shown what is usual yet."


class Scale(NamedTuple):
    """How a kind of statistic is scored, and the transform under which its sampling variance is steady."""

    score: Callable[[float, float], float]  # of a value, given the usual one
    value: Callable[[float, float], float]  # of a score, given the usual value
    forward: Callable[[Any], Any]
    back: Callable[[float], float]


def _angle(share: Any) -> Any:
    """Return the arcsine transform of one share, or of an array of them."""
    bounded: Floats = np.minimum(np.maximum(share, 0), 1)
    return np.arcsin(np.sqrt(bounded))


# A share. The score is the part of the other rows that it has taken over, so a sparse column that dies scores 1.
SHARE = Scale(
    lambda share, usual: (share - usual) / (1 - usual) if usual < 1 else 0.0,
    lambda score, usual: usual + score * (1 - usual),
    _angle,
    lambda angle: math.sin(angle) ** 2 if angle <= math.pi / 2 else 1 + angle - math.pi / 2,
)
# A statistic that needs no transform, such as a base-2 logarithm. The score is its rise.
LINEAR = Scale(lambda own, usual: own - usual, lambda score, usual: usual + score, lambda own: own, float)


@dataclass(frozen=True)
class Test:
    """One statistic that a fault would raise."""

    name: str
    scale: Scale
    values: Floats  # in each recent window, NaN where it has none, and last in the live one
    variances: Floats  # their sampling variances, on the transformed scale
    least: tuple[float, float | None]  # the smallest scores that warn and that are critical
    sentence: Callable[[float, float], str]  # given the live value and the usual one
    # What it may do until the variation between windows is known. A test that must wait looks at something in which a
    # window differs from a pooled reference by nature, as a day's month does from a year's.
    early: Literal["page", "warn", "wait"] = "page"
    details: Mapping[str, Any] = field(default_factory=dict)
    columns: Sequence[str] = ()
    explained_by_events: bool = False
    may_be_meant: bool = False  # it spoils no row, so once it has lasted, it is more likely a change in the business
    capped: bool = False  # a share far past any before it, or of 1, may alarm even if the bound lies beyond it


@dataclass(frozen=True)
class Windows:
    """One check's statistics in its recent sound windows and, last, in the live one."""

    live: Statistics
    recent: Recent
    _figures: dict[str, Floats] = field(default_factory=dict)

    @cached_property
    def statistics(self) -> Sequence[Statistics]:
        return [*(own.statistics for own in self.recent.windows), self.live]

    def __getitem__(self, name: str) -> Floats:
        """Return one figure of every window, with NaN where a window lacks it."""
        if name not in self._figures:
            self._figures[name] = np.array([own.get(name, math.nan) for own in self.statistics], float)
        return self._figures[name]

    def where(self, same: str, name: str) -> Floats:
        """Return a figure of the windows that have the live one's value of `same`, and NaN for the others."""
        return np.where([own.get(same) == self.live[same] for own in self.statistics], self[name], np.nan)

    @cached_property
    def trusted(self) -> NDArray[np.bool_]:
        return np.array([own.judged for own in self.recent.windows], bool)

    @cached_property
    def known(self) -> int:
        """How many windows show the variation of today. A pooled reference does not, nor do those of long ago."""
        pairs = zip(self.recent.windows, self.recent.gaps, strict=True)
        return sum((own.judged or own.start is not None) and gap <= UNSEEN_WINDOWS for own, gap in pairs)

    @property
    def learnt(self) -> bool:
        return self.known >= KNOWN_WINDOWS

    @cached_property
    def times(self) -> Sequence[Sequence[int]]:
        """The recent windows, grouped by their time of the week or else of the day. The live one's time is first."""
        start, end = self.recent.start, self.recent.end
        clocks = tuple(own.clock for own in self.recent.windows)
        return _by_time(clocks, start.replace(tzinfo=None), end - start) if start and end and self.learnt else ()

    def judge(self, tests: Iterable[Test]) -> list[Outcome] | str:
        """Give each test its score and thresholds, or say why none can be run yet."""
        waiting = not self.learnt and self.recent.start is not None
        offered = [(test, usual_of(test.values)) for test in tests if math.isfinite(test.values[-1])]
        offered = [(test, usual) for test, usual in offered if math.isfinite(usual)]
        ready = [(test, usual) for test, usual in offered if not (waiting and test.early == "wait")]
        if not ready:
            return self._learning if offered else NOTHING_YET
        # A test under its least size cannot alarm, so of those only the nearest needs thresholds, to be shown.
        sizes = [test.scale.score(float(test.values[-1]), usual) / test.least[0] for test, usual in ready]
        least = min(0.999, max(sizes))
        return [self._outcome(*own) for own, size in zip(ready, sizes, strict=True) if size >= least]

    @property
    def _learning(self) -> str:
        return f"How windows vary is still being learnt, from {self.known} recent ones of the {KNOWN_WINDOWS} needed."

    def _habits(self, test: Test, usual: float) -> list[Sequence[int]]:
        """Return the windows of each time at which nearly all reach the test's least size."""
        high = (test.values >= test.scale.value(test.least[0], usual)).tolist()
        times = self.times if any(high[:-1]) else ()
        return [own for own in times if sum(high[at] for at in own) >= max(2, SOUND_SHARE * len(own))]

    def _bound(self, test: Test, usual: float) -> float:
        """Return a test's prediction bound, on its transformed scale."""
        *variances, variance = (own if math.isfinite(own) else 0.0 for own in test.variances.tolist())
        values = _at_least_rate(test.values[:-1], variances) if test.scale is SHARE and not usual else test.values[:-1]
        past: list[float] = test.scale.forward(values).tolist()
        # A reference's window is left out as a fault only if it would have alarmed, so the least size counts here too.
        centre, least = median(past), float(test.scale.forward(test.scale.value(test.least[0], usual)))
        bound = upper_bound(past, variances, variance, self.recent.alpha, least - centre, self.trusted.tolist())
        # What most windows at this time of the week or day have shown is their habit, however rare it is among all.
        if self.times:
            habit = median_low(-math.inf if math.isnan(past[at]) else past[at] for at in self.times[0]) - centre
            return bound + habit if habit > (bound - centre) / 2 else bound
        return bound

    def _outcome(self, test: Test, usual: float) -> Outcome:
        live, early, habits = float(test.values[-1]), not self.learnt, self._habits(test, usual)
        habitual = bool(habits) and habits[0] is self.times[0]
        if habits and not habitual:  # what Sundays always show must hide nothing on a Tuesday
            test = replace(test, values=test.values.copy())
            test.values[list(chain(*habits))] = np.nan
        learnt = test.scale.score(test.scale.back(self._bound(test, usual)), usual)
        if test.capped and len(past := test.values[:-1]) >= SOUND_WINDOWS / 2:
            chance = test.scale.forward(usual) - NormalDist().inv_cdf(self.recent.alpha) * math.sqrt(test.variances[-1])
            record = RECORD_RATIO * test.scale.score(float(np.fmax.reduce(past)), usual)
            learnt = min(learnt, max(record, test.scale.score(test.scale.back(float(chance)), usual)))
        if test.capped and learnt > 1 and not habitual and self._total_is_rare(test):
            learnt = 1.0
        warning, critical = test.least
        if critical is None or (early and test.early != "page"):
            limits = Limits(_rounded(max(warning, learnt)), None)
        else:
            limits = Limits(_rounded(max(warning, learnt)), _rounded(max(critical, learnt)))
        if limits.warning == _rounded(warning):
            reason = "Thresholds are the defaults: the smallest change worth an alarm."
        elif early:
            reason = "Thresholds are what chance alone reaches with this many rows."
        else:
            reason = f"Thresholds are learnt from how {len(self.recent.windows)} recent sound windows differ."
        shares = {"reference_share": usual, "live_share": live} if test.scale is SHARE else {}
        return Outcome(
            test.name,
            _rounded(max(0.0, test.scale.score(live, usual))),
            limits,
            f"{reason} {self._learning}" if early and self.recent.start else reason,
            test.sentence(live, usual),
            {"test": test.name, **shares, **test.details},
            test.columns,
            test.explained_by_events,
            may_be_meant=test.may_be_meant,
        )

    def _total_is_rare(self, test: Test) -> bool:
        """Say whether a share of 1 passes a more lenient bound, and no window that was found sound has reached it."""
        past, noise = SHARE.forward(test.values[:-1]).tolist(), test.variances.tolist()
        bound = upper_bound(past, noise[:-1], noise[-1], math.sqrt(self.recent.alpha), trusted=self.trusted)
        return bool(bound < math.pi / 2 and not (test.values[:-1][self.trusted] >= 1).any())


def _at_least_rate(shares: Floats, variances: Sequence[float]) -> Floats:
    """Where a window has one or two such rows now and then, raise the shares to the rate at which it has any.

    Measured from a median of 0, those rows would pass for a large difference between windows. Rows that come in
    clumps are such a difference.
    """
    known = [(share, 4 * noise) for share, noise in zip(shares.tolist(), variances, strict=True) if share >= 0]
    singles = sum(map(min, known))
    return np.maximum(shares, singles / len(known)) if sum(own[0] for own in known) <= 2 * singles else shares


@lru_cache(maxsize=64)  # most checks of a window have the same recent windows
def _by_time(clocks: tuple[datetime | None, ...], now: datetime, length: timedelta) -> Sequence[Sequence[int]]:
    before = {at: now - own for at, own in enumerate(clocks) if own}
    for cycle in (WEEK, DAY):
        groups = defaultdict(list)
        for at, time in before.items():
            groups[time % cycle].append(at)
        if timedelta(0) in groups and length < 0.9 * cycle:
            return [groups[time] for time in sorted(groups)]
    return ()


def share_test(
    name: str,
    shares: Floats,
    rows: Floats,
    least: tuple[float, float | None],
    what: str,
    against: str = ", against {} usually",
    **more: Any,
) -> Test:
    """Return the test of a rise in a share of `rows` independent rows. `what` completes "20% of ..."."""

    def sentence(live: float, usual: float) -> str:
        return f"{words.percent(live)} of {what}" + against.format(words.percent(usual))

    details = {"counted": what, **more.pop("details", {})}
    return Test(name, SHARE, shares, 0.25 / rows, least, sentence, details=details, **more)


def saying(sentence: str) -> Callable[[float, float], str]:
    return lambda *_: sentence


def usual_of(values: Floats) -> float:
    """Return the median of the recent windows' values, which is NaN if they have none."""
    return median(values.tolist()[:-1])


def upper_quartile(values: Floats) -> float:
    """Return the largest of the recent windows' values, once those that may be faults are set aside."""
    ordered = sorted(filter(math.isfinite, values.tolist()[:-1]))
    return float(ordered[math.ceil(SOUND_SHARE * len(ordered)) - 1])


def figure(value: float) -> float:
    """Round a statistic to five digits, which keeps the history small."""
    return float(f"{value:.5g}")


def _rounded(score: float) -> float:
    return round(float(score), 6)
