"""A real Airflow on loopback: API server, scheduler and DAG processor, driven through its REST API."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

import psutil
import urllib3

from tests.servers import ROOT, eventually, family, free_port, program, running

USERS = {"admin": "admin", "reader": "viewer", "outsider": "viewer"}
# Airflow answers 503 when SQLite is locked by the scheduler.
WHILE_LOCKED = urllib3.Retry(5, status_forcelist=[503], allowed_methods=None, backoff_factor=0.5)


def environment(home, **more):
    """Airflow's settings for a home of its own, with none of the developer's."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "AWS_"))}
    own = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": ROOT,
        "AWS_EC2_METADATA_DISABLED": "true",
        "DRIFTMON_MONITORS": home / "monitors",
        "AIRFLOW_HOME": home,
        "AIRFLOW__CORE__LOAD_EXAMPLES": False,
    }
    return inherited | {name: str(value) for name, value in (own | more).items()}


@dataclass
class Airflow:
    url: str
    home: Path
    env: dict
    processes: list = field(default_factory=list)

    def sign_in(self, user):
        answer = urllib3.request(
            "POST", f"{self.url}/auth/token", json={"username": user, "password": user}, timeout=60
        )
        return answer.json()["access_token"]

    @cached_property
    def _admin(self):
        return {"Authorization": f"Bearer {self.sign_in('admin')}"}

    def api(self, path, body=None, method=None):
        method = method or ("GET" if body is None else "POST")
        options = {"json": body, "headers": self._admin, "timeout": 90, "retries": WHILE_LOCKED}
        answer = urllib3.request(method, f"{self.url}/api/v2/{path}", **options)
        assert answer.status < 300, f"{path}: {answer.status} {answer.data.decode()}"
        return answer.json()

    def dags(self):
        return {dag["dag_id"]: dag for dag in self.api("dags")["dags"]}

    def unpause(self, dag):
        self.api(f"dags/{dag}", {"is_paused": False}, "PATCH")

    def trigger(self, dag, logical_date=None, **conf):
        body = {"logical_date": logical_date and logical_date.isoformat(), "conf": conf}
        return Run(self, dag, self.api(f"dags/{dag}/dagRuns", body)["dag_run_id"])

    def runs(self, dag, count=0, run_type=None):
        """The DAG's runs, oldest first, once there are at least `count`."""

        def listed():
            runs = self.api(f"dags/{dag}/dagRuns?order_by=id")["dag_runs"]
            return [Run(self, dag, run["dag_run_id"]) for run in runs if run_type in (None, run["run_type"])]

        eventually(lambda: len(listed()) >= count, f"{count} runs of {dag}")
        return listed()

    def asset(self, name):
        return next(asset["id"] for asset in self.api("assets")["assets"] if asset["name"] == name)

    def emit(self, asset, dag, **event):
        """Posts an asset event, and returns the run of `dag` that it starts."""
        before = len(self.runs(dag))
        self.api("assets/events", {"asset_id": self.asset(asset), **event})
        return self.runs(dag, before + 1)[before]

    def listeners(self):
        addresses = set()
        for member in (member for process in self.processes for member in family(process)):
            with suppress(psutil.NoSuchProcess):
                addresses |= {found.laddr.ip for found in member.net_connections() if found.status == "LISTEN"}
        return addresses


@dataclass(frozen=True)
class Run:
    airflow: Airflow
    dag: str
    id: str

    def api(self, path="", body=None):
        return self.airflow.api(f"dags/{self.dag}/dagRuns/{quote(self.id, safe='')}{path}", body)

    def instances(self):
        return self.api("/taskInstances")["task_instances"]

    def states(self):
        return {task["task_id"]: task["state"] for task in self.instances()}

    def reach(self, task, state):
        eventually(lambda: self.states().get(task) == state, f"{self.dag}.{task} to be {state}", 180)

    def finish(self, state="success", seconds=180):
        eventually(lambda: self.api()["state"] in ("success", "failed"), f"{self.dag} to finish", seconds)
        assert self.api()["state"] == state, self.log("*")
        return self

    def clear(self, *tasks):
        body = {"dry_run": False, "only_failed": False, "dag_run_id": self.id, "task_ids": tasks or None}
        self.airflow.api(f"dags/{self.dag}/clearTaskInstances", body)
        return self

    def xcom(self, task="check"):
        return self.api(f"/taskInstances/{task}/xcomEntries/return_value?deserialize=true&stringify=false")["value"]

    def log(self, task):
        files = (self.airflow.home / f"logs/dag_id={self.dag}/run_id={self.id}").glob(f"task_id={task}/**/*.log")
        return "\n".join(file.read_text() for file in sorted(files))


@contextmanager
def deployment(home, dags, **more):
    """Runs the DAG files of the folders `dags`, for the monitors in `home`/monitors."""
    port = free_port()
    settings = {
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
        "AIRFLOW__API_AUTH__JWT_SECRET": os.urandom(64).hex(),
        "AIRFLOW__CORE__AUTH_MANAGER": "tests.airflow.access.PerDagAuthManager",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(f"{user}:{role}" for user, role in USERS.items()),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home}/airflow.db?timeout=30",
        "AIRFLOW__CORE__PARALLELISM": 2,
        "AIRFLOW__CORE__TEST_CONNECTION": "Enabled",
        "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": 0.3,
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": 3600,
    }
    airflow = Airflow(settings["AIRFLOW__API__BASE_URL"], home, environment(home, **settings | more))
    for source in dags:
        shutil.copytree(source, home / "dags", dirs_exist_ok=True)
    (home / "simple_auth_manager_passwords.json.generated").write_text(json.dumps({user: user for user in USERS}))
    command = program("airflow")
    subprocess.run([command, "db", "migrate"], env=airflow.env, cwd=home, check=True, capture_output=True)

    with ExitStack() as stack:

        def start(name, *arguments, port=None):
            server = running([command, name, *arguments], home / f"{name}.log", port=port, env=airflow.env, cwd=home)
            airflow.processes.append(stack.enter_context(server))

        start("dag-processor")
        start("api-server", "--host", "127.0.0.1", "--port", port, port=port)
        start("scheduler", "--skip-serve-logs")  # its log server would listen on every interface

        def parsed():
            files = {dag["fileloc"] for dag in airflow.dags().values()}
            return len(files) == len(list(home.glob("dags/**/*.py"))) or airflow.api("importErrors")["total_entries"]

        eventually(parsed, "the DAG files to be parsed")
        assert airflow.api("importErrors")["import_errors"] == []
        yield airflow
