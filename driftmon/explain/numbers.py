"""How a numeric feature changed, read from the gap between its two quantile functions."""

import math

import numpy as np

from driftmon.columns import Floats
from driftmon.explain import words
from driftmon.explain.densities import numbers_plot
from driftmon.explain.explanation import FEW, Explanation
from driftmon.explain.quantiles import POINTS, Grid, ascending_mean
from driftmon.summaries.values import Values

# Each tail's name, its width in grid points, and the share of the distance from which the sentence is about it.
TAILS = (("1%", 10, 0.5), ("tenth", 100, 0.35), ("quarter", 250, 0.55))
QUARTERS = ("bottom", "second", "third", "top")
ONE_WAY = 0.7  # values moved one way if upward less downward movement is at least this share of the distance
TENTH, MEDIAN = POINTS // 10, slice(POINTS // 2 - 1, POINTS // 2 + 1)


def explain_numbers(reference: Values, live: Values, *, units: str | None, plot: bool) -> Explanation:
    grid = Grid.of(reference, live)
    if grid.rows < FEW:
        return Explanation("too few values to describe without showing single rows")
    picture = numbers_plot(reference, live, grid, units) if plot else None
    work = np.abs(grid.live - grid.reference)
    if not work.any():
        same = reference.sorted[0] == live.sorted[0] and reference.sorted[-1] == live.sorted[-1]
        return Explanation("no visible change" if same else "only the most extreme values differ", plot=picture)
    work /= work.sum()
    split = _split(grid)
    sentence = (
        _constant(reference, live, units)
        or _repeated_value(reference, live, grid)
        or _rescaled(grid, units)
        or _tail(grid, work, units)
        or _bulk(grid, work, split, units)
    )
    return Explanation(sentence, {"split": split}, picture)


def _split(grid: Grid) -> dict[str, float]:
    """Split W2² into shares: the squared differences of the means and of the deviations, and the rest (shape)."""
    gap = grid.live - grid.reference
    size = np.abs(gap).max()
    gap /= size
    total = float(gap @ gap) / POINTS
    location = (float(gap.sum()) / POINTS) ** 2 / total
    spread = min(float((_deviation(grid.live) - _deviation(grid.reference)) / size) ** 2 / total, 1 - location)
    parts = {"location": location, "spread": spread, "shape": 1 - location - spread}
    return {name: round(max(0.0, share), 3) for name, share in parts.items()}


def _deviation(points: Floats) -> float:
    centred = points - ascending_mean(points)
    return math.sqrt(float(centred @ centred) / len(points))


def _constant(reference: Values, live: Values, units: str | None) -> str | None:
    if any(side.sorted[0] != side.sorted[-1] for side in (reference, live)):
        return None
    old, new = (words.exact(side.sorted[0]) for side in (reference, live))
    return words.with_units(f"every value changed from {old} to {new}", units)


def _repeated_value(reference: Values, live: Values, grid: Grid) -> str | None:
    """Describe a change in how many rows share one value, such as a flag or a default, if that is what happened."""
    run = max(POINTS // 50, int(FEW * POINTS / grid.rows)) - 1
    runs: list[Floats] = [side[run:].compress(side[run:] == side[:-run]) for side in (grid.reference, grid.live)]
    tied: Floats = np.sort(np.concatenate(runs))
    if not len(tied):
        return None
    firsts = np.append(True, tied[1:] != tied[:-1])
    values: Floats = tied.compress(firsts) * grid.scale
    before, after = (side.cdf(values) - side.cdf(values, "left") for side in (reference, live))
    moved = np.abs(after - before)
    if len(values) == 2 and min(before.sum(), after.sum()) > 1 - 1e-9:
        top = int(values[1] != 0)  # of a flag, the value that is set
    else:
        top = int(moved.argmax())
        less, more = sorted((before[top], after[top]))
        if less >= 0.5 and 1 - less >= 1.5 * (1 - more):
            others = words.share_change(1 - before[top], 1 - after[top])
            return f"the share of rows other than {words.exact(values[top])} {others}"
        if moved[top] < max(0.05, 2 * np.delete(moved, top).max(initial=0)) or more < 5 * less:
            return None
    return f"the share of rows equal to {words.exact(values[top])} {words.share_change(before[top], after[top])}"


def _rescaled(grid: Grid, units: str | None) -> str | None:
    """Describe the change as a factor, if one fits all the quantiles, as it does after a change of units."""
    before, after = grid.reference[TENTH:-TENTH], grid.live[TENTH:-TENTH]
    sizes = float(np.abs(before).sum()), float(np.abs(after).sum())
    if min(sizes) < 1e-100 or max(sizes) < 1.25 * min(sizes):
        return None
    factor = sizes[1] / sizes[0]
    misfit = np.abs(after / factor - before).mean()
    # A small factor must fit closely, or a plain shift would pass for one.
    if misfit > min(0.25, 0.3 * abs(np.log(factor))) * np.abs(before - before.mean()).mean():
        return None
    size = f"{words.number(factor, 2)} times" if factor > 0.3 else f"1/{words.number(1 / factor, 2)} of"
    old, new = grid.means(MEDIAN)
    if abs(old) / grid.scale > 0.25 * sizes[0] / len(before):
        return f"values are about {size} what they were: the median {words.change(old, new, units)}"
    return f"values are about {size} what they were: {_middle_range(grid, units)}"


def _tail(grid: Grid, work: Floats, units: str | None) -> str | None:
    for name, points, needed in TAILS:
        ends = {"top": slice(-points, None), "bottom": slice(points)}
        (less, _), (most, end) = sorted((work[part].sum(), end) for end, part in ends.items())
        old, new = grid.means(ends[end])
        if grid.holds_enough(points) and most >= needed and most > 2 * less and old != new:
            return f"the mean of the {end} {name} {words.change(old, new, units)}"
    return None


def _bulk(grid: Grid, work: Floats, split: dict[str, float], units: str | None) -> str:
    old, new = grid.means(MEDIAN)
    widths = [float(side[-TENTH] - side[TENTH]) for side in (grid.reference, grid.live)]
    wider = "widened" if widths[1] > widths[0] else "narrowed"
    lean = np.sum(work * np.sign(grid.live - grid.reference))
    if abs(lean) >= ONE_WAY and old != new and work[MEDIAN].mean() * POINTS >= 0.4:
        also = f", and the spread {wider}" if max(widths) > 1.5 * min(widths) else ""
        return f"the median {words.change(old, new, units)}{also}"
    if split["spread"] >= split["shape"] and widths[0] != widths[1]:
        return f"the spread {wider}: {_middle_range(grid, units)}"
    quarter = int(np.abs((grid.live - grid.reference).reshape(4, -1).sum(axis=1)).argmax())
    old, new = grid.means(slice(quarter * POINTS // 4, (quarter + 1) * POINTS // 4))
    lead = f"values are {'higher' if lean > 0 else 'lower'}" if abs(lean) >= ONE_WAY else "the shape changed"
    part = f"the mean of the {QUARTERS[quarter]} quarter"
    return f"{lead}: {part} {words.change(old, new, units)}" if old != new else lead


def _middle_range(grid: Grid, units: str | None) -> str:
    (old_low, new_low), (old_high, new_high) = (grid.means(slice(at - 1, at + 1)) for at in (TENTH, POINTS - TENTH))
    old, new = (" to ".join(words.numbers(*ends)) for ends in ((old_low, old_high), (new_low, new_high)))
    return f"the middle 80% spans {words.with_units(new, units)}, against {old} before"
