"""A small daily table whose last days can be changed, and its results."""

import numpy as np
import pandas as pd

from driftmon.config import as_monitor
from driftmon.pipeline import backtest
from driftmon.windows import parse_moment, windows_between

FIRST = pd.Timestamp("2024-04-01")  # a Monday


def date(day):
    return f"{FIRST + pd.Timedelta(days=day):%Y-%m-%d}"


def orders(day, rows=1200):
    random = np.random.default_rng([7, day])
    items = 1 + random.poisson(6, rows)
    return pd.DataFrame(
        {
            "time": FIRST + pd.Timedelta(days=day) + pd.to_timedelta(np.sort(random.integers(86_400, size=rows)), "s"),
            "items": items,
            "price": np.round(items * random.lognormal(2, 0.15, rows), 2),
            "margin": random.normal(0, 3, rows),
            "shop": random.choice(list("abcdef"), rows, p=[0.3, 0.25, 0.2, 0.1, 0.08, 0.07]),
        }
    )


def every(rows, step):
    """One row in each `step`."""
    return np.arange(len(rows)) % step == 0


def replay(folder, change, days=15, reference=14, first=None, **settings):
    """The results of the days after the reference. `change(day, rows)` gives each day's rows."""
    pd.concat([change(day, orders(day)) for day in range(days)]).to_parquet(
        path := str(folder / "t.parquet"), index=False
    )
    span = {"path": path, "start": date(0), "end": date(reference)} if isinstance(reference, int) else reference
    monitor = as_monitor(
        {"version": 1, "name": "m", "time_column": "time", "reference": span, "live": path, "joint": False, **settings}
    )
    start, end = (parse_moment(date(day), monitor.timezone) for day in (reference if first is None else first, days))
    return list(backtest(monitor, windows_between(start, end, monitor.window, monitor.timezone)))


def last_day(folder, fault, usual=lambda day, rows: rows, **settings):
    """The result of a day with a fault, after two weeks without."""
    return replay(folder, lambda day, rows: fault(usual(day, rows)) if day == 14 else usual(day, rows), **settings)[0]


def broken(result):
    """The status of each check of broken data that alarms."""
    kinds = ("missing", "values", "volume", "duplicates", "relation")
    return {(own.kind, own.feature): own.status for own in result.checks if own.kind in kinds and own.alarming}


def check_of(result, kind, feature=None, segment=None):
    return next(check for check in result.checks if check.key == (kind, feature, segment))
