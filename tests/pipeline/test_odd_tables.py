"""Whatever the columns and settings, a comparison gives strict JSON, with no warning and no traceback."""

import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import driftmon

COLUMNS = {
    "normal": lambda random, rows: random.normal(size=rows),
    "constant": lambda random, rows: np.full(rows, random.choice([0, 7.5, -1e300])),
    "two values": lambda random, rows: random.choice([-1e-320, 1e308], rows),
    "one exception": lambda random, rows: 1.0 * (np.arange(rows) == 1),
    "every size": lambda random, rows: random.choice([-1, 1], rows) * 10.0 ** random.uniform(-300, 300, rows),
    "the limit": lambda random, rows: np.where(random.random(rows) < 0.005, np.finfo(float).max, random.random(rows)),
    "far from zero": lambda random, rows: 1e15 + random.integers(0, 30, rows),
    "gaps": lambda random, rows: np.where(random.random(rows) < 0.9, np.nan, random.normal(size=rows)),
    "signalling": lambda random, rows: (
        np.where(np.arange(rows) % 9, np.arange(rows) << 20, 0x7F800001).astype("u4").view("f4")
    ),
    "empty": lambda random, rows: np.full(rows, np.inf),
}
LABELS = {
    "few": lambda random, rows: random.choice(np.array(["b", "a", None]), rows).tolist(),
    "one": lambda random, rows: ["a"] * rows,
    "unique": lambda random, rows: ["a", *random.random(rows).astype(str)][:rows],
    "none": lambda random, rows: [None] * rows,
}
OPTIONS = [
    {},
    {"min_rows": 1},
    {"min_rows": 2, "segment_by": "c"},
    {"min_rows": 1, "unit": "c"},
    {"min_rows": 1, "weight_column": "w", "weight_kind": "frequency"},
    {"min_rows": 1, "weight_column": "w", "weight_kind": "sampling", "segment_by": "c"},
    {"min_rows": 1, "features": {"a": {"p": 2}, "c": {"order": ["a", "b"]}}, "figures": ["psi", "ks", "energy"]},
    {"noise_floor": False, "thresholds": {"warning": 1, "measure": "distance"}, "joint": False},
]
numbers = st.sampled_from(sorted(COLUMNS))
sides = st.tuples(st.sampled_from([0, 1, 2, 5, 40, 400]), numbers, numbers, st.sampled_from(sorted(LABELS)))


def table(seed, rows, a, b, c):
    random = np.random.default_rng(seed)
    labels = pa.array(LABELS[c](random, rows), pa.string())
    return pa.table(
        {"a": COLUMNS[a](random, rows), "b": COLUMNS[b](random, rows), "c": labels, "w": np.arange(rows) % 4}
    )


@pytest.mark.filterwarnings("error", "ignore:invalid escape sequence")  # in POT, where it is not yet compiled
@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(sides, sides, st.sampled_from(OPTIONS))
def test_any_table_gets_a_verdict(reference, live, options):
    result = driftmon.compare(table(0, *reference), table(1, *live), **options)
    json.dumps(result.to_dict(), allow_nan=False)
    for check in result.checks:
        assert check.reason
        assert (check.status == "no_data") == (check.score is None)
        assert check.p_value is None or 0 < check.p_value <= 1
    assert result.status != "ok" or min(reference[0], live[0]) > 0
