"""Plant a fault in a slice of a real table, or from a time of day on, and see whether the incident leads to it.

Each trial draws two sets of rows that share none, of 10,000 each or half the table. The second is given a day's times,
in the table's own order of the clock where it has one, and is checked against the first on default settings. With
--later, the sets are neighbouring stretches of the table instead, so that the fault lies among real drift.

A slice is one or two conditions on other columns, drawn at random until it holds 3 to 20% of the rows. The fault goes
into a column of numbers, drawn at random from those with over 20 values.
"""

import argparse
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks import series
from benchmarks.replay import MANY, seen_tables
from benchmarks.tables import mixed
from driftmon.alerting.results import judge
from driftmon.alerting.state import State
from driftmon.config import as_monitor, parse_settings
from driftmon.pipeline import judge_and_locate, measure, score_window
from driftmon.planning.plan import plan_comparison
from driftmon.windows import parse_moment, windows_between

DAY = pd.Timestamp("2024-03-01")
FAULTS = {
    "times 100": lambda values: values * 100,
    "4 sd up": lambda values: values + 4 * values.std(),
    "null": lambda values: values * np.nan,
}
CASES = ["slice", "all rows", "onset", "slice and onset"]


def _condition(values, random):
    if not pd.api.types.is_float_dtype(values) or values.nunique() <= MANY:
        return values == random.choice(values.dropna().to_numpy())  # the label of a random row
    low, high = values.quantile(np.sort(random.random(2)))
    return [values >= high, values <= low, values.between(low, high)][random.integers(3)]


def draw_slice(rows, columns, random):
    for _ in range(300 if columns else 0):
        names = random.choice(columns, min(len(columns), random.integers(1, 3)), replace=False)
        inside = np.all([_condition(rows[name], random).fillna(False) for name in names], axis=0)
        if 0.03 <= inside.mean() <= 0.2:
            return inside, list(map(str, names))
    return None, []


def named_rows(rows, where):
    """Apply a result's `where` with pandas."""
    inside = np.ones(len(rows), bool)
    for name, wanted in where.items():
        if isinstance(wanted, list):
            inside &= rows[name].astype(str).str.lower().isin([label.lower() for label in wanted])
        else:
            low, high = wanted["min"], wanted["max"]
            inside &= rows[name].between(-np.inf if low is None else low, np.inf if high is None else high)
    return np.asarray(inside)


