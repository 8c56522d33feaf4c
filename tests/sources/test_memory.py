"""What the reader holds is bounded in bytes, however long the values are and however the rows are stored."""

import subprocess
import sys
from hashlib import sha256

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import driftmon
from driftmon.labels import full_length, original_text, shorten
from driftmon.sources import open_source
from driftmon.sources.parquet import ParquetFile
from tests.sources.files import check_of, values, write

LOW, MIDDLE, HIGH = ("é" * 300 + end for end in "abc")


def test_a_long_label_is_its_start_its_length_and_its_digest():
    assert shorten("x" * 100) == "x" * 100
    assert shorten("x" * 101) == f"{'x' * 60}... [101 chars {sha256(b'x' * 101).hexdigest()[:16]}]"


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.text(min_size=1), st.integers(1, 200))
def test_shortening_keeps_the_length_and_keeps_labels_apart(text, repeats):
    label = text * repeats
    short = shorten(label)
    assert (len(short) <= 100, shorten(short), full_length(short)) == (True, short, len(label))
    assert label.startswith(original_text(short))
    assert short != shorten(label[:-1] + chr(ord(label[-1]) ^ 1))


@pytest.mark.parametrize("stored", ["frame", "one file", "delta", "small files"])
@pytest.mark.parametrize(
    "arrow_type", [pa.string(), pa.large_binary(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())], ids=str
)
def test_long_text_gives_the_same_labels_however_it_is_stored(tmp_path, stored, arrow_type):
    labels = [LOW, None, "short", HIGH, LOW, MIDDLE]
    table = pa.table({"x": pa.array(labels, arrow_type), "row": range(6)})
    if stored == "small files":
        for row in range(6):
            write(tmp_path / f"{row}.parquet", table.slice(row, 1))
    else:
        delta = {"use_dictionary": False, "column_encoding": {"x": "DELTA_BYTE_ARRAY"}, "store_schema": False}
        write(tmp_path / "t.parquet", table, **delta if stored == "delta" else {})
    assert values(open_source(table if stored == "frame" else tmp_path), "x") == [x and shorten(x) for x in labels]


def test_long_python_strings_and_bytes_in_a_frame():
    labels = [LOW, None, "short"] * 4000
    frame = pd.DataFrame({"text": labels, "bytes": [x and x.encode() for x in labels]}, dtype=object)
    source = open_source(frame)
    assert values(source, "text") == values(source, "bytes") == [x and shorten(x) for x in labels]


@pytest.mark.parametrize("wanted", [MIDDLE, shorten(MIDDLE)], ids=["whole", "shortened"])
def test_where_finds_a_long_label(tmp_path, wanted):
    file = write(tmp_path / "t.parquet", {"x": [LOW, MIDDLE, MIDDLE, HIGH], "row": range(4)}, row_group_size=1)
    assert values(open_source(file, where={"x": wanted}), "row") == [1, 2]


@pytest.mark.parametrize(
    ("options", "distance"),
    [({"order": [LOW, MIDDLE, HIGH]}, 2), ({"costs": {LOW: {HIGH: 7}}}, 7)],
    ids=["order", "costs"],
)
def test_order_and_costs_find_long_labels(options, distance):
    result = driftmon.compare({"x": [LOW] * 200}, {"x": [HIGH] * 200}, features={"x": options})
    assert check_of(result, "distribution", "x").distance == pytest.approx(distance)


PEAK = """
import sys, pyarrow as pa
from driftmon.sources import open_source
(chunk,) = open_source(sys.argv[1]).chunks(None, 10**6)
print(len(chunk.open().read("x", "categorical").names), pa.default_memory_pool().max_memory())
"""


