"""The threads that read and score columns: one pool, sized to what the process may really use."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from threadpoolctl import ThreadpoolController

Progress = Callable[[int, int], None]

THREADED_ROWS, THREADED_CELL_ROWS = 100_000, 1000
CGROUP = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Workers:
    threads: int
    progress: Progress | None = None

    def for_rows(self, rows: int, cells: int) -> Workers:
        """Use one thread on few rows or small cells. Such work is mostly Python's, and threads would only wait."""
        return self if rows >= max(THREADED_ROWS, THREADED_CELL_ROWS * cells) else replace(self, threads=1)

    def step(self, index: int, steps: int) -> Workers:
        """Return these workers with their progress reported as step `index` of several equal steps."""
        report = self.progress
        return (
            replace(self, progress=lambda done, total: report(index * total + done, steps * total)) if report else self
        )

    def map[Item, Made](self, work: Callable[[Item], Made], items: Sequence[Item]) -> list[Made]:
        if self.threads == 1:
            return self._gather(map(work, items), len(items))
        pool = ThreadPoolExecutor(self.threads)
        try:
            # The context carries the credentials for object stores.
            futures = [pool.submit(copy_context().run, work, item) for item in items]
            return self._gather((future.result() for future in futures), len(items))
        finally:
            pool.shutdown(cancel_futures=True)

    def _gather[Made](self, results: Iterator[Made], total: int) -> list[Made]:
        made = []
        for result in results:
            made.append(result)
            if self.progress:
                self.progress(len(made), total)
        return made


def usable_cpus(cgroup: Path = CGROUP) -> int:
    """Return how many CPUs this process may run on, within its container's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, then v1
        with suppress(OSError, ValueError):  # no such file, or "max": no quota
            quota, period = (int(word) for name in files for word in (cgroup / name).read_text().split())
            return min(cpus, math.ceil(quota / period)) if quota > 0 else cpus
    return cpus


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread. Otherwise each worker would start its own, and sums would depend on how many."""
    with _blas().limit(limits=1, user_api="blas"):
        yield


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()
