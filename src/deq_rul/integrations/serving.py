"""The model as an MLflow pyfunc, and MLflow's own server for it."""

import os
import signal
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from deq_rul.errors import InputError
from deq_rul.predictor import Predictor

REQUIREMENTS = ("mlflow", "numba", "numpy", "pandas", "pyarrow", "pydantic", "safetensors", "torch")
MAX_ROWS = 1_000_000  # in one request


class _Pyfunc:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            if len(model_input) > MAX_ROWS:
                raise InputError(f"A request may hold {MAX_ROWS:,} rows, not {len(model_input):,}. Split it by unit.")
            table = self.predictor.predict(model_input, **(params or {}))
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        if table["cycle"].dtype.kind == "M":
            table["cycle"] = table["cycle"].astype(str)
        return table.astype(object).where(table.notna(), None)  # JSON has no NaN


def _load_pyfunc(path: str) -> _Pyfunc:
    """MLflow's entry point."""
    return _Pyfunc(Predictor.load(path))


def _signature(predictor: Predictor) -> ModelSignature:
    layout, level = predictor.manifest.origin.layout, predictor.manifest.settings.uncertainty.level
    required = [name for name in (layout.unit, layout.time, *layout.conditions) if name]
    optional = [*layout.sensors, *([] if layout.unit else ["unit"])]
    # Cells are checked by our own reader. MLflow's types would refuse whole numbers, or numbered units.
    inputs = [ColSpec(AnyType(), name, required=name in required) for name in (*required, *optional)]
    outputs = [
        ColSpec("string", "unit"),
        ColSpec("string" if layout.calendar else "double", "cycle"),
        ColSpec("double", "rul", required=False),
        *(ColSpec("double", name) for name in ("lower", "upper")),
        *(ColSpec("boolean", name) for name in ("rul_at_least", "upper_at_least")),
        ColSpec("double", "missing"),
        ColSpec("string", "status"),
    ]
    options = [ParamSpec("level", "double", level), ParamSpec("all_rows", "boolean", False)]
    return ModelSignature(Schema([*inputs]), Schema([*outputs]), ParamSchema(options))


def model_arguments(folder: Path) -> dict[str, Any]:
    """For `mlflow.pyfunc.save_model` and `log_model`. The code travels with the model, and nothing is pickled."""
    return {
        "loader_module": __name__,
        "data_path": str(folder),
        "code_paths": [str(Path(__file__).parent)],
        "signature": _signature(Predictor.load(folder)),
        # Without a local suffix such as +cpu, which no index would serve.
        "pip_requirements": [f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS],
    }


def serve(folder: Path, host: str, port: int) -> int:
    """Serve until interrupted, and return the server's exit status."""
    with tempfile.TemporaryDirectory() as scratch:
        saved = str(Path(scratch, "model"))
        mlflow.pyfunc.save_model(saved, **(model_arguments(folder) | {"code_paths": None}))
        command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", saved, "--env-manager", "local"]
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
        with subprocess.Popen(
            [*command, "--host", host, "--port", str(port)], env=os.environ | {"PATH": path}, cwd=scratch
        ) as server:
            for stop in (signal.SIGINT, signal.SIGTERM):
                signal.signal(stop, lambda *_: server.terminate())
            return max(server.wait(), 0)
