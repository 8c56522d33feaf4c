"""A sharded check on two real Celery workers, with Redis and PostgreSQL."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.stats import wasserstein_distance

import driftmon
from driftmon.result import Result
from tests.airflow.deployment import deployment
from tests.monitors import day, table, write_config, write_days
from tests.servers import ROOT, eventually, family, free_port, kill, program, running

pytestmark = pytest.mark.celery


@contextmanager
def postgres(home):
    port, initdb = free_port(), Path(program("initdb", package="postgresql"))
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        subprocess.run(
            [initdb, "-D", folder, "-U", "airflow", "-A", "trust", "-E", "UTF8", "-N"], check=True, **options
        )
        command = [initdb.with_name("postgres"), "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with running(command, home / "postgres.log", port=port, **options) as server:
            eventually(lambda: "ready to accept" in (home / "postgres.log").read_text(), "PostgreSQL")
            yield f"postgresql+psycopg://airflow@127.0.0.1:{port}/postgres"
            server.send_signal(signal.SIGQUIT)  # killed outright, it would leave its shared memory behind
            server.wait()


def test_shards_match_one_process_also_when_a_worker_is_killed(tmp_path):
    reference = pa.concat_tables(write_days(tmp_path / "data", range(3), rows=100_000))
    parts = [table(seed, shift=0.5, rows=12_500) for seed in range(8)]
    (folder := tmp_path / f"data/date={day(5):%F}").mkdir()
    for index, part in enumerate(parts):
        pq.write_table(part, folder / f"{index}.parquet")
    own = {"data": "../data", "schedule": {"assets": ["unused"]}, "shards": {"count": 4, "path": "../shards"}}
    single = driftmon.check(write_config(tmp_path / "monitors/shop.yml", **own), at=day(6))
    exact = {(check.kind, check.feature): check for check in single.checks}
    assert exact["distribution", "price"].distance == pytest.approx(
        wasserstein_distance(reference["price"], pa.concat_tables(parts)["price"])
    )

    def assert_matches(run):
        sharded = Result.from_dict(run.finish(seconds=300).xcom())
        assert (sharded.status, sharded.live_rows) == ("critical", 100_000)
        assert {(check.kind, check.feature): check.status for check in sharded.checks} == {
            key: check.status for key, check in exact.items()
        }
        for check in (check for check in sharded.checks if check.kind == "distribution"):
            error = abs(check.distance - exact[check.kind, check.feature].distance)
            print(f"{check.feature}: off by {error:.2g}, bound {check.error_bound}")
            assert error <= (check.error_bound or 0) + 1e-9

    with ExitStack() as stack:
        port = free_port()
        redis = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
        stack.enter_context(running(redis, tmp_path / "redis.log", port=port, cwd=tmp_path))
        database = stack.enter_context(postgres(tmp_path))
        settings = {
            "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database,
            "AIRFLOW__CELERY__BROKER_URL": f"redis://127.0.0.1:{port}/0",
            "AIRFLOW__CELERY__RESULT_BACKEND": f"db+{database}",
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": 30,
        }
        airflow = stack.enter_context(deployment(tmp_path, [ROOT / "tests/airflow/celery_site"], **settings))
        workers = {}
        for name in ("first", "second"):
            command = [program("airflow"), "celery", "worker", "--skip-serve-logs", "--concurrency", 1]
            command += ["--celery-hostname", name, "--pid", tmp_path / f"{name}.pid"]
            workers[name] = stack.enter_context(running(command, tmp_path / f"{name}.log", env=airflow.env))
            eventually(lambda name=name: "ready." in (tmp_path / f"{name}.log").read_text(), f"the {name} worker")
        airflow.processes += workers.values()
        assert airflow.listeners() == {"127.0.0.1"}
        airflow.runs("driftmon-default-inventory", 1)[0].finish()  # or it could hold a worker through every shard

        assert_matches(airflow.trigger("driftmon_shop", at=f"{day(6):%F}"))
        assert all("summarise" in (tmp_path / f"{name}.log").read_text() for name in workers)

        run = airflow.trigger("driftmon_shop", at=f"{day(6):%F}", stall=True)
        stalled = int(eventually(lambda: list(tmp_path.glob("*.stalled")), "the third shard", 180)[0].stem)
        (victim,) = (worker for worker in workers.values() if stalled in [member.pid for member in family(worker)])
        kill(victim)

        assert_matches(run)
        tries = {task["map_index"]: task["try_number"] for task in run.instances() if task["task_id"] == "summarise"}
        assert tries == {0: 1, 1: 1, 2: 2, 3: 1}
