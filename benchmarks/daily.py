"""A scheduled check as it runs in production: on a file for each day, and with a history."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.processes import DRIFTMON, cost
from benchmarks.tables import mixed

FIRST, REFERENCE_DAYS, CHECKS = np.datetime64("2024-01-01"), 28, 4
SHAPES = {  # rows a day, columns and settings
    "30 columns": (5000, 30, {}),
    "30 columns in 20 segments": (5000, 30, {"segment_by": "x4"}),
    "1,000 columns": (1000, 1000, {}),
}


def day(number):
    return FIRST + np.timedelta64(number, "D")


def monitor(folder, rows, columns, settings):
    (table := folder / "table").mkdir()
    for number in range(REFERENCE_DAYS + CHECKS):
        seconds = np.sort(np.random.default_rng(number).integers(86_400, size=rows)).astype("m8[s]")
        own = mixed(rows, columns, seed=number).append_column("time", pa.array(day(number) + seconds))
        pq.write_table(own, table / f"{day(number)}.parquet")
    reference = {"path": str(table), "start": str(FIRST), "end": str(day(REFERENCE_DAYS))}
    sides = {"reference": reference, "live": str(table), "history": str(folder / "history")}
    (config := folder / "monitor.yml").write_text(
        json.dumps({"version": 1, "name": "daily", "time_column": "time", **sides, **settings})
    )
    return config


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    for name, shape in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            config = monitor(Path(folder), *shape)
            ends = (str(day(REFERENCE_DAYS + number)) for number in range(1, CHECKS + 1))
            first, *later = (cost([DRIFTMON, "check", config, "--at", end]) for end in ends)
        usual = min(later, key=lambda own: own.seconds)
        print(
            f"{name}: first {first.seconds:.2g} s, later {usual.seconds:.2g} s in {usual.megabytes:,.0f} MB", flush=True
        )


if __name__ == "__main__":
    main()
