"""One card for each feature: its checks, and the pictures made from their aggregates."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftmon.explain import words
from driftmon.explain.labels import POOLS
from driftmon.outputs import findings
from driftmon.outputs.report.charts import Easel, Picture, histograms, quantiles, relation
from driftmon.outputs.report.trends import trend
from driftmon.result import DRIFT_KINDS, Check, CheckKey, Result

NARROW_LABEL = 24  # characters


@dataclass(frozen=True)
class Bar:
    label: str
    reference: float
    live: float
    figures: str


@dataclass(frozen=True)
class Bars:
    """Pairs of bars. The page draws them as a table, in which labels of any length and script can wrap."""

    title: str
    rows: Sequence[Bar]
    longest: float  # the value of a bar of full length
    baseline: str = "reference"

    @property
    def wide(self) -> bool:
        """Whether its labels are too long for a third of the page."""
        return any(len(row.label) > NARROW_LABEL for row in self.rows)


@dataclass(frozen=True)
class Card:
    checks: Sequence[Check]  # worst first
    main: Check  # the distribution or joint check, if there is one
    bars: Sequence[Bars]
    flows: Sequence[dict[str, object]]
    pictures: Sequence[Picture]


def groups(result: Result) -> list[list[Check]]:
    """Group the checks into cards: first those that findings lead to, then other alarms, then the quiet features.

    A segment gets a card only if it alarms, and so does a feature in a window that could not be checked.
    """
    found: dict[tuple[bool, str | None, str | None], list[Check]] = {}
    for check in result.checks:
        found.setdefault((check.kind == "joint", check.feature, check.segment), []).append(check)
    listed = [*(findings.alarms(result, own.checks) for own in result.incidents), findings.other_alarms(result)]
    leaders = (finding.check for columns in listed for column in columns for finding in column)
    places: dict[CheckKey, int] = {check.key: at for at, check in enumerate(leaders)}

    def order(checks: Sequence[Check]) -> tuple[bool, int, bool]:
        place = min(places.get(check.key, len(places)) for check in checks)
        return not checks[0].alarming, place, checks[0].segment is not None

    shown = (own for own in found.values() if own[0].alarming or not (own[0].segment or result.reason))
    return sorted(shown, key=order)


def card(easel: Easel, checks: Sequence[Check], windows: Sequence[Result]) -> Card:
    """Picture what alarms, or the distribution if nothing does."""
    main = next((check for check in checks if check.kind in DRIFT_KINDS), checks[0])
    alarms = [check for check in checks if check.alarming]
    # A distribution holds no empty values, so it could only show two sides that look alike.
    plot = {} if {check.kind for check in alarms} == {"missing"} else main.plot or {}
    bars, name = [found for check in alarms or [main] if (found := _counted(check))], main.feature or ""
    pictures = []
    if plot.get("type") == "numbers":
        pictures = [histograms(easel, plot, name), quantiles(easel, plot, name)]
    elif plot.get("type") == "relation":
        pictures = [relation(easel, plot, side) for side in ("reference", "live")]
    elif plot.get("type") == "labels":
        rows = list(map(_share_bar, plot["labels"], plot["reference"], plot["live"], strict=True))
        # A large pool of other labels would flatten the named ones, so it gets bars only where they fit.
        named = [row for row in rows if row.label not in POOLS] or rows
        bars.append(Bars("Share of each label", rows, max(max(row.reference, row.live) for row in named)))
    if line := trend(easel, windows, alarms[0] if alarms else main):
        pictures.append(line)
    return Card(checks, main, bars, main.details.get("flows", ()) if plot and main.alarming else (), pictures)


def _counted(check: Check) -> Bars | None:
    """Draw the share or the number of rows that a check counted on each side, if it has them."""
    details = check.details
    if {"reference_share", "live_share"} <= details.keys() and (check.kind == "missing" or "counted" in details):
        title = "Empty values" if check.kind == "missing" else f"How many {details['counted']}"
        row = _share_bar("share of rows", details["reference_share"], details["live_share"])
    elif {"usual_rows", "live_rows"} <= details.keys():
        usual, live = details["usual_rows"], details["live_rows"]
        title, row = "Rows in the window", Bar("rows", usual, live, f"{usual:,.0f} → {live:,.0f}")
    else:
        return None
    return Bars(title, [row], max(row.reference, row.live), "usual")


def _share_bar(label: str, reference: float, live: float) -> Bar:
    return Bar(label, reference, live, f"{words.percent(reference)} → {words.percent(live)}")
