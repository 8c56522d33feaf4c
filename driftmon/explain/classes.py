"""Any column of both sides cut into the same few classes, so that two columns can be crossed in a small table."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from driftmon.columns import Floats, Ints, Labels, Numbers
from driftmon.explain import words
from driftmon.explain.explanation import FEW, shares
from driftmon.explain.labels import POOLS, nameable
from driftmon.summaries.counts import Counts
from driftmon.summaries.values import Values

MOST_CLASSES = 10


@dataclass(frozen=True)
class Classes:
    column: str
    names: list[str]  # the last is "empty"
    reference: Ints  # one class a row
    live: Ints


def classes_of(column: str, reference: Numbers | Labels, live: Numbers | Labels) -> Classes:
    if isinstance(reference, Numbers) and isinstance(live, Numbers):
        names, codes = _ranges(reference.values, live.values)
    else:
        assert isinstance(reference, Labels)
        assert isinstance(live, Labels)
        names, codes = _common_labels(reference, live)
    return Classes(column, [*names, "empty"], *codes)


def cross(x: Classes, y: Classes) -> tuple[Floats, Floats]:
    """Return each side's share of rows in every pair of classes, indexed [y, x]."""
    shape = len(y.names), len(x.names)
    before, after = (
        np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape) / max(1, len(rows))
        for rows, columns in ((y.reference, x.reference), (y.live, x.live))
    )
    return before, after


def relation_plot(x: Classes, y: Classes) -> dict[str, Any]:
    before, after = cross(x, y)
    rows, columns = (np.flatnonzero((before + after).sum(axis=axis)) for axis in (1, 0))
    return {
        "type": "relation",
        "x": {"name": x.column, "classes": [x.names[at] for at in columns]},
        "y": {"name": y.column, "classes": [y.names[at] for at in rows]},
        "reference": shares(before[np.ix_(rows, columns)]),
        "live": shares(after[np.ix_(rows, columns)]),
    }


def _ranges(*sides: Floats) -> tuple[list[str], list[Ints]]:
    """Cut numbers at the quantiles of both sides together, and return the names of the classes and each row's."""
    present = [values for values in map(Values.of, sides) if values.mass >= FEW]
    classes = min(MOST_CLASSES, min((int(values.mass) for values in present), default=0) // FEW)
    if classes < 2:
        return ["any value"], [(~np.isfinite(side)).astype(np.intp) for side in sides]
    pooled = np.sort(np.concatenate([values.quantiles((np.arange(100) + 0.5) / 100) for values in present]))
    cuts = pooled[np.arange(1, classes) * len(pooled) // classes].tolist()
    texts = words.numbers(*cuts)
    edges = {float(text.replace(",", "")): text for text in texts}  # the edges in use are the ones shown
    shown = list(edges.values())
    names = [f"up to {shown[0]}", *(f"{low} to {high}" for low, high in pairwise(shown)), f"over {shown[-1]}"]
    return names, [np.where(np.isfinite(side), np.searchsorted(list(edges), side), len(names)) for side in sides]


def _common_labels(*sides: Labels) -> tuple[list[str], list[Ints]]:
    weight: dict[str, float] = {}
    for counts in map(Counts.of, sides):
        for (label, mass), shown in zip(counts.by_label.items(), nameable(counts.masses, counts.mass), strict=True):
            if shown:
                weight[label] = weight.get(label, 0) + mass / counts.mass
    named = sorted(weight, key=lambda label: (-weight[label], label))[: MOST_CLASSES - 1]
    place = {label: at for at, label in enumerate(named)}
    codes: list[Ints] = []
    for side in sides:
        used, rows = np.unique(side.codes, return_inverse=True)
        found = [place.get(side.names[code], len(named)) if code >= 0 else len(named) + 1 for code in used.tolist()]
        codes.append(np.array(found, np.intp)[rows])
    return [*map(words.label, named), POOLS[0]], codes
