"""What a monitor would miss: the smallest change of each feature that alarms, and which of the usual faults page.

Both are found by changing a real window's rows and judging them, so they hold for whatever the checks are.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Literal

import numpy as np
from numpy.random import Generator

from driftmon.alerting.state import State
from driftmon.config import Monitor
from driftmon.errors import DataError
from driftmon.explain.locations import SHARED_KINDS
from driftmon.operations.faults import CLOSE, COLUMN_FAULTS, COPY, ROW_FAULTS, Array, known, replaced, some
from driftmon.operations.planting import HeldRows, Trials, plan_of
from driftmon.outputs.sensitivity import Planted, Sensitivity, SmallestChange
from driftmon.result import STATUS_CODES, Result
from driftmon.stats.nulls import SEED
from driftmon.stats.ranks import ranks
from driftmon.windows import Window, micros, shift
from driftmon.workers import Progress

CANDIDATES = 14  # the last windows of a backtest, of which the calmest is used
MOST_COLUMNS = 20  # that each fault is planted in
HALVINGS = 8  # of a range of 2^20 or less, which leaves it within 6%
SHIFTS, SHARES = (-10.0, 10.0), (-13.0, 0.0)  # as powers of 2: in standard deviations, and as shares of the rows

Changer = Callable[[Array, float, Generator], Array]  # changes a column by an amount


def sensitivity(
    monitor: Monitor, results: Sequence[Result], states: Sequence[State], progress: Progress | None = None
) -> Sensitivity:
    """Plant changes in one of a backtest's last windows. `states` has what was known before each of those."""
    last = zip(reversed(results), reversed(states), strict=False)
    usable = [(result, state) for result, state in last if not (result.reason or result.event)]
    for result, state in sorted(usable, key=lambda own: sum(check.alarming for check in own[0].checks)):
        if result.start and result.end and (plan := plan_of(monitor, window := Window(result.start, result.end))):
            trials = Trials(plan, state)
            break
    else:
        raise DataError("None of the backtest's last windows has sound rows to plant faults in. Choose another --end.")
    specs = plan.selection.specs
    columns = {
        name: values
        for name, values in trials.rows.columns.items()
        if name in plan.live.kinds and specs[name].scored and values.ndim == 1 and known(values).any()
    }
    faults = list(_faults(monitor, window, trials.rows, columns))
    # Columns are changed in the same trials, each judged by its own checks. Those that divide the rows would disturb
    # the checks of the others.
    dividing = {name: values for name, values in columns.items() if name in monitor.segment_by}
    groups = [own for own in ({name: columns[name] for name in columns if name not in dividing}, dividing) if own]
    done = count(1)

    def judged(rows: HeldRows) -> Result:
        if progress:
            progress(next(done), len(faults) + 3 * len(groups) * (HALVINGS + 1))
        return trials.result(rows)

    def search(change: Changer, sizes: Callable[[Array], tuple[float, float]]) -> dict[str, float | None]:
        found = (_smallest(trials, judged, group, change, sizes) for group in groups)
        return {name: amount for own in found for name, amount in own.items()}

    up, down = (search(partial(_moved, sign), _sizes) for sign in (1, -1))
    empty = search(_emptied, lambda _: SHARES)
    alarming = {check.feature for check in trials.untouched.checks if check.alarming and check.kind not in SHARED_KINDS}
    smallest = [
        SmallestChange(
            name, own.dtype == object, up[name], down[name], empty[name], specs[name].units, name in alarming
        )
        for name, own in columns.items()
    ]
    planted = [Planted(fault, name, _sent(trials.untouched, judged(rows()), name)) for fault, name, rows in faults]
    return Sensitivity(window.start, window.end, len(trials.rows.times), smallest, planted)


def _smallest(
    trials: Trials,
    judged: Callable[[HeldRows], Result],
    columns: Mapping[str, Array],
    change: Changer,
    sizes: Callable[[Array], tuple[float, float]],
) -> dict[str, float | None]:
    """Find by bisection, for all the columns at once, the least amount that worsens one of a column's own checks."""
    before = {check.key: max(0, STATUS_CODES[check.status]) for check in trials.untouched.checks}

    def alarming(powers: Mapping[str, float]) -> set[str | None]:
        # Each column draws the same rows in every trial, so a larger change holds the smaller ones.
        draws = (np.random.default_rng([SEED, index]) for index in count())
        changed = {name: change(own, 2 ** powers[name], next(draws)) for name, own in columns.items()}
        checks = (own for own in judged(trials.rows.with_columns(changed)).checks if own.kind not in SHARED_KINDS)
        return {own.feature for own in checks if STATUS_CODES[own.status] > before.get(own.key, 0)}

    bounds = {name: sizes(values) for name, values in columns.items()}
    seen = set[str | None]()
    for _ in range(HALVINGS):
        middle = {name: sum(ends) / 2 for name, ends in bounds.items()}
        seen |= (now := alarming(middle))
        bounds = {
            name: (low, middle[name]) if name in now else (middle[name], high) for name, (low, high) in bounds.items()
        }
    # All the columns at their utmost would leave nothing to judge, so that is tried only of those that never alarmed.
    seen |= alarming({name: low if name in seen else high for name, (low, high) in bounds.items()})
    return {name: 2**high if name in seen else None for name, (_, high) in bounds.items()}


