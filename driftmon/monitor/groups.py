"""The joint checks of one reference: which of a group's columns can take part in a window, and their calibrations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from driftmon.columns import Column
from driftmon.config import Thresholds
from driftmon.judge.calibration import Budget, Scene, too_few
from driftmon.judge.joint import Finding, JointJudge
from driftmon.monitor.accounts import with_joint_account
from driftmon.monitor.selection import Selection
from driftmon.monitor.workers import Workers
from driftmon.result import Check
from driftmon.summaries.cells import Tags, pool
from driftmon.summaries.profile import Profile, present


@dataclass(frozen=True)
class Groups:
    reference: Profile
    selection: Selection
    budget: Budget
    workers: Workers
    samples: dict[str, Column] = field(default_factory=dict)  # the reference's, filled as its columns are read
    _judges: dict[tuple[str, ...], JointJudge] = field(default_factory=dict)

    def checks(self, name: str, scene: Scene, columns: Mapping[str, Column], tags: Tags) -> list[Check]:
        """`columns` and `tags` are the window's sampled rows."""
        group, specs, least = self.selection.groups[name], self.selection.specs, self.budget.settings.min_rows
        blank = Check("joint", name, drivers=(), pages=any(specs[member].pages for member in group.features))
        if group.features == [name]:  # a vector feature
            blank = replace(blank, importance=specs[name].options.importance)
        for side, rows in (("window", scene.rows()), ("reference", self.reference.rows(pool(scene.slot)))):
            if rows < least:
                reason = too_few(rows, "rows", side, least)
                return [replace(blank, segment=segment, reason=reason) for segment in (None, *self.budget.segments)]
        # A column that is gone or empty has alarms of its own, and the others can still be judged together.
        sides = columns, self.samples
        members = [m for m in group.features if m in columns and all(present(side[m]).any() for side in sides)]
        # Nor may one that most of the reference lacks cost the others their rows.
        members = [
            m for m in members if 2 * len(self.reference.absences.get(m, ())) <= len(self.reference.layout.bounds)
        ]
        if not members:
            return [replace(blank, reason="No column of the group has values on both sides.")]
        note = _left_out([m for m in group.features if m not in members], "for lack of values")
        while True:
            findings = self._judge(name, members).findings(blank, scene, {m: columns[m] for m in members}, tags)
            if len(members) < 2 or not (tolerated := self._tolerated(findings)):
                break
            members = [member for member in members if member not in tolerated]
            note += _left_out(tolerated, "to its own thresholds")
        checks = (with_joint_account(finding, scene) for finding in findings)
        return [replace(check, reason=check.reason + note) for check in checks]

    def _judge(self, name: str, members: Sequence[str]) -> JointJudge:
        if (key := (name, *members)) not in self._judges:
            lacking = [window for member in members for window in self.reference.absences.get(member, ())]
            rows = np.flatnonzero(~np.isin(self.reference.sample.windows, lacking)) if lacking else slice(None)
            reference = replace(self.reference.having(members), sample=self.reference.sample.take(rows))
            columns = {member: self.samples[member].take(rows) for member in members}
            self._judges[key] = JointJudge(
                self.selection.groups[name], reference, columns, self.budget, self.workers.map
            )
        return self._judges[key]

    def _tolerated(self, findings: Sequence[Finding]) -> list[str]:
        """Whoever gave a feature its own thresholds has said how far it may move, and the default group defers."""
        if self.budget.settings.joint is not None:
            return []
        moved = (
            f.check.drivers[0]
            for f in findings
            if f.check.alarming and f.check.drivers and f.view in ("shift", "spread")
        )
        return [name for name in moved if isinstance(self.selection.specs[name].options.thresholds, Thresholds)][:1]


def _left_out(names: Sequence[str], why: str) -> str:
    return f" Left out, {why}: {', '.join(names[:10])}." if names else ""
