"""The page that goes with a maintenance plan."""

from pathlib import Path

import numpy as np
import pandas as pd

from deq_rul.errors import InputError
from deq_rul.fleet.lives import Lives
from deq_rul.predictor import Predictor
from deq_rul.reporting.report import MAX_UNITS, plan_page
from deq_rul.storage import replacing


def write_plan_report(
    path: Path,
    predictor: Predictor,
    lives: Lives,
    plan: pd.DataFrame,
    level: float | None,
    **terms: float,
) -> None:
    if path.suffix.lower() not in (".html", ".htm"):  # or a forgotten name would overwrite the input after it
        raise InputError(f"The report's name must end in .html, and {path} does not.")
    level = level or predictor.manifest.settings.uncertainty.level
    urgent = plan["unit"].head(MAX_UNITS)
    shown = lives.keep_units(np.asarray(pd.Index(lives.units).isin(urgent)))
    rows = predictor.predict(shown, level=level, all_rows=True).assign(age=shown.age)
    page = plan_page(plan, rows, predictor.explain(shown).loc[urgent], predictor.manifest.origin, level=level, **terms)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
