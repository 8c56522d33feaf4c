"""A model for the demo: will a flight arrive late? Its labels come two days late, and one day an input breaks."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from driftmon import storage
from driftmon.operations.demo import flights

INPUTS = ["dep_delay", "sched_dep_time", "distance"]
TRAINED_UNTIL, LABELLED_UNTIL, BROKEN_DAY = "2013-01-15", "2013-02-19", "2013-02-20"
WINDOW_ENDS = ("2013-02-19", "2013-02-21")  # of the last day that has its labels, and of the broken one


def lay_out(folder: str | Path) -> None:
    """Train a model on early January, and write `scored` and `labels` for the flights after that.

    On the last day, `dep_delay` reaches the model as nulls, which its pipeline fills with zeros.
    """
    from sklearn.linear_model import LogisticRegression

    table = flights().to_pandas().dropna(subset="arr_delay").reset_index(names="flight_id")
    table["date"], table["late"] = table["time_hour"].dt.tz_convert("America/New_York").dt.date, table["arr_delay"] > 0
    days = table["date"].astype(str)
    table.loc[days == BROKEN_DAY, "dep_delay"] = np.nan
    inputs, early = table[INPUTS].fillna(0), days < TRAINED_UNTIL
    model = LogisticRegression(solver="newton-cholesky").fit(inputs[early], table["late"][early])
    table["prediction"], table["probability"] = model.predict(inputs), model.predict_proba(inputs)[:, 1]
    scored = ["flight_id", "date", *INPUTS, "prediction", "probability"]
    _write(table.loc[~early & (days <= BROKEN_DAY), scored], Path(folder, "scored/part-0.parquet"))
    _write(table.loc[~early & (days < LABELLED_UNTIL), ["flight_id", "late"]], Path(folder, "labels/part-0.parquet"))


def _write(frame: Any, file: Path) -> None:
    if not file.exists():
        sink = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pandas(frame, preserve_index=False), sink)
        storage.write_bytes(str(file), sink.getvalue().to_pybytes())
