"""The result of one window: a flat list of checks. Every output is made from it and recomputes nothing."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

from driftmon.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
_KEY = ("kind", "feature", "segment")
_TIMES = ("since", "onset", "began")

Status = Literal["no_data", "ok", "warning", "critical"]
# Each kind of check is the module of that name in `driftmon.checks`.
CheckKind = Literal[
    "distribution",
    "joint",
    "missing",
    "values",
    "schema",
    "volume",
    "duplicates",
    "relation",
    "coverage",
    "performance",
    "estimated_performance",
]
ColumnKind = Literal["numeric", "categorical", "vector"]
CheckKey = tuple[CheckKind, str | None, str | None]
Measure = Literal["score", "distance"]
IncidentKind = Literal["broken", "drift", "performance"]
Severity = Literal["page", "ticket", "none"]
IncidentState = Literal["new", "ongoing", "resolved"]
Hold = Literal["event", "alert_after", "importance", "accepted", "usual"]

STATUS_CODES: Mapping[Status, int] = {"no_data": -1, "ok": 0, "warning": 1, "critical": 2}
DRIFT_KINDS: tuple[CheckKind, ...] = ("distribution", "joint")
MODEL_KINDS: tuple[CheckKind, ...] = ("performance", "estimated_performance")  # the rest say that the data is broken


def _known_fields(cls: type, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the stored keys that are fields of the dataclass. A later release may add keys to the same format."""
    return {item.name: stored[item.name] for item in fields(cls) if item.name in stored}


def _span_to_dict(start: datetime | None, end: datetime | None) -> dict[str, str | None]:
    return {"start": start.isoformat() if start else None, "end": end.isoformat() if end else None}


def _span_from_dict(stored: Mapping[str, Any]) -> list[datetime | None]:
    return [datetime.fromisoformat(text) if text else None for text in map(stored.get, ("start", "end"))]


@dataclass(frozen=True)
class Limits:
    """The thresholds in force. A level is reached when the measure is at or above it; None is never reached."""

    warning: float | None
    critical: float | None
    measure: Measure = "score"

    def status(self, measured: float | None) -> Status:
        if measured is None:
            return "no_data"
        if self.critical is not None and measured >= self.critical:
            return "critical"
        return "warning" if self.warning is not None and measured >= self.warning else "ok"

    def pressure(self, measured: float | None) -> float:
        """Return the measure as a multiple of the lowest threshold, so that 1 and above alarms."""
        lowest = self.warning or self.critical
        return measured / lowest if measured and lowest else 0.0


