"""How a categorical feature changed: which labels lost rows, and which gained them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftmon.columns import Floats
from driftmon.explain import words
from driftmon.explain.explanation import FEW, Explanation, shares
from driftmon.stats.kernel import couple
from driftmon.summaries.counts import Counts

MOST_NAMED, MOST_FLOWS = 10, 5
RARE_SHARE = 0.005
POOLS = ("other labels", "rare new labels")  # the spaces keep these apart from real labels, which would be quoted


def nameable(masses: Floats, total: float) -> NDArray[np.bool_]:
    """Which labels are common enough to show. A rare one may be somebody's name or address."""
    return np.asarray(masses >= max(2 * FEW, RARE_SHARE * total))


def explain_labels(reference: Counts, live: Counts, *, plot: bool) -> Explanation:
    labels, old, new = reference.align(live)
    common = np.flatnonzero(nameable(old, reference.mass) | nameable(new, live.mass)).tolist()
    old, new = old / reference.mass, new / live.mass
    gain = (new - old).round(12)
    movers = sorted(common, key=lambda at: (-abs(gain[at]), -old[at], labels[at]))[:MOST_NAMED]
    named = sorted(movers, key=lambda at: (-old[at], -new[at], labels[at]))
    group = len(named) + (old == 0)
    group[named] = range(len(named))
    names = [*(words.label(labels[at]) for at in named), *POOLS]
    before, after, lost, gained = (
        np.bincount(group, masses, len(names)).astype(np.float64).round(12)
        for masses in (old, new, np.maximum(-gain, 0), np.maximum(gain, 0))
    )
    shown = np.flatnonzero(before + after)
    picture = {
        "type": "labels",
        "labels": [names[at] for at in shown],
        "reference": shares(before[shown]),
        "live": shares(after[shown]),
    }
    if not (lost.any() and gained.any()):
        return Explanation("no visible change", plot=picture if plot else None)
    flows = _flows(names, lost, gained)
    return Explanation(_sentence(names, before, after, lost, gained), {"flows": flows}, picture if plot else None)


def _flows(names: list[str], lost: Floats, gained: Floats) -> list[dict[str, Any]]:
    """Under a 0/1 cost every pairing of losses with gains is optimal. This one pairs the largest first."""
    sources, targets = np.argsort(-lost, kind="stable"), np.argsort(-gained, kind="stable")
    source, target, mass = couple(lost[sources], gained[targets])
    flows = [
        {"source": names[start], "target": names[end], "share": share}
        for start, end, share in zip(sources[source], targets[target], shares(mass * lost.sum()), strict=True)
        if share
    ]
    return sorted(flows, key=lambda flow: -flow["share"])[:MOST_FLOWS]


def _sentence(names: list[str], before: Floats, after: Floats, lost: Floats, gained: Floats) -> str:
    moved, source, target = float(lost.sum()), int(lost.argmax()), int(gained.argmax())
    named = len(names) - len(POOLS)
    to = f"a new label, {names[target]}" if target < named and not before[target] else names[target]
    one_source, one_target = lost[source] >= 0.8 * moved, gained[target] >= 0.8 * moved
    if one_source and one_target and source < named:
        return f"{words.percent(min(lost[source], gained[target]))} of rows moved from {names[source]} to {to}"
    if not before[target] and gained[target] >= 0.5 * moved:
        return f"{words.percent(gained[target])} of rows moved to {to}"
    net = (after - before)[:named]
    ends = sorted({int(net.argmin()), int(net.argmax())}, key=lambda at: -abs(net[at])) if named else []
    clauses = [f"{names[at]} {words.share_change(before[at], after[at])}" for at in ends if abs(net[at]) >= moved / 20]
    lead = f"{words.percent(moved)} of rows moved"
    return f"{lead}: {' and '.join(clauses)}" if clauses else f"{lead} among many small labels"
