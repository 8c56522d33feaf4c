"""Probes of a share of rows, by Fisher's exact test."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from driftmon.columns import Floats
from driftmon.judge.learning import Variation, rest_of, signed_variation
from driftmon.judge.noise import Exact, dealt_counts
from driftmon.judge.observed import Observed
from driftmon.judge.verdict import Bounds, Probe, Reading

Live = TypeVar("Live")

MISSING = Bounds(0.05, 0.2, learnt_cap=0.15, ceiling=1.0)
FOLD = Bounds(math.log2(3), 3.0)  # in doublings: threefold warns, and eightfold is critical


class Rate(NamedTuple):
    share: float
    rows: float


def missing_probe(reference: Observed[Any], windows: Sequence[Observed[Any]]) -> Probe[Observed[Any]]:
    """The score is the change in the share of rows that are missing."""
    before = Rate(reference.missing, reference.all_rows)

    def read(live: Observed[Any]) -> Reading:
        change = abs(live.missing - before.share)
        (_, n), (_, m), counts, others, chances = _deal(before, Rate(live.missing, live.all_rows))
        details = {"reference_share": before.share, "live_share": live.missing}
        # Weighted shares fall between whole counts; one that is nearest to a likely count is itself likely.
        slack = 0.0 if live.all_rows == live.mass and before.rows == reference.mass else 0.5 / n + 0.5 / m
        return Reading(change, Exact.of(np.abs(counts / m - others / n) + slack, chances), change, details=details)

    variation = Variation()
    if len(windows) >= 2:
        shares, rows = np.array([(window.missing, window.all_rows) for window in windows]).T
        rest, variances = rest_of(shares, rows)
        variation = signed_variation(shares - rest, np.sqrt(before.share * (1 - before.share) * variances))
    return Probe("missing", read, MISSING, variation)


def fold_probe(
    name: str,
    rate: Callable[[Live], Rate],
    before: Rate,
    windows: Sequence[Live],
    *,
    subject: Callable[[Live], str],
    direction: int = 0,
) -> Probe[Live]:
    """The score is how many times a rate doubled or halved; with a direction of 1 or -1, only rises or only falls.

    One is added to the rows found and the rows expected, so that a single stray row is no infinite change.
    """

    def doublings(found: Any, expected: Any) -> Floats:
        change = np.log2((found + 1) / (expected + 1))
        return np.asarray(np.maximum(change * direction, 0) if direction else np.abs(change))

    def read(live: Live) -> Reading:
        after = rate(live)
        (marked, n), (found, m), counts, others, chances = _deal(before, after)
        details = {
            "test": name.partition(":")[0],
            "counted": subject(live),
            "reference_share": before.share,
            "live_share": after.share,
        }
        noise = Exact.of(doublings(counts, others * m / n), chances)
        return Reading(float(doublings(found, marked * m / n)), noise, details=details)

    variation = Variation()
    if len(windows) >= 2:
        shares, rows = np.array([rate(window) for window in windows]).T
        expected = rest_of(shares, rows)[0].clip(0) * rows + 1
        variation = signed_variation(np.log2((shares * rows + 1) / expected), 1.44 / np.sqrt(expected), direction)
    return Probe(name, read, FOLD, variation)


def _deal(before: Rate, after: Rate) -> tuple[tuple[int, int], tuple[int, int], Floats, Floats, Floats]:
    """Each side's marked and total rows; then every likely split of the marked rows, live first, and its chance."""
    n, m = max(1, round(before.rows)), max(1, round(after.rows))
    marked, found = round(before.share * n), round(after.share * m)
    counts, chances = dealt_counts(marked + found, m, n)
    return (marked, n), (found, m), counts, marked + found - counts, chances
