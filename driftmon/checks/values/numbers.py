"""Faults in a numeric column: a change of units, sentinels and far values, and gaps filled with one value."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from driftmon.calibration.constants import (
    BURST_RATIO,
    CORROBORATED,
    FAR,
    FILL_RATIO,
    FOREIGN,
    RESCALED,
    SHRUNK,
    SOUND_SHARE,
    SPOILT,
)
from driftmon.checks.series import LINEAR, SHARE, Test, Windows, figure, saying, share_test, upper_quartile, usual_of
from driftmon.columns import Floats
from driftmon.explain import words
from driftmon.summaries.anonymous import SHARED_ROWS
from driftmon.summaries.values import Values

LOG_VARIANCE = 1 / math.log(2) ** 2  # of the base-2 logarithm of a count, times that count
SIZE_VARIANCE = 6.0  # of a median's base-2 logarithm, times its rows, if values vary by a factor of four
END_VARIANCE = 0.4  # of the base-2 logarithm of the largest of about a hundred lognormal values
SHORT = 2000  # values, up to which all of a column's are looked at
GLIMPSE = np.linspace(0, 1, 501)  # the quantiles of a longer one that are: every value that 0.2% of rows share
_EVEN_LEVELS = (np.arange(51) + 0.5) / 51
DIGITS = 6  # float32 holds no more
UNROUNDED = -400  # stands for the last place of a value that uses all its digits
TIED_ROWS, TIED_SHARE = 3, 0.0005  # an extreme value that so many rows share, by both counts, is no stray reading


class Distinct(NamedTuple):
    values: Floats  # ascending
    shares: Floats  # of the rows that have each
    below: Floats  # and that have less


def distinct_values(values: Values) -> Distinct:
    """Of a long column, only the values at even steps and the two at each end are taken. No common one is left out."""
    ordered = values.sorted
    if len(ordered) > SHORT:
        inner = ordered.searchsorted(ordered[0], "right"), ordered.searchsorted(ordered[-1]) - 1
        ends = ordered.take([0, *inner, len(ordered) - 1], mode="clip")
        ordered = np.sort(np.concatenate([values.quantiles(GLIMPSE), ends]), kind="stable")
    distinct = ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])]
    below = values.cdf(distinct, "left")
    return Distinct(distinct, (values.cdf(distinct) - below).round(12), below)


def small_value(reference: Values) -> float:
    """Return the lowest decile of a column's positive values, or 0 if it has none."""
    rest = reference.share_up_to(0.0) if reference.mass else 1.0
    return reference.quantile(rest + (1 - rest) / 10) if rest < 1 else 0.0


@np.errstate(over="ignore", invalid="ignore")
def statistics(values: Values, distinct: Distinct, rows: int, small: float) -> dict[str, Any]:
    """Describe one window's values. A figure that cannot be had, such as a constant's spread, is left out.

    `small` is the reference's `small_value`.
    """
    shares, least, most = distinct.shares, distinct.values.item(0), distinct.values.item(-1)
    top = shares.item(commonest := int(shares.argmax()))
    tail = 0.01 * (1 - top)  # of the rows that vary, so that a rare event's size is part of the range
    low, lower, middle, upper, high = map(values.quantile, (tail, 0.25, 0.5, 0.75, 1 - tail))
    tied = [round(shares.item(end) * rows) >= max(TIED_ROWS, TIED_SHARE * rows) for end in (0, -1)]
    low, high = least if tied[0] else low, most if tied[1] else high
    zero = values.share_up_to(0.0) - values.share_below(0.0)
    spike, spike_value = _spike(distinct)
    sentinel = _negative_sentinel(values, distinct.values, shares, rows)
    negative = 0.0 if sentinel else values.share_below(0.0)
    found = {
        "top": top,
        "distinct": len(shares),
        "zero": zero,
        "small": values.share_up_to(small) - values.share_below(-small) - zero,
        "spike": spike,
        "beside": max((shares.item(at) for at in (commonest - 1, commonest + 1) if 0 <= at < len(shares)), default=0.0),
        "sentinel": sentinel,
        "negative": negative,
        "negative_size": math.log2(-values.quantile(negative / 2)) if negative else math.nan,
        **(_depths(values, zero, least or distinct.values.item(1)) if least >= 0 < most else {}),
        "above_one": 1 - values.share_up_to(1.0 + 10.0**-DIGITS),
        "size": _log_distance(values, 0.0),
        "spread": _log_distance(values, middle),
        "decimal": _decimal_place(distinct.values),
    }
    # Quantiles are kept to a thousandth of their range, so that none is a row's own value.
    places = 3 - math.floor(math.log10(span)) if (span := high / 2 - low / 2 or abs(high)) else 0
    quantiles = {"low": low, "lower": lower, "middle": middle, "upper": upper, "high": high}
    return {
        **{name: figure(value) for name, value in found.items() if math.isfinite(value)},
        **{
            name: round(value, places) if abs(value) < 1e300 else math.copysign(1e300, value)
            for name, value in quantiles.items()
        },
        **({"spike_value": spike_value} if spike * rows >= SHARED_ROWS else {}),
    }


