"""How many rows came, and when."""

import pytest

from tests.checks.days import broken, check_of, every, last_day, orders, replay


def quiet_weekends(day, rows):
    return rows[:: 8 if day % 7 > 4 else 1]


def test_the_score_is_in_doublings(tmp_path):
    check = check_of(last_day(tmp_path, lambda rows: rows[::4]), "volume")
    assert (check.status, check.score, check.explanation) == ("critical", 2, "300 rows came, against a usual 1,200")


@pytest.mark.parametrize("lost", [16, 19], ids=["Wednesday", "Saturday"])
def test_each_weekday_is_judged_by_its_like(tmp_path, lost):
    results = replay(tmp_path, lambda day, rows: quiet_weekends(day, rows)[:: 4 if day == lost else 1], days=21)
    assert [day for day, result in enumerate(results, 14) if check_of(result, "volume").alarming] == [lost]


def weekdays(*closed):
    return lambda day, rows: rows[: 0 if day % 7 > 4 or day in closed else None]


def sent(results, first):
    """The severity of each day's open incidents."""
    found = ([own.severity for own in result.incidents if own.state != "resolved"] for result in results)
    return {day: own for day, own in enumerate(found, first) if own}


def test_a_weekend_that_is_always_empty_sends_nothing_and_hides_no_empty_wednesday(tmp_path):
    results = replay(tmp_path, weekdays(16, 23, 30), days=32)
    assert sent(results, 14) == {day: ["none"] for day in (19, 20, 26, 27)} | {day: ["page"] for day in (16, 23, 30)}
    assert {(own.status, check_of(own, "volume").status) for own in results if not own.live_rows} == {("no_data",) * 2}
    assert results[5].incidents[0].held == "usual"


def test_a_day_of_a_few_rows_may_be_empty_by_chance_and_a_day_of_twenty_may_not(tmp_path):
    def change(day, rows):
        return rows[: 0 if day in (19, 20) else {5: 20, 6: 2}.get(day % 7)]

    saturday = replay(tmp_path, change, days=21)[5]
    assert [own.severity for own in saturday.incidents] == ["page"]
    (sunday,) = replay(tmp_path, change, days=21, first=20)
    assert [own.severity for own in sunday.incidents] == ["none"]


@pytest.mark.parametrize("settings", [{"unit": "shop"}, {"weight_column": "weight", "weight_kind": "sampling"}])
def test_few_units_or_small_weights_do_not_excuse_an_empty_window(tmp_path, settings):
    result = last_day(tmp_path, lambda rows: rows[:0], lambda day, rows: rows.assign(weight=1e-4), **settings)
    assert [own.severity for own in result.incidents] == ["page"]


def test_an_empty_weekend_does_not_end_fridays_outage(tmp_path):
    results = replay(tmp_path, weekdays(18, 21), days=23)
    assert sent(results, 14) == {day: ["page"] for day in range(18, 22)}
    assert len({own.id for result in results for own in result.incidents}) == 1


def test_empty_weekends_are_learnt_in_the_first_week_after_a_training_file(tmp_path):
    orders(99).drop(columns="time").to_parquet(path := str(tmp_path / "training.parquet"), index=False)
    results = replay(tmp_path, weekdays(), reference=path, first=0)
    assert sent(results, 0) == {5: ["page"], 6: ["page"], 12: ["none"], 13: ["none"]}


def test_the_weekly_rhythm_outlasts_a_change_of_the_clocks(tmp_path):
    def change(day, rows):
        kept = quiet_weekends(day, rows)
        return kept.assign(margin=kept.margin.mask(every(kept, 2) & (day % 7 == 6)))

    results = replay(tmp_path, change, days=29, timezone="Africa/Cairo")  # summer time begins on day 25
    assert results[0].start.utcoffset() != results[-1].start.utcoffset()
    assert [broken(result) for result in results] == [{}] * 15


def test_the_first_week_after_a_training_file_is_learnt_and_says_so(tmp_path):
    orders(99).drop(columns="time").to_parquet(path := str(tmp_path / "training.parquet"), index=False)
    results = replay(
        tmp_path, lambda day, rows: quiet_weekends(day, rows)[:: 8 if day == 14 else 1], reference=path, first=0
    )
    checks = [check_of(result, "volume") for result in results]
    assert [check.status for check in checks] == ["no_data"] * 7 + ["ok"] * 7 + ["critical"]
    assert "still being learnt" in checks[0].reason


def test_missing_hours_are_named(tmp_path):
    check = check_of(last_day(tmp_path, lambda rows: rows[~rows.time.dt.hour.between(9, 14)]), "volume")
    assert (check.status, check.score) == ("critical", pytest.approx(6 / 24, abs=0.02))
    assert check.explanation.startswith("No rows came from 09:00 to 15:00")


def test_nights_that_are_always_empty_are_not_missing(tmp_path):
    assert broken(replay(tmp_path, lambda day, rows: rows[rows.time.dt.hour.between(8, 18)])[0]) == {}


@pytest.mark.parametrize(
    ("change", "alarming"),
    [({"d": "a"}, ["d"]), ({"d": "z"}, ["d", "z"]), ({}, [])],
    ids=["vanishes", "is renamed", "another mix"],
)
def test_a_segment_is_broken_only_when_it_comes_or_goes(tmp_path, change, alarming):
    def fault(rows):
        return rows.assign(shop=rows.shop.mask(rows.index % 2 == 0, "f").replace(change))

    result = last_day(tmp_path, fault, segment_by="shop")
    found = sorted(check.segment[-1] for check in result.checks if check.kind == "volume" and check.alarming)
    assert found == alarming
