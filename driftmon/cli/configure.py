"""The commands that write and check configs."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from driftmon import storage
from driftmon.cli.operate import Configs
from driftmon.errors import ConfigError

if TYPE_CHECKING:
    from driftmon.config import Monitor

log = logging.getLogger("driftmon")


def register(app: typer.Typer) -> None:
    for command in (init, validate, schema):
        app.command(rich_help_panel="Writing monitors")(command)


@contextmanager
def loaded(config: Path) -> Iterator[Monitor]:
    """Yield the file's monitor. If the block finds that it does not fit its data, raise every such problem by line."""
    from driftmon.config import load_monitor

    monitor = load_monitor(config)
    try:
        yield monitor
    except ConfigError as error:
        from driftmon.cli.columns import column_problems
        from driftmon.config import inspect_monitor, refusal

        problems = column_problems(inspect_monitor(config), remote=False)
        raise (refusal(problems) if problems else error) from None


def init(
    data: Annotated[str, typer.Argument(help="A Parquet file, folder, glob or URI.", show_default=False)],
    reference: Annotated[
        str | None, typer.Option(metavar="DATA", help="What normal looks like. Default: the data's first windows.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="Write here, and not to standard output.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a commented starter config for some data, from its schema and its values."""
    from shlex import quote

    from driftmon.operations.starter import draft

    if out and out.exists() and not force:
        raise ConfigError(f"{out} exists. Choose another --out, or pass --force to replace it.")
    starter = draft(data, out and out.parent, reference)
    if out:
        storage.write_bytes(str(out), starter.text.encode())
        at = f" --at {starter.last_end}" if starter.last_end else ""
        log.info("Wrote %s. Next: driftmon check %s%s --html report.html", out, quote(str(out)), at)
    else:
        print(starter.text, end="")


def validate(
    configs: Configs,
    data: Annotated[
        bool | None,
        typer.Option("--data/--no-data", help="Check column names against the data. Default: if it is on local disk."),
    ] = None,
) -> None:
    """List every problem in monitors' files, each with its line and its remedy."""
    from driftmon.cli.columns import column_problems
    from driftmon.config import inspect_monitor, monitor_files, refusal

    if not (files := monitor_files(configs)):
        raise ConfigError(f"There is no monitor in {', '.join(map(str, configs))}. Name YAML files, or their folder.")
    failures: list[str] = []
    owners: dict[tuple[tuple[str, ...], str], Path] = {}
    for file in files:
        try:
            found = inspect_monitor(file)
        except ConfigError as error:
            failures.append(str(error))
            continue
        problems = found.problems + ([] if data is False else column_problems(found, remote=bool(data)))
        for key, value in found.claims.items():
            if (owner := owners.setdefault((key, value), file)) != file:
                problems.append(found.problem(key, f"{owner} has the same. Give each monitor its own."))
        if problems:
            failures.append(str(refusal(problems)))
        else:
            print(f"{file}: ok")
    if failures:
        raise ConfigError("\n".join(failures))


def schema() -> None:
    """Print the JSON Schema of a monitor's file, for editors."""
    from driftmon.config import json_schema

    print(json.dumps(json_schema(), indent=2))
