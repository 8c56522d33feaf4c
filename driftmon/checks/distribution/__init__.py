"""The `distribution` check: the Wasserstein distance of one column from the reference."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from driftmon.calibration.evidence import Evidence, FittedTest, run_tests
from driftmon.calibration.outliers import without_outliers
from driftmon.calibration.seasons import fit_by_season
from driftmon.checks.common import blank_check
from driftmon.checks.distribution.grounds import cost_test, order_test
from driftmon.checks.distribution.labels import label_test
from driftmon.checks.distribution.numbers import number_test
from driftmon.checks.distribution.obstacles import TOO_LARGE, beyond_floats, is_sparse, too_little
from driftmon.checks.distribution.position import position
from driftmon.checks.protocol import ColumnCheck, ColumnData, EvaluateColumn, Period
from driftmon.config import Figure, Settings
from driftmon.errors import ConfigError
from driftmon.explain import explain_labels, explain_numbers
from driftmon.planning.selection import ColumnSpec
from driftmon.result import Check
from driftmon.summaries.anonymous import RARE, pooled_like
from driftmon.summaries.cells import OTHER_SEGMENT, Cell
from driftmon.summaries.counts import Counts
from driftmon.summaries.merging import merge_summaries
from driftmon.summaries.observed import Observed
from driftmon.summaries.values import Values


def fit(reference: ColumnData, settings: Settings) -> EvaluateColumn:
    spec = reference.spec
    _require_listed_labels(reference)
    thresholds = spec.options.thresholds or settings.thresholds
    build = partial(_tests, spec)
    observe = partial(reference.observe, least=settings.min_rows)
    tests = fit_by_season(
        reference.profile.layout, observe, partial(without_outliers, build) if thresholds == "auto" else build
    )
    unscorable = beyond_floats(reference)
    anonymised = any(isinstance(own, Counts) and RARE in own.by_label for own in reference.summaries.cells.values())

    def evaluate(live: ColumnData, period: Period, segment: str | None) -> Evidence:
        blank, window = (
            blank_check(spec, "distribution", segment),
            live.observe(period.live(segment), settings.min_rows),
        )
        where = position(window) if window else None
        if reason := too_little(reference, live, period, segment, settings.min_rows) or unscorable:
            sparse = segment is None and is_sparse(reference, live, period, settings.min_rows)  # no segment's gap warns
            return Evidence(replace(blank, reason=reason), position=where, expected_gap=sparse)
        live = _pooled_like(reference, live, period, segment) if anonymised else live
        observed = live.observe(period.live(segment))
        assert observed
        results = run_tests(tests(period.slot, segment), observed)
        if thresholds != "auto" and thresholds.measure == "distance" and results[0][1].distance is None:
            return Evidence(replace(blank, reason=TOO_LARGE))
        return Evidence(
            blank, results, thresholds, partial(_explain, reference, live, period, settings.figures), position=where
        )

    return evaluate


CHECK = ColumnCheck(0.4, fit, applies=lambda spec: spec.kind != "vector" and not spec.identifier)


def _tests(spec: ColumnSpec, reference: Observed[Any], windows: Sequence[Observed[Any]]) -> list[FittedTest[Any]]:
    options = spec.options
    if spec.kind == "numeric":
        return [number_test(reference, windows) if options.p == 1 else order_test(reference, windows, options.p)]
    if options.order is None and options.costs is None:
        return [label_test(reference, windows)]
    return [cost_test(reference, windows, options)]


def _require_listed_labels(reference: ColumnData) -> None:
    """Refuse an order or costs none of whose labels is in the data: every move would silently cost the same."""
    options, cells = reference.spec.options, reference.summaries.cells.values()
    listed = {*(options.order or ()), *(options.costs or ())}
    listed |= {label for row in (options.costs or {}).values() for label in row}
    found = {label for kept in cells if listed and isinstance(kept, Counts) for label in kept.by_label}
    if found and not found & listed:
        raise ConfigError(
            f"No label in the `order` or `costs` of {reference.spec.name!r} is in the reference. "
            "Check their spelling and case."
        )


def _pooled_like(reference: ColumnData, live: ColumnData, period: Period, segment: str | None) -> ColumnData:
    """Pool a window's rare labels, as a stored reference has pooled its own."""
    before, after = reference.observe(period.reference(segment), 1), live.observe(cell := period.live(segment), 1)
    if not (before and after):
        return live
    cells = {**live.summaries.cells, cell: pooled_like(after.present, after.rows, before.present, before.rows)}
    return replace(live, summaries=replace(live.summaries, cells=cells))


