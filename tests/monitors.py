"""Small monitors, results and daily partitions for the tests of operations, exports and Airflow."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from prometheus_client.parser import text_string_to_metric_families

from driftmon.config import as_monitor
from driftmon.result import DRIFT_KINDS, Check, Incident, Limits, Result

FIRST = datetime(2024, 3, 1, tzinfo=UTC)
SCORES = {"no_data": None, "ok": 0.05, "warning": 0.2, "critical": 0.9}


def day(number):
    """The start of a day, counted from FIRST."""
    return FIRST + timedelta(days=number)


def settings(data="data", **changes):
    reference = {"path": str(data), "start": f"{day(0):%F}", "end": f"{day(3):%F}"}
    base = {"version": 1, "name": "shop", "time_column": "date", "reference": reference, "live": {"path": str(data)}}
    return base | changes


def monitor(**changes):
    return as_monitor(settings(**changes))


def write_config(path, **changes):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings(**changes), default=str))  # JSON is YAML
    return path


def a_check(status="critical", kind="distribution", feature="price", **fields):
    score = SCORES[status]
    fields = {"distance": score and 10 * score, "thresholds": Limits(0.1, 0.25)} | fields
    return Check(kind, None if kind == "volume" else feature, score=score, **fields)


def an_incident(*checks, held=None, **fields):
    """A new incident of these checks, whose kind and severity follow from the first."""
    leader, features = checks[0], tuple(dict.fromkeys(check.feature for check in checks if check.feature))
    usual = {
        "id": f"{leader.kind}-{leader.feature}",
        "kind": "drift" if leader.kind in DRIFT_KINDS else "broken",
        "severity": "none" if held else "page" if leader.status == "critical" else "ticket",
        "state": "new",
        "since": FIRST,
        "features": features,
        "summary": f"{leader.feature} changed",
    }
    return Incident(**usual | fields, checks=tuple(check.key for check in checks), held=held)


def a_result(number, *checks, name="shop", **fields):
    """The result of the window that is day `number`. Unless incidents are given, each alarm has its own."""
    fields = {"incidents": tuple(an_incident(check) for check in checks if check.alarming)} | fields
    return Result(name, day(number), day(number + 1), 3000, 1000, checks or (a_check("ok"),), **fields)


def table(seed, shift=0.0, rows=600):
    generator = np.random.default_rng(seed)
    price = generator.normal(100 + 10 * shift, 10, rows)
    return pa.table(
        {"price": price, "weight": generator.gamma(4, size=rows), "colour": generator.choice(["red", "blue"], rows)}
    )


def write_day(folder, date, shift=0.0, rows=600, filesystem=None, seed=None):
    """One partition, with `price` moved by `shift` standard deviations. Returns its table."""
    # Days that are counted from today are seeded by their age, so that no test depends on when it runs.
    number, today = date.toordinal(), datetime.now(getattr(date, "tzinfo", UTC)).toordinal()
    written = table(seed or (number if number <= day(365).toordinal() else 1000 + today - number), shift, rows)
    options = {"filesystem": filesystem, "basename_template": "part-{i}.parquet"}
    pq.write_to_dataset(written, f"{folder}/date={date:%F}", **options)
    return written


def write_days(folder, numbers, **options):
    return [write_day(folder, day(number), **options) for number in numbers]


def values(text, metric, **labels):
    """The values of a metric's series that have these labels, from exposed text."""
    samples = (sample for family in text_string_to_metric_families(text.decode()) for sample in family.samples)
    return [s.value for s in samples if s.name == metric and labels.items() <= s.labels.items()]
