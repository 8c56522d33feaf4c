"""When a monitor runs, and when its silence means that it has stopped."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from driftmon.config import Monitor
from driftmon.windows import Duration, in_zone, shift

DAY = Duration(1, "d")
LEAST_GRACE, MOST_GRACE = timedelta(minutes=30), timedelta(hours=6)


def cron(monitor: Monitor) -> str:
    """Return the monitor's cron schedule, or else one that runs at every window's end (and more often, if it must)."""
    window = monitor.window or DAY
    # Cron's week ends on Sunday morning, a day before a weekly window does.
    if isinstance(monitor.schedule, str) and (monitor.schedule, window.unit) != ("@weekly", "w"):
        return monitor.schedule
    match window:
        case Duration(count, "min"):
            return f"*/{count if 60 % count == 0 else 1} * * * *"
        case Duration(count, "h"):
            return f"0 */{count if 24 % count == 0 else 1} * * *"
        case Duration(_, "d"):
            return "0 0 * * *"
        case Duration(_, "w"):
            return "0 0 * * 1"
        case Duration(_, "mo"):
            return "0 0 1 * *"
    return "* * * * *"


def next_run(monitor: Monitor, after: datetime) -> datetime:
    """Return the monitor's next scheduled run. One without a cron schedule is expected to run once a window."""
    if not isinstance(monitor.schedule, str):
        return shift(after, monitor.window or DAY, 1, monitor.timezone)
    from croniter import croniter

    local = after.astimezone(ZoneInfo(monitor.timezone))
    return in_zone(croniter(cron(monitor), local).get_next(datetime), monitor.timezone)


def due(monitor: Monitor, checked_at: datetime) -> datetime:
    """Return when the next result is overdue: the next run, plus its longest wait for data, plus time to finish."""
    run = next_run(monitor, checked_at)
    waits = (monitor.delay, monitor.ready and monitor.ready.deadline)
    wait = timedelta(seconds=max(duration.seconds if duration else 0 for duration in waits))
    grace = (next_run(monitor, run) - run) / 4
    return run + wait + min(max(grace, LEAST_GRACE), MOST_GRACE)
