from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftmon.errors import ConfigError
from driftmon.windows import (
    Duration,
    Window,
    grid_windows,
    last_complete,
    micros,
    parse_moment,
    shift,
    window_ending,
    windows_between,
)

NEW_YORK = "America/New_York"
HOUR, DAY = Duration(1, "h"), Duration(1, "d")


def hours(window):
    return (window.end - window.start) / timedelta(hours=1)


@pytest.mark.parametrize(
    ("text", "spelt"),
    [("1d", "1d"), ("24h", "1d"), ("1 day", "1d"), ("Daily", "1d"), ("7 days", "1w"), ("60m", "1h"), ("36h", "36h")],
)
def test_equal_durations_get_one_spelling(text, spelt):
    assert str(Duration.parse(text)) == spelt


@pytest.mark.parametrize("text", ["1", "1.5h", "-1d", "1M", "soon", "999999w"])
def test_an_unclear_duration_is_refused(text):
    with pytest.raises(ConfigError, match=text):
        Duration.parse(text)


def test_moments_without_an_offset_are_in_the_zone():
    assert parse_moment("2013-02-08", NEW_YORK) == datetime(2013, 2, 8, 5, tzinfo=UTC)
    assert parse_moment(date(2013, 7, 8), NEW_YORK) == datetime(2013, 7, 8, 4, tzinfo=UTC)
    assert parse_moment("2013-02-08T06:00Z", NEW_YORK).isoformat() == "2013-02-08T01:00:00-05:00"
    assert parse_moment("2013/2/8 06:00", "UTC") == datetime(2013, 2, 8, 6, tzinfo=UTC)
    assert micros(parse_moment("1970-01-02", "UTC")) == 86_400 * 10**6


@pytest.mark.parametrize("text", ["08/02/2013", "2013-02-30", "0001-01-01", "yesterday"])
def test_a_moment_that_would_need_a_guess_is_refused(text):
    with pytest.raises(ConfigError, match=text):
        parse_moment(text, "UTC")


@pytest.mark.parametrize(
    ("zone", "day", "length"),
    [(NEW_YORK, "2013-03-10", 23), (NEW_YORK, "2013-11-03", 25), ("America/Sao_Paulo", "2013-10-20", 23)],
)
def test_a_calendar_day_follows_the_clock_change(zone, day, length):
    start = parse_moment(day, zone)
    window = window_ending(shift(start, DAY, 1, zone), DAY, zone)
    assert (window.start, window.end.hour, hours(window)) == (start, 0, length)
    assert [hours(one) for one in windows_between(window.start, window.end, HOUR, zone)] == [1] * length
    assert grid_windows(window.start, window.end, HOUR, zone) == windows_between(window.start, window.end, HOUR, zone)


def test_the_two_readings_of_a_repeated_hour_are_two_windows():
    first = datetime(2013, 11, 3, 1, tzinfo=ZoneInfo(NEW_YORK))
    second = first.replace(fold=1)
    assert Window(first, second) < Window(second, second + timedelta(hours=1))
    assert last_complete(second.replace(minute=30), HOUR, NEW_YORK) == Window(first, second)


@pytest.mark.parametrize(
    ("length", "start", "end"),
    [
        ("15min", "2024-03-13T10:15", "2024-03-13T10:30"),
        ("6h", "2024-03-13T00:00", "2024-03-13T06:00"),
        ("1d", "2024-03-12", "2024-03-13"),
        ("1w", "2024-03-04", "2024-03-11"),
        ("1mo", "2024-02-01", "2024-03-01"),
        ("3mo", "2023-10-01", "2024-01-01"),
    ],
)
def test_the_last_complete_window_is_on_the_local_grid(length, start, end):
    zone = "Asia/Kolkata"
    found = last_complete(parse_moment("2024-03-13T10:41", zone), Duration.parse(length), zone)
    assert found == Window(parse_moment(start, zone), parse_moment(end, zone))


def test_months_keep_their_day_after_a_short_one():
    start, end = parse_moment("2024-01-31", "UTC"), parse_moment("2024-04-15", "UTC")
    assert [one.end.day for one in windows_between(start, end, Duration(1, "mo"), "UTC")] == [29, 31]


def test_too_many_windows_are_refused():
    with pytest.raises(ConfigError, match="100,000 windows"):
        windows_between(parse_moment("1900-01-01", "UTC"), parse_moment("2400-01-01", "UTC"), HOUR, "UTC")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.sampled_from([(NEW_YORK, 3, 8), (NEW_YORK, 11, 1), ("America/Havana", 11, 1), ("Australia/Lord_Howe", 10, 4)]),
    st.integers(0, 3 * 1440),
    st.sampled_from(["30min", "1h", "6h", "1d"]),
)
def test_grid_windows_never_overlap_or_leave_their_span(change, minutes, length):
    zone, month, day = change
    start = datetime(2013, month, day, tzinfo=UTC) + timedelta(minutes=minutes)
    end = start + timedelta(days=3)
    windows = grid_windows(start, end, Duration.parse(length), zone)
    assert all(start <= window.start < window.end <= end for window in windows)
    assert all(before.end <= after.start for before, after in pairwise(windows))
    assert len(windows) >= 3 * 86_400 // Duration.parse(length).seconds - 2
