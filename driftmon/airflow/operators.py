"""Tasks for any DAG: wait for a window, check it, publish the result, and gate what follows on it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, get_args

from airflow.sdk import AssetAlias, BaseOperator, BaseSensorOperator, Context, XComArg
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from driftmon.airflow.connections import connect, connection_for, stores
from driftmon.airflow.episodes import announce
from driftmon.airflow.links import ReportLink, report_url, share_history
from driftmon.airflow.runs import declared_complete, run_windows
from driftmon.config import Monitor, Ready, as_monitor
from driftmon.errors import ConfigError, DriftmonError, TransientError
from driftmon.operations.checking import Config
from driftmon.operations.failures import deferred_failures
from driftmon.operations.paging import failing_checks, open_falls, unjudged
from driftmon.operations.publishing import publish, retire
from driftmon.operations.readiness import awaited, less_delay
from driftmon.outputs import history
from driftmon.result import CheckKind, Incident, IncidentKind, Result
from driftmon.windows import Window

if TYPE_CHECKING:
    from driftmon.operations.recording import Measure

# What a check task returns: the result without its plots, with `checked_at`, with `complete` when an asset event
# named the partition, and with `earlier` for the other windows of a run that had several.
Summary = Mapping[str, Any] | XComArg


@contextmanager
def retrying_only_transient() -> Iterator[None]:
    try:
        yield
    except TransientError:
        raise
    except DriftmonError as error:
        raise AirflowFailException(str(error)) from None


@contextmanager
def opened(config: Config) -> Iterator[Monitor]:
    """Yield the monitor. In the block, its connections open its stores, and only transient errors are retried."""
    with retrying_only_transient():
        monitor = as_monitor(config)
        with stores(partial(connection_for, monitor)):
            yield monitor


class WindowOperator(BaseOperator):
    """A task on the run's window of one monitor.

    :param config: the monitor's YAML file, or its settings as a mapping. Templated.
    :param at: the window's end, in place of the run's own. Templated.
    """

    template_fields: Sequence[str] = ("config", "at")

    def __init__(self, *, config: Config, at: str | datetime | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        self.at = at

    def windows(self, monitor: Monitor, context: Context) -> list[Window]:
        """Return the run's windows, oldest first. A monitor without a time column has none."""
        windows = run_windows(monitor, context, self.at)
        if monitor.window and not windows:
            raise AirflowSkipException("This partition completes no window.")
        return windows


class DriftWindowSensor(WindowOperator, BaseSensorOperator):
    """Waits out the monitor's `delay`, and until the window is `ready`. With neither set, it waits for a first row.

    It gives its worker back between looks.
    """

    def __init__(self, *, mode: str = "reschedule", poke_interval: float = 60, **kwargs: Any) -> None:
        super().__init__(mode=mode, poke_interval=poke_interval, **kwargs)

    def poke(self, context: Context) -> bool:
        now = datetime.now(UTC)
        with opened(self.config) as monitor:
            first_row = Ready.model_validate({"min_rows": 1, "deadline": "1200mo"})
            ready = monitor.ready or (None if monitor.delay else first_row)
            for window in self.windows(monitor, context):
                early = monitor.delay and window.end > less_delay(monitor, now)
                if reason := f"its delay is {monitor.delay}" if early else awaited(monitor, window, now, ready):
                    self.log.info("Waiting for the window ending %s: %s.", window.end.isoformat(), reason)
                    return False
        return True


class DriftCheckOperator(WindowOperator):
    """Scores the run's window, logs the table and stores the result. Drift does not fail it."""

    operator_extra_links = (ReportLink(),)
    report_url: str | None = None

    def measure(self, monitor: Monitor, window: Window | None, context: Context) -> Measure:
        from driftmon.operations.recording import measure_window

        return measure_window(monitor, window)

    def execute(self, context: Context) -> dict[str, Any]:
        from driftmon.operations.recording import record
        from driftmon.outputs.terminal import result_text

        summaries, complete = [], declared_complete(context, self.at)
        with opened(self.config) as monitor, deferred_failures() as attempt:
            windows: Sequence[Window | None] = self.windows(monitor, context)
            for window in windows or [None]:
                measure = self.measure(monitor, window, context)
                result, checked_at = record(monitor, window, measure, attempt, complete=complete)
                self.log.info("The verdict:\n%s", result_text(result))
                summaries.append(result.to_dict(plots=False))
            share_history(self.dag_id, monitor)
            self.report_url = report_url(self.dag_id, monitor, result.end or checked_at)
            if attempt.failed and self._feeds_publishing():
                # This task is about to fail, so the one that publishes will not run. The verdict must still go out.
                publish(monitor, result, checked_at, connect, complete=complete)
        return summaries[-1] | {"checked_at": checked_at.isoformat(), "complete": complete, "earlier": summaries[:-1]}

    def _feeds_publishing(self) -> bool:
        return any(isinstance(task, DriftPublishOperator) for task in self.get_flat_relatives(upstream=False))


