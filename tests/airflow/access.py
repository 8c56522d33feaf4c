"""Airflow's simple auth manager has no permissions for single DAGs. This one has the least that a test needs."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class PerDagAuthManager(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **request):
        if user.username == "outsider":
            return details is not None and details.id == "upstream"
        return super().is_authorized_dag(user=user, details=details, **request)
