"""The factory's Airflow DAGs, with one shard that stalls on its first try, so that its worker can be killed there."""

import os
import threading
from datetime import timedelta
from pathlib import Path

from driftmon.airflow.factory import monitor_dags


def stall(context):
    task = context["ti"]
    if context["dag_run"].conf.get("stall") and (task.task_id, task.map_index, task.try_number) == ("summarise", 2, 1):
        (Path(os.environ["AIRFLOW_HOME"]) / f"{os.getpid()}.stalled").touch()
        threading.Event().wait()


arguments = {"pre_execute": stall, "retry_delay": timedelta(seconds=1)}
globals().update(monitor_dags(os.environ["DRIFTMON_MONITORS"], default_args=arguments))
