"""Serves reports from Airflow's API server."""

from typing import Any

from airflow.plugins_manager import AirflowPlugin


class ReportPlugin(AirflowPlugin):
    name = "driftmon"

    @property
    def fastapi_apps(self) -> list[Any]:  # type: ignore[override]
        # Every Airflow process loads the plugin, and only the API server should pay for the web application.
        from driftmon.airflow.links import PREFIX
        from driftmon.airflow.reports import app

        return [{"app": app, "url_prefix": PREFIX, "name": "driftmon reports"}]
