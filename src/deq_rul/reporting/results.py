"""The reporting stage: a function for each group of outputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deq_rul.calibration.outlook import ANSWER
from deq_rul.config import Maintenance
from deq_rul.decisions import policy
from deq_rul.decisions.audit import advice
from deq_rul.decisions.replay import Replay
from deq_rul.decisions.terms import Terms
from deq_rul.estimators.base import Setup
from deq_rul.estimators.trained import Trained
from deq_rul.evaluation import metrics, summary, tables, timing
from deq_rul.evaluation.published import PAPER, published
from deq_rul.features.preprocessing import OK
from deq_rul.fleet.lives import NO_FOLD, Lives
from deq_rul.model import Model
from deq_rul.predictor import Predictor
from deq_rul.reporting import figures, report
from deq_rul.reporting.report import FleetResults
from deq_rul.stages import held_out_outlooks

TABLES = (
    *("data_summary", "comparison", "estimators", "dropout"),
    *("coverage", "reliability", "worst_units", "error_breakdown"),
)
FIGURES = ("units", "lives", "convergence", "smoothing", "importances", "reliability")
EXPLAINED_UNITS = 300  # each costs a prediction for every sensor


def _lead_time(maintenance: Maintenance, model: Model) -> float:
    return policy.LEAD_SHARE * model.horizon if maintenance.lead_time is None else maintenance.lead_time


def score(
    held_out: pd.DataFrame, test: Lives, model: Model, maintenance: Maintenance
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The out-of-fold rows, the rows to report on (the test lives', if there are any), and a row a unit."""
    level = model.settings.uncertainty.level
    seed = model.settings.seed
    terms = Terms(np.array(_lead_time(maintenance, model)), np.array(maintenance.failure_cost))
    parts = (advice(outlook, terms, level, model) for outlook in held_out_outlooks(held_out, model))
    out_of_fold = metrics.one_row_a_unit(summary.in_table_order(parts), model.step, seed)
    scored = out_of_fold
    if len(test.units):
        scored = metrics.one_row_a_unit(Predictor(model).score(test), model.step, seed).assign(fold=NO_FOLD)
    last = scored.loc[scored["last"], [*ANSWER, "truth", "covered"]]
    return out_of_fold, scored, last.assign(rul=last["rul"].where(last["status"] == OK))


def back_test(out_of_fold: pd.DataFrame, model: Model, maintenance: Maintenance) -> pd.DataFrame:
    """`maintenance` has the failure cost that the rows were scored with."""
    rows = out_of_fold.assign(lead_time=_lead_time(maintenance, model), failure_cost=maintenance.failure_cost)
    return Replay.of(rows, model.step).table()


def _unconverged(rows: pd.DataFrame) -> int:
    return int((~rows["converged"]).sum()) if "converged" in rows else 0


def measure(
    scored: pd.DataFrame,
    out_of_fold: pd.DataFrame,
    back_test_table: pd.DataFrame,
    curves: pd.DataFrame,
    train: Lives,
    trained: Trained,
    model: Model,
    maintenance: Maintenance,
) -> dict[str, Any]:
    level = model.settings.uncertainty.level
    tested = bool((scored["fold"] == NO_FOLD).all())
    unconverged_in_training = 0 if curves.empty else int(curves["unconverged"].sum())
    return {
        "fleet": model.fleet.name,
        "simulated": model.fleet.kind == "simulated",
        "scored_on": "test units" if tested else "out-of-fold units",
        **summary.fleet_metrics(scored, out_of_fold, train, model.horizon, model.step, level),
        **summary.policy_metrics(back_test_table),
        **trained.sizes(Setup(model.featuriser, model.settings.changed({"compute.device": model.device}))),
        **timing.training_times(curves),
        **timing.prediction_times(model, train),
        "unconverged": unconverged_in_training + _unconverged(out_of_fold) + tested * _unconverged(scored),
        "level": level,
        "lead_time": _lead_time(maintenance, model),
        "failure_cost": maintenance.failure_cost,
        "failures": model.calibration.failures,
        "interval_kind": model.calibration.interval_kind,
        "verdict": model.blend.verdict,
    }


def tabulate(
    scored: pd.DataFrame, measured: dict[str, Any], train: Lives, test: Lives, model: Model
) -> dict[str, pd.DataFrame]:
    """The TABLES, by name."""
    horizon = model.horizon
    last = metrics.weighted(scored[scored["last"]], horizon)
    return {
        "data_summary": tables.data_summary(train, test, model.featuriser),
        "comparison": tables.comparison(measured, model.fleet),
        "estimators": model.blend.table(),
        "dropout": tables.dropout_ablation(last, horizon),
        "coverage": metrics.coverage_table(scored, horizon),
        "reliability": metrics.reliability(metrics.risk_outcomes(scored, horizon)),
        "worst_units": tables.worst_units(last),
        "error_breakdown": tables.error_breakdown(metrics.weighted(scored, horizon), horizon),
    }


def draw(
    scored: pd.DataFrame,
    reliability: pd.DataFrame,
    curves: pd.DataFrame,
    ranking: pd.DataFrame,
    train: Lives,
    model: Model,
) -> dict[str, Figure]:
    """The FIGURES, by name."""
    fleet = model.fleet
    settings = model.settings
    level = settings.uncertainty.level
    return {
        "units": figures.sorted_units(scored[scored["last"]].dropna(subset="truth"), fleet, level),
        "lives": figures.lives(scored, fleet, level),
        "convergence": figures.convergence(curves, fleet, settings.solver.tolerance),
        "smoothing": figures.smoothing(train, model.featuriser.preprocessor, ranking, fleet),
        "importances": figures.importances(ranking, fleet, settings.selection.threshold),
        "reliability": figures.reliability(reliability, fleet),
    }


def explain(scored: pd.DataFrame, train: Lives, test: Lives, model: Model) -> pd.DataFrame:
    """The driving sensors of the units with the least RUL."""
    shown = scored.groupby("unit", sort=False)["rul"].last().nsmallest(EXPLAINED_UNITS).index
    lives = test if len(test.units) else train
    effects = model.sensor_effects(lives.keep_units(np.asarray(pd.Index(lives.units).isin(shown))))
    return effects.loc[shown].rename_axis("unit").reset_index()


def compare(fleets: Sequence[FleetResults]) -> tuple[pd.DataFrame, str]:
    """The summary table, and the report as a page."""
    rows = []
    for results in fleets:
        quoted = published(results.fleet).set_index("method").reindex([PAPER]).iloc[0]
        rows.append(results.metrics | {"paper_rmse": quoted["rmse"], "paper_score": quoted["score"]})
    table = pd.DataFrame(rows)
    return table, report.fleets_page(table, fleets)