@dataclass(frozen=True)
class Check:
    kind: CheckKind
    feature: str | None
    segment: str | None = None
    distance: float | None = None
    score: float | None = None
    p_value: float | None = None
    thresholds: Limits | None = None
    reason: str = ""  # what set the thresholds, or why there is no score
    explanation: str | None = None  # what moved, which way and by how much, in the feature's units
    drivers: tuple[str, ...] | None = None  # a joint check's columns, strongest first
    error_bound: float | None = None  # the most that `distance` can be off, when a signature stood in for rows
    importance: float | None = None
    pages: bool = True  # False: scored and shown, but nobody is paged for it
    figures: Mapping[str, float] = field(default_factory=dict)  # PSI, KS and the like, on request
    details: Mapping[str, Any] = field(default_factory=dict)  # small facts particular to the kind
    plot: Mapping[str, Any] | None = None  # the aggregates that the report draws

    @property
    def key(self) -> CheckKey:
        """The kind, feature and segment, which identify the check in a result and from window to window."""
        return self.kind, self.feature, self.segment

    @property
    def measured(self) -> float | None:
        """The value that the thresholds apply to."""
        return self.distance if self.thresholds and self.thresholds.measure == "distance" else self.score

    @property
    def status(self) -> Status:
        return self.thresholds.status(self.measured) if self.thresholds else "no_data"

    @property
    def alarming(self) -> bool:
        return self.status in ("warning", "critical")

    @property
    def pressure(self) -> float:
        """The measure as a multiple of its lowest threshold: 1 and above alarms."""
        return self.thresholds.pressure(self.measured) if self.thresholds else 0.0

    def to_dict(self, *, plots: bool = True) -> dict[str, Any]:
        own = {item.name: getattr(self, item.name) for item in fields(self)}
        return {
            **{key: own[key] for key in _KEY},
            "status": self.status,
            **own,
            "thresholds": asdict(self.thresholds) if self.thresholds else None,
            "drivers": None if self.drivers is None else list(self.drivers),
            "plot": self.plot if plots else None,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        own = _known_fields(cls, stored)
        own["thresholds"] = own["thresholds"] and Limits(**_known_fields(Limits, own["thresholds"]))
        own["drivers"] = None if own["drivers"] is None else tuple(own["drivers"])
        return cls(**own)


def worst_first(check: Check) -> tuple[int, float, str, str, str]:
    """Return a sort key that puts alarms first, then unscored checks, then the rest, each by weighted pressure."""
    rank = ("critical", "warning", "no_data", "ok").index(check.status)
    weight = 1.0 if check.importance is None else check.importance
    return rank, -round(check.pressure * weight, 6), check.kind, check.feature or "", check.segment or ""


@dataclass(frozen=True)
class Incident:
    """What people are told: one for each cause, however many checks and windows it touches."""

    id: str  # the same in every window of the incident
    kind: IncidentKind
    severity: Severity  # a resolved incident keeps the one that it last had, and sends nothing
    state: IncidentState
    since: datetime | None  # the start of its first window; None when two tables were compared whole
    features: tuple[str, ...]  # most to blame first; empty when the whole window is at fault
    summary: str
    checks: tuple[CheckKey, ...] = ()  # those of this window that alarm because of it, strongest first
    held: Hold | None = None  # why its severity is `none`
    slice: Mapping[str, Any] | None = None  # the rows in which the change lies: `where`, and their `share`
    onset: datetime | None = None  # when it began inside its first window, if it came as one step
    began: datetime | None = None  # of slow drift: the start of the window in which it began, before it alarmed
    impact: Mapping[str, Any] | None = None  # with a `model`: a metric beside the reference's, and each feature's cost

    @property
    def alerting(self) -> bool:
        """Whether it raises an alert in this window."""
        return self.state != "resolved" and self.severity != "none"

    def to_dict(self) -> dict[str, Any]:
        times = {key: (own := getattr(self, key)) and own.isoformat() for key in _TIMES}
        checks = [dict(zip(_KEY, key, strict=True)) for key in self.checks]
        own = {key: value for key, value in asdict(self).items() if value or key != "impact"}
        return own | times | {"features": list(self.features), "checks": checks}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        own = _known_fields(cls, stored)
        own |= {key: datetime.fromisoformat(own[key]) for key in _TIMES if own.get(key)}
        own["checks"] = tuple(tuple(key[name] for name in _KEY) for key in own["checks"])
        own["features"] = tuple(own["features"])
        return cls(**own)


def incident_id(start: datetime | None, number: int) -> str:
    """Name the `number`-th incident that opens in the window that begins at `start`."""
    return f"{start.astimezone(UTC):%Y%m%dT%H%M%SZ}-{number}" if start else f"whole-{number}"


def _incidents_of(result: Result) -> tuple[Incident, ...]:
    """Give a result that was stored without incidents one for its broken data and one for its drift."""
    found: list[Incident] = []
    kinds: tuple[IncidentKind, ...] = ("broken", "drift")
    for kind in kinds:
        alarms = [
            check for check in result.checks if check.alarming and (check.kind in DRIFT_KINDS) == (kind == "drift")
        ]
        empty = kind == "broken" and result.status == "no_data"
        if not (alarms or empty):
            continue
        sent = {check.status for check in alarms if check.pages} | (
            {"critical"} if empty and not result.event else set()
        )
        names = (name for check in alarms for name in (check.drivers or [check.feature])[:3] if name)
        said = alarms[0].explanation or alarms[0].reason if alarms else result.reason or "No data"
        found.append(
            Incident(
                incident_id(result.start, len(found) + 1),
                kind,
                "page" if "critical" in sent else "ticket" if sent else "none",
                "new",
                result.start,
                tuple(dict.fromkeys(names)),
                f"{alarms[0].feature}: {said}" if alarms and alarms[0].feature else said,
                tuple(check.key for check in alarms),
                None if sent else "event" if result.event else "importance",
            )
        )
    return tuple(found)


@dataclass(frozen=True)
class Skipped:
    feature: str
    reason: str


@dataclass(frozen=True)
class Result:
    monitor: str | None  # None from `compare`
    start: datetime | None  # None when the two sides were compared whole
    end: datetime | None
    reference_rows: int
    live_rows: int
    checks: tuple[Check, ...]  # worst first
    skipped: tuple[Skipped, ...] = ()
    reason: str | None = None  # why the window as a whole could not be checked
    weighted_score: float | None = None  # the importance-weighted mean of the distribution scores
    event: str | None = None  # the dated event that the window falls in
    model_version: str | None = None
    fingerprints: Mapping[str, str] = field(default_factory=dict)  # of "config", "reference" and "live"
    incidents: tuple[Incident, ...] = ()  # pages first, then tickets, held ones and resolved ones
    reference_start: datetime | None = None  # of the main reference's first window; None if it has no times
    reference_end: datetime | None = None  # of its last

    @cached_property
    def status(self) -> Status:
        statuses: list[Status] = ["no_data", *(check.status for check in self.checks)]
        worst = max(statuses, key=STATUS_CODES.__getitem__)
        return "no_data" if worst == "ok" and self.reason else worst

    def to_dict(self, *, plots: bool = True) -> dict[str, Any]:
        """Strict JSON. It holds no clock time, so the same inputs give the same document."""
        return {
            "format": FORMAT,
            "monitor": self.monitor,
            "status": self.status,
            "reason": self.reason,
            "window": _span_to_dict(self.start, self.end),
            "reference": _span_to_dict(self.reference_start, self.reference_end),
            "rows": {"reference": self.reference_rows, "live": self.live_rows},
            "weighted_score": self.weighted_score,
            "event": self.event,
            "model_version": self.model_version,
            "fingerprints": dict(self.fingerprints),
            "incidents": [incident.to_dict() for incident in self.incidents],
            "checks": [check.to_dict(plots=plots) for check in self.checks],
            "skipped": [asdict(item) for item in self.skipped],
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        if stored["format"] != FORMAT:
            raise DataError(
                f"This result has format {stored['format']}, which a newer release wrote. Upgrade driftmon."
            )
        start, end = _span_from_dict(stored["window"])
        reference_start, reference_end = _span_from_dict(stored.get("reference", {}))
        result = cls(
            start=start,
            end=end,
            reference_start=reference_start,
            reference_end=reference_end,
            reference_rows=stored["rows"]["reference"],
            live_rows=stored["rows"]["live"],
            checks=tuple(map(Check.from_dict, stored["checks"])),
            skipped=tuple(Skipped(**_known_fields(Skipped, item)) for item in stored["skipped"]),
            **{key: stored[key] for key in ("monitor", "reason", "weighted_score", "event", "model_version")},
            fingerprints=stored["fingerprints"],
        )
        listed = stored.get("incidents")
        return replace(
            result, incidents=_incidents_of(result) if listed is None else tuple(map(Incident.from_dict, listed))
        )

    def to_pandas(self) -> pd.DataFrame:
        """Return a frame with a row for each check, and its thresholds in `warning`, `critical` and `measure`."""
        import pandas as pd

        rows = [check.to_dict() for check in self.checks]
        leading = ["kind", "feature", "segment", "status", "distance", "score", "p_value"]
        columns = [*leading, "warning", "critical", "measure", "drivers", "explanation", "reason"]
        return pd.DataFrame([row | (row["thresholds"] or {}) for row in rows], columns=columns)
