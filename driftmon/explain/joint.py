"""Which relation between columns changed, from the rows that the joint check sampled."""

from collections.abc import Mapping, Sequence

import numpy as np

from driftmon.columns import Column, Floats, Labels, Numbers, Vectors
from driftmon.explain import words
from driftmon.explain.classes import Classes, classes_of, cross, relation_plot
from driftmon.explain.explanation import FEW, Explanation
from driftmon.explain.vectors import explain_vectors
from driftmon.summaries.values import Values

Table = Mapping[str, Numbers | Labels]
MOST_PARTNERS = 4
CLEAR = 3.5  # standard errors that a change must reach before a sentence rests on it


def explain_joint(
    view: str,
    drivers: Sequence[str],
    partner: str | None,
    reference: Mapping[str, Column],
    live: Mapping[str, Column],
    *,
    plot: bool,
) -> Explanation:
    """Describe a joint change. `view` names the test that found it, and `partner` best predicts the first driver."""
    first = next(iter(drivers or reference))
    before, after = reference[first], live[first]
    if isinstance(before, Vectors) and isinstance(after, Vectors) and (len(reference) == 1 or view != "residual"):
        return explain_vectors(before.values, after.values, plot=plot)
    old, new = _scalars(reference), _scalars(live)
    others = [name for name in dict.fromkeys((partner, *drivers, *old)) if name is not None and name != first]
    if not others:
        return Explanation(f"the rows moved in {first}")
    y, *rivals = (classes_of(name, old[name], new[name]) for name in (first, *others[:MOST_PARTNERS]))
    x = max(rivals, key=lambda rival: max(CLEAR, _dependence_change(rival, y)))  # the first, unless one is clear
    second = x.column
    leading = list(drivers[:3]) or [first]
    if view == "residual":
        evidence = _correlation(x, y, old, new) or _offset(x, y, old, new) or _combination(x, y)
        sentence = f"the relation between {first} and {second} changed"
    elif view == "neighbour":
        evidence = _combination(x, y) or _directions(leading, old, new, spread=False)
        sentence = "the rows' combinations of values changed"
    elif view == "spread":
        evidence = _directions(leading, old, new, spread=True)
        sentence = "the rows' spread changed"
    else:
        evidence = _directions(leading, old, new, spread=False) or _correlation(x, y, old, new)
        sentence = "the rows shifted as a whole"
    return Explanation(
        f"{sentence}: {evidence}" if evidence else sentence,  # without evidence, the drivers are all there is
        {"relation": [first, second]},
        relation_plot(x, y) if plot else None,
    )


def _scalars(columns: Mapping[str, Column]) -> Table:
    """Replace each vector column by its first dimension."""
    return {name: Numbers(own.values[:, 0]) if isinstance(own, Vectors) else own for name, own in columns.items()}


def _dependence_change(x: Classes, y: Classes) -> float:
    """Return a standardised chi-square of the change in two columns' dependence, apart from their own shares."""
    tables = cross(x, y)
    before, after = (table - np.outer(table.sum(axis=1), table.sum(axis=0)) for table in tables)
    used = tables[0] + tables[1] > 0
    gaps = ((after - before) / _errors(x, *tables))[used]
    return float((np.square(gaps).sum() - len(gaps)) / np.sqrt(2 * len(gaps)))


def _errors(x: Classes, before: Floats, after: Floats) -> Floats:
    """Return the standard error of the change in each share."""
    n, m = len(x.reference), len(x.live)
    pooled = (before * n + after * m) / (n + m)
    return np.asarray(np.sqrt(np.maximum(pooled * (1 - pooled), 1e-12) * (1 / n + 1 / m)))


def _correlation(x: Classes, y: Classes, *sides: Table) -> str | None:
    found, variance = [], 0.0
    for side in sides:
        a, b = side[x.column], side[y.column]
        if not (isinstance(a, Numbers) and isinstance(b, Numbers)):
            return None
        both = np.isfinite(a.values) & np.isfinite(b.values)
        if both.sum() < 2 * FEW:
            return None
        u, v = _ranks(a.values[both]), _ranks(b.values[both])
        if not (u.any() and v.any()):
            return None
        found.append(float(np.mean(u * v) / (u.std() * v.std())))
        variance += 1.06 / (len(u) - 3)  # of Fisher's z for a rank correlation
    old, new = np.arctanh(np.clip(found, -0.9999, 0.9999))
    if abs(found[1] - found[0]) < 0.02 or abs(new - old) < CLEAR * variance**0.5:
        return None
    return f"the rank correlation {words.change(round(found[0], 2), round(found[1], 2))}"


