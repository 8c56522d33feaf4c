"""Rows that a known model has scored, for the tests of performance."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from tests.monitors import day, settings

BINARY = {"task": "binary", "prediction": "predicted", "probability": "p", "target": "label"}
MULTICLASS = BINARY | {"task": "multiclass", "probability": {name: f"p_{name}" for name in "abc"}}
REGRESSION = {"task": "regression", "prediction": "predicted", "target": "label"}


def scored(seed, rows=2000, task="binary", *, flipped=0.0, spread=1.0, broken=None):
    """The model is the true one, until a share of the labels is `flipped`, or `broken` changes the x that it sees.

    A smaller `spread` of x puts the rows nearer the boundary, where any model is less accurate.
    """
    random = np.random.default_rng(seed)
    x, y, noise = random.normal(size=(3, rows)) * [[spread], [1], [1]]
    seen = broken(x) if broken else x
    frame = pd.DataFrame({"x": seen, "y": y, "noise": noise, "shop": random.choice(["east", "west"], rows)})
    frame["id"] = seed * 1_000_000 + np.arange(rows)
    seen, flips = np.nan_to_num(seen), random.random(rows) < flipped
    if task == "regression":
        label = 3 * x + y + random.normal(size=rows) * np.exp(y / 2) + 5 * flips
        return frame.assign(predicted=3 * seen + y, label=label)
    if task == "binary":
        p, label = expit(3 * seen + y), (random.random(rows) < expit(3 * x + y)) ^ flips
        return frame.assign(p=p, predicted=(p > 0.5).astype(int), label=label.astype(int))
    p, true = (softmax(np.column_stack([3 * own, y, -3 * own]), axis=1) for own in (seen, x))
    names, drawn = np.array([*"abc"]), (random.random((rows, 1)) > true.cumsum(axis=1)).sum(axis=1)
    frame[["p_a", "p_b", "p_c"]] = p
    return frame.assign(predicted=names[p.argmax(axis=1)], label=names[(drawn + flips) % 3])


def find(result, metric="accuracy", kind="performance", segment=None):
    return next(check for check in result.checks if check.key == (kind, metric, segment))


def estimated(result, metric="accuracy", segment=None):
    return find(result, metric, "estimated_performance", segment)


def write(folder, number, frame):
    (folder / f"date={day(number):%F}").mkdir(parents=True, exist_ok=True)
    frame.to_parquet(folder / f"date={day(number):%F}/part.parquet")


def config(folder, **changes):
    """A monitor whose reference is days 0 to 2, which are written here."""
    for number in range(3):
        write(folder / "data", number, scored(number))
    usual = {"features": ["x", "y", "noise"], "joint": False, "history": str(folder / "history")}
    return settings(folder / "data", **usual | {"model": BINARY | {"metrics": ["accuracy"]}} | changes)
