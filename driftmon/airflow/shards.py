"""A window too large for one worker: plan it, summarise each shard in a mapped task, then merge and judge."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator, Context

from driftmon import storage
from driftmon.airflow.operators import DriftCheckOperator, WindowOperator, opened
from driftmon.config import Monitor, Shards
from driftmon.errors import ConfigError
from driftmon.operations.checking import Config, window_at
from driftmon.outputs.history import stamp
from driftmon.windows import Window

if TYPE_CHECKING:
    from driftmon.operations.recording import Measure


def _shards(monitor: Monitor) -> Shards:
    if monitor.shards is None:
        raise ConfigError(f"Monitor {monitor.name} has no `shards`. Set shards.count and shards.path.")
    return monitor.shards


def _folder(monitor: Monitor, context: Context, *windows: Window) -> str:
    """Return the run's own folder for shards, so that two runs for one window never mix theirs."""
    run = context["dag_run"]
    own = sha256(f"{run.dag_id}/{run.run_id}".encode()).hexdigest()[:16]
    return storage.join(_shards(monitor).path, monitor.name, own, *(stamp(window.end) for window in windows))


class PlanShardsOperator(WindowOperator):
    """Divides the window's files, and returns the shards to map over."""

    def execute(self, context: Context) -> list[dict[str, Any]]:
        from driftmon.operations.shards import plan_shards

        with opened(self.config) as monitor:
            count = _shards(monitor).count
            storage.delete(_folder(monitor, context))  # a cleared run must not find the shards of its last try
            return [
                {"end": window.end.isoformat(), "index": index}
                for window in self.windows(monitor, context)
                for index in range(plan_shards(monitor, window, count, _folder(monitor, context, window)))
            ]


class SummariseShardOperator(BaseOperator):
    """Writes one shard's signatures to the shared folder."""

    template_fields: Sequence[str] = ("config",)

    def __init__(self, *, config: Config, shard: Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        self.shard = shard

    def execute(self, context: Context) -> None:
        from driftmon.operations.shards import summarise_shard

        with opened(self.config) as monitor:
            window = window_at(monitor, self.shard["end"])
            summarise_shard(monitor, window, self.shard["index"], _folder(monitor, context, window))


class MergeShardsOperator(DriftCheckOperator):
    """The check task of a sharded window. A missing shard fails it."""

    def measure(self, monitor: Monitor, window: Window | None, context: Context) -> Measure:
        from driftmon.operations.shards import measure_shards

        assert window, "shards need a time column"
        return partial(measure_shards, monitor, window, _folder(monitor, context, window))

    def execute(self, context: Context) -> dict[str, Any]:
        summary = super().execute(context)
        with opened(self.config) as monitor:
            storage.delete(_folder(monitor, context))  # the shards hold sampled rows
        return summary


def sharded_check(config: Config, at: str | datetime | None = None) -> tuple[BaseOperator, DriftCheckOperator]:
    """Adds the tasks `plan`, `summarise` and `check` to the current DAG or group. Returns the first and the last."""
    plan = PlanShardsOperator(task_id="plan", config=config, at=at)
    summarise = SummariseShardOperator.partial(task_id="summarise", config=config).expand(shard=plan.output)
    check = MergeShardsOperator(task_id="check", config=config, at=at)
    summarise >> check
    return plan, check
