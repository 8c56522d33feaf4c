"""Cross-fitting for the `witness` method: each sampled row is projected by a whitening that was fitted without it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from driftmon.checks.joint.encoding import Encoder, fit_encoder, row_hashes
from driftmon.columns import Column, Floats, Ints, Rows
from driftmon.stats.whitening import ANCHORS, Whitening
from driftmon.summaries.cells import TOP_BIT


@dataclass(frozen=True)
class CrossFit:
    """Two whitenings. A hash of each row puts it in one of two folds, and each fold is projected by the other's fit.

    So every reference row is scored, none by a fit that knows it or a copy of it, and equal rows on the two sides get
    equal projections.
    """

    encoder: Encoder
    whitenings: Sequence[Whitening]
    map: Callable[..., Sequence[Any]]  # maps a function over the folds, on threads

    @classmethod
    def fit(
        cls, columns: Mapping[str, Column], units: Ints | None, map_folds: Callable[..., Sequence[Any]]
    ) -> Self | None:
        """Fit on the reference's sampled rows. Returns None when no column has enough values."""
        keys = _keys(columns, units)
        order = np.argsort(keys, kind="stable")
        _, first, repeats = np.unique(keys[order], return_index=True, return_counts=True)
        # A much repeated row is part of the distribution, and no accident of the sample, so both fits may use it.
        common = np.repeat(repeats >= max(30, len(keys) / 100), repeats)
        second = keys[order] >= TOP_BIT
        chosen = [mask if mask.sum() > 1 else np.ones_like(mask) for mask in (second | common, ~second | common)]
        encoder = fit_encoder(columns, [order[mask] for mask in chosen])
        if not encoder.parts:
            return None
        points = encoder.encode(columns)

        def whitening(fold: int) -> Whitening:
            used, anchors = encoder.used(fold), order[first[chosen[fold][first]][:ANCHORS]]
            rows = points[order[chosen[fold]]] * used
            return Whitening.fit(
                rows, points[anchors] * used, encoder.blocks_of("number", "indicator"), encoder.deviations
            )

        return cls(encoder, map_folds(whitening, (0, 1)), map_folds)

    def project(self, columns: Mapping[str, Column], units: Ints | None) -> "tuple[Ints, ProjectedRows]":
        """Whiten each row, and find its residuals, with the fit that was made without it.

        Rows are first sorted by a hash of their content, which decides their fold, so that their order in the file
        does not matter. Returns that sorting as row numbers, and the sorted rows' values.
        """
        keys = _keys(columns, units)
        order = np.argsort(keys, kind="stable")
        points = self.encoder.encode(columns)[order]
        folds = np.split(points, [np.count_nonzero(keys < TOP_BIT)])
        projections = self.map(
            lambda fold: self.whitenings[fold].project(folds[fold] * self.encoder.used(fold)), (0, 1)
        )
        whitened, filled, residuals, neighbour = (np.concatenate(halves) for halves in zip(*projections, strict=True))
        residuals[np.isnan(points)] = np.nan
        return order, ProjectedRows(self, filled, whitened, residuals, neighbour)

    @cached_property
    def _owners(self) -> list[str]:
        return [part.name for part in self.encoder.parts for _ in part.deviations]

    def owner(self, axis: int) -> str:
        """Return the name of the column that a dimension comes from."""
        return self._owners[axis]

    def moved_most(self, reference: "ProjectedRows", live: "ProjectedRows") -> list[str]:
        """Rank columns by the change in their mean and spread, and in their whitened mean, which shows new labels."""
        means, spreads = (
            measure(live.points, axis=0) - measure(reference.points, axis=0) for measure in (np.mean, np.std)
        )
        gaps = np.hypot(means, spreads) + np.abs(live.mean - reference.mean) / 2
        return [self.owner(axis) for axis in np.argsort(-gaps, kind="stable")]

    def partner(self, name: str) -> str | None:
        """Return the column with the largest partial correlation with this one."""
        own = np.array([owner == name for owner in self._owners])
        links = self.whitenings[0].links()[own].max(axis=0, initial=0) * ~own
        return self.owner(int(links.argmax())) if links.any() else None


@dataclass(frozen=True)
class ProjectedRows:
    """Some sampled rows: standardised, whitened, as residuals, and by their distance from the nearest reference row."""

    fit: CrossFit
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
        """The variance of the whitened rows, summed over the dimensions."""
        squares = np.square(self.radius, dtype=np.float64).mean() - self.mean @ self.mean
        return float(squares * len(self.points) / (len(self.points) - 1))

    def residual(self, index: int) -> tuple[Floats, Floats]:
        """Return one column's residuals where it has values, and what they would be if it alone were shuffled."""
        return self._by_column[index]

    @cached_property
    def _by_column(self) -> list[tuple[Floats, Floats]]:
        swapped = np.roll(self.points, len(self.points) // 3, axis=0) - self.points
        both = self.residuals.T, self.residuals.T + self.fit.whitenings[0].own_effect.T @ swapped.T
        columns = []
        for block in self.fit.encoder.blocks_of("number", "indicator"):
            # A number's residual has a sign, and a block of labels has only a length.
            own, shuffled = (
                r[0].copy() if len(r) == 1 else np.sqrt(np.einsum("ij,ij->j", r, r))
                for r in (side[block] for side in both)
            )
            present = np.isfinite(own)
            columns.append((own, shuffled) if present.all() else (own[present], shuffled[present]))
        return columns


def _keys(columns: Mapping[str, Column], units: Ints | None) -> Ints:
    """Return a sort key for each row, whose top bit is its fold. The rows of one unit stay in one fold."""
    hashes = row_hashes(columns)
    return hashes if units is None else np.asarray((units & TOP_BIT) | (hashes >> np.uint64(1)))
