"""The `witness` joint method: each view of the rows is a probe, with its own noise and its own learnt threshold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Self

import numpy as np

from driftmon.columns import Column, Floats, Ints, Rows
from driftmon.distances.witness import ANCHORS, Lens
from driftmon.judge.encoding import Encoder, fit_encoder, row_hashes
from driftmon.judge.learning import Variation, excess, rest_of, signed_variation
from driftmon.judge.noise import SEED, Simulated
from driftmon.judge.numbers import DRAWS, number_noise, number_variation
from driftmon.judge.observed import Observed, harmonic
from driftmon.judge.verdict import DRIFT, Bounds, Probe, Reading
from driftmon.summary.values import Values

# A tail view is zero for most rows, so it scores far lower than a view of the bulk for the same change.
TAIL = Bounds(0.02, 0.1)
TAIL_SHARE = 0.025
# Differences inside these reaches are the size of rounding, and are not looked at.
RESIDUAL_REACH, TAIL_REACH, NEIGHBOUR_REACH = 0.5, 1.0, 0.2
BUDGET = {"residual": 0.5, "shift": 0.2, "spread": 0.2, "neighbour": 0.1}
SIMULATED_AXES = 32
TOP_BIT = np.uint64(1 << 63)


@dataclass(frozen=True)
class Seen:
    """Some rows, through the lenses."""

    whitened: Floats
    views: Floats  # a column each: the spread, the neighbour, then every residual
    points: Floats
    rows: float = 0.0  # the independent rows that they are worth

    def take(self, members: Rows, rows: float) -> Self:
        return type(self)(self.whitened[members], self.views[members], self.points[members], rows)

    def observe(self, view: int, fold: Callable[[Floats], Floats] | None = None) -> Observed[Values] | None:
        values = Values.of(self.views[:, view] if fold is None else fold(self.views[:, view]))
        return Observed(values, self.rows * values.mass / len(self.views)) if values.mass > 1 else None

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(self.whitened.mean(axis=0, dtype=np.float64))

    @cached_property
    def variance(self) -> float:
        """Summed over the dimensions."""
        squares = np.square(self.views[:, 0], dtype=np.float64).mean() - self.mean @ self.mean
        return float(squares * len(self.views) / max(1, len(self.views) - 1))


@dataclass(frozen=True)
class Witness:
    """Two lenses. A row's content decides its fold, and each fold is seen through the lens fitted on the other.

    So every reference row is scored, none by a lens that was fitted on it or on a copy of it, and equal rows on the two
    sides get equal views.
    """

    encoder: Encoder
    lenses: Sequence[Lens]

    @classmethod
    def fit(
        cls, columns: Mapping[str, Column], units: Ints | None, spread: Callable[..., Sequence[Lens]]
    ) -> Self | None:
        """None when no column has enough values. `spread` maps a function over the folds, on threads."""
        keys = _keys(columns, units)
        order = np.argsort(keys, kind="stable")
        _, first, repeats = np.unique(keys[order], return_index=True, return_counts=True)
        # A row that is much repeated is part of the law, and not an accident of the sample: both lenses may know it.
        common = np.repeat(repeats >= max(30, len(keys) / 100), repeats)
        second_fold = keys[order] >= TOP_BIT
        chosen = [
            mask if mask.sum() > 1 else np.ones_like(mask) for mask in (second_fold | common, ~second_fold | common)
        ]
        encoder = fit_encoder(columns, [order[mask] for mask in chosen])
        if not encoder.parts:
            return None
        points = encoder.encode(columns)
        blocks = [block for block, part in zip(encoder.blocks, encoder.parts, strict=True) if part.predictable]

        def lens(fold: int) -> Lens:
            used, anchors = encoder.used(fold), order[first[chosen[fold][first]][:ANCHORS]]
            return Lens.fit(points[order[chosen[fold]]] * used, points[anchors] * used, blocks, encoder.deviations)

        return cls(encoder, spread(lens, (0, 1)))

    @property
    def owners(self) -> list[str]:
        """The column of each residual."""
        return [part.name for part in self.encoder.parts if part.predictable]

    def look(self, columns: Mapping[str, Column], units: Ints | None) -> tuple[Ints, Seen]:
        """The rows in an order set by their content, so that their order in the files changes no digit."""
        keys = _keys(columns, units)
        order = np.argsort(keys, kind="stable")
        points = self.encoder.encode(columns)[order]
        folds = np.split(points, [np.count_nonzero(keys < TOP_BIT)])
        sights = [lens.look(folds[fold] * self.encoder.used(fold)) for fold, lens in enumerate(self.lenses)]
        whitened = np.concatenate([sight.whitened for sight in sights])
        views = np.empty((len(keys), 2 + len(self.owners)), np.float32, order="F")
        views[:, 0] = np.sqrt(np.einsum("ij,ij->i", whitened, whitened))
        views[:, 1] = np.concatenate([sight.neighbour for sight in sights])
        views[:, 2:] = np.concatenate([sight.residuals for sight in sights])
        return order, Seen(whitened, views, points)

    def probes(self, reference: Seen, windows: Sequence[Seen]) -> list[Probe[Seen]]:
        """Each is named `family`, or `family:index:side` for a residual."""
        families: dict[str, list[Probe[Seen] | None]] = {
            "shift": [_shift(reference, windows)],
            "spread": [_bulk("spread", 0, 0.0, reference, windows)],
            "neighbour": [
                _outward("neighbour:all", 1, partial(np.maximum, NEIGHBOUR_REACH), DRIFT, reference, windows),
                _tail("neighbour:high", 1, 1, reference, windows),
            ],
            "residual": [],
        }
        for index in range(len(self.owners)):
            families["residual"] += [
                _bulk(f"residual:{index}:size", index + 2, RESIDUAL_REACH, reference, windows),
                _tail(f"residual:{index}:high", index + 2, 1, reference, windows),
                _tail(f"residual:{index}:low", index + 2, -1, reference, windows),
            ]
        usable = {family: [probe for probe in probes if probe] for family, probes in families.items()}
        return [replace(probe, share=BUDGET[name] / len(probes)) for name, probes in usable.items() for probe in probes]

    def moved_most(self, reference: Seen, live: Seen) -> list[str]:
        """Columns by the change in their own mean, which whitening would smear over their relatives."""
        gaps = np.abs(np.nan_to_num(live.points).mean(axis=0) - np.nan_to_num(reference.points).mean(axis=0))
        moves = [(-float(gaps[b].max()), p.name) for b, p in zip(self.encoder.blocks, self.encoder.parts, strict=True)]
        return [name for _, name in sorted(moves)]

    def partner(self, name: str) -> str | None:
        """The column that tells most about this one, given all the others."""
        owners = np.array([part.name for part in self.encoder.parts for _ in part.deviations])
        links = self.lenses[0].links()[owners == name].max(axis=0, initial=0) * (owners != name)
        return str(owners[links.argmax()]) if links.any() else None


def _keys(columns: Mapping[str, Column], units: Ints | None) -> Ints:
    """Sort keys whose top bit is the fold. A unit's rows stay in one fold."""
    hashes = row_hashes(columns)
    return hashes if units is None else np.asarray((units & TOP_BIT) | (hashes >> np.uint64(1)))


