"""The `volume` check: how many rows came, whether some hours have none, and whether a segment came or went."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import compress
from typing import Any

import numpy as np

from driftmon.calibration.bounds import median
from driftmon.calibration.constants import EMPTY_TIME, FEWER_ROWS, FOREIGN, MORE_ROWS, SOUND_WINDOWS
from driftmon.calibration.evidence import Evidence, Outcome
from driftmon.checks.protocol import EvaluateTable, LiveTable, ReferenceTable, TableCheck
from driftmon.checks.recent import Observation, Recent, Statistics
from driftmon.checks.series import LINEAR, SHARE, WEEK, Test, Windows, figure, saying, share_test, usual_of
from driftmon.checks.values.numbers import LOG_VARIANCE
from driftmon.columns import Floats
from driftmon.explain import words
from driftmon.planning.plan import RunPlan
from driftmon.result import Check, Limits
from driftmon.summaries.cells import OTHER_SEGMENT, TIME_BINS

NEW_SEGMENTS = 5  # the largest get a check of their own
MEMORY = 3 * 7 * 24  # three of each hour of the week, for an hourly monitor
_BUSINESS: Mapping[str, Any] = {"explained_by_events": True, "may_be_meant": True}  # may change any volume
FIRST_WEEK = "The usual volume is still being learnt: no earlier window lies at this time of the week."


def fit(reference: ReferenceTable) -> EvaluateTable:
    profile, min_rows = reference.profile, reference.settings.min_rows
    known = {name for period, counts in profile.segment_counts.items() if period < 0 for name in counts.by_label}

    def evaluate(live: LiveTable) -> Iterator[Evidence]:
        size, bins = live.profile.sizes.get(live.period.live()), live.profile.time_bins.get(live.period.index)
        if live.period.index >= 0 and live.profile.layout.bounds:
            if size is None:
                yield Evidence(Check("volume", None), statistics={"mass": 0, "rows": 0})
            else:
                found = {"mass": size.mass, "rows": figure(size.effective_rows())}
                times = {} if bins is None else {"bins": [round(own, 3) for own in (bins / size.mass).tolist()]}
                empty = {} if bins is None else {"empty": np.flatnonzero(bins == 0).tolist()}
                yield Evidence(Check("volume", None), statistics={**found, **times, **empty})
        if not reference.settings.segment_by:
            return
        if size is None or size.rows < min_rows:
            reason = "There are too few rows to tell this segment's share."
            yield from (Evidence(Check("volume", None, segment, reason=reason)) for segment in reference.segments)
            return
        # Each segment is judged by its share, so that a small delivery alarms once and not in every segment.
        masses = dict(live.profile.segment_counts[live.period.index].by_label)
        large = (name for name in masses.keys() - known if masses[name] >= min_rows * size.mass / size.rows)
        new = sorted(large, key=lambda name: (-masses[name], name))[:NEW_SEGMENTS]
        masses[OTHER_SEGMENT] = sum(masses[name] for name in masses.keys() - profile.layout.segments)
        for segment in [*reference.segments, *new]:
            share = figure(min(1.0, masses.get(segment, 0.0) / size.mass))
            found = {"share": share, "rows": figure(size.effective_rows())}
            yield Evidence(Check("volume", None, segment), statistics={**found, "new": segment in new})

    return evaluate


def judge(statistics: Statistics, recent: Recent) -> list[Outcome] | str:
    if recent.check.segment is not None:
        return _judge_segment(statistics, recent)
    start, end = recent.start, recent.end
    if not (start and end):
        return FIRST_WEEK
    times = [_time_of_week(own, start, end - start) for own in recent.windows]
    sizes = list(map(rows_of, recent.windows))
    alike = [size for size, time in zip(sizes, times, strict=True) if not time]
    expected = median(alike[-SOUND_WINDOWS // 7 :])
    # By chance, a window is empty with a probability of exp(-rows expected).
    if expected == 0 or (not statistics["mass"] and expected < -math.log(recent.alpha)):
        said = f"{words.count(round(statistics['mass']), 'row')} came, and few or none do at this time of the week"
        return [Outcome("fewer", 0.0, Limits(*FEWER_ROWS), "Chance alone can leave such a window empty.", said)]
    if not statistics["mass"]:
        lost = Outcome("fewer", 1.0, Limits(1.0, 1.0), "An empty window is critical.", "The window is empty")
        return [replace(lost, explained_by_events=True)] if alike else FIRST_WEEK
    recent = replace(recent, windows=[*compress(recent.windows, sizes)], gaps=[*compress(recent.gaps, sizes)])
    counts = _counts(Windows(statistics, recent), [*compress(times, sizes), timedelta(0)]) if any(sizes) else None
    if counts is None:
        return FIRST_WEEK
    # The older windows served only to show the weekly rhythm.
    latest = Windows(
        statistics, replace(recent, windows=recent.windows[-SOUND_WINDOWS:], gaps=recent.gaps[-SOUND_WINDOWS:])
    )
    changes, usual = counts[0][-SOUND_WINDOWS - 1 :], counts[1]
    said = f"{words.count(round(statistics['mass']), 'row')} came, against a usual {usual:,.0f}"
    details = {"usual_rows": usual, "live_rows": statistics["mass"]}
    variances = np.full(len(changes), LOG_VARIANCE / usual_of(latest["rows"] / latest["mass"] * usual))
    # Until it is known how windows vary, it takes twice the change to page.
    caution = 1 + (not latest.learnt)
    tests = [
        Test(
            name,
            LINEAR,
            sign * changes,
            variances,
            least,
            saying(said),
            details=details,
            **_BUSINESS,
        )
        for name, sign, least in (("fewer", -1, (FEWER_ROWS[0], FEWER_ROWS[1] * caution)), ("more", 1, MORE_ROWS))
    ]
    return latest.judge([*tests, *_empty_hours(latest, start, end, details)])


def rows_of(window: Observation) -> float:
    """Return about how many rows a window had. Small weights shrink its mass, and a `unit` its effective rows."""
    return float(max(window.statistics["mass"], window.statistics["rows"]))


def combine(first: Statistics, second: Statistics) -> Statistics:
    """Add up the rows of two parts of one window. A segment's share is the larger of its two."""
    if "share" in first:
        return max(first, second, key=lambda own: own["share"])
    total = {name: first[name] + second[name] for name in ("mass", "rows")}
    if "bins" not in first or "bins" not in second:
        return total
    bins = np.average([first["bins"], second["bins"]], 0, [first["mass"], second["mass"]])
    return {**total, "bins": bins.round(3).tolist(), "empty": sorted({*first["empty"]} & {*second["empty"]})}


