"""From readings to thresholds. Every kind of check is a few probes, and reports the one furthest past its own."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Literal, TypeVar

from driftmon.config import Thresholds
from driftmon.judge.learning import MIN_WINDOWS, Variation
from driftmon.judge.noise import Noise
from driftmon.result import STATUS_CODES, Check, Limits

Live = TypeVar("Live")

CRITICAL_RARITY = 20  # chance reaches a critical threshold this many times less often than a warning


@dataclass(frozen=True)
class Bounds:
    """What `auto` may make of a score's thresholds."""

    warning: float  # the least
    critical: float
    learnt_cap: float = math.inf  # unless the reference's windows regularly go further
    ceiling: float = math.inf  # the largest possible score


DRIFT = Bounds(0.1, 0.25)


@dataclass(frozen=True)
class Reading:
    score: float
    noise: Noise
    distance: float | None = None
    scale: float = 1.0  # distance per unit of score
    details: Mapping[str, Any] = field(default_factory=dict)
    expected: float = 0.0  # the part of the score that other checks answer for, which `auto` allows for
    exposure: float = 1.0  # score per unit of the probe's learnt variation, in this window


@dataclass(frozen=True)
class Probe(Generic[Live]):
    """One way to look at a live window, calibrated on the reference."""

    name: str
    read: Callable[[Live], Reading | None]  # None when this window gives it nothing to look at
    bounds: Bounds
    variation: Variation
    least_learnt: float = 0.0  # for a view that seems steadier than the group that it belongs to
    share: float = 1.0  # of the check's false-alarm budget, relative to its other probes
    note: str = ""  # for the check's reason


@dataclass(frozen=True)
class Rules:
    alpha: float  # this check's part of the false-alarm rate
    thresholds: Thresholds | Literal["auto"] = "auto"
    noise_floor: bool = True


def examine(blank: Check, probes: Sequence[Probe[Live]], live: Live, rules: Rules) -> dict[str, Check]:
    """The check as each probe would fill it in, strongest first. All carry one p-value, corrected over the probes."""
    readings = [(probe, reading) for probe in probes if (reading := probe.read(live))]
    total = sum(probe.share for probe, _ in readings)
    p_value = min([1.0, *(reading.noise.p_value(reading.score) * total / probe.share for probe, reading in readings)])
    checks = {}
    for probe, reading in readings:
        limits, reason = _limits(probe, reading, replace(rules, alpha=rules.alpha * probe.share / total))
        checks[probe.name] = replace(
            blank,
            distance=reading.distance,
            score=reading.score,
            p_value=p_value,
            thresholds=limits,
            reason=reason + probe.note,
            details=reading.details,
        )
    return dict(sorted(checks.items(), key=lambda item: strength(item[1]), reverse=True))


def judge(blank: Check, probes: Sequence[Probe[Live]], live: Live, rules: Rules) -> Check:
    return next(iter(examine(blank, probes, live, rules).values()))


def strength(check: Check) -> tuple[int, float]:
    return STATUS_CODES[check.status], round(check.pressure, 9)


def _limits(probe: Probe[Any], reading: Reading, rules: Rules) -> tuple[Limits, str]:
    alphas = rules.alpha, rules.alpha / CRITICAL_RARITY
    floor, critical_floor = map(reading.noise.floor, alphas) if rules.noise_floor else (0.0, 0.0)
    if rules.thresholds == "auto":
        return _learnt_limits(probe, reading, floor, critical_floor, rules.alpha)
    fixed = rules.thresholds
    scale = reading.scale if fixed.measure == "distance" else 1.0
    written = fixed.warning, fixed.critical
    raised = [None if limit is None else max(limit, floor * scale) for limit in written]
    reason = "Thresholds are as the config sets them."
    if tuple(raised) != written:
        reason = "Thresholds come from the config, raised to what chance alone reaches with this many rows."
    return Limits(raised[0], raised[1], fixed.measure), reason


def _learnt_limits(
    probe: Probe[Any], reading: Reading, floor: float, critical_floor: float, alpha: float
) -> tuple[Limits, str]:
    bounds, variation = probe.bounds, probe.variation
    learnt = max(variation.bound(alpha), probe.least_learnt) * reading.exposure
    usual = variation.usual * reading.exposure
    # The cap gives way to what windows regularly reach, but always leaves a bounded score room to alarm.
    cap = max(bounds.learnt_cap * reading.exposure, math.hypot(floor, 1.5 * usual))
    cap = min(cap, (math.hypot(floor, usual) + bounds.ceiling) / 2)
    discount, allowance = min(reading.expected, 0), max(reading.expected, 0)
    warning = max(bounds.warning, floor, min(math.hypot(floor, learnt), cap) + discount)
    critical = min(math.hypot(critical_floor, 2 * min(learnt, cap)) + discount, (warning + bounds.ceiling) / 2)
    if warning == bounds.warning:
        reason = "Thresholds are the defaults: the smallest change worth an alarm."
    elif floor >= bounds.ceiling:
        reason = "Chance alone reaches the largest possible score with this many rows and labels."
    elif learnt <= floor / 2 or warning == floor:
        reason = "Thresholds are what chance alone reaches with this many rows."
    else:
        capped = ", and capped so that a large change still alarms" if warning == cap else ""
        reason = f"Thresholds are learnt from how the reference's {variation.windows} windows differ{capped}."
    if 0 < variation.windows < MIN_WINDOWS:
        reason += f" The reference has {variation.windows} windows, and learning needs {MIN_WINDOWS}."
    if allowance > warning / 10:
        reason += " They allow for the change in the columns themselves."
    return Limits(allowance + warning, allowance + max(bounds.critical, critical, warning)), reason
