"""Runs the check operator as a real Airflow task, and prints the seconds that the task itself took.

python -m benchmarks.airflow_task CONFIG END
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

DAG_FILE = """
import time
from pathlib import Path
from airflow.sdk import DAG
from driftmon.airflow.operators import DriftCheckOperator

# Airflow's own `duration` would count the start of the API server that dag.test() runs in this process.
class Timed(DriftCheckOperator):
    def execute(self, context):
        start = time.perf_counter()
        summary = super().execute(context)
        Path(__file__).with_suffix(".seconds").write_text(str(time.perf_counter() - start))
        return summary

with DAG("benchmark") as dag:
    Timed(task_id="check", config={config!r}, at={end!r})

if __name__ == "__main__":
    assert dag.test().state == "success"
"""


def main(config, end):
    with tempfile.TemporaryDirectory() as home:
        file = Path(home, "dags", "benchmark.py")
        file.parent.mkdir()
        file.write_text(DAG_FILE.format(config=str(Path(config).absolute()), end=end))
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
        env = inherited | {"AIRFLOW_HOME": home, "AIRFLOW__CORE__LOAD_EXAMPLES": "false"}
        subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], env=env, check=True, capture_output=True)
        subprocess.run([sys.executable, file], env=env, check=True, stdout=sys.stderr)
        print(file.with_suffix(".seconds").read_text())


if __name__ == "__main__":
    main(*sys.argv[1:])
