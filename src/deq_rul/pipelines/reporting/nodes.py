"""`reporting.results` does the work. These take the model out of the catalog's Predictor, and gather the outputs."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deq_rul.config import Maintenance
from deq_rul.estimators.trained import Trained
from deq_rul.fleet.info import FleetInfo
from deq_rul.fleet.lives import Lives
from deq_rul.integrations.datasets import plain_json
from deq_rul.predictor import Predictor
from deq_rul.reporting import results
from deq_rul.reporting.report import FleetResults


def score(
    held_out: pd.DataFrame, test: Lives, predictor: Predictor, maintenance: Maintenance
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    return results.score(held_out, test, predictor.model, maintenance)


def back_test(out_of_fold: pd.DataFrame, predictor: Predictor, maintenance: Maintenance) -> pd.DataFrame:
    return results.back_test(out_of_fold, predictor.model, maintenance)


def measure(
    scored: pd.DataFrame,
    out_of_fold: pd.DataFrame,
    back_test_table: pd.DataFrame,
    curves: pd.DataFrame,
    train: Lives,
    trained: Trained,
    predictor: Predictor,
    maintenance: Maintenance,
) -> dict[str, Any]:
    model = predictor.model
    return plain_json(results.measure(scored, out_of_fold, back_test_table, curves, train, trained, model, maintenance))


def _with_nan(metrics: dict[str, Any]) -> dict[str, Any]:
    """JSON has null in its place."""
    return {name: np.nan if value is None else value for name, value in metrics.items()}


def tabulate(
    scored: pd.DataFrame, metrics: dict[str, Any], train: Lives, test: Lives, predictor: Predictor
) -> dict[str, pd.DataFrame]:
    return results.tabulate(scored, _with_nan(metrics), train, test, predictor.model)


def draw(
    scored: pd.DataFrame,
    reliability: pd.DataFrame,
    curves: pd.DataFrame,
    ranking: pd.DataFrame,
    train: Lives,
    predictor: Predictor,
) -> dict[str, Figure]:
    return results.draw(scored, reliability, curves, ranking, train, predictor.model)


def explain(scored: pd.DataFrame, train: Lives, test: Lives, predictor: Predictor) -> pd.DataFrame:
    return results.explain(scored, train, test, predictor.model)


def _fleet_results(archive: dict[str, Any]) -> FleetResults:
    return FleetResults(
        fleet=FleetInfo.model_validate(archive["info"]),
        metrics=_with_nan(archive["metrics"]),
        estimators=archive["estimators_table"],
        coverage=archive["coverage_table"],
        reliability=archive["reliability_table"],
        back_test=archive["back_test_table"],
        rows=archive["scored"],
        effects=archive["drivers"],
    )


def publish(**outputs: Any) -> tuple[str, dict[str, Any]]:
    """The fleet's own page, and all its results as one archive, which other fleets' runs can read at any moment."""
    _, page = results.compare([_fleet_results(outputs)])
    return page, outputs


def compare(stored: list[dict[str, Any]], *of_this_run: dict[str, Any]) -> tuple[pd.DataFrame, str]:
    """The summary and the page of this run's fleets, followed by every other fleet that has results."""
    archives = {archive["info"]["name"]: archive for archive in of_this_run}
    others = [archive for archive in stored if archive["info"]["name"] not in archives]
    return results.compare([_fleet_results(archive) for archive in [*archives.values(), *others]])
