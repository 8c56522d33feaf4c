"""The `witness` joint method: each view of the rows is a probe, with its own noise and its own learnt threshold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple, Self

import numpy as np

from driftmon.columns import Floats
from driftmon.judge.learning import Variation, excess, rest_of, signed_variation
from driftmon.judge.lenses import Seen
from driftmon.judge.noise import SEED, LargestNormal, Simulated, SkewedMean
from driftmon.judge.numbers import DRAWS, number_noise, number_variation
from driftmon.judge.observed import Observed, harmonic
from driftmon.judge.verdict import DRIFT, Bounds, Probe, Reading
from driftmon.summaries.values import Values

BUDGET = {"residual": 0.45, "shift": 0.2, "spread": 0.2, "neighbour": 0.1, "pair": 0.05}
# A tail view is zero for most rows, so it scores far lower than a view of the bulk for the same change.
TAIL = Bounds(0.02, 0.1)
TAIL_SHARE = 0.025
# Differences inside these reaches are the size of rounding, and are not looked at.
RESIDUAL_REACH, TAIL_REACH, NEIGHBOUR_REACH = 0.5, 1.0, 0.2
# Where windows really differ, relations wander too, and further in a year than a short reference shows. A relation
# must then be as broken as a bad join in up to this share of the rows would leave it.
WANDERING_SHARE = 0.2
MOST_LEARNT_SHARE = 0.25  # and a bad join in a third of them alarms, however the reference varies
LONGEST_REACH = 3.0  # so that one far row is not worth many
SPREAD_REACH = 2.0  # in each dimension: real columns have heavy tails, which would only add noise
SIMULATED_AXES = 32


@dataclass(frozen=True)
class Reach:
    """How far a view's values lie beyond a starting point: upwards (1), downwards (-1) or either way (0)."""

    start: float
    side: int
    bounds: Bounds

    @classmethod
    def tail(cls, reference: Floats, side: int) -> Self:
        """A few rows that are far off count, and the bulk adds no noise."""
        return cls(max(TAIL_REACH, float(Values.of(side * reference).quantiles(1 - TAIL_SHARE))), side, TAIL)

    def beyond(self, values: Floats) -> Floats:
        return np.clip((self.side * values if self.side else np.abs(values)) - self.start, 0, LONGEST_REACH)


class _Reached(NamedTuple):
    rows: float
    moments: Floats  # the means of the reaches, their squares and their cubes
    exposure: float


def view_probes(reference: Seen, windows: Sequence[Seen]) -> list[Probe[Seen]]:
    """Each probe's name starts with its family."""
    shift = _shift(reference, windows)
    # A month can look steady through one view by luck. No view is taken to be much steadier than the rows' mean is.
    wander = shift.variation.usual
    families = {
        "shift": [shift],
        "spread": [replace(_spread(reference, windows), least_learnt=1.5 * wander)],
        "neighbour": list(_neighbours(reference, windows, wander)),
        "pair": list(_pairs(reference, windows, wander)),
        "residual": list(_residuals(reference, windows, min(WANDERING_SHARE, wander / 2))),
    }
    return [replace(probe, share=BUDGET[name] / len(probes)) for name, probes in families.items() for probe in probes]


def _radii(seen: Seen) -> Observed[Values]:
    near = seen.whitened.clip(-SPREAD_REACH, SPREAD_REACH)
    return Observed(Values.of(np.sqrt(np.einsum("ij,ij->i", near, near))), seen.rows)


def _spread(reference: Seen, windows: Sequence[Seen]) -> Probe[Seen]:
    """W1 of the distance from the centre."""
    before = _radii(reference)

    def read(live: Seen) -> Reading:
        after = _radii(live)
        distance = before.present.distance(after.present)
        return Reading(distance, number_noise(before, after), distance)

    return Probe("spread", read, DRIFT, number_variation(before.present, list(map(_radii, windows))))


