"""The files that are deployed beside the package: the DAG files, the dashboards, the rules and their runbook."""

import re
from pathlib import Path

from driftmon import storage
from driftmon.errors import ConfigError

# The build copies these from the repository into the wheel, under driftmon/bundled.
BUNDLED = (
    "configs/alertmanager/alertmanager.yml",
    "configs/grafana/dashboards.yml",
    "configs/grafana/datasources.yml",
    "configs/prometheus/alerts.yml",
    "configs/prometheus/prometheus.yml",
    "dags/drift_monitors.py",
    "dags/examples/gate_scoring.py",
    "dags/examples/retrain_on_drift.py",
    "dashboards/fleet.json",
    "dashboards/model.json",
    "dashboards/monitor.json",
    "docs/runbook.md",
)


def placed(name: str) -> str:
    """Return a file's path in the bundle. The examples move out of `dags`, from where Airflow would load them."""
    return name.replace("dags/examples/", "examples/dags/")


def write_bundle(folder: Path, runbook_url: str | None = None, *, force: bool = False) -> list[Path]:
    """Write the files under `folder`. One that was edited there is not overwritten."""
    package = Path(__file__).parent.parent
    source = package / "bundled" if (package / "bundled").is_dir() else package.parent  # a wheel, or a checkout
    files = {folder / placed(name): (source / name).read_bytes() for name in BUNDLED}
    if runbook_url:
        if not re.fullmatch(r"https?://[\w.~:/?@!$&*+,;=%-]+", runbook_url):
            raise ConfigError(
                f"{storage.redact(runbook_url)!r} is no address for the runbook. Give an http(s) URL without a #."
            )
        storage.refuse_secret(runbook_url)  # every alert would carry it
        rules = folder / "configs/prometheus/alerts.yml"
        files[rules] = files[rules].replace(b"docs/runbook.md#", runbook_url.encode() + b"#")
    differing = [str(path) for path, data in files.items() if path.exists() and storage.read_bytes(str(path)) != data]
    if differing and not force:
        raise ConfigError(
            f"These files exist, with other content: {', '.join(differing)}. Pass --force to replace them."
        )
    for path, data in files.items():
        storage.write_bytes(str(path), data)
    with storage.failures(str(folder), "write"):
        (folder / "dags/monitors").mkdir(exist_ok=True)  # where the DAG file looks, and a managed Airflow syncs
    return list(files)
