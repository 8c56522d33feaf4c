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
from driftmon.stats.whitening import ANCHORS, CLIP, Gaps, Whitening, nearest_distances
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
    ) -> ProjectedRows | None:
        """Fit on the reference's sampled rows, and project them. Returns None when no column has enough values."""
        order, keys = _sorted_keys(columns, units)
        _, first, repeats = np.unique(keys, return_index=True, return_counts=True)
        # A much repeated row is part of the distribution, and no accident of the sample, so both fits may use it.
        common = np.repeat(repeats >= max(30, len(keys) / 100), repeats)
        second = keys >= TOP_BIT
        chosen = [mask if mask.sum() > 1 else np.ones_like(mask) for mask in (second | common, ~second | common)]
        encoder = fit_encoder(columns, [order[mask] for mask in chosen])
        if not encoder.parts:
            return None
        points = encoder.encode(columns, order)
        members = related_blocks(points, encoder.widths)
        encoders = [Encoder([encoder.parts[index] for index in own]) for own in members]
        if len(members) > 1:
            spans = encoder.dimensions_of("number", "indicator", "vector")
            points = points.T[
                [at for own in members for index in own for at in range(spans[index].start, spans[index].stop)]
            ].T
            encoder = Encoder([part for own in encoders for part in own.parts])
        places = list(starmap(slice, pairwise(np.cumsum([0, *(sum(own.widths) for own in encoders)]).tolist())))

        def fitted(fold: int) -> tuple[list[Whitening], Floats]:
            rows = points.T.compress(chosen[fold], axis=1).T
            rows[:, encoder.unused(fold)] = 0
            whitenings = [
                Whitening.fit(rows[:, place], own.dimensions_of("number", "indicator"), own.deviations)
                for place, own in zip(places, encoders, strict=True)
            ]
            return whitenings, rows[(np.cumsum(chosen[fold]) - 1)[first[chosen[fold][first]][:ANCHORS]]]

        whitenings, anchors = zip(*map_folds(fitted, (0, 1)), strict=True)
        fit = cls(encoder, list(map(Block, places, zip(*whitenings, strict=True), strict=True)), anchors, map_folds)
        return fit._projected(points, order, keys)

    def project(self, columns: Mapping[str, Column], units: Ints | None) -> ProjectedRows:
        """Whiten each row, and find its residuals, with the fit that was made without it.

        Rows are first sorted by a hash of their content, which decides their fold, so that their order in the file
        does not matter.
        """
        order, keys = _sorted_keys(columns, units)
        return self._projected(self.encoder.encode(columns, order), order, keys)

    def _projected(self, points: Floats, order: Ints, keys: Ints) -> ProjectedRows:
        middle, (n, d) = np.count_nonzero(keys < TOP_BIT), points.shape
        whitened, bounded = np.empty((n, d), np.float32), np.empty((n, len(self.numbers)), np.float32)
        own_effect, other_effects = np.zeros((2, d if self.columns else 0, n), np.float32)
        residuals = np.empty((len(self.columns), n), np.float32)
        radius, clipped_radius, neighbour = np.empty((3, n), np.float32)

        def fill(rows: slice) -> None:
            fold, some = int(rows.start >= middle), points[rows]
            gaps = np.isnan(some.T[self._starts])
            some[:, self.encoder.unused(fold)] = 0
            for place, whitenings in self.blocks:
                fit, block = whitenings[fold], some[:, place]
                Gaps.take_from(block).fill(block, fit.precision)
                np.matmul(block, fit.whitener, out=whitened[rows, place])
                if fit.columns:
                    np.matmul(fit.to_residuals.T, block.T, out=other_effects[place, rows])
                    whitenings[0].own_effects(block.T, out=own_effect[place, rows])
            residuals[:, rows] = np.where(gaps, np.nan, self.by_column(other_effects[:, rows]))
            other_effects[:, rows] -= own_effect[:, rows]
            radius[rows], clipped_radius[rows] = _lengths(whitened[rows]), _lengths(whitened[rows].clip(-CLIP, CLIP))
            whitened[rows].take(self.numbers, axis=1).clip(-1, 1, out=bounded[rows])
            neighbour[rows] = nearest_distances(some, self.anchors[fold])

        self.map(fill, [slice(0, middle), slice(middle, n)])
        found = Projection(
            order, points, whitened, bounded, own_effect, other_effects, residuals, radius, clipped_radius, neighbour
        )
        return ProjectedRows(self, found, slice(None))

    @cached_property
    def numbers(self) -> Ints:
        """The dimensions that hold a number each."""
        return np.array([own.start for own in self.encoder.dimensions_of("number")], np.intp)

    @cached_property
    def _starts(self) -> Ints:
        return np.array([own.start for own in self.columns], np.intp)

    @cached_property
    def columns(self) -> list[slice]:
        """The dimensions of each part that has a residual."""
        return self.encoder.dimensions_of("number", "indicator")

    def by_column(self, residuals: Floats) -> Floats:
        """Return a row for each of `columns`. A number's residual has a sign, and that of labels has only a length."""
        found: Floats = residuals[self._starts]
        for row, own in zip(found, self.columns, strict=True):
            if own.stop - own.start > 1:
                row[:] = _lengths(residuals[own].T)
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

    def moved_most(self, reference: ProjectedRows, live: ProjectedRows) -> list[str]:
        """Rank columns by the change in their mean and spread, and in their whitened mean, which shows new labels."""
        before, after = reference.points, live.points
        means, spreads = (measure(after, axis=0) - measure(before, axis=0) for measure in (np.mean, np.std))
        gaps = np.hypot(means, spreads) + np.abs(live.mean - reference.mean) / 2
        return [self.owner(axis) for axis in np.argsort(-gaps, kind="stable")]

    def partner(self, name: str) -> str | None:
        """Return the column with the largest partial correlation with this one."""
        own = np.array([owner == name for owner in self._owners])
        links = np.concatenate([b.whitenings[0].links()[own[b.dimensions]].max(axis=0, initial=0) for b in self.blocks])
        links *= ~own
        return self.owner(int(links.argmax())) if links.any() else None


