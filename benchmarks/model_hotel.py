"""The hotel bookings' own model, week by week without its labels. Its accuracy fell in the winter of 2016.

python -m benchmarks.model_hotel FOLDER/hotel_bookings.parquet
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from driftmon import pipeline
from driftmon.config import as_monitor
from driftmon.windows import parse_moment, windows_between

MODEL = {"task": "binary", "prediction": "y_pred", "probability": "y_pred_proba", "target": "is_canceled"}


def main(path):
    table = pd.read_parquet(path)
    right = (table["y_pred"] == table["is_canceled"]).set_axis(table["time"].dt.tz_localize("UTC"))
    with tempfile.TemporaryDirectory() as folder:
        table.drop(columns="is_canceled").to_parquet(live := Path(folder, "live.parquet"))
        sides = {"reference": {"path": path, "start": "2016-05-02", "end": "2016-10-03"}, "live": live}
        settings = {"time_column": "time", "window": "1w", "model": MODEL | {"metrics": ["accuracy"]}}
        monitor = as_monitor({"version": 1, "name": "hotel", **sides, **settings})
        span = (parse_moment(day, "UTC") for day in ("2016-10-03", "2017-06-05"))
        for result in pipeline.backtest(monitor, list(windows_between(*span, monitor.window, "UTC"))):
            check = next(own for own in result.checks if own.kind == "estimated_performance")
            true = right[(right.index >= result.start) & (right.index < result.end)].mean()
            told = [
                f"{own.severity} {own.state} {own.kind}: {own.summary}"
                for own in result.incidents
                if check.key in own.checks
            ]
            print(f"{result.start:%F}  true {true:.3f}  estimated {check.details['value']:.3f}", *told, sep="  ")


if __name__ == "__main__":
    main(sys.argv[1])
