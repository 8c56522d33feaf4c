import numpy as np
import pandas as pd

import driftmon
from driftmon.config import as_monitor


def find(result, kind, feature=None, segment=None):
    (check,) = (c for c in result.checks if (c.kind, c.feature, c.segment) == (kind, feature, segment))
    return check


def alarms(result):
    return {(check.kind, check.feature, check.segment) for check in result.checks if check.alarming}


def compare_column(reference, live, **settings):
    return driftmon.compare(pd.DataFrame({"x": reference}), pd.DataFrame({"x": live}), **settings)


def shop(random, rows):
    """Related numbers, a column with gaps, and labels."""
    price, items = random.lognormal(3, 0.5, rows), 1 + random.poisson(2, rows)
    return pd.DataFrame(
        {
            "price": price,
            "items": items,
            "total": price * items,
            "age": np.where(random.random(rows) < 0.1, np.nan, random.normal(40, 12, rows)),
            "channel": random.choice(["web", "app", "shop"], rows, p=[0.5, 0.3, 0.2]),
        }
    )


def days(levels, rows=500, seed=0, start="2024-01-01"):
    """A day for each level, on which `x` is normal round it. `rows` is a count, or one for each day."""
    counts = np.broadcast_to(rows, len(levels))
    dates = pd.date_range(start, periods=len(levels)).repeat(counts)
    return pd.DataFrame({"date": dates, "x": np.random.default_rng(seed).normal(np.repeat(levels, counts))})


def monitor_of(folder, table, reference, **settings):
    """A daily monitor whose two sides are one file."""
    table.to_parquet(path := str(folder / "rows.parquet"), index=False)
    entries = [entry if "stored" in entry else {"path": path, **entry} for entry in np.atleast_1d(reference)]
    live = {"path": path, **settings.pop("live", {})}
    return as_monitor(
        {"version": 1, "name": "m", "time_column": "date", "reference": entries, "live": live, **settings}
    )
