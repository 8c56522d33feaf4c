"""Formatting of numbers, shares, labels and lists for use in sentences."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

MOMENT = "seconds since 1970"  # the units of a date or a timestamp


def number(value: float, digits: int = 3) -> str:
    """Format a number to this many significant digits, as in 0.0412, 27,000 or 1.5e+12."""
    short = f"{value + 0.0:.{digits}g}"
    if not 1e-4 <= abs(value) < 10.0 ** max(9, digits + 3):
        return short
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{float(short):,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def numbers(*values: float) -> list[str]:
    """Format several numbers with the same count of digits, which is enough to show how far apart they are."""
    half_range = max(values) / 2 - min(values) / 2
    needed = math.ceil(math.log10(max(map(abs, values)) / half_range) + 0.5) if half_range else 6
    return [number(value, min(max(3, needed), 17)) for value in values]


def exact(value: float) -> str:
    """Format a value that many rows share with all its digits, so that people can search for it."""
    return f"{value + 0.0:.15g}" if abs(value) >= 1e6 else f"{value + 0.0:.7g}"


def percent(share: float) -> str:
    """Format a share as a percentage, without ever rounding it to 0% or to 100%."""
    if 0.99 < share < 1:
        return f"{min(math.floor(share * 1000), 999) / 10}%"
    return "under 0.01%" if 0 < share < 1e-4 else f"{number(100 * share, 2)}%"


def change(before: float, after: float, units: str | None = None) -> str:
    if units == MOMENT and max(abs(before), abs(after)) < 6e10:  # within the years that a datetime holds
        gap, epoch = abs(after - before), datetime(1970, 1, 1, tzinfo=UTC)
        shown = 10 if gap >= 3 * 86_400 else 16 if gap >= 180 else 23
        old, new = (f"{epoch + timedelta(seconds=value):%Y-%m-%d %H:%M:%S.%f}"[:shown] for value in (before, after))
        return f"moved from {old} to {new}" + (" UTC" if shown > 10 else "")
    old, new = numbers(before, after)
    return with_units(f"{'rose' if after > before else 'fell'} from {old} to {new}", units)


def share_change(before: float, after: float) -> str:
    old, new = percent(before), percent(after)
    if old == new:
        old, new = (f"{text}%" for text in numbers(100 * before, 100 * after))
    return f"{'rose' if after > before else 'fell'} from {old} to {new}"


def with_units(text: str, units: str | None) -> str:
    return f"{text} {units}" if units else text


def label(text: str) -> str:
    """Quote a label unless it is one plain word, so that stray spaces and empty labels show.

    It is never cut, since two labels may differ anywhere. The reader has already shortened very long ones.
    """
    return text if re.fullmatch(r"[\w.+-]+", text) else repr(text)


def listing(items: Sequence[str], most: int = 3) -> str:
    """Join items as in 'a and b' or 'a, b, c and 4 more'. One or two extra items are named instead of counted."""
    *first, last = items if len(items) <= most + 2 else [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(first)} and {last}" if first else last


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"
