"""The commands that score data."""

import json
import logging
from collections import deque
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from driftmon import storage
from driftmon.cli.configure import loaded
from driftmon.errors import ConfigError
from driftmon.result import Result

log = logging.getLogger("driftmon")


class Level(StrEnum):
    warning = "warning"
    critical = "critical"


IncidentId = Annotated[str, typer.Argument(help="Its id, as the alert or `status` shows it.", show_default=False)]
Config = Annotated[Path, typer.Argument(help="The monitor's YAML file.", show_default=False)]
Json = Annotated[bool, typer.Option("--json", help="Print only the result, as JSON.")]
Html = Annotated[str | None, typer.Option(metavar="FILE", help="Also write the report, as one HTML page.")]
FailOn = Annotated[
    Level | None, typer.Option(help="Exit with status 3 at this level or worse, or when a window cannot be judged.")
]


def register(app: typer.Typer) -> None:
    for command in (compare, check, backtest, fit, demo):
        app.command(rich_help_panel="Checking data")(command)


def _show(result: Result, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result.to_dict(), allow_nan=False), flush=True)
        return
    from rich.console import Console

    from driftmon.outputs.terminal import print_result

    print_result(result, Console())


def _save(page: str, path: str) -> None:
    storage.write_bytes(path, page.encode())
    log.info("Wrote the report to %s", path)


def _fail_on(level: Level | None, results: Iterable[Result]) -> None:
    if level is None:
        return
    from driftmon.operations.paging import failing_checks, open_falls, unjudged

    if any(unjudged(own) or failing_checks(own, level.value) or open_falls(own, level.value) for own in results):
        raise typer.Exit(3)


def compare(
    reference: Annotated[
        str, typer.Argument(help="A file, folder, glob or URI; or a stored reference.", show_default=False)
    ],
    live: Annotated[str, typer.Argument(help="The data to check against it.", show_default=False)],
    feature: Annotated[
        list[str] | None,
        typer.Option("--feature", "--features", metavar="NAME", help="Check only this column or glob. Repeatable."),
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Leave out this column or glob. Repeatable.")
    ] = None,
    segment_by: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Also check within each value of this column.")
    ] = None,
    unit: Annotated[
        str | None, typer.Option(metavar="NAME", help="Rows that share this column's value are not independent.")
    ] = None,
    as_json: Json = False,
    html: Html = None,
    fail_on: FailOn = None,
) -> None:
    """Compare two sets of Parquet data, with no config. Nothing is stored or published."""
    from driftmon import pipeline
    from driftmon.config import parse_settings
    from driftmon.outputs.terminal import progress_bar
    from driftmon.planning.plan import plan_comparison

    settings = {"features": feature or None, "exclude": exclude, "segment_by": segment_by, "unit": unit}
    with progress_bar("Comparing") as progress:
        plan = plan_comparison(parse_settings(settings), reference, live)
        result = pipeline.run([plan], progress, plots=as_json or bool(html))  # the terminal draws none
    _show(result, as_json)
    if html:
        from driftmon.outputs.report import render_report

        _save(render_report(result), html)
    _fail_on(fail_on, [result])


def check(
    config: Config,
    at: Annotated[
        str | None, typer.Option(metavar="END", help="The window's end. Default: the last complete window's.")
    ] = None,
    as_json: Json = False,
    html: Html = None,
    fail_on: FailOn = None,
) -> None:
    """Check one window of a monitor. Store and publish the result as its config says."""
    from driftmon import operations
    from driftmon.operations.failures import deferred_failures
    from driftmon.operations.publishing import write_report
    from driftmon.outputs.terminal import progress_bar

    scored: list[Result] = []
    with loaded(config) as monitor, deferred_failures() as attempt:
        # A failure to store or publish must not hide the verdict.
        with attempt(), progress_bar("Checking") as progress:
            operations.check(monitor, at, progress, scored.append)
        for result in scored:
            _show(result, as_json)
            if html:
                write_report(monitor, result, html)
    if monitor.window and not at and not scored[0].live_rows:
        log.info("The last complete window has no rows. To check an earlier one, give its end with --at.")
    _fail_on(fail_on, scored)


