"""Object stores that hold data, and a process in which to open them."""

import json

import pyarrow.parquet as pq
import pytest

from tests.airflow.lake import DAYS, TOKEN
from tests.airflow.worker import GOOGLE_PROVIDER, worker
from tests.monitors import day
from tests.servers import unavailable
from tests.stores import proxy, service_account


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with worker(tmp_path_factory.mktemp("worker")) as run:
        yield run


@pytest.fixture(scope="module")
def servers(tmp_path_factory, request):
    """Starts each store when it is first asked for, with four days of data of which the last has drifted."""
    started = {}

    def get(server):
        if server not in started:
            manager = server(tmp_path_factory.mktemp(server.__name__))
            started[server], direct = manager.__enter__()
            request.addfinalizer(lambda: manager.__exit__(None, None, None))
            for number, rows in enumerate(DAYS):  # with no objects that mark folders, as most writers leave them
                pq.write_table(rows, f"lake/my table/date={day(number):%F}/part-0.parquet", filesystem=direct)
            pq.write_table(DAYS[0], "lake/my table-old/part-0.parquet", filesystem=direct)  # it sorts before my table/
        started[server].reset()
        return started[server]

    return get


@pytest.fixture(scope="module")
def google_key():
    """A service account whose tokens come from a mock of Google's token service, and are numbered."""
    if not GOOGLE_PROVIDER.exists():
        unavailable("Airflow's Google provider is missing: run `make test-tools`")
    with proxy(None) as tokens:
        tokens.key, tokens.lifetime = service_account(f"{tokens.url}/token"), 3600

        def issue(request):
            answer = {"access_token": f"{TOKEN}-{len(tokens.requests)}", "expires_in": tokens.lifetime}
            return 200, {}, json.dumps(answer).encode()

        tokens.intercept = issue
        yield tokens
