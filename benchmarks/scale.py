"""Past memory: time, peak memory and the signatures' true error, as the live side grows."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy.stats import wasserstein_distance

from benchmarks.processes import DRIFTMON, cost
from benchmarks.tables import mixed

FILE_ROWS, DISTINCT_FILES, REFERENCE_ROWS = 1_700_000, 10, 2_000_000
CHECKED = ["x0", "x1", "x2", "x3"]  # one numeric column of each kind


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[10, 100], help="multiples of 10, of 1.7 million rows")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        reference, live = Path(temporary, "reference.parquet"), Path(temporary, "live")
        live.mkdir()
        pq.write_table(mixed(REFERENCE_ROWS), reference)
        for index in range(DISTINCT_FILES):
            pq.write_table(mixed(FILE_ROWS, seed=index + 1, shift=0.02 * index), live / f"{index}.parquet")
        # Later files are links to the first ten: each is still read and sorted, and the exact answer stays known.
        sides = (
            {name: pq.read_table(path, columns=[name])[0].drop_null().to_numpy() for name in CHECKED}
            for path in (reference, live)
        )
        before, after = sides
        exact = {name: wasserstein_distance(before[name], after[name]) for name in CHECKED}
        for files in sorted(options.files):
            for index in range(len(list(live.iterdir())), files):
                (live / f"{index}.parquet").hardlink_to(live / f"{index % DISTINCT_FILES}.parquet")
            measured = cost([DRIFTMON, "compare", reference, live, "--json"])
            result = json.loads(measured.output)
            millions, (took, memory, _) = result["rows"]["live"] / 1e6, measured
            print(f"{millions:g} million live rows: {took:.1f} s ({took / millions:.2f} s a million), {memory:,.0f} MB")
            for check in result["checks"]:
                if check["kind"] == "distribution" and (name := check["feature"]) in CHECKED:
                    error, bound = (
                        np.array([abs(check["distance"] - exact[name]), check["error_bound"] or 0]) / before[name].std()
                    )
                    print(f"  {name}: off by {error:.1e} sd, with a stated bound of {bound:.1e}")


if __name__ == "__main__":
    main()