def backtest(
    config: Config,
    start: Annotated[str, typer.Option(metavar="TIME", help="The first window's start.", show_default=False)],
    end: Annotated[str, typer.Option(metavar="TIME", help="No window ends after this.", show_default=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print only the results, as JSON Lines.")] = False,
    plant: Annotated[
        bool, typer.Option("--plant", help="Also plant changes and faults in one window, to show what would be missed.")
    ] = False,
    html: Html = None,
    fail_on: FailOn = None,
) -> None:
    """Check every window of a span, and show the incidents that would open. Nothing is stored or published."""
    from rich.console import Console

    from driftmon import pipeline
    from driftmon.alerting.state import State
    from driftmon.operations.accepting import acceptances
    from driftmon.operations.processes import measure_in_processes
    from driftmon.operations.sensitivity import CANDIDATES, sensitivity
    from driftmon.outputs.sensitivity import print_sensitivity
    from driftmon.outputs.terminal import print_backtest, progress_bar
    from driftmon.windows import parse_moment, windows_between

    results, states = [], deque[State](maxlen=CANDIDATES)
    with loaded(config) as monitor, progress_bar("Backtest") as progress:
        if monitor.window is None:
            raise ConfigError(f"{config} has no windows to replay. Set `time_column`, or use `driftmon check`.")
        first, last = (parse_moment(given, monitor.timezone) for given in (start, end))
        if not (windows := windows_between(first, last, monitor.window, monitor.timezone)):
            raise ConfigError(f"No whole window of {monitor.window} lies from {start} to {end}. Give a later --end.")
        measured = measure_in_processes(monitor, windows)
        for result in pipeline.backtest(monitor, windows, progress, acceptances(monitor), states.append, measured):
            results.append(result)
            if as_json:
                _show(result, as_json)
    if not as_json:
        print_backtest(results, Console())
    if html:
        from driftmon.outputs.report import render_backtest

        _save(render_backtest(results), html)
    if plant:
        with progress_bar("Planting faults") as progress:
            found = sensitivity(monitor, results, states, progress)
        if as_json:
            print(json.dumps({"sensitivity": found.to_dict()}, allow_nan=False), flush=True)
        else:
            print_sensitivity(found, Console())
    elif not as_json:
        log.info("A quiet backtest may be a blind one. To see what this monitor would miss, add --plant.")
    _fail_on(fail_on, results)


def fit(
    config: Config,
    out: Annotated[str, typer.Option(metavar="PATH", help="The file or URI to write.", show_default=False)],
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Of dated references, take this time's. Default: the newest.")
    ] = None,
) -> None:
    """Store a monitor's reference, to replace its table. The file holds sampled rows: guard it like the table."""
    from driftmon.operations import fitting
    from driftmon.outputs.terminal import progress_bar
    from driftmon.windows import parse_moment

    with loaded(config) as monitor, progress_bar("Fitting") as progress:
        fitting.fit(monitor, out, parse_moment(at, monitor.timezone) if at else None, progress)
    log.info("Wrote %s. To use it, give its path as `stored` under `reference`.", out)
    log.info("It holds sampled rows of the reference, for the joint check: guard it like the table.")


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to put it.")] = Path("driftmon-demo"),
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Lay out New York's flights of 2013 with a monitor, and check the day of the February blizzard."""
    from shlex import quote

    from driftmon.operations.demo import BLIZZARD_END, set_up

    config = set_up(folder)
    check(config, BLIZZARD_END, as_json, html)
    log.info("\nThe data, its config, the history and the metrics are in %s. Try next:", folder)
    log.info("  driftmon check %s --at 2013-03-09 --html storm.html", quote(str(config)))
    log.info("  driftmon backtest %s --start 2013-02-01 --end 2014-01-01", quote(str(config)))
