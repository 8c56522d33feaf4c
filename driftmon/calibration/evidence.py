"""What a check measures, and what it becomes when thresholds are applied."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from driftmon.calibration.constants import DRIFT_CRITICAL, DRIFT_WARNING
from driftmon.calibration.variation import Variation
from driftmon.config import Thresholds
from driftmon.result import STATUS_CODES, Check, Limits
from driftmon.stats.nulls import NullDistribution


@dataclass(frozen=True)
class Bounds:
    """The range within which `thresholds: auto` may set the thresholds of a score."""

    warning: float  # the least
    critical: float
    ceiling: float = math.inf  # the largest possible score
    limits_distance: bool = False  # whether the ceiling holds for the distance too, as for labels


DRIFT = Bounds(DRIFT_WARNING, DRIFT_CRITICAL)


@dataclass(frozen=True)
class TestResult:
    """What one test found in one window."""

    score: float
    null: NullDistribution
    distance: float | None = None
    scale: float = 1.0  # distance per unit of score
    details: Mapping[str, Any] = field(default_factory=dict)  # for readers of the result only
    expected: float = 0.0  # the part of the score that other checks answer for, which `auto` allows for
    exposure: float = 1.0  # score per unit of the test's learnt variation, in this window
    sentence: str | None = None  # what was measured, in words
    columns: Sequence[str] = ()  # those that the test points at, where its check has several


@dataclass(frozen=True)
class FittedTest[Live]:
    """One statistical test of a live window, fitted on the reference."""

    name: str
    run: Callable[[Live], TestResult | None]  # None when the window has nothing for this test
    bounds: Bounds
    variation: Variation
    least_learnt: float = 0.0  # for a view that seems steadier than the group that it belongs to
    most_learnt: float = math.inf  # for one whose change matters however the windows vary
    share: float = 1.0  # of the check's false-alarm budget, relative to its other tests
    note: str = ""  # for the check's reason
    explained_by_events: bool = True  # whether a dated event, such as a sale, may cause what it finds


@dataclass(frozen=True)
class Evidence:
    """What one check found in one window: the results of its tests, or statistics to judge against recent windows.

    With neither, `check` is final as it stands.
    """

    check: Check
    results: Sequence[tuple[FittedTest[Any], TestResult]] = ()
    thresholds: Thresholds | Literal["auto"] = "auto"
    explain: Callable[[Check], Check] = lambda check: check  # adds the sentence and the plot, once it has a status
    statistics: dict[str, Any] | None = None  # plain JSON, for the kind's `judge`
    position: dict[str, Any] | None = None  # of a drift check: where the window lies, to compare with other windows
    expected_gap: bool = False  # it has no score, and would not usually have one: its column is sparse, say
    verdict: Verdict | None = None  # where the check has had to apply the thresholds itself


@dataclass(frozen=True)
class Outcome:
    """One test's score with its thresholds."""

    test: str
    score: float
    limits: Limits
    reason: str  # what set the thresholds
    sentence: str | None = None  # what was measured, in words
    details: Mapping[str, Any] = field(default_factory=dict)  # for readers of the result only
    columns: Sequence[str] = ()  # those that it points at, most to blame first, if not just its check's feature
    explained_by_events: bool = False  # whether a dated event, such as a sale, may cause what it finds
    distance: float | None = None
    noise: float = 0.0  # of drift: the score that chance alone reaches
    least: float = 0.0  # of drift on `auto`: the warning threshold if windows did not vary. Otherwise 0.
    scale: float = 1.0  # distance per unit of score
    deviation: float = 0.0  # of drift: the standard deviation of the score under chance
    unit: float = 1.0  # of drift: the score of a shift by one standard deviation, which is under 1 for labels
    may_be_meant: bool = False  # of broken data: what it finds spoils no row, as with a new label or fewer rows

    @property
    def measured(self) -> float | None:
        return self.distance if self.limits.measure == "distance" else self.score

    @cached_property
    def strength(self) -> tuple[int, float]:
        return STATUS_CODES[self.limits.status(self.measured)], round(self.limits.pressure(self.measured), 9)

    @property
    def alarming(self) -> bool:
        return self.strength[0] > 0

    def shown_in(self, check: Check) -> Check:
        """Return the check with this test's figures."""
        return replace(
            check,
            distance=self.distance,
            score=self.score,
            thresholds=self.limits,
            reason=self.reason,
            explanation=self.sentence or check.explanation,
            details={**check.details, **self.details},
        )


@dataclass(frozen=True)
class Verdict:
    """A check, which shows its strongest test, and the outcomes of its tests, strongest first."""

    check: Check
    outcomes: Sequence[Outcome] = ()
    reference: str = ""  # the style of the reference that it is against
    alpha: float = 0.0  # its share of the false-alarm rate
    learnt: bool = True  # False when the reference has too few windows to show how they vary
    statistics: dict[str, Any] | None = None
    position: dict[str, Any] | None = None
    expected_gap: bool = False
    settled: bool = False  # its change may be meant and has lasted, so it no longer calls for a page

    @property
    def may_be_meant(self) -> bool:
        """Whether it alarms, and only for changes that spoil no row."""
        return {outcome.may_be_meant for outcome in self.outcomes if outcome.alarming} == {True}

    def with_outcomes(self, outcomes: Sequence[Outcome]) -> Verdict:
        # Of two alarms at one level, that of spoilt rows is shown.
        ranked = sorted(
            outcomes,
            key=lambda own: (own.strength[0], own.alarming and not own.may_be_meant, own.strength),
            reverse=True,
        )
        return replace(self, check=ranked[0].shown_in(self.check), outcomes=ranked)


def run_tests[Live](tests: Sequence[FittedTest[Live]], live: Live) -> list[tuple[FittedTest[Live], TestResult]]:
    return [(test, result) for test in tests if (result := test.run(live))]
