import base64
import re
from dataclasses import replace
from io import BytesIO
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.image import imread
from playwright.sync_api import sync_playwright

import driftmon
from driftmon.explain import explain_numbers
from driftmon.outputs.report import notebook_html, render_backtest, render_report
from driftmon.result import Limits, Skipped
from driftmon.summaries.values import Values
from tests.outputs.shown import check, result
from tests.servers import program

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


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", "chromium-browser", "google-chrome", package="chromium")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens a page from disk, offline. The test fails on any request, dialog, error or console message."""
    context, problems, file = browser.new_context(offline=True), [], tmp_path / "page.html"

    def opened(html, width=1200):
        file.write_text(html, encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        for event in ("console", "pageerror", "dialog"):
            page.on(event, problems.append)
        page.on("request", lambda request: request.url == file.as_uri() or problems.append(request))
        page.goto(file.as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("script, [onerror]").count() == 0
        return page

    yield opened
    context.close()
    assert problems == []


def pictures(html):
    return [base64.b64decode(found).decode() for found in re.findall(r'src="data:image/svg\+xml;base64,(.*?)"', html)]


def texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def numeric(name, reference, live, score=1.0, **more):
    account = explain_numbers(Values.of(reference), Values.of(live), units=None, plot=True)
    return check(name, score, explanation=account.sentence, details=account.details, plot=account.plot, **more)


@pytest.mark.parametrize("width", [1200, 360])
def test_the_report_in_chromium(open_page, days, width):
    page = open_page(render_report(days[-1], days), width)
    assert page.locator("h1").inner_text().split() == ["critical", "flights"]
    assert page.locator("h2").first.inner_text() == "Incidents"
    listed = page.locator(".incidents li").all_inner_texts()
    assert len(listed) == len(days[-1].incidents) > 0
    for incident, text in zip(days[-1].incidents, listed, strict=True):
        assert all(part in text for part in (incident.severity, incident.summary, incident.id))
    causes = page.locator(".causes").inner_text()
    assert all(found.explanation in causes for found in days[-1].checks if found.alarming)
    assert {MARKUP, ODD_NAME} <= set(page.locator("h3 span").all_inner_texts())
    assert f"EWR → {MARKUP!r}" in page.inner_text("main")
    page.get_by_role("link", name="delay", exact=True).first.click()
    card = page.locator(".card:target")
    assert card.locator("figcaption").all_inner_texts()[:2] == ["Distribution", "Quantiles (QQ)"]
    assert card.locator("figcaption").last.inner_text().endswith("over time")
    assert "% location" in card.inner_text()
    card.get_by_text("Scores and thresholds").click()
    assert "Why this threshold" in card.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("width", [1200, 360])
def test_the_backtest_in_chromium(open_page, days, width):
    page = open_page(render_backtest(days), width)
    assert "1 of 4 windows would have alarmed (25%)" in page.inner_text("main")
    assert days[-1].incidents[0].summary in page.inner_text(".incidents")
    assert page.get_by_alt_text("A heat map of features by time").is_visible()


def test_a_notebook_shows_a_result_and_keeps_its_own_styles(open_page, days):
    page = open_page(f"<!doctype html><meta charset='utf-8'><h2 id='own'>Notes</h2>{days[-1]._repr_html_()}")
    assert page.locator(".driftmon h1").inner_text().startswith("critical")
    assert page.evaluate("getComputedStyle(own).fontSize") == "24px"


def test_names_in_pictures_are_text_and_rare_labels_are_nowhere(days):
    html = render_report(days[-1]) + render_backtest(days)
    assert any(MARKUP in texts(svg) for svg in pictures(html))
    assert "example.com" not in html + "".join(pictures(html))


def test_the_heat_map_has_each_features_worst_status_in_each_window():
    scores = [(0.3, 0), (0.15, 0), (None, 0), (0, 0.3)]
    windows = [
        result(check("a", a), check("a", gaps, "missing"), check("b", 0), day=d) for d, (a, gaps) in enumerate(scores)
    ]
    svg = pictures(render_backtest(windows))[0]
    bitmap = imread(BytesIO(base64.b64decode(re.search(r'png;base64,([^"]*)', svg)[1])))
    assert [to_hex(cell) for cell in bitmap[0]] == ["#c0262d", "#e59a0b", "#c9ced6", "#c0262d"]
    assert texts(svg)[-2:] == ["a", "b"]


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
    line = re.search(r'<path d="([^"]*)"[^>]*stroke: #2563eb', svg)[1]
    assert re.findall("[ML]", line) == ["M", "L", "M", "L"]


def test_a_window_with_no_data_says_why_and_shows_no_zero():
    html = render_report(result(check("a", None, thresholds=None, reason="No rows."), reason="The window is empty."))
    assert "The window is empty." in html
    assert "No check reached" not in html
    assert '<td class="number">0' not in html
    assert "0 of 0 windows" in render_backtest([])


def test_the_page_is_the_same_whatever_the_users_matplotlib_settings(days):
    usual = render_report(days[-1])
    with mpl.rc_context({"text.usetex": True, "font.size": 30, "svg.image_inline": False}):
        assert render_report(days[-1]) == usual
        assert mpl.rcParams["font.size"] == 30
