"""The same checks on plain Parquet, Delta and Iceberg: time and peak memory of whole processes, and files opened."""

import argparse
import json
import resource
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.transforms import DayTransform

from benchmarks.processes import DRIFTMON, cost
from benchmarks.tables import mixed
from driftmon.sources import open_source
from driftmon.sources.parquet import ParquetFile
from driftmon.windows import Window, parse_moment

REFERENCE_ROWS, FILE_ROWS, DAYS = 2_000_000, 1_700_000, 28


def as_parquet(path, rows):
    pq.write_to_dataset(rows, path, ["date"])


def as_delta(path, rows):
    write_deltalake(path, rows, partition_by=["date"], mode="append")


def as_iceberg(path, rows):
    catalog = SqlCatalog("bench", uri=f"sqlite:///{path}.db")
    catalog.create_namespace_if_not_exists("bench")
    # Snappy, as the other two write, so that the formats are compared and not the codecs.
    properties = {"write.parquet.compression-codec": "snappy"}
    table = catalog.create_table_if_not_exists("bench.rows", rows.schema, f"file://{path}", properties=properties)
    if table.spec().is_unpartitioned():
        table.update_spec().add_field("time", DayTransform()).commit()
    table.append(rows)


WRITERS = {"Parquet": as_parquet, "Delta": as_delta, "Iceberg": as_iceberg}


def add(folder, rows, first_day, days):
    """Append rows to the table in every format, spread evenly over some days."""
    seconds = (first_day + np.arange(len(rows)) * days / len(rows)) * 86_400
    times = np.datetime64("2024-01-01", "us") + seconds.astype("m8[s]")
    rows = rows.append_column("time", pa.array(times)).append_column("date", pa.array(times.astype("M8[D]")))
    for name, write in WRITERS.items():
        write(folder / name, rows)


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def report(title, folder, repeats):
    """Check the day after the first four weeks. The formats take turns, so that a busy moment costs them alike."""
    runs = {name: [] for name in WRITERS}
    for _ in range(repeats):
        for name, own in runs.items():
            path, config = str(folder / name), folder / "monitor.yml"
            sides = {"reference": {"path": path, "start": "2024-01-01", "end": "2024-01-29"}, "live": path}
            config.write_text(json.dumps({"version": 1, "name": "bench", "time_column": "time", **sides}))
            before = cpu_seconds()
            own.append((cost([DRIFTMON, "check", config, "--at", "2024-01-30", "--json"]), cpu_seconds() - before))
    best = {name: (min(run for run, _ in own), min(cpu for _, cpu in own)) for name, own in runs.items()}
    plain, plain_cpu = best["Parquet"]
    print(title)
    for name, (run, cpu) in best.items():
        result = json.loads(run.output)
        print(
            f"  {name:8} {run.seconds:5.2f} s ({run.seconds / plain.seconds:.2f}x), {cpu:5.2f} CPU s "
            f"({cpu / plain_cpu:.2f}x), {run.megabytes:5,.0f} MB, {result['rows']['live']:,} rows, {result['status']}"
        )


def files_opened(path):
    day = [Window(parse_moment("2025-06-01", "UTC"), parse_moment("2025-06-02", "UTC"))]
    with mock.patch.object(ParquetFile, "__init__", autospec=True, side_effect=ParquetFile.__init__) as opening:
        open_source(path, time_column="time", spans=day)
    return opening.call_count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["years", "large", "17m"], help="years, large or 17m")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if "years" in options.cases:
        with tempfile.TemporaryDirectory() as temporary:
            for quarter in range(12):
                add(folder := Path(temporary), mixed(91_000, 10, quarter), 91 * quarter, 91)
            DeltaTable(folder / "Delta").create_checkpoint()
            report("Three years, a file a day", folder, options.repeats)
            print("  Files opened for one day:", {name: files_opened(folder / name) for name in WRITERS})
    if {"large", "17m"}.intersection(options.cases):
        with tempfile.TemporaryDirectory() as temporary:
            add(folder := Path(temporary), mixed(REFERENCE_ROWS), 0, DAYS)
            add(folder, mixed(FILE_ROWS, seed=1, shift=0.2), DAYS, 1)
            report("Large: 2,000,000 + 1,700,000 rows of 30 columns", folder, options.repeats)
            if "17m" in options.cases:
                for seed in range(2, 11):
                    add(folder, mixed(FILE_ROWS, seed=seed, shift=0.2), DAYS, 1)
                report("17 million live rows", folder, 1)


if __name__ == "__main__":
    main()
