"""Sampled rows as the `witness` method sees them, through lenses that were never fitted on them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from driftmon.columns import Column, Floats, Ints, Rows
from driftmon.judge.encoding import Encoder, fit_encoder, row_hashes
from driftmon.stats.witness import ANCHORS, Lens

TOP_BIT = np.uint64(1 << 63)


@dataclass(frozen=True)
class Witness:
    """Two lenses. A row's content decides its fold, and each fold is seen through the lens fitted on the other.

    So every reference row is scored, none by a lens that was fitted on it or on a copy of it, and equal rows on the two
    sides get equal views.
    """

    encoder: Encoder
    lenses: Sequence[Lens]
    spread: Callable[..., Sequence[Any]]  # maps a function over the folds, on threads

    @classmethod
    def fit(
        cls, columns: Mapping[str, Column], units: Ints | None, spread: Callable[..., Sequence[Any]]
    ) -> Self | None:
        """None when no column has enough values."""
        keys = _keys(columns, units)
        order = np.argsort(keys, kind="stable")
        _, first, repeats = np.unique(keys[order], return_index=True, return_counts=True)
        # A row that is much repeated is part of the law, and not an accident of the sample: both lenses may know it.
        common = np.repeat(repeats >= max(30, len(keys) / 100), repeats)
        second = keys[order] >= TOP_BIT
        chosen = [mask if mask.sum() > 1 else np.ones_like(mask) for mask in (second | common, ~second | common)]
        encoder = fit_encoder(columns, [order[mask] for mask in chosen])
        if not encoder.parts:
            return None
        points = encoder.encode(columns)

        def lens(fold: int) -> Lens:
            used, anchors = encoder.used(fold), order[first[chosen[fold][first]][:ANCHORS]]
            rows = points[order[chosen[fold]]] * used
            return Lens.fit(rows, points[anchors] * used, encoder.blocks_of("number", "indicator"), encoder.deviations)

        return cls(encoder, spread(lens, (0, 1)), spread)

    def look(self, columns: Mapping[str, Column], units: Ints | None) -> "tuple[Ints, Seen]":
        """The rows in an order set by their content, so that their order in the files changes no digit."""
        keys = _keys(columns, units)
        order = np.argsort(keys, kind="stable")
        points = self.encoder.encode(columns)[order]
        folds = np.split(points, [np.count_nonzero(keys < TOP_BIT)])
        sights = self.spread(lambda fold: self.lenses[fold].look(folds[fold] * self.encoder.used(fold)), (0, 1))
        whitened, filled, residuals, neighbour = (np.concatenate(halves) for halves in zip(*sights, strict=True))
        residuals[np.isnan(points)] = np.nan
        return order, Seen(self, filled, whitened, residuals, neighbour)

    @cached_property
    def _owners(self) -> list[str]:
        return [part.name for part in self.encoder.parts for _ in part.deviations]

    def owner(self, axis: int) -> str:
        """The column that a dimension comes from."""
        return self._owners[axis]

    def moved_most(self, reference: "Seen", live: "Seen") -> list[str]:
        """Columns by the change in their own mean and spread, and in their whitened mean, which sees a new label."""
        means, spreads = (
            measure(live.points, axis=0) - measure(reference.points, axis=0) for measure in (np.mean, np.std)
        )
        gaps = np.hypot(means, spreads) + np.abs(live.mean - reference.mean) / 2
        return [self.owner(axis) for axis in np.argsort(-gaps, kind="stable")]

    def partner(self, name: str) -> str | None:
        """The column that tells most about this one, given all the others."""
        own = np.array([owner == name for owner in self._owners])
        links = self.lenses[0].links()[own].max(axis=0, initial=0) * ~own
        return self.owner(int(links.argmax())) if links.any() else None


@dataclass(frozen=True)
class Seen:
    """Some rows, through the lenses."""

    witness: Witness
    points: Floats
    whitened: Floats
    residuals: Floats  # NaN where the value itself is missing
    neighbour: Floats
    rows: float = 0.0  # the independent rows that they are worth

    def take(self, members: Rows, rows: float) -> Self:
        own = {name: getattr(self, name)[members] for name in ("points", "whitened", "residuals", "neighbour")}
        return replace(self, **own, rows=rows)

    @cached_property
    def radius(self) -> Floats:
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", self.whitened, self.whitened)))

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(self.whitened.mean(axis=0, dtype=np.float64))

    @cached_property
    def variance(self) -> float:
        """Summed over the dimensions."""
        squares = np.square(self.radius, dtype=np.float64).mean() - self.mean @ self.mean
        return float(squares * len(self.points) / (len(self.points) - 1))

    def residual(self, index: int) -> tuple[Floats, Floats]:
        """One column's residuals where it has values, and what they would be had it alone been shuffled."""
        return self._by_column[index]

    @cached_property
    def _by_column(self) -> list[tuple[Floats, Floats]]:
        swapped = np.roll(self.points, len(self.points) // 3, axis=0) - self.points
        both = self.residuals.T, self.residuals.T + self.witness.lenses[0].own_effect.T @ swapped.T
        columns = []
        for block in self.witness.encoder.blocks_of("number", "indicator"):
            # A number's residual has a sign, and a block of labels has only a length.
            own, shuffled = (
                r[0].copy() if len(r) == 1 else np.sqrt(np.einsum("ij,ij->j", r, r))
                for r in (side[block] for side in both)
            )
            present = np.isfinite(own)
            columns.append((own, shuffled) if present.all() else (own[present], shuffled[present]))
        return columns


def _keys(columns: Mapping[str, Column], units: Ints | None) -> Ints:
    """Sort keys whose top bit is the fold. A unit's rows stay in one fold."""
    hashes = row_hashes(columns)
    return hashes if units is None else np.asarray((units & TOP_BIT) | (hashes >> np.uint64(1)))
