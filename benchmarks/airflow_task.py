"""Runs the check operator as a real Airflow task, and prints the seconds that the task itself took.

python -m benchmarks.airflow_task CONFIG END
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

DAG_FILE = """
from pathlib import Path
from airflow.sdk import DAG
from driftmon.airflow.operators import DriftCheckOperator

with DAG("benchmark") as dag:
    DriftCheckOperator(task_id="check", config={config!r}, at={end!r})

if __name__ == "__main__":
    task = dag.test().get_task_instance("check")
    assert task.state == "success", task.state
    Path(__file__).with_suffix(".seconds").write_text(str(task.duration))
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
