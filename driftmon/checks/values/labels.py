"""Faults in a column's set of labels, be they text, flags or whole numbers: one appears, vanishes or takes over."""

import heapq
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np

from driftmon.calibration.constants import (
    ALIVE_WINDOWS,
    BURST_RATIO,
    CORROBORATED,
    FILL_RATIO,
    FOREIGN,
    JUMP,
    KNOWN_WINDOWS,
    RARE_RATE,
    SOUND_SHARE,
    STUCK,
)
from driftmon.checks.protocol import ColumnData
from driftmon.checks.recent import Statistics
from driftmon.checks.series import LINEAR, SHARE, Test, Windows, figure, saying, share_test, upper_quartile, usual_of
from driftmon.checks.values import spelling
from driftmon.checks.values.numbers import LOG_VARIANCE, Distinct, distinct_values
from driftmon.columns import Floats
from driftmon.explain import words
from driftmon.summaries.anonymous import RARE, SHARED_ROWS
from driftmon.summaries.counts import Counts
from driftmon.summaries.values import Values

LISTED = 50  # labels of a window: all that hold 2% of its rows
SPELT = 1000  # labels of a window, the largest, are looked at for their spelling
CLOSED = 0.9  # whole numbers are codes, and not quantities, when the same ones hold this share of every window
_SOME_LEVELS = np.arange(1, 9) / 9  # if no quantile at these is whole, the column is no code


@dataclass(frozen=True)
class Vocabulary:
    """The labels that so many of the reference's rows share that they may be stored, however few a window has."""

    common: Collection[str]
    open: bool = False  # most rows have other labels, as in free text
    secret: bool = False  # no label may be stored at all, since each identifies somebody or something


def vocabulary_of(reference: ColumnData) -> Vocabulary:
    if reference.spec.identifier:
        return Vocabulary((), open=True, secret=True)
    common: dict[str, float] = {}
    pools = [cell for cell in reference.profile.sizes if cell.period < 0 and cell.segment is None]
    for cell in pools:
        present, size = reference.summaries.cells[cell], reference.profile.sizes[cell]
        if not present.mass or (isinstance(present, Values) and not _whole(present.quantiles(_SOME_LEVELS)).any()):
            continue
        least = (SHARED_ROWS - 1e-6) / size.rows * size.mass / present.mass
        if isinstance(present, Values):
            shares = _integers(distinct_values(present))
            codes = sum(shares.values()) >= CLOSED
            common |= {name: share for name, share in shares.items() if codes and share >= least}
        else:
            chosen = compress(present.by_label.items(), (present.masses >= least * present.mass).tolist())
            common |= {name: mass / present.mass for name, mass in chosen if name != RARE}
    return Vocabulary(frozenset(common), reference.spec.kind == "categorical" and sum(common.values()) < 0.5)


def of_counts(counts: Counts, rows: int, vocabulary: Vocabulary) -> dict[str, Any]:
    absent = [name for name in vocabulary.common if name not in counts.by_label]
    return {
        "top": figure(float(counts.masses.max()) / counts.mass),
        **_listing(*_largest(counts, 2 * LISTED), rows, vocabulary),
        **spelling.statistics(_largest(counts, SPELT)[0], rows, absent, vocabulary.common),
    }


def _largest(counts: Counts, most: int) -> tuple[dict[str, float], float]:
    """Return the shares of the largest labels, and one that no other label passes. Ties at the cut are left out."""
    masses = counts.masses
    least = np.partition(masses, -most)[-most] if len(masses) > most else 0.0
    chosen = compress(counts.by_label.items(), (masses > least).tolist())
    return {name: mass / counts.mass for name, mass in chosen if name != RARE}, least / counts.mass


def of_integers(distinct: Distinct, rows: int, vocabulary: Vocabulary) -> dict[str, Any]:
    return _listing(_integers(distinct), 0.0, rows, vocabulary) if vocabulary.common else {}


def _integers(distinct: Distinct) -> dict[str, float]:
    """Return the shares of the commonest whole numbers. One that is off by a rounding error still counts."""
    values, shares, _ = distinct
    candidates = np.flatnonzero(shares >= 0.1 / LISTED)
    whole = candidates[_whole(values[candidates])]
    found: dict[str, float] = {}
    for value, share in zip(values[whole].tolist(), shares[whole].tolist(), strict=True):
        name = words.exact(round(value))
        found[name] = found.get(name, 0.0) + share
    return dict(heapq.nlargest(2 * LISTED, found.items(), itemgetter(1)))


