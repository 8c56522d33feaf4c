"""What a reader sees in Chromium, on a desktop, on a phone and on paper."""

import re
from dataclasses import replace
from datetime import timedelta
from io import BytesIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from matplotlib.image import imread

import driftmon
from driftmon import pipeline
from driftmon.operations.fitting import fit
from driftmon.outputs.report import render_backtest, render_report
from driftmon.result import Result
from driftmon.windows import Window
from tests.monitors import an_incident, day, monitor
from tests.outputs.shown import check, result, svg_of

PHONE, A4 = 360, 718  # pixels; the second is what margins of 1 cm leave
EMPTIED, NO_ROWS = 12, 14  # days, counted from Friday 2024-03-01
GAPS = ["tip", "toll", "tax", "fee", "wait", "stops"]


def trips(seed, rows=3000):
    rng = np.random.default_rng(seed)
    miles = rng.uniform(100, 2000, rows)
    columns = {"miles": miles, "minutes": miles / 8 + rng.normal(0, 5, rows), "fare": rng.normal(50, 10, rows)}
    return pd.DataFrame(columns | {"origin": rng.choice(["EWR", "JFK", "LGA"], rows)})


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A monitor with ten days of reference. On one later day six columns are half empty, and another has no rows."""
    folder = tmp_path_factory.mktemp("shop")
    for number in {*range(40)} - {NO_ROWS}:
        rng, frame = np.random.default_rng(number), trips(number, 400)
        frame[GAPS] = rng.normal(size=(400, len(GAPS)))
        frame.loc[: 199 if number == EMPTIED else 3, GAPS] = np.nan
        pq.write_to_dataset(pa.Table.from_pandas(frame), folder / f"date={day(number):%F}")
    return monitor(data=folder, reference={"path": str(folder), "start": f"{day(0):%F}", "end": f"{day(10):%F}"})


@pytest.fixture(scope="module")
def backtest(shop):
    return list(pipeline.backtest(shop, [Window(day(number), day(number + 1)) for number in range(10, 40)]))


@pytest.fixture(scope="module")
def emptied(shop, backtest):
    return render_report(pipeline.score_window(shop, Window(day(EMPTIED), day(EMPTIED + 1))), backtest)


def greys(png):
    return imread(BytesIO(png))[..., :3] @ [0.299, 0.587, 0.114]


@pytest.mark.parametrize("shift", [10, 200])
def test_a_shift_in_one_segment_and_a_shuffle_are_two_findings(open_page, shift):
    live = trips(1)
    live.loc[live.origin == "JFK", "fare"] += shift
    live.loc[:999, "minutes"] = live.minutes[:1000].to_numpy()[::-1]
    page = open_page(render_report(driftmon.compare(trips(0), live, segment_by=["origin"])))
    assert page.locator(".incidents > li").count() == 2
    shifted = page.locator(".findings > li:has(b:has-text('fare'))")
    assert set(shifted.locator("b").all_inner_texts()) == {"fare in origin=JFK"}
    assert not re.search("EWR|LGA", " ".join(shifted.all_inner_texts()))
    rest = page.locator(".findings > li:not(:has(b:has-text('fare')))").all_inner_texts()
    assert rest
    assert all("minutes" in own and "miles" in own for own in rest)
    shifted.get_by_role("link", name="distribution").click()
    assert "fare in origin=JFK" in page.inner_text(".card:target h3")


def test_an_incident_shows_its_slice_its_onset_and_how_to_get_its_rows(open_page, tmp_path):
    frame = trips(0, 25_920).assign(time=pd.date_range(day(0), periods=25_920, freq="20s"))
    frame.loc[(frame.origin == "JFK") & (frame.time >= day(5) + timedelta(hours=13, minutes=20)), "fare"] *= 100
    frame.to_parquet(file := tmp_path / "trips.parquet")
    reference = {"path": str(file), "start": f"{day(0):%F}", "end": f"{day(5):%F}"}
    found = pipeline.score_window(monitor(data=file, time_column="time", reference=reference), Window(day(5), day(6)))
    for html in (render_report(found), render_backtest([found])):
        text = open_page(html).inner_text("main")
        assert re.search(r"fare .* where origin is JFK .* since 13:[12]\d UTC", text)
        assert "driftmon rows CONFIG 20240306T000000Z-1 --out rows.parquet" in text


@pytest.mark.parametrize("width", [1200, PHONE])
def test_a_red_cell_gives_its_date_and_leads_to_that_days_story(open_page, backtest, width):
    page = open_page(render_backtest(backtest), width)
    cell = page.locator(".heat .name:text-is('tip') + svg .critical").evaluate(
        "path => path.getBoundingClientRect().toJSON()"
    )
    point = cell["x"] + 6, cell["y"] + cell["height"] / 2
    if width == PHONE:
        assert cell["width"] >= 16
        page.touchscreen.tap(*point)
    else:
        page.mouse.move(*point)
        label = page.locator("a:hover").evaluate("link => getComputedStyle(link, '::after').content")
        assert re.search("2024-03-13, critical.*50% of values are empty", label)
        page.mouse.click(*point)
    story = page.locator(".card:target")
    assert "Wednesday 2024-03-13" in story.inner_text()
    assert "50% of values are empty" in story.inner_text()
    assert set(GAPS) <= set(story.locator(".findings b").all_inner_texts())
    story.get_by_role("link", name="Back to the map").click()
    assert page.locator("#map:target").count() == 1


def test_a_backtest_on_a_phone_cuts_no_sentence_and_keeps_its_names_in_sight(open_page, backtest):
    page = open_page(render_backtest(backtest), PHONE)
    assert page.locator("td, p").evaluate_all(f"all => all.every(own => own.getBoundingClientRect().right <= {PHONE})")
    page.locator(".scroll").evaluate("map => map.scrollLeft = 1000")
    assert page.locator(".heat .name").first.bounding_box()["x"] >= 0
    assert page.locator("nav a").last.bounding_box()["x"] < PHONE


def test_in_greyscale_the_worse_status_is_the_darker(open_page):
    windows = [result(check("a", 1), check("b", 0.15), check("c", 0.09), day=number) for number in range(3)]
    page = open_page(render_report(windows[0]))
    badges = [np.median(greys(page.locator(f"h3 .{own}").screenshot())) for own in ("critical", "warning", "ok")]
    page = open_page(render_backtest(windows))
    cells = [np.median(greys(page.locator(f".name:text-is('{own}') + svg").screenshot())) for own in "abc"]
    assert np.diff([badges, cells]).min() > 0.15


def test_nothing_is_lost_on_paper(open_page, emptied, backtest):
    for html in (emptied, render_backtest(backtest)):
        page = open_page(html, A4)
        page.emulate_media(media="print")
        # A browser leaves out backgrounds when it prints, unless the page says that they matter.
        kept = "all => all.length && all.every(own => getComputedStyle(own).printColorAdjust == 'exact')"
        assert page.locator(".badge, .key, .bar").evaluate_all(kept)
        whole = f"own.getBoundingClientRect().right <= {A4} && own.scrollWidth <= own.clientWidth"
        parts = page.locator("td, .card p, img, .heat")
        assert parts.evaluate_all(f"all => all.every(own => own.checkVisibility() && {whole})")


def test_windows_that_are_weeks_apart_are_not_joined(open_page):
    windows = [result(check("a", 1), day=number) for number in (0, 7, 28)]
    figure = open_page(render_report(windows[-1], windows)).locator("figure")
    assert "not checked" in figure.inner_text()
    svg = svg_of(figure.locator("img").get_attribute("src"))
    assert "L" not in re.search(r'<path d="([^"]*)"[^>]*stroke: #1d4ed8', svg)[1]
    dots = re.search(r'<path d="([^"]*)"[^>]*stroke: #8f1118; stroke-width: 6', svg)[1]
    first, second, third = map(float, re.findall(r"M (\S+)", dots))
    assert (second - first) / (third - first) == pytest.approx(7 / 28, abs=0.005)


def test_a_card_for_empty_values_pictures_their_share_and_leads_back(open_page, emptied):
    page = open_page(emptied)
    page.get_by_role("link", name="tip", exact=True).click()
    card = page.locator(".card:target")
    assert card.locator("figcaption").all_inner_texts() == ["Empty values", "Over time"]
    assert "1% → 50%" in card.inner_text()
    usual, live = (bar.bounding_box()["width"] for bar in card.locator(".track .bar").all())
    assert live / usual == pytest.approx(50, rel=0.02)
    assert "empty values" in card.locator(".axis").first.inner_text()
    card.get_by_role("link", name="Back to the incident").click()
    assert "tip" in page.inner_text(".incidents > :target")


def test_every_picture_has_a_key_and_axis_titles(open_page, emptied, backtest):
    for html in (emptied, render_backtest(backtest)):
        figures = open_page(html).locator("figure:has(img)")
        words = "all => all.map(own => [...own.querySelectorAll('.axis, .keys')].map(part => part.innerText.length))"
        assert np.array(figures.evaluate_all(words)).reshape(figures.count(), 3).min() > 3


def test_a_segment_of_27_rows_is_one_line(open_page):
    live = trips(1)
    live = pd.concat([live[live.origin != "LGA"], live[live.origin == "LGA"][:27]])
    page = open_page(render_report(driftmon.compare(trips(0), live, segment_by=["origin"])))
    (line,) = page.locator(".gaps li").all_inner_texts()
    assert re.search("origin=LGA.*27 rows.*fare, miles and minutes", line, re.DOTALL)
    assert "left out" not in page.inner_text("main")


def test_an_empty_day_is_told_as_that_and_not_as_columns_never_scored(open_page, backtest):
    page = open_page(render_backtest(backtest))
    assert "Never had the data" not in page.inner_text("main")
    page.get_by_label("2024-03-15").click()
    assert "0 rows" in page.inner_text(".card:target")


def test_long_labels_can_be_told_apart_and_lower_case_moves_every_row(open_page):
    start, rng = "https://example.com/catalogue/departments/kitchen/", np.random.default_rng(0)
    before = pd.DataFrame({"page": start + "pans", "code": rng.choice([f"K{n}" for n in range(40)], 3000)})
    after = before.assign(page=start + "pots", code=before.code.str.lower())
    page = open_page(render_report(driftmon.compare(before, after)), PHONE)
    pages, codes = (page.locator(f".card:has(h3 :text-is('{name}'))").inner_text() for name in ("page", "code"))
    assert f"from '{start}pans' to a new label, '{start}pots'" in pages
    assert "100% of rows moved" in codes
    assert re.search(r"K(\d+) → k\1\b", codes)


def test_the_top_of_the_page_has_the_day_the_references_dates_and_empty_values(open_page, emptied):
    page = open_page(emptied)
    top = page.inner_text("header")
    assert "Wednesday 2024-03-13 UTC" in top
    assert "400 live rows against 4,000 in the reference of 2024-03-01 to 2024-03-10" in top
    assert "empty" in page.locator(".incidents .lead").first.inner_text()
    assert "rows are missing" not in page.inner_text("main")


def test_a_moving_or_a_stored_reference_gives_its_own_dates(shop, tmp_path):
    path, stored = shop.live.path, str(tmp_path / "reference.parquet")
    fit(shop, stored)
    spans = [({"path": path, "rolling": "5d"}, (day(25), day(30))), ({"stored": stored}, (day(0), day(10)))]
    for reference, span in spans:
        found = pipeline.score_window(monitor(data=path, reference=reference), Window(day(30), day(31)))
        found = Result.from_dict(found.to_dict())
        assert (found.reference_start, found.reference_end) == span


def test_a_resolved_incident_offers_no_rows(open_page):
    over = replace(an_incident(check("a", 1), state="resolved"), checks=())
    text = open_page(render_report(result(check("a", 0), incidents=(over,)))).inner_text(".incidents")
    assert "resolved" in text
    assert "driftmon rows" not in text
