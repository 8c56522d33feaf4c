"""One card for each feature: its checks, and the pictures made from their aggregates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from driftmon.outputs.report.charts import Easel, Picture, histograms, quantiles, relation
from driftmon.outputs.report.timelines import trend
from driftmon.result import DRIFT_KINDS, Check, Result


@dataclass(frozen=True)
class Card:
    checks: Sequence[Check]  # worst first
    main: Check  # the distribution or joint check, if there is one
    pictures: Sequence[Picture]


def groups(result: Result) -> list[list[Check]]:
    """Group the checks into cards, alarms first. A segment gets a card only if it alarms, after those of all rows."""
    found: dict[tuple[bool, str | None, str | None], list[Check]] = {}
    for check in result.checks:
        found.setdefault((check.kind == "joint", check.feature, check.segment), []).append(check)
    shown = [checks for checks in found.values() if checks[0].alarming or checks[0].segment is None]
    return sorted(shown, key=lambda checks: (not checks[0].alarming, checks[0].segment is not None))


def card(easel: Easel, checks: Sequence[Check], windows: Sequence[Result]) -> Card:
    main = next((check for check in checks if check.kind in DRIFT_KINDS), checks[0])
    pictures = _pictures(easel, main.plot or {})
    if line := trend(easel, windows, checks[0] if checks[0].alarming else main):
        pictures.append(line)
    return Card(checks, main, pictures)


def _pictures(easel: Easel, plot: Mapping[str, Any]) -> list[Picture]:
    if plot.get("type") == "numbers":
        return [histograms(easel, plot), quantiles(easel, plot)]
    if plot.get("type") == "relation":
        return [relation(easel, plot, side) for side in ("reference", "live")]
    return []  # labels are a table of bars, in which text of any length and script can wrap
