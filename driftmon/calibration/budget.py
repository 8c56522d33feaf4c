"""Sharing a monitor's false-alarm rate among its checks, by Bonferroni's inequality."""

from collections.abc import Mapping
from dataclasses import dataclass

from driftmon.result import Check, CheckKind


@dataclass(frozen=True)
class Budget:
    """The rate is shared by kind, then evenly. With segments, half goes to all rows and half to the segments."""

    false_alarm_rate: float
    noise_floor: bool
    weights: Mapping[CheckKind, float]  # of the kinds that the monitor has
    counts: Mapping[CheckKind, int]  # how many checks of each kind there are for all rows
    segments: int = 0
    references: int = 1

    def alpha(self, check: Check) -> float:
        """Return the probability with which chance alone may make this check alarm."""
        share = self.weights.get(check.kind, 0.0) / (sum(self.weights.values()) or 1.0)
        alpha = self.false_alarm_rate * share / max(1, self.counts[check.kind]) / self.references
        if not self.segments:
            return alpha
        return alpha / 2 if check.segment is None else alpha / (2 * self.segments)
