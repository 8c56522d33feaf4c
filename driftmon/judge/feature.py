"""All the checks of one column: its distribution, its missing share and its values, for all rows and each segment."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from driftmon.columns import Labels, Numbers
from driftmon.config import Settings
from driftmon.errors import ConfigError
from driftmon.judge.breakage import breakage_probes
from driftmon.judge.calibration import Budget, Scene, Spec, calibrate, too_alike, too_few
from driftmon.judge.incidents import Build, without_incidents
from driftmon.judge.labels import label_probe
from driftmon.judge.numbers import number_probe
from driftmon.judge.observed import Observed, label_likeness, number_likeness
from driftmon.judge.rates import missing_probe
from driftmon.judge.resampled import cost_probe, order_probe
from driftmon.judge.ruler import bulk
from driftmon.judge.verdict import Probe, judge
from driftmon.result import Check, CheckKind
from driftmon.summaries.cells import Cell, pool
from driftmon.summaries.counts import Counts
from driftmon.summaries.profile import ColumnProfile, Profile
from driftmon.summaries.values import Values

LARGEST = 1e300  # past this, the fences themselves would overflow


def feature_kinds(spec: Spec, settings: Settings) -> list[CheckKind]:
    kinds: list[CheckKind] = ["missing"] if spec.kind == "vector" else ["distribution", "missing", "values"]
    return [kind for kind in kinds if spec.scored and kind not in settings.skip_checks]


class FeatureJudge:
    """One column of the reference, calibrated."""

    def __init__(self, spec: Spec, reference: Profile, budget: Budget) -> None:
        self.spec, self.reference, self.budget = spec, reference, budget
        self.column = reference.column(spec.name)
        self.likeness = _likeness(self.column, reference)
        self.unscorable = _unscorable(self.column, reference)
        _require_listed_labels(spec, self.column)
        self._thresholds: dict[CheckKind, Any] = {
            "distribution": spec.options.thresholds or budget.settings.thresholds,
            "missing": spec.options.missing_thresholds or budget.settings.missing_thresholds,
            "values": "auto",
        }
        builders: dict[CheckKind, Build] = {
            "distribution": partial(distribution_probes, spec),
            "missing": lambda whole, windows: [missing_probe(whole, windows)],
            "values": breakage_probes,
        }
        self._probes = {kind: self._calibrate(kind, build) for kind, build in builders.items()}

    def _calibrate(self, kind: CheckKind, build: Build) -> Callable[[int, str | None], Sequence[Probe[Any]]]:
        least = 0 if kind == "missing" else self.budget.settings.min_rows
        observe = partial(_observe, self.reference, self.column, self.likeness, least)
        learnt = self._thresholds[kind] == "auto"
        return calibrate(self.reference.layout, observe, partial(without_incidents, build) if learnt else build)

    def observe(self, scene: Scene, live: ColumnProfile, segment: str | None) -> Observed[Any] | None:
        return _observe(scene.profile, live, self.likeness, 0, Cell(scene.period, segment))

    def checks(self, scene: Scene, live: ColumnProfile, segment: str | None) -> list[Check]:
        after = self.observe(scene, live, segment)
        checks = []
        for kind in feature_kinds(self.spec, self.budget.settings):
            blank = blank_check(self.spec, kind, segment)
            if (reason := self._obstacle(kind, scene, live, segment)) or after is None:
                checks.append(replace(blank, reason=reason or ""))
            elif probes := self._probes[kind](scene.slot, segment):
                check = judge(blank, probes, after, self.budget.rules(kind, segment, self._thresholds[kind]))
                checks.append(check if check.measured is not None else replace(blank, reason=_TOO_LARGE))
        return checks

    def _obstacle(self, kind: CheckKind, scene: Scene, live: ColumnProfile, segment: str | None) -> str | None:
        """Why this check cannot be scored."""
        least = self.budget.settings.min_rows
        sides = [
            ("window", scene.profile, live, Cell(scene.period, segment)),
            ("reference", self.reference, self.column, Cell(pool(scene.slot), segment)),
        ]
        for side, profile, column, cell in sides:
            size = profile.sizes.get(cell)
            if size is None or size.rows < least:
                return too_few(size.rows if size else 0, "rows", side, least)
            if kind != "missing" and (values := round(size.rows * column.cells[cell].mass / size.mass)) < least:
                return too_few(values, "usable values", side, least)
            if reason := too_alike(size, self.likeness if kind == "distribution" else 1.0, side, least):
                return reason
        return None if kind == "missing" else self.unscorable


def blank_check(spec: Spec, kind: CheckKind, segment: str | None = None) -> Check:
    return Check(kind, spec.name, segment, importance=spec.options.importance, pages=spec.pages)


def distribution_probes(spec: Spec, reference: Observed[Any], windows: Sequence[Observed[Any]]) -> list[Probe[Any]]:
    options = spec.options
    if spec.kind == "numeric":
        return [number_probe(reference, windows) if options.p == 1 else order_probe(reference, windows, options.p)]
    if options.order is None and options.costs is None:
        return [label_probe(reference, windows)]
    return [cost_probe(reference, windows, options)]


_TOO_LARGE = "The values are too near the largest float for their distance to be held. Scale the column down upstream."


def _observe(profile: Profile, column: ColumnProfile, likeness: float, least: int, cell: Cell) -> Observed[Any] | None:
    size = profile.sizes.get(cell)
    if size is None:
        return None
    share = min(1.0, column.cells[cell].mass / size.mass)
    if round(size.rows * share) < least:
        return None
    rows = size.effective_rows(likeness)
    # Whole numbers stay whole, which the exact tests rely on.
    return Observed(column.cells[cell], max(1.0, round(rows * share, 6)), size.mass, size.effective_rows())


def _require_listed_labels(spec: Spec, column: ColumnProfile) -> None:
    """With none of its labels in the data, an order or a table of costs would silently be the 0/1 cost."""
    listed = {*(spec.options.order or ()), *(label for row in (spec.options.costs or {}).values() for label in row)}
    listed |= {*(spec.options.costs or ())}
    found = {label for kept in column.cells.values() if listed and isinstance(kept, Counts) for label in kept.by_label}
    if found and not found & listed:
        raise ConfigError(
            f"No label in the `order` or `costs` of {spec.name!r} is in the reference. Check their spelling and case."
        )


def _likeness(column: ColumnProfile, profile: Profile) -> float:
    sample, units = column.sample, profile.sample.units
    if units is not None and isinstance(sample, Numbers):
        return number_likeness(sample.values, units)
    return label_likeness(sample.codes, units) if units is not None and isinstance(sample, Labels) else 1.0


def _unscorable(column: ColumnProfile, reference: Profile) -> str | None:
    for cell, summary in column.cells.items():
        if cell.period < 0 and cell.segment is None and isinstance(summary, Values) and summary.mass:
            low, _, high = bulk(summary, reference.sizes[cell].rows, 0.01)
            size = max(-low, high)
            if size > LARGEST:
                return _TOO_LARGE
            rounded = isinstance(column.sample, Numbers) and column.sample.rounded and size >= 2**53
            if rounded and high - low < 1e4 * np.spacing(size):
                return (
                    "The integers are past 2^53 and too close together for float64 to tell apart. Subtract an offset "
                    "upstream, or set `type: categorical`."
                )
    return None
