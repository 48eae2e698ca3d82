"""The page that compares the fleets' models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from deq_rul.evaluation import metrics
from deq_rul.features.preprocessing import OK
from deq_rul.fleet.info import FleetInfo
from deq_rul.reporting import charts, pages


@dataclass(frozen=True)
class FleetResults:
    fleet: FleetInfo
    metrics: dict[str, Any]
    estimators: pd.DataFrame
    coverage: pd.DataFrame
    reliability: pd.DataFrame
    back_test: pd.DataFrame
    rows: pd.DataFrame  # scored, through each life
    effects: pd.DataFrame  # `unit`, then a column a sensor


def unit_errors(rows: pd.DataFrame) -> pd.DataFrame:
    """Each unit's scored row, with its error there and its RMSE through life. The worst come first."""
    squared_errors = (rows["rul"] - rows["truth"]) ** 2
    through_life = np.sqrt(squared_errors.groupby(rows["unit"], sort=False).mean())
    last = rows[rows["last"]]
    errors = last.assign(error=last["rul"] - last["truth"], rmse=last["unit"].map(through_life))
    return errors.sort_values("error", key=np.abs, ascending=False, kind="stable")


def _section(results: FleetResults) -> dict[str, Any]:
    time_unit = results.fleet.layout.time_unit
    units = unit_errors(results.rows).head(pages.MOST_UNITS)
    rows = results.rows[results.rows["unit"].isin(units["unit"])]
    starts = np.append(np.flatnonzero(~rows["unit"].duplicated()), len(rows))
    rows = rows.iloc[pages.charted_rows(starts)]
    rows = rows.assign(rul=rows["rul"].where(rows["status"] == OK))
    chart = charts.life_chart(time_unit, results.metrics["level"], with_truth=True)
    return {
        "results": results,
        "units": units.itertuples(),
        "unit_charts": pages.unit_charts(chart, rows, results.effects.set_index("unit"), units["unit"].tolist()),
        "reliability": charts.reliability_chart(results.reliability, time_unit),
    }


def fleets_page(summary: pd.DataFrame, fleets: Sequence[FleetResults]) -> str:
    return pages.render(
        "fleets.html",
        summary=summary.to_dict("records"),
        sections=[_section(results) for results in fleets],
        levels=metrics.LEVELS,
        judge_coverage=metrics.judge_coverage,
        fewest_in_bin=charts.FEWEST_IN_BIN,
    )
