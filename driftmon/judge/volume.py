"""The `volume` check: a window's rows against the reference's usual window, and each segment's share of them."""

import math
from collections.abc import Sequence

import numpy as np

from driftmon.columns import Floats
from driftmon.judge.learning import Variation, signed_variation
from driftmon.judge.noise import SEED, Simulated
from driftmon.judge.verdict import Bounds, Probe, Reading
from driftmon.summaries.cells import Size

VOLUME = Bounds(math.log2(1.6), 2.0, learnt_cap=1.5)  # in doublings
DRAWS = 2000


def volume_probes(windows: Sequence[Size]) -> list[Probe[Size]]:
    """One for each direction, so that quiet weekends don't hide a delivery that came twice."""
    masses = np.array([window.mass for window in windows])
    usual = float(np.median(masses))
    events = float(np.median([window.effective_rows() for window in windows]))
    # Independent rows arrive as a Poisson count, and the median of a few windows is itself uncertain.
    random = np.random.default_rng(SEED)
    known = max(1.0, len(windows) / 1.6)
    chance = np.log2((random.poisson(events, DRAWS) + 0.5) / (random.poisson(events * known, DRAWS) / known + 0.5))

    def probe(name: str, direction: int) -> Probe[Size]:
        noise = Simulated.of(np.maximum(chance * direction, 0), step=1.44 / events)

        def read(live: Size) -> Reading:
            details = {"usual_rows": usual, "live_rows": live.mass}
            return Reading(max(0.0, direction * math.log2(live.mass / usual)), noise, details=details)

        return Probe(name, read, VOLUME, _variation(masses, events, direction))

    return [probe("fewer", -1), probe("more", 1)]


def _variation(masses: Floats, events: float, direction: int) -> Variation:
    if len(masses) < 2:
        return Variation()
    ordered = np.sort(masses)
    # The median of the others is one of three values, by the side of the middle on which a window lies.
    middle = len(masses) // 2
    medians = np.array([np.median(np.delete(ordered, place)) for place in (0, middle, -1)])
    rest = medians[np.sign(masses - ordered[middle]).astype(int) + 1]
    return signed_variation(np.log2(masses / rest), np.full(len(masses), 1.44 / math.sqrt(events)), direction)
