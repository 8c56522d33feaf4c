"""Timing whole processes. As a script, it runs a command and reports on it."""

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

DRIFTMON = Path(sys.executable).with_name("driftmon")


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def cost(command, repeats=1, **environment):
    """The quickest of some runs."""
    # A child's peak memory starts from its parent's, so a small process in between does the measuring.
    measure = [sys.executable, "-S", __file__, *map(str, command)]
    runs = (
        subprocess.run(measure, capture_output=True, text=True, env=os.environ | environment) for _ in range(repeats)
    )
    return min(Cost(*json.loads(run.stdout or sys.exit(run.stderr))) for run in runs)


if __name__ == "__main__":
    started = time.perf_counter()
    output = subprocess.run(sys.argv[1:], check=True, stdout=subprocess.PIPE, text=True).stdout
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(json.dumps([seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), output]))
