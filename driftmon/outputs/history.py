"""Stored results: one JSON document for each monitor and window, named so that a listing gives their order."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from driftmon import storage
from driftmon.config import Monitor
from driftmon.errors import DataError
from driftmon.result import Result
from driftmon.windows import Window

TREND_WINDOWS = 60  # how much of the past a report draws

_NAME = re.compile(r"/(?:\d{8}T\d{6}Z--)?(\d{8}T\d{6}Z)\.json(?:\?.*)?$")


@dataclass(frozen=True, order=True)
class Entry:
    end: datetime  # of the window; for sides that are compared whole, the time of the check
    uri: str

    def read(self) -> Result:
        return read(self.uri)


def read(uri: str) -> Result:
    text = storage.read_bytes(uri)
    try:
        result = Result.from_dict(json.loads(text))
        result.to_dict()  # a value of the wrong type fails here, and not in some later reader
    except DataError as error:
        raise DataError(f"{uri}: {error}") from None
    except ValueError, LookupError, TypeError, AttributeError:
        raise DataError(
            f"{uri} cannot be read as a driftmon result. Check its window again, which writes it anew."
        ) from None
    return result


def stamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y%m%dT%H%M%SZ}"


def folder(monitor: Monitor) -> str | None:
    return monitor.history and storage.join(monitor.history, monitor.name)


def window_name(window: Window | None, checked_at: datetime) -> str:
    """Name a window by its start and end. Sides that are compared whole are named by the time of the check."""
    return f"{stamp(window.start)}--{stamp(window.end)}" if window else stamp(checked_at)


def document(monitor: Monitor, window: str) -> str:
    assert monitor.history
    return storage.join(monitor.history, monitor.name, f"{window}.json")


def store(monitor: Monitor, result: Result, checked_at: datetime) -> None:
    """Replace this window's document and no other. Without a history in the config, do nothing."""
    if monitor.history:
        window = Window(result.start, result.end) if result.start and result.end else None
        write(document(monitor, window_name(window, checked_at)), result)


def write(uri: str, result: Result, *, only_if_changed: bool = False) -> None:
    text = (json.dumps(result.to_dict(), allow_nan=False) + "\n").encode()
    if not (only_if_changed and storage.exists(uri) and storage.read_bytes(uri) == text):
        storage.write_bytes(uri, text)


def entries(home: str | None, until: datetime | None = None) -> list[Entry]:
    """A monitor's stored windows that end by `until`, oldest first."""
    named = ((_NAME.search(uri), uri) for uri in (storage.list_files(home) if home else ()))
    found = (Entry(datetime.fromisoformat(name[1]), uri) for name, uri in named if name)
    return sorted(entry for entry in found if until is None or entry.end <= until)


def recent(monitor: Monitor, until: datetime | None, count: int) -> list[Result]:
    """The last `count` stored results whose windows end by `until`, oldest first."""
    return [entry.read() for entry in entries(folder(monitor), until)[-count:]] if count else []


def keep_report_url(monitor: Monitor, url: str) -> None:
    """Note where these results are served, given one's address, so that whoever publishes next can link there too."""
    if monitor.history:
        storage.write_bytes(_link_file(monitor.history, monitor.name), url.rpartition("/")[0].encode())


def report_url(monitor: Monitor, end: datetime | None) -> str | None:
    """The address of a window's report, or of the newest, if `keep_report_url` was told of one."""
    if not (monitor.history and storage.exists(file := _link_file(monitor.history, monitor.name))):
        return None
    end = end or max((entry.end for entry in entries(folder(monitor))), default=None)
    return f"{storage.read_bytes(file).decode()}/{stamp(end)}" if end else None


def _link_file(home: str, name: str) -> str:
    return storage.join(home, "_links", name)  # no monitor's name starts with an underscore
