import boto3
import pytest
from pyarrow import fs

import driftmon
from driftmon import storage
from driftmon.errors import DataError, TransientError
from driftmon.sources import open_source
from tests.servers import free_port, program, running
from tests.sources.files import check_of, monitor, values, write


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    """A real S3 server on loopback, with three days of data in the bucket `lake`."""
    folder, port = tmp_path_factory.mktemp("s3"), free_port()
    command = [program("moto_server"), "--host", "127.0.0.1", "--port", port]
    with running(command, folder / "log", port=port), pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            patch.setenv(name, f"http://127.0.0.1:{port}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"):
            patch.setenv(name, "true")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        client = boto3.client("s3")
        client.create_bucket(Bucket="lake")

        def put(key, columns):
            body = write(folder / "p.parquet", columns).read_bytes() if columns else b"corrupt"
            client.put_object(Bucket="lake", Key=key, Body=body)

        for day in (1, 2, 3):
            put(f"my table/date=2024-01-0{day}/p.parquet", {"x": [n + 30 * (day == 3) for n in range(50)]})
        put("my table/date=2024-01-05/p.parquet", None)
        put("my table/_SUCCESS", None)
        yield put


def test_a_monitor_reads_its_data_and_keeps_its_history_on_s3(bucket):
    result = driftmon.check(monitor("s3://lake/my table", history="s3://lake/history"), at="2024-01-04")
    assert check_of(result, "distribution", "x").distance == pytest.approx(30)
    (stored,) = storage.list_files("s3://lake/history/m")
    assert b'"critical"' in storage.read_bytes(stored)


def test_globs_and_long_files_on_s3(bucket):
    assert len(values(open_source("s3a://lake/my table/date=*-0[12]/*.parquet"), "x")) == 100
    bucket("long.parquet", {"x": range(70_000), "s": ["a", "b"] * 35_000})
    source = open_source("s3://lake/long.parquet?region=us-east-1")
    assert (values(source, "x")[-1], values(source, "s")[-1]) == (69_999, "b")


@pytest.mark.parametrize(
    ("uri", "said"),
    [
        ("s3://lake/my table", "s3://lake/my table/date=2024-01-05/p.parquet is not Parquet"),
        ("s3://lake/absent", "does not exist"),
        ("s3://no-bucket/t", "does not exist"),
    ],
)
def test_bad_data_on_s3_is_not_worth_a_retry(bucket, uri, said):
    with pytest.raises(DataError, match=said):
        open_source(uri)


def test_a_store_that_is_down_is_worth_a_retry(bucket):
    once = fs.AwsStandardS3RetryStrategy(max_attempts=1)
    down = fs.S3FileSystem(endpoint_override=f"http://127.0.0.1:{free_port()}", region="us-east-1", retry_strategy=once)
    with storage.use_filesystems(lambda uri: down):
        with pytest.raises(TransientError, match="reachable"):
            open_source("s3://lake/my table")
        with pytest.raises(TransientError, match="reachable"):
            storage.write_bytes("s3://lake/a", b"a")


def test_files_are_replaced_and_deleted_on_s3(bucket):
    for content in (b"old", b"new"):
        storage.write_bytes("s3://lake/out/a.json", content)
    assert storage.read_bytes("s3://lake/out/a.json") == b"new"
    storage.delete("s3://lake/out")
    assert not storage.exists("s3://lake/out/a.json")
    with pytest.raises(DataError, match="bucket"):
        storage.write_bytes("s3://no-bucket/a.json", b"a")
