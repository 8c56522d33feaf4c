"""The `joint` check: whether the rows of a group of columns moved together, or a relation between them broke."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from driftmon.calibration.evidence import Evidence
from driftmon.checks.common import too_few
from driftmon.checks.joint.group import EvaluateGroup, Finding, fit_group
from driftmon.checks.protocol import EvaluateTable, LiveTable, ReferenceTable, TableCheck
from driftmon.config import Thresholds
from driftmon.result import Check
from driftmon.summaries.profile import present


def fit(reference: ReferenceTable) -> EvaluateTable:
    specs, least = reference.selection.specs, reference.settings.min_rows

    @cache
    def fitted(name: str, members: tuple[str, ...]) -> EvaluateGroup:
        """Fit a group on the members that a window can offer, without the reference's windows that lack one."""
        profile = reference.profile
        lacking = [window for member in members for window in profile.absences.get(member, ())]
        rows = np.flatnonzero(~np.isin(profile.sample.windows, lacking)) if lacking else slice(None)
        own = replace(
            reference,
            profile=replace(profile.having(members), sample=profile.sample.take(rows)),
            samples={member: reference.samples[member].take(rows) for member in members},
        )
        return fit_group(reference.selection.groups[name], own)

    def evaluate_group(name: str, live: LiveTable) -> list[Evidence]:
        features = reference.selection.groups[name].features
        blank = Check("joint", name, drivers=(), pages=any(specs[member].pages for member in features))
        if features == [name]:  # a vector feature
            blank = replace(blank, importance=specs[name].options.importance)
        for side, rows in (
            ("window", live.rows),
            ("reference", reference.profile.rows(live.period.reference().period)),
        ):
            if rows < least:
                reason = too_few(rows, "rows", side, least)
                return [Evidence(replace(blank, segment=own, reason=reason)) for own in (None, *reference.segments)]
        if not (members := [member for member in features if _usable(member, reference, live)]):
            return [
                Evidence(replace(blank, reason="No column of the group has values on both sides."), expected_gap=True)
            ]
        note = _left_out([member for member in features if member not in members], "for lack of values")
        while True:
            own = replace(live, samples={member: live.samples[member] for member in members})
            findings = fitted(name, tuple(members))(blank, own)
            if len(members) < 2 or not (tolerated := _tolerated(findings, reference)):
                return [_noted(finding.evidence, note) for finding in findings]
            members = [member for member in members if member not in tolerated]
            note += _left_out(tolerated, "to its own thresholds")

    def evaluate(live: LiveTable) -> Iterator[Evidence]:
        for name in reference.selection.groups:
            yield from evaluate_group(name, live)

    return evaluate


CHECK = TableCheck(0.3, fit, count=lambda run: len(run.selection.groups))


def _usable(name: str, reference: ReferenceTable, live: LiveTable) -> bool:
    """Say whether a column can take part. One that is gone or empty has its own alarms, and stops no other."""
    if name not in live.samples or not all(present(side.samples[name]).any() for side in (reference, live)):
        return False
    return 2 * len(reference.profile.absences.get(name, ())) <= len(reference.profile.layout.bounds)


def _tolerated(findings: Sequence[Finding], reference: ReferenceTable) -> list[str]:
    """Return a column whose own move makes the default group alarm, although the user gave it thresholds of its own."""
    if reference.settings.joint is not None:
        return []
    specs, moved = reference.selection.specs, (finding.moved for finding in findings if finding.moved)
    return [name for name in moved if isinstance(specs[name].options.thresholds, Thresholds)][:1]


def _left_out(names: Sequence[str], why: str) -> str:
    return f" Left out, {why}: {', '.join(names[:10])}." if names else ""


def _noted(evidence: Evidence, note: str) -> Evidence:
    return replace(evidence, explain=lambda check: evidence.explain(replace(check, reason=check.reason + note)))
