"""What the estimate's earlier errors, in the reference and in labelled windows, say of its next one."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import driftmon
from driftmon import pipeline
from driftmon.checks.estimated_performance.errors import forecast, widening
from driftmon.config import as_monitor
from driftmon.windows import Window
from tests.model.scored import BINARY, config, estimated, scored, write
from tests.monitors import day


@pytest.mark.parametrize(
    ("errors", "periods"),
    [
        ([1, -1] * 4, 8),
        ([1, 1, -1, -1] * 2, 8 * 7 / 9),  # the autocorrelation is 1 / 8
        ([1] * 4 + [-1] * 4, 3),  # it is 5 / 8, which would leave under two
        ([], 3),
    ],
)
def test_the_interval_is_students_for_as_many_periods_as_are_independent(errors, periods):
    half_width = stats.t.ppf(0.95, periods - 1) * np.sqrt((periods + 1) / (periods - 1))
    assert stats.norm.ppf(0.95) * np.sqrt(widening(errors)) == pytest.approx(half_width)


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ([3], 3 * 9 / 10),
        ([0.5], 0.5 * 0.25 / 1.25),
        ([3, 3, 3], 3 * 27 / 28),
        ([3, -3, 3], 0),
        ([3, -3, 3, None], 3 * 18 / 19),  # labels are a window late, so errors two windows apart are paired
        ([3, None, 3], 3 * 9 / 10),
    ],
)
def test_an_error_is_taken_to_last_as_far_as_earlier_ones_did(errors, expected):
    assert forecast(errors, 1.0).error == pytest.approx(expected)


def test_errors_that_could_not_be_forecast_widen_the_interval():
    assert forecast([3, -3, 3], 1.0).deviation == pytest.approx(3)
    assert forecast([0, 0], 0.0) == (0, 0)
    assert forecast([None, None], 1.0) is None


def test_earlier_labels_correct_the_estimate_of_sound_and_broken_windows(tmp_path):
    monitor = as_monitor(config(tmp_path))
    days = {number: scored(number, flipped=0.2) for number in (3, 4, 5)}
    days[6] = scored(6, flipped=0.2).assign(noise=np.nan)
    for number, rows in days.items():
        write(tmp_path / "data", number, rows if number < 5 else rows.assign(label=np.nan))

    first, *later = map(estimated, pipeline.backtest(monitor, [Window(day(n), day(n + 1)) for n in days]))

    assert "corrected" not in first.details  # a window's own labels never correct it
    for check, rows in zip(later, [*days.values()][1:], strict=True):
        true, corrected = (rows["label"] == rows["predicted"]).mean(), check.details["corrected"]
        assert first.details["value"] - true > 0.1
        assert corrected["value"] == pytest.approx(true, abs=0.03)
        assert corrected["interval"][0] < true < corrected["interval"][1]
        assert check.status == "no_data"
        assert f"Corrected by earlier labels, accuracy is about {corrected['value']:.3g}" in check.reason


def test_the_interval_allows_for_how_a_lost_input_varied_between_periods():
    def rows(seed, count, level):
        x = np.random.default_rng(seed).normal(level, size=count)
        return pd.DataFrame({"x": x, "y": np.arange(count) % 7, "predicted": x > 0, "label": x > 0})

    def half_width(levels):
        reference = pd.concat([rows(seed, 500, level) for seed, level in enumerate(levels)])
        live = rows(9, 2000, 0.5).assign(x=np.nan, predicted=True).drop(columns="label")
        result = driftmon.compare(reference, live, model=BINARY | {"probability": None}, joint=False)
        return np.diff(estimated(result).details["interval"])[0] / 2

    # Without x, accuracy is the share of positive x: 0.69 when steady, and 0.5 or 0.84 by turns.
    assert half_width([0.5] * 8) < 0.17
    assert half_width([0, 1, 1, 0] * 2) > 1.645 * 0.17
