"""Windows that have too few rows to show drift, but enough to show a gross fault."""

import numpy as np
import pytest

from tests.checks.days import broken, every, last_day, replay

SMALL_WINDOW_FAULTS = {
    ("values", "price"): lambda rows: rows.assign(price=100 * rows.price),
    ("missing", "shop"): lambda rows: rows.assign(shop=rows.shop.mask(every(rows, 2))),
    ("duplicates", None): lambda rows: rows.iloc[np.arange(20) // 2],
}


@pytest.mark.parametrize("key", SMALL_WINDOW_FAULTS)
def test_a_window_that_is_too_small_for_drift_still_pages_for_a_gross_fault(tmp_path, key):
    result = last_day(tmp_path, SMALL_WINDOW_FAULTS[key], lambda day, rows: rows[::60])
    assert (result.live_rows, result.status, broken(result)[key]) == (20, "critical", "critical")
    assert result.incidents[0].severity == "page"


def test_small_windows_without_a_fault_page_nobody_and_are_never_ok(tmp_path):
    results = replay(tmp_path, lambda day, rows: rows[:: 50 + 10 * (day % 7)], days=60)
    assert {result.status for result in results} == {"no_data"}
    assert {incident.severity for result in results for incident in result.incidents} == {"ticket"}


def pages(result):
    return [own.state for own in result.incidents if own.severity == "page"]


def test_a_page_ends_in_a_window_as_small_as_the_one_that_opened_it(tmp_path):
    results = replay(
        tmp_path, lambda day, rows: rows[::60].assign(price=rows.price * (100 if day == 15 else 1)), days=18
    )
    assert list(map(pages, results)) == [[], ["new"], ["resolved"], []]


def test_small_windows_neither_end_a_fault_that_they_cannot_show_nor_make_it_usual(tmp_path):
    def change(day, rows):
        rows = rows if day % 7 < 2 else rows[::75]
        return rows.assign(margin=rows.margin.mask(every(rows, 8))) if day >= 14 else rows

    results = replay(tmp_path, change, days=85)
    assert list(map(pages, results)) == [["new"], *[["ongoing"]] * 70]
    assert broken(results[-1]) == {("missing", "margin"): "critical"}


def test_more_rows_than_usual_that_are_still_too_few_page_nobody(tmp_path):
    result = replay(tmp_path, lambda day, rows: rows[:: 42 if day == 42 else 120], days=43, first=14)[-1]
    assert (broken(result), pages(result)) == ({("volume", None): "warning"}, [])


def test_small_weekends_send_nothing_and_hide_no_small_wednesday(tmp_path):
    results = replay(tmp_path, lambda day, rows: rows[::80] if day % 7 > 4 or day == 23 else rows, days=28)
    still_open = ([i for i in own.incidents if i.state != "resolved"] for own in results)
    sent = [day for day, own in enumerate(still_open, 14) if any(i.severity != "none" for i in own)]
    assert sent == [23]
    assert [(own.status, own.incidents[0].severity, own.incidents[0].held) for own in results[5:7]] == [
        ("no_data", "none", "usual")
    ] * 2