def _bulk(name: str, view: int, reach: float, reference: Seen, windows: Sequence[Seen]) -> Probe[Seen] | None:
    """W1 of a view's size."""

    def observe(seen: Seen) -> Observed[Values] | None:
        return seen.observe(view, lambda values: np.maximum(np.abs(values), reach))

    if not (before := observe(reference)):
        return None

    def read(live: Seen) -> Reading | None:
        if not (after := observe(live)):
            return None
        distance = before.present.distance(after.present)
        return Reading(distance, number_noise(before, after), distance)

    return Probe(name, read, DRIFT, number_variation(before.present, [w for w in map(observe, windows) if w]))


def _tail(name: str, view: int, sign: int, reference: Seen, windows: Sequence[Seen]) -> Probe[Seen] | None:
    """How far a view reaches into one of its tails: a few rows that are far off count, and the bulk adds no noise."""
    whole = reference.observe(view, lambda values: sign * values)
    if not whole or (sign < 0 and whole.present.sorted[-1] <= 0 and np.ptp(whole.present.sorted) > 0):
        return None  # a size has no lower tail
    start = max(TAIL_REACH, float(whole.present.quantiles(1 - TAIL_SHARE)))
    return _outward(name, view, lambda values: np.maximum(sign * values - start, 0), TAIL, reference, windows)


def _outward(
    name: str, view: int, fold: Callable[[Floats], Floats], bounds: Bounds, reference: Seen, windows: Sequence[Seen]
) -> Probe[Seen] | None:
    """The rise in a view's mean, which is at most its W1. Rows that come closer than usual are no alarm."""
    if not (before := reference.observe(view, fold)):
        return None
    usual = float(before.present.sorted.mean())

    def read(live: Seen) -> Reading | None:
        if not (after := live.observe(view, fold)):
            return None
        rise = max(0.0, float(after.present.sorted.mean()) - usual)
        return Reading(rise, number_noise(before, after), rise)

    variation = Variation()
    if len(past := [seen for window in windows if (seen := window.observe(view, fold))]) >= 2:
        means, rows = np.array([(seen.present.sorted.mean(), seen.rows) for seen in past]).T
        rest, variances = rest_of(means, rows)
        variation = signed_variation(means - rest, before.present.sorted.std() * np.sqrt(variances), 1)
    return Probe(name, read, bounds, variation)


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
    furthest = float(reference.views[:, 0].max())

    def read(live: Seen) -> Reading:
        gap = live.mean - reference.mean
        square = gap @ gap - live.variance / live.rows - reference.variance / reference.rows
        rows = harmonic(reference.rows, live.rows)
        distance = float(np.sqrt(max(float(square), 0)))
        return Reading(distance, Simulated.of(chance / rows, jump=2 * (furthest / rows) ** 2, power=2), distance)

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
