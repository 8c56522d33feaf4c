"""Finding the columns that a config names and its data lacks, from the files' footers."""

import logging
import re
from collections.abc import Collection, Iterator

from driftmon import storage
from driftmon.config import Inspection, Key, Monitor, Problem, load_monitor, match_columns, nearest
from driftmon.errors import ConfigError, DriftmonError
from driftmon.windows import Window

log = logging.getLogger("driftmon")


def column_problems(found: Inspection, *, remote: bool) -> list[Problem]:
    """List where a config does not fit its data. Unreachable data is no problem, as configs are often checked in CI."""
    if not (monitor := found.monitor):
        return []
    problems: list[Problem] = []

    def columns(key: Key, path: str | None, spans: list[Window] | None = None) -> set[str]:
        if not path or not found.is_good(key[0]) or (storage.is_uri(path) and not remote):
            return set()
        from driftmon.sources import open_source

        clock = monitor.model_dump(include={"time_column", "time_format", "timezone"}) if key[0] != "model" else {}
        try:
            source = open_source(path, spans=spans, **clock if found.is_good("time_format") else {})
        except ConfigError as error:
            problems.append(
                found.problem(("time_column",) if repr(monitor.time_column) in str(error) else key, str(error))
            )
            return set()
        except DriftmonError as error:
            log.info("%s: the columns of `%s` were not checked. %s", found.file, key[0], error)
            return set()
        timed = [monitor.time_column] if source.timed and monitor.time_column else []
        return {*source.fields, *timed, *re.findall("/([^/=]+)=", path)} if source.fields else set()

    live = columns(("live", "path"), monitor.live.path)
    wanted = [(key, name, "live", live) for key, name in _live_names(monitor)]
    if (target := monitor.model.target if monitor.model else None) and target.path and target.join_on:
        at: Key = ("model", "target")
        labels = columns((*at, "path"), target.path)
        # Where the rows are within reach, so should their labels be.
        if live and not storage.is_uri(target.path) and not labels and found.is_good("model"):
            problems.append(found.problem((*at, "path"), f"No labels can be read from {target.path}. Check the path."))
        wanted += [((*at, "column"), target.column, "labels'", labels)]
        sides = [("labels'", labels), ("live", live)]
        wanted += [((*at, "join_on"), target.join_on, side, names) for side, names in sides]
    known = set(live)
    for index, entry in enumerate(monitor.references):
        span = [Window(entry.start, entry.end)] if entry.start and entry.end and entry.start < entry.end else None
        own = set() if entry.stored else columns(("reference", index, "path"), entry.path, span)
        wanted += [(("reference", index, "where", name), name, "reference", own) for name in entry.where]
        wanted += [(key, name, "reference", own) for key, name in _reference_names(monitor)]
        known = known | own if known and own else set()
    excluded = ((index, name) for index, name in enumerate(monitor.exclude) if not set(name) & set("*?["))
    wanted += [(("exclude", index), name, "monitor's", known) for index, name in excluded]
    problems += [
        found.problem(key, f"The {side} data has no column {name!r}.{_hint(name, names)}")
        for key, name, side, names in wanted
        if names and not match_columns(name, names)
    ]
    return problems or ([] if found.problems else list(_dry_run_problems(found, remote=remote)))


def _dry_run_problems(found: Inspection, *, remote: bool) -> Iterator[Problem]:
    """Yield what else a check would refuse: a column's type, too short a window or an unfit stored reference."""
    from driftmon.planning.plan import dry_run

    monitor = load_monitor(found.file)
    for index, entry in enumerate(monitor.references):
        if remote or not any(path and storage.is_uri(path) for path in (entry.path, entry.stored, monitor.live.path)):
            try:
                dry_run(monitor, entry)
            except ConfigError as error:
                yield found.problem(("window",) if "Use a `window`" in str(error) else ("reference", index), str(error))
            except DriftmonError:
                continue  # out of reach, which was said above


def _hint(name: str, names: Collection[str]) -> str:
    some = ", ".join(map(repr, sorted(names)[:12])) + ", ..." * (len(names) > 12)
    return nearest(name, sorted(names)) or f" Remove it, or use one of {some}."


def _live_names(monitor: Monitor) -> Iterator[tuple[Key, str]]:
    if monitor.time_column:
        yield ("time_column",), monitor.time_column
    yield from ((("live", "where", name), name) for name in monitor.live.where)
    for index, entry in enumerate(monitor.references):
        yield from ((("reference", index, "live_where", name), name) for name in entry.live_where)


def _reference_names(monitor: Monitor) -> Iterator[tuple[Key, str]]:
    yield from ((("features", name), name) for name in monitor.features or {})
    for group, settings in (monitor.joint or {}).items():
        yield from ((("joint", group, "features", index), name) for index, name in enumerate(settings.features))
    yield from ((("segment_by", index), name) for index, name in enumerate(monitor.segment_by))
    yield from (((key,), name) for key in ("unit", "weight_column") if (name := getattr(monitor, key)))
    if model := monitor.model:
        yield ("model", "prediction"), model.prediction
        yield from ((("model", "probability"), name) for name in model.outputs[1:])
        if not model.target.path:
            yield ("model", "target"), model.target.column
