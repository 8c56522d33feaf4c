"""Saying what happened to a column in the rows that changed, where one plain thing happened to nearly all of them."""

import numpy as np

from driftmon.columns import Floats, Labels, Numbers
from driftmon.explain import words
from driftmon.explain.changes import Mask
from driftmon.summaries.anonymous import SHARED_ROWS
from driftmon.summaries.profile import present

EMPTY = "is empty"
NEARLY_ALL = 0.9
LEAST_FACTOR = 3.0
_LEVELS = np.linspace(0.1, 0.9, 9)


def effect(column: Numbers | Labels, now: Mask, before: Mask) -> str | None:
    """Complete the sentence "amount ...", given the changed rows and the reference's rows that are like them."""
    known = present(column)
    if 1 - known[now].mean() >= NEARLY_ALL > 1 - known[before].mean():
        return EMPTY
    values = column.codes if isinstance(column, Labels) else column.values
    new, old = values[now & known], values[before & known]
    if min(len(new), len(old)) < SHARED_ROWS or known[now].mean() < NEARLY_ALL * known[before].mean():
        return None
    distinct, counts = np.unique(new, return_counts=True)
    top = distinct[counts.argmax()]
    if counts.max() >= max(SHARED_ROWS, NEARLY_ALL * len(new)) and (old == top).mean() < 0.5:
        return f"is {words.label(column.names[top]) if isinstance(column, Labels) else words.exact(top)}"
    if isinstance(column, Labels):
        return None
    with np.errstate(all="ignore"):  # values near the limits of a float give ratios that fail every comparison
        return _arithmetic(new.astype(np.float64), old.astype(np.float64))


def _arithmetic(new: Floats, old: Floats) -> str | None:
    """Name a factor or a shift, whichever carries the old quantiles closer to the new ones."""
    after, before = np.quantile(new, _LEVELS), np.quantile(old, _LEVELS)
    shift, spread = float(np.median(after - before)), before[-1] - before[0]
    left = np.abs(after - before - shift).mean()
    if min(np.count_nonzero(new), np.count_nonzero(old)) >= SHARED_ROWS:
        sizes = [np.quantile(np.abs(own[own != 0]), _LEVELS) for own in (new, old)]
        ratios = sizes[0] / sizes[1]
        factor = float(np.median(ratios))
        large = max(factor, 1 / factor)
        even = np.abs(np.log(ratios / factor)).mean() < 0.1 * np.log(large)
        if LEAST_FACTOR <= large < np.inf and even and np.abs(after - factor * before).mean() <= left:
            power = 10.0 ** np.round(np.log10(large))
            times = words.number(float(power if abs(np.log(large / power)) < 0.25 else large), 2)
            return f"is about {times} times too {'large' if factor > 1 else 'small'}"
    if left < 0.2 * abs(shift) and 0.25 * spread < abs(shift) < np.inf:
        return f"is about {words.number(abs(shift), 2)} {'higher' if shift > 0 else 'lower'} than usual"
    return None
