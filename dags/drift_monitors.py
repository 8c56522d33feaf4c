"""One Airflow DAG for each monitor in configs/monitors, or in the folder that DRIFTMON_MONITORS names."""

import os
from pathlib import Path

from driftmon.airflow.factory import monitor_dags

MONITORS = os.environ.get("DRIFTMON_MONITORS") or Path(__file__).resolve().parent.parent / "configs" / "monitors"

globals().update(monitor_dags(MONITORS))
