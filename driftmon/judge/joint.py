"""The joint check of one group of columns, by any method, with its drivers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from driftmon.columns import Column, Ints, Rows, Vectors
from driftmon.config import JointGroup
from driftmon.judge.calibration import Budget, Scene, calibrate, too_alike, too_few
from driftmon.judge.clouds import Cloud, cloud_probes
from driftmon.judge.lenses import Seen, Witness
from driftmon.judge.verdict import examine, judge
from driftmon.judge.views import view_probes
from driftmon.result import Check
from driftmon.summaries.cells import Cell, Tags, pool
from driftmon.summaries.profile import Profile, present

DRIVERS = 10
MAX_DIMENSIONS = 4096


@dataclass(frozen=True)
class Finding:
    """A joint check, and what is needed to explain it."""

    check: Check
    view: str | None = None  # the witness view that saw most, whichever method gave the score
    partner: str | None = None
    reference: Mapping[str, Column] | None = None
    live: Mapping[str, Column] | None = None


@dataclass(frozen=True)
class _Sampled:
    """One side's sampled rows, through the lenses, and cut into cells."""

    profile: Profile
    columns: Mapping[str, Column]
    order: Ints
    tags: Tags
    seen: Seen
    cells: Mapping[Cell, Rows]
    resampled: bool  # drawn by weight, with replacement

    def count(self, cell: Cell) -> int:
        return len(self.order[self.cells[cell]]) if cell in self.cells else 0

    def view(self, least: int, cell: Cell) -> Seen | None:
        if (count := self.count(cell)) < max(least, 2) or cell not in self.profile.sizes:
            return None
        size = self.profile.sizes[cell]
        thinning = 1 / count if self.resampled else max(0.0, 1 / count - 1 / size.rows)
        return self.seen.take(self.cells[cell], max(2.0, 1 / (1 / size.effective_rows() + thinning)))

    def cloud(self, least: int, cell: Cell) -> Cloud | None:
        if self.count(cell) < max(least, 2):
            return None
        rows = self.cells[cell]
        points = self.seen.points[rows]
        if self.tags.units is not None:
            return Cloud(points, self.tags.units[rows])
        return Cloud(points, np.unique(points, axis=0, return_inverse=True)[1] if self.resampled else self.order[rows])

    def rows_of(self, cell: Cell) -> dict[str, Column]:
        return {name: column.take(self.order[self.cells[cell]]) for name, column in self.columns.items()}


class JointJudge:
    """One group's sampled reference rows, calibrated."""

    def __init__(
        self,
        group: JointGroup,
        reference: Profile,
        columns: Mapping[str, Column],
        budget: Budget,
        spread: Callable[..., Any],
    ) -> None:
        self.group, self.budget = group, budget
        least = budget.settings.min_rows
        columns, tags = _whole_vectors(columns, reference.sample)
        width = sum(column.values.shape[1] if isinstance(column, Vectors) else 1 for column in columns.values())
        self.obstacle = None
        if width > MAX_DIMENSIONS:
            self.obstacle = (
                f"The group has {width:,} dimensions, and the limit is {MAX_DIMENSIONS:,}. Name smaller groups."
            )
        elif len(tags.windows) < max(least, 2):
            self.obstacle = too_few(len(tags.windows), "rows", "reference", least)
        elif witness := Witness.fit(columns, tags.units, spread):
            self.witness = witness
            self.reference = self._sample(reference, columns, tags)
            self._views = calibrate(reference.layout, partial(self.reference.view, least), view_probes)
            self._clouds = calibrate(
                reference.layout, partial(self.reference.cloud, least), partial(cloud_probes, group, spread)
            )
        else:
            self.obstacle = "No column of the group has numbers, or labels that are common enough to relate."

    def findings(self, blank: Check, scene: Scene, columns: Mapping[str, Column], tags: Tags) -> list[Finding]:
        """For all rows, then for each segment. `columns` and `tags` are the window's sampled rows."""
        blanks = [replace(blank, segment=segment) for segment in (None, *self.budget.segments)]
        if self.obstacle:
            return [Finding(replace(blank, reason=self.obstacle)) for blank in blanks]
        live = self._sample(scene.profile, *_whole_vectors(columns, tags))
        return [self._finding(blank, scene, live) for blank in blanks]

    def _sample(self, profile: Profile, columns: Mapping[str, Column], tags: Tags) -> _Sampled:
        order, seen = self.witness.look(columns, tags.units)
        tags = tags.take(order)
        resampled = self.budget.settings.weight_kind == "sampling"
        return _Sampled(profile, columns, order, tags, seen, profile.layout.cells(tags), resampled)

    def _finding(self, blank: Check, scene: Scene, live: _Sampled) -> Finding:
        least = self.budget.settings.min_rows
        past, now = Cell(pool(scene.slot), blank.segment), Cell(scene.period, blank.segment)
        before, after = self.reference.view(least, past), live.view(least, now)
        if before is None or after is None:
            count, side = (live.count(now), "window") if after is None else (self.reference.count(past), "reference")
            return Finding(replace(blank, reason=too_few(count, "sampled rows", side, least)))
        for side, size in (("window", scene.profile.sizes[now]), ("reference", self.reference.profile.sizes[past])):
            if reason := too_alike(size, 1.0, side, least):
                return Finding(replace(blank, reason=reason))
        rules = self.budget.rules("joint", blank.segment, self.group.thresholds or self.budget.settings.thresholds)
        # The views rank the drivers whichever method gives the score.
        by_view = examine(blank, self._views(scene.slot, blank.segment), after, rules)
        view, drivers, partner = self._blame(by_view, before, after)
        details = {"view": view, "reference_sample": self.reference.count(past), "live_sample": live.count(now)}
        check = next(iter(by_view.values()))
        if self.group.method != "witness" and (cloud := live.cloud(least, now)):
            check = judge(blank, self._clouds(scene.slot, blank.segment), cloud, rules)
            details |= check.details
        drivers = [*drivers, *sorted(live.columns)]
        check = replace(
            check, drivers=tuple(dict.fromkeys(drivers))[:DRIVERS], details={"method": self.group.method, **details}
        )
        return Finding(check, view, partner, self.reference.rows_of(past), live.rows_of(now))

    def _blame(self, by_view: Mapping[str, Check], before: Seen, after: Seen) -> tuple[str, list[str], str | None]:
        """The strongest view's family, the columns behind it, strongest first, and the first one's partner."""
        name, check = next(iter(by_view.items()))
        view = name.partition(":")[0]
        ranked = [self.witness.owner(int(key.split(":")[1])) for key in by_view if key.startswith("residual")]
        if view == "pair":
            first, second = map(self.witness.owner, check.details["axes"])
            return view, [first, second, *ranked], second
        if view in ("shift", "spread") or not ranked:
            ranked = self.witness.moved_most(before, after)
        return view, ranked, self.witness.partner(ranked[0])


def _whole_vectors(columns: Mapping[str, Column], tags: Tags) -> tuple[Mapping[str, Column], Tags]:
    """Leave out rows that lack a vector: nothing in the rest of a row could stand in for one."""
    vectors: Sequence[Column] = [column for column in columns.values() if isinstance(column, Vectors)]
    if not vectors:
        return columns, tags
    rows = np.flatnonzero(np.all([present(column) for column in vectors], axis=0))
    return {name: column.take(rows) for name, column in columns.items()}, tags.take(rows)
