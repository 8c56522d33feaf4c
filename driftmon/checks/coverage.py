"""The `coverage` check: rows that fell out of the window, and features that could not be judged."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from driftmon.calibration.evidence import Evidence, Outcome, Verdict
from driftmon.checks.protocol import EvaluateTable, LiveTable, ReferenceTable, TableCheck
from driftmon.result import Check, Limits

LEFT_OUT = Limits(0.01, 0.2)  # of the window's rows. The odd row without a time is no reason to call anyone.
UNJUDGED = Limits(1.0, None)


def fit(reference: ReferenceTable) -> EvaluateTable:
    def evaluate(live: LiveTable) -> Iterator[Evidence]:
        if not live.left_out:
            return
        lost = sum(loss.rows or 0 for loss in live.left_out)
        share = lost / (lost + live.rows) if lost else 0.0
        # Nobody knows what an empty file should have held, so it counts as enough for a warning.
        score = max(share, LEFT_OUT.warning or 0) if any(loss.rows is None for loss in live.left_out) else share
        said = " ".join(map(str, live.left_out)).rstrip(".")
        reason = "Rows that belong to the window but cannot be judged with it warn from 1%, and are critical from 20%."
        details = {"rows_left_out": lost}
        yield Evidence(Check("coverage", None, None, None, score, None, LEFT_OUT, reason, said, details=details))

    return evaluate


CHECK = TableCheck(0.0, fit)


def unjudged_features(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Return a warning for each feature or group with an unexpected gap in its checks that no alarm explains."""
    alarming = {verdict.check.feature for verdict in verdicts if verdict.check.alarming and not verdict.check.segment}
    found: dict[str | None, Verdict] = {}
    for verdict in verdicts:
        check = verdict.check
        gap = check.status == "no_data" and check.feature and not (check.segment or verdict.expected_gap)
        if gap and check.feature not in alarming:
            said = f"its {check.kind} check could not be judged. {check.reason}".rstrip(".")
            reason = "A feature that cannot be judged is always a warning."
            outcome = Outcome("feature", 1.0, UNJUDGED, reason, said)
            blank = replace(Check("coverage", check.feature), importance=check.importance, pages=check.pages)
            found.setdefault(check.feature, Verdict(blank).with_outcomes([outcome]))
    return list(found.values())
