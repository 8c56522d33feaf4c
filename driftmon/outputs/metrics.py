"""The names of metrics and labels, which are public, and the samples that a result becomes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from typing import TYPE_CHECKING

from driftmon.config import Monitor
from driftmon.errors import ConfigError
from driftmon.outputs import model
from driftmon.outputs.incidents import SEVERITY_CODES, alerting_checks, open_incidents, unaccepted
from driftmon.result import MODEL_KINDS, STATUS_CODES, Check, Incident, Result

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry

EXPORTED_COLUMNS = 3  # of a joint check's drivers, and of an incident's features


class Metric(Enum):
    """Each gauge, with its help text."""

    INCIDENT = "An open incident: 2 if it pages, 1 if it raises a ticket, 0 if it is held back."
    DISTANCE = "Wasserstein distance from the reference, in the feature's own units."
    SCORE = "Unit-free size of the change."
    THRESHOLD = "The threshold in force, on the score or the distance."
    STATUS = "A check's verdict: -1 no data, 0 ok, 1 warning, 2 critical."
    MUTED = "1 for an alarming check, or a window without data, that raises no alert."
    MISSING_SHARE = "Share of a feature's values that are null, NaN or infinite."
    DRIVER_RANK = "Rank of a column among the drivers of a joint check; 1 is the strongest."
    FIGURE = "An optional figure for comparison, such as PSI."
    PERFORMANCE = "A metric of the model, from the newest labels or estimated, with its interval and the reference's."
    LABEL_COVERAGE = "Share of the rows that have a label: in this window, and in the newest whose labels are due."
    LABELLED_WINDOW_END_TIMESTAMP_SECONDS = "End of the newest window that has a verdict from labels."
    FEATURE_COST = "Likely rise in the model's error from a feature of an open incident."
    MONITOR_STATUS = "The window's verdict: -1 no data, 0 ok, 1 warning, 2 critical."
    WEIGHTED_SCORE = "Mean of the distribution scores, weighted by importance."
    ROWS = "Rows in the reference and in the live window."
    INFO = "The model version, the fingerprints of the reference and the config, and the links for alerts."
    WINDOW_END_TIMESTAMP_SECONDS = "End of the window that these metrics describe."
    LAST_SUCCESS_TIMESTAMP_SECONDS = "When that window was checked."
    DUE_TIMESTAMP_SECONDS = "When the next result is overdue, by the monitor's own schedule."
    UNWELL_SINCE_TIMESTAMP_SECONDS = "When the oldest open incident that has not been accepted began."
    EXPECTED = "1 for a monitor that should report, 0 for a config file that does not load."
    INVENTORY_TIMESTAMP_SECONDS = "When the expected monitors were listed."

    @property
    def exported(self) -> str:
        return f"driftmon_{self.name.lower()}"


@dataclass(frozen=True)
class Sample:
    metric: Metric
    labels: Mapping[str, str]
    value: float
    at: datetime | None = None  # only the past carries a time


@dataclass(frozen=True)
class Times:
    """When a result was checked and when the next is overdue. A result holds no clock time of its own."""

    checked_at: datetime
    due: datetime


Reading = tuple[Metric, dict[str, str], float | None]


def monitor_labels(monitor: Monitor) -> dict[str, str]:
    return {**monitor.labels, "monitor": monitor.name}


def verdict_samples(monitor: Monitor, result: Result, times: Times) -> list[Sample]:
    """Return the few samples that the alert rules need: those of the window as a whole, and its open incidents."""
    incidents = (_incident_reading(monitor, incident) for incident in open_incidents(result))
    return _samples(monitor, [*_window_readings(monitor, result, times), *incidents])


def result_samples(monitor: Monitor, result: Result, times: Times) -> list[Sample]:
    """Return everything that is exported for one window. What was not measured is left out."""
    alerting = {check.key for check in alerting_checks(result)}
    readings: list[Reading] = []
    for check in result.checks:
        own = {"kind": check.kind, "feature": check.feature or "", "segment": check.segment or ""}
        muted = check.alarming and check.key not in alerting
        readings += [(metric, own | labels, value) for metric, labels, value in _check_readings(check, muted)]
    readings += _model_readings(result)
    samples = verdict_samples(monitor, result, times) + _samples(monitor, readings)
    if len(samples) > monitor.export.max_series:
        raise ConfigError(
            f"Monitor {monitor.name} would export {len(samples):,} series, and the limit is "
            f"{monitor.export.max_series:,}. Monitor fewer features or segments, or raise export.max_series."
        )
    return samples


def _samples(monitor: Monitor, readings: Iterable[Reading]) -> list[Sample]:
    shared = monitor_labels(monitor)
    return [Sample(metric, shared | labels, value) for metric, labels, value in readings if value is not None]


def _incident_reading(monitor: Monitor, incident: Incident) -> Reading:
    identity = {"incident": incident.id, "since": incident.since.isoformat() if incident.since else ""}
    if not monitor.history:
        # Every window's incidents are then new. Naming them by their cause keeps a lasting fault one alert.
        identity = {"incident": ":".join([incident.kind, *incident.features[:1]]), "since": ""}
    about = {"features": ", ".join(incident.features[:EXPORTED_COLUMNS]), "summary": incident.summary}
    labels = {**identity, "kind": incident.kind, "severity": incident.severity, **about}
    return Metric.INCIDENT, labels, SEVERITY_CODES[incident.severity]


def _window_readings(monitor: Monitor, result: Result, times: Times) -> Iterator[Reading]:
    yield Metric.MONITOR_STATUS, {}, STATUS_CODES[result.status]
    if result.status == "no_data" and result.event:  # a known outage
        yield Metric.MUTED, {"kind": "", "feature": "", "segment": ""}, 1
    yield Metric.WEIGHTED_SCORE, {}, result.weighted_score
    yield Metric.ROWS, {"side": "reference"}, result.reference_rows
    yield Metric.ROWS, {"side": "live"}, result.live_rows
    yield Metric.WINDOW_END_TIMESTAMP_SECONDS, {}, result.end.timestamp() if result.end else None
    yield Metric.LAST_SUCCESS_TIMESTAMP_SECONDS, {}, times.checked_at.timestamp()
    yield Metric.DUE_TIMESTAMP_SECONDS, {}, times.due.timestamp()
    starts = [incident.since.timestamp() for incident in unaccepted(result) if incident.since and monitor.history]
    yield Metric.UNWELL_SINCE_TIMESTAMP_SECONDS, {}, min(starts, default=None)
    info = {
        "model_version": result.model_version,
        "reference": result.fingerprints.get("reference"),
        "config": result.fingerprints.get("config"),
        "dashboard_url": _dashboard_link(monitor),
        "report_url": monitor.report_url,
    }
    yield Metric.INFO, {name: value or "" for name, value in info.items()}, 1


def _model_readings(result: Result) -> Iterator[Reading]:
    yield Metric.LABEL_COVERAGE, {"side": "live"}, model.coverage(result)
    for check in (check for check in result.checks if check.kind == "coverage"):
        yield Metric.LABEL_COVERAGE, {"side": "due"}, check.details.get("due_coverage")
    known = (found for line in model.lines(result) if (found := model.newest(line.measured)))
    ends = [datetime.fromisoformat(found["end"]) if "end" in found else result.end for found in known]
    yield Metric.LABELLED_WINDOW_END_TIMESTAMP_SECONDS, {}, max((end.timestamp() for end in ends if end), default=None)
    for name, cost in model.costs(result).items():
        yield Metric.FEATURE_COST, {"feature": name}, cost


def _dashboard_link(monitor: Monitor) -> str | None:
    url = monitor.dashboard_url
    return url and f"{url}{'&' if '?' in url else '?'}var-monitor={monitor.name}"


def _check_readings(check: Check, muted: bool) -> Iterator[Reading]:
    yield Metric.STATUS, {}, STATUS_CODES[check.status]
    yield Metric.DISTANCE, {}, check.distance
    yield Metric.SCORE, {}, check.score
    if muted:
        yield Metric.MUTED, {}, 1
    if limits := check.thresholds:
        yield Metric.THRESHOLD, {"severity": "warning", "measure": limits.measure}, limits.warning
        yield Metric.THRESHOLD, {"severity": "critical", "measure": limits.measure}, limits.critical
    if check.kind == "missing":
        for side in ("reference", "live"):
            yield Metric.MISSING_SHARE, {"side": side}, check.details.get(f"{side}_share")
    if check.kind in MODEL_KINDS:
        found = model.newest(check)
        yield Metric.PERFORMANCE, {"side": "reference"}, check.details.get("reference")
        for side, value in zip(("live", "low", "high"), (found.get("value"), *found.get("interval", ())), strict=False):
            yield Metric.PERFORMANCE, {"side": side}, value
    for rank, driver in enumerate((check.drivers or ())[:EXPORTED_COLUMNS], start=1):
        yield Metric.DRIVER_RANK, {"driver": driver}, rank
    for figure, value in check.figures.items():
        yield Metric.FIGURE, {"figure": figure}, value


def exposition(samples: Iterable[Sample]) -> bytes:
    """Encode samples in Prometheus's text format, which a Pushgateway and the node exporter read."""
    from prometheus_client import generate_latest

    return generate_latest(_registry(samples))


