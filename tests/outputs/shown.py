"""Results made by hand, for the tests of what is shown to people."""

import base64
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

from driftmon.result import Check, Limits, Result, worst_first

FIRST_DAY = datetime(2013, 2, 8, tzinfo=UTC)


def check(feature, score, kind="distribution", **more):
    """Warns from 0.1 and is critical from 0.25."""
    return Check(
        kind, feature, score=score, **{"distance": score and 40 * score, "thresholds": Limits(0.1, 0.25)} | more
    )


def result(*checks, day=0, **more):
    start = FIRST_DAY + timedelta(day)
    return Result("flights", start, start + timedelta(1), 27_004, 930, tuple(sorted(checks, key=worst_first)), **more)


def svg_of(uri):
    return base64.b64decode(uri.partition(",")[2]).decode()


def texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]