@pytest.mark.parametrize("files", [1, 50])
def test_a_hundred_megabytes_of_unique_text_are_never_held_at_once(tmp_path, files):
    table = pa.table({"x": [f"{row:02000}" for row in range(50_000)], "row": range(50_000)})
    for index, part in enumerate(table.to_batches(50_000 // files)):
        write(tmp_path / f"{index}.parquet", part)
    printed = subprocess.run([sys.executable, "-c", PEAK, tmp_path], capture_output=True, check=True).stdout
    labels, peak = map(int, printed.split())
    assert labels == 50_000
    assert peak < 40e6


COMPARISON = """
import re, sys, driftmon
result = driftmon.compare(*sys.argv[1:], memory_budget_mb=256)
with open("/proc/self/status") as status:  # unlike getrusage, it does not count the process that started this one
    print(result.live_rows, re.search(r"VmHWM:\\s*(\\d+)", status.read())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory from /proc")
def test_a_gigabyte_of_unique_text_is_compared_within_twice_the_budget(tmp_path):
    files = [tmp_path / "reference.parquet", tmp_path / "live.parquet"]
    for side, file in enumerate(files):
        write(file, {"text": pc.utf8_rpad(pa.array(np.arange(250_000) * 2 + side).cast(pa.string()), 2000)})
    printed = subprocess.run([sys.executable, "-c", COMPARISON, *files], capture_output=True, check=True).stdout
    rows, kilobytes = map(int, printed.split())
    assert rows == 250_000
    assert kilobytes < 2 * 256 * 1024


def test_a_categorical_of_long_text_is_decoded_in_small_batches(tmp_path, decoded):
    labels = [f"{row:02000}" for row in range(10_000)]
    file = write(tmp_path / "t.parquet", {"x": pa.array(labels).dictionary_encode()})
    assert values(open_source(file), "x") == list(map(shorten, labels))
    assert max(table.nbytes for table in decoded) < 5e6


@pytest.fixture
def decoded(monkeypatch):
    """The tables that are decoded from Parquet during the test."""
    tables, read = [], ParquetFile.read

    def noting(*arguments):
        for table in read(*arguments):
            tables.append(table)
            yield table

    monkeypatch.setattr(ParquetFile, "read", noting)
    return tables


def test_a_row_group_that_is_cut_into_chunks_is_decoded_once(tmp_path, decoded):
    source = open_source(write(tmp_path / "t.parquet", {"x": np.arange(600_000.0)}))
    read = [chunk.open().read("x", "numeric").values for chunk in source.chunks(None, 25_000)]
    assert np.array_equal(np.concatenate(read), np.arange(600_000))
    assert sum(map(len, decoded)) == 600_000


def test_chunks_may_be_read_twice_and_in_any_order(tmp_path):
    rows = np.arange(300_000)
    chunks = open_source(write(tmp_path / "t.parquet", {"x": rows, "s": rows.astype(str)})).chunks(None, 50_000)
    for index in np.random.default_rng(0).integers(6, size=12):
        batch, expected = chunks[index].open(), np.split(rows, 6)[index]
        labels = batch.read("s", "categorical")
        assert np.array_equal(batch.read("x", "numeric").values, expected)
        assert np.array_equal(np.array(labels.names, int)[labels.codes], expected)
        assert len(labels.names) == 50_000  # and not the whole row group's


def test_wide_vectors_are_decoded_a_megabyte_at_a_time_and_tell_their_size(tmp_path, decoded):
    matrix = np.arange(500 * 4096, dtype=np.float32).reshape(500, 4096)
    source = open_source(write(tmp_path / "t.parquet", {"v": list(matrix)}))
    assert source.vector_bytes(None) == {"v": 4 * 4096}
    assert np.array_equal(source.chunks(None, 1000)[0].open().read("v", "vector").values, matrix)
    assert max(table.nbytes for table in decoded) < 2**20


def test_reading_parquet_does_not_import_pandas(tmp_path):
    """It would add half to the time of a small check."""
    rows = np.arange(140_000)
    lists = pa.FixedSizeListArray.from_arrays(rows / 2, 1)
    decimals = pa.array(rows, pa.int32()).cast(pa.decimal128(14, 2))
    file = write(
        tmp_path / "t.parquet", {"n": pa.array(rows, mask=rows < 9), "s": rows.astype(str), "v": lists, "d": decimals}
    )
    code = """
import sys
from driftmon.sources import open_source
source = open_source(sys.argv[1])
for chunk in source.chunks(None, 50_000):
    [chunk.open().read(name, field.kinds[0]) for name, field in source.fields.items()]
sys.exit("pandas" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code, file], check=False).returncode == 0
