"""A categorical column as the mass of each label."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np

from driftmon.columns import Floats, Labels


@dataclass(frozen=True)
class Counts:
    by_label: Mapping[str, float]  # positive masses, in no particular order; may be empty

    @classmethod
    def of(cls, column: Labels, weights: Floats | None = None) -> Self:
        masses = np.bincount(column.codes + np.intp(1), weights)[1:]  # slot 0 takes the missing rows
        used = np.flatnonzero(masses)
        return cls(dict(zip(map(column.names.__getitem__, used.tolist()), masses[used].tolist(), strict=True)))

    @cached_property
    def masses(self) -> Floats:
        return np.fromiter(self.by_label.values(), np.float64, len(self.by_label))

    @cached_property
    def mass(self) -> float:
        return float(self.masses.sum())

    def masses_of(self, labels: Sequence[str]) -> Floats:
        return np.fromiter(map(self.by_label.get, labels, repeat(0.0)), np.float64, len(labels))

    def scaled(self, factor: float) -> Self:
        return type(self)({label: mass * factor for label, mass in self.by_label.items()})

    def align(self, other: Counts) -> tuple[list[str], Floats, Floats]:
        """Return every label that either side has, and the mass of each on this side and on the other."""
        labels = [*self.by_label, *(label for label in other.by_label if label not in self.by_label)]
        return labels, np.pad(self.masses, (0, len(labels) - len(self.masses))), other.masses_of(labels)


def merge_counts(parts: Sequence[Counts]) -> Counts:
    total: Counter[str] = Counter()
    for part in parts:
        total.update(part.by_label)
    return Counts(total)
