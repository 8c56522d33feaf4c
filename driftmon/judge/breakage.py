"""The `values` check: faults that W1 is too gentle for. Each is a share of rows whose rate changed threefold."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from driftmon.judge.observed import Observed
from driftmon.judge.rates import Rate, fold_probe
from driftmon.judge.ruler import bulk
from driftmon.judge.verdict import Probe
from driftmon.summary.counts import Counts
from driftmon.summary.values import Values

FEW = 8  # a column with no more distinct values than this is a flag, and each value's rate is tested
DOMINANT = 0.9  # as is the rate of the exceptions, in a column that has one value this often
NAMED_ROWS = 20  # a rarer value may be personal, and is not spelt out

Test = tuple[str, Callable[[Any], float], str, int]  # a name, the share, what it is a share of, and the direction


def breakage_probes(reference: Observed[Any], windows: Sequence[Observed[Any]]) -> list[Probe[Observed[Any]]]:
    kept = reference.present
    tests = _number_tests(kept, reference.rows) if isinstance(kept, Values) else _label_tests(kept, reference.rows)
    return [
        fold_probe(name, partial(_rate, share), reference, windows, subject=subject, direction=direction)
        for name, share, subject, direction in tests
    ]


def _rate(share: Callable[[Any], float], side: Observed[Any]) -> Rate:
    return Rate(min(1.0, max(0.0, round(float(share(side.present)), 12))), side.cautious_rows)


def _label_tests(reference: Counts, rows: float) -> list[Test]:
    def share(labels: Sequence[str], counts: Counts) -> float:
        return float(counts.masses_of(labels).sum()) / counts.mass

    if len(reference.by_label) <= FEW:
        known = sorted(reference.by_label)
        names = [repr(label) if share([label], reference) * rows >= NAMED_ROWS else "a rare label" for label in known]
        each: list[Test] = [
            (f"rate:{label}", partial(share, [label]), f"values are {name}", 0)
            for label, name in zip(known, names, strict=True)
        ]
        return [*each, ("new", lambda counts: 1 - share(known, counts), "values are new labels", 1)]
    if reference.masses.max() >= DOMINANT * reference.mass:
        usual = max(reference.by_label, key=reference.by_label.__getitem__)
        return [("exceptions", lambda counts: 1 - share([usual], counts), f"values are not {usual!r}", 0)]
    return []


def _number_tests(reference: Values, rows: float) -> list[Test]:
    tests = _range_tests(reference)
    median = float(reference.quantiles(0.5))
    distinct = _few_values(reference)
    if len(distinct) > 1:
        names = [
            f"{value:g}" if _share_at(value, reference) * rows >= NAMED_ROWS else "a rare one" for value in distinct
        ]
        return tests + [
            (f"rate:{value}", partial(_share_at, value), f"values are {name}", 0)
            for value, name in zip(distinct, names, strict=True)
        ]
    if _share_at(median, reference) >= DOMINANT:
        tests.append(("exceptions", lambda values: 1 - _share_at(median, values), f"values are not {median:g}", 0))
    if not distinct:
        reach = _rounded(_typical_stray(reference, median) / 2)
        tests.append(("spread", partial(_share_astray, reach), f"values lie over {reach:g} from their median", -1))
    return tests


def _range_tests(reference: Values) -> list[Test]:
    """Values twice as far from the median as the reference's last thousandth, or of a sign that it never had."""
    least, median, most = bulk(reference, 0.001)
    margin = max((most - least) / 4, abs(median) * 1e-5)
    low, high = (
        _rounded(least - max(median - least, margin), margin),
        _rounded(most + max(most - median, margin), margin),
    )
    smallest = bulk(reference, 0)[0]
    below = f"values are below {low:.12g}"
    if low < 0 <= smallest:
        zero_is_odd = smallest > median / 10  # any nearer, and rounding alone makes zeros
        low, below = (math.ulp(0), "values are zero or negative") if zero_is_odd else (0.0, "values are negative")
    edges = reference.quantiles([0.05, 0.95]).tolist()

    # When the whole column has moved, the fence moves with it: that is drift, and not breakage.
    def share_below(values: Values) -> float:
        moved = float(values.quantiles(0.95)) - edges[1]
        return float(values.cdf(low + moved if moved < -margin else low, "left"))

    def share_above(values: Values) -> float:
        moved = float(values.quantiles(0.05)) - edges[0]
        return 1 - float(values.cdf(high + moved if moved > margin else high))

    return [("below", share_below, below, 1), ("above", share_above, f"values are above {high:.12g}", 1)]


def _few_values(values: Values) -> list[float]:
    """The distinct values, or nothing if there are many."""
    found: list[float] = []
    position = 0
    while position < len(values.sorted):
        if len(found) == FEW:
            return []
        found.append(float(values.sorted[position]))
        position = int(values.sorted.searchsorted(found[-1], "right"))
    return found


def _share_at(value: float, values: Values) -> float:
    slack = min(abs(value) * 2e-7, 0.25)  # the same number, after a trip through float32
    return float(values.cdf(value + slack) - values.cdf(value - slack, "left"))


def _typical_stray(values: Values, median: float) -> float:
    """The median distance from the median, among the values that differ from it."""
    below, above = float(values.cdf(median, "left")), 1 - float(values.cdf(median))
    levels = (np.arange(101) + 0.5) / 101 * (below + above)
    return float(
        np.median(np.abs(values.quantiles(np.where(levels < below, levels, levels + 1 - below - above)) - median))
    )


def _share_astray(reach: float, values: Values) -> float:
    median = float(values.quantiles(0.5))
    return float(values.cdf(median - reach, "left") + 1 - values.cdf(median + reach))


def _rounded(value: float, precision: float | None = None) -> float:
    """To two digits of `precision`, so that a sentence can state the very limit that is tested."""
    size = abs(value if precision is None else precision)
    return round(value, 1 - int(np.floor(np.log10(size)))) if size else value
