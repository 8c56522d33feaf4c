"""One Airflow DAG for each monitor in the folder `monitors` beside this file, or in ../configs/monitors."""

import os
from pathlib import Path

from driftmon.airflow.factory import monitor_dags

HERE = Path(__file__).resolve().parent
OUTSIDE = HERE.parent / "configs" / "monitors"
# A managed Airflow syncs only the DAGs folder, so its monitors have to lie inside.
MONITORS = os.environ.get("DRIFTMON_MONITORS") or (OUTSIDE if any(OUTSIDE.glob("*.y*ml")) else HERE / "monitors")

globals().update(monitor_dags(MONITORS))
