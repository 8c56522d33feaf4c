"""Cross-fitting for the `witness` method: each sampled row is projected by a whitening that was fitted without it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any, NamedTuple, Self

import numpy as np

from driftmon.checks.joint.blocks import related_blocks
from driftmon.checks.joint.encoding import Encoder, fit_encoder, row_hashes
from driftmon.columns import Column, Floats, Ints, Rows
from driftmon.stats.whitening import ANCHORS, Whitening, fill_gaps, nearest_distances
from driftmon.summaries.cells import TOP_BIT


class Block(NamedTuple):
    """Some of a group's dimensions, with their whitening for each fold."""

    dimensions: slice
    whitenings: Sequence[Whitening]


@dataclass(frozen=True)
class CrossFit:
    """Two fits. A hash of each row puts it in one of two folds, and each fold is projected by the other's fit.

    So every reference row is scored, none by a fit that knows it or a copy of it, and equal rows on the two sides get
    equal projections.
    """

    encoder: Encoder
    blocks: Sequence[Block]
    anchors: Sequence[Floats]  # some reference rows for each fold, with their gaps filled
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
        points = encoder.encode(columns, order)
        members = related_blocks(points, encoder.widths)
        encoders = [Encoder([encoder.parts[index] for index in own]) for own in members]
        spans = encoder.dimensions_of("number", "indicator", "vector")

        def fitted(fold: int) -> tuple[list[Whitening], Floats]:
            rows: Floats = points[chosen[fold]] * encoder.used(fold)
            whitenings, anchors = [], []
            distinct = (np.cumsum(chosen[fold]) - 1)[first[chosen[fold][first]][:ANCHORS]]
            for indices, own in zip(members, encoders, strict=True):
                dimensions: Ints = np.r_[tuple(spans[at] for at in indices)]
                some = rows if len(members) == 1 else rows.take(dimensions, axis=1)
                whitenings.append(Whitening.fit(some, own.dimensions_of("number", "indicator"), own.deviations))
                anchors.append(fill_gaps(some[distinct], whitenings[-1].precision))
            return whitenings, np.hstack(anchors)

        whitenings, anchors = zip(*map_folds(fitted, (0, 1)), strict=True)
        ends = np.cumsum([0, *(sum(own.widths) for own in encoders)]).tolist()
        blocks = map(Block, starmap(slice, pairwise(ends)), zip(*whitenings, strict=True))
        return cls(Encoder([part for own in encoders for part in own.parts]), list(blocks), anchors, map_folds)

    def project(self, columns: Mapping[str, Column], units: Ints | None) -> "tuple[Ints, ProjectedRows]":
        """Whiten each row, and find its residuals, with the fit that was made without it.

        Rows are first sorted by a hash of their content, which decides their fold, so that their order in the file
        does not matter. Returns that sorting as row numbers, and the sorted rows' values.
        """
        keys = _keys(columns, units)
        order, middle = np.argsort(keys, kind="stable"), np.count_nonzero(keys < TOP_BIT)
        points = self.encoder.encode(columns, order)
        whitened, residuals, neighbour = np.empty_like(points), np.empty_like(points), np.empty(len(points), np.float32)

        def fill(fold: int) -> None:
            rows = slice(middle, None) if fold else slice(middle)
            points[rows] *= self.encoder.used(fold)
            gaps = np.isnan(points[rows])
            for block in self.blocks:
                at = rows, block.dimensions
                whitened[at], points[at], residuals[at] = block.whitenings[fold].project(points[at])
            residuals[rows][gaps] = np.nan
            neighbour[rows] = nearest_distances(points[rows], self.anchors[fold])

        self.map(fill, (0, 1))
        return order, ProjectedRows(self, points, whitened, residuals, neighbour)

    @cached_property
    def columns(self) -> list[slice]:
        """The dimensions of each part that has a residual."""
        return self.encoder.dimensions_of("number", "indicator")

    def by_column(self, residuals: Floats) -> Floats:
        """Return a row for each of `columns`. A number's residual has a sign, and that of labels has only a length."""
        found = np.ascontiguousarray(residuals.take([own.start for own in self.columns], axis=1).T)
        for row, own in zip(found, self.columns, strict=True):
            if own.stop - own.start > 1:
                np.sqrt(np.einsum("ij,ij->i", residuals[:, own], residuals[:, own]), out=row)
        return found

    @cached_property
    def _owners(self) -> list[str]:
        return [part.name for part in self.encoder.parts for _ in part.deviations]

    @cached_property
    def by_name(self) -> Ints:
        """The dimensions in the order of their columns' names, which is the same however the blocks fall."""
        return np.argsort(self._owners, kind="stable")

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
        links = np.concatenate([b.whitenings[0].links()[own[b.dimensions]].max(axis=0, initial=0) for b in self.blocks])
        links *= ~own
        return self.owner(int(links.argmax())) if links.any() else None


@dataclass(frozen=True, eq=False)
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

    def shuffled(self) -> Floats:
        """Return what each residual would be if its column alone were shuffled."""
        moved = np.roll(self.points, len(self.points) // 3, axis=0)
        moved -= self.points
        for own in self.fit.blocks:
            moved[:, own.dimensions] = moved[:, own.dimensions] @ own.whitenings[0].own_effect
        moved += self.residuals
        return moved


def _keys(columns: Mapping[str, Column], units: Ints | None) -> Ints:
    """Return a sort key for each row, whose top bit is its fold. The rows of one unit stay in one fold."""
    hashes = row_hashes(columns)
    return hashes if units is None else np.asarray((units & TOP_BIT) | (hashes >> np.uint64(1)))
