"""A window's report, drawn from the history for signed-in users who may read the DAG."""

from airflow.api_fastapi.core_api.security import requires_access_dag
from airflow.models import Variable
from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import HTMLResponse

from driftmon.airflow.connections import stores
from driftmon.airflow.links import history_key
from driftmon.errors import DriftmonError
from driftmon.outputs import history

# Airflow puts no authentication before a plugin's application.
app = FastAPI(dependencies=[Depends(requires_access_dag("GET"))], openapi_url=None)

# The page shows text from the data, so it runs apart from Airflow's origin and can load nothing.
_HEADERS = {
    "Content-Security-Policy": "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'",
    "Cache-Control": "private, no-store",
}


@app.get("/reports/{dag_id}/{monitor}/{stamp}")
def report(dag_id: str, monitor: str, stamp: str) -> HTMLResponse:
    from driftmon.outputs.report import render_report

    location = Variable.get(history_key(dag_id, monitor), default_var=None, deserialize_json=True)
    if location is None:
        raise HTTPException(404, "This DAG has stored no result of that monitor.")
    try:
        with stores(lambda uri: location["connection"]):
            earlier = [entry for entry in history.entries(location["folder"]) if history.stamp(entry.end) <= stamp]
            if not earlier or history.stamp(earlier[-1].end) != stamp:
                raise HTTPException(404, "That window is not in the history, or the API server can't see the history.")
            results = [entry.read() for entry in earlier[-history.TREND_WINDOWS :]]
    except DriftmonError as error:
        raise HTTPException(502, str(error)) from None
    return HTMLResponse(render_report(results[-1], results), headers=_HEADERS)