def _whole(values: Floats) -> np.ndarray[tuple[int, ...], np.dtype[np.bool_]]:
    return np.asarray(np.abs(values - np.round(values)) < 1e-3)


def _listing(shares: Mapping[str, float], beyond: float, rows: int, vocabulary: Vocabulary) -> dict[str, Any]:
    """List the largest labels that may be named. No label that is missing from `shares` holds more than `beyond`."""
    common: dict[str, float] = {}
    others: dict[str, float] = {}
    cut, unnamed = beyond, beyond
    for name, share in sorted(shares.items(), key=lambda item: (-item[1], item[0])):
        room = len(common) + len(others) < LISTED
        if name in vocabulary.common and room:
            common[name] = figure(share)
        elif name in vocabulary.common:
            cut = max(cut, share)
        elif room and not vocabulary.secret and round(share * rows) >= SHARED_ROWS:
            others[name] = figure(share)
        else:
            unnamed = max(unnamed, share)
    # `cut` and `unnamed` are the largest shares left out, of the vocabulary's labels and of the others.
    return {"labels": common, "others": others, "cut": figure(cut), "unnamed": figure(unnamed)}


def tests(windows: Windows) -> Iterator[Test]:
    top, rows = windows["top"], windows["rows"]
    # A column that was mostly constant, and has varied ever since, is judged by the windows in which it varied.
    constant = np.flatnonzero(top[:-1] == 1)
    if len(constant) and constant[-1] < min(len(top) - 1 - ALIVE_WINDOWS, 2 * len(constant)):
        top = np.where(np.arange(len(top)) > constant[-1], top, np.nan)
    usual = usual_of(top)
    if not usual < 1:  # a column that is constant within a window, such as its month, may step or come alive
        return

    held = f"one value holds {words.percent(top[-1])} of rows, against {words.percent(usual)} usually"
    others, variances = np.log2(1 - top + 0.5 / rows), LOG_VARIANCE / (rows * (1 - usual) + 0.5)
    stuck = saying(f"it is stuck: {held}" if top[-1] > max(usual, CLOSED) else held)
    yield Test("stuck", LINEAR, -others, variances, STUCK, stuck, "wait")
    # Days that are nearly constant can widen that bound past any score, although none of them is wholly so.
    varied = usual < 0.5 and rows[-1] * (1 - usual) >= 2 ** STUCK[1]
    if top[-1] == 1 and varied and windows.learnt and not _saturated(windows):
        yield Test("stuck", LINEAR, STUCK[1] * np.floor(top), 0 * rows, STUCK, stuck)
    if usual >= CLOSED:  # a rare flag moves too few rows for drift to see
        rate = saying(
            f"{words.percent(1 - top[-1])} of rows are exceptions, against {words.percent(1 - usual)} usually"
        )
        yield Test("rate", LINEAR, others, variances, (RARE_RATE, None), rate, "wait", explained_by_events=True)
    if "labels" in windows.live and not _same_labels(windows):
        yield from _set_tests(windows, rows)


def _saturated(windows: Windows) -> bool:
    """Say whether a constant window lies at the usual floor or cap, where a sensor may rest all day."""
    return any(windows[end][-1] == usual_of(windows[end]) for end in ("low", "high"))


def _same_labels(windows: Windows) -> bool:
    """Say whether too little has come or gone since the last few sound windows for any test to alarm. It saves time."""
    if len(windows.trusted) < 3 or not windows.trusted[-3:].all():
        return False
    *last, live = map(_listed, windows.statistics[-4:])
    came = max((live[name] for name in live.keys() - last[0] - last[1].keys() - last[2].keys()), default=0)
    went = max((own[name] for own in last for name in own.keys() - live), default=0)
    smaller, larger = sorted([max(came, windows.live["unnamed"]), went])
    return bool(smaller < CORROBORATED[0] / 2 and larger < FOREIGN[0] / 2)


def _listed(statistics: Statistics) -> dict[str, float]:
    return {**statistics.get("labels", {}), **statistics.get("others", {})}


