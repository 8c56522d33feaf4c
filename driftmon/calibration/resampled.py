"""The variation between windows of a test whose null distribution has to be found by permuting."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from driftmon.calibration.evidence import TestResult
from driftmon.calibration.variation import Variation
from driftmon.stats.nulls import Simulated

NEWEST_WINDOWS = 21  # each costs three solutions of a transport problem


def resampled_variation[Live](run: Callable[[Live, int], TestResult], windows: Sequence[Live]) -> Variation:
    """Run a test on the newest windows with two permutations each, which give a null mean, and together a variance."""
    if len(windows) < 2:
        return Variation()
    results = [run(window, 2) for window in windows[-NEWEST_WINDOWS:]]
    # Each was compared with a reference that includes it.
    scores = np.array([result.score for result in results]) * len(windows) / (len(windows) - 1)
    draws = np.array([cast("Simulated", result.null).draws for result in results])
    return Variation(scores, draws.mean(axis=1), np.full(len(scores), draws.var(axis=1, ddof=1).mean()))
