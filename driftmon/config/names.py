"""Matching the names that people type with the names that exist."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase


def match_columns(pattern: str, names: Collection[str]) -> list[str]:
    """Return the columns that a name or a glob stands for. An exact name wins, so `price[usd]` needs no escape."""
    return [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]


def nearest(name: str, names: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the closest of the names, or an empty string if none is close."""
    folded = {known.casefold(): known for known in names}
    close = get_close_matches(name.casefold()[:200], folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""
