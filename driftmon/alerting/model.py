"""Judging the model after the windows before: which estimate holds, whether labels bear it out, and what it costs."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from driftmon.alerting.causes import Alarm, Episode
from driftmon.alerting.summary import LONGEST
from driftmon.calibration.constants import AGREEING_WINDOWS, ERROR_WINDOWS, ESTIMATE_MISS, FAULTY_OUTPUTS
from driftmon.calibration.evidence import Outcome, Verdict
from driftmon.checks.estimated_performance import Estimate
from driftmon.checks.estimated_performance.errors import forecast
from driftmon.checks.performance import Reading, interval, sentence
from driftmon.explain import words
from driftmon.measuring.measurement import Measurement
from driftmon.measuring.model import Labelling, Performance
from driftmon.performance.metrics import METRICS
from driftmon.result import DRIFT_KINDS, MODEL_KINDS, Check, Incident, Limits
from driftmon.windows import Duration

CHANGED = "labels no longer follow from inputs as they did"
UNUSABLE = Limits(FAULTY_OUTPUTS, 0.2)  # of the rows


@dataclass(frozen=True)
class Awaited:
    """A window whose labels are not yet due, or the newest one whose labels are."""

    start: datetime
    end: datetime
    coverage: float
    needed: float


@dataclass(frozen=True)
class ModelState:
    reference: str = ""  # what the estimate has learnt from
    miss: str | None = None  # how the labels last contradicted the estimate, for as long as it is not relied on
    agreeing: int = 0  # windows in a row since then in which they have not
    awaited: Sequence[Awaited] = ()
    latest: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # each metric in the last window with labels
    errors: Mapping[str, Sequence[float | None]] = field(default_factory=dict)  # labels less estimate, in each window


@dataclass(frozen=True)
class JudgedModel:
    state: ModelState
    verdicts: Sequence[Verdict] = ()
    readings: Sequence[Reading] = ()  # of all the rows, those from labels first
    broken: Sequence[str] = ()  # the inputs that the estimate does without
    costs: Mapping[str, float] = field(default_factory=dict)
    outputs: Sequence[str] = ()

    def alarms(self, checks: Sequence[Check]) -> list[Alarm]:
        """Return the alarms among the model's checks. Labels that show a metric to be fine overrule its estimate."""
        fine = {check.key[1:] for check in checks if check.kind == "performance" and check.status == "ok"}
        found = [
            check for check in checks if check.kind in MODEL_KINDS and check.alarming and check.key[1:] not in fine
        ]
        blamed = self.broken if any(check.kind == "estimated_performance" for check in found) else ()
        order = list(dict.fromkeys(reading.check.feature for reading in self.readings))
        # People are told of the labels before the estimate, and of the metrics in the config's order.
        found.sort(key=lambda c: (bool(c.segment), c.kind != "performance", [*order, c.feature].index(c.feature)))
        return [Alarm(check, [""], blamed, check.status == "critical") for check in found]

    def by_cost(self, alarms: Sequence[Alarm]) -> list[Alarm]:
        """Put the alarms of the costliest inputs first. The model's own outputs are an effect, and come last."""

        def rank(alarm: Alarm) -> tuple[bool, float]:
            return alarm.output, -max(0.0, self.costs.get(alarm.columns[0], 0.0)) if alarm.columns else 0.0

        marked = (replace(own, output=True) if {*own.columns[:1]} & {*self.outputs} else own for own in alarms)
        return sorted(marked, key=rank)

    def with_impact(self, episode: Episode, alarms: Sequence[Alarm]) -> Episode:
        """Say what an incident that alarms in this window is likely to cost, and which features cost what."""
        incident = episode.incident
        if episode.accepted or not incident.checks or not self.readings:
            return episode
        own = [r for key in incident.checks for r in self.readings if r.check.key == key]
        reading, features = (own or self.readings)[0], incident.features
        estimated = reading.check.kind != "performance"
        if incident.kind == "performance":
            # Drift is blamed only if the inputs alone foretell a fall.
            foretold = any(alarm.check.kind == "estimated_performance" for alarm in alarms)
            drifting = dict.fromkeys(alarm.columns[0] for alarm in alarms if alarm.drift and foretold)
            most = max([0.0, *(self.costs.get(name, 0.0) for name in drifting)])
            features = tuple(name for name in drifting if self.costs.get(name, 0.0) > most / 10)
        elif incident.kind == "broken" and not {*features} & {*(self.broken if estimated else self.costs)}:
            return episode  # nothing here measures what that fault does
        impact = {
            "metric": reading.check.feature,
            "value": reading.value,
            "reference": reading.reference,
            "estimated": estimated,
            "features": {name: self.costs[name] for name in features if name in self.costs},
        }
        summary = _summary(incident, reading, features)
        return replace(episode, incident=replace(incident, features=features, summary=summary, impact=impact))


