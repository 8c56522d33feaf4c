"""How much is read at once, on how many threads, and how many rows are sampled."""

import numpy as np

from driftmon.config import Settings
from driftmon.planning.selection import Selection
from driftmon.summaries.cells import Layout
from driftmon.workers import usable_cpus

ROW_BYTES = 100  # a column being read, sorted and scored on each of two threads
VECTOR_BYTES = 8192
THREAD_ROW_BYTES = 40
SAMPLE_CELLS = 500_000
SMALLEST_SAMPLE, PLAIN_SAMPLE, DIVIDED_SAMPLE = 4000, 6000, 30_000


def chunk_rows(settings: Settings, selection: Selection) -> int:
    """Return how many rows can be read at once within the memory budget."""
    vectors = sum(spec.kind == "vector" for spec in selection.specs.values())
    return max(1000, settings.memory_budget_mb * 2**20 // (ROW_BYTES + VECTOR_BYTES * min(vectors, 2)))


def thread_count(settings: Settings, selection: Selection, rows: int) -> int:
    """Return how many columns of a table of so many rows may be read side by side."""
    at_once = max(1, min(rows, chunk_rows(settings, selection)))
    affordable = settings.memory_budget_mb * 2**20 // (THREAD_ROW_BYTES * at_once)
    return settings.threads or min(usable_cpus(), max(1, affordable))


def sample_rows(settings: Settings, selection: Selection, layout: Layout) -> int:
    """Return how many whole rows to sample: from a reference in all, or from each live window."""
    groups, specs = selection.groups.values(), selection.specs
    if not groups:
        return DIVIDED_SAMPLE if settings.unit else 0
    widths = [SAMPLE_CELLS if specs[name].kind == "vector" else 1 for name in selection.grouped]
    most = DIVIDED_SAMPLE if settings.segment_by or (layout.pooled and layout.bounds) else PLAIN_SAMPLE
    usual = int(np.clip(SAMPLE_CELLS // sum(widths), SMALLEST_SAMPLE, most))
    # A solver draws its own, smaller sample from these rows, which also rank its drivers.
    asked = [(group.sample or usual, group.method == "witness") for group in groups]
    return max(rows if is_witness else max(rows, usual) for rows, is_witness in asked)
