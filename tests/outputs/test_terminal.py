import re
from dataclasses import replace
from datetime import datetime, timedelta
from io import StringIO
from zoneinfo import ZoneInfo

import pytest
from rich.cells import cell_len
from rich.console import Console

from driftmon.outputs.findings import other_alarms
from driftmon.outputs.terminal import print_backtest, print_result, progress_bar, result_text
from driftmon.result import Limits, Skipped
from tests.monitors import an_incident
from tests.outputs.shown import FIRST_DAY, check, result

SENTENCE = "the top tenth rose from 41 to 190 minutes"


def shown(subject, width=80, printer=print_result, **options):
    console = Console(file=StringIO(), width=width, **{"color_system": None} | options)
    printer(subject, console)
    return console.file.getvalue()


def test_the_verdict_comes_first_and_then_the_worst_check_with_its_sentence():
    text = shown(result(check("calm", 0.01), check("dep_delay", 0.9, explanation=SENTENCE), check("air", 0.12)))
    lines = text.splitlines()
    assert lines[0].split() == ["CRITICAL", "flights", "2013-02-08", "UTC"]
    assert lines[4].split() == ["critical", "dep_delay", "distribution", "36", "0.9", "0.25"]
    assert lines[5].strip() == SENTENCE
    assert lines[6].split() == ["warning", "air", "distribution", "4.8", "0.12", "0.1"]
    assert "3 checks: 1 critical, 1 warning, 1 ok." in text


def test_incidents_come_before_the_checks_with_what_they_send_and_why():
    delay, empty = check("dep_delay", 0.9), check("air", 0.9, "missing")
    incidents = (
        an_incident(empty, id="A", summary="air is empty in half of the rows"),
        an_incident(delay, id="B", severity="ticket", state="ongoing", since=FIRST_DAY - timedelta(30)),
        an_incident(delay, id="C", held="event"),
        an_incident(delay, id="D", state="resolved"),
    )
    lines = [" ".join(line.split()) for line in shown(result(delay, empty, incidents=incidents), 200).splitlines()]
    assert lines[3:10] == [
        "Alert Incident Kind State What happened",
        "page A broken data new air is empty in half of the rows",
        "ticket B drift since 2013-01-09 dep_delay changed",
        "nothing C drift new dep_delay changed. No alert, because the window is in a dated event.",
        "nothing D drift resolved dep_delay changed",
        "",
        "Status Feature Check Distance Score Threshold",
    ]


def test_a_wide_terminal_has_the_sentence_beside_its_row():
    text = result_text(result(check("dep_delay", 0.9, explanation=SENTENCE)))
    assert re.search(f"^critical +dep_delay .* {SENTENCE}$", text, re.MULTILINE)


