"""The joint check of one group of columns, by any method, and the columns that drive it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from driftmon.calibration.evidence import Evidence, Outcome, run_tests
from driftmon.calibration.seasons import fit_by_season
from driftmon.calibration.thresholds import apply_thresholds
from driftmon.checks.common import too_alike, too_few
from driftmon.checks.joint.crossfit import CrossFit, ProjectedRows
from driftmon.checks.joint.solvers import Cloud, cloud_tests
from driftmon.checks.joint.views import view_tests
from driftmon.checks.protocol import LiveTable, Period, ReferenceTable
from driftmon.columns import Column, Ints, Rows, Vectors
from driftmon.config import JointGroup
from driftmon.explain import explain_joint
from driftmon.planning.selection import SHORT_VECTOR
from driftmon.result import Check
from driftmon.summaries.cells import Cell, Tags
from driftmon.summaries.profile import Profile, present

DRIVERS = 10
MAX_DIMENSIONS = 4096


@dataclass(frozen=True)
class Finding:
    evidence: Evidence
    moved: str | None = None  # the column whose own shift or spread makes the check alarm


EvaluateGroup = Callable[[Check, LiveTable], list[Finding]]


@dataclass(frozen=True)
class _Sampled:
    """One side's sampled rows, projected and divided into cells."""

    profile: Profile
    columns: Mapping[str, Column]
    order: Ints
    tags: Tags
    projected: ProjectedRows
    cells: Mapping[Cell, Rows]
    resampled: bool  # drawn by weight, with replacement

    def count(self, cell: Cell) -> int:
        return len(self.order[self.cells[cell]]) if cell in self.cells else 0

    def projection(self, least: int, cell: Cell) -> ProjectedRows | None:
        if (count := self.count(cell)) < max(least, 2) or cell not in self.profile.sizes:
            return None
        size = self.profile.sizes[cell]
        thinning = 1 / count if self.resampled else max(0.0, 1 / count - 1 / size.rows)
        return self.projected.take(self.cells[cell], max(2.0, 1 / (1 / size.effective_rows() + thinning)))

    def cloud(self, least: int, cell: Cell) -> Cloud | None:
        if self.count(cell) < max(least, 2):
            return None
        rows = self.cells[cell]
        points = np.ascontiguousarray(self.projected.points[rows])
        if self.tags.units is not None:
            return Cloud(points, self.tags.units[rows])
        return Cloud(points, np.unique(points, axis=0, return_inverse=True)[1] if self.resampled else self.order[rows])

    def rows_of(self, cell: Cell) -> dict[str, Column]:
        return {name: column.take(self.order[self.cells[cell]]) for name, column in self.columns.items()}


