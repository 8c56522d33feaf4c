"""How the time of a check grows with the windows in its history: as a command, in Python and as an Airflow task."""

import argparse
import json
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.processes import DRIFTMON, cost
from benchmarks.speed import seconds
from benchmarks.tables import mixed
from driftmon import pipeline
from driftmon.config import as_monitor
from driftmon.operations.ledger import Ledger
from driftmon.outputs.history import window_name
from driftmon.planning.plan import plan_windows
from driftmon.windows import windows_between

FIRST, REFERENCE_DAYS, ROWS = datetime(2021, 1, 1, tzinfo=UTC), 28, 1000
CALL = "import driftmon.pipeline, sys, time; t = time.time(); driftmon.check(*sys.argv[1:]); print(time.time() - t)"


def day(number):
    return FIRST + timedelta(days=number)


def with_history(folder, stored, days):
    """Return a config whose history has so many windows, which end on the last day but one."""
    table = folder / "table"
    span = {"path": str(table), "start": f"{FIRST:%F}", "end": f"{day(REFERENCE_DAYS):%F}"}
    settings = {"version": 1, "name": f"m{stored}", "time_column": "date", "reference": span, "live": str(table)}
    (config := folder / f"{stored}.yml").write_text(json.dumps({**settings, "history": str(folder / "history")}))
    monitor = as_monitor(config)
    windows, ledger = windows_between(day(days - 1 - stored), day(days - 1), monitor.window, "UTC"), Ledger(monitor)
    for window, measured in zip(windows, pipeline.measure(plan_windows(monitor, windows)), strict=True):
        ledger.store(window_name(window, window.end), "measured", measured)
    ledger.settle(window_name(windows[0], windows[0].end))
    return config


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stored", type=int, nargs="+", default=[30, 365, 1000])
    parser.add_argument("--work", type=Path, help="keeps the table and the histories")
    options = parser.parse_args()
    days = REFERENCE_DAYS + max(options.stored) + 1
    with tempfile.TemporaryDirectory() as temporary:
        folder, at = options.work or Path(temporary), f"{day(days):%F}"
        dates = pa.array(np.datetime64(FIRST.date()) + (np.arange(days * ROWS) // ROWS).astype("m8[D]"))
        table = mixed(days * ROWS).append_column("date", dates)
        pq.write_to_dataset(table, folder / "table", partition_cols=["date"], max_partitions=days)
        configs = {stored: with_history(folder, stored, days) for stored in options.stored}
        interfaces = {
            "The command": lambda config: [DRIFTMON, "check", config, "--at", at],
            "Python alone": lambda config: [sys.executable, "-c", CALL, config, at],
            "The Airflow task alone": lambda config: [sys.executable, "-m", "benchmarks.airflow_task", config, at],
        }
        for name, command in interfaces.items():
            # The histories take turns, so that a busy spell of the machine falls on them all.
            runs = [[seconds(cost(command(own)), "alone" in name) for own in configs.values()] for _ in range(3)]
            times = (f"{own:.2f} s with {stored:,}" for stored, own in zip(configs, np.min(runs, axis=0), strict=True))
            print(f"{name}: {', '.join(times)}")


if __name__ == "__main__":
    main()
