"""How a column of vectors changed, seen along the direction in which its centre moved."""

import numpy as np

from driftmon.columns import Floats, Numbers
from driftmon.explain import words
from driftmon.explain.classes import classes_of, relation_plot
from driftmon.explain.explanation import FEW, Explanation

MOST_ROWS = 4000
OUTER = 0.01  # the share of the reference that counts as its fringe


def explain_vectors(reference: Floats, live: Floats, *, plot: bool) -> Explanation:
    old, new = (_complete(side) for side in (reference, live))
    if min(len(old), len(new)) < 4 * FEW or old.shape[1] != new.shape[1]:
        return Explanation("too few vectors to describe")
    scale = float(max(np.abs(old).max(), np.abs(new).max())) or 1.0
    old, new = old / scale, new / scale
    lengths = [float(np.median(np.linalg.norm(side, axis=1))) for side in (old, new)]
    # In many dimensions any two samples differ along their own difference, so learn it on half and look at the rest.
    centre, direction = old[::2].mean(axis=0), new[::2].mean(axis=0) - old[::2].mean(axis=0)
    old, new = old[1::2] - centre, new[1::2] - centre
    along = _standardised(old @ direction, new @ direction)
    radii = _standardised(np.linalg.norm(old, axis=1), np.linalg.norm(new, axis=1))
    if max(lengths) > 1.1 * min(lengths):
        sentence = f"the vectors' typical length {words.change(lengths[0] * scale, lengths[1] * scale)}"
    else:
        sentence = _movement(along, radii)
    if not plot:
        return Explanation(sentence)
    x = classes_of("position along the change (sd)", *map(Numbers, along))
    y = classes_of("distance from the centre (sd)", *map(Numbers, radii))
    return Explanation(sentence, plot=relation_plot(x, y))


def _complete(vectors: Floats) -> Floats:
    spaced = vectors[:: len(vectors) // MOST_ROWS + 1]
    return np.asarray(spaced[np.isfinite(spaced).all(axis=1)], np.float64)


def _standardised(old: Floats, new: Floats) -> tuple[Floats, Floats]:
    deviation = old.std() or new.std() or 1.0
    return (old - old.mean()) / deviation, (new - old.mean()) / deviation


def _movement(along: tuple[Floats, Floats], radii: tuple[Floats, Floats]) -> str:
    outside = max(float(np.mean(new > np.quantile(old, 1 - OUTER))) for old, new in (along, radii))
    if outside >= 4 * OUTER and outside * len(along[1]) >= FEW:
        return f"{words.percent(outside)} of the vectors lie in a region that held {words.percent(OUTER)} before"
    shift, widening = float(along[1].mean()), float(radii[1].mean())
    if abs(widening) > shift:
        way = "further from" if widening > 0 else "closer to"
        return f"the vectors lie {words.number(abs(widening), 2)} standard deviations {way} their centre"
    return f"the vectors' centre moved by {words.number(shift, 2)} standard deviations"
