"""A shop's orders, a file for each day, and a monitor of them. The first three weeks are its reference."""

import json

import numpy as np
import pandas as pd

from driftmon.config import load_monitor
from driftmon.pipeline import backtest
from driftmon.windows import parse_moment, windows_between

FIRST, REFERENCE_DAYS = pd.Timestamp("2024-04-01"), 21


def date(day):
    return f"{FIRST + pd.Timedelta(days=day):%F}"


def orders(day, rows=800):
    random = np.random.default_rng(1000 + day)
    return pd.DataFrame(
        {
            "at": FIRST + pd.to_timedelta(day * 86_400 + np.sort(random.integers(86_400, size=rows)), unit="s"),
            "price": random.lognormal(3, 0.4, rows),
            "weight": random.normal(20, 2, rows),
            "wait": random.normal(30, 5, rows),
            "channel": random.choice(["web", "app", "shop"], rows, p=[0.5, 0.3, 0.2]),
        }
    )


def write(folder, days, change=lambda day, table: table):
    for day in range(days) if isinstance(days, int) else days:
        (partition := folder / f"data/day={date(day)}").mkdir(parents=True, exist_ok=True)
        change(day, orders(day)).to_parquet(partition / "0.parquet", index=False)


def during(days, fault):
    return lambda day, table: fault(table) if day in days else table


def config(folder, file="shop.yml", **settings):
    reference = {"path": "data", "start": date(0), "end": date(REFERENCE_DAYS)}
    usual = {"version": 1, "name": "shop", "time_column": "at", "reference": reference, "live": "data"}
    (folder / file).write_text(json.dumps(usual | settings))
    return folder / file


def replay(file, end, start=REFERENCE_DAYS):
    """Return the backtest's results by day."""
    monitor = load_monitor(file)
    windows = windows_between(parse_moment(date(start), "UTC"), parse_moment(date(end), "UTC"), monitor.window, "UTC")
    return dict(zip(range(start, end), backtest(monitor, windows), strict=True))


def told(result):
    """Return a result's incidents as (kind, severity, state, first feature)."""
    return [(own.kind, own.severity, own.state, *own.features[:1]) for own in result.incidents]
