"""Delta and Iceberg on object stores, through connections, a REST catalog and a sharded DAG."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

import driftmon
from driftmon.errors import DataError, TransientError
from driftmon.storage import RefusedError
from tests.airflow.deployment import environment
from tests.airflow.worker import worker
from tests.sources import tables
from tests.sources.tables import KINDS, orders_monitor, verdict
from tests.stores import (
    AZURE_KEY,
    S3_KEY,
    S3_REGION,
    S3_SECRET,
    azurite,
    gcs_emulator,
    minio,
    proxy,
    sealed_environment,
)

AT = "2024-01-05"
SHARDED = ["delta_mapped", "iceberg"]


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    for name, write in KINDS.items():
        write(folder / name)
    return folder


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return verdict(driftmon.check(orders_monitor(tables.plain(tmp_path_factory.mktemp("plain"))), AT))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with worker(tmp_path_factory.mktemp("worker")) as run:
        yield run


@contextmanager
def holding(server, home, local, names):
    with server(home) as (front, direct):
        for file in (file for name in names for file in (local / name).rglob("*") if file.is_file()):
            with direct.open_output_stream(f"lake/{file.relative_to(local)}", compression=None) as stream:
                stream.write(file.read_bytes())
        yield front


@pytest.fixture(scope="module")
def s3(tmp_path_factory, local):
    with holding(minio, tmp_path_factory.mktemp("minio"), local, KINDS) as front:
        yield front


def aws(front, secret=S3_SECRET):
    extra = {"endpoint_url": front.url, "region_name": S3_REGION}
    return {"conn_type": "aws", "login": S3_KEY, "password": secret, "extra": extra}


def check(path):
    return verdict(driftmon.check(orders_monitor(path), AT))


@pytest.mark.parametrize("name", KINDS)
def test_s3_with_a_connection(run, s3, expected, name):
    assert run(check, f"s3://lake/{name}", connection=aws(s3)) == expected


def test_a_refusal_and_an_outage_are_not_taken_for_a_damaged_table(run, s3):
    for name, part in (("delta", "_delta_log/0"), ("delta_vectors", "deletion_vector"), ("iceberg", ".avro")):
        for status, error in ((403, RefusedError), (503, TransientError)):
            s3.intercept = lambda request: (status, {}, b"") if part in request.path else None  # noqa: B023
            with pytest.raises(DataError if error is RefusedError else error, match=r"credentials|reachable"):
                run(check, f"s3://lake/{name}", connection=aws(s3))
    s3.reset()


@pytest.mark.parametrize("cloud", ["gcs", "azure"])
def test_other_clouds(run, local, expected, tmp_path, cloud):
    names = ["delta_mapped", "iceberg_positions"]
    with holding(gcs_emulator if cloud == "gcs" else azurite, tmp_path, local, names) as front:
        text = f"AccountName=shop;AccountKey={AZURE_KEY};BlobEndpoint={front.url}/shop"
        for name in names:
            gcs = f"gs://anonymous@lake/{name}?scheme=http&endpoint_override={front.address}"
            uri = gcs if cloud == "gcs" else f"abfss://lake@shop.dfs.core.windows.net/{name}"
            assert run(check, uri, env={"AZURE_STORAGE_CONNECTION_STRING": text}) == expected


def check_in_catalog(url):
    from pyiceberg import catalog

    catalog._ENV_CONFIG.config = {"catalog": {"prod": {"uri": url}}}  # as it reads its variables on import
    return check("iceberg://prod/sales.orders")


def test_a_rest_catalog_with_its_own_credentials_or_a_connections(run, s3, expected, tmp_path):
    keys = {
        "s3.endpoint": s3.url,
        "s3.region": S3_REGION,
        "s3.access-key-id": S3_KEY,
        "s3.secret-access-key": S3_SECRET,
    }
    metadata = run(write_to_store, tmp_path, keys)
    with proxy(None) as rest:

        def serve(vended, status=200):
            table = {"metadata": metadata, "config": vended, "error": {"message": "no", "type": "x", "code": status}}
            settings = 200, {}, b'{"defaults": {}, "overrides": {}}'
            rest.intercept = lambda request: (
                settings if "config" in request.path else (status, {}, json.dumps(table).encode())
            )

        serve(keys)
        assert run(check_in_catalog, rest.url) == expected
        serve(keys | {"s3.secret-access-key": "wrong-hunter2"})
        assert run(check_in_catalog, rest.url, connection=aws(s3)) == expected
        with pytest.raises(DataError, match="the credentials") as refusal:
            run(check_in_catalog, rest.url)
        assert "hunter2" not in str(refusal.value)
        serve(keys, 403)
        with pytest.raises(DataError, match=r"from its catalog.*the credentials"):
            run(check_in_catalog, rest.url)
        serve(keys, 503)
        with pytest.raises(TransientError):
            run(check_in_catalog, rest.url)
    with pytest.raises(TransientError):
        run(check_in_catalog, rest.url)


def write_to_store(folder, keys):
    rows = tables.final_orders()
    io = {"py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO"}
    table = tables.catalog(folder, **keys, **io).create_table("sales.orders", rows.schema, "s3://lake/in-catalog")
    table.append(rows)
    return json.loads(table.metadata.model_dump_json())


DAG = """
from airflow.sdk import DAG, TaskGroup
from driftmon.airflow.shards import sharded_check

with DAG("tables") as dag:
    for name, config in {configs!r}.items():
        with TaskGroup(name):
            sharded_check(config, at={at!r})

if __name__ == "__main__":
    raise SystemExit(dag.test().state != "success")
"""


def test_a_sharded_dag_on_s3(s3, expected, tmp_path):
    shared = {
        "connection": "store",
        "history": str(tmp_path / "history"),
        "shards": {"count": 2, "path": "s3://lake/shards"},
    }
    configs = {name: orders_monitor(f"s3://lake/{name}", name=name, **shared) for name in SHARDED}
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags/tables.py").write_text(DAG.format(configs=configs, at=AT))
    env = environment(tmp_path, AIRFLOW_CONN_STORE=json.dumps(aws(s3))) | sealed_environment(tmp_path)
    for command in (["-m", "airflow", "db", "migrate"], ["dags/tables.py"]):
        done = subprocess.run([sys.executable, *command], env=env, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]

    def scores(result):
        return {(own["kind"], own["feature"]): own["score"] for own in result["checks"]}

    for name in SHARDED:
        (stored,) = (json.loads(file.read_text()) for file in (tmp_path / "history" / name).glob("*.json"))
        assert (stored["status"], stored["rows"]) == (expected["status"], expected["rows"])
        assert scores(stored) == pytest.approx(scores(expected))
