import errno
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from pyarrow import fs

from driftmon import storage
from driftmon.errors import ConfigError, DataError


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
    assert (tmp_path / "bucket/a b/c.gz").read_bytes() == b"plain"
    with pytest.raises(ConfigError, match="own://"):
        storage.read_bytes("own://bucket/a b/c.gz")


def test_a_stores_options_stay_at_the_end():
    assert storage.join("s3://bucket/history/?region=eu-west-1", "a") == "s3://bucket/history/a?region=eu-west-1"


@pytest.mark.parametrize("uri", ["own://key:hunter2@bucket/a", "own://key:hun/ter2@bucket/a", "own://b/a?sig=hunter2"])
def test_a_secret_in_a_uri_is_refused_and_not_repeated(uri):
    with pytest.raises(ConfigError, match="secret") as caught:
        storage.read_bytes(uri)
    assert "ter2" not in str(caught.value)
