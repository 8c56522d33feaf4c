"""Each field of a store's connection decides who signs in and where requests go, or is refused by name."""

import ssl
from urllib.parse import parse_qs

import pytest
import trustme

from driftmon import storage
from driftmon.errors import ConfigError, DataError, TransientError
from tests.airflow.lake import FILE, TOKEN, aws, google, sas_token
from tests.monitors import day
from tests.servers import free_port
from tests.stores import AZURE_KEY, S3_KEY, S3_REGION, S3_SECRET, azurite, gcs_emulator, minio, proxy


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
        ("abfs://lake/a", WASB | {"host": f"http://{CLOSED}/shop?sig=hunter2"}, "takes no query"),
        ("own://lake/a", {"conn_type": "own"}, "No Airflow provider here opens own://"),
    ],
    ids=lambda value: value.partition(":")[0] if isinstance(value, str) else None,  # ports differ between workers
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
