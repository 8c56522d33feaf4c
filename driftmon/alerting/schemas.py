"""Schema faults against a reference that moves, which would otherwise get used to them and then blame the repair."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from driftmon.calibration.evidence import Verdict
from driftmon.measuring.measurement import Part


@dataclass(frozen=True)
class Schemas:
    config: str = ""  # what chose the reference and the columns. When that changes, all else here is forgotten.
    sound: Mapping[str, str] = field(default_factory=dict)  # each column's kind when it last had no fault
    faults: Sequence[tuple[Verdict, str | None]] = ()  # each with its column's kind since then; None if it is gone

    def judge(self, part: Part, verdicts: Sequence[Verdict]) -> tuple[list[Verdict], Self]:
        """Keep each fault while its column stays as it is, and end it when the column is as it was before."""
        config, live = part.context.reference + part.context.choice, part.live_columns
        known = self if part.moving and config == self.config else type(self)()
        by_key = {verdict.check.key: verdict for verdict in verdicts}
        for name, verdict in _faults(verdicts).items():
            if name in live and known.sound.get(name) == live[name]:
                by_key[verdict.check.key] = Verdict(replace(verdict.check, score=0.0, explanation=None))
                # Its other checks have to wait until the reference has the column's old kind again.
                by_key |= {key: replace(own, expected_gap=True) for key, own in by_key.items() if key[1] == name}
        by_key |= {
            verdict.check.key: verdict
            for verdict, kind in known.faults
            if live.get(verdict.check.feature or "") == kind
        }
        faults = _faults(by_key.values())
        sound = {**known.sound, **{name: kind for name, kind in live.items() if name not in faults}}
        return list(by_key.values()), type(self)(config, sound, [(own, live.get(name)) for name, own in faults.items()])

    def accepting(self, features: Collection[str]) -> Self:
        """Take these columns' present kinds for their sound ones."""
        now = {own.check.feature or "": kind for own, kind in self.faults if own.check.feature in features and kind}
        faults = [fault for fault in self.faults if fault[0].check.feature not in features]
        return replace(self, sound={**self.sound, **now}, faults=faults)


def _faults(verdicts: Collection[Verdict]) -> dict[str, Verdict]:
    return {own.check.feature or "": own for own in verdicts if own.check.kind == "schema" and own.check.alarming}
