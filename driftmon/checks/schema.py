"""The `schema` check: a column that is gone, or has changed its kind."""

from collections.abc import Iterator
from dataclasses import replace

from driftmon.calibration.evidence import Evidence
from driftmon.checks.common import blank_check, too_few
from driftmon.checks.protocol import EvaluateTable, LiveTable, ReferenceTable, TableCheck
from driftmon.result import Check, Limits

LIMITS, UNSCORED_LIMITS = Limits(1.0, 1.0), Limits(1.0, None)


def fit(reference: ReferenceTable) -> EvaluateTable:
    specs = reference.selection.features

    def evaluate(live: LiveTable) -> Iterator[Evidence]:
        for name in dict.fromkeys([*specs, *live.faults]):
            blank, fault = (
                blank_check(specs[name], "schema") if name in specs else Check("schema", name),
                live.faults.get(name),
            )
            if not live.rows:
                yield Evidence(replace(blank, reason=too_few(0, "rows", "window", reference.settings.min_rows)))
                continue
            reason = "A column that is gone or has changed its kind is always critical."
            limits = LIMITS
            if name in reference.selection.watched:
                limits, reason = (
                    UNSCORED_LIMITS,
                    "A column that is not scored only warns, unless it is in `exclude`.",
                )
            yield Evidence(
                replace(blank, score=float(bool(fault)), thresholds=limits, reason=reason, explanation=fault)
            )

    return evaluate


CHECK = TableCheck(0.0, fit)  # chance never removes a column
