"""Assembling a window's result from its verdicts against one reference or several."""

from collections.abc import Sequence
from dataclasses import replace

from driftmon.calibration.thresholds import Verdict
from driftmon.checks.common import too_few
from driftmon.result import DRIFT_KINDS, STATUS_CODES, Check, CheckKey, Result, _incidents_of, worst_first


def assemble(
    blank: Result, verdicts: Sequence[Verdict], live_rows: int, reference_rows: Sequence[int], least: int
) -> Result:
    """Fill in a window's result. `reference_rows` has the size of each reference, the main one first."""
    rows = next((size for size in reference_rows if size >= least), reference_rows[0])
    counted = replace(blank, reference_rows=rows, live_rows=live_rows)
    if blank.reason:
        return counted
    shown = [(verdict.reference, _in_event(verdict) if blank.event else verdict.check) for verdict in verdicts]
    checks = _strongest(shown) if len(reference_rows) > 1 else [check for _, check in shown]
    reason = None
    if live_rows < least:
        reason = too_few(live_rows, "rows", "window", least)
    elif rows < least:
        reason = too_few(rows, "rows", "reference", least) + " Check its path, dates and `where`."
    elif not any(check.kind in DRIFT_KINDS and check.score is not None for check in checks):
        reason = "No feature has enough values on both sides to be scored."
    result = replace(
        counted, checks=tuple(sorted(checks, key=worst_first)), reason=reason, weighted_score=_weighted(checks)
    )
    return replace(result, incidents=_incidents_of(result))


def _in_event(verdict: Verdict) -> Check:
    """Mute a check during a dated event, unless one of its tests finds something that no event explains."""
    check = verdict.check
    for outcome in verdict.outcomes:
        if not outcome.test.explained_by_events and outcome.strength[0] > 0:
            return outcome.shown_in(check)
    explained = (
        verdict.outcomes[0].test.explained_by_events if verdict.outcomes else check.kind in (*DRIFT_KINDS, "volume")
    )
    return replace(check, pages=False) if explained else check


def _strongest(by_reference: Sequence[tuple[str, Check]]) -> list[Check]:
    """Keep each check against the reference that it is furthest from, with its p-value corrected for their number."""
    rivals: dict[CheckKey, list[Check]] = {}
    for style, check in by_reference:
        reason = f"Against the {style.replace('_', ' ')} reference. {check.reason}"
        named = replace(check, reason=reason, details={**check.details, "reference": style})
        rivals.setdefault(check.key, []).append(named)
    strongest = []
    for checks in rivals.values():
        p_values = [check.p_value for check in checks if check.p_value is not None]
        corrected = min(1.0, min(p_values) * len(p_values)) if p_values else None
        furthest = max(checks, key=lambda check: (STATUS_CODES[check.status], round(check.pressure, 9)))
        strongest.append(replace(furthest, p_value=corrected))
    return strongest


def _weighted(checks: Sequence[Check]) -> float | None:
    scored = [
        (check.score, check.importance)
        for check in checks
        if check.kind in DRIFT_KINDS and check.segment is None and check.score is not None and check.importance
    ]
    return sum(score * weight for score, weight in scored) / sum(weight for _, weight in scored) if scored else None
