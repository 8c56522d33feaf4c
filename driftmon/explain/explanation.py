"""An explanation, and the rounding that keeps it small and keeps any one row's value out of it."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from driftmon.columns import Floats
from driftmon.result import Check

FEW = 5  # nothing is said or drawn about fewer rows than this


@dataclass(frozen=True)
class Explanation:
    """Describes a change as a sentence, facts and a plot. It holds only aggregates, in types that are strict JSON."""

    sentence: str
    details: dict[str, Any] = field(default_factory=dict)
    plot: dict[str, Any] | None = None

    def added_to(self, check: Check) -> Check:
        return replace(check, explanation=self.sentence, details={**check.details, **self.details}, plot=self.plot)


def rounded(values: Floats, digits: int = 3) -> list[float]:
    """Round values to this many significant digits, or to more if they lie close together far from zero."""
    listed: list[float] = values.tolist()
    low, high = min(listed), max(listed)
    largest, half_range = max(-low, high), high / 2 - low / 2
    form = f"%.{digits + (int(math.log10(largest / half_range)) if half_range else 3)}g "
    shortened = list(map(float, (form * len(listed) % tuple(listed)).split()))  # twice as fast as one by one
    return shortened if largest < 1e308 else [max(-largest, min(short, largest)) for short in shortened]


def shares(masses: Floats) -> list[Any]:
    return list(masses.round(5).tolist())
