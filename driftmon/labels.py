"""Long labels are kept in a short form, so that no summary, result or stored reference holds long text."""

import re
from hashlib import sha256

LONGEST_LABEL = 100  # characters

_KEPT = 60
_SHORTENED = re.compile(rf".{{{_KEPT}}}\.\.\. \[(\d+) chars [0-9a-f]{{16}}\]", re.DOTALL)


def shorten(label: str) -> str:
    """Return a label of up to 100 characters as it is, and a longer one as its start, its length and a digest.

    Distinct labels stay distinct, and shortening twice changes nothing.

    >>> shorten("a" * 1000)[55:]
    'aaaaa... [1000 chars 41edece42d63e8d9]'
    """
    if len(label) <= LONGEST_LABEL:
        return label
    digest = sha256(label.encode(errors="surrogatepass")).hexdigest()[:16]
    return f"{label[:_KEPT]}... [{len(label)} chars {digest}]"


def full_length(label: str) -> int:
    """Return how many characters a label had before it was shortened."""
    found = _SHORTENED.fullmatch(label)
    return int(found[1]) if found else len(label)


def original_text(label: str) -> str:
    """Return the characters of a label that come from the data: all of a short one, or the start of a shortened one."""
    return label[:_KEPT] if _SHORTENED.fullmatch(label) else label
