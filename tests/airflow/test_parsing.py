import json
import shutil
import subprocess
import sys

import pytest

from driftmon.operations.bundle import write_bundle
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


@pytest.mark.parametrize(("folder", "synced"), [("dags/monitors", "dags"), ("configs/monitors", ".")])
def test_a_bundle_finds_its_monitors_inside_the_dags_folder_or_beside_it(tmp_path, folder, synced):
    write_bundle(tmp_path / "bundle")
    write_config(tmp_path / "bundle" / folder / "shop.yml")
    shutil.copytree(tmp_path / "bundle" / synced, tmp_path / "deployed" / synced)

    command = [sys.executable, "-c", PARSE, tmp_path / "deployed/dags/drift_monitors.py"]
    output = subprocess.check_output(command, env=environment(tmp_path, DRIFTMON_MONITORS=""))

    assert json.loads(output.splitlines()[-1])[0].keys() == {"driftmon_shop", "driftmon-default-inventory"}
