"""`make demo`: runs the flights monitor's real DAG in Airflow, on SQLite, for the blizzard of 8 February 2013.

It then runs the monitor of a model, on a day when an input is broken and the labels have yet to come.
"""

import os
import subprocess
import sys
from pathlib import Path

from rich.console import Console

from driftmon.config import load_monitor
from driftmon.operations import demo_model
from driftmon.operations.demo import BLIZZARD_END, lay_out
from driftmon.outputs import history
from driftmon.outputs.metrics import Metric, read_gauge
from driftmon.outputs.terminal import print_result
from driftmon.windows import parse_moment

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".demo"
LOG = HOME / "airflow.log"


def airflow(*arguments):
    # Without the user's own settings, so that the demo can't touch a real deployment's database.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "DRIFTMON"))}
    own = {
        "AIRFLOW_HOME": str(HOME),
        "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }
    print("airflow", *arguments, flush=True)
    with LOG.open("a") as log:
        command = [sys.executable, "-m", "airflow", *arguments]
        if subprocess.run(command, env=inherited | own, stdout=log, stderr=log, check=False).returncode:
            sys.exit(f"That failed. Airflow's output is in {LOG}.")


def main():
    monitor = load_monitor(ROOT / "configs/monitors/flights.yml")
    end = parse_moment(BLIZZARD_END, monitor.timezone)
    print(f"Laying out the flights of 2013 in {monitor.live.path}", flush=True)
    lay_out(monitor.live.path)
    HOME.mkdir(exist_ok=True)
    airflow("db", "migrate")
    airflow("dags", "test", f"driftmon_{monitor.name}", end.isoformat())

    print()
    print_result(history.recent(monitor, end, 1)[0], Console())
    textfile = Path(monitor.export.textfile)
    published = read_gauge(textfile.read_bytes() if textfile.exists() else b"", Metric.WINDOW_END_TIMESTAMP_SECONDS)
    kept = "" if published.get(monitor.name) == end.timestamp() else " (not replaced: a newer window has been checked)"
    print(f"\nMetrics:       {textfile}{kept}\nHistory:       {history.folder(monitor)}\nAirflow's log: {LOG}")

    model = load_monitor(ROOT / "configs/monitors/arrivals.yml")
    print("\nTraining a model of late arrivals, and emptying one of its inputs on the last day", flush=True)
    demo_model.lay_out(Path(model.live.path).parent)
    for text in demo_model.WINDOW_ENDS:
        end = parse_moment(text, model.timezone)
        airflow("dags", "test", f"driftmon_{model.name}", end.isoformat())
    print()
    print_result(history.recent(model, end, 1)[0], Console())


if __name__ == "__main__":
    main()
