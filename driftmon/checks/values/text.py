"""Faults in text that seldom repeats, where only the form can be compared: its length and its kinds of character."""

import heapq
import math
import re
from collections.abc import Iterator
from typing import Any
from zlib import crc32

import numpy as np

from driftmon.calibration.constants import RESHAPED
from driftmon.checks.series import LINEAR, Test, Windows, figure, share_test
from driftmon.columns import Labels
from driftmon.explain import words
from driftmon.labels import full_length, original_text

TEXTS = 500  # of a window are looked at, which gives each share to within 5%
LENGTH = (0.5, 1.0)  # in doublings: base64 adds a third, and hexadecimal doubles
KINDS = {
    "spaces": re.compile(r"\s"),
    "digits": re.compile(r"[0-9]"),
    "capital letters": re.compile(r"[A-Z]"),
    "small letters": re.compile(r"[a-z]"),
    "punctuation": re.compile(r"[!-/:-@\[-`{-~]"),
    "characters beyond ASCII": re.compile(r"[^\x00-\x7f]"),
}


def statistics(sample: Labels) -> dict[str, Any]:
    """Return the typical length of a window's distinct texts, and the share that hold each kind of character."""
    used = (sample.names[code] for code in np.unique(sample.codes[sample.codes >= 0]).tolist())
    chosen = heapq.nsmallest(TEXTS, used, key=lambda label: crc32(label.encode(errors="surrogatepass")))
    if not chosen:
        return {}
    texts = list(map(original_text, chosen))
    shares = {
        kind: figure(sum(bool(pattern.search(own)) for own in texts) / len(texts)) for kind, pattern in KINDS.items()
    }
    length = sum(math.log2(1 + full_length(label)) for label in chosen) / len(chosen)
    return {"texts": len(texts), "length": figure(length), **shares}


def tests(windows: Windows) -> Iterator[Test]:
    if "texts" not in windows.live:
        return
    texts = windows["texts"]

    def sentence(live: float, usual: float) -> str:
        now, before = (words.number(2 ** abs(own) - 1, 2) for own in (live, usual))
        return f"texts are about {now} characters long, against {before} usually"

    for sign in (1, -1):
        yield Test("form", LINEAR, sign * windows["length"], 1 / texts, LENGTH, sentence)
    for kind in KINDS:
        shares = windows[kind]
        for own, what in ((shares, f"texts have {kind}"), (1 - shares, f"texts have no {kind}")):
            # A fault shows as a kind of character that was rare, or as the lack of one that was nearly always there.
            if np.sort(own[:-1])[: (np.isfinite(own[:-1]).sum() + 1) // 2].max(initial=0) < 0.5:
                yield share_test("form", own, texts, RESHAPED, what)
