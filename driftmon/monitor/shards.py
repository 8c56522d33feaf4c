"""A window too large for one worker: tasks summarise their own files, and one merges and judges.

They share nothing but a folder. Every piece carries the fingerprint of the config and the files that it came from, so
a verdict is never given on pieces of different deliveries.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from driftmon import storage
from driftmon.config import Monitor
from driftmon.errors import DataError
from driftmon.monitor.reading import Census, empty_profile
from driftmon.monitor.references import fingerprint
from driftmon.monitor.run import Run, Setup
from driftmon.monitor.workers import Progress
from driftmon.result import Result
from driftmon.summaries.parquet import profile_bytes, read_profile
from driftmon.summaries.profile import Profile, merge_profiles
from driftmon.windows import Window

_REMEDY = "Run the whole check again, from its first task."


def plan_shards(monitor: Monitor, window: Window, count: int, folder: str, progress: Progress | None = None) -> int:
    """Count each shard's rows, so that together they draw the sample that one process would. Returns how many."""
    run = Run.of(monitor, window, progress)
    setup = run.setup([window])
    shards, segments = [], list(setup.layout().segments) if isinstance(setup, Setup) else []
    if isinstance(setup, Setup):
        for part in range(count):
            chunks = run.live.chunks([window], setup.reader.chunk_rows, (part, count))
            masses, rows = setup.reader.count(chunks, setup.cut)
            shards.append({"part": part, "mass": float(masses[0]), "rows": rows})
    # One shard at least, even of nothing, or Airflow would skip the task that reports the empty window.
    shards = [shard for shard in shards if shard["rows"]] or [{"part": 0, "mass": 0.0, "rows": 0}]
    plan = {"inputs": _inputs(run, window), "parts": count, "shards": shards, "segments": segments}
    storage.write_bytes(storage.join(folder, "plan.json"), json.dumps(plan).encode())
    return len(shards)


def summarise_shard(
    monitor: Monitor, window: Window, index: int, folder: str, progress: Progress | None = None
) -> None:
    run = Run.of(monitor, window, progress)
    plan = _plan(run, window, folder)
    shards = plan["shards"]
    if not shards[index]["rows"] or isinstance(setup := run.setup([window]), str):
        return
    masses = np.array([[shard["mass"]] for shard in shards])
    census = Census(masses[:index].sum(axis=0), masses.sum(axis=0), sum(shard["rows"] for shard in shards))
    chunks = run.live.chunks([window], setup.reader.chunk_rows, (shards[index]["part"], plan["parts"]))
    layout = replace(setup.cut, segments=tuple(plan["segments"]))
    profile = setup.reader.profile(chunks, layout, setup.readable, census=census)
    storage.write_bytes(_shard_path(folder, index), profile_bytes(profile, setup.readable, plan))


def score_shards(monitor: Monitor, window: Window, folder: str, progress: Progress | None = None) -> Result:
    run = Run.of(monitor, window, progress)
    plan = _plan(run, window, folder)

    def profiles() -> Iterator[Profile]:
        for index in range(len(plan["shards"])):
            if not storage.exists(path := _shard_path(folder, index)):
                raise DataError(f"Shard {index} is missing from {folder}, so there is no verdict. Run its task again.")
            profile, its_plan = read_profile(storage.read_bytes(path), path)
            if its_plan != plan:
                raise DataError(f"{path} is left from an earlier plan. Run its task again.")
            yield profile

    def gather(setup: Setup) -> Profile:
        if not plan["shards"][0]["rows"]:
            return empty_profile(setup.layout())
        return reduce(partial(merge_profiles, names=setup.readable), profiles())

    return run.results([window], gather)[0]


def _plan(run: Run, window: Window, folder: str) -> dict[str, Any]:
    plan = json.loads(storage.read_bytes(storage.join(folder, "plan.json")))
    if plan["inputs"] != _inputs(run, window):
        raise DataError(f"The window's files or the config changed after its shards were planned. {_REMEDY}")
    return dict(plan)


def _inputs(run: Run, window: Window) -> str:
    return fingerprint(json.dumps([run.fingerprints(window), window.start.isoformat(), window.end.isoformat()]))


def _shard_path(folder: str, index: int) -> str:
    return storage.join(folder, f"shard-{index:05}.parquet")
