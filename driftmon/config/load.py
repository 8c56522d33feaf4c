"""Loading a monitor from its file, and settings from Python keywords."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from driftmon import storage
from driftmon.config.document import Problem, read_document, refusal
from driftmon.config.model import DEFAULT_WINDOW, Monitor
from driftmon.config.problems import problem_at, validate
from driftmon.config.rules import Key
from driftmon.config.settings import Settings
from driftmon.errors import ConfigError

FilePath = str | os.PathLike[str]

_NEVER_MERGED = (
    "thresholds",
    "missing_thresholds",
    "costs",
)  # half of one file's and half of another's would mean nothing


@dataclass(frozen=True)
class Inspection:
    """A monitor's file, with every problem in it. If there are some, `monitor` has only the good keys, or is None."""

    file: str
    document: Mapping[str, Any]
    monitor: Monitor | None
    problems: list[Problem]

    def problem(self, key: Key, message: str) -> Problem:
        return problem_at(self.document, key, message, self.file)

    def is_good(self, key: str | int) -> bool:
        """Tell whether a top-level key, and its `path` if it has one, are free of problems."""
        return not any(re.fullmatch(rf"{key}(\[\d+\])?(\.path)?", problem.key) for problem in self.problems)

    @property
    def claims(self) -> dict[tuple[str, ...], str]:
        """The settings whose values no other monitor may have too: its name and the files that it exports to."""
        if not self.monitor:
            return {}
        export = self.monitor.export
        name = self.monitor.name if self.is_good("name") else None
        claims = {("name",): name, ("export", "textfile"): export.textfile, ("export", "report"): export.report}
        return {key: value for key, value in claims.items() if value}


def inspect_monitor(path: FilePath) -> Inspection:
    """Read a monitor's file and its defaults, and collect all their problems instead of stopping at the first."""
    file = os.fspath(path)
    document, problems = read_document(file)
    if isinstance(document.get("defaults"), str):
        try:
            shared, repeated = read_document(storage.absolute(document["defaults"], str(Path(file).parent)))
        except ConfigError as error:
            raise refusal([problem_at(document, ("defaults",), str(error))]) from None
        own = "A defaults file cannot hold this key. Remove it."
        misplaced = [problem_at(shared, (key,), own) for key in ("name", "defaults") if key in shared]
        document, problems = _with_defaults(document, shared), problems + repeated + misplaced
    monitor, found = validate(Monitor, document, file)
    return Inspection(file, document, monitor, problems + found)


def _with_defaults(own: Mapping[str, Any], shared: Mapping[str, Any]) -> dict[str, Any]:
    """Merge shared defaults into a monitor's own settings, key by key. The monitor's values win."""
    merged = {key: value for key, value in shared.items() if key not in own} | dict(own)
    for key, value in own.items():
        if isinstance(shared.get(key), Mapping) and key not in _NEVER_MERGED:
            if isinstance(value, Mapping):
                merged[key] = _with_defaults(value, shared[key])
            elif key == "reference" and isinstance(value, list):
                merged[key] = [
                    _with_defaults(item, shared[key]) if isinstance(item, Mapping) else item for item in value
                ]
    return merged


def _complete(monitor: Monitor | None, problems: list[Problem]) -> Monitor:
    """Raise the problems if there are any. Otherwise sort the references by date and fill in the default window."""
    if problems or monitor is None:
        raise refusal(problems)
    dated = sorted(monitor.references, key=lambda item: item.since.timestamp() if item.since else float("-inf"))
    window = None if monitor.time_column is None else monitor.window or DEFAULT_WINDOW
    return monitor.model_copy(update={"references": dated, "window": window})


def load_monitor(path: FilePath) -> Monitor:
    inspection = inspect_monitor(path)
    return _complete(inspection.monitor, inspection.problems)


def as_monitor(config: FilePath | Mapping[str, Any] | Monitor) -> Monitor:
    """Return a monitor from its file or its settings. In a mapping, relative paths start at the working folder."""
    if isinstance(config, Monitor):
        return config
    if isinstance(config, str | os.PathLike):
        return load_monitor(config)
    if not isinstance(config, Mapping):
        raise ConfigError(f"A monitor is a YAML file's path or a mapping of settings, not {type(config).__name__}.")
    return _complete(*validate(Monitor, config))


def parse_settings(given: Mapping[str, Any]) -> Settings:
    settings, problems = validate(Settings, given)
    if problems or settings is None:
        only = "Only a monitor takes this key. Use `driftmon.check`, or remove it."
        monitors_only = Monitor.spellings().keys() - Settings.spellings().keys()
        raise refusal([replace(item, message=only) if item.key in monitors_only else item for item in problems])
    return settings


def monitor_files(paths: Iterable[FilePath]) -> list[Path]:
    """Return these files and the YAML files in these folders, leaving out files of shared defaults."""
    files: list[Path] = []
    for path in map(Path, paths):
        inside = (item for item in path.glob("*") if item.suffix in (".yml", ".yaml") and item.name[0] != ".")
        files += sorted(inside) if path.is_dir() else [path]
    shared = {_defaults_of(file) for file in files}
    own = (file for file in dict.fromkeys(files) if storage.absolute(str(file)) not in shared)
    return [file for file in own if file.stem.lstrip("_") != "defaults"]


def _defaults_of(file: Path) -> str | None:
    try:
        named = read_document(str(file))[0].get("defaults")
    except ConfigError:
        return None  # loading the file reports it
    shared = storage.absolute(named, str(file.parent)) if isinstance(named, str) else None
    return None if shared == storage.absolute(str(file)) else shared
