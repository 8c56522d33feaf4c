"""The `driftmon` command. Each subcommand imports its own work, so that all of them start quickly."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from driftmon.cli import accept, configure, operate, rows, score
from driftmon.cli.streams import ignore_closed_pipes
from driftmon.errors import DriftmonError

app = typer.Typer(
    help="Watch Parquet data for drift, by Wasserstein distance.",
    epilog="Exit status: 0 it ran; 1 it could not run or publish; 2 bad usage or config; 3 --fail-on was reached.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, secrets among them
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _commands in (score, configure, operate, rows, accept):
    _commands.register(app)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"driftmon {version('driftmon')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def _safe(text: str) -> str:
    """A file's or a column's name must not steer the terminal."""
    from driftmon.outputs.findings import printable

    return "\n".join(map(printable, text.split("\n")))


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(_safe(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # the process is ours
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # checks run on threads of their own
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every installed package
        gc.set_threshold(50_000)  # by default, a tenth of a short run goes to collecting what imports have just made
        atexit.register(gc.freeze)  # spares the last collection of all that was imported
        ignore_closed_pipes()
    log, handler = logging.getLogger("driftmon"), _ToStandardError()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        app(arguments, prog_name="driftmon")
    except DriftmonError as error:
        print(_safe(str(error)), file=sys.stderr)
        sys.exit(error.exit_status)
    finally:
        log.removeHandler(handler)
