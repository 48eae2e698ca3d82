"""The page that goes with a maintenance plan."""

from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deq_rul.assessment import CHUNK_ROWS
from deq_rul.decisions.plan import ACTIONS, present
from deq_rul.errors import InputError
from deq_rul.fleet.lives import Lives
from deq_rul.model import Model
from deq_rul.monitoring.drift import Drift
from deq_rul.predictor import Predictor, Span
from deq_rul.reporting import charts, pages
from deq_rul.storage import replacing

FORECAST_SPANS = (0.25, 0.5, 1)  # in horizons
FORECAST_LEVEL = 0.9


def _named(lives: Lives, units: pd.Series) -> Lives:
    return lives.keep_units(np.asarray(pd.Index(lives.units).isin(units)))


def _histories(model: Model, lives: Lives, level: float) -> pd.DataFrame:
    """Answers along each life and then, for a unit whose last row is old, now."""
    rows = pages.charted_rows(lives.starts)
    outlooks = []
    first_row = 0
    for part in lives.chunks(CHUNK_ROWS):
        own = rows[(first_row <= rows) & (rows < first_row + len(part.age))]
        outlooks.append(model.outlook(part, own - first_row))
        if part.left.any():
            outlooks.append(model.outlook(part.keep_units(part.left > 0)))
        first_row += len(part.age)
    return pd.concat([pd.DataFrame(each.answers(level)).assign(age=each.rows["age"]) for each in outlooks])


def plan_page(
    predictor: Predictor,
    lives: Lives,
    plan: pd.DataFrame,
    *,
    lead_time: Span,
    failure_cost: float | str,
    level: float | None = None,
    capacity: int | None = None,
    period: Span | None = None,
    source: str = "",
    drift: Drift | None = None,
) -> str:
    """`plan` is `predictor.plan` of these lives on these terms. `source` names the input."""
    model = predictor.model
    layout = model.fleet.layout
    level = model.settings.uncertainty.level if level is None else level
    lives = predictor.present_lives(lives)
    listed = plan.head(pages.MOST_UNITS)
    shown = _named(lives, listed["unit"])
    driven = _named(shown, listed.loc[listed["drivers"] != "", "unit"])
    effects = model.sensor_effects(driven) if len(driven.units) else pd.DataFrame()
    chart = charts.life_chart(layout.time_unit, level, with_truth=False)
    spans = [share * model.horizon for share in FORECAST_SPANS]
    return pages.render(
        "plan.html",
        model=model,
        plan=plan,
        listed=listed,
        unfitted=plan[~plan["fits"]] if capacity else None,
        counts=plan["action"].value_counts().reindex(ACTIONS, fill_value=0),
        unit_charts=pages.unit_charts(chart, _histories(model, shown, level), effects, listed["unit"].tolist()),
        forecast=predictor.forecast(lives, within=spans, level=FORECAST_LEVEL),
        forecast_level=FORECAST_LEVEL,
        drift=predictor.drift(lives) if drift is None else drift,
        as_of=present(lives, layout).max() if layout.calendar else None,
        issued=date.today(),
        source=source,
        level=level,
        lead_time=lead_time,
        failure_cost=failure_cost,
        capacity=capacity,
        period=None if period is None else layout.span(period),
    )


def write_plan_report(path: str | Path, predictor: Predictor, lives: Lives, plan: pd.DataFrame, **terms: Any) -> None:
    """`terms` are the keywords of `plan_page`."""
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm"):  # or a forgotten name would overwrite the input after it
        raise InputError(f"The report's name must end in .html, and {path} does not.")
    page = plan_page(predictor, lives, plan, **terms)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
