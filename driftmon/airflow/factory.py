"""Making DAGs from a folder of monitors."""

import os
import re
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import (
    DAG,
    Asset,
    AssetAny,
    BaseOperator,
    Context,
    CronDataIntervalTimetable,
    Param,
    PartitionedAssetTimetable,
    literal,
)
from airflow.sdk.exceptions import AirflowFailException

from driftmon.airflow.connections import connect
from driftmon.airflow.operators import (
    DriftCheckOperator,
    DriftPublishOperator,
    DriftWindowSensor,
    retrying_only_transient,
)
from driftmon.airflow.shards import sharded_check
from driftmon.config import AssetSchedule, Monitor
from driftmon.operations.fleet import export_expected, load_fleet
from driftmon.operations.schedule import cron

RETRIES = {"retries": 3, "retry_delay": timedelta(minutes=1), "retry_exponential_backoff": 2.0}
# With an interval, a new DAG runs at once and not at its next tick.
INVENTORY_SCHEDULE = CronDataIntervalTimetable("*/15 * * * *", timezone="UTC")
BROKEN_SCHEDULE = CronDataIntervalTimetable("@hourly", timezone="UTC")


def monitor_dags(folder: str | os.PathLike[str], *, inventory: str = "default", **dag_args: Any) -> dict[str, DAG]:
    """Return DAGs by id: one for each enabled monitor, a failing one for each broken file, and the inventory's.

    `inventory` tells apart folders that export to one gateway. Other arguments go to every DAG.
    """
    fleet = load_fleet([folder])
    shared: dict[str, Any] = {"catchup": False, "is_paused_upon_creation": False, "auto_register": False, **dag_args}
    shared |= {"default_args": RETRIES | dag_args.get("default_args", {})}
    shared |= {"tags": {"driftmon", *dag_args.get("tags", ())}}
    dags, broken = [], dict(fleet.broken)
    for file, monitor in fleet.monitors.items():
        try:
            dags += [_monitor_dag(file, monitor, shared)] if monitor.enabled else []
        except ValueError as error:  # Airflow has rules of its own for assets
            broken[file] = f"{file}: Airflow refuses this monitor: {error}"
    dags += [_broken_dag(inventory, file, problem, shared) for file, problem in broken.items()]
    about = "Tells Prometheus which monitors to expect, and removes the metrics of retired ones."
    with DAG(f"driftmon-{inventory}-inventory", schedule=INVENTORY_SCHEDULE, description=about, **shared) as listing:
        ExportExpectedOperator(task_id="export", folder=os.fspath(folder), inventory=inventory)
    return {dag.dag_id: dag for dag in [*dags, listing]}


def _monitor_dag(file: Path, monitor: Monitor, shared: dict[str, Any]) -> DAG:
    end = Param(None, type=["null", "string"], description="The window's end, such as 2013-02-09. Default: the run's.")
    own = {"schedule": _timetable(monitor), "description": f"Drift monitor {monitor.name}", "params": {"at": end}}
    config: Any = literal(str(file.absolute()))
    at = "{{ params.get('at') or '' }}"
    with DAG(f"driftmon_{monitor.name}", **own | shared) as dag:
        if monitor.shards:
            first, check = sharded_check(config, at)
        else:
            first = check = DriftCheckOperator(task_id="check", config=config, at=at)
        if monitor.delay or monitor.ready:
            DriftWindowSensor(task_id="wait", config=config, at=at) >> first
        DriftPublishOperator(task_id="publish", config=config, result=check.output)
    return dag


def _timetable(monitor: Monitor) -> Any:
    if not isinstance(monitor.schedule, AssetSchedule):
        # A plain cron schedule has intervals of no width: a backfill of one day would check the day before.
        return CronDataIntervalTimetable(cron(monitor), timezone=monitor.timezone)
    # Not `Asset.ref`: Airflow 3.3 starts such a run without its events, and so without their partitions.
    given = monitor.schedule.assets
    assets = AssetAny(*(Asset(item) if isinstance(item, str) else Asset(item.name, item.uri) for item in given))
    return PartitionedAssetTimetable(assets=assets) if monitor.schedule.partitioned else assets


def _broken_dag(inventory: str, file: Path, problem: str, shared: dict[str, Any]) -> DAG:
    """An import error would stop every DAG of the file, so a broken monitor shows as a DAG that fails."""
    name = re.sub(r"[^\w-]", "_", file.name, flags=re.ASCII)[:100]
    own = {"description": problem[:2000], "tags": shared["tags"] | {"broken config"}}
    with DAG(f"driftmon-{inventory}-broken-{name}", schedule=BROKEN_SCHEDULE, **shared | own) as dag:
        BrokenConfigOperator(task_id="load_config", problem=problem)
    return dag


class BrokenConfigOperator(BaseOperator):
    """Fails with the problems of a config that does not load."""

    def __init__(self, *, problem: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.problem = problem

    def execute(self, context: Context) -> None:
        raise AirflowFailException(self.problem)


class ExportExpectedOperator(BaseOperator):
    """Tells Prometheus which monitors the folder holds, so that it can alert when one has no metrics."""

    def __init__(self, *, folder: str, inventory: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.folder = folder
        self.inventory = inventory

    def execute(self, context: Context) -> None:
        with retrying_only_transient():
            export_expected(load_fleet([self.folder]), self.inventory, connect)