def _explain(reference: ColumnData, live: ColumnData, period: Period, figures: Sequence[Figure], check: Check) -> Check:
    spec = reference.spec
    before, after = _in_rows(reference, period.reference(check.segment)), _in_rows(live, period.live(check.segment))
    check = replace(check, figures=_figures(before, after, figures))
    if isinstance(before, Values) and (before.error or after.error):
        check = replace(check, error_bound=sum(_error(side, spec.options.p) for side in (before, after)))
    if isinstance(before, Counts) and RARE in before.by_label and spec.options.p == 1 and check.distance is not None:
        unknown = min(float(side.masses_of([RARE])[0]) / side.mass for side in (before, after))
        check = replace(check, error_bound=unknown * (check.distance / check.score if check.score else 1.0))
    if check.segment and not check.alarming:
        return check
    if isinstance(before, Values):
        check = explain_numbers(before, after, units=spec.units, plot=period.plots).added_to(check)
    else:
        check = explain_labels(before, after, plot=period.plots).added_to(check)
    if not (check.alarming and check.segment is None and check.score and live.profile.segment_counts):
        return check
    if (adjusted := _mix_adjusted_score(reference, live, period)) is None:
        return check
    only_mix = check.pressure * adjusted / check.score < 1 and adjusted < check.score / 2
    return replace(
        check,
        explanation=f"{check.explanation}{'; this is only a change in the mix of segments' if only_mix else ''}",
        details={**check.details, "mix_adjusted_score": adjusted, "only_mix": only_mix},
    )


def _mix_adjusted_score(reference: ColumnData, live: ColumnData, period: Period) -> float | None:
    """Return the score against the reference with its segments reweighted to their shares of the live window."""
    parts = []
    for segment in [*live.profile.layout.segments, OTHER_SEGMENT]:
        before = reference.summaries.cells.get(period.reference(segment))
        after = live.summaries.cells.get(period.live(segment))
        if before and before.mass and after and after.mass:
            small = before.signature(500) if isinstance(before, Values) else before
            parts.append(small.scaled(after.mass / before.mass))
    if not parts or (window := live.observe(period.live())) is None:
        return None
    result = _tests(reference.spec, Observed(merge_summaries(parts), window.rows), [])[0].run(window)
    return result.score if result else None


def _in_rows(column: ColumnData, cell: Cell) -> Any:
    """Return a cell's summary with a mass of 1 for each row, so that weights cannot make a rare value look common."""
    summary, size = column.summaries.cells[cell], column.profile.sizes[cell]
    return summary if size.rows == size.mass else summary.scaled(size.rows / size.mass)


def _error(values: Values, p: float) -> float:
    """Bound a signature's W_p from its rows, given its W1 from them: no value moved further than the whole range."""
    return float(values.error if p == 1 else values.error ** (1 / p) * np.ptp(values.sorted) ** (1 - 1 / p))


def _figures(before: Any, after: Any, names: Sequence[Figure]) -> dict[str, float]:
    if not names:
        return {}
    from driftmon.stats.figures import label_figures, number_figures

    if isinstance(before, Values):
        return number_figures(before.sorted, after.sorted, before.weights, after.weights, names)
    _, old, new = before.align(after)
    return label_figures(old, new, names)
