"""Writing Parquet for tests, and reading it back as plain Python values."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from driftmon.columns import Labels
from driftmon.windows import Window, parse_moment


def write(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


def span(start, end, zone="UTC"):
    return [Window(parse_moment(start, zone), parse_moment(end, zone))]


def values(source, name, kind=None, spans=None, max_rows=10**6, shard=(0, 1)):
    """A column as a list, with None for what is missing."""
    found = []
    for chunk in source.chunks(spans, max_rows, shard):
        column = chunk.open().read(name, kind or source.fields[name].kinds[0])
        if isinstance(column, Labels):
            found += [column.names[code] if code >= 0 else None for code in column.codes]
        else:
            found += [row.tolist() if np.isfinite(row).all() else None for row in column.values]
    return found


def monitor(path, **settings):
    """A daily monitor of one table, against its first two days of 2024."""
    reference = {"path": path, "start": "2024-01-01", "end": "2024-01-03"}
    return {"version": 1, "name": "m", "time_column": "date", "reference": reference, "live": {"path": path}} | settings


def check_of(result, kind, feature):
    (found,) = (check for check in result.checks if (check.kind, check.feature, check.segment) == (kind, feature, None))
    return found
