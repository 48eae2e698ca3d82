"""Fitting from Python, with no Kedro or MLflow."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from deq_rul.config import Settings
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.layout import Hints
from deq_rul.importing.convert import to_lives
from deq_rul.importing.proposal import understand
from deq_rul.predictor import Predictor
from deq_rul.stages import fit_lives

log = logging.getLogger(__name__)


def fit(
    frame: pd.DataFrame,
    *,
    name: str = "fleet",
    unit: str | None = None,
    time: str | None = None,
    event: str | None = None,
    label: str | None = None,
    conditions: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    horizon: float | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Predictor:
    """Fit a model on histories, a row for each unit and time.

    Columns that are not named are inferred where there is one reading. `settings` takes the keys of
    docs/configuration.md, nested or dotted: `{"seed": 7, "training.steps": 2000}`.
    """
    chosen = Settings.parse(settings or {}, {} if horizon is None else {"horizon": horizon})
    hints = {
        "unit": unit,
        "time": time,
        "event": event,
        "label": label,
        "conditions": conditions,
        "ignore": ignore,
    }
    layout = understand(frame, Hints.model_validate(hints))
    log.info("Understood the columns of %s as:\n%s", name, layout.describe())
    origin = FleetInfo(name=name, kind="files", layout=layout)
    return fit_lives(to_lives(frame, layout, run_to_failure=True), origin, chosen).predictor
