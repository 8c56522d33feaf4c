"""Commands for running monitors in production. Each imports its work, so that the other commands start quickly."""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from driftmon.errors import ConfigError
from driftmon.result import Status

if TYPE_CHECKING:
    from driftmon.operations.fleet import Standing
    from driftmon.outputs.terminal import Row

Configs = Annotated[list[Path], typer.Argument(help="Monitors' YAML files, or folders of them.", show_default=False)]


def register(app: typer.Typer) -> None:
    for command in (status, publish, expect, openmetrics, bundle):
        app.command(rich_help_panel="Operating monitors")(command)


def status(
    configs: Configs, as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False
) -> None:
    """Show each monitor's newest stored verdict and its open incidents, worst first."""
    from rich.console import Console

    from driftmon.operations.fleet import load_fleet, standings
    from driftmon.outputs.terminal import print_table

    fleet = load_fleet(configs)
    rows = standings(fleet, datetime.now(UTC))
    code = 2 if fleet.broken else int(any(row.status == "error" for row in rows))
    if as_json:
        for row in rows:
            print(json.dumps(row.to_dict()))
        raise typer.Exit(code)
    heads = "Status", "Monitor", "Alert", "Window", "Checked (UTC)"
    print_table(Console(), heads, list(map(_status_row, rows)), text_columns=len(heads), note="Open incidents")
    raise typer.Exit(code)


def _status_row(standing: Standing) -> Row:
    from driftmon.outputs.findings import window_name
    from driftmon.outputs.terminal import Row

    result, at = standing.result, standing.checked_at
    checked = f"{at:%Y-%m-%d %H:%M}{', overdue' if standing.overdue else ''}" if at else ""
    cells = standing.monitor, standing.alert or "", window_name(result) if result else "", checked
    colour: Status | None = result.status if result else "critical" if standing.status == "error" else None
    return Row(colour, (standing.status.replace("_", " "), *cells), standing.note.splitlines())


def publish(configs: Configs) -> None:
    """Publish each monitor's newest stored result again, as after a gateway's restart."""
    from driftmon.operations.fleet import load_fleet, publish_fleet

    publish_fleet(load_fleet(configs))


def expect(
    configs: Configs,
    inventory: Annotated[str, typer.Option(help="Tells apart sets of monitors that share a gateway.")] = "default",
) -> None:
    """Tell Prometheus which monitors to expect, and remove the metrics of retired ones. Run it every 15 minutes."""
    from driftmon.operations.fleet import export_expected, load_fleet

    export_expected(load_fleet(configs), inventory)


def openmetrics(
    config: Annotated[Path, typer.Argument(help="The monitor's YAML file.", show_default=False)],
    start: Annotated[str | None, typer.Option(help="Leave out windows that start before this.")] = None,
    end: Annotated[str | None, typer.Option(help="Leave out windows that end after this.")] = None,
    backtest: Annotated[bool, typer.Option("--backtest", help="Score the windows, and ignore the history.")] = False,
    out: Annotated[str | None, typer.Option(help="Write here, and not to standard output.")] = None,
) -> None:
    """Export a monitor's history, or a backtest, for `promtool tsdb create-blocks-from openmetrics`."""
    from driftmon import storage
    from driftmon.config import load_monitor
    from driftmon.operations.past import backtest_metrics, history_metrics
    from driftmon.outputs.terminal import progress_bar
    from driftmon.windows import parse_moment

    monitor = load_monitor(config)
    first, last = (parse_moment(given, monitor.timezone) if given else None for given in (start, end))
    if not backtest:
        text = history_metrics(monitor, first, last)
    elif first and last:
        with progress_bar("Backtest") as progress:
            text = backtest_metrics(monitor, first, last, progress)
    else:
        raise ConfigError("A backtest needs a span. Give --start and --end.")
    if out:
        storage.write_bytes(out, text)
    else:
        sys.stdout.buffer.write(text)


def bundle(
    folder: Annotated[Path, typer.Argument(help="Where to write them.", show_default=False)],
    runbook_url: Annotated[str | None, typer.Option(help="Where you serve the runbook, for the alerts' links.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that differ.")] = False,
) -> None:
    """Write out the DAG file, the dashboards, the alert rules, their runbook and example DAGs and server configs."""
    from driftmon.operations.bundle import write_bundle

    for path in write_bundle(folder, runbook_url, force=force):
        print(path)
