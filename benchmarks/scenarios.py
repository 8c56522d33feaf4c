"""Segments, customers with many rows, daily rhythms and embeddings: how often each alarms, changed or not."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.datasets import load_digits

import driftmon
from benchmarks.faults import replay


def alarms(result):
    return [check for check in result.checks if check.alarming]


def segmented(random, shift):
    """20 segments with means of their own. The first holds 3% of 20,000 live rows, and its `x` moves by `shift` sd."""

    def side(rows, moved):
        segment = random.choice(20, rows, p=[0.03, *[0.97 / 19] * 19])
        x = random.normal(segment / 10 + moved * (segment == 0))
        labels = random.choice(list("abcde"), rows)
        return pd.DataFrame({"store": segment, "x": x, "y": random.lognormal(size=rows), "kind": labels})

    return driftmon.compare(side(40_000, 0), side(20_000, shift), segment_by="store")


def customers(random, shift, **settings):
    """2 to 20 rows a customer, with columns from wholly the customer's to wholly the row's."""

    def side(count, first, moved):
        who = np.repeat(np.arange(count), random.integers(2, 21, count))
        taste = random.normal(size=count)[who]
        return pd.DataFrame(
            {
                "customer": first + who,
                "age": random.normal(40 + 10 * moved, 10, count)[who],
                "spend": np.exp(taste + 0.5 * random.normal(size=len(who))),
                "mood": 0.4 * taste + random.normal(size=len(who)),
                "wait": random.exponential(size=len(who)),
                "score": np.where(random.random(count) < 0.1, np.nan, random.normal(size=count))[who],
                "plan": random.choice(list("abcd"), count)[who],
                "town": random.zipf(1.3, count).astype(str)[who],
                "device": random.choice(list("xyz"), len(who)),
                "fraud": (random.random(count) < 0.01)[who],
            }
        )

    return driftmon.compare(side(1500, 0, 0), side(300, 10_000, shift), **settings)


def hourly(random, folder, days=14, live_days=7, **settings):
    """Day and night are 2 sd apart. On the last night, 03:00 has the day's values."""
    hours = pd.date_range("2024-01-01", periods=24 * (days + live_days), freq="h")
    times = hours.repeat(random.poisson(np.where(hours.hour.isin(range(8, 20)), 400, 150)))
    planted = hours[-21]
    level = 2.0 * (times.hour.isin(range(8, 20)) | (times == planted))
    table = pd.DataFrame({"at": times, "load": random.normal(level), "size": random.lognormal(size=len(times))})
    table.to_parquet(path := str(Path(folder, "hourly.parquet")))
    start = hours[24 * days]
    reference = {"path": path, "start": str(hours[0]), "end": str(start)}
    config = {"time_column": "at", "window": "1h", "reference": reference, "live": {"path": path}, **settings}
    results = replay(config, start, hours[-1] + pd.Timedelta(hours=1))
    return results[-21], results[:-21] + results[-20:]


def topics(random, dimensions, new_share):
    """Unit vectors round 12 topics, and a thirteenth that only the live side may have."""
    centres = random.normal(size=(13, dimensions)) * 0.5 + random.normal(size=dimensions)

    def side(rows, share):
        points = centres[np.where(random.random(rows) < share, 12, random.integers(12, size=rows))]
        points = points + random.normal(size=points.shape)
        return vector_table(points / np.linalg.norm(points, axis=1, keepdims=True))

    return driftmon.compare(side(3000, 0), side(1000, new_share))


def vector_table(points):
    return pa.table({"embedding": pa.FixedSizeListArray.from_arrays(points.astype("f4").ravel(), points.shape[1])})


def digits(random, share):
    """Scikit-learn's digits, with a class that the 1,000 reference rows lack in a share of 600 live ones."""
    pixels, classes = load_digits(return_X_y=True, as_frame=True)
    unknown = classes == random.integers(10)
    old, new = (random.permutation(np.flatnonzero(rows)) for rows in (~unknown, unknown))
    count = round(600 * share)
    return driftmon.compare(pixels.iloc[old[:1000]], pixels.iloc[[*old[1000 : 1600 - count], *new[:count]]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)

    def report(name, test, runs=options.runs):
        print(f"{name:62} {sum(bool(test()) for _ in range(runs))} of {runs}")

    report("20 segments, no shift: any alarm", lambda: alarms(segmented(random, 0)))
    report(
        "0.5 sd in one segment: alarms there and nowhere else",
        lambda: {check.segment for check in alarms(segmented(random, 0.5))} == {"store=0"},
    )
    report("customers, no shift, without `unit`: any alarm", lambda: alarms(customers(random, 0, exclude=["customer"])))
    report("customers, no shift, with `unit`: any alarm", lambda: alarms(customers(random, 0, unit="customer")))
    report("customers, 0.5 sd, with `unit`: any alarm", lambda: alarms(customers(random, 0.5, unit="customer")))
    for size in (256, 768):
        for name, share in (("the old topics", 0), ("a new topic in a tenth", 0.1)):
            report(
                f"{size} dimensions, {name}: any alarm",
                lambda s=size, n=share: alarms(topics(random, s, n)),
                options.runs // 5,
            )
    for name, share in (("the old classes", 0), ("a new class in a tenth", 0.1)):
        report(f"digits, {name}: any alarm", lambda n=share: alarms(digits(random, n)), options.runs // 2)
    with tempfile.TemporaryDirectory() as folder:
        weeks = [hourly(random, folder, seasonality="hour_of_day") for _ in range(options.runs // 10)]
    ordinary = [bool(alarms(result)) for _, results in weeks for result in results]
    print(f"{'daytime values at 03:00: any alarm':62} {sum(bool(alarms(night)) for night, _ in weeks)} of {len(weeks)}")
    print(f"{'ordinary hours: any alarm':62} {sum(ordinary)} of {len(ordinary)}")


if __name__ == "__main__":
    main()
