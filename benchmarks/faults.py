"""The flights of 2013, day by day: ordinary days against January, and planted faults against every other month."""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tables import FLIGHT_FEATURES, flights
from driftmon.config import as_monitor
from driftmon.pipeline import backtest
from driftmon.windows import parse_moment, windows_between

NUMBERS, LABELS = FLIGHT_FEATURES[:5], FLIGHT_FEATURES[5:]
STORMS = ["2013-02-08", "2013-02-09", "2013-03-08"]


def replay(config, start, end):
    """A backtest of a monitor that is given as a mapping."""
    monitor = as_monitor({"version": 1, "name": "replay", **config})
    start, end = (parse_moment(moment, monitor.timezone) for moment in (start, end))
    return list(backtest(monitor, windows_between(start, end, monitor.window, monitor.timezone)))


def _in_rows(share, change):
    def plant(day, column, random):
        hit = np.zeros(len(day), bool)
        hit[random.choice(len(day), round(share * len(day)), replace=False)] = True
        return day.assign(**{column: day[column].mask(hit, change(day[column], hit, random))})

    return plant


def _shuffled(values, hit, random):
    order = np.arange(len(values))
    order[hit] = random.permutation(order[hit])
    return values.iloc[order].set_axis(values.index)


def _other_clock(times, _, random):
    return (times + 100 * random.choice([-8, -5, -3, 3, 5, 8])) % 2400


FAULTS = {
    "units up": (NUMBERS, _in_rows(1, lambda values, _, random: values * random.choice([10, 60, 1000]))),
    "units down": (NUMBERS, _in_rows(1, lambda values, _, random: values / random.choice([10, 60, 1000]))),
    "clock": (["dep_time"], _in_rows(1, _other_clock)),
    "new label": (LABELS, _in_rows(1 / 3, lambda *_: "NEW")),
    "null": (FLIGHT_FEATURES, _in_rows(1 / 5, lambda *_: None)),
    "-999": (NUMBERS, _in_rows(1 / 100, lambda *_: -999)),
    "bad join": (FLIGHT_FEATURES, _in_rows(1 / 3, _shuffled)),
    "rows lost": ([None], lambda day, _, random: day.sample(frac=0.1, random_state=random)),
}


def daily():
    return flights()[["date", *FLIGHT_FEATURES]].astype(dict.fromkeys(NUMBERS, float))


def against_january(folder, end="2014-01-01"):
    daily().to_parquet(path := str(Path(folder, "flights.parquet")), index=False)
    reference = {"path": path, "start": "2013-01-01", "end": "2013-02-01"}
    return replay({"time_column": "date", "reference": reference, "live": {"path": path}}, "2013-02-01", end)


def planted(folder, month, days, seed=0):
    """Whether each fault alarmed, on days of the next month that are quiet without it; and how many were quiet."""
    random, table = np.random.default_rng([seed, month]), daily()
    table[table["date"].dt.month == month].to_parquet(reference := str(Path(folder, "reference.parquet")), index=False)
    config = {
        "time_column": "date",
        "reference": {"path": reference},
        "live": {"path": str(Path(folder, "live.parquet"))},
    }

    def alarms(frames):
        dates = pd.date_range("2020-01-01", periods=len(frames) + 1)
        dated = [frame.assign(date=date) for frame, date in zip(frames, dates, strict=False)]
        pd.concat(dated).to_parquet(config["live"]["path"], index=False)
        return [result.status in ("warning", "critical") for result in replay(config, dates[0], dates[-1])]

    following = [day for _, day in table[table["date"].dt.month == (month + 1 if month < 12 else 11)].groupby("date")]
    quiet = [day for day, alarmed in zip(following, alarms(following), strict=True) if not alarmed]
    cases = [(kind, column) for kind, (columns, _) in FAULTS.items() for column in columns] * days
    frames = [FAULTS[kind][1](quiet[random.integers(len(quiet))], column, random) for kind, column in cases]
    return list(zip(cases, alarms(frames), strict=True)), len(quiet) / len(following)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=3, help="for each month, fault and column")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        daily()
        started = time.perf_counter()
        results = against_january(folder)
        alarms = {f"{r.start:%Y-%m-%d}": r for r in results if r.status in ("warning", "critical")}
        print(f"{len(alarms)} of {len(results)} days alarm ({len(alarms) / len(results):.1%})", end=" ")
        print(f"in {time.perf_counter() - started:.1f} s:", {day: day in alarms for day in STORMS})
        print(Counter(f"{r.checks[0].kind} {r.checks[0].feature}" for r in alarms.values()).most_common())
        months = [planted(folder, month, options.days, options.seed) for month in range(2, 13)]
    print(f"Without faults, {1 - np.mean([quiet for _, quiet in months]):.1%} of the following month's days alarm.")
    outcomes = pd.DataFrame([(*case, caught) for cases, _ in months for case, caught in cases])
    for kind, own in outcomes.groupby(0, sort=False):
        weak = {column: f"{share:.0%}" for column, share in own.groupby(1)[2].mean().items() if share < 0.95}
        print(f"{kind:11} {own[2].mean():6.1%} of {len(own):3} caught  {weak or ''}")
    print(f"{'all':11} {outcomes[2].mean():6.1%} of {len(outcomes)}")


if __name__ == "__main__":
    main()
