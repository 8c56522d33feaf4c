"""A change that spoils no row pages for a week, and is then a ticket until it is accepted."""

import pytest

from tests.checks.days import every, replay

START = 16  # the day of the change. The first result is that of day 14.


def faults(results):
    """The severity and state of each day's open incidents of broken data."""
    return [
        [(own.severity, own.state) for own in result.incidents if own.kind == "broken" and own.state != "resolved"]
        for result in results[START - 14 :]
    ]


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows[every(rows, 3)],
        lambda rows: rows.assign(shop=rows.shop.mask(every(rows, 5), "g")),
        lambda rows: rows.replace({"shop": {"d": "a"}}),
    ],
    ids=["fewer rows", "a new label", "a lost label"],
)
def test_a_change_that_may_be_meant_becomes_a_ticket_and_stays_one(tmp_path, change):
    results = replay(tmp_path, lambda day, rows: change(rows) if day >= START else rows, days=START + 20)
    assert faults(results) == [[("page", "new")]] + [[("page", "ongoing")]] * 6 + [[("ticket", "ongoing")]] * 13
    assert results[-1].status == "critical"


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.assign(margin=rows.margin.mask(every(rows, 1))),
        lambda rows: rows.assign(shop=rows.shop.mask(every(rows, 5), "unknown")),
        lambda rows: rows.replace({"shop": {"d": "x"}}),
    ],
    ids=["a dead column", "a placeholder", "a renamed label"],
)
def test_a_fault_that_spoils_rows_goes_on_paging(tmp_path, change):
    results = replay(tmp_path, lambda day, rows: change(rows) if day >= START else rows, days=START + 12)
    assert faults(results)[-1] == [("page", "ongoing")]


def test_a_further_loss_pages_again(tmp_path):
    def change(day, rows):
        return rows[every(rows, 12 if day == START + 15 else 3)] if day >= START else rows

    results = replay(tmp_path, change, days=START + 17)
    assert faults(results)[-3:] == [[("ticket", "ongoing")], [("page", "new")], [("ticket", "ongoing")]]


def test_a_second_fall_pages_once_although_weekends_are_quiet(tmp_path):
    def change(day, rows):
        return rows[: int(1200 * (0.5 if day % 7 > 4 else 1) / 3 ** ((day >= START) + (day >= START + 21)))].assign(
            time=lambda own: rows.time.sample(len(own), random_state=day).to_numpy()
        )

    results = replay(tmp_path, change, days=START + 50)
    assert [day for day, own in enumerate(faults(results)) if ("page", "new") in own] == [0, 21]
    assert faults(results)[-1] == [("ticket", "ongoing")]


@pytest.mark.parametrize("label", ["unknown", "E502"])
def test_a_fault_beside_a_lasting_new_label_is_the_one_that_is_told(tmp_path, label):
    def change(day, rows):
        shops = rows.shop.mask(every(rows, 4) & (day >= START), "g")
        return rows.assign(shop=shops.mask((rows.index % 8 == 1) & (day == START + 10), label))

    (page,) = (own for own in replay(tmp_path, change, days=START + 11)[-1].incidents if own.severity == "page")
    assert (page.state, label in page.summary) == ("new", True)


def test_a_label_that_a_new_one_slowly_replaces_is_not_renamed(tmp_path):
    def change(day, rows):
        share = 0 if day < START else 2 if day < START + 9 else 1
        return rows.assign(shop=rows.shop.mask((rows.shop == "a") & every(rows, share), "g")) if share else rows

    results = replay(tmp_path, change, days=START + 20)
    assert faults(results)[0] == [("page", "new")]
    assert faults(results)[-1] == [("ticket", "ongoing")]


def test_an_empty_weekend_does_not_start_the_week_of_paging_again(tmp_path):
    def change(day, rows):
        return rows[: 0 if day % 7 > 4 else None : 3 if day >= START else 1]

    days = faults(replay(tmp_path, change, days=START + 15))
    assert [("page" in dict(own)) for own in days] == [True] * 7 + [False] * 8
    assert days[-1] == [("ticket", "ongoing")]
