"""Reading what a run left in a project's folder."""

import json

import mlflow

from deq_rul.integrations.store import tracking_uri


def measured(folder, fleet="pumps"):
    return json.loads((folder / f"data/08_reporting/{fleet}/metrics.json").read_text())


def manifest(folder, fleet="pumps"):
    return json.loads((folder / f"data/06_models/{fleet}/model.json").read_text())


def client(folder):
    return mlflow.MlflowClient(tracking_uri(folder), tracking_uri(folder))


def runs(folder, query=""):
    """Newest first."""
    return client(folder).search_runs([client(folder).get_experiment_by_name("deq-rul").experiment_id], query)


def artifacts(folder, run):
    return {each.path for path in ("tables", None) for each in client(folder).list_artifacts(run.info.run_id, path)}
