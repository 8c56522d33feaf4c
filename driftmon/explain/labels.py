"""How a categorical feature changed: which labels lost rows, and which gained them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftmon.columns import Floats
from driftmon.explain import words
from driftmon.explain.explanation import FEW, Explanation, shares
from driftmon.stats.kernel import couple
from driftmon.summaries.counts import Counts

MOST_NAMED, MOST_FLOWS = 10, 5
RARE_SHARE = 0.005
NEARLY_ALL = 0.8  # a sentence may speak of one part of a change alone if it is this share of the whole
# The spaces keep these apart from real labels, which would be quoted.
POOLS = ("other labels", "other new labels", "rare new labels")


class Flow(NamedTuple):
    source: str
    target: str
    share: float  # of all rows


def nameable(masses: Floats, total: float) -> NDArray[np.bool_]:
    """Say which labels are common enough to show. A rare one may be somebody's name or address."""
    return np.asarray(masses >= max(2 * FEW, RARE_SHARE * total))


def explain_labels(reference: Counts, live: Counts, *, plot: bool) -> Explanation:
    labels, old, new = reference.align(live)
    is_common = nameable(old, reference.mass) | nameable(new, live.mass)
    common = np.flatnonzero(is_common).tolist()
    old, new = old / reference.mass, new / live.mass
    gain = (new - old).round(12)
    movers = sorted(common, key=lambda at: (-abs(gain[at]), -old[at], labels[at]))[:MOST_NAMED]
    named = sorted(movers, key=lambda at: (-old[at], -new[at], labels[at]))
    group = len(named) + np.where(old > 0, 0, np.where(is_common, 1, 2))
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
    moved = min(1.0, round(float(lost.sum()), 9))
    respelt = _respellings([labels[at] for at in common], old[common], new[common])
    if len(respelt) > 1 and sum(flow.share for flow in respelt) >= 0.5 * moved:
        flows, example = respelt, f"from {respelt[0].source} to {respelt[0].target}"
        sentence = f"{words.percent(moved)} of rows moved as labels changed their case or spacing, such as {example}"
    else:
        flows, sentence = _flows(names, lost, gained), _sentence(names, moved, before, after, lost, gained)
    return Explanation(sentence, {"flows": [flow._asdict() for flow in flows[:MOST_FLOWS]]}, picture if plot else None)


def _flows(names: list[str], lost: Floats, gained: Floats) -> list[Flow]:
    """Pair the largest losses with the largest gains. Under a 0/1 cost, every pairing is an optimal plan."""
    sources, targets = np.argsort(-lost, kind="stable"), np.argsort(-gained, kind="stable")
    source, target, mass = couple(lost[sources], gained[targets])
    flows = [
        Flow(names[start], names[end], share)
        for start, end, share in zip(sources[source], targets[target], shares(mass * lost.sum()), strict=True)
        if share
    ]
    return sorted(flows, key=lambda flow: -flow.share)


def _respellings(labels: Sequence[str], old: Floats, new: Floats) -> list[Flow]:
    """Return a flow to each new label from the old one that differs from it only in case or spaces, largest first."""

    def folded(label: str) -> str:
        return "".join(label.casefold().split())

    losers = {folded(label): label for loss, label in sorted(zip(old - new, labels, strict=True)) if loss > 0}
    flows = [
        Flow(words.label(losers[folded(label)]), words.label(label), share)
        for label, before, share in zip(labels, old, shares(new), strict=True)
        if not before and folded(label) in losers
    ]
    return sorted(flows, key=lambda flow: (-flow.share, flow.target))


def _sentence(names: list[str], moved: float, before: Floats, after: Floats, lost: Floats, gained: Floats) -> str:
    """Say what share of the rows changed label, and where most of them went."""
    source, target = int(lost.argmax()), int(gained.argmax())
    named, lead = len(names) - len(POOLS), f"{words.percent(moved)} of rows moved"

    def share_of_moved(part: float) -> str:
        return lead if part >= 0.95 * moved else f"{lead}, {words.percent(part / moved)} of them"

    to = f"a new label, {names[target]}" if target < named and not before[target] else names[target]
    if min(lost[source], gained[target]) >= NEARLY_ALL * moved and source < named:
        return f"{share_of_moved(min(lost[source], gained[target]))} from {names[source]} to {to}"
    if not before[target] and gained[target] >= 0.5 * moved and names[target] != POOLS[1]:
        return f"{share_of_moved(gained[target])} to {to}"
    net = (after - before)[:named]
    ends = sorted({int(net.argmin()), int(net.argmax())}, key=lambda at: -abs(net[at])) if named else []
    clauses = [f"{names[at]} {words.share_change(before[at], after[at])}" for at in ends if abs(net[at]) >= moved / 20]
    return f"{lead}: {' and '.join(clauses)}" if clauses else f"{lead} among many small labels"
