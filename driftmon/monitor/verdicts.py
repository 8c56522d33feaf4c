"""One window's checks, from one reference or several, as a result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from driftmon.judge.calibration import Scene, too_few
from driftmon.judge.verdict import strength
from driftmon.monitor.baseline import Baseline
from driftmon.monitor.selection import Selection
from driftmon.result import DRIFT_KINDS, Check, CheckKey, Result, worst_first


def results_of(
    baselines: Mapping[str, Baseline], selection: Selection, scenes: Sequence[Scene], faults: Mapping[str, str]
) -> list[Result]:
    """Results without a name or a window. The baselines are keyed by their style, the main one first."""
    judged = [baseline.judge(scenes, faults) for baseline in baselines.values()]
    least = next(iter(baselines.values())).settings.min_rows
    results = []
    for scene, *by_reference in zip(scenes, *judged, strict=True):
        checks = by_reference[0] if len(baselines) == 1 else _strongest(dict(zip(baselines, by_reference, strict=True)))
        sizes = [baseline.rows(scene.slot) for baseline in baselines.values()]
        rows = next((size for size in sizes if size >= least), sizes[0])
        reason = None
        if scene.rows() < least:
            reason = too_few(scene.rows(), "rows", "window", least)
        elif rows < least:
            reason = too_few(rows, "rows", "reference", least) + " Check its path, dates and `where`."
        elif not any(check.kind in DRIFT_KINDS and check.score is not None for check in checks):
            reason = "No feature has enough values on both sides to be scored."
        ordered = tuple(sorted(checks, key=worst_first))
        results.append(
            Result(None, None, None, rows, scene.rows(), ordered, selection.skipped, reason, _weighted(checks))
        )
    return results


def during_event(result: Result, event: str) -> Result:
    """An event explains other distributions, volumes and rates of known values, but no broken column."""

    def explained(check: Check) -> bool:
        return check.kind in (*DRIFT_KINDS, "volume") or check.details.get("test") == "rate"

    checks = (replace(check, pages=False) if explained(check) else check for check in result.checks)
    return replace(result, event=event, checks=tuple(checks))


def _strongest(by_reference: Mapping[str, Sequence[Check]]) -> list[Check]:
    rivals: dict[CheckKey, list[Check]] = {}
    for style, checks in by_reference.items():
        for check in checks:
            reason = f"Against the {style.replace('_', ' ')} reference. {check.reason}"
            named = replace(check, reason=reason, details={**check.details, "reference": style})
            rivals.setdefault(check.key, []).append(named)
    strongest = []
    for checks in rivals.values():
        p_values = [check.p_value for check in checks if check.p_value is not None]
        corrected = min(1.0, min(p_values) * len(p_values)) if p_values else None
        strongest.append(replace(max(checks, key=strength), p_value=corrected))
    return strongest


def _weighted(checks: Sequence[Check]) -> float | None:
    scored = [
        (check.score, check.importance)
        for check in checks
        if check.kind in DRIFT_KINDS and check.segment is None and check.score is not None and check.importance
    ]
    return sum(score * weight for score, weight in scored) / sum(weight for _, weight in scored) if scored else None
