"""The `values` check: faults that W1 is too gentle for. Each is a share of rows whose rate changed threefold."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from driftmon.calibration.evidence import FittedTest
from driftmon.checks.common import fit_column
from driftmon.checks.protocol import ColumnCheck, ColumnData, EvaluateColumn
from driftmon.checks.rates import Rate, fold_test
from driftmon.columns import Floats
from driftmon.config import Settings
from driftmon.summaries.counts import Counts
from driftmon.summaries.observed import Observed
from driftmon.summaries.scale import trimmed_range
from driftmon.summaries.values import Values

FEW = 8  # a column with no more distinct values than this is a flag, and each value's rate is tested
DOMINANT = 0.9  # as is the rate of the exceptions, in a column that has one value this often
NAMED_ROWS = 20  # a rarer value may be personal, and is not spelt out
MOST_STRETCH = 4  # a column that widens more than this has changed its units
LANDMARKS = [0.05, 0.25, 0.75, 0.95]
PERCENTILES = (np.arange(100) + 0.5) / 100


class Test(NamedTuple):
    name: str
    share: Callable[[Any], float]
    subject: str | Callable[[Any], str]  # completes "2% of ..."
    direction: int = 0
    usual: float | None = None  # the reference's share, where it is not measured like a window's


def fit(reference: ColumnData, settings: Settings) -> EvaluateColumn:
    return fit_column("values", _fitted_tests, "auto", reference, settings)


CHECK = ColumnCheck(0.15, fit, applies=lambda spec: spec.kind != "vector")


def _fitted_tests(reference: Observed[Any], windows: Sequence[Observed[Any]]) -> list[FittedTest[Observed[Any]]]:
    def fitted(test: Test) -> FittedTest[Observed[Any]]:
        before = _rate(test.share(reference.present) if test.usual is None else test.usual, reference)
        return fold_test(
            test.name,
            lambda side: _rate(test.share(side.present), side),
            before,
            windows,
            subject=lambda side: test.subject(side.present) if callable(test.subject) else test.subject,
            direction=test.direction,
        )

    tests = _number_tests if isinstance(reference.present, Values) else _label_tests
    return list(map(fitted, tests(reference.present, reference.rows)))


def _rate(share: float, side: Observed[Any]) -> Rate:
    return Rate(min(1.0, max(0.0, round(float(share), 12))), side.cautious_rows)


def _label_tests(reference: Counts, rows: float) -> Iterator[Test]:
    def share(labels: Sequence[str], counts: Counts) -> float:
        return float(counts.masses_of(labels).sum()) / counts.mass

    if len(reference.by_label) <= FEW:
        known = sorted(reference.by_label)
        for label in known:
            name = repr(label[:40]) if share([label], reference) * rows >= NAMED_ROWS else "a rare label"
            yield Test(f"rate:{label}", partial(share, [label]), f"values are {name}")
        yield Test("new", lambda counts: 1 - share(known, counts), "values are new labels", 1)
    elif reference.masses.max() >= DOMINANT * reference.mass:
        usual = max(reference.by_label, key=reference.by_label.__getitem__)
        yield Test("rate", lambda counts: 1 - share([usual], counts), f"values are not {usual[:40]!r}")


def _number_tests(reference: Values, rows: float) -> Iterator[Test]:
    yield from _range_tests(reference, rows)
    median, distinct = float(reference.quantiles(0.5)), _few_values(reference)
    if len(distinct) > 1:
        for value in distinct:
            name = f"exactly {value:.10g}" if _share_at(value, reference) * rows >= NAMED_ROWS else "a rare one"
            yield Test(f"rate:{value}", partial(_share_at, value), f"values are {name}")
    elif _share_at(median, reference) >= DOMINANT:
        yield Test("rate", lambda values: 1 - _share_at(median, values), f"values are not {median:.10g}")
    if not distinct:
        yield _spread_test(reference, median)


def _range_tests(reference: Values, rows: float) -> Iterator[Test]:
    """Values twice as far from the median as the reference's last thousandth, or of a sign that it never had."""
    # That thousandth may itself be sentinels, so it counts for no more than a few bulks beyond the bulk.
    low, median, high = trimmed_range(reference, rows, 0.01)
    least, _, most = trimmed_range(reference, rows, 0.001)
    least, most = max(least, low - 2 * (high - low)), min(most, high + 2 * (high - low))
    margin = max((most - least) / 4, abs(median) * 1e-5 if least == most else 0)
    usual = reference.quantiles(LANDMARKS).tolist()

    def fence(values: Values, end: float, side: int) -> float:
        """When the whole column has moved or widened, the fence goes with it: that is drift, and not breakage."""
        now = values.quantiles(LANDMARKS).tolist()
        trailing = 0 if side > 0 else -1
        moved = now[trailing] - usual[trailing]
        stretch = min(MOST_STRETCH, (now[2] - now[1]) / (usual[2] - usual[1])) if usual[2] > usual[1] else 1
        reach = (abs(end - median) + max(abs(end - median), margin)) * (stretch if stretch > 1.25 else 1)
        return _rounded(median + side * reach + (moved if side * moved > margin else 0), margin)

    def beyond(name: str, end: float, side: int) -> Test:
        def share(values: Values) -> float:
            limit = fence(values, end, side)
            return float(1 - values.cdf(limit) if side > 0 else values.cdf(limit, "left"))

        return Test(name, share, lambda values: f"values are {name} {fence(values, end, side):,.12g}", 1)

    # A column that is positive but for its own sentinels is still a positive column.
    smallest = trimmed_range(reference, rows, 0)[0]
    if low > 0 and reference.cdf(0) == reference.cdf(-low):
        smallest = float(reference.quantiles(reference.cdf(0) + 0.5 / rows))
    if not fence(reference, least, -1) < 0 <= smallest:
        yield beyond("below", least, -1)
    elif smallest > median / 10:  # any nearer, and rounding alone makes zeros
        yield Test("below", lambda values: float(values.cdf(0)), "values are zero or negative", 1)
    else:
        yield Test("below", lambda values: float(values.cdf(0, "left")), "values are negative", 1)
    yield beyond("above", most, 1)


def _spread_test(reference: Values, median: float) -> Test:
    """A collapsed spread leaves few values any way from their median."""
    below, above = float(reference.cdf(median, "left")), 1 - float(reference.cdf(median))
    levels = PERCENTILES * (below + above)
    others = reference.quantiles(np.where(levels < below, levels, levels + 1 - below - above))
    reach = float(np.sort(np.abs(others - median))[len(others) // 2]) / 2
    reach = _rounded(reach, reach)

    def astray(values: Values, centres: ArrayLike) -> Floats:
        return np.asarray(values.cdf(np.subtract(centres, reach), "left") + 1 - values.cdf(np.add(centres, reach)))

    # By chance a small window's median may land on the reference's densest stretch, so that is what it must beat.
    densest = float(astray(reference, reference.quantiles(PERCENTILES)).min())
    subject = f"values are more than {reach:,g} from their median"
    return Test("spread", lambda values: float(astray(values, values.quantiles(0.5))), subject, -1, densest)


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


def _rounded(value: float, precision: float) -> float:
    """To two digits of `precision`, so that a sentence can state the very limit that is tested."""
    return round(value, 1 - math.floor(math.log10(precision))) if precision and math.isfinite(value) else value
