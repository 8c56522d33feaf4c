"""What several kinds of check share: a blank check, and the reasons why rows are too few to score."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from driftmon.calibration.evidence import Evidence, run_tests
from driftmon.calibration.outliers import Build, without_outliers
from driftmon.calibration.seasons import fit_by_season
from driftmon.checks.protocol import ColumnData, EvaluateColumn, Period
from driftmon.columns import Numbers
from driftmon.config import Settings, Thresholds
from driftmon.planning.selection import ColumnSpec
from driftmon.result import Check, CheckKind
from driftmon.summaries.cells import Size
from driftmon.summaries.scale import trimmed_range
from driftmon.summaries.values import Values

LEAST_INDEPENDENT_ROWS = 10
LARGEST = 1e300  # past this, the limits that values are clipped to would overflow
TOO_LARGE = "The values are too near the largest float for their distance to be held. Scale the column down upstream."


def blank_check(spec: ColumnSpec, kind: CheckKind, segment: str | None = None) -> Check:
    return Check(kind, spec.name, segment, importance=spec.options.importance, pages=spec.pages)


def fit_column(
    kind: CheckKind, build: Build, thresholds: Thresholds | Literal["auto"], reference: ColumnData, settings: Settings
) -> EvaluateColumn:
    """Fit the tests from `build` on each season and segment of a column. Returns the function that runs them."""
    least = 0 if kind == "missing" else settings.min_rows
    sound: Callable[..., Sequence[Any]] = partial(without_outliers, build) if thresholds == "auto" else build
    tests = fit_by_season(reference.profile.layout, partial(reference.observe, least=least), sound)
    unscorable = None if kind == "missing" else _unscorable(reference)

    def evaluate(live: ColumnData, period: Period, segment: str | None) -> Evidence | None:
        blank, after = blank_check(reference.spec, kind, segment), live.observe(period.live(segment))
        if (reason := _obstacle(kind, reference, live, period, segment, settings.min_rows) or unscorable) or not after:
            return Evidence(
                replace(blank, reason=reason or ""), expected_gap=_sparse(reference, live, period, settings.min_rows)
            )
        if not (results := run_tests(tests(period.slot, segment), after)):
            return None
        if thresholds != "auto" and thresholds.measure == "distance" and results[0][1].distance is None:
            return Evidence(replace(blank, reason=TOO_LARGE))
        return Evidence(blank, results, thresholds)

    return evaluate


def too_few(count: float, what: str, side: str, min_rows: int) -> str:
    return f"The {side} has {count:,.0f} {what}, and `min_rows` is {min_rows:,}."


def too_alike(size: Size, icc: float, side: str, min_rows: int) -> str | None:
    """Return why a cell cannot be scored, if so few units or weights hold its rows that nothing could alarm."""
    if (worth := size.effective_rows(icc)) >= min(min_rows, LEAST_INDEPENDENT_ROWS) - 1e-9:
        return None
    return (
        f"The {side}'s {size.rows:,} rows are worth only {worth:.0f} independent ones: a few values of `unit`, or "
        "weights, hold most of them. Make a placeholder such as 'guest' null, or leave its rows out."
    )


def _sparse(reference: ColumnData, live: ColumnData, period: Period, min_rows: int) -> bool:
    """Say whether the column has values in so few rows that a window of this size often has too few to score."""
    before = reference.observe(period.reference())
    rows = min(reference.profile.rows(period.reference().period), live.profile.rows(period.index))
    return before is not None and rows >= min_rows and (1 - before.missing) * rows < 2 * min_rows and before.missing > 0


def _obstacle(
    kind: CheckKind, reference: ColumnData, live: ColumnData, period: Period, segment: str | None, least: int
) -> str | None:
    for side, column, cell in (
        ("window", live, period.live(segment)),
        ("reference", reference, period.reference(segment)),
    ):
        size = column.profile.sizes.get(cell)
        if size is None or size.rows < least:
            return too_few(size.rows if size else 0, "rows", side, least)
        if kind != "missing" and (values := round(size.rows * column.summaries.cells[cell].mass / size.mass)) < least:
            return too_few(values, "usable values", side, least)
        if reason := too_alike(size, column.icc if kind == "distribution" else 1.0, side, least):
            return reason
    return None


def _unscorable(reference: ColumnData) -> str | None:
    """Return why a numeric column cannot be scored, if float64 cannot hold its values or their differences."""
    sample = reference.summaries.sample
    for cell, summary in reference.summaries.cells.items():
        if cell.period < 0 and cell.segment is None and isinstance(summary, Values) and summary.mass:
            low, _, high = trimmed_range(summary, reference.profile.sizes[cell].rows, 0.01)
            size = max(-low, high)
            if size > LARGEST:
                return TOO_LARGE
            if isinstance(sample, Numbers) and sample.rounded and size >= 2**53 and high - low < 1e4 * np.spacing(size):
                return (
                    "The integers are past 2^53 and too close together for float64 to tell apart. Subtract an offset "
                    "upstream, or set `type: categorical`."
                )
    return None
