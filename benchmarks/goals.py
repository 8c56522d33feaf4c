"""The goals for speed, each beside what this machine measures: whole processes, in one run, on default settings."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks import peers
from benchmarks.processes import DRIFTMON, cost
from benchmarks.speed import Bench, seconds
from benchmarks.tables import FLIGHT_FEATURES, flights

FLOOR = Path(__file__).with_name("floor.py")
CASES = {  # the shape, more options, and how many times as fast as NannyML it should be
    "2.0 + 1.7 million rows, 30 columns": ("large", [], 40),
    "20,000 + 5,000 rows, 30 columns": ("small", [], 8),
    "The same rows, 1,000 columns": ("wide", [], 10),
    "The small table with 20 segments (NannyML without)": ("small", ["--segment-by", "x4"], 4),
    "5,000 files of 100 rows": ("many files", [], 4),
}


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def backtest(folder, reference, repeats):
    """The seconds that 89 days of the flights take."""
    flights()[["date", *FLIGHT_FEATURES]].to_parquet(table := str(folder / "flights.parquet"), index=False)
    sides = {"reference": {"path": table, **reference}, "live": table}
    (config := folder / "flights.yml").write_text(
        json.dumps({"version": 1, "name": "f", "time_column": "date", **sides})
    )
    return cost([DRIFTMON, "backtest", config, "--start", "2013-02-01", "--end", "2013-05-01"], repeats).seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    row("Shape", "driftmon", "NannyML", "Reading and sorting alone", "Times as fast", "Goal")
    row(*["---"] * 6)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), repeats, ["nannyml"])
        for name, (shape, options, goal) in CASES.items():
            tables, theirs = bench.tables(shape), bench.peer_costs(shape)["nannyml"]
            ours = cost([DRIFTMON, "compare", *tables, *options], repeats)
            floor = cost([sys.executable, "-P", FLOOR, *tables], repeats)
            costs = (f"{own.seconds:.3g} s, {own.megabytes:,.0f} MB" for own in (ours, theirs))
            row(name, *costs, f"{floor.seconds:.2g} s", f"{theirs.seconds / ours.seconds:.3g}", f"{goal}")
        calls = [[sys.executable, "-P", peers.__file__, "driftmon", *bench.tables("small")]]
        calls.append(peers.command("nannyml", *bench.tables("small")))
        ours, theirs = (seconds(cost([*call, "--warm"]), alone=True) for call in calls)
        row(
            "The small table as frames, in a warm process",
            f"{ours:.2g} s",
            f"{theirs:.2g} s",
            "",
            f"{theirs / ours:.2g}",
            "5",
        )
        spans = {"start": "2013-01-01", "end": "2013-01-29"}, {"rolling": "28d"}
        fixed, rolling = (backtest(Path(folder), span, repeats) for span in spans)
        said = f"{rolling:.3g} s against {fixed:.2g} s", "", "", f"{rolling / fixed:.2g} times as long", "2 times"
        row("A rolling backtest of 89 flight days, against a fixed one", *said)


if __name__ == "__main__":
    main()
