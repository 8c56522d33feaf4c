"""The marks that faults leave on a column's values, and the changes that are no faults."""

import json

import numpy as np
import pandas as pd
import pytest

import driftmon
from tests.checks.days import broken, check_of, every, last_day, orders, replay

FAULTS = {
    "cents": ("price", lambda t: t.price * 100, "units", "times larger"),
    "hours": ("margin", lambda t: t.margin / 60, "units", "times smaller"),
    "counts in hundreds": ("items", lambda t: t["items"] * 100, "units", "100 times larger"),
    "a sentinel below": ("margin", lambda t: t.margin.mask(every(t, 100), -999), "below", "values reach -999"),
    "a sentinel above": ("price", lambda t: t.price.mask(every(t, 100), 9999), "above", "values reach 10,000"),
    "cents in a third": ("price", lambda t: t.price.mask(every(t, 3), t.price * 100), "above", "values reach"),
    "cents in half": ("price", lambda t: t.price.mask(every(t, 2), t.price * 100), None, "values "),
    "cents in most": ("price", lambda t: t.price.where(every(t, 3), t.price * 100), "units", "times larger"),
    "hundreds in a few": ("price", lambda t: t.price.mask(every(t, 14), t.price / 100), "smaller", "far smaller"),
    "hundreds in a third": ("price", lambda t: t.price.mask(every(t, 3), t.price / 100), "smaller", "far smaller"),
    "a near sentinel": ("price", lambda t: t.price.mask(every(t, 50), -20), "negative", "2% of values are -20"),
    "a lost sign": ("price", lambda t: t.price.mask(every(t, 10), -t.price), "negative", "10% of values are negative"),
    "zeros": ("margin", lambda t: t.margin.mask(every(t, 5), 0), "zero", "20% of values are exactly 0"),
    "a mean": ("price", lambda t: t.price.mask(every(t, 4), 52.125), "spike", "25% of values are exactly 52.125"),
    "a cap": ("margin", lambda t: t.margin.clip(upper=2), "clipped", "at an end of the range"),
    "a stuck label": ("shop", lambda t: "a", "stuck", "one value holds 100%"),
    "stuck hours": ("items", lambda t: t["items"].mask(t.time.dt.hour > 14, 1), None, "of "),
    "a new label": ("shop", lambda t: t.shop.mask(every(t, 10), "g"), "new", "10% of values are the new label g"),
    "a placeholder": ("shop", lambda t: t.shop.mask(every(t, 10), "N/A"), "placeholder", "10% of values are a place"),
    "a lost label": ("shop", lambda t: t.shop.replace("d", "a"), "gone", "d is gone"),
    "a renamed label": ("shop", lambda t: t.shop.replace("b", "x"), "renamed", "b is gone"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_critical_and_named(tmp_path, fault):
    column, change, test, said = FAULTS[fault]
    result = last_day(tmp_path, lambda rows: rows.assign(**{column: change}))
    check = check_of(result, "values", column)
    assert (check.status, result.incidents[0].features[0]) == ("critical", column)
    assert check.details["test"] == test or test is None
    assert said in check.explanation


def test_a_label_that_is_stuck_for_four_hours_is_told_by_its_time(tmp_path):
    def usual(day, rows):
        return rows.assign(till=(rows.index % 30).map("t{}".format))

    result = last_day(tmp_path, lambda t: t.assign(till=t.till.mask(t.time.dt.hour.between(8, 11), "t3")), usual)
    check, share = check_of(result, "values", "till"), orders(14).time.dt.hour.between(8, 11).mean()
    assert (check.status, check.details["test"]) == ("critical", "run")
    assert check.details["live_share"] == pytest.approx(share, rel=1e-3)


SHIFTS = {
    "counts shift": lambda t: t.assign(items=t["items"] + 40),
    "counts double": lambda t: t.assign(items=2 * t["items"] + t.index % 2),
    "a far shift": lambda t: t.assign(margin=t.margin + 60),
    "three times as wide": lambda t: t.assign(margin=t.margin * 3),
    "prices double": lambda t: t.assign(price=t.price * 2),
    "another mix": lambda t: t.assign(shop=t.shop.mask(every(t, 2), "f")),
    "a hair": lambda t: t.assign(items=t["items"] + 1e-6, price=t.price + 1e-6),
    "float32": lambda t: t.assign(price=t.price.astype("float32").astype(float)),
}


@pytest.mark.parametrize("shift", SHIFTS)
def test_a_shift_is_no_fault(tmp_path, shift):
    assert broken(last_day(tmp_path, SHIFTS[shift])) == {}


def test_calendars_seasons_and_a_constant_that_comes_alive_are_no_faults(tmp_path):
    def change(day, rows):
        cold = 8 - 0.4 * day + 3 * np.sin(day)
        calendar = {"month": rows.time.dt.month, "day": rows.time.dt.day, "weekday": rows.time.dt.day_name()}
        return rows.assign(**calendar, degrees=(cold + rows.margin / 3).round(1), fee=rows.price if day > 30 else 1.5)

    assert [broken(result) for result in replay(tmp_path, change, days=40)] == [{}] * 26


def test_a_label_that_comes_every_sunday_is_a_habit(tmp_path):
    def change(day, rows):
        return rows.assign(shop=rows.shop.mask(every(rows, 5) & (day % 7 == 6), "market"))

    results = replay(tmp_path, change, days=21)
    assert [broken(result) for result in results] == [{}] * 7


@pytest.mark.parametrize("fault", ["cents", "a near sentinel", "zeros", "a new label", "a renamed label"])
def test_a_fault_that_the_reference_holds_twice_alarms_again(tmp_path, fault):
    column, change, *_ = FAULTS[fault]
    results = replay(tmp_path, lambda day, rows: rows.assign(**{column: change}) if day in (2, 10, 14) else rows)
    assert check_of(results[0], "values", column).status == "critical"


@pytest.mark.parametrize("labels", [3, 9, 200])
@pytest.mark.parametrize("spell", [str, int], ids=["text", "integers"])
def test_a_new_label_is_found_among_any_number_and_of_either_type(labels, spell):
    random = np.random.default_rng(labels)
    before, after = (2 * random.integers(labels, size=rows) for rows in (30_000, 6000))
    sides = [{"code": list(map(spell, own))} for own in (before, after, np.where(every(after, 12), labels | 1, after))]
    assert broken(driftmon.compare(sides[0], sides[1])) == {}
    assert ("values", "code") in broken(driftmon.compare(sides[0], sides[2]))


def test_probabilities_that_pass_one_are_broken(tmp_path):
    def usual(day, rows):
        return rows.assign(p=1 / (1 + np.exp(-rows.margin / 3)))

    check = check_of(last_day(tmp_path, lambda rows: rows.assign(p=2 * rows.p), usual), "values", "p")
    assert (check.status, check.details["live_share"]) == (
        "critical",
        pytest.approx((orders(14).margin > 0).mean(), 1e-3),
    )


@pytest.mark.parametrize(
    ("change", "said"),
    [(str.upper, "letters"), (lambda text: text[:8], "characters long"), (lambda text: text + "\ufffd", "ASCII")],
)
def test_free_text_whose_form_changes(change, said):
    random = np.random.default_rng(0)
    notes = [" ".join("".join(random.choice(list("abcdefgh"), 4)) for _ in range(6)) for _ in range(1500)]
    assert broken(driftmon.compare({"note": notes[:1000]}, {"note": notes[1000:]})) == {}
    check = check_of(
        driftmon.compare({"note": notes[:1000]}, {"note": list(map(change, notes[1000:]))}), "values", "note"
    )
    assert (check.status, said in check.explanation) == ("critical", True)


def test_a_label_that_few_rows_share_is_never_named(tmp_path):
    def small(day, rows):
        return rows[::12]

    result = last_day(tmp_path, lambda rows: rows.assign(shop=rows.shop.mask(every(rows, 12), "Ann Smith")), small)
    assert "9% of values are one new label" in check_of(result, "values", "shop").explanation
    assert "Smith" not in json.dumps(result.to_dict())


def test_a_window_is_not_stuck_for_differing_from_a_training_file_by_nature(tmp_path):
    training = pd.concat([orders(day, 100).assign(month=1 + day % 12) for day in range(100, 136)]).drop(columns="time")
    training.to_parquet(path := str(tmp_path / "training.parquet"), index=False)
    results = replay(tmp_path, lambda day, rows: rows.assign(month=4), days=10, reference=path, first=0)
    assert [broken(result) for result in results] == [{}] * 10
    assert "still being learnt" in check_of(results[0], "values", "price").reason
    assert "still being learnt" not in check_of(results[-1], "values", "price").reason


def test_a_day_on_which_most_rows_are_as_large_as_a_few_usually_are_has_no_new_units():
    random = np.random.default_rng(0)

    def delays(late):
        minutes = np.where(random.random(2000) < late, random.exponential(150, 2000), random.normal(0, 4, 2000))
        return pd.DataFrame({"delay": minutes.round()})

    result = driftmon.compare(delays(0.1), delays(0.95))
    assert (check_of(result, "values", "delay").status, result.incidents[0].kind) == ("ok", "drift")


@pytest.mark.parametrize("side", [0, 1])
def test_the_largest_float_as_a_sentinel_alarms(side):
    sides = [orders(seed).assign(items=lambda t: t["items"] % 2.0) for seed in (0, 1)]
    sides[side]["items"] = sides[side]["items"].where(every(sides[side], 5), np.finfo(float).max)
    assert "items" in driftmon.compare(*sides).incidents[0].features


def test_the_largest_float_as_a_sentinel_is_a_fault_like_any_other():
    flags, largest = np.arange(3000) % 2.0, np.finfo(float).max
    for sentinel in (largest, -largest):
        for step in (2, 50):
            result = driftmon.compare(
                {"x": flags}, {"x": np.where(np.arange(3000) % step == step - 1, sentinel, flags)}
            )
            assert check_of(result, "values", "x").status == "critical"
            json.dumps(result.to_dict(), allow_nan=False)


def test_what_a_column_always_holds_in_some_rows_is_no_fault():
    def side(seed, rows):
        random = np.random.default_rng(seed)
        clock = np.where(
            random.random(rows) < 0.008, random.integers(1, 60, rows), random.integers(500, 2400, rows)
        )  # a few just after midnight
        size = np.where(random.random(rows) < 0.25, -2.3, random.uniform(1, 8, rows))  # a standing sentinel
        return pd.DataFrame({"clock": clock, "size": size})

    assert {driftmon.compare(side(0, 5000), side(seed, 150)).status for seed in range(1, 13)} == {"ok"}


def cities(day, rows):
    """Three hundred labels of very different sizes, some of which come for the first time each day."""
    return rows.assign(city=[f"Town{own % 300}" for own in np.random.default_rng(day).zipf(1.3, len(rows))])


@pytest.mark.parametrize("spelling", ["TOWN25", " Town25", "Town25_v2", "us-Town25", "Töwn25"])
def test_a_small_label_in_a_new_spelling_is_told_among_hundreds(tmp_path, spelling):
    result = last_day(tmp_path, lambda rows: rows.replace({"city": {"Town25": spelling}}), cities)
    check = check_of(result, "values", "city")
    assert (check.status, check.details["test"]) == ("critical", "respelt")
    assert check.details["live_share"] == pytest.approx((cities(14, orders(14)).city == "Town25").mean(), rel=1e-3)


@pytest.mark.parametrize(("spelling", "respelt"), [("25.0", True), ("25.5", False)])
def test_another_number_is_no_respelling(tmp_path, spelling, respelt):
    def sizes(day, rows):
        return cities(day, rows).replace({"city": {"Town25": "25"}})

    check = check_of(last_day(tmp_path, lambda rows: rows.replace({"city": {"25": spelling}}), sizes), "values", "city")
    assert (check.alarming and check.details["test"] == "respelt") == respelt


def test_labels_that_have_come_and_stayed_before_may_do_so_again(tmp_path):
    def releases(day, rows):
        newest = (day + 4) // 10
        version = np.where(every(rows, 2), f"4.{newest}", f"4.{newest - 1}")
        return rows.assign(version=np.where(every(rows, 10) & (day == 50), "unknown", version))

    results = replay(tmp_path, releases, days=52, reference=28)
    assert {day: broken(own) for day, own in enumerate(results, 28) if broken(own)} == {
        50: {("values", "version"): "critical"}
    }


def test_a_variant_beside_its_label_is_no_respelling(tmp_path):
    def fault(rows):
        return rows.assign(city=rows.city.mask(every(rows, 200), "Town1 East"))

    assert broken(last_day(tmp_path, fault, cities)) == {}


@pytest.mark.parametrize(("step", "status"), [(10, "ok"), (3, "critical")])
def test_a_standing_placeholder_alarms_when_it_triples(tmp_path, step, status):
    def usual(day, rows):
        return rows.assign(shop=rows.shop.mask(rows.index % 10 == 5, "unknown"))

    result = last_day(tmp_path, lambda rows: rows.assign(shop=rows.shop.mask(every(rows, step), "unknown")), usual)
    assert check_of(result, "values", "shop").status == status


def test_zeros_are_a_fill_on_a_windy_day_and_none_on_a_calm_one(tmp_path):
    def wind(level):
        return lambda rows: rows.assign(wind=(rows.margin.to_numpy()[::-1] + level).clip(0).round(1))

    def usual(day, rows):
        return wind([9, 6, 2, 8, 4, 7, 3][day % 7] + day / 10)(rows)

    def filled(rows):
        return rows.assign(wind=wind(8)(rows).wind.mask(every(rows, 4), 0))

    assert broken(last_day(tmp_path, wind(2), usual)) == {}  # a quarter of its values are 0 too
    assert broken(last_day(tmp_path, filled, usual)) == {("values", "wind"): "critical"}


@pytest.mark.parametrize("stuck", [44, 70])
def test_a_column_that_has_come_alive_can_be_stuck(tmp_path, stuck):
    def change(day, rows):
        return rows.assign(margin=1.5 + (28 <= day < stuck) * rows.margin / 10)

    check = check_of(replay(tmp_path, change, days=stuck + 1)[-1], "values", "margin")
    assert (check.status, check.details["test"]) == ("critical", "stuck")


def test_a_real_label_that_looks_like_a_placeholder_only_drifts(tmp_path):
    def regions(step):
        return lambda rows: rows.assign(region=np.where(every(rows, step), "NA", "EU"))

    assert broken(last_day(tmp_path, regions(2), lambda day, rows: regions(8)(rows))) == {}


@pytest.mark.parametrize(("usual", "fault"), [("web", "unknown"), ("web", "WEB"), ("unknown", "Unknown ")])
def test_a_fault_in_a_constant_label_is_resolved_when_it_is_mended(tmp_path, usual, fault):
    results = replay(tmp_path, lambda day, rows: rows.assign(channel=fault if day == 14 else usual), days=16)
    states = [[own.state for own in result.incidents if own.kind == "broken"] for result in results]
    assert states == [["new"], ["resolved"]]


def test_zeros_are_a_fill_in_a_count_that_has_a_stray_zero_now_and_then(tmp_path):
    def guests(day, rows):
        adults = np.random.default_rng(day).choice([1, 2, 3], 120, p=[0.2, 0.7, 0.1])
        adults[: [0, 2, 0, 1, 0, 1, 0][day % 7]] = 0
        return rows[::10].assign(adults=adults)

    assert broken(last_day(tmp_path, lambda rows: rows, guests)) == {}
    result = last_day(tmp_path, lambda rows: rows.assign(adults=rows.adults.mask(every(rows, 5), 0)), guests)
    check = check_of(result, "values", "adults")
    assert (check.status, check.details["test"]) == ("critical", "zero")


@pytest.mark.parametrize(("count", "status"), [(1, "ok"), (2, "critical")])
def test_two_placeholders_are_no_chance_in_a_column_that_never_had_one(tmp_path, count, status):
    def fault(rows):
        return rows.assign(shop=rows.shop.mask(np.arange(len(rows)) < count, "UNKNOWN"))

    assert check_of(last_day(tmp_path, fault, lambda day, rows: rows[::40]), "values", "shop").status == status


@pytest.mark.parametrize(("elsewhere", "stuck"), [(False, True), (True, False)])
def test_hours_at_a_value_that_is_common_all_day_are_not_stuck(tmp_path, elsewhere, stuck):
    def fault(rows):
        floor = rows.time.dt.hour.between(2, 5) | (every(rows, 4) & elsewhere)
        return rows.assign(price=rows.price.mask(floor, 20))

    result = last_day(tmp_path, fault, lambda day, rows: rows.assign(price=rows.price.clip(lower=20)))
    assert check_of(result, "values", "price").alarming == stuck


@pytest.mark.parametrize(("value", "status"), [(50.0, "critical"), (30.0, "ok")])
def test_nearly_constant_days_hide_no_stuck_column_unless_it_rests_at_its_floor(tmp_path, value, status):
    def sensor(day, rows):
        floor = ~every(rows, 100) if day % 3 == 0 else every(rows, 3)
        return rows.assign(price=rows.price.clip(lower=30).mask(floor, 30.0), time=rows.time.dt.floor("D"))

    result = last_day(tmp_path, lambda rows: rows.assign(price=value), sensor)
    assert check_of(result, "values", "price").status == status


def test_a_sentinel_in_most_rows_is_the_value_that_is_named(tmp_path):
    result = last_day(tmp_path, lambda rows: rows.assign(margin=rows.margin.where(every(rows, 3), -999)))
    assert "-999" in check_of(result, "values", "margin").explanation


def test_a_day_so_calm_that_half_its_readings_are_zero_has_no_fill(tmp_path):
    def wind(day, rows):
        return rows.assign(wind=(4 + rows.margin * 0.7).clip(lower=0).round(1))

    result = last_day(tmp_path, lambda rows: rows.assign(wind=(rows.margin / 8).clip(lower=0).round(1)), wind)
    assert "few others are small" not in check_of(result, "values", "wind").explanation