def _sizes(values: Array) -> tuple[float, float]:
    if values.dtype == object:
        return SHARES
    finite = values[known(values)].astype(np.float64)
    size = float(np.abs(finite).max()) or 1.0
    scale = min(float(np.log2(size) + np.log2((finite / size).std() or 1.0)), 1000)
    return scale + SHIFTS[0], scale + SHIFTS[1]


def _moved(sign: int, values: Array, amount: float, random: Generator) -> Array:
    """Shift numbers up or down. Move a share of the rows to their second commonest label, or to a new one."""
    present = known(values)
    if values.dtype != object:
        whole = not (values[present] % 1).any()  # they stay whole, and their mean moves by the amount
        return values.astype(np.float64) + sign * (np.floor(amount + random.random(len(values))) if whole else amount)
    labels, counts = np.unique(values[present], return_counts=True)
    label = labels[np.argsort(-counts, kind="stable")[1]] if sign > 0 and len(labels) > 1 else "UNKNOWN label"
    movable, moved = np.flatnonzero(present & (values != label)), values.copy()
    moved[movable[some(len(movable), amount * len(values) / len(movable), random)]] = label
    return moved


def _emptied(values: Array, share: float, random: Generator) -> Array:
    return replaced(values, share, None, random)


def _faults(
    monitor: Monitor, window: Window, rows: HeldRows, columns: Mapping[str, Array]
) -> Iterator[tuple[str, str | None, Callable[[], HeldRows]]]:
    """Yield each fault that changes something, with its column and a function that makes the faulty rows."""
    numbers = {name: values for name, values in columns.items() if values.dtype != object}
    # A flag's two labels are no text that could be misspelt.
    text = [name for name, own in columns.items() if name not in numbers and {*own} - {"true", "false", None}]
    kinds = {"all": list(columns), "numbers": list(numbers), "text": text, "related": _related(numbers)}

    def planted(fault: str, name: str) -> HeldRows:
        with np.errstate(over="ignore"):
            return rows.with_columns({name: COLUMN_FAULTS[fault].plant(columns[name], np.random.default_rng(SEED))})

    def changes(fault: str, name: str) -> bool:
        before, after = columns[name], planted(fault, name).columns[name]
        return bool(((before != after) & (known(before) | known(after))).any())

    for fault, (kind, _) in COLUMN_FAULTS.items():
        names = [name for name in kinds[kind] if changes(fault, name)]
        for at in np.unique(np.linspace(0, len(names) - 1, min(len(names), MOST_COLUMNS)).round()):
            yield fault, names[int(at)], partial(planted, fault, names[int(at)])
    for fault, choose in ROW_FAULTS.items():
        yield fault, None, partial(rows.take, choose(len(rows.times), np.random.default_rng(SEED)))
    assert monitor.window
    earlier = Window(shift(window.start, monitor.window, -1, monitor.timezone), window.start)
    covered = monitor.references[0].since is None or monitor.references[0].since <= earlier.start
    if (
        covered
        and (plan := plan_of(monitor, earlier))
        and (copy := HeldRows.read(plan)).columns.keys() == rows.columns.keys()
    ):
        later = copy.times + (micros(window.start) - micros(earlier.start))
        if len(later):
            yield COPY, None, partial(replace, copy, times=later)


def _related(numbers: Mapping[str, Array]) -> list[str]:
    """Name the columns that have a closely related one, without which a shuffle leaves no trace."""
    if len(numbers) < 2:
        return []
    ranked = np.nan_to_num([ranks(values[:: 1 + len(values) // 5000]) for values in numbers.values()])
    ranked /= np.maximum(np.linalg.norm(ranked, axis=1, keepdims=True), 1e-12)
    closeness = np.abs(ranked @ ranked.T) - np.eye(len(ranked))
    return [name for name, own in zip(numbers, closeness, strict=True) if own.max() >= CLOSE]


def _sent(untouched: Result, result: Result, column: str | None) -> Literal["page", "ticket", "nothing"]:
    """Say what a fault would send that names its column, and that the window did not send as it was."""

    def sent(own: Result) -> set[tuple[str, str, tuple[str, ...]]]:
        new = (incident for incident in own.incidents if incident.alerting and incident.state == "new")
        return {(one.severity, one.kind, one.features[:3]) for one in new if not column or column in one.features[:3]}

    severities = {severity for severity, *_ in sent(result) - sent(untouched)}
    return "page" if "page" in severities else "ticket" if severities else "nothing"
