import json
import subprocess
import sys

from tests.airflow.deployment import environment
from tests.monitors import write_config
from tests.servers import ROOT

PARSE = """
import json, runpy, sys
from airflow.sdk import DAG
found = runpy.run_path(sys.argv[1]).values()
dags = {dag.dag_id: sorted(dag.task_ids) for dag in found if isinstance(dag, DAG)}
print(json.dumps([dags, sorted({"numpy", "pandas", "pyarrow", "scipy", "ot", "matplotlib"} & sys.modules.keys())]))
"""


def test_a_hundred_monitors_parse_without_a_numerical_library_and_bad_files_cost_only_themselves(tmp_path):
    for number in range(100):
        write_config(tmp_path / f"monitors/{number:03}.yml", name=f"m{number}", delay="1h" if number else None)
    write_config(tmp_path / "monitors/twin.yml", name="m0")
    write_config(tmp_path / "monitors/reserved.yml", name="reserved", schedule={"assets": ["airflow://orders"]})
    (tmp_path / "monitors/not yaml.yml").write_text("a: [")

    command = [sys.executable, "-c", PARSE, ROOT / "dags/drift_monitors.py"]
    dags, libraries = json.loads(subprocess.check_output(command, env=environment(tmp_path)).splitlines()[-1])

    assert libraries == []
    assert dags == {
        "driftmon_m0": ["check", "publish"],
        **{f"driftmon_m{number}": ["check", "publish", "wait"] for number in range(1, 100)},
        "driftmon-default-broken-reserved_yml": ["load_config"],
        "driftmon-default-broken-twin_yml": ["load_config"],
        "driftmon-default-broken-not_yaml_yml": ["load_config"],
        "driftmon-default-inventory": ["export"],
    }
