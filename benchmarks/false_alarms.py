"""How often a comparison alarms when nothing changed: random splits of real tables, on default settings."""

import argparse

import numpy as np
import pyarrow as pa

import driftmon
from benchmarks.tables import REAL, UNSEEN

LIVE_ROWS = (30, 100, 500, 4000, 100_000)
REFERENCE_ROWS = 20_000


def split_results(frame, live_rows, runs, seed=0, reference_rows=REFERENCE_ROWS):
    table = pa.Table.from_pandas(frame, preserve_index=False)
    random = np.random.default_rng([seed, live_rows])
    for _ in range(runs):
        order = random.permutation(len(table))
        yield driftmon.compare(table.take(order[live_rows:][:reference_rows]), table.take(order[:live_rows]))


def tally(results):
    """The checks that alarmed in each run, and every p-value by kind."""
    alarms, p_values = [], {}
    for result in results:
        alarms.append([check for check in result.checks if check.alarming])
        for check in result.checks:
            if check.p_value is not None:
                p_values.setdefault(check.kind, []).append(check.p_value)
    return alarms, p_values


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--unseen", action="store_true", help="the tables that were kept out of development")
    options = parser.parse_args()
    pooled, alarmed, total = {}, 0, 0
    for name, load in (UNSEEN if options.unseen else REAL).items():
        frame = load()
        for rows in (rows for rows in LIVE_ROWS if rows < 0.7 * len(frame)):
            alarms, p_values = tally(split_results(frame, rows, options.runs, options.seed))
            causes = [f"{checks[0].kind} {checks[0].feature}" for checks in alarms if checks]
            print(f"{name:20} {rows:7,} live rows: {len(causes)} of {options.runs} alarm  {'; '.join(causes)}")
            alarmed, total = alarmed + len(causes), total + options.runs
            for kind, values in p_values.items():
                pooled.setdefault(kind, []).extend(values)
    print(f"In all, {alarmed} of {total} runs alarm ({alarmed / total:.2%}).")
    for kind, values in pooled.items():
        shares = "  ".join(
            f"p<={level}: {np.mean(np.array(values) <= level):.4f}" for level in (0.001, 0.01, 0.05, 0.5)
        )
        print(f"{kind:13} {len(values):7,} checks  {shares}")


if __name__ == "__main__":
    main()
