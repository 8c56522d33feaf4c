"""S3, GCS and Azure, with and without a connection: reading, history, a refusal and an outage."""

import base64
import hmac
import json
import ssl
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from urllib.parse import parse_qs, quote, urlencode

import pyarrow.parquet as pq
import pytest
import trustme
from scipy.stats import wasserstein_distance

import driftmon
from driftmon import storage
from driftmon.errors import ConfigError, DataError, TransientError
from driftmon.outputs import history
from driftmon.sources import open_source
from tests.airflow.worker import GOOGLE_PROVIDER, failures, worker
from tests.monitors import day, monitor, table
from tests.servers import free_port, unavailable
from tests.stores import AZURE_KEY, S3_KEY, S3_REGION, S3_SECRET, azurite, gcs_emulator, minio, proxy, service_account

DAYS = [table(day(number).toordinal(), shift=number == 3) for number in range(4)]
FILE = "my table/date=2024-03-01/part-0.parquet"
TOKEN = "google-token-hunter2"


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


def aws(address, secret=S3_SECRET, **extra):
    extra = {"endpoint_url": f"http://{address}", "region_name": S3_REGION} | extra
    return {"conn_type": "aws", "login": S3_KEY, "password": secret, "extra": extra}


def google(address, key, **extra):
    extra = {"keyfile_dict": key, "gcs.endpoint": f"http://{address}"} | extra
    return {"conn_type": "google_cloud_platform", "extra": extra}


def sas_token(permissions="rwdlac", key=AZURE_KEY):
    """An account SAS, signed as Azure's REST documentation says for version 2019-12-12."""
    fields = {"sp": permissions, "ss": "b", "srt": "sco", "se": "2200-01-01T00:00:00Z", "sv": "2019-12-12"}
    signed = "shop\n{sp}\n{ss}\n{srt}\n\n{se}\n\n\n{sv}\n".format(**fields)
    signature = base64.b64encode(hmac.digest(base64.b64decode(key), signed.encode(), "sha256")).decode()
    return urlencode(fields | {"sig": signature})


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


def look_twice(uri):
    """Looks for a file twice on one filesystem, as a long scan does."""
    store, path = storage.filesystem(uri)
    with storage.failures(uri, "read"):
        return [store.get_file_info(path).is_file for _ in range(2)]


WORKERS_OWN = {"AWS_ACCESS_KEY_ID": "worker", "AWS_SECRET_ACCESS_KEY": "worker", "AWS_DEFAULT_REGION": "us-east-1"}


@pytest.mark.parametrize("seconds", [3600, 900])
def test_keys_assume_a_role_with_its_external_id_and_renew_it_before_it_expires(run, servers, seconds):
    front = servers(minio)
    role = {
        "role_arn": "arn:minio:iam:::role/reader",
        "assume_role_kwargs": {"ExternalId": "shop-7", "DurationSeconds": seconds},
        "service_config": {"sts": {"endpoint_url": front.url}},
    }

    assert run(look_twice, f"s3://lake/{FILE}", connection=aws(front.address, **role), env=WORKERS_OWN) == [True, True]

    asked = parse_qs(front.requests[0].body.decode())
    assert (asked["Action"], asked["ExternalId"]) == (["AssumeRole"], ["shop-7"])
    front.requests = [request for request in front.requests if request.path.endswith(".parquet")]
    keys = {key for key, _ in front.signers()}
    assert len(keys) == (1 if seconds == 3600 else 2)
    assert not keys & {S3_KEY, "worker"}


def test_a_role_that_cannot_be_assumed_is_a_refusal_or_an_outage(run, servers):
    front = servers(minio)

    def assuming(endpoint, secret):
        role = {"role_arn": "arn:minio:iam:::role/reader", "service_config": {"sts": {"endpoint_url": endpoint}}}
        return aws(front.address, secret, **role)

    with pytest.raises(DataError, match="Cannot sign in with the connection store"):
        run(storage.exists, "s3://lake/a", connection=assuming(front.url, "wrong"))
    with pytest.raises(TransientError, match="Cannot sign in with the connection store"):
        run(storage.exists, "s3://lake/a", connection=assuming(f"http://127.0.0.1:{free_port()}", S3_SECRET))


