"""A stored reference against its table, on every day of the flights after January."""

import tempfile
from pathlib import Path

from benchmarks.faults import against_january, replay
from driftmon.config import as_monitor
from driftmon.operations.fitting import fit


def verdicts(results):
    return {(result.start, check.kind, check.feature): check.status for result in results for check in result.checks}


def main():
    with tempfile.TemporaryDirectory() as folder:
        from_table = verdicts(against_january(folder))
        table, stored = str(Path(folder, "flights.parquet")), Path(folder, "stored.parquet")
        config = {"time_column": "date", "live": table}
        fit(
            as_monitor({"version": 1, "name": "fit", "reference": {"path": table, "end": "2013-02-01"}, **config}),
            stored,
        )
        from_stored = verdicts(replay({"reference": {"stored": str(stored)}, **config}, "2013-02-01", "2014-01-01"))
        same = sum(from_stored.get(key) == status for key, status in from_table.items())
        print(f"{same:,} of {len(from_table):,} checks agree. The file has {stored.stat().st_size / 1e6:.2f} MB.")


if __name__ == "__main__":
    main()
