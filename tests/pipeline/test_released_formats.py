"""Files that a release wrote must open in every later one. Never write those in `released/` again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import wasserstein_distance

import driftmon
from tests.pipeline.helpers import find, monitor_of

RELEASED = Path(__file__).with_name("released")
SETTINGS = {"segment_by": "kind", "unit": "who", "seasonality": "day_of_week"}


def rows():
    """Two weeks of reference and one shifted day, with no random generator whose stream could change."""
    n = np.arange(15 * 100)
    x = n * 37 % 101 + 150.0 * (n >= 1400)
    dates = pd.date_range("2024-01-01", periods=15).repeat(100)
    return pd.DataFrame(
        {"date": dates, "x": x, "y": (x + n % 7).astype("f4"), "kind": np.where(n % 3, "a", "b"), "who": n // 2}
    )


@pytest.mark.parametrize("file", ["reference-1.parquet", "reference-2.parquet"])
def test_a_stored_reference_opens(tmp_path, file):
    monitor = monitor_of(tmp_path, rows(), {"stored": str(RELEASED / file)}, **SETTINGS)
    result, table = driftmon.check(monitor, at="2024-01-16"), rows()
    mondays, live = table[:1400][table[:1400].date.dt.day_of_week == 0], table[1400:]
    expected = wasserstein_distance(mondays.x[mondays.kind == "a"], live.x[live.kind == "a"])
    assert find(result, "distribution", "x", "kind=a").distance == pytest.approx(expected)
    assert (result.reference_rows, find(result, "joint", "all").alarming) == (200, True)


@pytest.mark.parametrize("checkpoint", [True, False])
def test_a_ledger_of_format_1_keeps_its_open_incident(tmp_path, checkpoint):
    lost = None if checkpoint else shutil.ignore_patterns("*.state.*")
    history = str(shutil.copytree(RELEASED / "history-1", tmp_path / "history", ignore=lost))
    table = pd.concat([rows(), rows()[1400:].assign(date=pd.Timestamp("2024-01-16"), y=lambda own: own.y + 1)])
    stored = {"stored": str(RELEASED / "reference-2.parquet")}
    result = driftmon.check(
        monitor_of(tmp_path, table, stored, name="released", history=history, **SETTINGS), at="2024-01-17"
    )
    assert [(own.id, own.state) for own in result.incidents if own.kind == "drift"] == [
        ("20240115T000000Z-1", "ongoing")
    ]


def test_a_result_of_format_1_opens_whole():
    stored = json.loads((RELEASED / "result-1.json").read_text())
    opened = driftmon.Result.from_dict(stored).to_dict()
    checks = zip(stored.pop("checks"), opened["checks"], strict=True)
    assert all(before.items() <= after.items() for before, after in [(stored, opened), *checks])
