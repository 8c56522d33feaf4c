"""Replay real tables on default settings, with a fault planted in every fifth window, and count the pages.

A table with 50 rows a day or more has daily windows and its first 28 days as the reference. Any other has weekly
windows and 12 weeks. Each fault goes into a column drawn at random from all those in which it is defined and changes
something, even one that default settings leave unscored, such as an id.
"""

import argparse
import tempfile
import zlib
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import series
from benchmarks.tables import FLIGHT_FEATURES, flights, weather
from driftmon.config import as_monitor
from driftmon.operations.faults import CLOSE, COLUMN_FAULTS, COPY, FAULTS, ROW_FAULTS
from driftmon.pipeline import backtest
from driftmon.windows import parse_moment, windows_between

SHARED = ["hotel_bookings", "beijing_air", "bike_sharing", "electricity"]
MANY = 20  # distinct values in the reference, above which a numeric column is a quantity and no flag or code


def seen_tables(shared):
    """The tables that the method was designed on. Without the folder of real series, there are only the first two."""

    def timed_flights():
        table = flights()
        return table.assign(time=table.date + pd.to_timedelta(60 * table.hour + table.minute, "m"))[
            ["time", *FLIGHT_FEATURES]
        ]

    def timed_weather():
        table = weather()
        return table.assign(time=pd.to_datetime(table[["year", "month", "day", "hour"]]))

    found = {name: partial(pd.read_parquet, Path(shared, f"{name}.parquet")) for name in SHARED} if shared else {}
    return {"flights": timed_flights, "weather": timed_weather, **found}


def plant(fault, rows, before, columns, random):
    """Return the rows with the fault in them, and its column. Return None if it would change nothing."""
    if fault not in COLUMN_FAULTS:
        changed = before if fault == COPY else rows.iloc[ROW_FAULTS[fault](len(rows), random)]
        return (changed, None) if len(changed) else None
    kind, change = COLUMN_FAULTS[fault]
    for name in map(str, random.permutation(columns[kind])):
        if (own := rows[name]).notna().any():
            values = own.to_numpy() if own.dtype == float else own.to_numpy(object, na_value=None)
            if not (changed := pd.Series(change(values, random), own.index, own.dtype)).equals(own):
                return rows.assign(**{name: changed}), name
    return None


def columns_by_kind(reference):
    features = reference.drop(columns="time")
    numbers = list(features.select_dtypes("number"))
    closeness = features[numbers].corr("spearman").abs()
    return {
        "all": list(features),
        "numbers": numbers,
        "text": [name for name in features if pd.api.types.is_string_dtype(features[name].dropna())],
        "related": [name for name in numbers if (closeness[name].drop(name) >= CLOSE).any()],
    }


