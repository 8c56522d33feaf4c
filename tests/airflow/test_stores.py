"""S3, GCS and Azure, with and without a connection: reading, history, a refusal and an outage."""

import base64
import json
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from urllib.parse import parse_qs, quote

import pytest
from scipy.stats import wasserstein_distance

import driftmon
from driftmon import storage
from driftmon.errors import DataError, TransientError
from driftmon.outputs import history
from driftmon.sources import open_source
from tests.airflow.lake import DAYS, FILE, aws, google, sas_token
from tests.airflow.worker import failures
from tests.monitors import day, monitor
from tests.servers import free_port
from tests.stores import AZURE_KEY, S3_KEY, S3_REGION, S3_SECRET, azurite, gcs_emulator, minio


@dataclass(frozen=True)
class Access:
    """One way to reach the bucket `lake`."""

    root: str
    options: str = ""
    connection: Any = None
    env: Any = None

    def uri(self, path):
        return f"{self.root}/{path}{self.options}"

    @property
    def how(self):
        return {"connection": self.connection, "env": self.env}


WAYS = ["s3", "s3 connection", "gcs", "gcs connection", "azure", "azure connection", "azure sas"]


@pytest.fixture(params=WAYS)
def way(request, servers, google_key, tmp_path):
    """A store's proxy, and a function that gives the access to it: at another address, or with a wrong secret."""
    front = servers({"s3": minio, "gcs": gcs_emulator, "azure": azurite}[request.param.split()[0]])
    (tmp_path / "key.json").write_text(google_key.key)

    def access(address=front.address, wrong=False):
        secret = "wrong-hunter2" if wrong else S3_SECRET
        key = base64.b64encode(secret.encode()).decode() if wrong else AZURE_KEY
        blobs, container = f"http://{address}/shop", "abfss://lake@shop.dfs.core.windows.net"
        keys = {"AWS_ACCESS_KEY_ID": S3_KEY, "AWS_SECRET_ACCESS_KEY": secret, "AWS_ENDPOINT_URL": f"http://{address}"}
        text = f"AccountName=shop;AccountKey={key};BlobEndpoint={blobs}"
        wasb = {"conn_type": "wasb", "host": blobs}
        return {
            "s3": Access("s3://lake", f"?region={S3_REGION}", env=keys),
            "s3 connection": Access("s3://lake", connection=aws(address, secret)),
            "gcs": Access(
                "gs://lake",
                f"?scheme=http&endpoint_override={address}&retry_limit_seconds=1",
                env={"GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "key.json")},
            ),
            "gcs connection": Access("gs://lake", "?retry_limit_seconds=1", google(address, google_key.key)),
            "azure": Access(container, env={"AZURE_STORAGE_CONNECTION_STRING": text}),
            "azure connection": Access(container, connection=wasb | {"login": "shop", "password": key}),
            "azure sas": Access("abfs://lake", connection=wasb | {"extra": {"sas_token": sas_token(key=key)}}),
        }[request.param]

    return front, access


def check_twice(data, home):
    config = monitor(data=data, history=home)
    results = [driftmon.check(config, at=day(4)) for _ in range(2)]
    (entry,) = history.entries(history.folder(config))
    stored, written = entry.read(), storage.modified(entry.uri)
    storage.delete(entry.uri)
    listed = history.entries(history.folder(config))
    return results[1].to_dict(), stored.to_dict(), written, listed, storage.exists(entry.uri)


def test_a_monitor_reads_its_data_and_keeps_its_history(run, way):
    access = way[1]()

    result, stored, written, listed, kept = run(check_twice, access.uri("my table"), access.uri("past"), **access.how)

    (price,) = (check for check in result["checks"] if (check["kind"], check["feature"]) == ("distribution", "price"))
    reference = [value for days in DAYS[:3] for value in days["price"].to_pylist()]
    assert price["distance"] == pytest.approx(wasserstein_distance(reference, DAYS[3]["price"].to_pylist()))
    assert (stored["status"], stored["checks"]) == ("critical", result["checks"])
    assert abs(datetime.now(UTC) - written) < timedelta(minutes=3)
    assert (listed, kept) == ([], False)


@pytest.mark.parametrize("way", WAYS[:-1], indirect=True)  # Azurite fails on a batch of deletions under a SAS token
def test_a_folder_is_deleted_with_all_that_it_holds_and_nothing_beside_it(run, way):
    access = way[1]()
    files = [access.uri(name) for name in ("shards/a", "shards/deep/b.gz", "shards-old/a")]
    for file in files:
        run(storage.write_bytes, file, b"plain", **access.how)
    assert run(storage.read_bytes, files[1], **access.how) == b"plain"

    run(storage.delete, access.uri("shards"), **access.how)

    assert [run(storage.exists, file, **access.how) for file in files] == [False, False, True]


def every_operation(run, access):
    file = access.uri(FILE)
    calls = [partial(open_source, access.uri("my table")), partial(storage.list_files, access.uri("my table"))]
    calls += [partial(call, file) for call in (storage.read_bytes, storage.exists, storage.modified)]
    calls += [partial(storage.write_bytes, access.uri("new"), b"x"), partial(storage.delete, access.uri("new"))]
    return zip(*run(failures, *calls, **access.how), strict=True)


def test_a_refusal_is_not_worth_a_retry_and_shows_no_secret(run, way):
    front, access = way

    def forbid(request):
        quoting = {"error": {"code": 403, "message": f"Forbidden: {request.headers['Authorization'].split()[1]}"}}
        return 403, {}, json.dumps(quoting).encode()

    if access().root.startswith("gs"):  # the other two servers check credentials themselves
        front.intercept = forbid
    kinds, texts = every_operation(run, access(wrong=True))

    assert set(kinds) == {"RefusedError"}, texts
    assert all("the credentials" in text for text in texts)
    signature = parse_qs(sas_token(key=base64.b64encode(b"wrong-hunter2")))["sig"][0]
    for secret in ("hunter2", "eyJ", signature, quote(signature, safe="")):  # eyJ starts a JSON web token
        assert secret not in "".join(texts)


def test_a_store_that_is_down_is_worth_a_retry_and_says_so_soon(run, way):
    began = time.monotonic()

    kinds, texts = every_operation(run, way[1](f"127.0.0.1:{free_port()}"))

    assert set(kinds) == {"TransientError"}, texts
    assert time.monotonic() - began < 60
    assert quote(parse_qs(sas_token())["sig"][0], safe="") not in "".join(texts)


def test_an_outage_between_listing_and_reading_is_not_taken_for_a_corrupt_file(run, way):
    front, access = way

    def downloads_fail(request):
        download = "alt=media" in request.path or any("range" in name.lower() for name in request.headers)
        return (503, {"retry-after-ms": "1"}, b"") if download else None

    front.intercept = downloads_fail
    with pytest.raises(TransientError, match="reachable"):
        run(open_source, access().uri(FILE), **access().how)


def test_gcs_gives_up_after_seconds_by_default_and_not_after_arrows_fifteen_minutes(run):
    began = time.monotonic()
    with pytest.raises(TransientError):
        run(storage.exists, f"gs://anonymous@lake/a?scheme=http&endpoint_override=127.0.0.1:{free_port()}")
    assert time.monotonic() - began < 60


def test_an_interrupted_write_to_azure_leaves_the_old_content(run, servers):
    front = servers(azurite)
    connection = {"conn_type": "wasb", "host": f"{front.url}/shop", "password": AZURE_KEY}
    run(storage.write_bytes, "abfs://lake/kept/a.json", b"old", connection=connection)

    front.intercept = lambda request: (403, {}, b"") if "comp=block" in request.path else None
    with pytest.raises(DataError):
        run(storage.write_bytes, "abfs://lake/kept/a.json", b"new", connection=connection)

    assert run(storage.read_bytes, "abfs://lake/kept/a.json", connection=connection) == b"old"
    assert run(storage.list_files, "abfs://lake/kept", connection=connection) == ["abfs://lake/kept/a.json"]


def test_a_failure_to_sign_in_to_azure_is_an_error_and_not_the_end_of_the_process(run):
    closed = f"127.0.0.1:{free_port()}"
    principal = {"conn_type": "wasb", "host": f"https://{closed}/shop", "login": "id", "password": "hunter2"}

    with pytest.raises(storage.RefusedError, match="not fully configured"):
        run(storage.read_bytes, f"abfs://shop@{closed}/lake/a?credential_kind=environment")
    connection, env = principal | {"extra": {"tenant_id": "t"}}, {"AZURE_AUTHORITY_HOST": f"https://{closed}/"}
    with pytest.raises(TransientError, match="GetToken"):
        run(storage.read_bytes, "abfs://lake/a", connection=connection, env=env)