class DriftPublishOperator(BaseOperator):
    """Exports a check's result, and emits `drift_asset` when a drift incident calls for retraining.

    :param config: the monitor's YAML file, or its settings as a mapping. Templated.
    :param result: the check task's `output`.
    """

    template_fields: Sequence[str] = ("config", "result")

    def __init__(self, *, config: Config, result: Summary, max_active_tis_per_dag: int = 1, **kwargs: Any) -> None:
        # One at a time, so that runs can't overtake each other between reading the gateway and pushing to it.
        super().__init__(max_active_tis_per_dag=max_active_tis_per_dag, **kwargs)
        self.config = config
        self.result = result
        # An outlet that is an asset fires on every success. An alias fires only for what is added to it.
        self.alias = AssetAlias(f"{self.dag_id}.{self.task_id}")
        self.inlets = [*self.inlets, self.alias]
        self.outlets = [*self.outlets, self.alias]

    def execute(self, context: Context) -> None:
        with opened(self.config) as monitor, deferred_failures() as attempt:
            summary = _handed_on(self.result)
            result, checked_at = Result.from_dict(summary), datetime.fromisoformat(summary["checked_at"])
            if result.monitor != monitor.name:
                raise ConfigError(
                    f"The result is {result.monitor}'s, not {monitor.name}'s. Give both tasks one config."
                )
            if not monitor.enabled:
                return retire(monitor, connect)
            link = report_url(self.dag_id, monitor, result.end or checked_at)
            if link and "://" in link:
                with attempt():
                    history.keep_report_url(monitor, link)
            published = publish(monitor, result, checked_at, connect, complete=summary["complete"])
            if published and announce(monitor, result, checked_at, self.alias, context):
                self.log.info("Emitted the asset event for new drift.")
        return None


class DriftGateOperator(BaseOperator):
    """Fails, or skips what follows, when an incident that nobody has accepted reaches a level.

    :param result: the check task's `output`.
    :param level: the gate closes when one of the incident's checks has this status or a worse one.
    :param action: `fail` this task without retries, or `skip` it and so what follows.
    :param kinds: the kinds of incident (`broken`, `drift`, `performance`) or of check that count. Default: all.
    :param allow_no_data: let a window through that could not be checked.
    """

    template_fields: Sequence[str] = ("result",)

    def __init__(
        self,
        *,
        result: Summary,
        level: Literal["warning", "critical"] = "critical",
        action: Literal["fail", "skip"] = "fail",
        kinds: Collection[IncidentKind | CheckKind] = get_args(CheckKind),
        allow_no_data: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        _one_of("level", [level], ("warning", "critical"))
        _one_of("action", [action], ("fail", "skip"))
        _one_of("kinds", kinds, get_args(IncidentKind) + get_args(CheckKind))
        self.result = result
        self.level = level
        self.action = action
        self.kinds = tuple(kinds)
        self.allow_no_data = allow_no_data

    def execute(self, context: Context) -> None:
        with retrying_only_transient():
            summary = _handed_on(self.result)
        results = map(Result.from_dict, [*summary["earlier"], summary])
        if objections := list(dict.fromkeys(text for result in results for text in self._objections(result))):
            closed = AirflowFailException if self.action == "fail" else AirflowSkipException
            raise closed(f"The gate is closed: {'; '.join(objections[:10])}.")

    def _objections(self, result: Result) -> Iterator[str]:
        if unjudged(result) and not self.allow_no_data:
            yield f"the window could not be checked ({result.reason or 'no data'})"
        incidents = {key: incident for incident in result.incidents for key in incident.checks}
        for check in failing_checks(result, self.level):
            incident = incidents.get(check.key)
            if incident and (incident.kind in self.kinds or check.kind in self.kinds):
                yield _named(incident)
            elif check.kind in self.kinds:
                yield f"{check.feature or 'the window'} is {check.status} ({check.kind})"
        if "performance" in self.kinds:
            yield from map(_named, open_falls(result, self.level))


def _named(incident: Incident) -> str:
    return f"{incident.summary.rstrip('.')} (incident {incident.id})"


def _one_of(name: str, given: Collection[str], allowed: Sequence[str]) -> None:
    if not given or not set(given) <= set(allowed):
        raise ConfigError(f"The gate's `{name}` takes {', '.join(allowed)}; it got {given!r}.")


def _handed_on(result: Summary) -> Mapping[str, Any]:
    if not isinstance(result, Mapping) or "checked_at" not in result:
        raise ConfigError("`result` holds no check's result. Pass the `output` of a DriftCheckOperator that has run.")
    return result