def replay(name, table, options):
    """Return one row for each live window: its fault, if any, and what was paged."""
    random = np.random.default_rng([options.seed, zlib.crc32(name.encode())])
    table = table.sort_values("time", kind="stable", ignore_index=True)
    table = table.astype(
        dict.fromkeys(table.select_dtypes("number"), float) | dict.fromkeys(table.select_dtypes("bool"), "boolean")
    )
    first = table.time.min().ceil("D")
    daily = len(table) / (table.time.max() - first).days >= 50 and not options.weekly
    length, learning = (pd.Timedelta(days=1), 28) if daily else (pd.Timedelta(days=7), 12)
    first += pd.Timedelta(days=0 if daily else -first.day_of_week % 7)
    count = min((table.time.max() - first) // length, learning + options.windows)
    edges = table.time.searchsorted([first + length * index for index in range(count + 1)])
    windows = [table[edges[index] : edges[index + 1]] for index in range(count)]
    reference = pd.concat(windows[:learning])
    columns, planted, turn = columns_by_kind(reference), {}, int(random.integers(len(FAULTS)))
    for index in range(learning + 4, count, 5):
        before = windows[index - 1].assign(time=lambda rows: rows.time + length)
        for _ in FAULTS if len(windows[index]) else ():
            fault, turn = FAULTS[turn % len(FAULTS)], turn + 1
            if found := plant(fault, windows[index], before, columns, random):
                windows[index], planted[index] = found[0], (fault, found[1])
                break

    start, end = (f"{first + length * index:%Y-%m-%d}" for index in (learning, count))
    span = (
        {"rolling": f"{length.days * learning}d"} if options.rolling else {"start": f"{first:%Y-%m-%d}", "end": start}
    )
    with tempfile.TemporaryDirectory() as folder:
        pd.concat(windows).to_parquet(path := str(Path(folder, "table.parquet")), index=False)
        sources = {"reference": {"path": path, **span}, "live": {"path": path}}
        monitor = as_monitor(
            {"version": 1, "name": "replay", "time_column": "time", "window": "1d" if daily else "1w", **sources}
        )
        moments = (parse_moment(moment, monitor.timezone) for moment in (start, end))
        results = backtest(monitor, windows_between(*moments, monitor.window, monitor.timezone))
        found = [(result.to_dict()["incidents"], result.reason is None) for result in results]
    few = {own for own in columns["numbers"] if reference[own].nunique() <= MANY}
    rows = [_counted(*own, *planted.get(index, (None, None))) for index, own in enumerate(found, learning)]
    return pd.DataFrame(rows).assign(table=name, few=lambda own: own.column.isin(few))


def _counted(incidents, judged, fault, column):
    pages = [own for own in incidents if own["severity"] == "page" and own["state"] != "resolved"]
    opened = [own for own in pages if own["state"] == "new"]
    return {
        "fault": fault,
        "column": column,
        "judged": judged,
        "opens": bool(opened),
        "paging": bool(pages),
        "ticket": any(
            own["kind"] == "broken" and own["severity"] == "ticket" and own["state"] != "resolved" for own in incidents
        ),
        "caught": any(column is None or column in own["features"][:3] for own in opened),
        "kinds": [own["kind"] for own in opened],
        "said": [own["summary"] for own in opened],
    }


def figures(windows):
    untouched, faulty = windows[windows.fault.isna()], windows[windows.fault.notna()]
    kinds = Counter(kind for own in untouched.kinds for kind in set(own))
    return {
        "untouched": len(untouched),
        "open a page": untouched.opens.mean(),
        "as broken": kinds["broken"] / len(untouched),
        "as drift": kinds["drift"] / len(untouched),
        "spent paging": untouched.paging.mean(),
        "broken ticket": untouched.ticket.mean(),
        "faults": len(faulty),
        "paged": faulty.caught.mean(),
        "bar flags and codes": faulty.caught[~faulty.few].mean(),
        "bar small windows": faulty.caught[faulty.judged].mean(),
    }


def report(windows, verbose):
    show = partial(pd.DataFrame.to_string, float_format="{:.1%}".format)
    tables = pd.DataFrame([{"table": name, **figures(own)} for name, own in windows.groupby("table", sort=False)])
    mean = {**tables.mean(numeric_only=True), **tables[["untouched", "faults"]].sum(), "table": "mean of the tables"}
    print(show(pd.concat([tables, pd.DataFrame([mean, {"table": "all windows", **figures(windows)}])]), index=False))
    faults = windows.groupby("fault").caught.agg(faults="size", paged="mean").reindex(FAULTS).dropna()
    print("\n" + show(faults.astype({"faults": int})))
    for row in windows.itertuples() if verbose else ():
        if pd.isna(row.fault) and row.opens:
            print(f"false page: {row.table}, window {row.Index}: {row.kinds[0]}: {row.said[0]}")
        elif pd.notna(row.fault) and not row.caught:
            print(f"missed: {row.table}, window {row.Index}: {row.fault} in {row.column}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", help=f"the folder that has {', '.join(SHARED)} as Parquet files")
    parser.add_argument("--more", action="store_true", help="replay the other tables that the method was designed on")
    parser.add_argument("--thin", action="store_true", help="replay those with few rows, or none on holidays")
    parser.add_argument("--files", nargs="+", type=Path, help="replay these Parquet files, each with a column `time`")
    parser.add_argument("--unseen", action="store_true", help="replay the tables that the method was not designed on")
    parser.add_argument("--rolling", action="store_true", help="use a rolling reference of the same length")
    parser.add_argument("--weekly", action="store_true", help="use weekly windows for every table")
    parser.add_argument("--tables", nargs="+", help="only these")
    parser.add_argument("--windows", type=int, default=10_000, help="at most this many of each table")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="list each false page and missed fault")
    options = parser.parse_args()
    chosen = (getattr(series, name.upper()) for name in ("unseen", "more", "thin") if getattr(options, name))
    tables = next(chosen, None) or seen_tables(options.shared)
    tables = {file.stem: partial(pd.read_parquet, file) for file in options.files or ()} or tables
    report(pd.concat(replay(name, tables[name](), options) for name in options.tables or tables), options.verbose)


if __name__ == "__main__":
    main()