def judge_model(
    state: ModelState, window: Measurement, verdicts: Sequence[Verdict], episodes: Sequence[Episode]
) -> JudgedModel:
    """Give the model's checks their final form. `verdicts` are the window's others, which show the broken inputs."""
    parts = [part for part in window.parts if part.performance]
    if not parts:
        return JudgedModel(state)
    part = max(reversed(parts), key=lambda part: part.live_rows)  # at a deploy, the model that scored more rows
    found = part.performance
    assert found
    if state.reference != part.context.reference:
        state = ModelState(part.context.reference, awaited=state.awaited)
    broken = _broken_inputs(verdicts, episodes) | {name for own in found.estimates if own.stuck for name in own.without}
    estimate = _chosen(found.estimates, broken)
    estimated = [_told(own, state) for own in estimate.readings]
    misses = {} if estimate.without else dict(_misses(found.measured, estimate.readings))
    measured = [_contradicting(own, misses.get(own.check.key)) for own in found.measured]
    telling = not (estimate.without or window.blank.event)
    if telling and misses:
        state = _learning(state, next(filter(None, misses.values()), None), window.start)
    state = _with_errors(state, found.measured if telling else (), estimate.readings)
    state, measured = _with_latest(state, measured, window)
    # A monitor whose live rows have never had a place for labels gets the estimate alone, and waits for none.
    expected = found.labelling.joined or found.labelling.target in part.live_columns or state.latest
    state, due = _due(state, window, found.labelling) if expected else (state, None)
    scored = [own for own in (*measured, *estimated) if own.check.score is not None and not own.check.segment]
    alone = {own.without[0]: own.cost for own in found.estimates if len(own.without) == 1 and own.without[0] in broken}
    return JudgedModel(
        state,
        [*(Verdict(own.check, expected_gap=True) for own in (*measured, *estimated)), *_faults(found, due)],
        scored,
        [name for name in estimate.without if name in broken],
        {**found.costs, **alone},
        found.outputs,
    )


def _broken_inputs(verdicts: Sequence[Verdict], episodes: Sequence[Episode]) -> set[str]:
    """Return the columns with a fault. Accepting one does not teach the model what its new values mean."""
    faults = (v.check for v in verdicts if v.check.kind not in DRIFT_KINDS and v.check.alarming)
    accepted = (own.incident for own in episodes if own.accepted and own.incident.kind == "broken")
    return {check.feature or "" for check in faults} | {name for incident in accepted for name in incident.features}


def _chosen(estimates: Sequence[Estimate], broken: Collection[str]) -> Estimate:
    """Return the estimate that does without the most broken inputs, and then without the fewest sound ones."""

    def fit(own: Estimate) -> tuple[int, int]:
        return sum(name in broken for name in own.without), -len(own.without)

    return max(estimates, key=fit, default=Estimate((), ()))


def _misses(measured: Sequence[Reading], estimated: Sequence[Reading]) -> Iterator[tuple[object, str | None]]:
    """For each metric that has both values, yield how the labels contradict the estimate, or None if they do not."""
    by_metric = {own.check.feature: own for own in estimated if not own.check.segment}
    for true in (own for own in measured if not own.check.segment):
        guess, limits = by_metric.get(true.check.feature), true.check.thresholds
        if guess and guess.value is not None and true.value is not None and limits:
            # A miss that is smaller than the check's own threshold would have changed no verdict.
            gap = abs(true.value - guess.value)
            missed = gap > ESTIMATE_MISS * guess.deviation and limits.pressure(gap) >= 1
            title, (was, said) = METRICS[true.check.feature or ""].title, words.numbers(true.value, guess.value)
            yield true.check.key, f"{title} was {was} where the estimate was {said}" if missed else None


def _contradicting(reading: Reading, miss: str | None) -> Reading:
    said = f"{reading.check.explanation}. The inputs do not explain it: {CHANGED}"
    return replace(reading, check=replace(reading.check, explanation=said), contradicts=True) if miss else reading


def _learning(state: ModelState, miss: str | None, start: datetime | None) -> ModelState:
    if miss:
        return replace(state, miss=f"in the window from {start:%Y-%m-%d %H:%M}, {miss}" if start else miss, agreeing=0)
    doubted = state.miss and state.agreeing + 1 < AGREEING_WINDOWS
    return replace(state, agreeing=state.agreeing + 1) if doubted else replace(state, miss=None, agreeing=0)


def _with_errors(state: ModelState, measured: Sequence[Reading], estimated: Sequence[Reading]) -> ModelState:
    """Add this window's error to each estimated metric's, or None where it is unknown."""
    true, errors = {own.check.feature: own.value for own in measured if not own.check.segment}, {}
    for guess in (own for own in estimated if not own.check.segment):
        name, value = guess.check.feature or "", true.get(guess.check.feature)
        error = None if value is None or guess.value is None else value - guess.value
        errors[name] = [*state.errors.get(name, ()), error][-ERROR_WINDOWS:]
    return replace(state, errors=errors)


