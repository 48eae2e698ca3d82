"""After a run, its outputs go to MLflow: a child run for each fleet, under kedro-mlflow's run."""

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mlflow
from kedro.framework.context import KedroContext
from kedro.framework.hooks import hook_impl
from kedro.io import CatalogProtocol
from kedro.pipeline import Node, Pipeline
from mlflow.entities import Run

from deq_rul.config import merge
from deq_rul.errors import InputError
from deq_rul.integrations import runs, store
from deq_rul.integrations.datasets import stored_file
from deq_rul.integrations.loader import current_loader
from deq_rul.integrations.namespaces import nodes_by_fleet
from deq_rul.integrations.parameters import leaves
from deq_rul.integrations.stamps import settings_of
from deq_rul.spreadsheet import write_csv

TABLES = ("importances", "curves", "predictions", "in_service", "summary")  # and any `*_table`
PAGES = ("report", "plan_report")
LONGEST_NAME = 80


def model_name(fleet: str) -> str:
    """In the registry. Unity Catalog's names are `<catalog>.<schema>.<name>`."""
    return current_loader()["globals"].get("registry_prefix", "") + fleet


def check_model_name(name: str, registry_uri: str) -> None:
    if registry_uri.startswith(("databricks-uc", "uc:")) and name.count(".") != 2:
        raise InputError(
            f"Unity Catalog cannot register a model named '{name}'. "
            "Set `registry_prefix: <catalog>.<schema>.` in conf/local/globals.yml."
        )


def _log_outputs(run: Run, outputs: Mapping[str, str], catalog: CatalogProtocol) -> None:
    """`outputs` maps short names to the catalog's. They are read through the catalog, so any dataset will do."""
    with tempfile.TemporaryDirectory() as scratch:
        tables = Path(scratch, "tables")  # Compare shows only top-level files side by side
        for short, name in outputs.items():
            if short in TABLES or short.endswith("_table"):
                tables.mkdir(exist_ok=True)
                write_csv(runs.shortened(catalog.load(name)), tables / f"{short.removesuffix('_table')}.csv")
            elif (short in PAGES or short.endswith("_figure")) and (file := stored_file(catalog[name])):
                filesystem, path = file
                Path(scratch, short.removesuffix("_figure") + path.suffix).write_bytes(filesystem.cat_file(str(path)))
        mlflow.MlflowClient().log_artifacts(run.info.run_id, scratch)


def _is_clutter(key: str, value: Any) -> bool:
    """The definitions of the studies, and the ways of describing data that were not used."""
    return key.startswith("studies.") or (key.startswith("data.") and value in (None, []))


def _log_fleet(parent: Run, fleet: str, label: str, nodes: list[Node], catalog: CatalogProtocol) -> None:
    """A child run with the settings that were used and the outputs, and beneath it a run for each study variant."""
    outputs = {name.removeprefix(f"{fleet}."): name for node in nodes for name in node.outputs}
    used: dict[str, Any] = {}
    values: dict[str, Any] = {}
    title = fleet
    if any(f"{fleet}.model" in (*node.inputs, *node.outputs) for node in nodes):
        predictor = catalog.load(f"{fleet}.model")
        used = runs.model_settings(predictor)
        values = runs.blend_values(predictor)
        title = predictor.model.fleet.title
    for node in nodes:
        used |= settings_of(node, catalog)
    used = {key: value for key, value in used.items() if not _is_clutter(key, value)}
    for short, name in outputs.items():
        if short == "metrics" or short.endswith("_result"):
            values |= leaves(catalog.load(name), "" if short == "metrics" else short.removesuffix("_result"))
    steps = runs.training_steps(catalog.load(outputs["curves"])) if "curves" in outputs else []

    def child(name: str, **tags: str) -> Any:
        experiment = parent.info.experiment_id
        return mlflow.start_run(experiment_id=experiment, run_name=name, nested=True, tags={"fleet": fleet, **tags})

    with child(f"{title}: {label}") as run:
        runs.log_values(run, used, values, steps)
        _log_outputs(run, outputs, catalog)
        if "model" in outputs:
            runs.register(predictor, model_name(fleet))
        for row in catalog.load(outputs["studies_table"]).to_dict("records") if "studies_table" in outputs else []:
            with child(row["variant"], study=row["study"]) as variant:
                measured = {f"study_{key}": value for key, value in row.items() if not isinstance(value, str)}
                runs.log_values(variant, leaves(json.loads(row["changes"])), measured)


def _label(run_params: Mapping[str, Any]) -> str:
    """What tells this run from others: its pipelines, its environment, its time and its own settings."""
    pipelines = "+".join(run_params["pipeline_names"] or ["full"])
    given = leaves({key: value for key, value in run_params["runtime_params"].items() if key not in ("fleets", "data")})
    words = [pipelines, run_params["env"], runs.moment(), *(f"{k}={v}" for k, v in given.items())]
    return " ".join(filter(None, words))[:LONGEST_NAME]


class TrackingHooks:
    def __init__(self) -> None:
        self._label = ""

    @hook_impl(tryfirst=True)  # before kedro-mlflow reads its settings
    def after_context_created(self, context: KedroContext) -> None:
        """Unless another store is named, use the one in the project's folder."""
        loader = context.config_loader
        configured = loader["mlflow"]
        if os.environ.get("MLFLOW_TRACKING_URI") or leaves(configured).get("server.mlflow_tracking_uri"):
            return
        experiment = configured["tracking"]["experiment"]
        store.prepare(context.project_path, experiment["name"], **experiment.get("create_experiment_kwargs", {}))
        loader["mlflow"] = merge(configured, {"server.mlflow_tracking_uri": store.tracking_uri(context.project_path)})

    @hook_impl(trylast=True)  # after kedro-mlflow has started the parent run
    def before_pipeline_run(self, run_params: dict[str, Any], pipeline: Pipeline) -> None:
        if (parent := mlflow.active_run()) is None:  # tracking is disabled for this pipeline
            return
        fleets = nodes_by_fleet(pipeline, current_loader().fleets)
        for fleet in fleets:
            if f"{fleet}.model" in pipeline.all_outputs():
                check_model_name(model_name(fleet), mlflow.get_registry_uri())
        self._label = _label(run_params)
        if parent.info.run_name == "+".join(run_params["pipeline_names"] or ["__default__"]):  # not one the user chose
            mlflow.MlflowClient().update_run(parent.info.run_id, name=f"{self._label} of {', '.join(fleets)}"[:250])

    @hook_impl(tryfirst=True)  # before kedro-mlflow ends the parent run
    def after_pipeline_run(self, pipeline: Pipeline, catalog: CatalogProtocol) -> None:
        if (parent := mlflow.active_run()) is None:
            return
        for fleet, nodes in nodes_by_fleet(pipeline, current_loader().fleets).items():
            _log_fleet(parent, fleet, self._label, nodes, catalog)
        _log_outputs(parent, {name: name for name in pipeline.all_outputs() & {"summary", "report"}}, catalog)
