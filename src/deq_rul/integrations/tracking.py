"""After a run, its outputs go to MLflow: a child run for each fleet, under kedro-mlflow's run."""

import json
import math
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from kedro.framework.context import KedroContext
from kedro.framework.hooks import hook_impl
from kedro.io import CatalogProtocol
from kedro.pipeline import Node, Pipeline

from deq_rul.config import merge
from deq_rul.errors import InputError
from deq_rul.integrations import store
from deq_rul.integrations.datasets import stored_file
from deq_rul.integrations.loader import current_loader
from deq_rul.integrations.namespaces import nodes_by_fleet
from deq_rul.integrations.parameters import leaves
from deq_rul.integrations.stamps import settings_of
from deq_rul.predictor import Predictor
from deq_rul.spreadsheet import write_csv

if TYPE_CHECKING:
    from mlflow.entities import Run

# MLflow is imported where it is used: Kedro loads this module for every command, and its log level is read on import.

TABLES = ("importances", "curves", "predictions", "in_service", "summary")  # and any `*_table`
FILES = ("report", "plan_report", "audit_result", "drift_result")  # and any `*_figure`
MEASUREMENTS = {"metrics": "", "audit_result": "audit.", "drift_result": "drift."}  # dataset -> its keys' prefix
TABLE_FIGURES = 5  # significant figures in the tables that MLflow shows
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


@contextmanager
def ending_open_runs() -> Iterator[None]:
    """A run that is interrupted, or fails while it is logged, would otherwise be recorded as finished."""
    import mlflow

    outer = mlflow.active_run()
    try:
        yield
    except BaseException as error:
        with suppress(mlflow.MlflowException):  # the store may be what failed
            while mlflow.active_run() not in (None, outer):
                mlflow.end_run("FAILED" if isinstance(error, Exception) else "KILLED")
        raise


def _shortened(table: pd.DataFrame) -> pd.DataFrame:
    """With fractions rounded to TABLE_FIGURES. No digit before the point is lost, so times stay as they are."""
    numbers = table.select_dtypes("floating").astype(float)
    magnitude = np.floor(np.log10(numbers.abs().where(np.isfinite(numbers) & (numbers != 0), 1)))
    scale = 10 ** (TABLE_FIGURES - 1 - magnitude).clip(0, 20)
    shortened = table.copy()
    shortened[numbers.columns] = (numbers * scale).round() / scale
    return shortened


def _log_outputs(run: "Run", outputs: Mapping[str, str], catalog: CatalogProtocol) -> None:
    """`outputs` maps short names to the catalog's. They are read through the catalog, so any dataset will do."""
    import mlflow

    with tempfile.TemporaryDirectory() as scratch:
        tables = Path(scratch, "tables")  # Compare shows only top-level files side by side
        for short, name in outputs.items():
            if short in TABLES or short.endswith("_table"):
                tables.mkdir(exist_ok=True)
                write_csv(_shortened(catalog.load(name)), tables / f"{short.removesuffix('_table')}.csv")
            elif (short in FILES or short.endswith("_figure")) and (file := stored_file(catalog[name])):
                filesystem, path = file
                Path(scratch, short.removesuffix("_figure") + path.suffix).write_bytes(filesystem.cat_file(str(path)))
        mlflow.MlflowClient().log_artifacts(run.info.run_id, scratch)


def _log_values(run: "Run", parameters: Mapping[str, Any], values: Mapping[str, Any], steps: Any = ()) -> None:
    """Numbers among `values` are metrics, and the rest are tags. `steps` holds (metric, value, step)."""
    import mlflow
    from mlflow.entities import Metric, Param, RunTag

    now = int(1000 * time.time())
    points = [*((name, value, 0) for name, value in values.items() if type(value) in (int, float)), *steps]
    mlflow.MlflowClient().log_batch(
        run.info.run_id,
        [Metric(name, value, now, step) for name, value, step in points if math.isfinite(value)],
        [Param(name, str(value)) for name, value in parameters.items()],
        [RunTag(name, str(value)) for name, value in values.items() if isinstance(value, str | bool | list)],
    )