def _ranks(values: Floats) -> Floats:
    """Return ranks that are centred on zero. Tied values share their mean rank."""
    _, which, ties = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(ties) - ties / 2 - len(values) / 2)[which])


def _offset(x: Classes, y: Classes, old: Table, new: Table) -> str | None:
    """Say how much higher or lower y is than before within the same class of x, if the change is clear."""
    before, after = old[y.column], new[y.column]
    if not (isinstance(before, Numbers) and isinstance(after, Numbers)):
        return None
    higher = lower = 0
    gaps = []
    for at in range(len(x.names)):
        usual, now = Values.of(before.values[x.reference == at]), Values.of(after.values[x.live == at])
        if min(usual.mass, now.mass) >= FEW:
            middle = usual.quantile(0.5)
            gaps.append(now.quantile(0.5) / 2 - middle / 2)
            higher += int(np.sum(now.sorted > usual.quantile(0.6)))
            lower += int(np.sum(now.sorted < usual.quantile(0.4)))
    gap = 2 * sorted(gaps)[len(gaps) // 2] if gaps else 0
    if (higher - lower) * np.sign(gap) <= max(CLEAR * (higher + lower) ** 0.5, (higher + lower) / 4):
        return None
    way = "higher" if gap > 0 else "lower"
    return f"for a similar {x.column}, {y.column} is typically {words.number(abs(gap), 2)} {way}"


def _combination(x: Classes, y: Classes) -> str | None:
    """Describe the pair of classes whose share changed by the most standard errors, if the change is clear."""
    before, after = cross(x, y)
    enough = np.maximum(before * len(x.reference), after * len(x.live)) >= FEW
    sureness = np.abs(after - before) / _errors(x, before, after) * enough
    row, column = np.unravel_index(sureness.argmax(), sureness.shape)
    if sureness[row, column] < CLEAR:
        return None
    moved = words.share_change(before[row, column], after[row, column])
    return f"rows with {y.column} {y.names[row]} and {x.column} {x.names[column]} {moved}"


def _directions(names: Sequence[str], old: Table, new: Table, *, spread: bool) -> str | None:
    ways: dict[str, list[str]] = {}
    for name in names:
        if way := _gaps(old[name], new[name]) or _direction(old[name], new[name], spread):
            ways.setdefault(way, []).append(name)
    return ", ".join(f"{words.listing(alike)} {way}" for way, alike in ways.items()) or None


def _mix_changed(column: Classes) -> bool:
    sides = column.reference, column.live
    before, after = (np.bincount(side, minlength=len(column.names)) / len(side) for side in sides)
    return bool(np.any(np.abs(after - before) >= CLEAR * _errors(column, before, after)))


def _gaps(*sides: Numbers | Labels) -> str | None:
    old, new = (side.codes < 0 if isinstance(side, Labels) else ~np.isfinite(side.values) for side in sides)
    rise, error = new.mean() - old.mean(), np.append(old, new).std() * (1 / len(old) + 1 / len(new)) ** 0.5
    return f"{'more' if rise > 0 else 'less'} often empty" if abs(rise) >= max(0.05, CLEAR * error) else None


def _direction(before: Numbers | Labels, after: Numbers | Labels, spread: bool) -> str | None:
    """Say which way a column moved, judged by where its live rows rank among the reference's."""
    if not (isinstance(before, Numbers) and isinstance(after, Numbers)):
        return "in a new mix" if _mix_changed(classes_of("", before, after)) else None
    usual, now = Values.of(before.values), Values.of(after.values)
    if min(usual.mass, now.mass) < FEW:
        return None
    was, ranks = (usual.cdf(side.sorted) + usual.cdf(side.sorted, "left") - 1 for side in (usual, now))
    lean = np.abs(ranks).mean() - np.abs(was).mean() if spread else ranks.mean() - was.mean()
    if abs(lean) <= 2.5 * was.std() * (1 / usual.mass + 1 / now.mass) ** 0.5:
        return None
    return (("narrower", "wider") if spread else ("down", "up"))[int(lean > 0)]