def _neighbours(reference: Seen, windows: Sequence[Seen], wander: float) -> Iterator[Probe[Seen]]:
    """Rows that lie off a curved manifold, or in a new cluster, are far from every reference row."""
    for reach in (Reach(NEIGHBOUR_REACH, 0, DRIFT), Reach.tail(reference.neighbour, 1)):
        probe = _rise(f"neighbour:{reach.side}", lambda seen: (seen.neighbour, None), reach, reference, windows)
        yield replace(probe, least_learnt=wander * reach.bounds.warning / DRIFT.warning)


def _residuals(reference: Seen, windows: Sequence[Seen], broken_share: float) -> Iterator[Probe[Seen]]:
    """A broken relation leaves a column far from what the others imply: in the bulk, or in one tail."""
    for index, block in enumerate(reference.witness.encoder.blocks_of("number", "indicator")):
        view = partial(Seen.residual, index=index)
        if len(own := view(reference)[0]) < 2:
            continue
        sides = (1, -1) if block.stop - block.start == 1 else (1,)  # a length has no lower tail
        for reach in (Reach(RESIDUAL_REACH, 0, DRIFT), *(Reach.tail(own, side) for side in sides)):
            yield _rise(f"residual:{block.start}:{reach.side}", view, reach, reference, windows, broken_share)


def _rise(
    name: str,
    view: Callable[[Seen], tuple[Floats, Floats | None]],
    reach: Reach,
    reference: Seen,
    windows: Sequence[Seen],
    broken_share: float = 0.0,
) -> Probe[Seen]:
    """The rise in a view's mean reach, which is at most its W1. Rows that come closer than usual are no alarm.

    On a wild day every residual is large. So what is learnt is the mean as a share of its value had the column been
    shuffled, which `view` gives too: that share rises only when the relation weakens.
    """

    def measure(seen: Seen) -> _Reached | None:
        values, shuffled = view(seen)
        if len(values) < 2:
            return None
        reaches = reach.beyond(values).astype(np.float64)
        squares = reaches * reaches
        moments = np.array([reaches.sum(), squares.sum(), squares @ reaches]) / len(values)
        exposure = 1.0 if shuffled is None else least + float(reach.beyond(shuffled).sum()) / len(values)
        return _Reached(seen.rows * len(values) / len(seen.points), moments, exposure)

    least = reach.bounds.warning  # added to both parts of a share, so that none is a share of next to nothing
    before = measure(reference)
    assert before
    usual = (least + before.moments[0]) / before.exposure

    def read(live: Seen) -> Reading | None:
        if not (after := measure(live)):
            return None
        pooled = (before.rows * before.moments + after.rows * after.moments) / (before.rows + after.rows)
        noise = SkewedMean.of(pooled.tolist(), harmonic(before.rows, after.rows))
        rise, expected = max(0.0, after.moments[0] - before.moments[0]), usual * (after.exposure - before.exposure)
        return Reading(float(rise), noise, float(rise), expected=float(expected), exposure=after.exposure)

    variation = Variation()
    if len(past := [(own.rows, own.moments[0], own.exposure) for own in map(measure, windows) if own]) >= 2:
        rows, means, exposures = np.array(past).T
        deviations = np.sqrt(max(0, before.moments[1] - before.moments[0] ** 2) * rest_of(means, rows)[1])
        shares = (least + means) / exposures
        variation = signed_variation(shares - usual, deviations / np.maximum(exposures, before.exposure), 1)
    related = reach.side and usual < 0.5 and view(reference)[1] is not None
    bounds = replace(reach.bounds, learnt_cap=MOST_LEARNT_SHARE) if related else reach.bounds
    return Probe(name, read, bounds, variation, float(broken_share * max(0.0, 1 - usual)))