def count(run: RunPlan) -> int:
    """Two whole tables have no volume to check, unless they have segments, so the other kinds get its budget."""
    return int(bool(run.live.layout.bounds or run.settings.segment_by))


CHECK = TableCheck(0.2, fit, count, judge, MEMORY, combine)


def _time_of_week(window: Observation, start: datetime, length: timedelta) -> timedelta:
    """Return how far from the live window's time of the week another lies on the clock, or 0 for long windows."""
    if length > 0.9 * WEEK or not window.clock:
        return timedelta(0)
    return (window.clock - start.replace(tzinfo=None)) % WEEK


def _counts(windows: Windows, times: list[timedelta]) -> tuple[Floats, float] | None:
    """Return by how many doublings each window differs from what was expected of it, and the live one's expected rows.

    That is the median of the windows at the same time of the week, where it fits better than the median of all.
    """
    logs, groups = np.log2(windows["mass"]), defaultdict(list)
    for index, time in enumerate(times[:-1]):
        groups[time].append(index)
    level = usual_of(logs[-SOUND_WINDOWS - 1 :])
    if times[-1] not in groups:
        first, last = windows.recent.windows[0].start, windows.recent.windows[-1].start
        return (logs - level, 2**level) if first and last and last - first >= WEEK else None
    weekly, expected = np.full(len(logs), np.nan), level
    for time, members in groups.items():
        own = members[-SOUND_WINDOWS // 7 :] if len(groups) > 1 else members[-SOUND_WINDOWS:]
        ordered = sorted(logs[own].tolist())
        # Of two middle values, one may be a fault, so the one nearer to all the windows' median is taken.
        centre = min(ordered[(len(own) - 1) // 2], ordered[len(own) // 2], key=lambda log: abs(log - level))
        # A median lies closer to the values that it came from than it will to the next.
        weekly[own] = (logs[own] - centre) * math.sqrt((len(own) + 1) / max(1, len(own) - 1))
        if time == times[-1]:
            weekly[-1], expected = logs[-1] - centre, centre
    plain = logs - level
    if np.nanmean(np.abs(weekly[:-1])) <= np.abs(plain[-SOUND_WINDOWS - 1 : -1]).mean():
        return weekly, float(2**expected)
    return plain, float(2**level)


def _empty_hours(windows: Windows, start: datetime, end: datetime, details: Statistics) -> Iterator[Test]:
    """Test the share of the usual rows that would have come in the parts of the window's time that are empty."""
    timed = [own["bins"] for own in windows.statistics[:-1] if "bins" in own]
    if "bins" not in windows.live or not timed:
        return
    usual = np.array([median(part) for part in zip(*timed, strict=True)])
    lost = np.array([usual[own["empty"]].sum() if "bins" in own else np.nan for own in windows.statistics])
    empty = [part for part in windows.live["empty"] if usual[part]]

    def sentence(live: float, _: float) -> str:
        if not empty:
            return "Rows came at all the usual times"
        form = "%H:%M" if end - start < timedelta(hours=26) else "%Y-%m-%d %H:%M"
        first, last = (f"{start + (end - start) * part / TIME_BINS:{form}}" for part in (empty[0], empty[-1] + 1))
        throughout = {*range(empty[0], empty[-1])} <= {*windows.live["empty"]}
        when = f"from {first} to {last}" if throughout else f"at times between {first} and {last}"
        return f"No rows came {when}, when {words.percent(min(live, 1))} of them usually do"

    yield Test("hours", SHARE, lost, 0.25 / windows["rows"], EMPTY_TIME, sentence, "warn", details, **_BUSINESS)


def _judge_segment(statistics: Statistics, recent: Recent) -> list[Outcome] | str:
    """Only a segment that appears or vanishes is broken. A change in the mix of segments is drift."""
    windows, what = Windows(statistics, recent), "rows are in this segment"
    shares, rows = windows["share"], windows["rows"]
    usual = usual_of(shares)
    if statistics["new"] and not recent.windows:
        return _judge_new_segment(statistics, recent)

    def sentence(*_: float) -> str:
        vanished = "" if shares[-1] or not usual else "the segment vanished: "
        return f"{vanished}{words.percent(shares[-1])} of {what}, against {words.percent(usual)} usually"

    details = {"counted": what, "reference_share": usual, "live_share": statistics["share"]}
    # A count of zero is likelier than the usual variance, 1 / (4 rows), would say, so twice that is taken.
    least = 0.95, 0.95 if usual >= FOREIGN[0] else None
    test = Test("share", SHARE, 1 - shares, 0.5 / rows, least, sentence, details=details, **_BUSINESS, capped=True)
    return windows.judge([test])


def _judge_new_segment(statistics: Statistics, recent: Recent) -> list[Outcome] | str:
    """Judge a segment that neither the reference nor any sound window has, against a window without it."""
    before = Observation(None, None, {**statistics, "share": 0.0})
    windows = Windows(statistics, replace(recent, windows=[before], gaps=[0.0], start=None, end=None))
    what = "rows are in this new segment"
    return windows.judge([share_test("share", windows["share"], windows["rows"], FOREIGN, what, **_BUSINESS)])
