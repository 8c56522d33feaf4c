"""Which alarms reach a person, and which call for retraining. Pure functions of a monitor and its results."""

from collections.abc import Sequence

from driftmon.config import Monitor
from driftmon.result import DRIFT_KINDS, STATUS_CODES, Check, Result


def paging_checks(monitor: Monitor, results: Sequence[Result]) -> list[Check]:
    """The checks of the last result that raise an alert, given the results up to it, oldest first.

    Broken data alerts at once. Drift alerts when it has lasted for `alert_after` checked windows in a row. One that
    was not checked breaks no row: a monitor that runs less often than once a window would never page.
    """
    run = results[-monitor.alert_after :]
    lasted = len(run) == monitor.alert_after and all(map(drift, run))
    alarms = (check for check in results[-1].checks if check.alarming and check.pages)
    return [check for check in alarms if lasted or check.kind not in DRIFT_KINDS]


def drift(result: Result) -> list[Check]:
    """The drift that counts: not in a dated event, and not in an unimportant feature."""
    alarms = (check for check in result.checks if check.kind in DRIFT_KINDS and check.alarming and check.pages)
    return [] if result.event else list(alarms)


def broken(result: Result) -> bool:
    return any(check.alarming and check.kind not in DRIFT_KINDS for check in result.checks)


def retraining_causes(monitor: Monitor, result: Result, paging: Sequence[Check]) -> list[Check]:
    """The paging drift that is bad enough to retrain on. Broken data is never trained on."""
    level = STATUS_CODES[monitor.retrain_on]
    return [] if broken(result) else [check for check in paging if STATUS_CODES[check.status] >= level]


def ends_episode(result: Result) -> bool:
    """Whether the window shows that the drift is over. An empty or broken one, or an event, can't show that."""
    return result.status != "no_data" and not (result.event or drift(result) or broken(result))


def unjudged(result: Result) -> bool:
    """Whether the window as a whole could not be checked, so that nothing shows its data to be sound."""
    return bool(result.reason) or result.status == "no_data"