def _sides(table, later, random):
    size = min(10_000, len(table) // 2)
    first = random.integers(len(table) - 2 * size + 1)
    chosen = np.arange(first, first + 2 * size) if later else random.choice(len(table), 2 * size, replace=False)
    for days, rows in enumerate((table.iloc[chosen[:size]], table.iloc[chosen[size:]]), start=-1):
        clock = rows.time - rows.time.dt.normalize()
        if clock.nunique() < 100:  # dates or whole hours: the rest of the time is drawn
            clock = clock + pd.to_timedelta(random.random(size) * (24 if clock.nunique() == 1 else 0.5), "h")
        yield rows.assign(time=(DAY + pd.Timedelta(days=days) + clock).dt.floor("s")).sort_values(
            "time", ignore_index=True
        )


def _incidents(reference, live):
    with tempfile.TemporaryDirectory() as folder:
        sides = {"reference": reference, "live": live}
        for name, rows in sides.items():
            rows.to_parquet(Path(folder, name), index=False)
        paths = {name: {"path": str(Path(folder, name))} for name in sides}
        monitor = as_monitor({"version": 1, "name": "slices", "time_column": "time", "window": "1d", **paths})
        ends = (parse_moment(f"{DAY + pd.Timedelta(days=days):%Y-%m-%d}", "UTC") for days in (0, 1))
        return score_window(monitor, *windows_between(*ends, monitor.window, "UTC")).incidents


def trial(table, case, fault, later, random):
    reference, live = _sides(table, later, random)
    features = [name for name in live if name != "time" and not name.endswith("_id") and live[name].nunique() > 1]
    if not (quantities := [name for name in live[features].select_dtypes(float) if live[name].nunique() > MANY]):
        return None
    column = str(random.choice(quantities))
    inside, on = np.ones(len(live), bool), []
    if "slice" in case:
        inside, on = draw_slice(live, [name for name in features if name != column], random)
        if inside is None:
            return None
    onset = DAY + pd.Timedelta(minutes=int(random.integers(10 * 60, 16 * 60))) if "onset" in case else DAY
    hit = inside & (live.time >= onset)
    if not hit.any():
        return None
    incidents = _incidents(reference, live.assign(**{column: live[column].mask(hit, FAULTS[fault](live[column]))}))
    incident = next((own for own in incidents if column in own.features[:3]), None)
    row = {"case": case, "fault": fault, "alarms": bool(incident), "column": column, "on": on, "share": hit.mean()}
    if not incident:
        return row | {"right": False, "said": "no incident"}
    named = named_rows(live, incident.slice["where"]) if incident.slice else None
    if case == "slice" and incident.onset:  # a condition on the hour is told as an onset, which picks the same rows
        named = (live.time >= incident.onset.replace(tzinfo=None)).to_numpy() & (True if named is None else named)
    overlap = 0.0 if named is None else (named & inside).sum() / (named | inside).sum()
    sliced = overlap >= 0.8 if "slice" in case else named is None
    error = abs(pd.Timestamp(incident.onset).tz_localize(None) - onset) if incident.onset else None
    dated = error is not None and error <= pd.Timedelta(minutes=45) if "onset" in case else error is None
    said = f"overlap {overlap:.2f}, from {onset:%H:%M}: {incident.summary}"
    return row | {
        "slice right": sliced,
        "onset right": dated,
        "right": dated if "onset" in case else sliced,
        "said": said,
    }


def trials(name, table, options):
    table = table.astype(dict.fromkeys(table.select_dtypes("number"), float)).sort_values("time", kind="stable")
    for case in options.cases:
        for number in range(options.trials):
            random = np.random.default_rng([options.seed, number, zlib.crc32(f"{name} {case}".encode())])
            if row := trial(table, case, list(FAULTS)[number % len(FAULTS)], options.later, random):
                if options.verbose and not (row["right"] and row["slice right"] and row["onset right"]):
                    print(name, number, "{case}: {fault} in {column}, {share:.1%} by {on}: {said}".format(**row))
                yield row | {"table": name}


def search_cost():
    """Time the large check of benchmarks.speed with a fault in a slice, and the search within it, in CPU seconds."""
    reference, live = (mixed(rows, seed=seed) for seed, rows in enumerate((2_000_000, 1_700_000)))
    hit = pc.and_(pc.equal(live["x4"], "label 0"), pc.greater(live["x2"], 4))
    live = live.set_column(1, "x1", pc.if_else(hit, pc.multiply(live["x1"], 100), live["x1"]))
    with tempfile.TemporaryDirectory() as folder:
        for name, table in (("reference", reference), ("live", live)):
            pq.write_table(table, Path(folder, name))
        times = [time.process_time()]
        measured = next(measure([plan_comparison(parse_settings({}), f"{folder}/reference", f"{folder}/live")]))
    for step in (judge, judge_and_locate):
        times.append(time.process_time())
        result = step(State(), measured)[0]
    reading, judging, locating = np.diff([*times, time.process_time()])
    print(result.incidents[0].summary)
    print(f"The check takes {reading + judging:.2f} s, and the search adds {locating - judging:.3f} s.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shared", help="the folder of real series, as for benchmarks.replay")
    parser.add_argument("--unseen", action="store_true", help="use five tables that the search was not designed on")
    parser.add_argument("--later", action="store_true", help="check a stretch of the table against the one before it")
    parser.add_argument("--tables", nargs="+", help="only these")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--trials", type=int, default=30, help="of each case in each table")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="list each trial that went wrong")
    parser.add_argument("--cost", action="store_true", help="only time the search in a large check")
    options = parser.parse_args()
    if options.cost:
        search_cost()
        return
    tables = series.EVENTS if options.unseen else seen_tables(options.shared)
    rows = pd.DataFrame([row for name in options.tables or tables for row in trials(name, tables[name](), options)])
    # `right` counts a fault that raised no incident as wrong. The last two columns are among those that did.
    shown = ["alarms", "right", "slice right", "onset right"]
    rows = rows.astype(dict.fromkeys(shown, float))
    for keys in (["case", "table"], ["case", "fault"], ["case"]):
        groups = rows.groupby(keys, sort=False)
        print(
            groups[shown].mean().assign(trials=groups.size()).sort_index().to_string(float_format="{:.0%}".format), "\n"
        )


if __name__ == "__main__":
    main()
