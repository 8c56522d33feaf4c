import re
from dataclasses import replace
from datetime import datetime
from io import StringIO
from zoneinfo import ZoneInfo

import pytest
from rich.cells import cell_len
from rich.console import Console

from driftmon.outputs.terminal import print_backtest, print_result, progress_bar, result_text
from driftmon.result import Limits, Skipped
from tests.outputs.shown import check, result

SENTENCE = "the top tenth rose from 41 to 190 minutes"


def shown(subject, width=80, printer=print_result, **options):
    console = Console(file=StringIO(), width=width, **{"color_system": None} | options)
    printer(subject, console)
    return console.file.getvalue()


def test_the_verdict_comes_first_and_then_the_worst_check_with_its_sentence():
    text = shown(result(check("calm", 0.01), check("dep_delay", 0.9, explanation=SENTENCE), check("air", 0.12)))
    lines = text.splitlines()
    assert lines[0].split() == ["CRITICAL", "flights", "2013-02-08", "to", "2013-02-09", "UTC"]
    assert lines[4].split() == ["critical", "dep_delay", "distribution", "36", "0.9", "0.25"]
    assert lines[5].strip() == SENTENCE
    assert lines[6].split() == ["warning", "air", "distribution", "4.8", "0.12", "0.1"]
    assert "3 checks: 1 critical, 1 warning, 1 ok." in text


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
    assert "also in all rows" in text


def test_users_text_is_neither_markup_nor_control_codes():
    name = "[bold]a[/]:smile:\x1b[2J\n\u202e"
    subject = result(check(name, 1, explanation=name), skipped=(Skipped(name, name),), event=name)
    text = shown(subject, 200, force_terminal=True)
    assert text.count(r"[bold]a[/]:smile:\x1b[2J\n\u202e") == 5
    assert not {"\x1b", "\u202e"} & set(text)


def test_only_a_terminal_gets_colour():
    subject = result(check("a", 1))
    assert "\x1b[1;31mcritical" in shown(subject, force_terminal=True, color_system="standard", no_color=False)
    assert "\x1b" not in result_text(subject)


def test_what_was_not_measured_shows_its_reason_and_no_number():
    text = shown(result(check("a", None, thresholds=None, reason="every live value is missing")))
    assert text.splitlines()[4].split() == ["no", "data", "a", "distribution", "-", "-", "-"]
    assert "every live value is missing" in text


def test_a_vanished_column_is_one_row_and_so_is_an_empty_one():
    unscored = [check(name, None, kind) for name in ("gone", "empty") for kind in ("distribution", "values")]
    text = shown(result(check("gone", 1, "schema"), *unscored))
    assert text.count("gone") == text.count("empty") == 1


def test_an_empty_window_gives_its_reason_once():
    reason = "the window has no rows"
    assert shown(result(*(check(name, None, reason=reason) for name in "abc"), reason=reason)).count(reason) == 1


def test_drivers_thresholds_in_units_and_silent_alarms_are_marked():
    joint = check("all", 0.2, "joint", drivers=("a", "b", "c", "d"), pages=False)
    text = result_text(result(joint, check("delay", 0.5, thresholds=Limits(15, 45, "distance"))))
    assert "drivers: a, b, c; does not page" in text
    assert "15 dist" in text


def test_a_window_over_a_clock_change_shows_both_offsets():
    start, end = (datetime(2013, 3, day, tzinfo=ZoneInfo("America/New_York")) for day in (10, 11))
    text = shown(replace(result(check("a", 0)), start=start, end=end))
    assert "2013-03-10 00:00-05:00 to 2013-03-11 00:00-04:00" in text


def test_a_backtest_ends_with_how_often_each_check_alarmed():
    scores = [0.3, 0.15, 0.15, None] + [0.0] * 37
    results = (result(check("delay", s), check("calm", 0), check("gone", None), day=d) for d, s in enumerate(scores))
    lines = shown(results, printer=print_backtest).splitlines()
    assert ["critical", "2013-02-08", "page", "930", "distribution:", "delay"] in [line.split() for line in lines]
    assert lines[-6].split() == ["distribution", "delay", "2", "1", "3", "40", "7.5%"]
    assert lines[-4:] == [
        "1 check never alarmed.",
        "Never had the data to be scored: gone.",
        "3 of 41 windows would have alarmed (7.3%).",
        "After events and alert_after, 1 would page and 2 would raise a ticket.",
    ]


def test_a_backtest_tells_alarms_from_what_is_sent():
    sale, empty = result(check("a", 1, pages=False), event="the sale"), result(day=1, reason="No rows.")
    text = shown([sale, empty, result(day=2, event="an outage")], 120, print_backtest)
    assert re.search("2013-02-08 +nothing +930 +during the sale; distribution: a", text)
    assert "1 would page (1 for having no data) and 0 would raise a ticket" in text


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