class Projection(NamedTuple):
    """What the views look at, for n rows of d dimensions."""

    order: Ints  # the place of each among the sampled rows
    points: Floats  # (n, d): standardised, with their gaps filled
    whitened: Floats  # (n, d)
    bounded: Floats  # (n, numbers): the whitened numbers, clipped to [-1, 1]
    own_effect: Floats  # (d, n): the part of each residual that comes from its own column
    other_effects: Floats  # (d, n): and the rest of it
    residuals: Floats  # (columns, n): how far each lies from what the others imply, or NaN where it is missing
    radius: Floats  # the length of each whitened row
    clipped_radius: Floats
    neighbour: Floats  # the distance from the nearest reference row


@dataclass(frozen=True, eq=False)
class ProjectedRows:
    """Some of a side's sampled rows. The large arrays are copied only for as long as a view needs them."""

    fit: CrossFit
    side: Projection
    members: Rows
    rows: float = 0.0  # the independent rows that they are worth

    def take(self, members: Rows, rows: float) -> Self:
        """Choose among all of the side's rows."""
        return replace(self, members=members, rows=rows)

    @property
    def positions(self) -> Ints:
        """Where these rows lie among the side's."""
        return np.arange(len(self.side.points))[self.members] if isinstance(self.members, slice) else self.members

    @property
    def points(self) -> Floats:
        return self.side.points[self.members]

    @property
    def whitened(self) -> Floats:
        return self.side.whitened[self.members]

    @property
    def bounded(self) -> Floats:
        return self.side.bounded[self.members]

    @property
    def residuals(self) -> Floats:
        return _columns_of(self.side.residuals, self.members)

    @property
    def radius(self) -> Floats:
        return self.side.radius[self.members]

    @property
    def clipped_radius(self) -> Floats:
        return self.side.clipped_radius[self.members]

    @property
    def neighbour(self) -> Floats:
        return self.side.neighbour[self.members]

    @cached_property
    def mean(self) -> Floats:
        whitened = self.whitened
        return np.asarray((np.ones(len(whitened), np.float32) @ whitened).astype(np.float64) / len(whitened))

    @cached_property
    def variance(self) -> float:
        """The variance of the whitened rows, summed over the dimensions."""
        squares = np.square(self.radius, dtype=np.float64)
        return float((squares.mean() - self.mean @ self.mean) * len(squares) / (len(squares) - 1))

    def shuffled(self, sizes: Ints) -> Floats:
        """Return what each of `residuals` would be if its column alone were shuffled within groups of these sizes."""
        firsts, lengths = np.repeat(np.cumsum(sizes) - sizes, sizes), np.repeat(sizes, sizes)
        partners = firsts + (np.arange(len(firsts)) - firsts - lengths // 3) % lengths
        moved = self.side.own_effect.take(self.positions[partners], axis=1)
        moved += _columns_of(self.side.other_effects, self.members)
        return self.fit.by_column(moved)


def _columns_of(table: Floats, members: Rows) -> Floats:
    return table[:, members] if isinstance(members, slice) else table.take(members, axis=1)  # which keeps rows whole


def _lengths(rows: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows)))


def _sorted_keys(columns: Mapping[str, Column], units: Ints | None) -> tuple[Ints, Ints]:
    """Return the rows in the order of a key, and those keys. The top bit is the fold, which one unit's rows share."""
    hashes = row_hashes(columns)
    keys = hashes if units is None else np.asarray((units & TOP_BIT) | (hashes >> np.uint64(1)))
    order = np.argsort(keys, kind="stable")
    return order, keys[order]