def _pairs(reference: Seen, windows: Sequence[Seen], wander: float) -> Iterator[Probe[Seen]]:
    """A relation that appears leaves every residual as it was, but moves the product of two columns."""
    axes = [block.start for block in reference.witness.encoder.blocks_of("number")]
    if len(axes) < 2:
        return

    def bounded(seen: Seen) -> Floats:
        values = seen.whitened[:, axes].clip(-1, 1)
        return np.asarray(values - values.mean(axis=0))

    def products(seen: Seen) -> Floats:
        values = bounded(seen)
        return np.triu(values.T @ values, 1) / np.float32(
            (len(values) - 1) * np.sqrt(2)
        )  # the root makes it 1-Lipschitz

    before, squares = products(reference), np.square(bounded(reference))
    deviation = max(0.25, float(np.sqrt(np.triu(squares.T @ squares, 1).max() / len(squares) / 2)))

    def read(live: Seen) -> Reading:
        gaps = np.abs(products(live) - before)
        noise = LargestNormal(
            deviation / np.sqrt(harmonic(reference.rows, live.rows)), len(axes) * (len(axes) - 1) // 2
        )
        pair = [axes[index] for index in np.unravel_index(gaps.argmax(), gaps.shape)]
        return Reading(float(gaps.max()), noise, float(gaps.max()), details={"axes": pair})

    variation = Variation()
    if len(readings := [read(window) for window in windows]) >= 2:
        beyond = excess(*np.array([(reading.score, reading.noise.floor(1 / 7)) for reading in readings]).T)
        variation = Variation(beyond, beyond)
    yield Probe("pair", read, DRIFT, variation, min(wander / 2, 0.2))


def _shift(reference: Seen, windows: Sequence[Seen]) -> Probe[Seen]:
    """The distance between the whitened means, which is the best linear view.

    Choosing the direction on the rows that it scores inflates its square by a known amount, which is taken off. What is
    left is a weighted sum of chi-squares, so no rows need be held out.
    """
    centred = reference.whitened - reference.mean.astype(np.float32)
    variances = np.linalg.eigvalsh((centred.T @ centred / len(centred)).astype(np.float64))[::-1]
    main, rest = variances[:SIMULATED_AXES], variances[SIMULATED_AXES:]
    normal = _normal_draws()
    chance = (normal[:, : len(main)] ** 2 - 1) @ main + normal[:, -1] * np.sqrt(2 * rest @ rest)
    furthest = float(reference.radius.max())

    def read(live: Seen) -> Reading:
        gap = live.mean - reference.mean
        # A small reference may lack the rare rows that the live side shows the law to have.
        pooled = np.average([reference.variance, live.variance], weights=[reference.rows, live.rows])
        wider = max(1.0, float(pooled) / reference.variance) if reference.variance > 1e-9 else 1.0
        square = gap @ gap - live.variance / live.rows - wider * reference.variance / reference.rows
        rows = harmonic(reference.rows, live.rows)
        distance = float(np.sqrt(max(float(square), 0)))
        noise = Simulated.of(wider * chance / rows, jump=2 * (furthest / rows) ** 2, power=2)
        return Reading(distance, noise, distance)

    def beyond_noise(gaps: Floats, spreads: Floats) -> Floats:
        lengths = np.sqrt(np.square(gaps).sum(axis=1))
        bias = np.mean([window.variance for window in windows]) * spreads
        unbiased = np.sqrt(np.maximum(lengths**2 - bias, 0))
        return excess(unbiased, np.sqrt(max(float(np.quantile(chance, 6 / 7)), 0) * spreads))

    variation = Variation()
    if len(windows) >= 2:
        means, rows = np.array([window.mean for window in windows]), np.array([window.rows for window in windows])
        others, spreads = rest_of(means, rows)
        steps = beyond_noise(np.diff(means, axis=0), 1 / rows[1:] + 1 / rows[:-1])
        variation = Variation(beyond_noise(means - others, spreads), steps / np.sqrt(2))
    return Probe("shift", read, DRIFT, variation)


@cache
def _normal_draws() -> Floats:
    return np.random.default_rng(SEED).standard_normal((DRAWS, SIMULATED_AXES + 1))
