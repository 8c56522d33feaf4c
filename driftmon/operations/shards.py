"""A window too large for one worker: tasks summarise their own files, and one merges and judges.

They share nothing but a folder. Every piece carries the fingerprint of the config and the files that it came from, so
a verdict is never given on pieces of different deliveries.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from driftmon import pipeline, storage
from driftmon.config import Monitor
from driftmon.errors import DataError
from driftmon.planning.inputs import fingerprint
from driftmon.planning.plan import RunPlan, plan_windows
from driftmon.result import Result
from driftmon.summaries.merging import merge_tables
from driftmon.summaries.parquet import decode_table, encode_table
from driftmon.summaries.profile import Summarised
from driftmon.summaries.reading import Census, count_rows, open_table
from driftmon.windows import Window
from driftmon.workers import Progress, Workers

_REMEDY = "Run the whole check again, from its first task."


def plan_shards(monitor: Monitor, window: Window, count: int, folder: str, progress: Progress | None = None) -> int:
    """Count each shard's rows, so that together they draw the sample that one process would. Returns how many."""
    (plan,) = plan_windows(monitor, [window])
    shards, segments = [], []
    if isinstance(plan, RunPlan):
        workers = Workers(plan.threads, progress)
        if monitor.segment_by:
            segments = list(pipeline.open_reference(plan.references[0], None, workers).profile.layout.segments)
        for part in range(count):
            masses, rows = count_rows(replace(plan.live, shard=(part, count)), workers)
            shards.append({"part": part, "mass": float(masses[0]), "rows": rows})
    # One shard at least, even of nothing, or Airflow would skip the task that reports the empty window.
    shards = [shard for shard in shards if shard["rows"]] or [{"part": 0, "mass": 0.0, "rows": 0}]
    manifest = {"inputs": _inputs(plan), "parts": count, "shards": shards, "segments": segments}
    storage.write_bytes(storage.join(folder, "plan.json"), json.dumps(manifest).encode())
    return len(shards)


def summarise_shard(
    monitor: Monitor, window: Window, index: int, folder: str, progress: Progress | None = None
) -> None:
    """Read one shard's rows, and write their summaries to the shared folder."""
    (plan,) = plan_windows(monitor, [window])
    manifest = _manifest(plan, folder)
    shards = manifest["shards"]
    if not shards[index]["rows"] or not isinstance(plan, RunPlan):
        return
    masses = np.array([[shard["mass"]] for shard in shards])
    census = Census(masses[:index].sum(axis=0), masses.sum(axis=0), sum(shard["rows"] for shard in shards))
    rows = replace(plan.live, shard=(shards[index]["part"], manifest["parts"]))
    side = open_table(rows, tuple(manifest["segments"]), Workers(plan.threads, progress), census)
    summaries = Summarised(side.profile, {name: side.read(name) for name in rows.kinds})
    storage.write_bytes(_shard_path(folder, index), encode_table(summaries, manifest))


def score_shards(monitor: Monitor, window: Window, folder: str, progress: Progress | None = None) -> Result:
    """Merge the summaries of all the shards, and check the window."""
    (plan,) = plan_windows(monitor, [window])
    manifest = _manifest(plan, folder)

    def summaries() -> Iterator[Summarised]:
        for index in range(len(manifest["shards"])):
            if not storage.exists(path := _shard_path(folder, index)):
                raise DataError(f"Shard {index} is missing from {folder}, so there is no verdict. Run its task again.")
            shard, its_manifest = decode_table(storage.read_bytes(path), path)
            if its_manifest != manifest:
                raise DataError(f"{path} is left from an earlier plan. Run its task again.")
            yield shard

    live = merge_tables(summaries()) if manifest["shards"][0]["rows"] else None
    return next(pipeline.run([plan], progress, live=live))


def _manifest(plan: RunPlan | Result, folder: str) -> dict[str, Any]:
    manifest = json.loads(storage.read_bytes(storage.join(folder, "plan.json")))
    if manifest["inputs"] != _inputs(plan):
        raise DataError(f"The window's files or the config changed after its shards were planned. {_REMEDY}")
    return dict(manifest)


def _inputs(plan: RunPlan | Result) -> str:
    blank = plan.windows[0].blank if isinstance(plan, RunPlan) else plan
    return fingerprint(json.dumps([blank.fingerprints, str(blank.start), str(blank.end)]))


def _shard_path(folder: str, index: int) -> str:
    return storage.join(folder, f"shard-{index:05}.parquet")
