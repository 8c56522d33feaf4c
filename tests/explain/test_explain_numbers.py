import json
import re
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from driftmon.explain import explain_numbers, words
from driftmon.summaries.values import Values

LEVELS = (np.arange(20_000) + 0.5) / 20_000
NORMAL, SKEWED, RAMP = stats.norm.ppf(LEVELS), stats.lognorm.ppf(LEVELS, 1, scale=20), 100 * LEVELS


def explain(reference, live, units=None):
    sides = (Values.of(np.array(side, float)) for side in (reference, live))
    return explain_numbers(*sides, units=units, plot=True)


@pytest.mark.parametrize(
    ("reference", "live", "sentence"),
    [
        (RAMP, RAMP + 12, "the median rose from 50 to 62 minutes"),
        (RAMP, np.where(RAMP > 90, 2 * RAMP, RAMP), "the mean of the top tenth rose from 95 to 190 minutes"),
        (RAMP + 10, np.where(RAMP < 1, -999, RAMP + 10), "the mean of the bottom 1% fell from 10.5 to -999 minutes"),
        (RAMP, RAMP * 60, "values are about 60 times what they were: the median rose from 50 to 3,000 minutes"),
        (RAMP, RAMP * 1.6, "values are about 1.6 times what they were: the median rose from 50 to 80 minutes"),
        (RAMP, RAMP / 50, "values are about 1/50 of what they were: the median fell from 50 to 1 minutes"),
        (RAMP, 25 + RAMP / 2, "the spread narrowed: the middle 80% spans 30 to 70 minutes, against 10 to 90 before"),
        (RAMP, np.r_[[0] * 30, np.linspace(1, 99, 70)], "the share of rows equal to 0 rose from 0% to 30%"),
        ([0] * 90 + [1] * 10, [0] * 70 + [1] * 30, "the share of rows equal to 1 rose from 10% to 30%"),
        ([0] * 99 + [3], [0] * 90 + [*range(1, 11)], "the share of rows other than 0 rose from 1% to 10%"),
        ([5] * 30, [5.25] * 30, "every value changed from 5 to 5.25 minutes"),
        (RAMP, RAMP, "no visible change"),
        (RAMP, np.r_[RAMP[:-1], 1e12], "only the most extreme values differ"),
        (np.r_[RAMP[:-1], 1e12], RAMP - 12, "the median fell from 50 to 38 minutes"),
        (RAMP + 1.7e9, RAMP + 1.7e9 + 30, "the median rose from 1,700,000,050 to 1,700,000,080 minutes"),
    ],
)
def test_sentences(reference, live, sentence):
    assert explain(reference, live, "minutes").sentence == sentence


@pytest.mark.parametrize(
    ("later", "ending"),
    [(9 * 86_400, "1970-01-01 to 1970-01-10"), (7200, "1970-01-01 00:00 to 1970-01-01 02:00 UTC")],
)
def test_a_moment_reads_as_a_date(later, ending):
    start = 1000 * LEVELS - 470
    assert explain(start, start + later, words.MOMENT).sentence == f"the median moved from {ending}"


def test_the_split_follows_the_closed_form_for_normals():
    # W2² between normals is (difference of means)² + (difference of deviations)²: here 4 + 1.
    split = explain(NORMAL, 2 + 2 * NORMAL).details["split"]
    assert split == pytest.approx({"location": 0.8, "spread": 0.2, "shape": 0}, abs=0.002)


def test_two_humps_with_the_same_mean_and_deviation_are_shape():
    account = explain(NORMAL, stats.zscore(np.r_[NORMAL - 4, NORMAL + 4]))
    assert account.details["split"]["shape"] > 0.99
    assert account.sentence.startswith("the shape changed")


@pytest.mark.parametrize("live", [SKEWED * 1.3, SKEWED + 5, np.round(SKEWED / 2), np.minimum(SKEWED, 60)])
def test_the_area_between_the_plotted_quantiles_is_the_distance(live):
    plot = explain(SKEWED, live).plot
    area = np.abs(np.subtract(plot["live"]["means"], plot["reference"]["means"])) @ np.diff(plot["levels"])
    assert area == pytest.approx(stats.wasserstein_distance(SKEWED, live), rel=0.03)


def test_the_histogram_is_numpys_and_resolves_the_bulk_of_a_heavy_tail():
    heavy = stats.cauchy.ppf(LEVELS)
    plot = explain(heavy, heavy + 1).plot
    counts, _ = np.histogram(heavy, [-np.inf, *plot["edges"], np.inf])
    assert plot["reference"]["shares"] == pytest.approx(counts / len(heavy), abs=1e-5)
    assert max(plot["reference"]["shares"]) < 0.3


def test_a_signature_tells_the_same_story_as_its_rows():
    whole = [Values.of(side) for side in (SKEWED, SKEWED + 9)]
    small = [side.signature() for side in whole]
    sentences = {explain_numbers(*sides, units=None, plot=False).sentence for sides in (whole, small)}
    assert sentences == {"the median rose from 20 to 29"}


def test_no_single_value_shows():
    live = np.r_[np.random.default_rng(0).normal(size=38), 987_654, -123_456]
    text = json.dumps(asdict(explain(NORMAL, live)))
    numbers = {float(found) for found in re.findall(r"-?\d+\.?\d*(?:e[-+]\d+)?", text)}
    assert max(map(abs, numbers)) < 100
    assert not numbers & set(live)
    assert explain(NORMAL, [31.5, 32.5]).plot is None


columns = st.lists(st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.integers(1, 60)), min_size=1)


@pytest.mark.filterwarnings("error")
@settings(max_examples=300, derandomize=True, deadline=None)
@given(columns, columns)
def test_any_finite_values_give_small_strict_json(reference, live):
    account = explain(*(np.repeat(*zip(*side, strict=True)) for side in (reference, live)))
    assert len(json.dumps(asdict(account), allow_nan=False)) < 6000
    assert not re.search(r"\b(nan|inf)\b|from (\S+) to \2(?!\S)", account.sentence)
    if account.plot:
        assert sum(account.plot["live"]["shares"]) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("share", "text"), [(0, "0%"), (1e-7, "under 0.01%"), (0.0123, "1.2%"), (0.99999, "99.9%")])
def test_a_share_is_never_rounded_to_none_or_all(share, text):
    assert words.percent(share) == text


def test_explaining_and_printing_import_nothing_heavy():
    code = "import sys, driftmon.outputs.terminal; print({'pandas', 'scipy', 'ot', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
