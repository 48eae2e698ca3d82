"""MLflow's own pages, opened on the fleets side by side."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from pathlib import Path
from urllib.parse import quote

import mlflow

from deq_rul.errors import InputError
from deq_rul.integrations import store

HOST = "127.0.0.1"
SERVER_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # a list of language models, which it would download
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # worker processes that score language models
    "MLFLOW_LOGGING_LEVEL": "ERROR",
}


def comparison_page(experiment: str) -> str:
    """The address, after the host, of the newest reported fit of each fleet."""
    finished_fits = "tags.scored_on != '' AND attributes.status = 'FINISHED'"
    reported = mlflow.MlflowClient().search_runs([experiment], finished_fits)
    newest = {run.data.tags["fleet"]: run.info.run_id for run in reversed(reported)}
    if not newest:
        raise InputError("MLflow holds no fit to compare. Run `deq-rul fit` or `kedro run` first.")
    runs = [newest[fleet] for fleet in sorted(newest)]
    if len(runs) == 1:
        return f"/#/experiments/{experiment}/runs/{runs[0]}"
    return f"/#/compare-runs?runs={quote(json.dumps(runs))}&experiments={quote(json.dumps([experiment]))}"


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def browse(root: Path, port: int, open_browser: bool) -> int:
    """Serve the pages until interrupted, and return the server's exit status."""
    if not store.exists(root):
        raise InputError(f"There is no {store.DATABASE} here. Run this in the folder where you fitted.")
    page = comparison_page(store.open_experiment(root))
    uri = mlflow.get_tracking_uri()

    def announce(address: str) -> None:
        print(address, flush=True)
        if open_browser:
            webbrowser.open(address)

    if uri.startswith(("http://", "https://")):  # a tracking server has pages of its own
        announce(uri.rstrip("/") + page)
        return 0
    if _is_listening(port):
        raise InputError(f"Port {port} is in use. Choose another with --port.")
    options = ["--backend-store-uri", uri, "--host", HOST, "--port", str(port), "--workers", "1"]
    command = [sys.executable, "-m", "mlflow", "server", *options, "--uvicorn-opts", "--log-level warning"]
    # In a process group of its own, which is how its worker can be stopped with it.
    with subprocess.Popen(command, env=os.environ | SERVER_ENVIRONMENT, start_new_session=True) as server:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            while server.poll() is None and not _is_listening(port):
                time.sleep(0.1)
            if server.poll() is None:
                announce(f"http://{HOST}:{port}{page}")
            return server.wait()
        except KeyboardInterrupt:
            os.killpg(server.pid, signal.SIGTERM)
            return 0
