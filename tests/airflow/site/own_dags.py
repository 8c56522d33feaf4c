"""DAGs as a user would write them beside the factory's."""

import shutil

from airflow.sdk import DAG, Asset, task

from driftmon.airflow.operators import DriftCheckOperator, DriftGateOperator, DriftPublishOperator

with DAG("upstream"):
    task(task_id="deliver", outlets=[Asset("orders", uri="s3://lake/orders"), Asset("s3://lake/keyed")])(lambda: None)()

with DAG("two_machines", params={"first": "", "second": "", "at": ""}, is_paused_upon_creation=False):
    check = DriftCheckOperator(task_id="check", config="{{ params.first }}/monitor.yml", at="{{ params.at }}")

    @task
    def lose_first_machine(params=None):
        shutil.rmtree(params["first"])

    publish = DriftPublishOperator(task_id="publish", config="{{ params.second }}/monitor.yml", result=check.output)
    check >> lose_first_machine() >> publish >> DriftGateOperator(task_id="gate", result=check.output, retries=2)