def _told(reading: Reading, state: ModelState) -> Reading:
    """Return an estimate in the light of earlier labels: withheld if they contradict it, and corrected by them.

    The correction leaves the score alone. Labels have their own alarm, and this one is for what the inputs foretell.
    """
    check, name = reading.check, reading.check.feature or ""
    ahead = None if check.segment else forecast(state.errors.get(name, ()), reading.deviation)
    details, said = {}, ""
    if ahead and reading.value is not None:
        value = METRICS[name].clip(reading.value + ahead.error)
        details = {"corrected": {"value": value, "interval": interval(name, value, ahead.deviation)}}
        said = f" Corrected by earlier labels, {METRICS[name].title} is about {words.number(value, 3)}."
    if state.miss:
        reason = f"The estimate is not relied on, since {CHANGED}: {state.miss}.{said}"
        return Reading(Check(check.kind, check.feature, check.segment, reason=reason, details=details))
    return replace(reading, check=replace(check, details={**check.details, **details}))


def _with_latest(
    state: ModelState, measured: Sequence[Reading], window: Measurement
) -> tuple[ModelState, list[Reading]]:
    """Give the metrics whose labels are awaited their last known value. With late labels, no other is ever exported."""
    latest, found = dict(state.latest), []
    times = {key: own.isoformat() for key, own in (("start", window.start), ("end", window.end)) if own}
    for reading in measured:
        check, name = reading.check, reading.check.feature or ""
        if reading.value is not None and times and not check.segment:
            latest[name] = {**times, "value": reading.value, "interval": check.details["interval"]}
        elif name in latest and not check.segment:
            reading = replace(reading, check=replace(check, details={**check.details, "latest": latest[name]}))
        found.append(reading)
    return replace(state, latest=latest), found


def _due(state: ModelState, window: Measurement, labelling: Labelling) -> tuple[ModelState, Awaited | None]:
    """Add this window to those that wait for labels, and return the newest one whose labels should all be there."""
    start, end = window.blank.start, window.blank.end
    if not (start and end):
        return state, None
    filled = sum(part.live_rows for part in window.parts) >= window.min_rows
    awaited = [*state.awaited, *([Awaited(start, end, labelling.coverage, labelling.needed)] if filled else [])]
    within = Duration.parse(labelling.within).seconds
    due = [
        own for own in awaited if (end.replace(tzinfo=None) - own.end.replace(tzinfo=None)).total_seconds() >= within
    ]
    return replace(state, awaited=awaited[max(0, len(due) - 1) :]), due[-1] if due else None


def _faults(found: Performance, due: Awaited | None) -> Iterator[Verdict]:
    """Yield a `coverage` check for the labels, and one for outputs that cannot be used."""
    labels, outcomes, details = found.labelling, [], {}
    if labels.fault:
        reason = "A model that cannot be judged is always a warning."
        outcomes.append(Outcome("labels", 1.0, Limits(1.0, None), reason, labels.fault))
    elif due:
        said = (
            f"{labels.within} after the window from {due.start:%Y-%m-%d %H:%M}, "
            f"{words.percent(due.coverage)} of its rows have a label, and a verdict needs {words.percent(due.needed)}"
        )
        limits, stopped = Limits(1 - due.needed + 1e-9, None), "labels have stopped: " * (due.coverage < due.needed)
        reason = "Labels are a fault only once they are later than `model.target.within`."
        outcomes.append(Outcome("labels", 1 - due.coverage, limits, reason, stopped + said))
        details = {"due_coverage": due.coverage}
    if labels.conflicting:
        said = f"{words.percent(labels.conflicting)} of the rows have several labels that differ, and are left out"
        reason = f"Keys with labels that differ warn from {words.percent(FAULTY_OUTPUTS)} of the rows."
        outcomes.append(Outcome("keys", labels.conflicting, Limits(FAULTY_OUTPUTS, None), reason, said))
    if outcomes:
        yield Verdict(Check("coverage", labels.target, details=details)).with_outcomes(outcomes)
    if found.fault:
        reason = "Rows whose outputs cannot be used warn from 1%, and are critical from 20%."
        outcome = Outcome("outputs", found.faulty, UNUSABLE, reason, found.fault, columns=found.outputs)
        yield Verdict(Check("coverage", "(model)")).with_outcomes([outcome])


def _summary(incident: Incident, reading: Reading, features: Sequence[str]) -> str:
    if incident.kind == "performance":
        added = f"Likeliest cause: drift in {words.listing(features)}" if features else ""
        added = "" if reading.contradicts else added
    else:
        assert reading.value is not None
        assert reading.reference is not None
        estimated = reading.check.kind != "performance"
        said = sentence(reading.check.feature or "", reading.value, reading.reference, estimated=estimated)
        added = said[0].upper() + said[1:]
    room = LONGEST - len(added) - 2
    kept = incident.summary if len(incident.summary) <= room else incident.summary[: max(0, room - 3)] + "..."
    return f"{kept}. {added}"[:LONGEST] if added else incident.summary
