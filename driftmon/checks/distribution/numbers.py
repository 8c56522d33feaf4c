"""The distribution of a numeric column: W1 in units of the reference's robust standard deviation."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from driftmon.calibration.evidence import DRIFT, FittedTest, TestResult
from driftmon.calibration.permutation import knots_of, wasserstein_null
from driftmon.calibration.variation import Variation, share_variation
from driftmon.summaries.observed import Observed
from driftmon.summaries.scale import RobustScale
from driftmon.summaries.values import Values


def number_test(reference: Observed[Values], windows: Sequence[Observed[Values]]) -> FittedTest[Observed[Values]]:
    scale = RobustScale.of(reference.present, reference.rows)
    clipped = reference.present.clip(scale.low, scale.high)

    def run(live: Observed[Values]) -> TestResult:
        fenced = Observed(live.present.clip(scale.low, scale.high), live.rows)
        inside = clipped.distance(fenced.present)
        distance = inside  # W1 is the area between the CDFs, so the parts beyond the fences simply add
        if clipped is not reference.present or fenced.present is not live.present:
            tails = zip(
                reference.present.tails(scale.low, scale.high), live.present.tails(scale.low, scale.high), strict=True
            )
            distance += sum(before.distance(after) for before, after in tails)
        null = wasserstein_null(Observed(clipped, reference.rows), fenced, scale.scale)
        return TestResult(inside / scale.scale, null, distance if math.isfinite(distance) else None, scale.scale)

    return FittedTest(
        "distribution", run, replace(DRIFT, ceiling=scale.ceiling), number_variation(clipped, windows, scale.scale)
    )


def number_variation(reference: Values, windows: Sequence[Observed[Values]], scale: float = 1.0) -> Variation:
    knots = knots_of(reference)
    middles = knots[:-1] / 2 + knots[1:] / 2
    shares = np.array([window.present.cdf(middles) for window in windows])
    return share_variation(shares, np.array([w.rows for w in windows]), np.diff(knots) / scale, cumulative=True)
