"""The other tools, each in an environment of its own. As a script: `peers.py NAME REFERENCE LIVE [--warm]`."""

import os
import subprocess
import sys
import time
from pathlib import Path

REQUIREMENTS = {"evidently": ["evidently==0.7.23", "pandas<3.1"], "nannyml": ["nannyml==0.13.1", "statsmodels"]}
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "NML_DISABLE_USAGE_LOGGING": "1"}
HOME = Path(__file__).parents[1] / ".tools" / "peers"


def command(name, reference, live):
    """How to run a peer, after installing it if need be."""
    python, uv = HOME / name / "bin" / "python", [sys.executable, "-m", "uv", "--quiet"]
    environment = os.environ | {"UV_SYSTEM_CERTS": "1"}
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, HOME / name], check=True, env=environment)
    install = [*uv, "pip", "install", "--compile-bytecode", "--python", python, "pyarrow", *REQUIREMENTS[name]]
    subprocess.run(install, check=True, env=environment)
    return [python, __file__, name, reference, live]


def evidently():
    from evidently import Report
    from evidently.presets import DataDriftPreset

    return lambda reference, live: Report([DataDriftPreset()]).run(live, reference).dict()


def nannyml():
    from nannyml import UnivariateDriftCalculator

    def run(reference, live):
        # The whole live side is one window, as it is for the others.
        calculator = UnivariateDriftCalculator(
            list(reference),
            continuous_methods=["wasserstein"],
            categorical_methods=["jensen_shannon"],
            chunk_size=len(live),
        )
        return calculator.fit(reference).calculate(live).to_df()

    return run


def driftmon():
    from driftmon import compare

    return compare


if __name__ == "__main__":
    os.environ.update(NO_TELEMETRY)
    import pandas as pd

    tool = {"evidently": evidently, "nannyml": nannyml, "driftmon": driftmon}[sys.argv[1]]()
    frames, times = [pd.read_parquet(path) for path in sys.argv[2:4]], []
    for _ in range(5 if "--warm" in sys.argv else 1):
        started = time.perf_counter()
        tool(*frames)
        times.append(time.perf_counter() - started)
    print(min(times))
