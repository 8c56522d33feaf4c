from collections import Counter

import numpy as np
import pytest

from driftmon.columns import Labels, Numbers, Vectors
from driftmon.summaries.hashing import SKETCH_ROWS, RowHasher, merge_sketches


def sketches(columns, times=None, rows=slice(None)):
    hasher = RowHasher(len(times[rows]), times[rows])
    for name, column in columns.items():
        hasher.add(name, column.take(rows))
    return hasher.sketches({0: slice(None)})[0]


@pytest.mark.parametrize("seed", range(3))
def test_equal_rows_and_only_those_share_a_hash(seed):
    a, b, c, times = np.random.default_rng(seed).integers(5, size=(4, 3000))
    columns = {"a": Numbers(np.where(a, a, np.nan)), "b": Labels(b - 1, list("wxyz")), "c": Vectors(np.c_[c, a] * 1.0)}
    found = sketches(columns, times)
    assert sorted(found.untimed.counts) == sorted(Counter(zip(a, b, c, strict=True)).values())
    assert sorted(found.timed.counts) == sorted(Counter(zip(a, b, c, times, strict=True)).values())


def test_parts_merge_to_the_sketch_of_the_whole_in_any_order_of_columns():
    x, y = np.random.default_rng(0).integers(150, size=(2, 60_000))
    columns, times = {"x": Numbers(x * 1.0), "y": Numbers(y * 1.0)}, np.zeros(60_000, np.int64)
    other = {"y": Numbers(y.astype("f4")), "x": columns["x"]}
    whole = sketches(columns, times).untimed
    merged = merge_sketches(
        [sketches(other, times, slice(start, start + 20_000)) for start in (40_000, 0, 20_000)]
    ).untimed
    assert (len(whole.hashes), whole.hashes.tolist(), whole.counts.tolist()) == (
        SKETCH_ROWS,
        merged.hashes.tolist(),
        merged.counts.tolist(),
    )