def _spike(distinct: Distinct) -> tuple[float, float]:
    """Return the largest share of one value, and that value.

    A value at either end does not count unless it stands apart, since a sensor's floor or a cap gathers rows by nature.
    """
    values, shares, below = distinct
    if len(values) > 2:
        inside = np.minimum(below, 1 - below - shares) >= (1 - shares) / 10
        first, second, last_but_one, last = map(values.item, (0, 1, -2, -1))
        inside[0] = second - first >= last - second or first < 0 <= second
        inside[-1] = last - last_but_one >= last_but_one - first
        shares = shares * inside
    return shares.item(largest := int(shares.argmax())), values.item(largest)


def _negative_sentinel(values: Values, distinct: Floats, shares: Floats, rows: int) -> float:
    """Return the share of the only negative value, if it stands out from the lowest of the rest.

    It does if it is far commoner than they are, or further from them than their lowest tenth is wide. Where only a row
    or two have it, it must lie further off still.
    """
    if len(distinct) < 2 or not distinct[0] < 0 <= distinct[1]:
        return 0.0
    tenth = values.quantile(shares[0] + (1 - shares[0]) / 10) - distinct[1]
    apart = distinct[1] - distinct[0] > tenth * max(1, TIED_ROWS / (shares[0] * rows))
    return float(shares[0]) if apart or shares[0] >= TIED_ROWS * np.median(shares[1:10]) else 0.0