def fit_group(group: JointGroup, reference: ReferenceTable) -> EvaluateGroup:
    """Fit on the reference's samples, and return the function that gives a window's findings, one for each segment."""
    settings, segments = reference.settings, (None, *reference.segments)
    least, thresholds = settings.min_rows, group.thresholds or settings.thresholds
    columns, tags = _with_vectors(reference.samples, reference.profile.sample)
    found = _obstacle(columns, len(tags.windows), least) or CrossFit.fit(columns, tags.units, reference.workers.map)
    if not isinstance(found, ProjectedRows):
        reason = found or "No column of the group has numbers, or labels that are common enough to relate."
        return lambda blank, _: [
            Finding(Evidence(replace(blank, segment=own, reason=reason), expected_gap=not found)) for own in segments
        ]

    def sample(profile: Profile, columns: Mapping[str, Column], tags: Tags, projected: ProjectedRows) -> _Sampled:
        order, resampled = projected.side.order, settings.weight_kind == "sampling"
        tags = tags.take(order)
        return _Sampled(profile, columns, order, tags, projected, profile.layout.cells(tags), resampled)

    fitted, past, layout = found.fit, sample(reference.profile, columns, tags, found), reference.profile.layout
    views = fit_by_season(layout, partial(past.projection, least), view_tests)
    solver = fit_by_season(layout, partial(past.cloud, least), partial(cloud_tests, group, reference.workers.map))

    def finding(blank: Check, live: _Sampled, period: Period) -> Finding:
        then, now = period.reference(blank.segment), period.live(blank.segment)
        before, after = past.projection(least, then), live.projection(least, now)
        if before is None or after is None:
            count, side = (live.count(now), "window") if after is None else (past.count(then), "reference")
            return Finding(Evidence(replace(blank, reason=too_few(count, "sampled rows", side, least))))
        for side, size in (("window", live.profile.sizes[now]), ("reference", past.profile.sizes[then])):
            if reason := too_alike(size, 1.0, side, least):
                return Finding(Evidence(replace(blank, reason=reason)))
        # The views rank the drivers, whichever method gives the score.
        position = {"centre": after.mean[fitted.by_name].round(4).tolist(), "noise": after.variance / after.rows}
        evidence = Evidence(blank, run_tests(views(period.slot, blank.segment), after), thresholds, position=position)
        verdict = apply_thresholds(evidence, reference.budget)
        view, drivers, partner = _blame(fitted, verdict.outcomes, before, after)
        details = {
            "method": group.method,
            "view": view,
            "reference_sample": past.count(then),
            "live_sample": live.count(now),
        }
        if group.method != "witness" and (cloud := live.cloud(least, now)):
            evidence = replace(evidence, results=run_tests(solver(period.slot, blank.segment), cloud))
            verdict = apply_thresholds(evidence, reference.budget)
            details |= evidence.results[0][1].details
        drivers = list(dict.fromkeys([*drivers, *sorted(live.columns)]))[:DRIVERS]

        def explain(check: Check) -> Check:
            check = replace(check, drivers=tuple(drivers), details=details)
            if not (check.alarming or (period.plots and not check.segment)):
                return check
            rows = past.rows_of(then), live.rows_of(now)
            told = explain_joint("residual" if view == "pair" else view, drivers, partner, *rows, plot=period.plots)
            # A joint sentence asserts a change, so a quiet check keeps only the picture.
            return told.added_to(check) if check.alarming else replace(check, plot=told.plot)

        moved = drivers[0] if verdict.check.alarming and view in ("shift", "spread") else None
        return Finding(replace(evidence, explain=explain, verdict=verdict), moved)

    def evaluate(blank: Check, live: LiveTable) -> list[Finding]:
        columns, tags = _with_vectors(live.samples, live.tags)
        sampled = sample(live.profile, columns, tags, fitted.project(columns, tags.units))
        return [finding(replace(blank, segment=segment), sampled, live.period) for segment in segments]

    return evaluate


def _obstacle(columns: Mapping[str, Column], rows: int, least: int) -> str | None:
    width = sum(column.values.shape[1] if isinstance(column, Vectors) else 1 for column in columns.values())
    if width > MAX_DIMENSIONS:
        return f"The group has {width:,} dimensions, and the limit is {MAX_DIMENSIONS:,}. Name smaller groups."
    return too_few(rows, "rows", "reference", least) if rows < max(least, 2) else None


def _blame(
    fitted: CrossFit, outcomes: Sequence[Outcome], before: ProjectedRows, after: ProjectedRows
) -> tuple[str, list[str], str | None]:
    """Return the strongest view, the columns behind it, most to blame first, and the first one's closest partner."""
    view = outcomes[0].test.partition(":")[0]
    ranked = [outcome.columns[0] for outcome in outcomes if outcome.test.startswith("residual")]
    if view == "pair":
        first, second = outcomes[0].columns
        return view, [first, second, *ranked], second
    if view in ("shift", "spread") or not ranked:
        ranked = fitted.moved_most(before, after)
    return view, ranked, fitted.partner(ranked[0])


def _with_vectors(columns: Mapping[str, Column], tags: Tags) -> tuple[Mapping[str, Column], Tags]:
    """Leave out the rows that lack a long vector, or a group's only one: the rest of a row cannot stand in for it."""
    longest = SHORT_VECTOR if len(columns) > 1 else 0
    vectors = [
        column for column in columns.values() if isinstance(column, Vectors) and column.values.shape[1] > longest
    ]
    if not vectors:
        return columns, tags
    rows = np.flatnonzero(np.all([present(column) for column in vectors], axis=0))
    return {name: column.take(rows) for name, column in columns.items()}, tags.take(rows)
