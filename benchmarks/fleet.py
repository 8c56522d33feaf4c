"""A simulated year of 40 daily monitors on the recipes in the docs: which incidents page, and what else does."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.faults import replay
from driftmon.config import as_monitor
from driftmon.operations import paging_checks

START, YEAR, END = "2024-10-07", "2025-01-01", "2026-01-01"
HOLIDAYS = pd.to_datetime(
    ["2024-11-28", "2024-12-24", "2024-12-25", "2024-12-31", "2025-01-01", "2025-04-18", "2025-05-26", "2025-07-04"]
).append(pd.to_datetime(["2025-09-01", "2025-11-27", "2025-11-28", "2025-12-24", "2025-12-25", "2025-12-31"]))
INCIDENTS = {
    "shift of 1 sd": lambda rows, random: rows.assign(age=rows["age"] + 12),
    "cents for dollars": lambda rows, random: rows.assign(price=rows["price"] * 100),
    "hours for minutes": lambda rows, random: rows.assign(wait=rows["wait"] / 60),
    "a third null": lambda rows, random: rows.assign(age=rows["age"].mask(random.random(len(rows)) < 1 / 3)),
    "-999 in 2%": lambda rows, random: rows.assign(wait=rows["wait"].mask(random.random(len(rows)) < 0.02, -999)),
    "bad join": lambda rows, random: rows.assign(total=random.permutation(rows["total"])),
    "new label": lambda rows, random: rows.assign(channel=rows["channel"].mask(random.random(len(rows)) < 0.4, "new")),
    "rows lost": lambda rows, random: rows.sample(frac=0.1, random_state=random),
}


def year_of_rows(random):
    """Weekends and holidays differ in volume and values, and every day has heavy-tailed weather that lingers."""
    days = pd.date_range(START, END, inclusive="left")
    weather = pd.DataFrame(random.standard_t(5, (len(days), 5))).ewm(alpha=0.6).mean().to_numpy() * 0.05
    week = random.normal(0, 0.08, (7, 5)) + np.outer(np.arange(7) > 4, random.normal(0, 0.4, 5))
    mood = weather + week[days.day_of_week] + days.isin(HOLIDAYS)[:, None] * random.normal(0, 1, (len(days), 5))
    counts = random.poisson(random.uniform(600, 3000) * np.exp(mood[:, 0].clip(-1, 1)))
    mood, rows = mood.repeat(counts, axis=0), counts.sum()
    price, items = random.lognormal(3 + 0.6 * mood[:, 1], 0.6), 1 + random.poisson(1.5, rows)
    return pd.DataFrame(
        {
            "date": days.repeat(counts),
            "price": price,
            "items": items.astype(float),
            "total": price * items * random.lognormal(0, 0.05, rows),
            "age": np.where(random.random(rows) < 0.03, np.nan, random.normal(40 + 12 * mood[:, 2], 12)),
            "wait": random.gamma(2, 10 * np.exp(0.5 * mood[:, 3])),
            "channel": np.array(["web", "app", "shop", "phone"])[
                np.digitize(random.normal(mood[:, 4]), [-0.3, 0.6, 1.5])
            ],
        }
    )


def recipe(path):
    return {
        "time_column": "date",
        "reference": {"path": path, "start": START, "end": YEAR},
        "live": {"path": path},
        "seasonality": "day_of_week",
        "events": [{"name": "holiday", "start": day, "end": day + pd.Timedelta(days=1)} for day in HOLIDAYS],
        "alert_after": 2,
        "history": str(Path(path).parent),
    }


def monitor_year(folder, random, incident, end=END):
    """Whether the incident paged, and the days of other pages and of tickets. Days in a row are one page."""
    table, span = year_of_rows(random), pd.DatetimeIndex([])
    if incident:
        first = random.choice(pd.date_range(YEAR, end)[:-6])
        span = pd.date_range(first, periods=random.integers(2, 6))
        hit = table["date"].isin(span)
        table = pd.concat([table[~hit], INCIDENTS[incident](table[hit], random)]).sort_values("date", kind="stable")
    table.to_parquet(path := str(Path(folder, "rows.parquet")), index=False)
    results = replay(recipe(path), YEAR, end)
    monitor = as_monitor({"version": 1, "name": "replay", **recipe(path)})
    days = pd.date_range(YEAR, end, inclusive="left")
    alerts = [{check.status for check in paging_checks(monitor, results[: index + 1])} for index in range(len(days))]
    paged, ticketed = (pd.Series([level in own for own in alerts], days) for level in ("critical", "warning"))

    def began(alerting):
        return days[alerting & ~alerting.shift(fill_value=False) & ~days.isin(span)]

    return bool(paged[span].any()), began(paged), began(ticketed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monitors", type=int, default=40, help="every second one has an incident")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    caught, false_pages, tickets = [], 0, 0
    for index in range(options.monitors):
        incident = None if index % 2 else list(INCIDENTS)[index // 2 % len(INCIDENTS)]
        with tempfile.TemporaryDirectory() as folder:
            paged, pages, warnings = monitor_year(folder, np.random.default_rng([options.seed, index]), incident)
        caught += [paged] if incident else []
        false_pages, tickets = false_pages + len(pages), tickets + len(warnings)
        outcome = f"{incident}: {'paged' if paged else 'MISSED'}" if incident else "no incident"
        print(f"monitor {index:2}  {outcome:28} {len(pages)} false pages, {len(warnings)} false tickets")
    print(f"{sum(caught)} of {len(caught)} incidents paged; {false_pages} false pages, {tickets} false tickets.")


if __name__ == "__main__":
    main()
