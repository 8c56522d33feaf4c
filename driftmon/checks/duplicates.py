"""The `duplicates` check: rows that came more than once, and a window that is a copy of an earlier one."""

import math
from collections.abc import Iterator

import numpy as np

from driftmon.calibration.constants import SOUND_WINDOWS, SPOILT
from driftmon.calibration.evidence import Evidence, Outcome
from driftmon.checks.common import least_rows
from driftmon.checks.protocol import EvaluateTable, LiveTable, ReferenceTable, TableCheck
from driftmon.checks.recent import Recent, Statistics
from driftmon.checks.series import Test, Windows, figure, share_test
from driftmon.columns import Ints
from driftmon.result import Check
from driftmon.summaries.hashing import RowSketch

SLOTS = 64  # of a fingerprint, which gives the overlap of two windows to within about 10%
COPIED = (0.25, 0.5)  # the least overlaps that alarm. Two windows that share half their rows overlap by a third.


def fit(reference: ReferenceTable) -> EvaluateTable:
    def evaluate(live: LiveTable) -> Iterator[Evidence]:
        if live.sketches and live.rows >= least_rows(reference.settings.min_rows):
            # Counting distinct rows makes one large group, such as a coach party's bookings, a single event.
            counts = live.sketches.timed.counts
            found = {"rows": live.rows, "distinct": len(counts), "repeated": figure(float(np.mean(counts > 1)))}
            found["by_chance"] = _by_chance(counts)
            yield Evidence(
                Check("duplicates", None), statistics={**found, "fingerprint": fingerprint(live.sketches.untimed)}
            )

    return evaluate


def _by_chance(counts: Ints) -> bool:
    """Say whether rows that come twice are no more than those that come once and three times imply.

    Rows that coincide by chance have counts from a mixture of Poisson laws, where f2² ≤ 1.5 f1 f3 (Cauchy and Schwarz).
    """
    once, twice, thrice = (np.count_nonzero(counts == times) for times in (1, 2, 3))
    return bool(twice and twice - 3 * math.sqrt(twice) <= math.sqrt(1.5 * once * thrice))


def fingerprint(sketch: RowSketch) -> str:
    """Return a b-bit MinHash of a window's rows: one byte from the smallest hash in each slot, or 0 for an empty slot.

    A byte identifies no row. Each includes its row's count, so that windows with the same few kinds of row differ.
    """
    slots, first = np.unique(sketch.hashes % np.uint64(SLOTS), return_index=True)
    found = np.zeros(SLOTS, np.uint8)
    found[slots] = 1 + (sketch.hashes[first] // np.uint64(SLOTS) + sketch.counts[first].astype(np.uint64)) % np.uint64(
        255
    )
    return found.tobytes().hex()


def judge(statistics: Statistics, recent: Recent) -> list[Outcome] | str:
    windows = Windows(statistics, recent)
    return windows.judge([_repeats(windows), *_copies(windows)] if recent.windows else [])


CHECK = TableCheck(0.1, fit, judge=judge, memory=SOUND_WINDOWS)


def _repeats(windows: Windows) -> Test:
    shares, rows = windows["repeated"].copy(), windows["rows"]
    # Rows also coincide by chance, and in a window larger than any before, the pairs that can do so grow as a square.
    shares[:-1] = 1 - (1 - shares[:-1]) ** max(1.0, rows[-1] / rows[:-1].max()) ** 2
    against = ", against {} usually"
    # Until windows show how such coincidences vary, more of them may mean no more than coarser values.
    if not windows.learnt and windows.live["by_chance"] and windows["by_chance"][:-1].all():
        shares[:-1], against = np.maximum(shares[:-1], shares[-1]), ", as happens by chance"
    what = "distinct rows came more than once"
    return share_test("repeated", shares, windows["distinct"] - 0.5, SPOILT, what, against, early="warn")


def _copies(windows: Windows) -> Iterator[Test]:
    """Compare the window's largest overlap with an earlier one to the overlaps of those among themselves."""
    starts = [own.start for own in windows.recent.windows]
    if not (windows.recent.start and any(starts)):
        return
    joined = bytes.fromhex("".join(own["fingerprint"] for own in windows.statistics))
    prints = np.frombuffer(joined, np.uint8).reshape(-1, 1, SLOTS)
    others = prints.reshape(1, -1, SLOTS)
    overlaps = np.tril(((prints == others) & (prints > 0)).sum(2) / ((prints | others) > 0).sum(2), -1)
    overlaps[:, [index for index, start in enumerate(starts) if not start]] = 0  # a pooled reference is no window
    largest = overlaps.max(1)
    largest[0] = np.nan
    original = starts[int(overlaps[-1].argmax())]
    when = f"the window of {original:%Y-%m-%d %H:%M}" if original else "another"
    yield share_test(
        "copy", largest, (prints[:, 0] > 0).sum(1, float), COPIED, f"rows are copies from {when}", against=""
    )
