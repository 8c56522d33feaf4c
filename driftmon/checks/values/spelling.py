"""Faults that show in how a label is spelt: a placeholder for a missing value, or a known label in a new spelling."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from driftmon.calibration.constants import FOREIGN, RESPELT
from driftmon.checks.series import Test, Windows, figure, share_test, usual_of
from driftmon.checks.values.numbers import fill_sizes
from driftmon.explain import words
from driftmon.summaries.anonymous import SHARED_ROWS

# The usual disguised missing values, in lower case and without the spaces and brackets round them.
PLACEHOLDERS = {"", "?", "n/a", "null", "\\n", "missing", "undefined", "unknown"}
AMBIGUOUS = {"na", "nan", "nat", "none"}  # where the reference has one of these, it may be North America, or no coupon


@lru_cache(maxsize=1 << 14)  # every window has much the same labels
def _words(label: str) -> str:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", label))  # without accents
    found = re.findall(r"[^\W_]+(?:(?<=\d)\.\d+)*", plain.casefold())  # 19.5 is one word, and no spelling of 19
    return " ".join(re.sub(r"\.0+$", "", word) for word in found)


def _is_placeholder(label: str, known: Collection[str]) -> bool:
    bare = label.strip(" \t<>()[]_#").casefold()
    return bare in PLACEHOLDERS or (bare in AMBIGUOUS and label not in known)


def _stems(label: str) -> set[str]:
    """Return the label's words, and the same without the first or the last, which may be a new prefix or suffix."""
    whole = _words(label)
    return {whole, whole.partition(" ")[2], whole.rpartition(" ")[0]} - {""}


def statistics(
    shares: Mapping[str, float], rows: int, absent: Collection[str], known: Collection[str]
) -> dict[str, Any]:
    """Describe a window's largest labels. `known` are the reference's, of which those in `absent` have no row now."""
    blanks = [(share, label) for label, share in shares.items() if _is_placeholder(label, known)]
    found: dict[str, Any] = {"placeholders": figure(sum(share for share, _ in blanks)), "respelt": 0.0}
    if blanks and round(max(blanks)[0] * rows) >= SHARED_ROWS:
        found["placeholder"] = max(blanks)[1]
    gone = {_words(label): label for label in sorted(absent)}
    new = (label for label in shares if gone and label not in known)
    if respelt := [(shares[label], gone[min(stems)]) for label in new if (stems := _stems(label) & gone.keys())]:
        # Only the old spelling is named, since the new one may be that of a single row.
        found |= {"respelt": figure(sum(share for share, _ in respelt)), "spelling": max(respelt)[1]}
    return found


def tests(windows: Windows) -> Iterator[Test]:
    live, rows = windows.live, windows["rows"]
    if "placeholders" in live:  # also when there are none: a constant label has no other test to show it mended
        named = f"such as {words.label(live['placeholder'])}" if "placeholder" in live else "for a missing value"
        shares = windows["placeholders"]
        least = fill_sizes(usual_of(shares), FOREIGN) or (1.0, None)
        # Chance may explain a single row, but not several in a column that has never had any.
        unheard_of = windows.learnt and shares[-1] * rows[-1] > 1.5 and not np.nanmax(shares[:-1], initial=0)
        worth, what = rows * (np.inf if unheard_of else 1), f"values are a placeholder {named}"
        yield share_test("placeholder", shares, worth, least, what, early="warn")
    if live.get("respelt"):
        what = f"values are a new spelling of {words.label(live['spelling'])}, which is gone"
        # Chance may explain a single row, unless no window has had any stray label.
        strays = "respelt" if live["respelt"] * rows[-1] > 1.5 else "unnamed"
        unheard_of = windows.learnt and not np.nanmax(windows[strays][:-1], initial=0)
        yield share_test(
            "respelt",
            windows["respelt"],
            rows * (np.inf if unheard_of else 1),
            RESPELT,
            what,
            "",
            early="warn",
            may_be_meant=True,
        )
