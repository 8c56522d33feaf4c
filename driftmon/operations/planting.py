"""One past window held in memory, so that its rows can be changed and judged again and again. Nothing is stored."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from driftmon import pipeline
from driftmon.alerting.results import judge
from driftmon.alerting.state import State
from driftmon.columns import Column, Labels, Numbers
from driftmon.config import Monitor
from driftmon.errors import ConfigError
from driftmon.measuring.measurement import Measurement
from driftmon.operations.faults import Array
from driftmon.planning.plan import RunPlan, plan_windows
from driftmon.result import ColumnKind, Result
from driftmon.sources import open_source
from driftmon.windows import Window

_TIME = "\0time"  # no column's name


@dataclass(frozen=True)
class HeldRows:
    columns: Mapping[str, Array]  # as `operations.faults` takes them; vectors have two dimensions
    times: Array  # in epoch microseconds

    @classmethod
    def read(cls, plan: RunPlan) -> Self:
        live = plan.live
        kinds: dict[str, ColumnKind] = {**dict.fromkeys(live.roles.columns, "categorical"), **live.kinds}
        kinds |= {live.roles.weight_column: "numeric"} if live.roles.weight_column else {}
        batches = [chunk.open(kinds) for chunk in live.chunks]
        # A column is held several times over while it is changed.
        needed = sum(own.rows for own in batches) * (
            16 * len(kinds) + 2 * sum(live.source.vector_bytes(live.spans).values())
        )
        if needed > plan.settings.memory_budget_mb * 2**20:
            raise ConfigError(
                f"Planting faults holds a whole window in memory, which takes about {needed / 2**20:,.0f} MB. Raise "
                "`memory_budget_mb` to that, or narrow the rows with `where`."
            )
        columns = {
            name: np.concatenate([_array(own.read(name, kind)) for own in batches]) for name, kind in kinds.items()
        }
        return cls(columns, np.concatenate([own.times for own in batches if own.times is not None]))

    def take(self, rows: Array) -> Self:
        return type(self)({name: values[rows] for name, values in self.columns.items()}, self.times[rows])

    def with_columns(self, changed: Mapping[str, Array]) -> Self:
        return replace(self, columns={**self.columns, **changed})


def _array(column: Column) -> Array:
    if isinstance(column, Labels):
        return np.asarray(np.array([*column.names, None], object)[column.codes])
    return np.where(np.isfinite(column.values), column.values, np.nan) if isinstance(column, Numbers) else column.values


def _arrow(values: Array) -> Any:
    if values.ndim > 1:
        return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])
    return pa.array(values, pa.large_string() if values.dtype == object else None)


def plan_of(monitor: Monitor, window: Window) -> RunPlan | None:
    """Return a window's plan, or None if it has no rows to change or a deploy divides it."""
    plan, *others = plan_windows(monitor, [window])
    if others or not (isinstance(plan, RunPlan) and plan.live.chunks):
        return None
    # The model is left out: its stored outputs would not answer to a change in its inputs.
    kinds = {name: kind for name, kind in plan.live.kinds.items() if name in plan.selection.specs}
    return replace(plan, model=None, live=replace(plan.live, kinds=kinds, derived=None))


class Trials:
    """Judges other rows in a window's place, after the windows that came before it. The reference is fitted once."""

    def __init__(self, plan: RunPlan, state: State) -> None:
        self.plan = replace(plan, references=[replace(own, keep=True) for own in plan.references])
        self._waiting: list[RunPlan] = []
        self._measured: Iterator[Measurement] = pipeline.measure(
            iter(self._waiting.pop, None), plots=False, known=state.memory.context
        )
        self.rows = HeldRows.read(plan)
        first = self._measure(self.rows)  # only this one has the reference's own windows, if they are needed
        self._state = replace(state, memory=state.memory.entering(first.parts[0]))
        self.untouched = judge(self._state, first)[0]

    def result(self, rows: HeldRows) -> Result:
        return judge(self._state, self._measure(rows))[0]

    def _measure(self, rows: HeldRows) -> Measurement:
        columns = {name: _arrow(values) for name, values in rows.columns.items()}
        table = pa.table({**columns, _TIME: pa.array(rows.times, pa.timestamp("us", "UTC"))})
        live = replace(self.plan.live, source=open_source(table, time_column=_TIME))
        self._waiting.append(replace(self.plan, live=live))
        return next(self._measured)
