import re
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

import driftmon
from driftmon.explain import explain_numbers
from driftmon.outputs.report import notebook_html, render_backtest, render_report
from driftmon.outputs.report.charts import shortened
from driftmon.outputs.report.heat import heat_map
from driftmon.result import Limits, Skipped
from driftmon.summaries.values import Values
from tests.outputs.shown import check, result, svg_of, texts

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

MARKUP = '<img src=x onerror="alert(1)">'
ODD_NAME = "</style><script>alert(1)</script> $\\frac$ 遅延 {{ 7*7 }} " + "long" * 30
SKEWED = np.random.default_rng(0).lognormal(size=5000)


def table(seed, broken):
    rng = np.random.default_rng(seed)
    miles = rng.uniform(100, 2000, 1500)
    minutes = miles / 8 + rng.normal(0, 5, 1500)
    return pd.DataFrame(
        {
            MARKUP: rng.permutation(minutes) if broken else minutes,
            ODD_NAME: miles,
            "delay": rng.exponential(10, 1500) + 30 * broken,
            "origin": rng.choice(["JFK", MARKUP if broken else "EWR"], 1500),
            "email": [f"user{seed}-{n}@example.com" for n in range(1500)],
        }
    )


@pytest.fixture(scope="module")
def days():
    """Three quiet days, then one with a bad join, a shift and a new label."""
    quiet, loud = (driftmon.compare(table(0, False), table(1, broken)) for broken in (False, True))
    odd = {"skipped": (Skipped(MARKUP, MARKUP),), "event": MARKUP, "model_version": MARKUP}
    windows = enumerate([quiet, quiet, quiet, loud])
    return [result(*found.checks, day=day, incidents=found.incidents, **odd) for day, found in windows]


def pictures(html):
    return [svg_of(found) for found in re.findall(r'src="(data:image/svg\+xml;base64,.*?)"', html)]


def numeric(name, reference, live, score=1.0, **more):
    account = explain_numbers(Values.of(reference), Values.of(live), units=None, plot=True)
    return check(name, score, explanation=account.sentence, details=account.details, plot=account.plot, **more)


@pytest.mark.parametrize("width", [1200, 360])
def test_the_report_in_chromium(open_page, days, width):
    page = open_page(render_report(days[-1], days), width)
    assert page.locator("h1").inner_text().split() == ["critical", "flights"]
    assert page.locator("h2").first.inner_text() == "Incidents"
    listed = page.locator(".incidents > li").all_inner_texts()
    assert len(listed) == len(days[-1].incidents) > 0
    for incident, text in zip(days[-1].incidents, listed, strict=True):
        assert all(part in text for part in (incident.severity, incident.summary, incident.id))
    causes = " ".join(page.locator(".card p").all_inner_texts())
    assert all(found.explanation in causes for found in days[-1].checks if found.alarming)
    assert {MARKUP, ODD_NAME} <= set(page.locator("h3 span").all_inner_texts())
    assert f"EWR → {MARKUP!r}" in page.inner_text("main")
    page.locator(".findings p", has_text="the median rose").get_by_role("link").click()
    card = page.locator(".card:target")
    assert card.locator("figcaption").all_inner_texts()[-3:] == ["Distribution", "Quantiles", "Over time"]
    assert "% location" in card.inner_text()
    card.get_by_text("Scores and thresholds").click()
    assert card.locator(".grid").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("width", [1200, 360])
def test_the_backtest_in_chromium(open_page, days, width):
    page = open_page(render_backtest(days), width)
    assert "1 of 4 windows would have alarmed (25%)" in page.inner_text("main")
    assert days[-1].incidents[0].summary in page.locator(".incidents").first.inner_text()
    assert {MARKUP, ODD_NAME} <= set(page.locator(".heat .name").all_inner_texts())


def test_a_notebook_shows_a_result_and_keeps_its_own_styles(open_page, days):
    page = open_page(f"<!doctype html><meta charset='utf-8'><h2 id='own'>Notes</h2>{days[-1]._repr_html_()}")
    assert page.locator(".driftmon h1").inner_text().startswith("critical")
    assert page.evaluate("getComputedStyle(own).fontSize") == "24px"


def test_labels_in_pictures_are_text():
    side = {"name": MARKUP, "classes": ["<b>$x$&", "c"]}
    plot = {"type": "relation", "x": side, "y": side, "reference": [[1, 0], [0, 0]], "live": [[0, 0], [0, 1]]}
    html = render_report(result(check("all", 1, "joint", plot=plot)))
    assert all("<b>$x$&" in texts(svg) for svg in pictures(html))
    assert html.count("<img") == 2


def test_rare_labels_are_nowhere(days):
    html = render_report(days[-1]) + render_backtest(days)
    assert "example.com" not in html + "".join(pictures(html))


