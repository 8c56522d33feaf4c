"""The `relation` check: a column no longer goes with its closest partner, as after a bad join."""

from collections.abc import Iterator
from dataclasses import replace

from driftmon.calibration.constants import RELATION_LENIENCY, SOUND_WINDOWS
from driftmon.calibration.evidence import Evidence, Outcome
from driftmon.checks.common import blank_check
from driftmon.checks.protocol import EvaluateTable, LiveTable, ReferenceTable, TableCheck
from driftmon.checks.recent import Recent, Statistics
from driftmon.checks.relation import correlation, implication
from driftmon.checks.series import Windows
from driftmon.planning.plan import RunPlan


def fit(reference: ReferenceTable) -> EvaluateTable:
    specs = reference.selection.specs
    columns = {name: own for name, own in sorted(reference.samples.items()) if specs.get(name) and specs[name].scored}
    partners = correlation.partners(columns, reference.profile.sample.windows)
    entities, rules = correlation.entities(reference.samples), implication.rules(columns, partners)

    def evaluate(live: LiveTable) -> Iterator[Evidence]:
        size = live.profile.sizes.get(live.period.live())
        if size is None or size.rows < reference.settings.min_rows:
            return
        correlations = correlation.statistics(live, partners, entities, size.effective_rows())
        breaches = implication.statistics(live, rules, size.effective_rows())
        for name in sorted(correlations.keys() | breaches.keys()):
            blank = blank_check(specs[name], "relation")
            if found := {**correlations.get(name, {}), **breaches.get(name, {})}:
                yield Evidence(blank, statistics=found)
            else:
                reason = f"It or its partner, {partners.get(name)}, is constant or nearly empty in this window."
                yield Evidence(replace(blank, reason=reason), expected_gap=True)

    return evaluate


def judge(statistics: Statistics, recent: Recent) -> list[Outcome] | str:
    lenient = replace(recent, alpha=min(0.05, RELATION_LENIENCY * recent.alpha))
    families = (correlation.tests, Windows(statistics, lenient)), (implication.tests, Windows(statistics, recent))
    found = [windows.judge(tests) for family, windows in families if (tests := list(family(windows)))]
    outcomes = [outcome for own in found if not isinstance(own, str) for outcome in own]
    return outcomes or next(iter(found), "Recent windows do not show that it goes with its partner.")


def count(run: RunPlan) -> int:
    scored = sum(spec.scored and spec.kind != "vector" for spec in run.selection.specs.values())
    return scored if scored > 1 else 0


CHECK = TableCheck(0.1, fit, count, judge, SOUND_WINDOWS)
