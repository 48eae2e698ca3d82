"""The page that goes with a maintenance plan."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deq_rul.errors import InputError
from deq_rul.fleet.lives import Lives
from deq_rul.predictor import Predictor
from deq_rul.reporting.report import MAX_UNITS
from deq_rul.reporting.report import plan_page as render
from deq_rul.storage import replacing


def plan_page(
    predictor: Predictor,
    lives: Lives,
    plan: pd.DataFrame,
    *,
    lead_time: Any,
    failure_cost: Any,
    level: float | None = None,
    capacity: int | None = None,
    period: Any = None,
    source: str = "",
) -> str:
    level = level or predictor.model.settings.uncertainty.level
    urgent = plan["unit"].head(MAX_UNITS)
    shown = lives.keep_units(np.asarray(pd.Index(lives.units).isin(urgent)))
    rows = predictor.predict(shown, level=level, all_rows=True).assign(age=shown.age)
    terms = {"lead_time": predictor.model.fleet.layout.span(lead_time), "failure_cost": float(failure_cost)}
    return render(plan, rows, predictor.explain(shown).loc[urgent], predictor.model.fleet, level=level, **terms)


def write_plan_report(path: Path, predictor: Predictor, lives: Lives, plan: pd.DataFrame, **terms: Any) -> None:
    if path.suffix.lower() not in (".html", ".htm"):  # or a forgotten name would overwrite the input after it
        raise InputError(f"The report's name must end in .html, and {path} does not.")
    page = plan_page(predictor, lives, plan, **terms)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
