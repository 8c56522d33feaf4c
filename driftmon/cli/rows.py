"""The command that writes the rows behind an incident."""

import logging
from typing import Annotated

import typer

from driftmon.cli.configure import loaded
from driftmon.cli.score import Config, IncidentId

log = logging.getLogger("driftmon")


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Operating monitors")(rows)


def rows(
    config: Config,
    incident: IncidentId,
    out: Annotated[str, typer.Option(metavar="FILE", help="The Parquet file or URI to write.", show_default=False)],
    at: Annotated[
        str | None, typer.Option(metavar="END", help="Only the window with this end. Default: all that it alarmed in.")
    ] = None,
) -> None:
    """Write the live rows behind an incident as Parquet: those in its slice, from its onset on, with every column."""
    from driftmon.explain import words
    from driftmon.operations.checking import window_at
    from driftmon.operations.rows import occurrences, write_rows

    with loaded(config) as monitor:
        found = occurrences(monitor, incident, window_at(monitor, at) if at else None)
        count = write_rows(monitor, found, out)
    log.info("%s: %s", incident, found[0].incident.summary)
    if whole := sum(not (own.conditions or own.emptied) for own in found):
        log.info(
            "It has no slice%s, so no column narrows the rows.", f" in {whole} of its windows" * (whole < len(found))
        )
    log.info("Wrote %s from %s to %s.", words.count(count, "row"), words.count(len(found), "window"), out)
