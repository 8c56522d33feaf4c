"""Dividing a wide group into blocks of related columns, each of which is whitened alone.

Whitening d dimensions together takes time with d³, and far more than d rows to be trusted.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from driftmon.columns import Floats

BLOCK_DIMENSIONS = 256  # at most, unless a single vector has more
ROWS = 2000
CHANCE = 5.0  # standard errors of a correlation. Blocks that luck had chosen would fit the reference too well.


def related_blocks(points: Floats, widths: Sequence[int]) -> list[list[int]]:
    """Return the indices of the parts in each block. Part i has the next `widths[i]` dimensions of the points."""
    if len(widths) == 1 or sum(widths) <= BLOCK_DIMENSIONS:
        return [list(range(len(widths)))]
    order, links = _spanning_order(_links(points[:ROWS], widths))
    ends, cuts = np.cumsum([0, *np.take(widths, order)]), [0]
    while ends[-1] - ends[cuts[-1]] > BLOCK_DIMENSIONS and cuts[-1] < len(order) - 1:
        last = max(cuts[-1] + 1, int(ends.searchsorted(ends[cuts[-1]] + BLOCK_DIMENSIONS, "right")) - 1)
        cuts.append(min(range(last, (cuts[-1] + last) // 2, -1), key=links.__getitem__))
    return [sorted(order[start:end]) for start, end in pairwise([*cuts, len(order)])]


def _links(points: Floats, widths: Sequence[int]) -> Floats:
    """Return the largest absolute correlation between each two parts' dimensions, or 0 where chance explains it."""
    known = np.where(np.isnan(points), np.float32(0), points)
    units = known / (np.sqrt(np.einsum("ij,ij->j", known, known)) + np.float32(1e-6))
    starts = np.cumsum([0, *widths[:-1]])
    largest = np.maximum.reduceat(np.maximum.reduceat(np.abs(units.T @ units), starts), starts, axis=1)
    return np.asarray(largest * (largest > CHANCE / np.sqrt(len(points))))


def _spanning_order(links: Floats) -> tuple[list[int], list[float]]:
    """Order the parts as Prim's algorithm adds them to a maximum spanning tree, which keeps related ones together.

    Also return the strength of the link by which each was added.
    """
    reach, order, strengths = np.zeros(len(links)), [], []
    for _ in links:
        order.append(best := int(reach.argmax()))
        strengths.append(float(reach[best]))
        reach[best] = -1
        np.maximum(reach, links[best], out=reach, where=reach >= 0)
    return order, strengths
