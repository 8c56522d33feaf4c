"""Whether a window's data has arrived."""

import logging
import re
from datetime import datetime, timedelta
from itertools import accumulate

from driftmon import storage
from driftmon.config import Monitor, Ready
from driftmon.errors import DataError
from driftmon.windows import Duration, Window, in_zone, last_complete, shift, window_ending

log = logging.getLogger("driftmon")


def awaited(monitor: Monitor, window: Window, now: datetime, ready: Ready | None) -> str | None:
    """Say what the window is still waiting for. Return None if it is ready, or if its deadline has passed."""
    if ready is None or now >= shift(window.end, ready.deadline, 1, monitor.timezone):
        return None
    if ready.marker and not storage.exists(marker := _dated(ready.marker, window.end, monitor.timezone)):
        return f"{marker} does not exist yet"
    if ready.min_rows:
        try:
            enough = _holds(monitor, window, ready.min_rows)
        except storage.RefusedError:  # waiting will not mend credentials
            raise
        except DataError as error:  # a folder that is not there yet, or a file that is still being written
            return str(error)
        return None if enough else f"it has fewer than {ready.min_rows:,} rows"
    return None


def marked(monitor: Monitor, window: Window) -> bool:
    """Whether the producer has written this window's own marker. One without a date says nothing about a window."""
    marker = monitor.ready and monitor.ready.marker
    if not marker:
        return False
    own, before = (_dated(marker, end, monitor.timezone) for end in (window.end, window.start))
    return own != before and storage.exists(own)


def _dated(pattern: str, end: datetime, zone: str) -> str:
    """Fill in the marker's pattern for the last partition before `end`, which is the last to arrive."""
    last = in_zone(end - timedelta(seconds=1), zone)
    return re.sub(r"%[YmdHM]", lambda code: last.strftime(code[0]), pattern)


def _holds(monitor: Monitor, window: Window, rows: int) -> bool:
    from driftmon.planning.inputs import live_source

    batches = live_source(monitor, window).scan([window])
    return any(total >= rows for total in accumulate(batch.rows for batch in batches))


def less_delay(monitor: Monitor, moment: datetime) -> datetime:
    """Subtract the monitor's `delay`, which gives the latest end of a window that may be checked at this moment."""
    return shift(moment, monitor.delay, -1, monitor.timezone) if monitor.delay else moment


def newest_ready(monitor: Monitor, length: Duration, now: datetime) -> Window:
    """Return the last complete window whose data has arrived, or whose deadline has passed."""
    window = last_complete(less_delay(monitor, now), length, monitor.timezone)
    while reason := awaited(monitor, window, now, monitor.ready):
        log.warning("The window ending %s is not ready: %s. Taking the one before.", window.end.isoformat(), reason)
        window = window_ending(window.start, length, monitor.timezone)
    return window
