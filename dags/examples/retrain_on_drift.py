"""Retrain when the flights monitor finds drift: once for each incident, and never on broken data."""

from airflow.sdk import dag, task

from driftmon.airflow.episodes import drift_asset

DRIFT = drift_asset("flights")


@dag(schedule=[DRIFT], tags=["driftmon", "example"])
def retrain_on_drift():
    @task
    def retrain(triggering_asset_events=None):
        """Put your training here. The event says which window drifted, and in which features."""
        drift = [event.extra for event in triggering_asset_events[DRIFT]]
        print("Retraining after:", drift or "a manual trigger")
        return drift

    retrain()


retrain_on_drift()
