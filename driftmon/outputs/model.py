"""A result's performance checks as one line for each metric, for the outputs. Airflow imports this to parse DAGs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from driftmon.result import MODEL_KINDS, Check, Result


@dataclass(frozen=True)
class Line:
    """One metric of all the rows."""

    metric: str
    measured: Check | None
    estimated: Check | None

    @property
    def reference(self) -> float | None:
        known = [
            own.details["reference"] for own in (self.measured, self.estimated) if own and "reference" in own.details
        ]
        return known[0] if known else None


def lines(result: Result) -> list[Line]:
    checks = {check.key[:2]: check for check in result.checks if check.kind in MODEL_KINDS and not check.segment}
    names = sorted({name or "" for _, name in checks})
    return [Line(name, *(checks.get((kind, name)) for kind in MODEL_KINDS)) for name in names]


def newest(check: Check | None) -> Mapping[str, Any]:
    """Return this window's `value` and `interval`, or else those of the last one with labels, and its times."""
    details = check.details if check else {}
    return details if "value" in details else details.get("latest", {})


def coverage(result: Result) -> float | None:
    """Return the share of the window's rows that have a label."""
    return next((own.measured.details.get("coverage") for own in lines(result) if own.measured), None)


def costs(result: Result) -> dict[str, float]:
    """Return what the features of the open incidents are likely to cost, dearest first."""
    impacts = (own.impact for own in result.incidents if own.impact and own.checks)
    found = {name: cost for impact in impacts for name, cost in impact["features"].items()}
    return dict(sorted(found.items(), key=lambda item: -item[1]))
