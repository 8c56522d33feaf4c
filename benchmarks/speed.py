"""Time and peak memory of whole processes, from Parquet to a verdict, beside Evidently and NannyML in the same run.

The peers score each feature once. driftmon runs on its defaults, plus whatever the case names.
"""

import argparse
import json
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import peers
from benchmarks.processes import DRIFTMON, cost
from benchmarks.scenarios import vector_table
from benchmarks.tables import mixed

SHAPES = {  # reference rows, live rows, columns, live files
    "small": (20_000, 5000, 30, 1),
    "large": (2_000_000, 1_700_000, 30, 1),
    "wide": (20_000, 5000, 1000, 1),
    "many files": (500_000, 500_000, 30, 5000),
}
DAYS = 28
AT = ["--at", "2024-01-30"]
FIXED = {"start": "2024-01-01", "end": "2024-01-29"}
MONITORS = {
    "auto thresholds": {},
    "rolling reference": {"reference": {"rolling": "14d"}},
    "seasons": {"seasonality": "day_of_week"},
    "20 segments": {"segment_by": "x4"},
    **{
        f"joint: {name}": {"joint": {"all": {"method": name}}} for name in ("sliced", "exact", "sinkhorn", "unbalanced")
    },
}


class Bench:
    def __init__(self, folder, repeats, rivals):
        self.folder, self.repeats, self.rivals = folder, repeats, rivals
        self.tables, self.peer_costs = cache(self._tables), cache(self._peer_costs)

    def _tables(self, shape, dated=False):
        """The two sides' paths. Dated, the reference covers four weeks and the live side the next day."""
        reference_rows, live_rows, columns, files = SHAPES[shape]
        paths = [self.folder / f"{shape} {dated}" / side for side in ("reference", "live")]
        for path, rows, seed, first, days in zip(
            paths, (reference_rows, live_rows), (1, 2), (0, DAYS), (DAYS, 1), strict=True
        ):
            table = mixed(rows, columns, seed, shift=0.2 * seed)
            if dated:
                dates = np.datetime64("2024-01-01") + (first + np.arange(rows) * days // rows).astype("m8[D]")
                table = table.append_column("date", pa.array(dates))
            path.mkdir(parents=True)
            parts = files if path.name == "live" else 1
            for part in range(parts):
                pq.write_table(table.slice(part * rows // parts, rows // parts), path / f"{part:04}.parquet")
        return paths

    def _peer_costs(self, shape):
        repeats = self.repeats if shape == "small" else 1
        commands = {name: peers.command(name, *self.tables(shape)) for name in self.rivals}
        return {name: cost(command, repeats) for name, command in commands.items()}

    def config(self, shape, reference=FIXED, **settings):
        before, after = map(str, self.tables(shape, dated=True))
        sides = {
            "reference": reference if "stored" in reference else {"path": before, **reference},
            "live": {"path": after},
        }
        path = self.folder / "monitor.yml"
        path.write_text(json.dumps({"version": 1, "name": "bench", "time_column": "date", **sides, **settings}))
        return path

    def cases(self):
        """Each case's name, the shape that the peers are timed on, and a function that makes its command."""
        for shape in SHAPES:
            yield f"{shape}: compare", shape, lambda s=shape: [DRIFTMON, "compare", *self.tables(s)]
        for shape in ("small", "large"):
            yield from self._features(shape)
        yield "embeddings: 20,000 + 5,000 of 384", None, self._embeddings

    def _features(self, shape):
        def stored():
            cost([DRIFTMON, "fit", self.config(shape), "--out", path := self.folder / "stored.parquet"])
            print(f"(the stored reference has {path.stat().st_size / 1e6:.1f} MB)")
            return [DRIFTMON, "check", self.config(shape, {"stored": str(path)}), *AT]

        def backtest():
            config = self.config(
                shape, {**FIXED, "end": "2024-01-15"}, live={"path": str(self.tables(shape, dated=True)[0])}
            )
            return [DRIFTMON, "backtest", config, "--start", "2024-01-15", "--end", "2024-01-29"]

        commands = {
            "frames, the call alone": lambda: [sys.executable, "-P", peers.__file__, "driftmon", *self.tables(shape)],
            "Airflow task alone": lambda: [sys.executable, "-m", "benchmarks.airflow_task", self.config(shape), AT[1]],
            **{name: lambda o=own: [DRIFTMON, "check", self.config(shape, **o), *AT] for name, own in MONITORS.items()},
            "stored reference": stored,
            "backtest of 14 days": backtest,
            "report": lambda: [DRIFTMON, "compare", *self.tables(shape), "--html", self.folder / "report.html"],
        }
        return [(f"{shape}: {name}", shape, command) for name, command in commands.items()]

    def _embeddings(self):
        paths = [self.folder / f"vectors {rows}.parquet" for rows in (20_000, 5000)]
        for path, rows in zip(paths, (20_000, 5000), strict=True):
            pq.write_table(vector_table(np.random.default_rng(rows).normal(size=(rows, 384))), path)
        return [DRIFTMON, "compare", *paths]


def seconds(measured, alone):
    """A process that times only a part of itself prints that last."""
    return float(measured.output.split()[-1]) if alone else measured.seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run the cases whose names hold one of these")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peers", nargs="*", choices=peers.REQUIREMENTS, default=list(peers.REQUIREMENTS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.repeats, options.peers)
        for name, shape, command in bench.cases():
            if options.only and not any(part in name for part in options.only):
                continue
            ours = cost(command(), options.repeats)
            took = seconds(ours, name.endswith("alone"))
            line = f"{name:36} {took:6.2f} s {ours.megabytes:6,.0f} MB"
            if shape and options.peers:
                theirs = bench.peer_costs(shape)
                times = {peer: seconds(own, name.startswith(f"{shape}: frames")) for peer, own in theirs.items()}
                memory = ours.megabytes / min(own.megabytes for own in theirs.values())
                each = ", ".join(f"{peer} {times[peer]:.1f} s {own.megabytes:,.0f} MB" for peer, own in theirs.items())
                line += f"  {min(times.values()) / took:5.1f} times as fast in {memory:4.0%} of the memory  ({each})"
            print(line, flush=True)


if __name__ == "__main__":
    main()
