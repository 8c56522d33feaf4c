"""A window too large for one worker: tasks summarise their own files, and one merges and judges.

They share nothing but a folder. Every piece carries the fingerprint of the config and the files that it came from, so
a verdict is never given on pieces of different deliveries.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from driftmon import pipeline, storage
from driftmon.config import Monitor
from driftmon.errors import DataError
from driftmon.measuring.measurement import Measurement
from driftmon.planning.inputs import fingerprint
from driftmon.planning.plan import Context, LiveWindow, RunPlan, plan_windows
from driftmon.sources import Snapshot, Tables
from driftmon.summaries.merging import merge_tables
from driftmon.summaries.parquet import decode_table, encode_table
from driftmon.summaries.profile import Summarised
from driftmon.summaries.reading import Census, count_rows, open_table
from driftmon.windows import Window
from driftmon.workers import Progress, Workers

_REMEDY = "Run the whole check again, from its first task."


def plan_shards(monitor: Monitor, window: Window, count: int, folder: str, progress: Progress | None = None) -> int:
    """Count each shard's rows, so that together they draw the sample that one process would. Returns how many."""
    tables = Tables()
    plans, shards = list(plan_windows(monitor, [window], tables)), []
    for index, plan in enumerate(plans):  # one, unless a deploy divides the window
        if isinstance(plan, RunPlan):
            workers = Workers(plan.threads, progress)
            reference = monitor.segment_by and pipeline.open_reference(plan.references[0], None, workers)
            segments = list(reference.profile.layout.segments) if reference else []
            for part in range(count):
                masses, rows = count_rows(replace(plan.live, shard=(part, count)), workers)
                shards += (
                    [{"plan": index, "part": part, "mass": float(masses[0]), "rows": rows, "segments": segments}]
                    if rows
                    else []
                )
    manifest = {"inputs": _inputs(plans), "parts": count, "shards": shards, "snapshots": tables.snapshots}
    storage.write_bytes(storage.join(folder, "plan.json"), json.dumps(manifest).encode())
    return max(1, len(shards))  # even of nothing, or Airflow would skip the task that reports the empty window


def summarise_shard(
    monitor: Monitor, window: Window, index: int, folder: str, progress: Progress | None = None
) -> None:
    """Read one shard's rows, and write their summaries to the shared folder."""
    plans, manifest = _planned(monitor, window, folder)
    if not manifest["shards"]:
        return
    shard = manifest["shards"][index]
    plan, fellows = plans[shard["plan"]], [own for own in manifest["shards"] if own["plan"] == shard["plan"]]
    assert isinstance(plan, RunPlan)
    masses = np.array([[own["mass"]] for own in fellows])
    census = Census(masses[: fellows.index(shard)].sum(axis=0), masses.sum(axis=0), sum(own["rows"] for own in fellows))
    rows = replace(plan.live, shard=(shard["part"], manifest["parts"]))
    side = open_table(rows, tuple(shard["segments"]), Workers(plan.threads, progress), census)
    summaries = Summarised(side.profile, {name: side.read(name) for name in rows.kinds}, side.row_sketches())
    storage.write_bytes(_shard_path(folder, index), encode_table(summaries, manifest))


def measure_shards(monitor: Monitor, window: Window, folder: str, known: Context | None = None) -> Measurement:
    """Merge the summaries of all the shards, and measure the window. `known` is the context of the window before."""
    plans, manifest = _planned(monitor, window, folder)

    def summaries(index: int) -> Summarised:
        if not storage.exists(path := _shard_path(folder, index)):
            raise DataError(f"Shard {index} is missing from {folder}, so there is no verdict. Run its task again.")
        shard, its_manifest = decode_table(storage.read_bytes(path), path)
        if its_manifest != manifest:
            raise DataError(f"{path} is left from an earlier plan. Run its task again.")
        return shard

    def merged(plan: RunPlan) -> Summarised | None:
        own = [index for index, shard in enumerate(manifest["shards"]) if plans[shard["plan"]] is plan]
        return merge_tables(map(summaries, own)) if own else None

    return next(pipeline.measure(plans, known=known, read_live=merged))


def _planned(monitor: Monitor, window: Window, folder: str) -> tuple[list[RunPlan | LiveWindow], dict[str, Any]]:
    """Plan the window again, on the snapshots that its shards were planned on. Also return their manifest."""
    manifest = json.loads(storage.read_bytes(storage.join(folder, "plan.json")))
    tables = Tables({path: Snapshot(*snapshot) for path, snapshot in manifest["snapshots"].items()})
    plans = list(plan_windows(monitor, [window], tables))
    if manifest["inputs"] != _inputs(plans):
        raise DataError(f"The window's files or the config changed after its shards were planned. {_REMEDY}")
    return plans, manifest


def _inputs(plans: Sequence[RunPlan | LiveWindow]) -> str:
    blanks = [(plan.windows[0] if isinstance(plan, RunPlan) else plan).blank for plan in plans]
    return fingerprint(json.dumps([[blank.fingerprints, str(blank.start), str(blank.end)] for blank in blanks]))


def _shard_path(folder: str, index: int) -> str:
    return storage.join(folder, f"shard-{index:05}.parquet")
