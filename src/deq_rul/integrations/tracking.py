"""What is logged to MLflow, and under which names."""

import json
import math
import time
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.entities import Metric, Param, Run

from deq_rul.config import Settings
from deq_rul.integrations.serving import model_arguments


def active_run() -> Run | None:
    return mlflow.active_run()


def log_files(run: Run, files: Sequence[Path]) -> None:
    client = mlflow.MlflowClient()
    for file in files:
        folder = "tables" if file.suffix == ".csv" else None  # Compare shows only top-level files side by side
        client.log_artifact(run.info.run_id, str(file), folder)


def _log_values(
    run: Run, parameters: Mapping[str, Any], metrics: Mapping[str, Any], curves: pd.DataFrame | None = None
) -> None:
    now = int(1000 * time.time())
    flat = pd.json_normalize(dict(parameters)).iloc[0] if parameters else {}
    points = [(name, value, 0) for name, value in metrics.items() if type(value) in (int, float)]
    if curves is not None:
        means = curves.drop(columns=["member", "seconds"]).groupby("epoch").mean()
        points += [(f"training_{name}", value, epoch) for (epoch, name), value in means.stack().items()]
    mlflow.MlflowClient().log_batch(
        run.info.run_id,
        [Metric(name, value, now, step) for name, value, step in points if math.isfinite(value)],
        [Param(name, str(value)) for name, value in flat.items()],
    )


def log_fleet(
    parent: Run,
    fleet: str,
    settings: Settings | dict[str, Any],
    files: Sequence[Path],
    model: Path | None,
    metrics: dict[str, Any] | None = None,
    curves: pd.DataFrame | None = None,
    studies_table: pd.DataFrame | None = None,
) -> None:
    """A child run with the fleet's settings and outputs, and beneath it a run for each study variant."""
    metrics, experiment = metrics or {}, parent.info.experiment_id
    tags = {"fleet": fleet} | {name: str(metrics[name]) for name in ("simulated", "scored_on") if name in metrics}
    name = f"{fleet} (simulated)" if metrics.get("simulated") else fleet
    with mlflow.start_run(experiment_id=experiment, run_name=name, nested=True, tags=tags) as run:
        _log_values(run, Settings.model_validate(settings).model_dump(), metrics, curves)
        log_files(run, files)
        if model is not None:
            warnings.filterwarnings("ignore", ".*An input example was not provided")  # it would copy users' data
            mlflow.pyfunc.log_model(name="model", registered_model_name=fleet, **model_arguments(model))
        for row in [] if studies_table is None else studies_table.to_dict("records"):
            tags = {"fleet": fleet, "study": row["study"]}
            with mlflow.start_run(experiment_id=experiment, run_name=row["variant"], nested=True, tags=tags) as variant:
                _log_values(variant, json.loads(row["changes"]), {f"study_{k}": v for k, v in row.items()})
