"""MLflow's own pages, opened on the fleets side by side."""

import json
import os
import socket
import warnings
import webbrowser
from pathlib import Path

import mlflow
import uvicorn
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from deq_rul.errors import InputError
from deq_rul.integrations import store

HOST = "127.0.0.1"
VIEW = "fleets"
COLUMNS = ("rmse", "rmse_age_only", "coverage", "interval_width", "saving_on_fixed_age")


def comparison_page(experiment: str) -> str:
    """Save a view of each fleet's newest fit, with the main metrics. Return its address after the host.

    It is the table of runs, as MLflow's Compare page hides its list of artifacts and lets its labels slip.
    """
    client = mlflow.MlflowClient()
    reported = client.search_runs([experiment], "tags.scored_on != '' AND attributes.status = 'FINISHED'")
    newest = {run.data.tags["fleet"]: run for run in reversed(reported)}.values()
    if not newest:
        raise InputError("MLflow holds no fit to compare. Run `deq-rul fit` or `kedro run` first.")
    chosen = ", ".join(f"'{run.info.run_id}'" for run in newest)
    view = {
        "searchFilter": f"attributes.run_id IN ({chosen})",
        "orderByKey": "tags.`fleet`",
        "orderByAsc": True,
        "selectedColumns": [f"metrics.`{name}`" for name in COLUMNS],
    }
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{VIEW}", json.dumps(view))
    return f"/#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={VIEW}"


def _pages(uri: str, root: Path) -> ASGIApp:
    """MLflow's server without its assistant, which looks for language models on this machine and can run commands."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""  # a list of language models, which it would download
    with warnings.catch_warnings(action="ignore"):
        from mlflow.server import constants

        os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = uri
        os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = (root / store.ARTIFACTS).as_uri()
        from mlflow.server.fastapi_app import app

    async def without_assistant(scope: Scope, receive: Receive, send: Send) -> None:
        handler = Response(status_code=404) if "/mlflow/assistant" in scope["path"] else app
        await handler(scope, receive, send)

    return without_assistant


def _announce(address: str, open_browser: bool) -> None:
    print(address, flush=True)
    if open_browser:
        webbrowser.open(address)


def browse(root: Path, port: int, open_browser: bool) -> None:
    """Serve the pages until interrupted."""
    if not store.exists(root):
        raise InputError(f"There is no {store.DATABASE} here. Run this in the folder where you fitted.")
    page = comparison_page(store.open_experiment(root))
    uri = mlflow.get_tracking_uri()
    if uri.startswith(("http://", "https://")):  # a tracking server has pages of its own
        _announce(uri.rstrip("/") + page, open_browser)
        return
    server = uvicorn.Server(uvicorn.Config(_pages(uri, root), lifespan="off", log_level="warning"))
    with socket.create_server((HOST, port)) as listening:
        _announce(f"http://{HOST}:{listening.getsockname()[1]}{page}", open_browser)
        server.run([listening])
