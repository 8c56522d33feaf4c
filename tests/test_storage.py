import errno
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from pyarrow import fs

from driftmon import storage
from driftmon.errors import ConfigError, DataError, TransientError
from driftmon.storage import azure
from driftmon.storage.handlers import GcsFolders
from driftmon.storage.uris import split


@pytest.mark.parametrize("prefix", ["", "file://"])
def test_files_are_written_listed_and_deleted(tmp_path, prefix):
    folder = storage.join(f"{prefix}{tmp_path}", "new", "deep")
    assert storage.list_files(folder) == []
    for name in ("b.json", "a.json"):
        storage.write_bytes(storage.join(folder, name), name.encode())
    assert [storage.read_bytes(file) for file in storage.list_files(folder)] == [b"a.json", b"b.json"]
    os.utime(tmp_path / "new/deep/a.json", (0, 86_400))
    assert storage.modified(storage.join(folder, "a.json")) == datetime(1970, 1, 2, tzinfo=UTC)
    storage.delete(folder)
    storage.delete(folder)
    assert not storage.exists(folder)
    with pytest.raises(DataError, match="does not exist"):
        storage.read_bytes(storage.join(folder, "a.json"))


def test_a_full_disk_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    file = tmp_path / "result.json"
    file.write_bytes(b"old")

    def full(descriptor):
        raise OSError(errno.ENOSPC, "")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(DataError, match="No space left"):
        storage.write_bytes(str(file), b"new")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("result.json", b"old")]


def test_writers_at_once_never_show_a_mixture(tmp_path):
    file, contents = str(tmp_path / "m.prom"), [bytes([index]) * 200_000 for index in range(4)]

    def write_and_read(content):
        storage.write_bytes(file, content)
        return storage.read_bytes(file)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, contents * 10)) <= set(contents)


def test_a_resolver_supplies_the_filesystem_inside_its_block(tmp_path):
    with storage.use_filesystems(lambda uri: fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())):
        storage.write_bytes("own://bucket/a b/c.gz", b"plain")
        assert storage.has_connection("own://bucket")
    assert not storage.has_connection("own://bucket")
    assert (tmp_path / "bucket/a b/c.gz").read_bytes() == b"plain"
    with pytest.raises(ConfigError, match="own://"):
        storage.read_bytes("own://bucket/a b/c.gz")


def test_a_stores_options_stay_at_the_end():
    assert storage.join("s3://bucket/history/?region=eu-west-1", "a") == "s3://bucket/history/a?region=eu-west-1"


@pytest.mark.parametrize(
    "uri",
    [
        "own://key:hunter2@bucket/a",
        "own://key:hun/ter2@bucket/a",
        "own://b/a?sig=hunter2",
        "own://b/a?X-Goog-Algorithm=RSA&X-Goog-Signature=hunter2",
        "own://b/a?x=1#access_token=hunter2",
        "own://b/a?endpoint_override=http%3A%2F%2Fops%3Ahunter2%40host",
    ],
)
def test_a_secret_in_a_uri_is_refused_and_not_repeated(uri):
    with pytest.raises(ConfigError, match="secret") as caught:
        storage.read_bytes(uri)
    assert "ter2" not in str(caught.value)


def test_an_address_of_an_unknown_kind_is_not_repeated():
    with pytest.raises(ConfigError, match="own://") as caught:
        storage.read_bytes("own://hunter2@host/a?code=hunter2")
    assert "hunter2" not in str(caught.value)


def test_a_known_secret_is_hidden_however_it_is_encoded(monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "session-hunter2")
    storage.conceal("key/hunter2+")

    assert storage.redact("Bad key/hunter2+, key%2Fhunter2%2B or session-hunter2") == "Bad ***, *** or ***"


def with_status(name, status):
    return type("ClientError", (Exception,), {name: status})("it failed")


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (OSError("Reading 'NOT_FOUND/status 403': AWS Error NETWORK_CONNECTION during GetObject"), TransientError),
        (OSError("AWS Error UNKNOWN (HTTP status 301) during HeadObject operation"), storage.RefusedError),
        (OSError("Azure Error: [ServerBusy] 503 Ingress is over the account limit"), TransientError),
        (OSError("Azure Error: [AuthorizationPermissionMismatch] 403 Not authorized"), storage.RefusedError),
        (with_status("status_code", 403), storage.RefusedError),
        (with_status("code", 429), TransientError),
        (PermissionError("denied"), storage.RefusedError),
        (TimeoutError(), TransientError),
        (ConnectionResetError(errno.ECONNRESET, "reset"), TransientError),
        (OSError("Couldn't deserialize thrift: TProtocolException: Invalid data"), type(None)),
    ],
)
def test_a_refusal_an_outage_and_a_corrupt_file_are_told_apart(error, kind):
    assert type(storage.store_failure("own://lake/a", "read", error)) is kind


@pytest.mark.parametrize(
    ("uri", "account"),
    [
        ("abfss://lake@shop.dfs.core.windows.net/a b/c", "https://shop.blob.core.windows.net"),
        ("abfs://lake@shop.blob.core.windows.net/a b/c/", "https://shop.blob.core.windows.net"),
        ("abfs://shop.blob.core.windows.net/lake/a b/c", "https://shop.blob.core.windows.net"),
        ("abfs://lake@shop.dfs.core.chinacloudapi.cn/a b/c", "https://shop.blob.core.chinacloudapi.cn"),
        ("abfs://shop@localhost:10000/lake/a b/c?enable_tls=false", "https://localhost:10000/shop"),
        ("abfs://shop@lake/a b/c", "https://shop.blob.core.windows.net"),
        ("abfs://lake/a b/c", None),
    ],
)
def test_every_form_of_azure_uri_gives_its_account_and_path(uri, account):
    named, path = azure.locate(split(uri))

    assert (named and named.url, path) == (account, "lake/a b/c")


def test_folders_are_implied_by_one_listing_of_the_objects():
    names, asked = ["b/t/x=1/y=1/p", "b/t/x=1/y=2/p", "b/t/x=2", "b/t/x=2/p"], []
    objects = [*(fs.FileInfo(name, fs.FileType.File) for name in names), fs.FileInfo("b/t/x=3", fs.FileType.Directory)]
    store = fs.PyFileSystem(GcsFolders(SimpleNamespace(get_file_info=lambda what: asked.append(what) or objects)))

    def listed(folder):
        return sorted(
            info.base_name + "/" * (not info.is_file) for info in store.get_file_info(fs.FileSelector(folder))
        )

    assert listed("b/t") == ["x=1/", "x=2", "x=2/", "x=3/"]
    assert [listed(f"b/t/{name}") for name in ("x=1", "x=1/y=2", "x=2")] == [["y=1/", "y=2/"], ["p"], ["p"]]
    assert len(asked) == 1
