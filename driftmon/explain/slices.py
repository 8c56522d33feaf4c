"""The slice: one or two conditions on other columns that pick out the rows in which a column changed.

This is subgroup discovery by beam search. It runs on half of the rows, and what it finds must hold in the other half.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftmon.explain.changes import Change, Mask
from driftmon.explain.conditions import Condition, Found, LabelColumn, NumberColumn
from driftmon.summaries.anonymous import SHARED_ROWS

BEAM = 3  # the best single conditions, each of which is tried with a second
SHORTLIST = 12  # the columns that may give that second
LARGEST_SHARE = 0.9  # a change in more of the rows than this is everywhere
CONFIRMING_Z = 3.5  # chance passes this in one search of 4,000

Slice = Sequence[Condition]


@dataclass(frozen=True)
class Search:
    columns: Mapping[str, LabelColumn | NumberColumn]  # those that conditions may be on
    held_out: Mask

    def rows(self, conditions: Slice) -> Mask:
        rows = np.ones(len(self.held_out), bool)
        for condition in conditions:
            rows &= self.columns[condition.column].rows(condition)
        return rows

    def find(self, change: Change, among: Mask) -> tuple[Slice, Change] | None:
        """Return the slice of these rows in which the change lies, and the change as the slice shows it.

        `change` must have been marked without the held-out rows. Return None if no slice is confirmed.
        """
        seen, unseen = among & ~self.held_out, among & self.held_out
        search = self
        for _ in range(2):
            conditions, shortlist = search._best(change, seen)
            inside = self.rows(conditions)
            if not conditions or not change.differs(inside & seen, ~inside & seen, ratio=0.5, z=CONFIRMING_Z):
                return None
            change = change.column.change_in(inside & seen, ~inside & seen)
            search = replace(self, columns={name: self.columns[name] for name in shortlist})
        inside = self.rows(self.fitted(conditions, change, seen))
        if inside[among].mean() > LARGEST_SHARE or not change.lies_in(inside & unseen, ~inside & unseen, CONFIRMING_Z):
            return None
        change = change.column.change_in(inside & among, ~inside & among)
        conditions = self.fitted(conditions, change, among)
        # A range of a few rows could single out a person, as a rare label could.
        shared = (self.rows(conditions) & change.column.live).sum() >= SHARED_ROWS
        return (conditions, change) if conditions and shared else None

    def fitted(self, conditions: Slice, change: Change, among: Mask) -> Slice:
        """Choose each condition's labels or bounds again, exactly, and drop those that leave out changed rows."""
        names = [condition.column for condition in conditions]
        by_name = dict(zip(names, conditions, strict=True))
        for name in names * len(names):
            others = among & self.rows([own for own in by_name.values() if own.column != name])
            found = self.columns[name].best(change, np.flatnonzero(others), exact=True)
            if kept := found and self._needed(found.condition, change, others):
                by_name[name] = kept
            else:
                by_name.pop(name, None)
        return sorted(by_name.values(), key=lambda own: (not own.labels, own.column))

    def _needed(self, condition: Condition, change: Change, among: Mask) -> Condition | None:
        """Return as much of a condition as leaves out rows that clearly changed less."""

        def matters(wider: Slice) -> bool:
            inside = among & self.rows([condition])
            return change.differs(inside, among & self.rows(wider) & ~inside, ratio=0.5, z=3)

        if condition.low is not None and condition.high is not None:
            one_sided = (replace(condition, low=None), replace(condition, high=None))
            condition = next((own for own in one_sided if not matters([own])), condition)
        return condition if matters([]) else None

    def _best(self, change: Change, among: Mask) -> tuple[Slice, Sequence[str]]:
        """Return the strongest one or two conditions, and the columns that are worth another look."""
        singles = self._ranked(list(self.columns), change, among)[:SHORTLIST]
        if not singles or singles[0].strength <= change.strength(change.count(among)):
            return [], []
        shortlist = [own.condition.column for own in singles]
        best, strongest = [singles[0].condition], singles[0].strength
        for first in singles[:BEAM]:
            others = [name for name in shortlist if name != first.condition.column]
            for second in self._ranked(others, change, among & self.rows([first.condition]))[:1]:
                # Alone, the first may have been cut to make up for the lack of the second.
                again = self._ranked([first.condition.column], change, among & self.rows([second.condition]))
                if again and (strength := again[0].strength - second.cost - np.log(len(self.columns))) > strongest:
                    best, strongest = [again[0].condition, second.condition], strength
        return best, shortlist

    def _ranked(self, names: Sequence[str], change: Change, among: Mask) -> list[Found]:
        rows = np.flatnonzero(among)
        found = (self.columns[name].best(change, rows) for name in names)
        return sorted(filter(None, found), key=lambda own: -own.strength)