def openmetrics(samples: Iterable[Sample]) -> bytes:
    """Encode timed samples, given oldest first, for `promtool tsdb create-blocks-from openmetrics`."""
    from prometheus_client.openmetrics.exposition import generate_latest

    # The format keeps each series' points together.
    by_series = sorted(samples, key=lambda sample: sorted(sample.labels.items()))
    return bytes(generate_latest(_registry(by_series)))  # type: ignore[no-untyped-call]


def _registry(samples: Iterable[Sample]) -> CollectorRegistry:
    from prometheus_client import CollectorRegistry
    from prometheus_client.core import GaugeMetricFamily
    from prometheus_client.registry import Collector

    families = {metric: GaugeMetricFamily(metric.exported, metric.value) for metric in Metric}
    for sample in samples:
        family = families[sample.metric]
        family.add_sample(family.name, dict(sample.labels), sample.value, sample.at.timestamp() if sample.at else None)

    class Finished(Collector):
        def collect(self) -> list[GaugeMetricFamily]:
            return [family for family in families.values() if family.samples]

    registry = CollectorRegistry()
    registry.register(Finished())
    return registry


def read_gauge(text: bytes, metric: Metric) -> dict[str, float]:
    """Return one gauge's value for each monitor. Only its own lines are parsed, as a gateway may hold millions."""
    from prometheus_client.parser import text_string_to_metric_families

    prefix = metric.exported.encode() + b"{"
    lines = b"\n".join(line for line in text.split(b"\n") if line.startswith(prefix))
    families = text_string_to_metric_families(lines.decode())
    return {sample.labels["monitor"]: sample.value for family in families for sample in family.samples}
