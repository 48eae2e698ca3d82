"""Fitting from Python, with no Kedro or MLflow."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from deq_rul.config import Settings, validated
from deq_rul.importing.files import read_table
from deq_rul.importing.sources import Source, ingest
from deq_rul.predictor import Predictor
from deq_rul.stages import fit_lives

Given: TypeAlias = pd.DataFrame | str | Path | Sequence[pd.DataFrame] | Sequence[str | Path]


def fit(
    frame: Given,
    *,
    log: Given | None = None,
    attributes: Given | None = None,
    name: str = "fleet",
    unit: str | None = None,
    time: str | None = None,
    event: str | None = None,
    label: str | None = None,
    conditions: Sequence[str] | None = None,
    ignore: Sequence[str] | str = (),
    failure: Sequence[str | int] | str | int = (),
    renewal: Sequence[str | int] | str | int = (),
    threshold: str | None = None,
    age: str | None = None,
    every: str | float | None = None,
    layout: str | Path | None = None,
    horizon: float | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Predictor:
    """Fit a model on a table of readings, with its maintenance `log` and its register of `attributes`, if any.

    Each table is a DataFrame or a path, or a list of either to put below one another.
    The keywords from `unit` to `layout` are the flags of `deq-rul fit`, which docs/files.md explains. `settings`
    takes the keys of docs/configuration.md, nested or dotted: `{"seed": 7, "training.steps": 2000}`.
    """
    chosen = Settings.parse(settings or {}, {} if horizon is None else {"horizon": horizon})
    description = {
        "name": name,
        "unit": unit,
        "time": time,
        "event": event,
        "label": label,
        "conditions": conditions,
        "ignore": ignore,
        "failure": failure,
        "renewal": renewal,
        "threshold": threshold,
        "age": age,
        "every": every,
        "layout": layout,
    }
    source = validated(Source, description)
    fleet, lives, _ = ingest(source, _table(frame, unit), None, _table(log, unit), _table(attributes, unit))
    return Predictor(fit_lives(lives, fleet, chosen).model)


def _table(given: Any, unit: str | None) -> pd.DataFrame | None:
    parts = given if isinstance(given, list | tuple) else [given]
    if parts and all(isinstance(part, str | Path) for part in parts):
        return read_table([Path(part) for part in parts], unit)
    if parts is given and parts and all(isinstance(part, pd.DataFrame) for part in parts):
        return pd.concat(parts, ignore_index=True)
    return given