def test_the_heat_map_has_each_features_worst_status_in_each_window():
    scores = {0: (0.3, 0), 1: (0.15, 0), 2: (None, 0), 3: (0, 0.3), 4: (0.06, 0), 6: (0, 0)}
    found = heat_map(
        [result(check("a", a), check("a", b, "missing"), check("b", 0), day=d) for d, (a, b) in scores.items()]
    )
    cells = {"critical": "M0 0h1M3 0h1", "warning": "M1 0h1", "no_data": "M2 0h1", "near": "M4 0h1", "calm": "M6 0h1"}
    assert found.rows == [("a", cells), ("b", {"calm": "M0 0h5M6 0h1"})]
    assert found.columns[5] is None


def test_a_column_of_several_windows_leads_to_the_worst_of_them():
    windows = [result(check("a", 0.3 if day == 1000 else 0.15 if day == 999 else 0), day=day) for day in range(2000)]
    found = heat_map(windows)
    assert found.rows[0][1]["critical"] == "M333 0h1"
    assert found.columns[333] is windows[1000]


def test_tick_labels_differ_wherever_their_labels_do():
    labels = [f"{'a' * 45}{middle}{'z' * 45}" for middle in ("north", "south")] + ["b" * 30 + "1", "b" * 30 + "2", "c"]
    short = shortened(labels, 14)
    assert all(part in text for part, text in zip(("north", "south", "b1", "b2", "c"), short, strict=True))
    assert max(map(len, short)) <= 16


def test_fifty_features_with_a_long_history_stay_under_2_mb():
    rng, drawn = np.random.default_rng(0), numeric("", SKEWED, SKEWED + 1)
    history = [
        result(
            *(
                replace(drawn, feature=f"f{n}", score=3 * rng.random(), thresholds=Limits(1 + rng.random(), 2.5))
                for n in range(50)
            ),
            *(
                check(f"f{n}", 0, kind, reason="A reason of the usual length. " * 5)
                for n in range(50)
                for kind in ("missing", "values")
            ),
            day=day,
        )
        for day in range(120)
    ]
    html = render_report(history[-1], history)
    assert len(pictures(html)) == 150
    assert len(html.encode()) < 2_000_000


def test_a_thousand_features_in_twenty_segments_give_bounded_pages():
    segments = [None, *(f"shop={n}" for n in range(20))]
    huge = result(*(check(f"f{n}", 1 + n, segment=segment) for n in range(1000) for segment in segments))
    html = render_report(huge)
    assert html.count("<section") == 56
    assert "20,944 more are not drawn" in html
    assert max(map(len, (html, notebook_html(huge), render_backtest([huge])))) < 300_000


@pytest.mark.parametrize(
    ("reference", "live"),
    [
        (np.zeros(50), np.zeros(50)),
        (np.full(50, 5.0), np.full(50, 5.0)),
        (np.linspace(-1, 1, 50) * 1.79e308, np.full(50, 1.79e308)),
        (SKEWED * 1e-320, SKEWED * 2e-320),
        (2.0**53 + 2 * np.arange(50), 2.0**53 + 4 * np.arange(50)),
        (SKEWED, SKEWED[:6]),
    ],
)
def test_constants_and_extreme_values_are_drawn_with_true_labels(reference, live):
    for svg in pictures(render_report(result(numeric("a", reference, live)))):
        assert texts(svg)
        assert not re.search(r"\b(nan|inf)\b", svg)


def test_the_axis_is_in_the_features_units():
    histogram, _ = pictures(render_report(result(numeric("a", np.linspace(1e4, 5e4, 500), np.linspace(2e4, 5e4, 500)))))
    assert {"20,000", "40,000"} <= set(texts(histogram))


def test_a_trend_leaves_a_gap_where_nothing_was_measured():
    windows = [result(check("a", score), day=day) for day, score in enumerate([0.01, 0.02, None, 0.02, 0.03, 0.9])]
    (svg,) = pictures(render_report(windows[4], windows))
    line = re.search(r'<path d="([^"]*)"[^>]*stroke: #1d4ed8', svg)[1]
    assert re.findall("[ML]", line) == ["M", "L", "M", "L"]


def test_a_window_with_no_data_says_why_and_shows_no_zero():
    html = render_report(result(check("a", None, thresholds=None, reason="No rows."), reason="The window is empty."))
    assert "The window is empty." in html
    assert "No check reached" not in html
    assert "<section" not in html
    assert 'data-head="score">-<' in html
    assert "0 of 0 windows" in render_backtest([])


def test_the_page_is_the_same_whatever_the_users_matplotlib_settings(days):
    usual = render_report(days[-1])
    with mpl.rc_context({"text.usetex": True, "font.size": 30, "svg.image_inline": False}):
        assert render_report(days[-1]) == usual
        assert mpl.rcParams["font.size"] == 30
