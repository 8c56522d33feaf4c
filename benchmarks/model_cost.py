"""What a `model` adds to the time of the large check: whole processes, from Parquet to a verdict.

python -m benchmarks.model_cost [--work FOLDER]
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit

from benchmarks.speed import SHAPES
from benchmarks.tables import mixed

MODEL = {"task": "binary", "prediction": "prediction", "probability": "probability", "target": "label"}
CASES = {
    "no model": {"exclude": ["label"]},
    "labels only": {"model": MODEL | {"estimate": False}},
    "labels and estimate": {"model": MODEL},
}
COMPARE = "import driftmon, json, sys; driftmon.compare(sys.argv[1], sys.argv[2], **json.loads(sys.argv[3]))"


def write(path, rows, columns, seed):
    table, random = mixed(rows, columns, seed, shift=0.2 * seed), np.random.default_rng(seed)
    score = table.column(0).to_numpy()
    p = expit(2 * (score - score.mean()) / score.std())
    for name, values in (("probability", p), ("prediction", p > 0.5), ("label", random.random(rows) < p)):
        table = table.append_column(name, pa.array(values))
    pq.write_table(table, path)


def seconds(command):
    """Return the wall-clock and the CPU time of one run."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, help="keeps the tables between runs")
    parser.add_argument("--repeats", type=int, default=3)
    options, (*rows, columns, _) = parser.parse_args(), SHAPES["large"]
    with tempfile.TemporaryDirectory() as folder:
        paths = [(options.work or Path(folder)) / f"large-{side}.parquet" for side in ("reference", "live")]
        for seed, (path, count) in enumerate(zip(paths, rows, strict=True), start=1):
            if not path.exists():
                write(path, count, columns, seed)
        for name, settings in CASES.items():
            command = [sys.executable, "-c", COMPARE, *paths, json.dumps(settings)]
            wall, cpu = np.min([seconds(command) for _ in range(options.repeats)], axis=0)
            print(f"{name:20} {wall:5.1f} s, {cpu:5.1f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
