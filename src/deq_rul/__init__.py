"""Remaining useful life with calibrated intervals, from a deep equilibrium model."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from deq_rul.errors import InputError

if TYPE_CHECKING:
    from deq_rul.api import fit
    from deq_rul.predictor import Predictor

__all__ = ["InputError", "Predictor", "fit"]

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")


def __getattr__(name: str) -> Any:
    """Load torch on first use, so that `deq-rul --help` does not wait for it."""
    homes = {"fit": "deq_rul.api", "Predictor": "deq_rul.predictor"}
    if name not in homes:
        raise AttributeError(f"module 'deq_rul' has no attribute '{name}'")
    return getattr(import_module(homes[name]), name)
