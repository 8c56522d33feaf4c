"""The command that accepts an incident."""

import logging
from typing import Annotated

import typer

from driftmon.cli.configure import loaded
from driftmon.cli.score import Config, IncidentId

log = logging.getLogger("driftmon")


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Operating monitors")(accept)


def accept(
    config: Config,
    incident: IncidentId,
    why: Annotated[str | None, typer.Option(metavar="TEXT", help="A reason, which the history keeps.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take an acceptance back.")] = False,
) -> None:
    """Make an incident's change the new normal. It stops alerting, and the next change is still seen."""
    from driftmon.operations import accepting
    from driftmon.operations.publishing import publish_stored

    with loaded(config) as monitor:
        if undo:
            accepting.undo(monitor, incident, why)
            log.info("%s is no longer accepted.", incident)
        else:
            log.info("Accepted %s. %s", incident, accepting.accept(monitor, incident, why).summary)
        gateway = monitor.export.pushgateway
        if gateway and not gateway.url:
            log.info("Only Airflow can reach the gateway, so the alert follows with the monitor's next run.")
        else:
            publish_stored(monitor)
