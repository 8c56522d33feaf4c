"""A reference may hold an incident of its own. Left in, it would widen every ruler and threshold, and hide the next."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from driftmon.judge.learning import MIN_WINDOWS
from driftmon.judge.observed import Observed
from driftmon.judge.verdict import Probe, Reading
from driftmon.summaries.profile import merge_summaries

Build = Callable[[Observed[Any], Sequence[Observed[Any]]], Sequence[Probe[Observed[Any]]]]

MOST_INCIDENTS = 3
GAP = 2.5


def without_incidents(
    build: Build, reference: Observed[Any], windows: Sequence[Observed[Any]]
) -> Sequence[Probe[Observed[Any]]]:
    """Probes that score against the reference's sound windows. Their `distance` is still from all of it."""
    probes = build(reference, windows)
    wild = {len(windows) - probe.variation.windows + index for probe in probes for index in _incidents(probe)}
    if not wild or len(wild) > len(windows) / 4:
        return probes
    sound = [window for index, window in enumerate(windows) if index not in wild]
    totals = np.sum([(window.rows, window.mass, window.all_rows) for window in sound], axis=0)
    share = totals[1] / reference.mass  # units recur between windows, so the windows' own worth does not add up
    pooled = Observed(
        merge_summaries([window.present for window in sound]),
        min(totals[0], reference.rows),
        totals[1],
        min(totals[2], round(reference.all_rows * share, 6)),
    )
    whole = {probe.name: probe for probe in probes}
    note = f" The score leaves out {len(wild)} of the reference's windows, as far from all the others."
    return [replace(_with_distance(probe, whole.get(probe.name)), note=note) for probe in build(pooled, sound)]


def _incidents(probe: Probe[Any]) -> list[int]:
    """The windows that are critically far out, and far beyond all the others, unless that keeps happening."""
    variation = probe.variation
    if variation.windows < MIN_WINDOWS:
        return []
    scores = np.hypot(variation.from_rest, variation.noise)
    ordered = np.sort(scores)[::-1]
    # The lowest clear gap in the top quarter: a heavy tail has large scores, but no gap.
    gaps = np.flatnonzero((ordered[:-1] > np.maximum(GAP * ordered[1:], probe.bounds.critical))[: len(scores) // 4])
    if not len(gaps):
        return []
    wild = scores >= ordered[gaps[-1]]
    episodes = np.count_nonzero(np.diff(wild, prepend=False) & wild)
    # A weekly rhythm has an episode in every seven windows.
    return np.flatnonzero(wild).tolist() if episodes <= min(MOST_INCIDENTS, variation.set_aside) else []


def _with_distance(probe: Probe[Any], whole: Probe[Any] | None) -> Probe[Any]:
    def read(live: Any) -> Reading | None:
        reading = probe.read(live)
        if reading and reading.distance is not None and whole and (exact := whole.read(live)):
            return replace(reading, distance=exact.distance)
        return reading

    return replace(probe, read=read)
