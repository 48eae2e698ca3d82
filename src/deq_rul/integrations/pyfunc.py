"""The model as an MLflow pyfunc."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from deq_rul.errors import InputError
from deq_rul.integrations.request import answer
from deq_rul.predictor import Predictor

# What prediction imports.
REQUIREMENTS = (
    *("joblib", "mlflow", "numba", "numpy", "pandas", "pyarrow", "pydantic"),
    *("pyyaml", "safetensors", "scipy", "threadpoolctl", "torch", "tqdm"),
)


class Pyfunc:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            return pd.DataFrame(answer(self.predictor, model_input, params), dtype=object)
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


def load(path: str) -> Pyfunc:
    return Pyfunc(Predictor.load(path))


def _signature(predictor: Predictor) -> ModelSignature:
    layout = predictor.model.fleet.layout
    # Our own reader checks the cells and says what is missing. MLflow's types would refuse numbered units.
    names = dict.fromkeys([layout.unit or "unit", *layout.reading_columns])
    inputs = [ColSpec(AnyType(), name, required=False) for name in names]
    outputs = [
        ColSpec("string", "unit"),
        ColSpec("string" if layout.calendar else "double", "cycle"),
        ColSpec("double", "rul", required=False),
        *(ColSpec("double", name) for name in ("lower", "upper")),
        *(ColSpec("boolean", name) for name in ("rul_at_least", "upper_at_least")),
        ColSpec("double", "missing"),
        *(ColSpec("string", name) for name in ("status", "notes", "interval_kind")),
    ]
    options = [
        ParamSpec("level", "double", predictor.model.settings.uncertainty.level),
        ParamSpec("spans", "double", [], (-1,)),
        *(ParamSpec(name, "boolean", False) for name in ("all_rows", "uncapped")),
        *(ParamSpec(name, "string", "") for name in ("as_of", "age", "log", "attributes")),
    ]
    return ModelSignature(Schema([*inputs]), Schema([*outputs]), ParamSchema(options))


def model_arguments(predictor: Predictor, folder: Path) -> dict[str, Any]:
    """For `log_model`, of the model saved in `folder`. Its code travels with it, and nothing is pickled."""
    return {
        "loader_module": "deq_rul.serving",
        "data_path": str(folder),
        "code_paths": [str(Path(__file__).parents[1])],
        "signature": _signature(predictor),
        # Without a local suffix such as +cpu, which no index would serve.
        "pip_requirements": [f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS],
    }
