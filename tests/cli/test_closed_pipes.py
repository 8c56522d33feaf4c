"""`driftmon ... | head`: the command finishes its work and keeps its exit status when nobody reads its output."""

import os
import subprocess
import sys

import pytest

from tests.monitors import day, write_config, write_day, write_days

SPAN = "--start", f"{day(5):%F}", "--end", f"{day(6):%F}"
REPORT = "--html", "report.html", "--fail-on", "critical"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (("check", "shop.yml", "--at", f"{day(6):%F}", *REPORT), 3),
        (("compare", f"data/date={day(0):%F}", f"data/date={day(5):%F}", "--json", *REPORT), 3),
        (("backtest", "shop.yml", *SPAN, *REPORT), 3),
        (("openmetrics", "shop.yml", "--backtest", *SPAN), 0),
        (("validate", "shop.yml", "absent.yml"), 2),
        (("schema",), 0),
    ],
    ids=lambda given: given[0] if isinstance(given, tuple) else None,
)
def test_a_closed_pipe_changes_neither_the_report_nor_the_exit_status(tmp_path, arguments, status):
    write_days(tmp_path / "data", range(3))
    write_day(tmp_path / "data", day(5), shift=3)
    write_config(tmp_path / "shop.yml")
    reader, writer = os.pipe()
    os.close(reader)

    with os.fdopen(writer, "wb") as pipe:
        command = [sys.executable, "-m", "driftmon", *arguments]
        assert subprocess.call(command, cwd=tmp_path, stdout=pipe, stderr=pipe) == status

    assert (tmp_path / "report.html").exists() == ("--html" in arguments)
