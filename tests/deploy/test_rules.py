import re
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from driftmon.outputs.metrics import Metric
from tests.servers import ROOT, program
from tests.stack import promtool

CASES = sorted(Path(__file__).parent.glob("*_test.yml"))
(GROUP,) = YAML(typ="safe").load(ROOT / "configs/prometheus/alerts.yml")["groups"]


def test_the_rules_pass_their_promtool_cases():
    promtool("check", "config", ROOT / "configs/prometheus/prometheus.yml")
    promtool("test", "rules", *CASES)


@pytest.mark.parametrize("rule", [rule for rule in GROUP["rules"] if "alert" in rule], ids=lambda rule: rule["alert"])
def test_each_alert_has_a_runbook_entry_a_firing_case_and_a_quiet_one(rule):
    name = rule["alert"]
    entry = (ROOT / "docs/runbook.md").read_text().split(f"\n## {name}\n")[1].split("\n## ")[0]
    tests = [test for file in CASES for test in YAML(typ="safe").load(file)["tests"]]
    cases = [case for test in tests for case in test["alert_rule_test"]]

    assert rule["annotations"]["runbook_url"] == f"docs/runbook.md#{name.lower()}"
    assert all(part in entry for part in ("**Meaning.**", "**First checks.**", "**Remedy.**"))
    assert {"exp_alerts" in case for case in cases if case["alertname"] == name} == {True, False}


def test_rules_dashboards_and_docs_name_the_exported_metrics_and_no_others():
    def named(*files):
        return {name for file in files for name in re.findall(r"driftmon_[a-z_]+", (ROOT / file).read_text())}

    exported = {metric.exported for metric in Metric}
    assert named("configs/prometheus/alerts.yml", *map(str, ROOT.glob("dashboards/*.json"))) <= exported
    assert named("docs/prometheus.md") >= exported


@pytest.mark.parametrize(
    ("alert", "severity", "receiver"),
    [
        ("DriftmonDriftCritical", "critical", "page"),
        ("DriftmonDriftWarning", "warning", "ticket"),
        ("DriftmonMonitorStopped", "critical", "page"),
        ("DriftmonMonitorMissing", "warning", "ticket"),
    ],
)
def test_criticals_are_pages_and_warnings_are_tickets(alert, severity, receiver):
    command = [program("amtool", package="prometheus-alertmanager"), "config", "routes", "test"]
    command += [
        f"--config.file={ROOT}/configs/alertmanager/alertmanager.yml",
        f"alertname={alert}",
        f"severity={severity}",
    ]

    assert subprocess.check_output(command, text=True).split() == [receiver]
