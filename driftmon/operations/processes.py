"""Measuring a backtest's windows in several processes.

A moving reference is fitted again for every window. Much of that is Python's own work, which threads can't share.
"""

import logging
import math
import multiprocessing
import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import batched
from threading import Thread

from driftmon.config import Monitor
from driftmon.errors import DriftmonError
from driftmon.measuring.measurement import Measurement
from driftmon.pipeline import measure
from driftmon.planning.plan import Context, LiveWindow, RunPlan, plan_windows
from driftmon.sources import Snapshot, Tables
from driftmon.summaries.reading import TablePlan
from driftmon.windows import Window
from driftmon.workers import usable_cpus

FITS_A_PROCESS = 8  # fewer take less time than a process needs to start
MOST_WINDOWS = 16  # of one task, which opens the tables anew and holds its measurements until it ends
PROCESS_BYTES = 150 << 20  # before it reads anything


def measure_in_processes(monitor: Monitor, windows: Sequence[Window]) -> Iterator[Measurement]:
    """Yield each window's measurement, in order, using other processes where that is quicker.

    Those import the main module again, so only the command may call this.
    """
    tables = Tables()
    plans = list(plan_windows(monitor, windows, tables))  # all warnings and most errors come from here
    if (processes := process_count(monitor, plans)) < 2:
        yield from measure(plans, plots=False)
        return
    tasks = processes * math.ceil(len(windows) / processes / MOST_WINDOWS)
    spans = list(batched(windows, math.ceil(len(windows) / tasks), strict=False))
    contexts = {own.blank.end: plan.context for plan in plans if isinstance(plan, RunPlan) for own in plan.windows}
    known = [None, *(contexts.get(span[-1].end) for span in spans[:-1])]
    work = partial(_measure, monitor, tables.snapshots, (monitor.threads or usable_cpus()) // processes)
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start)
    try:
        for measured in pool.map(work, spans, known, buffersize=processes + 1):
            yield from measured
    except BrokenProcessPool:
        raise DriftmonError("A process of the backtest died, perhaps for lack of memory. Set `threads: 1`.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def process_count(monitor: Monitor, plans: Sequence[RunPlan | LiveWindow]) -> int:
    """Return how many processes are worth starting, and fit the memory budget together."""
    moving = [plan for plan in plans if isinstance(plan, RunPlan) and any(own.period.moves for own in plan.references)]
    if len(moving) < 2 * FITS_A_PROCESS:
        return 1
    affordable = monitor.memory_budget_mb * 2**20 // max(map(_bytes, moving))
    return min(moving[0].threads, len(moving) // FITS_A_PROCESS, affordable)


def _bytes(plan: RunPlan) -> int:
    """Return the memory of a process that reads this plan, and of two tasks' samples: its own, and one that waits."""
    total, budget = PROCESS_BYTES, plan.settings.memory_budget_mb * 2**20  # a whole chunk takes the whole budget
    for side in (plan.live, *(own.rows for own in plan.references)):
        if isinstance(side, TablePlan):
            rows, vectors = side.source.estimate(side.spans), side.source.vector_bytes(side.spans)
            sample = min(rows, side.sample_rows) * sum(vectors.get(name, 8) for name in side.kinds)
            total += rows * budget // side.chunk_rows + 2 * MOST_WINDOWS * sample
    return total


def _measure(
    monitor: Monitor, pins: Mapping[str, Snapshot], threads: int, windows: Sequence[Window], known: Context | None
) -> list[Measurement]:
    """`known` is the context of the window before these, which spares describing the reference's windows."""
    plans = plan_windows(monitor, windows, Tables(pins))
    shared = (replace(plan, threads=threads) if isinstance(plan, RunPlan) else plan for plan in plans)
    return list(measure(shared, plots=False, known=known))


def _start() -> None:
    """Leave warnings to the parent, end quietly on Ctrl-C, and end with the parent even if that is killed."""

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    logging.disable()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    Thread(target=end_with_parent, daemon=True).start()