def _log_distance(values: Values, centre: float) -> float:
    """Return log2 of the median distance from `centre`, among the values that differ from it."""
    below, above = values.share_below(centre), 1 - values.share_up_to(centre)
    if below + above < 1e-12:
        return math.nan
    levels = _EVEN_LEVELS * (below + above)
    levels[levels.searchsorted(below) :] += 1 - below - above
    distances = np.abs(values.quantiles(levels) - centre)
    distances.sort()
    distance = distances.item(len(levels) // 2)
    return min(math.log2(distance), 1000.0) if distance else math.nan  # so that 2 to this power is a float


def _depths(values: Values, zero: float, least: float) -> dict[str, float]:
    """Return by how many doublings the 1st percentile and the least of the values above 0 lie under their 75th."""
    low, upper = (values.quantile(zero + (1 - zero) * level) for level in (0.01, 0.75))
    if low <= 0:
        return {}
    return {"depth": math.log2(upper) - math.log2(low), "deepest": math.log2(upper) - math.log2(least)}


def _decimal_place(distinct: Floats) -> float:
    """Return the place of the last digit that values use: 0 for whole numbers, -2 for cents, 3 for round thousands."""
    sizes = np.abs(distinct[:: 1 + len(distinct) // 32])
    sizes = sizes[sizes > 1e-300, None]
    if not len(sizes):
        return math.nan
    places = np.floor(np.log10(sizes)) - np.arange(DIGITS + 1)
    multiples = sizes / 10**places
    whole = np.abs(multiples - np.round(multiples)) <= multiples * 1.5e-7
    places[:, -1], whole[:, -1] = UNROUNDED, True
    # One value in ten ends in 0 by chance, and a few may be interpolated, so the lower quartile is taken.
    return float(np.sort(places[np.arange(len(sizes)), whole.argmax(1)])[len(sizes) // 4])


def of_identifiers(found: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the `statistics` that show no value. An identifier's range means nothing, but a negative one is a fill."""
    shares = {name: found[name] for name in ("top", "distinct", "zero", "spike", "beside", "decimal") if name in found}
    sizes = {name: round(found[name], 1) for name in ("size", "spread") if name in found}
    return {**shares, **sizes, "sentinel": found["sentinel"] + found["negative"]}


def tests(windows: Windows) -> Iterator[Test]:
    if "zero" in windows.live and np.isfinite(windows["zero"][:-1]).any():
        yield from _unit_tests(windows)
        yield from _sentinel_tests(windows)
        yield from _fill_tests(windows)
        if "low" in windows.live:
            yield from _range_tests(windows)
            yield from _excess_zero_tests(windows)


def _unit_tests(windows: Windows) -> Iterator[Test]:
    """New units multiply the values' size, their spread and their last decimal place alike. Two of these must agree."""
    if 1 > windows.live["spike"] >= 0.5 > FILL_RATIO * usual_of(windows["top"]):
        return  # the typical value is then a sentinel, which other tests name
    size, spread, place = (own - usual_of(own) for own in map(windows.__getitem__, ("size", "spread", "decimal")))
    distinct, sign = windows["distinct"], 1 if size[-1] > 0 else -1

    sized = windows["rows"] * (1 - windows["zero"]) + 1e-9
    noise = SIZE_VARIANCE / sized * (1 + 5 / sized)  # the median of a handful is far from normal

    def sentence(live: float, usual: float) -> str:
        now = windows.live["size"]
        after, before = (words.number(2.0 ** min(float(own), 1023.999)) for own in (now, now - size[-1]))
        typical = f"typically {after}, against {before} usually"
        if live - usual < RESCALED[0]:
            return f"values are {typical}"
        times = words.number(2 ** min(abs(size[-1]), 1000), 2)
        return f"values are {times} times {'larger' if sign > 0 else 'smaller'}, as if in other units: {typical}"

    # Rounded values that keep their last place are less likely to have new units, as on a stormy day at an airport.
    doubt = not place[-1] and windows.live.get("decimal") != UNROUNDED
    least = RESCALED[0] + doubt, RESCALED[1] + doubt
    factors = np.minimum(sign * size, sign * spread)
    if sign > 0:  # larger values, even in some of the rows, stretch the range too: at least by the factor's square root
        ranges = windows["high"] / 2 - windows["low"] / 2
        ranges = np.log2(np.where(ranges > 0, ranges, np.nan))
        stretched: Floats = np.fmin(2 * (ranges - usual_of(ranges)), np.inf)
        factors = np.minimum(factors, stretched)
    yield Test("units", LINEAR, factors, np.maximum(noise, LOG_VARIANCE / distinct), least, sentence)
    # A single value may be round by chance, so coarser values need two more zeros between them.
    moved = sign * place * (distinct if sign > 0 else 2) >= 2
    if moved[-1] and moved[:-1].mean() <= 1 - SOUND_SHARE:
        yield Test("units", LINEAR, np.where(moved, sign * size, 0 * size), 0 * noise, RESCALED, sentence)


def _sentinel_tests(windows: Windows) -> Iterator[Test]:
    if (windows["negative"][:-1] > 0).any():
        return
    sentinels, rows, low = windows["sentinel"], windows["rows"], windows["low"][-1]
    what = f"values are {words.exact(low)}" if sentinels[-1] and low < 0 else "values are negative"
    if upper_quartile(sentinels):  # a standing one has a share, which varies by chance as any does
        yield share_test("negative", sentinels, rows, SPOILT, what)
    else:
        yield share_test("negative", sentinels, rows * np.inf, CORROBORATED, what)


def _range_tests(windows: Windows) -> Iterator[Test]:
    """Far values are measured from the window's own quartiles, so that a column that moves takes its range along."""
    low, lower, middle, upper, high = (windows[name] for name in ("low", "lower", "middle", "upper", "high"))
    rows = windows["rows"]
    least, most = -upper_quartile(-low), upper_quartile(high)
    width = most - least
    if not (
        varies := width > 0 and usual_of(windows["top"]) < 1
    ):  # a constant has no range to go by, but it has a size
        width = max(width, abs(most)) or 1.0
    # The range rests on the rows that vary, and each end on a hundredth of those, or on one.
    # The sizes of rare events have heavier tails than everyday values, so their ends vary up to twice as much.
    varying = rows * (1 - (top := usual_of(windows["top"])))
    variances = LOG_VARIANCE / (varying + 0.5) + (1 + top) * END_VARIANCE / np.maximum(varying / 100, 1)
    furthest = low[-1] if least - low[-1] > high[-1] - most else high[-1]  # also where sentinels pass a quartile
    for name, end, quartile, other_end in (("below", low, upper, high), ("above", high, lower, low)):
        # A column that widens does so on both sides, and far values leave the other side as it was. A normal range is
        # about 6 times the span from the median to a quartile, and 3 times that from there to the end.
        own = np.minimum(6 * np.abs(quartile - middle), 3 * np.abs(other_end - quartile))
        # A skewed column's short side is held to its own usual reach.
        reach = np.abs(end - quartile)
        widths = np.maximum(min(max(2 * upper_quartile(reach), width / 4), width) if varies else width, own)
        far = np.log2(np.maximum(reach, widths)) - np.log2(widths)
        yield Test(name, LINEAR, far, variances, FAR, partial(_reaching, float(furthest), least, most))
    # A temperature wanders across zero. A steady column whose values come back mirrored has lost its sign.
    steady = upper_quartile(lower) + upper_quartile(-lower) <= usual_of(upper - lower) / 2
    if least >= 0 and steady and abs(windows["negative_size"][-1] - usual_of(windows["size"])) <= 1:
        yield share_test("negative", windows["negative"], rows, FOREIGN, "values are negative", early="warn")
    if least > 0 and steady:  # smaller units in some of the rows lie near the rest, except on a logarithmic scale
        said = f"some values are far smaller than the rest, and usually few lie under {words.number(least)}"
        depths = np.append(windows["deepest"][:-1], windows["depth"][-1])  # what a few rows usually have is no fault
        yield Test("smaller", LINEAR, depths, LOG_VARIANCE / np.maximum(rows / 100, 1), SHRUNK, saying(said))
    if least >= 0 and usual_of(high) >= 0.5 and most <= 1 and usual_of(windows["distinct"]) > SHARED_ROWS:
        yield share_test("bounds", windows["above_one"], rows, FOREIGN, "values are above 1")  # a probability


def _reaching(end: float, least: float, most: float, *_: float) -> str:
    return "values reach {}, and usually lie between {} and {}".format(*words.numbers(end, least, most))


def _fill_tests(windows: Windows) -> Iterator[Test]:
    """Gaps are filled with zero, or with some other constant such as a mean.

    Where one value usually holds most rows, the shares of values are the population's mix. Only zeros can then be told,
    where they were few and lie among other values. A flag's zeros and a calendar's step to zero are no fills.
    """
    if usual_of(windows["top"]) >= 0.5:
        least = fill_sizes(upper_quartile(windows["zero"]), SPOILT)
        if least and windows.live["top"] < 1 and usual_of(windows["high"]) != 1:
            yield share_test("zero", windows["zero"], windows["rows"], least, "values are exactly 0", early="wait")
        return
    top, value = usual_of(windows["top"]), windows.live.get("spike_value")
    named = "one and the same" if value is None else f"exactly {words.exact(value)}"
    commonest = f", and usually no value holds over {words.percent(top)}"
    fills = [("zero", windows["zero"], FILL_RATIO, "exactly 0", ", against {} usually")]
    # A column that narrows, or is rounded, gathers on few values. Then the commonest has neighbours of like size.
    alone = windows.live["top"] > 2 * windows.live["beside"]
    if alone and not windows["spread"][-1] < usual_of(windows["spread"]) - 1:
        fills.append(("spike", windows["spike"], FILL_RATIO, named, commonest))
    if alone and windows.live["top"] > max(windows.live["spike"], windows.live["zero"]):  # an end needs a larger pile
        fills.append(
            ("clipped", windows["top"], FILL_RATIO * BURST_RATIO, "one and the same, at an end of the range", commonest)
        )
    for name, shares, ratio, what, against in fills:
        if least := fill_sizes(usual_of(shares) if name == "zero" else top, SPOILT, ratio):
            yield share_test(name, shares, windows["rows"], least, f"values are {what}", against, early="wait")


def _excess_zero_tests(windows: Windows) -> Iterator[Test]:
    """On a calm day the wind is often 0, but also often light. A fill brings zeros without small values."""
    zero, small = windows["zero"], windows["small"]
    quantity = usual_of(windows["top"]) < 0.5 and usual_of(windows["distinct"]) > SHARED_ROWS
    # The calmer the day, the more of its small values round to 0, so those beyond the usual share count twice.
    excess = np.maximum(zero - small - np.maximum(small - usual_of(small), 0), 0)
    if quantity and windows.learnt and (zero[:-1] > 0).any() and not usual_of(excess):
        said = f"{words.percent(zero[-1])} of values are exactly 0, although few others are small"
        yield Test("zero", SHARE, excess, 0.25 / windows["rows"], SPOILT, saying(said))


def fill_sizes(usual: float, least: tuple[float, float], ratio: float = FILL_RATIO) -> tuple[float, float] | None:
    """Raise the least scores to that of a share `ratio` times the usual one. Return None if there can be none such."""
    rise = (ratio - 1) * usual / (1 - usual) if usual < 1 else 1.0
    return (max(least[0], rise), max(least[1], rise)) if rise < 1 else None
