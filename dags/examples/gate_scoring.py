"""A batch job of your own that waits for a day's data, and scores it only if the data is not broken."""

import os
from pathlib import Path

from airflow.sdk import CronDataIntervalTimetable, dag, task

from driftmon.airflow.operators import DriftCheckOperator, DriftGateOperator, DriftWindowSensor

HERE = Path(__file__).resolve().parent
OUTSIDE = HERE.parent.parent / "configs" / "monitors"
# Once this file is copied into the DAGs folder, it finds the monitors that lie there.
MONITORS = os.environ.get("DRIFTMON_MONITORS") or (OUTSIDE if OUTSIDE.is_dir() else HERE / "monitors")
CONFIG = f"{MONITORS}/flights.yml"


@dag(schedule=CronDataIntervalTimetable("@daily", timezone="UTC"), tags=["driftmon", "example"])
def gate_scoring():
    wait = DriftWindowSensor(task_id="wait", config=CONFIG, timeout=6 * 3600)
    check = DriftCheckOperator(task_id="check", config=CONFIG)
    gate = DriftGateOperator(task_id="gate", result=check.output, level="critical", action="skip", kinds=["broken"])

    @task
    def score(data_interval_start=None):
        """Put your batch scoring here."""
        print("Scoring the day that starts", data_interval_start)

    wait >> check
    gate >> score()


gate_scoring()
