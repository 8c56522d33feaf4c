"""The part of a history from which results are derived: each window's measurement, and what was accepted.

A result depends on the windows before it. So whenever a window is stored, in whatever order, it and all later ones are
judged again from their measurements, and no data is read. Checkpoints of the state between windows keep that short.
Each lists the files that it came from, so one that a crash or a concurrent run has left stale is never used.
"""

import gzip
import logging
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json

from driftmon import storage
from driftmon.alerting.memory import Memory
from driftmon.alerting.results import judge
from driftmon.alerting.state import Amendments, State
from driftmon.alerting.verdicts import judge_parts
from driftmon.calibration.evidence import Verdict
from driftmon.config import Monitor
from driftmon.errors import DataError
from driftmon.measuring.measurement import Measurement, Part
from driftmon.outputs import history
from driftmon.result import Incident, Result

log = logging.getLogger("driftmon")


FORMAT = 1
CHECKPOINT_EVERY = 32  # windows; the newest two have one as well
_FILE = re.compile(
    r"/(?P<window>[\dTZ-]+)\.(?P<what>measured|state|(?:accepted|late)-[\w-]+)\.(?P<version>\d+)\.json\.gz(\?.*)?$"
)


@dataclass(frozen=True)
class Acceptance:
    incident: str
    holds: bool  # False once it is undone
    why: str | None
    at: datetime


@dataclass(frozen=True)
class _Checkpoint:
    files: Sequence[str]
    state: State


@dataclass(frozen=True)
class Entry:
    """One stored window. `versions` has the newest version of each of its files, by what the file holds."""

    window: str  # as the name of its result spells it
    versions: Mapping[str, int]

    @property
    def order(self) -> list[str]:
        return window_order(self.window)

    def name(self, what: str) -> str:
        return f"{self.window}.{what}.{self.versions.get(what, 0)}.json.gz"

    @property
    def inputs(self) -> list[str]:
        return [self.name(what) for what in sorted(self.versions) if what != "state"]