def _training_steps(curves: pd.DataFrame) -> list[tuple[str, float, int]]:
    means = curves.drop(columns=["member", "seconds"], errors="ignore").groupby("epoch").mean()
    return [(f"training_{name}", value, int(epoch)) for name in means for epoch, value in means[name].items()]


def _blend_values(predictor: Predictor) -> dict[str, Any]:
    model = predictor.model
    values = {"verdict": model.blend.verdict, "interval_kind": model.calibration.interval_kind}
    for row in model.blend.table().to_dict("records"):
        values[f"out_of_fold_rmse.{row['estimator']}"] = row["rmse"]
        values[f"weight.{row['estimator']}"] = row["weight"]
    return values


def _register(predictor: Predictor, name: str) -> None:
    import mlflow
    from mlflow.utils.logging_utils import disable_logging, enable_logging

    from deq_rul.integrations.pyfunc import model_arguments

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, predictor.model.fleet.name)
        predictor.save(folder)
        disable_logging()  # it prints each step of the registration
        try:
            mlflow.pyfunc.log_model(name="model", registered_model_name=name, **model_arguments(predictor, folder))
        finally:
            enable_logging()


def _log_fleet(parent: "Run", fleet: str, label: str, nodes: list[Node], catalog: CatalogProtocol) -> None:
    """A child run with the settings that were used and the outputs, and beneath it a run for each study variant."""
    import mlflow

    outputs = {name.removeprefix(f"{fleet}."): name for node in nodes for name in node.outputs}
    used: dict[str, Any] = {}
    values: dict[str, Any] = {}
    title = fleet
    if any(f"{fleet}.model" in (*node.inputs, *node.outputs) for node in nodes):
        predictor = catalog.load(f"{fleet}.model")
        used = leaves(predictor.model.settings.model_dump(exclude={"compute", "maintenance"}))
        values = _blend_values(predictor)
        title = predictor.model.fleet.title
    for node in nodes:
        used |= {key: value for key, value in settings_of(node, catalog).items() if not key.startswith("studies.")}
    for short in MEASUREMENTS.keys() & outputs.keys():
        values |= {MEASUREMENTS[short] + key: value for key, value in leaves(catalog.load(outputs[short])).items()}
    steps = _training_steps(catalog.load(outputs["curves"])) if "curves" in outputs else []

    def child(name: str, **tags: str) -> Any:
        experiment = parent.info.experiment_id
        return mlflow.start_run(experiment_id=experiment, run_name=name, nested=True, tags={"fleet": fleet, **tags})

    with child(f"{title}: {label}") as run:
        _log_values(run, used, {_valid_key(key): value for key, value in values.items()}, steps)
        _log_outputs(run, outputs, catalog)
        if "model" in outputs:
            _register(predictor, model_name(fleet))
        for row in catalog.load(outputs["studies_table"]).to_dict("records") if "studies_table" in outputs else []:
            with child(row["variant"], study=row["study"]) as variant:
                measured = {f"study_{key}": value for key, value in row.items() if not isinstance(value, str)}
                _log_values(variant, leaves(json.loads(row["changes"])), measured)


def _valid_key(key: str) -> str:
    return "".join(letter if letter.isalnum() or letter in "_-. " else "_" for letter in key)


def _label(run_params: Mapping[str, Any]) -> str:
    """What tells this run from others: its pipelines, its environment, its time and its own settings."""
    pipelines = "+".join(run_params["pipeline_names"] or ["full"])
    given = leaves({key: value for key, value in run_params["runtime_params"].items() if key not in ("fleets", "data")})
    words = [pipelines, run_params["env"], time.strftime("%m-%d %H:%M:%S"), *(f"{k}={v}" for k, v in given.items())]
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
        import mlflow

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
        import mlflow

        if (parent := mlflow.active_run()) is None:
            return
        for fleet, nodes in nodes_by_fleet(pipeline, current_loader().fleets).items():
            _log_fleet(parent, fleet, self._label, nodes, catalog)
        _log_outputs(parent, {name: name for name in pipeline.all_outputs() & {"summary", "report"}}, catalog)