@pytest.mark.parametrize("width", [60, 80, 120, 200])
def test_lines_fit_and_no_name_is_cut(width):
    names = ["x" * 150, "遅延時間" * 3, "a_rather_long_column_name_of_some_team"]
    text = shown(result(*(check(name, 1e9, explanation=SENTENCE * 4) for name in names)), width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert all(line == line.rstrip() for line in text.splitlines())
    assert all(name in "".join(text.split()) for name in names)


def test_a_thousand_columns_in_twenty_segments_stay_short():
    segments = [None, *(f"shop={n}" for n in range(20))]
    text = shown(result(*(check(f"f{n}", 1 + n, segment=s) for n in range(1000) for s in segments)))
    assert len(text.splitlines()) < 55
    assert text.splitlines()[4].split()[:2] == ["critical", "f999"]
    assert "also in shop=0, shop=1, shop=10 and 17 more" in text
    assert "and 972 more" in text


def test_a_segment_leads_when_it_is_worse_than_all_rows():
    text = shown(result(check("fare", 0.11), check("fare", 0.9, segment="origin=JFK")))
    assert "fare [origin=JFK]" in text
    assert "enough to show in all rows" in text


@pytest.mark.parametrize(("elsewhere", "name"), [(0.02, "fare [origin=JFK]"), (0.8, "fare  ")])
def test_a_large_change_is_told_of_its_segment_only_if_another_was_spared(elsewhere, name):
    parts = check("fare", 2, segment="origin=JFK"), check("fare", elsewhere, segment="origin=LGA")
    assert shown(result(check("fare", 0.9), *parts)).splitlines()[4].startswith(f"critical  {name}")


def test_alarms_outside_incidents_stay_worst_first():
    found = other_alarms(result(*(check(f"f{n}", 1 + n) for n in range(9))))
    assert [column[0].check.feature for column in found] == [f"f{n}" for n in range(8, -1, -1)]


def test_two_columns_that_no_longer_go_together_are_one_row():
    pair = (check(a, 1, "relation", explanation=f"{a} and {b} no longer go together") for a, b in ("ab", "ba"))
    assert shown(result(*pair)).count("no longer") == 1


def test_a_small_segment_is_one_line():
    reason = "The window has 27 rows."
    small = (
        check(name, None, kind, segment="shop=7", reason=reason) for name in "abc" for kind in ("missing", "values")
    )
    lines = [line for line in shown(result(check("a", 0), *small), 200).splitlines() if "shop=7" in line]
    assert lines == ["No data for shop=7. In this segment, the window has 27 rows. Not scored: a, b and c."]


def test_a_backtests_window_has_a_sentence_and_names_every_column():
    joint = check("all", 1, "joint", drivers=("a", "b"), explanation="the relation between a and b changed")
    text = shown([result(joint, *(check(f"f{n}", 0.5) for n in range(5)))], 200, print_backtest)
    assert "a: the relation between a and b changed" in text
    assert "Also alarming: f0, f1, f2, f3 and f4" in text


def test_only_a_check_that_every_window_lacked_was_never_scored():
    usual = check("a", 0), check("b", 0, "missing"), check("b", None)
    empty = result(check("a", None), check("a", None, "values"), check("b", None), day=1, reason="No rows.")
    text = shown([result(*usual), empty, result(*usual, day=2)], 200, print_backtest)
    assert "Never had the data to be scored: the distribution check of b.\n" in text


def test_users_text_is_neither_markup_nor_control_codes():
    name = "[bold]a[/]:smile:\x1b[2J\n\u202e"
    subject = result(check(name, 1, explanation=name), skipped=(Skipped(name, name),), event=name)
    subject = replace(subject, incidents=(an_incident(subject.checks[0], id="1"),))
    text = shown(subject, 200, force_terminal=True)
    assert text.count(r"[bold]a[/]:smile:\x1b[2J\n\u202e") == 6
    assert not {"\x1b", "\u202e"} & set(text)


def test_only_a_terminal_gets_colour():
    subject = result(check("a", 1))
    assert "\x1b[1;31mcritical" in shown(subject, force_terminal=True, color_system="standard", no_color=False)
    assert "\x1b" not in result_text(subject)


def test_what_was_not_measured_shows_its_reason_and_no_number():
    text = shown(result(check("a", None, thresholds=None, reason="every live value is missing")))
    assert "No data for a. every live value is missing. Not scored: distribution." in text
    assert "Score" not in text


def test_a_vanished_column_is_one_row_and_so_is_an_empty_one():
    unscored = [check(name, None, kind) for name in ("gone", "empty") for kind in ("distribution", "values")]
    text = shown(result(check("gone", 1, "schema"), *unscored))
    assert text.count("gone") == text.count("empty") == 1


def test_an_empty_window_gives_its_reason_once():
    reason = "the window has no rows"
    assert shown(result(*(check(name, None, reason=reason) for name in "abc"), reason=reason)).count(reason) == 1


def test_drivers_and_thresholds_in_units_are_marked():
    joint = check("all", 0.2, "joint", drivers=("a", "b", "c", "d"))
    text = result_text(result(joint, check("delay", 0.5, thresholds=Limits(15, 45, "distance"))))
    assert "drivers: a, b, c" in text
    assert "15 dist" in text


@pytest.mark.parametrize(
    ("first", "last", "name"),
    [
        ((10, 0), (11, 0), "2013-03-10 UTC-05:00"),
        ((4, 0), (11, 0), "2013-03-04 to 2013-03-10 UTC-05:00"),
        ((9, 1), (9, 4), "2013-03-09 01:00 to 04:00 UTC-05:00"),
        ((10, 1), (10, 4), "2013-03-10 01:00-05:00 to 2013-03-10 04:00-04:00"),
    ],
)
def test_a_window_is_named_by_its_days_or_by_its_times_with_their_offsets(first, last, name):
    start, end = (datetime(2013, 3, *own, tzinfo=ZoneInfo("America/New_York")) for own in (first, last))
    assert shown(replace(result(check("a", 0)), start=start, end=end)).splitlines()[0] == f"OK  flights  {name}"


def test_a_backtest_follows_each_incident_and_ends_with_what_would_be_sent():
    loud, mild = check("delay", 0.3), check("delay", 0.15)
    steps = [
        (mild, an_incident(mild, id="A", held="alert_after")),
        (loud, an_incident(loud, id="A", summary="at its worst")),
        (loud, an_incident(loud, id="A", state="ongoing")),
        (mild, an_incident(mild, id="A", state="ongoing")),
        (check("delay", None), an_incident(mild, id="A", state="resolved")),
        *[(check("delay", 0),)] * 34,
        (mild, an_incident(mild, id="B", held="event")),
    ]
    results = (
        result(delay, check("calm", 0), check("gone", None), day=day, incidents=tuple(incidents))
        for day, (delay, *incidents) in enumerate(steps)
    )
    lines = [" ".join(line.split()) for line in shown(results, 200, print_backtest).splitlines()]
    assert lines[4:6] == [
        "page A drift 4 windows at its worst",
        "nothing B drift 1 window, still open delay changed. No alert, because the window is in a dated event.",
    ]
    assert [line.split()[2] for line in lines[8:13] if "2013-" in line] == ["nothing", "page", "page", "ticket"]
    assert lines[-7:] == [
        "distribution delay 3 2 3 39 13%",
        "",
        "1 check never alarmed.",
        "Never had the data to be scored: gone.",
        "5 of 40 windows would have alarmed (12%).",
        "2 incidents: 1 would page and 1 would be held back.",
        "A page would open in 1 of 40 windows (2.5%), and be open in 2 (5%).",
    ]


def test_an_alarm_names_its_reference():
    assert "against the past weeks reference" in result_text(result(check("a", 1, details={"reference": "past_weeks"})))


def test_a_long_loud_backtest_keeps_its_worst_windows():
    text = shown([result(check("a", 1 + day), day=day) for day in range(300)], printer=print_backtest)
    assert len(text.splitlines()) < 45
    assert "2013-12-04" in text


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_shows_only_on_a_terminal(monkeypatch, capsys, terminal):
    stream = StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setenv("TERM", "xterm")
    with progress_bar("[/]windows") as progress:
        progress(3, 7)
    assert ("[/]windows" in stream.getvalue() and "3/7" in stream.getvalue()) == terminal
    assert capsys.readouterr().out == ""
