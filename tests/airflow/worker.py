"""A process that opens stores as an Airflow task does. Importing Airflow would take over the tests' own logging."""

import json
import os
import site
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

from driftmon import storage
from tests.airflow.deployment import environment
from tests.stores import sealed_environment

# It lacks most of its dependencies, so it is kept where no other Airflow process loads it.
GOOGLE_PROVIDER = Path(sys.prefix) / "google"


@contextmanager
def worker(home):
    """Yields `run(job, *arguments, connection=None, env=None)`, which calls a module's function in that process."""
    foreign = ("AZURE", "GOOGLE", "CLOUD_STORAGE")
    base = {name: value for name, value in environment(home).items() if not name.startswith(foreign)}
    base = {name: value for name, value in base.items() if not name.lower().endswith("_proxy")}
    base |= sealed_environment(home)
    with ProcessPoolExecutor(1, get_context("spawn"), site.addsitedir, (str(GOOGLE_PROVIDER),)) as pool:

        def run(job, *arguments, connection=None, env=None):
            own = {"AIRFLOW_CONN_STORE": json.dumps(connection)} if connection else {}
            return pool.submit(_run, base | (env or {}) | own, job, arguments).result(timeout=180)

        yield run


def _run(env, job, arguments):
    os.environ.clear()
    os.environ.update(env)
    # Each job is a new task, which knows none of the last one's secrets.
    with mock.patch.object(storage.secrets, "_known", set()), _task():
        return job(*arguments)


def _task():
    from driftmon.airflow.connections import stores

    return stores(lambda uri: "store" if "AIRFLOW_CONN_STORE" in os.environ else None)


def failures(*calls):
    """Makes the calls side by side. Returns the name of each one's error, and its traceback as a log would have it."""

    def attempt(call):
        try:
            with _task():
                call()
        except Exception as error:
            return type(error).__name__, "".join(traceback.format_exception(error))
        return None, ""

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(attempt, calls))
