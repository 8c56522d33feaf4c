"""How much is read at once, on how many threads, and how many rows are sampled."""

from collections.abc import Sequence

import numpy as np

from driftmon.config import Settings
from driftmon.planning.selection import Selection
from driftmon.sources import Source
from driftmon.summaries.cells import Layout
from driftmon.windows import Window
from driftmon.workers import usable_cpus

ROW_BYTES = 100  # a column being read, sorted and scored on each of two threads
THREAD_ROW_BYTES = 40
SAMPLE_CELLS = 500_000
SMALLEST_SAMPLE, PLAIN_SAMPLE, DIVIDED_SAMPLE = 4000, 6000, 30_000
MODEL_SAMPLE = 20_000  # of a reference, for the estimate of performance to learn from


def chunk_rows(settings: Settings, selection: Selection, source: Source, spans: Sequence[Window] | None) -> int:
    """Return how many rows can be read at once within the memory budget."""
    vectors = [name for name, spec in selection.specs.items() if spec.kind == "vector"]
    sizes = source.vector_bytes(spans) if vectors else {}
    # Each of two threads may hold a vector column twice: as Arrow decodes it, and as an array.
    widest = sorted(sizes.get(name, 0) for name in vectors)[-2:]
    # A model's outputs are held as they are read and as they are checked, beside its labels.
    outputs = source.vector_bytes(spans) if settings.model else {}
    model = sum(2 * outputs.get(name, 8) for name in settings.model.outputs) if settings.model else 0
    return max(100, settings.memory_budget_mb * 2**20 // (ROW_BYTES + 2 * sum(widest) + model))


def thread_count(settings: Settings, rows: int) -> int:
    """Return how many columns of a table of so many rows may be read side by side."""
    at_once = max(1, min(rows, settings.memory_budget_mb * 2**20 // ROW_BYTES))
    affordable = settings.memory_budget_mb * 2**20 // (THREAD_ROW_BYTES * at_once)
    return settings.threads or min(usable_cpus(), max(1, affordable))


def sample_rows(settings: Settings, selection: Selection, layout: Layout) -> int:
    """Return how many whole rows to sample: from a reference in all, or from each live window."""
    groups, specs = selection.groups.values(), selection.specs
    if not groups:
        return DIVIDED_SAMPLE if settings.unit else SMALLEST_SAMPLE
    widths = [SAMPLE_CELLS if specs[name].kind == "vector" else 1 for name in selection.grouped]
    most = DIVIDED_SAMPLE if settings.segment_by or (layout.pooled and layout.bounds) else PLAIN_SAMPLE
    usual = int(np.clip(SAMPLE_CELLS // sum(widths), SMALLEST_SAMPLE, most))
    # A solver draws its own, smaller sample from these rows, which also rank its drivers.
    asked = [(group.sample or usual, group.method == "witness") for group in groups]
    return max(rows if is_witness else max(rows, usual) for rows, is_witness in asked)