def test_a_profile_decides_who_and_the_services_endpoint_where(run, servers, tmp_path):
    front = servers(minio)
    profile = f"aws_access_key_id={S3_KEY}\naws_secret_access_key={S3_SECRET}\nregion={S3_REGION}"
    (tmp_path / "config").write_text(f"[profile lake]\n{profile}\n")
    extra = {"profile_name": "lake", "service_config": {"s3": {"endpoint_url": front.url}}}
    extra["endpoint_url"] = f"http://127.0.0.1:{free_port()}"
    env = WORKERS_OWN | {"AWS_CONFIG_FILE": str(tmp_path / "config")}

    assert run(storage.exists, f"s3://lake/{FILE}", connection={"conn_type": "aws", "extra": extra}, env=env)
    assert {key for key, _ in front.signers()} == {S3_KEY}


@pytest.mark.parametrize("options", ["", f"?region={S3_REGION}"])
def test_without_a_region_in_the_connection_requests_are_signed_for_the_buckets(run, servers, options):
    front = servers(minio)

    assert run(storage.exists, f"s3://lake/{FILE}{options}", connection=aws(front.address, region_name=None))

    front.requests = [request for request in front.requests if options or request.path.endswith(".parquet")]
    assert front.signers() == {(S3_KEY, S3_REGION)}


def test_an_unsigned_connection_sends_no_ones_key(run, servers):
    front = servers(minio)
    unsigned = aws(front.address, config_kwargs={"signature_version": "unsigned"})

    with pytest.raises(DataError, match="credentials"):
        run(storage.read_bytes, f"s3://lake/{FILE}", connection=unsigned, env=WORKERS_OWN)
    assert front.requests
    assert not front.signers()


def test_a_connections_proxy_carries_its_requests(run, servers):
    front = servers(minio)
    proxied = aws(f"127.0.0.1:{free_port()}", config_kwargs={"proxies": {"http": front.url}})

    assert run(storage.exists, f"s3://lake/{FILE}", connection=proxied)


