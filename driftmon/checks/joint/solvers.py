"""The joint methods that solve a transport problem between seeded samples, with a permutation null."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from driftmon.calibration.evidence import DRIFT, FittedTest, TestResult
from driftmon.calibration.resampled import resampled_variation
from driftmon.columns import Floats, Ints
from driftmon.config import JointGroup
from driftmon.stats.nulls import SEED, Simulated

DRAWS = 40
SAMPLES = {"sliced": 2000, "exact": 400, "sinkhorn": 300, "unbalanced": 300}


@dataclass(frozen=True)
class Cloud:
    points: Floats
    units: Ints  # points with one value are permuted together


def cloud_tests(
    group: JointGroup, map_draws: Callable[..., Sequence[float]], reference: Cloud, windows: Sequence[Cloud]
) -> list[FittedTest[Cloud]]:
    from driftmon.stats.solvers import cloud_distance

    options = group.model_dump(include={"method", "p", "metric", "regularisation", "reach", "device"})

    def run(live: Cloud, draws: int = DRAWS) -> TestResult:
        size = min(group.sample or SAMPLES[group.method], len(reference.points), len(live.points))
        chosen = [np.random.default_rng(SEED).permutation(len(side.points))[:size] for side in (reference, live)]
        points = np.concatenate([reference.points[chosen[0]], live.points[chosen[1]]], dtype=np.float64)
        units = [
            np.unique(side.units[rows], return_inverse=True)[1]
            for side, rows in zip((reference, live), chosen, strict=True)
        ]
        members = np.concatenate([units[0], units[1] + size])
        random = np.random.default_rng(SEED)
        permutations = [np.argsort(random.random(2 * size)[members], kind="stable") for _ in range(draws)]
        found, *chance = map_draws(
            lambda order: cloud_distance(points[order[:size]], points[order[size:]], seed=SEED, **options),
            [np.arange(2 * size), *permutations],
        )
        null = Simulated.of(np.array(chance))
        return TestResult(found, null, found, details={"reference_sample": size, "live_sample": size})

    return [FittedTest(group.method, run, DRIFT, resampled_variation(run, windows))]