def _set_tests(windows: Windows, rows: Floats) -> Iterator[Test]:
    names, shares = _table(windows)
    listed = np.isfinite(windows["cut"])
    past, trusted = shares[:-1][listed[:-1]], windows.trusted[listed[:-1]]
    if not len(past):
        return
    usual, seen = np.sort(past, 0)[(len(past) - 1) // 2], (past > 0).sum(0)
    steady = seen >= SOUND_SHARE * len(past)
    if "low" in windows.live and usual[steady].sum() < CLOSED:
        return
    shares[~listed] = np.nan

    # A label that only some of the reference's windows have, and always in bulk, may be an earlier fault.
    vouched = (past[trusted] > 0).any(0) | ((past > 0) & (past < FOREIGN[0])).any(0)
    unknown = ~vouched & (seen <= (1 - SOUND_SHARE) * len(past))
    # One of the vocabulary's may only have been too small to list.
    small = shares[-1] <= FILL_RATIO * usual_of(windows["cut"])
    unknown &= ~(small & np.array([name in windows.live["labels"] for name in names], bool))
    # A recent window's new labels are those that no other window has.
    new = np.maximum((shares * (unknown | (seen == 1) & (len(past) > 1))).max(1, initial=0), windows["unnamed"])
    largest = (shares[-1] * unknown).max(initial=0)
    new[-1] = max(largest, windows.live["unnamed"])
    name = f" {words.label(names[(shares[-1] * unknown).argmax()])}" if 0 < largest >= new[-1] else ""
    routine = BURST_RATIO * upper_quartile(new) if usual_of(new) else 0.0
    least = min(max(FOREIGN[0], routine), 0.5), min(max(FOREIGN[1], routine), 0.5)
    what = f"values are {'the' if name else 'one'} new label{name}"
    changed = np.sort([*(shares[-1] * unknown), *(usual * steady * (shares[-1] == 0)), 0, 0, 0])
    if "low" in windows.live and changed[-3] > changed[-1] / 3:  # whole numbers that come or go together have shifted
        return
    # Where labels have come or gone for good before, as an app's versions do, only a much larger one is news.
    turnover = JUMP * max(_largest_arrival(past), _largest_arrival(past[::-1]))
    yield share_test("new", new, rows, _at_least(least, turnover), what, early="warn", may_be_meant=True)

    # A label that is not listed may only be too small to list.
    common = {name for own in windows.statistics[-2:] for name in own.get("labels", ())}
    unlisted = np.where([name in common for name in names], windows.live["cut"], 2 * new[-1] + windows.live["cut"])
    absent = (shares == 0) & steady & (usual > 2 * unlisted)
    gone = (usual * absent).max(1, initial=0)
    if not gone[-1]:
        return
    label = int((usual * absent[-1]).argmax())
    lost = f"{words.label(names[label])} is gone, and usually holds {words.percent(usual[label])} of values"
    # By chance, one of the labels is absent with a probability of about exp(-rows expected) for each.
    if usual[label] >= max(FOREIGN[0], turnover, math.log(steady.sum() / windows.recent.alpha) / rows[-1]):
        least_lost = (0.99, 0.99 if usual[label] >= FOREIGN[1] else None)
        details = {"reference_share": float(usual[label]), "live_share": 0.0}
        yield Test(
            "gone",
            SHARE,
            1 - shares[:, label],
            0.25 / rows,
            least_lost,
            saying(lost),
            "wait",
            details,
            may_be_meant=True,
        )
    # A label that outlived the new one's coming was replaced by it, and not renamed.
    first = _listed(windows.recent.first_alarm or {})
    replaced = names[label] in first and not first.keys().isdisjoint(compress(names, unknown))
    if new[-1] >= gone[-1] / 2 and not replaced:
        renamed = saying(f"a label was renamed: {lost}, and {words.percent(new[-1])} of {what}")
        least = _at_least(CORROBORATED, turnover)
        yield Test("renamed", SHARE, np.minimum(gone, new), 0.5 / rows, least, renamed, "wait")


def _largest_arrival(shares: Floats) -> float:
    """Return the largest share that a label reached in its first seven windows, of those that were in all seven."""
    if len(shares) <= KNOWN_WINDOWS:
        return 0.0
    first = (shares > 0).argmax(axis=0)
    labels = np.flatnonzero((first > 0) & (first <= len(shares) - KNOWN_WINDOWS))
    early = shares[first[labels] + np.arange(KNOWN_WINDOWS)[:, None], labels]
    return float(early.max(initial=0, where=early.all(axis=0)))


def _at_least(sizes: tuple[float, float], least: float) -> tuple[float, float]:
    return max(sizes[0], least), max(sizes[1], least)


def _table(windows: Windows) -> tuple[list[str], Floats]:
    """Return every listed label, and its share in each window."""
    places: dict[str, int] = {}
    rows: list[int] = []
    columns: list[int] = []
    values: list[float] = []
    for row, own in enumerate(windows.statistics):
        listed = _listed(own)
        rows += [row] * len(listed)
        columns += [places.setdefault(name, len(places)) for name in listed]
        values += listed.values()
    shares = np.zeros((len(windows.statistics), len(places)))
    shares[rows, columns] = values
    return list(places), shares
