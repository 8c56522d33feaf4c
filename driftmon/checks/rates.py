"""Tests of a share of rows, by Fisher's exact test."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from driftmon.calibration.evidence import Bounds, FittedTest, TestResult
from driftmon.calibration.variation import Variation, rest_of, signed_variation
from driftmon.columns import Floats
from driftmon.explain import words
from driftmon.stats.nulls import Exact, hypergeometric

Live = TypeVar("Live")

FOLD = Bounds(math.log2(3), 3.0)  # in doublings: threefold warns, and eightfold is critical


class Rate(NamedTuple):
    share: float
    rows: float


def fold_test(
    name: str,
    rate: Callable[[Live], Rate],
    before: Rate,
    windows: Sequence[Live],
    *,
    subject: Callable[[Live], str],
    direction: int = 0,
    diagnose: Callable[[float, float], str] = lambda before, after: "",
) -> FittedTest[Live]:
    """The score is how many times a rate doubled or halved; with a direction of 1 or -1, only rises or only falls.

    One is added to the rows found and the rows expected, so that a single stray row is no infinite change.
    """

    def doublings(found: Any, expected: Any) -> Floats:
        change = np.log2((found + 1) / (expected + 1))
        return np.asarray(np.maximum(change * direction, 0) if direction else np.abs(change))

    def run(live: Live) -> TestResult:
        after = rate(live)
        (marked, n), (found, m), counts, others, chances = permuted_counts(before, after)
        details = {
            "test": name.partition(":")[0],
            "counted": subject(live),
            "reference_share": before.share,
            "live_share": after.share,
        }
        null = Exact.of(doublings(counts, others * m / n), chances)
        said = diagnose(before.share, after.share) + share_sentence(subject(live), before.share, after.share)
        score = float(doublings(found, marked * m / n))
        return TestResult(score, null, details=details, sentence=said)

    variation = Variation()
    if len(windows) >= 2:
        shares, rows = np.array([rate(window) for window in windows]).T
        expected = rest_of(shares, rows)[0].clip(0) * rows + 1
        variation = signed_variation(np.log2((shares * rows + 1) / expected), 1.44 / np.sqrt(expected), direction)
    return FittedTest(name, run, FOLD, variation, explained_by_events=name.startswith(("rate", "share")))


def share_sentence(subject: str, before: float, after: float) -> str:
    return f"{words.percent(after)} of {subject}, against {words.percent(before)} in the reference"


def permuted_counts(before: Rate, after: Rate) -> tuple[tuple[int, int], tuple[int, int], Floats, Floats, Floats]:
    """Each side's marked and total rows; then every likely split of the marked rows, live first, and its chance."""
    n, m = max(1, round(before.rows)), max(1, round(after.rows))
    marked, found = round(before.share * n), round(after.share * m)
    counts, chances = hypergeometric(marked + found, m, n)
    return (marked, n), (found, m), counts, marked + found - counts, chances
