"""Results for a terminal or a task log: worst first, and short however many checks there are."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from driftmon.explain import words
from driftmon.outputs import courses, findings, incidents, model, tallies
from driftmon.outputs.findings import Finding, figure, name_of, printable, status_name
from driftmon.result import DRIFT_KINDS, Incident, Result, Status

MOST_INCIDENTS, MOST_ALARMS, MOST_GAPS, MOST_SKIPS, MOST_WINDOWS = 20, 20, 5, 4, 30
ROWS = 12  # quiet checks fill the table up to this many
LOG_WIDTH = 120
NOTE_WIDTH = 40  # a sentence goes beside its row when this much is free, and below it otherwise
GAP = "  "
STYLES: dict[Status, str] = {"critical": "bold red", "warning": "yellow", "no_data": "magenta", "ok": "green"}


@dataclass(frozen=True)
class Row:
    """A line of a table. The status colours its first cell, and the notes go beside it or below it."""

    status: Status | None
    cells: Sequence[str]
    notes: Sequence[str] = ()


def print_result(result: Result, console: Console) -> None:
    """Print the verdict, then the incidents, then the worst checks."""
    _headline(console, result.status, result.monitor, findings.span(result.start, result.end))
    _say(console, ", ".join(findings.facts(result)))
    if result.reason:
        _say(console, result.reason, STYLES["no_data"])
    listed = [_incident_row(incident, findings.state_of(incident)) for incident in result.incidents]
    _print_incidents(console, listed, "State")
    scores = [
        (own.metric, figure(own.reference), findings.with_interval(own.measured), findings.with_interval(own.estimated))
        for own in model.lines(result)
    ]
    titles = "Metric", "Reference", "From labels (90% interval)", "Estimated"
    print_table(console, titles, [Row(None, cells) for cells in scores], text_columns=4, note="")
    if until := findings.labelled_until(result):
        _say(console, until, "dim")
    alarms = [finding for column in findings.alarms(result) for finding in column]
    alarms.sort(key=lambda finding: finding.check.status != "critical")
    shown = alarms[:MOST_ALARMS]
    quiet = [c for c in result.checks if c.status == "ok" and c.kind in DRIFT_KINDS and c.segment is None]
    shown += [Finding(check) for check in quiet[: max(0, ROWS - len(shown))]]
    heads = ("Status", "Feature", "Check", "Distance", "Score", "Threshold")
    print_table(console, heads, [_row(finding) for finding in shown], text_columns=3, note="What changed")
    console.print()
    if len(alarms) > MOST_ALARMS:
        rest = list(dict.fromkeys(name_of(finding.check) for finding in alarms[MOST_ALARMS:]))
        _say(console, f"Also alarming: {words.listing(rest, 8)}.")
    gaps = findings.gaps(result)
    for gap in gaps[:MOST_GAPS]:
        _say(console, f"No data for {gap.name}. {gap.note}.", STYLES["no_data"])
    if len(gaps) > MOST_GAPS:
        _say(console, f"Nor for {words.listing([gap.name for gap in gaps[MOST_GAPS:]], 8)}.", STYLES["no_data"])
    hidden = len(result.checks) > len(shown)
    _say(console, findings.census(result.checks, "check") + (". --json and --html list them all." if hidden else "."))
    skipped = list(findings.skipped_by_reason(result).items())
    for reason, names in skipped[:MOST_SKIPS]:
        _say(console, f"Skipped {words.listing(names)}: {reason}", "dim")
    if rest := [name for _, names in skipped[MOST_SKIPS:] for name in names]:
        _say(console, f"Also skipped: {words.listing(rest)}", "dim")


def result_text(result: Result) -> str:
    """Return what `print_result` prints, without colour, for a log."""
    text = StringIO()
    print_result(result, Console(file=text, width=LOG_WIDTH, color_system=None, force_jupyter=False))
    return text.getvalue()


def print_backtest(results: Iterable[Result], console: Console) -> None:
    """Print a backtest's incidents, the windows that alarmed, how often each check did, and the totals."""
    windows = list(results)
    if not windows:
        _say(console, "No whole window lies in that span.")
        return
    _headline(console, None, windows[0].monitor, findings.span(windows[0].start, windows[-1].end))
    _say(console, findings.census(windows, "window"))
    followed = courses.follow(windows)
    _print_incidents(console, [_incident_row(course.peak, course.length) for course in followed], "Lasted")
    rows = [_window_row(result) for result in tallies.worst_windows(windows, MOST_WINDOWS, calm=len(windows) <= ROWS)]
    print_table(console, ("Status", "Window", "Alert", "Rows"), rows, text_columns=3, note="What happened")
    if (notable := sum(result.status != "ok" for result in windows)) > len(rows):
        _say(console, f"These are the worst {len(rows)} of {notable:,}. --json lists them all.", "dim")
    _print_tallies(tallies.tallies(windows), console)
    _say(console, f"{tallies.alarm_rate(windows)}.")
    _say(console, f"{courses.census(followed)}.", "bold")
    _say(console, f"{courses.page_rate(windows)}.", "bold")


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (done, total) that draws a temporary bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(printable(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _incident_row(incident: Incident, when: str) -> Row:
    alert = incidents.alert_of(incident)
    cells = alert, incident.id, incidents.KIND_NAMES[incident.kind], when
    return Row(incidents.COLOURS[alert] if incident.alerting else None, cells, [incidents.sentence(incident)])


def _print_incidents(console: Console, rows: Sequence[Row], when: str) -> None:
    heads = "Alert", "Incident", "Kind", when
    print_table(console, heads, rows[:MOST_INCIDENTS], text_columns=4, note="What happened")
    if len(rows) > MOST_INCIDENTS:
        _say(console, f"These are the first {MOST_INCIDENTS} of {len(rows):,} incidents. --json lists them all.", "dim")


def _window_row(result: Result) -> Row:
    cells = findings.window_name(result), incidents.alert_of(*result.incidents), f"{result.live_rows:,}"
    return Row(result.status, (status_name(result.status), *cells), tallies.window_story(result))


def _print_tallies(records: Sequence[tallies.Tally], console: Console) -> None:
    loud = [tally for tally in records if tally.alarms]
    rows = [
        Row(
            tally.worst.status,
            (
                tally.worst.kind,
                name_of(tally.worst),
                *(
                    f"{count:,}"
                    for count in (tally.statuses["warning"], tally.statuses["critical"], tally.sent, tally.scored)
                ),
                words.percent(tally.alarms / tally.scored),
            ),
        )
        for tally in loud[: 2 * MOST_ALARMS]
    ]
    print_table(
        console, ("Check", "Feature", "Warning", "Critical", "Sent", "Windows", "Alarmed"), rows, text_columns=2
    )
    console.print()
    if len(loud) > len(rows):
        _say(console, f"{words.count(len(loud) - len(rows), 'more check')} alarmed, none more often.")
    for line in tallies.silent_checks(records):
        _say(console, line)


def _row(finding: Finding) -> Row:
    check = finding.check
    cells = status_name(check.status), name_of(check), check.kind, figure(check.distance), figure(check.score)
    return Row(check.status, (*cells, findings.threshold(check)), [] if check.status == "ok" else [finding.note])


def _headline(console: Console, status: Status | None, monitor: str | None, span: str) -> None:
    title = Text(status_name(status).upper(), STYLES[status]) if status else Text("BACKTEST", "bold")
    _write(console, Text(GAP).join([title, *(Text(printable(part), "bold") for part in (monitor, span) if part)]))


def print_table(console: Console, heads: Sequence[str], rows: Sequence[Row], text_columns: int, note: str = "") -> None:
    """Print a table whose first `text_columns` align left. `note` heads the rows' notes.

    Nothing is cut short: a name too long for the second column takes a line of its own.
    """
    if not rows:
        return
    lines = [list(heads), *([printable(cell) for cell in row.cells] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    room = console.width - (sum(widths) - widths[1]) - len(GAP) * (len(widths) - 1)
    widths[1] = max(cell_len(line[1]) for line in lines if line is lines[0] or cell_len(line[1]) <= room)
    indent, full = widths[0] + len(GAP), sum(widths) + len(GAP) * len(widths)
    beside = console.width - full >= NOTE_WIDTH

    def lay_out(cells: Sequence[str]) -> Text:
        padded = (
            cell + " " * (width - cell_len(cell)) if at < text_columns else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(cells, widths, strict=False))
        )
        return Text(GAP.join(padded))

    console.print()
    head = lay_out(heads) + (GAP + note if beside and any(any(row.notes) for row in rows) else "")
    head.stylize("bold")
    _write(console, head)
    for row, cells in zip(rows, lines[1:], strict=True):
        lead = lay_out(cells[:1])
        lead.stylize(STYLES[row.status] if row.status else "dim")
        if cell_len(cells[1]) > widths[1]:
            _write(console, Text(cells[1]), lead + GAP)
            lead, cells[1] = Text(" " * widths[0]), ""
        line = lead + lay_out(cells)[widths[0] :]
        notes = [Text(printable(text)) for text in row.notes if text]
        if notes and beside:
            _write(console, notes.pop(0), line + GAP)
        else:
            _write(console, line)
        for text in notes:
            _write(console, text, Text(" " * (full if beside else indent + len(GAP))))


def _say(console: Console, text: str, style: str = "") -> None:
    _write(console, Text(printable(text), style))


def _write(console: Console, text: Text, lead: Text | None = None) -> None:
    """Wrap the text to the right of its lead, with no spaces left at the ends of lines."""
    lead = lead or Text()
    for line in text.wrap(console, max(20, console.width - lead.cell_len)):
        whole = lead + line
        whole.rstrip()
        console.print(whole, soft_wrap=True)
        lead = Text(" " * lead.cell_len)
