"""What is logged to an MLflow run, and under which names. Nothing here needs Kedro."""

import math
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import mlflow
import numpy as np
import pandas as pd
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.utils.logging_utils import disable_logging, enable_logging

from deq_rul.integrations import store
from deq_rul.integrations.parameters import leaves
from deq_rul.integrations.pyfunc import model_arguments
from deq_rul.predictor import Predictor

TABLE_FIGURES = 5  # significant figures in the tables that MLflow shows
METRIC_FIGURES = 7  # as many as a column of its list of runs has room for


@contextmanager
def ending_open_runs() -> Iterator[None]:
    """A run that is interrupted, or fails while it is logged, would otherwise be recorded as finished."""
    outer = mlflow.active_run()
    try:
        yield
    except BaseException as error:
        with suppress(mlflow.MlflowException):  # the store may be what failed
            while mlflow.active_run() not in (None, outer):
                mlflow.end_run("FAILED" if isinstance(error, Exception) else "KILLED")
        raise


def shortened(table: pd.DataFrame) -> pd.DataFrame:
    """With fractions rounded to TABLE_FIGURES. No digit before the point is lost, so times stay as they are."""
    numbers = table.select_dtypes("floating").astype(float)
    magnitude = np.floor(np.log10(numbers.abs().where(np.isfinite(numbers) & (numbers != 0), 1)))
    scale = 10 ** (TABLE_FIGURES - 1 - magnitude).clip(0, 20)
    shortened = table.copy()
    shortened[numbers.columns] = (numbers * scale).round() / scale
    return shortened


def _rounded(value: float) -> float:
    return value if value == int(value) else float(f"{value:.{METRIC_FIGURES}g}")


def _valid_key(key: str) -> str:
    return "".join(letter if letter.isalnum() or letter in "_-. " else "_" for letter in key)


def log_values(run: Run, parameters: Mapping[str, Any], values: Mapping[str, Any], steps: Any = ()) -> None:
    """Numbers among `values` are metrics, and the rest are tags. `steps` holds (metric, value, step)."""
    now = int(1000 * time.time())
    points = [*((name, value, 0) for name, value in values.items() if type(value) in (int, float)), *steps]
    mlflow.MlflowClient().log_batch(
        run.info.run_id,
        [Metric(_valid_key(name), _rounded(value), now, step) for name, value, step in points if math.isfinite(value)],
        [Param(_valid_key(name), str(value)) for name, value in parameters.items()],
        [
            RunTag(_valid_key(name), str(value))
            for name, value in values.items()
            if isinstance(value, str | bool | list)
        ],
    )


def training_steps(curves: pd.DataFrame) -> list[tuple[str, float, int]]:
    means = curves.drop(columns=["member", "seconds"], errors="ignore").groupby("epoch").mean()
    return [(f"training_{name}", value, int(epoch)) for name in means for epoch, value in means[name].items()]


def blend_values(predictor: Predictor) -> dict[str, Any]:
    model = predictor.model
    values = {"verdict": model.blend.verdict, "interval_kind": model.calibration.interval_kind}
    for row in model.blend.table().to_dict("records"):
        values[f"out_of_fold_rmse.{row['estimator']}"] = row["rmse"]
        values[f"weight.{row['estimator']}"] = row["weight"]
    return values


def register(predictor: Predictor, name: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, predictor.model.fleet.name)
        predictor.save(folder)
        disable_logging()  # it prints each step of the registration
        try:
            mlflow.pyfunc.log_model(name="model", registered_model_name=name, **model_arguments(predictor, folder))
        finally:
            enable_logging()


def model_settings(predictor: Predictor) -> dict[str, Any]:
    """Those that the model was fitted with."""
    return leaves(predictor.model.settings.model_dump(exclude={"compute", "maintenance"}))


def moment() -> str:
    return time.strftime("%m-%d %H:%M:%S")


def log_audit(root: Path, predictor: Predictor, outcome: dict[str, Any], terms: dict[str, Any]) -> None:
    """For `deq-rul audit`, under the names that the `audit` pipeline gives."""
    fleet = predictor.model.fleet
    experiment = store.open_experiment(root)
    name = f"{fleet.title}: audit {moment()}"
    with mlflow.start_run(experiment_id=experiment, run_name=name, tags={"fleet": fleet.name}) as run:
        log_values(run, model_settings(predictor) | leaves(terms, "audit"), leaves(outcome, "audit"))
