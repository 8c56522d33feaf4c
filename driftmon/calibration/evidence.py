"""What a check measures, before any threshold is applied."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from driftmon.calibration.variation import Variation
from driftmon.config import Thresholds
from driftmon.result import Check
from driftmon.stats.nulls import NullDistribution

Live = TypeVar("Live")


@dataclass(frozen=True)
class Bounds:
    """The range within which `thresholds: auto` may set the thresholds of a score."""

    warning: float  # the least
    critical: float
    learnt_cap: float = math.inf  # unless the reference's windows regularly go further
    ceiling: float = math.inf  # the largest possible score


DRIFT = Bounds(0.1, 0.25)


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
    diagnosis: str = ""  # put before the sentence when the test alarms
    columns: Sequence[str] = ()  # those that the test points at, where its check has several


@dataclass(frozen=True)
class FittedTest(Generic[Live]):
    """One statistical test of a live window, fitted on the reference."""

    name: str
    run: Callable[[Live], TestResult | None]  # None when the window has nothing for this test
    bounds: Bounds
    variation: Variation
    least_learnt: float = 0.0  # for a view that seems steadier than the group that it belongs to
    share: float = 1.0  # of the check's false-alarm budget, relative to its other tests
    note: str = ""  # for the check's reason
    explained_by_events: bool = True  # whether a dated event, such as a sale, may cause what it finds


@dataclass(frozen=True)
class Evidence:
    """The results of all the tests of one check in one window. With none, `check` is final as it stands."""

    check: Check
    results: Sequence[tuple[FittedTest[Any], TestResult]] = ()
    thresholds: Thresholds | Literal["auto"] = "auto"
    explain: Callable[[Check], Check] = lambda check: check  # adds the sentence and the plot, once it has a status


def run_tests(tests: Sequence[FittedTest[Live]], live: Live) -> list[tuple[FittedTest[Live], TestResult]]:
    return [(test, result) for test in tests if (result := test.run(live))]