def test_verify_names_the_certificate_to_trust(run, servers, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with proxy(servers(minio).upstream, tls) as front:

        def exists(options="", **extra):
            connection = aws("", endpoint_url=f"https://{front.address}", **extra)
            return run(storage.exists, f"s3://lake/{FILE}{options}", connection=connection)

        assert exists(verify=str(tmp_path / "ca.pem"))
        for options in ("", f"?region={S3_REGION}"):  # boto meets the certificate first, or else Arrow does
            with pytest.raises(DataError, match="certificate"):
                exists(options)
        with pytest.raises(ConfigError, match="verify: false"):
            exists(verify=False)


@pytest.mark.parametrize(("lifetime", "tokens"), [(3600, 1), (300, 2)])
def test_a_google_token_is_sent_and_is_renewed_before_it_expires(
    run, servers, google_key, monkeypatch, lifetime, tokens
):
    front = servers(gcs_emulator)
    monkeypatch.setattr(google_key, "lifetime", lifetime)

    assert run(look_twice, f"gs://lake/{FILE}", connection=google(front.address, google_key.key)) == [True, True]

    sent = {request.headers["Authorization"] for request in front.requests}
    assert [text.startswith(f"Bearer {TOKEN}") for text in sent] == [True] * tokens


def test_a_google_key_that_is_revoked_is_a_refusal(run, servers, google_key, monkeypatch):
    monkeypatch.setattr(google_key, "intercept", lambda request: (400, {}, b'{"error": "invalid_grant"}'))

    with pytest.raises(DataError, match=r"Cannot sign in .*invalid_grant"):
        run(storage.exists, "gs://lake/a", connection=google(servers(gcs_emulator).address, google_key.key))


@pytest.mark.parametrize(
    "fields",
    [
        lambda url: {"conn_type": "wasb", "host": url, "extra": {"shared_access_key": AZURE_KEY}},
        lambda url: {"conn_type": "wasb", "host": url, "extra": {"extra__wasb__account_key": AZURE_KEY}},
        lambda url: {"conn_type": "wasb", "extra": {"sas_token": f"{url}?{sas_token('rl')}"}},
        lambda url: {"conn_type": "adls", "password": AZURE_KEY, "extra": {"account_url": url}},
        lambda url: {
            "conn_type": "wasb",
            "extra": {"connection_string": f"BlobEndpoint={url};SharedAccessSignature={sas_token('rl')}"},
        },
    ],
)
def test_an_azure_connection_may_be_filled_in_as_its_provider_allows(run, servers, fields):
    connection = fields(f"{servers(azurite).url}/shop")

    assert run(storage.read_bytes, f"abfs://shop@lake/{FILE}", connection=connection).startswith(b"PAR1")


CLOSED = f"127.0.0.1:{free_port()}"
WASB = {"conn_type": "wasb", "host": f"http://{CLOSED}/shop", "password": AZURE_KEY}


@pytest.mark.parametrize(
    ("uri", "connection", "named"),
    [
        ("s3://lake/a", aws(CLOSED, config_kwargs={"client_cert": "/c.pem"}), "config_kwargs.client_cert"),
        ("s3://lake/a", aws(CLOSED, service_config={"s3": {"signer": "S3V4RestSigner"}}), "service_config.s3.signer"),
        (f"s3://lake/a?endpoint_override={CLOSED}", aws(CLOSED), "cannot also set endpoint_override"),
        ("gs://lake/a", aws(CLOSED), "is of type aws"),
        ("gs://lake/a", google(CLOSED, "{}", **{"gcs.requester-pays": True}), "gcs.requester-pays"),
        ("abfs://lake/a", WASB | {"extra": {"proxies": {"http": f"http://{CLOSED}"}}}, "proxies"),
        ("abfs://lake/a", WASB | {"extra": {"connection_verify": False}}, "connection_verify"),
        ("abfs://lake@other.dfs.core.windows.net/a", WASB, "the URI names https://other"),
        (f"abfs://shop@127.0.0.1:{free_port()}/lake/a", WASB, "the URI names"),
        ("own://lake/a", {"conn_type": "own"}, "No Airflow provider here opens own://"),
    ],
)
@pytest.mark.usefixtures("google_key")
def test_what_cannot_be_honoured_is_refused_by_name(run, uri, connection, named):
    with pytest.raises(ConfigError, match=named):
        run(storage.exists, uri, connection=connection)


def on_another_providers_store(error):
    from fsspec.implementations.memory import MemoryFileSystem
    from pyarrow import fs

    from driftmon.airflow.stores.other import Handler

    class Store(MemoryFileSystem):
        """It names the time of writing as adlfs does, and fails as it is told to."""

        def info(self, path, **options):
            if error:
                raise error
            return super().info(path, **options) | {"last_modified": day(5)}

        def ls(self, path, **options):
            self.info(path)
            return super().ls(path, **options)

    with storage.use_filesystems(lambda uri: fs.PyFileSystem(Handler(Store(skip_instance_cache=True)))):
        if not error:
            storage.write_bytes("own://lake/a/b", b"x")
        return storage.list_files("own://lake/a"), storage.modified("own://lake/a/b")


def test_another_providers_store_gives_its_times_and_hides_no_failure(run):
    assert run(on_another_providers_store, None) == (["own://lake/a/b"], day(5))
    with pytest.raises(TransientError):
        run(on_another_providers_store, TimeoutError())
    with pytest.raises(DataError, match="credentials"):
        run(on_another_providers_store, OSError("Forbidden: lake/a"))