class Ledger:
    def __init__(self, monitor: Monitor) -> None:
        assert monitor.history
        # Apart from the results, whose folder other programs read. No monitor's name starts with an underscore.
        self.monitor, self.folder = monitor, storage.join(monitor.history, "_ledger", monitor.name)
        self._read: dict[str, Any] = {}
        self._last_judged: tuple[Memory, Sequence[Part], tuple[list[Verdict], Memory]] | None = None

    def entries(self) -> list[Entry]:
        """List the measured windows, oldest first."""
        versions: dict[str, dict[str, int]] = {}
        for uri in storage.list_files(self.folder):
            if found := _FILE.search(uri):
                own = versions.setdefault(found["window"], {})
                own[found["what"]] = max(own.get(found["what"], 0), int(found["version"]))
        return sorted(
            (Entry(*item) for item in versions.items() if "measured" in item[1]), key=lambda entry: entry.order
        )

    def state_before(self, window: str) -> State:
        """Return what the monitor knew when the window began."""
        return self._state_of([entry for entry in self.entries() if entry.order < window_order(window)])

    def measurement(self, window: str) -> Measurement | None:
        names = (entry.name("measured") for entry in self.entries() if entry.window == window)
        return next((self._load(name, Measurement) for name in names), None)

    def state_after(self, window: str) -> State:
        return self._state_of([entry for entry in self.entries() if entry.order <= window_order(window)])

    def store(self, window: str, what: str, content: Any) -> None:
        """Add a new version of one of a window's files. Its name is new too, which makes later checkpoints stale."""
        entry = next((entry for entry in self.entries() if entry.window == window), Entry(window, {}))
        newer = replace(entry, versions={**entry.versions, what: entry.versions.get(what, 0) + 1})
        self._write(newer.name(what), content)
        if what == "measured" and what in entry.versions:
            storage.delete(storage.join(self.folder, entry.name(what)))

    def settle(self, window: str, *, checked: bool = False) -> dict[str, Result]:
        """Judge this window and all later ones again, store each result that changed, and return them by window.

        A result's file tells when it was checked, so that of a window that was just `checked` is written in any case.
        """
        results: dict[str, Result] = {}
        entries, first = self.entries(), window_order(window)
        while True:
            results |= self._replay(entries, first, rewrite=window if checked else None)
            # Another run may have stored a window meanwhile, and this one may have overwritten what that wrote.
            seen, entries = {name for entry in entries for name in entry.inputs}, self.entries()
            if not (changed := [entry for entry in entries if not seen.issuperset(entry.inputs)]):
                return results
            first = changed[0].order

    def amendments(self, entry: Entry) -> Amendments:
        def read[Stored](prefix: str, kind: type[Stored]) -> Iterator[Stored]:
            names = (entry.name(what) for what in sorted(entry.versions) if what.startswith(prefix))
            return filter(None, (self._load(name, kind) for name in names))

        return Amendments(
            [own.incident for own in read("accepted", Acceptance) if own.holds], [*read("late", Incident)]
        )

    def judge(self, state: State, window: Measurement, amendments: Amendments | None = None) -> tuple[Result, State]:
        """Judge a window. One that is judged twice in a row, as before and after it is stored, runs its tests once."""
        last = self._last_judged
        if not (last and last[0] is state.memory and last[1] is window.parts):
            last = self._last_judged = state.memory, window.parts, judge_parts(state.memory, window)
        return judge(state, window, amendments, last[2])

    def _state_of(self, entries: Sequence[Entry]) -> State:
        start, state = self._checkpoint(entries)
        for entry in entries[start:]:
            state = self._judge(entry, state)[1]
        return state

    def _replay(self, entries: Sequence[Entry], first: list[str], rewrite: str | None) -> dict[str, Result]:
        start, state = self._checkpoint([entry for entry in entries if entry.order < first])
        results = {}
        for index, entry in enumerate(entries[start:], start=start):
            result, state = self._judge(entry, state)
            if result:
                results[entry.window] = result
                history.write(
                    history.document(self.monitor, entry.window), result, only_if_changed=entry.window != rewrite
                )
            if _has_checkpoint(index, len(entries)):
                files = [name for folded in entries[: index + 1] for name in folded.inputs]
                self._write(entry.name("state"), _Checkpoint(files, state))
        for index, entry in enumerate(entries):
            if "state" in entry.versions and not _has_checkpoint(index, len(entries)):
                storage.delete(storage.join(self.folder, entry.name("state")))
        return results

    def _checkpoint(self, entries: Sequence[Entry]) -> tuple[int, State]:
        """Return how many of these windows the newest sound checkpoint covers, and its state."""
        for index in reversed(range(len(entries))):
            found = (
                self._load(entries[index].name("state"), _Checkpoint) if "state" in entries[index].versions else None
            )
            # Files that are gone do no harm: old windows may be deleted without losing an incident that is still open.
            if found and {*found.files}.issuperset(name for entry in entries[: index + 1] for name in entry.inputs):
                return index + 1, found.state
        return 0, State()

    def _judge(self, entry: Entry, state: State) -> tuple[Result | None, State]:
        measurement = self._load(entry.name("measured"), Measurement)
        return self.judge(state, measurement, self.amendments(entry)) if measurement else (None, state)

    def _write(self, name: str, content: Any) -> None:
        body = _adapter(type(content)).dump_json(content, exclude_defaults=True)
        document = b'{"format": %d, "content": %s}' % (FORMAT, body)
        storage.write_bytes(storage.join(self.folder, name), gzip.compress(document, compresslevel=1, mtime=0))
        self._remember(name, content)

    def _load[Stored](self, name: str, kind: type[Stored]) -> Stored | None:
        """Return a file's content, or None if it is damaged or has just been replaced. Other windows still count."""
        if name not in self._read:
            uri = storage.join(self.folder, name)
            try:
                data = storage.read_bytes(uri)
            except DataError:
                if storage.exists(uri):
                    raise
                return None
            try:
                document = from_json(gzip.decompress(data))
                if document["format"] > FORMAT:
                    raise DataError(
                        f"{uri} has format {document['format']}, which a newer release wrote. Upgrade driftmon."
                    )
                self._remember(name, _adapter(kind).validate_python(document["content"]))
            except DataError:
                raise
            except OSError, EOFError, ValueError, LookupError, TypeError, zlib.error:
                log.warning("%s is damaged, and is left out. Checking its window again writes it anew.", uri)
                return None
        content: Stored = self._read[name]
        return content

    def _remember(self, name: str, content: Any) -> None:
        """Keep the last few files, which one check uses twice, and not all those of a long replay."""
        self._read = dict([*self._read.items(), (name, content)][-4:])


def window_order(window: str) -> list[str]:
    """Sort key for the names of windows: by end, and then by start."""
    return window.split("--")[::-1]


def _has_checkpoint(index: int, windows: int) -> bool:
    return index >= windows - 2 or index % CHECKPOINT_EVERY == CHECKPOINT_EVERY - 1


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
