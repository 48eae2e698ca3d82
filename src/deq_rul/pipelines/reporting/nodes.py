"""Each node gathers what the evaluation package computes for one group of outputs."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from pandas import DataFrame, Index

from deq_rul.calibration.answers import ANSWER
from deq_rul.config import Settings
from deq_rul.decisions import policy
from deq_rul.evaluation import assessment, metrics, tables
from deq_rul.evaluation.published import PAPER, published
from deq_rul.evaluation.timing import costs
from deq_rul.features.preprocessing import OK
from deq_rul.fleet.lives import Lives
from deq_rul.predictor import Predictor
from deq_rul.reporting import figures, report


def score(
    held_out: DataFrame, test: DataFrame, model: Predictor, settings: Settings
) -> tuple[DataFrame, DataFrame, DataFrame]:
    """The out-of-fold rows, the rows to report on (the test set's, if there is one), and a row a unit."""
    calibration = model.manifest.calibration
    settings = model.manifest.settings.model_copy(update={"maintenance": settings.maintenance})
    checked = assessment.score_held_out(held_out, calibration, settings)
    scored = metrics.score_rows(test, calibration, settings.uncertainty.level) if len(test) else checked
    last = scored.loc[scored["last"], [*ANSWER, "truth", "covered"]]
    return checked, scored, last.assign(rul=last["rul"].where(last["status"] == OK))


def back_test(checked: DataFrame, model: Predictor, settings: Settings) -> DataFrame:
    lead_time = assessment.lead_time(settings, model.horizon)
    return policy.back_test(checked, model.manifest.calibration.step, lead_time, settings.maintenance.failure_cost)


def measure(
    scored: DataFrame,
    checked: DataFrame,
    replay: DataFrame,
    curves: DataFrame,
    train: Lives,
    model: Predictor,
    settings: Settings,
) -> dict[str, Any]:
    level, tested = model.manifest.settings.uncertainty.level, "fold" not in scored
    unconverged = curves["unconverged"].sum() + (~checked["converged"]).sum() + tested * (~scored["converged"]).sum()
    return {
        "fleet": model.manifest.origin.name,
        "simulated": model.manifest.origin.kind == "simulated",
        "scored_on": "test units" if tested else "out-of-fold units",
        **assessment.fleet_metrics(scored, checked, train, model.horizon, level),
        **assessment.policy_metrics(replay),
        **costs(curves, train, model.manifest.featuriser, model.sampler),
        "unconverged": int(unconverged),
        "level": level,
        "lead_time": assessment.lead_time(settings, model.horizon),
        "failure_cost": settings.maintenance.failure_cost,
    }


def tabulate(
    scored: DataFrame, found: dict[str, Any], train: Lives, test: Lives, model: Predictor
) -> dict[str, DataFrame]:
    known, horizon = scored.dropna(subset="truth"), model.horizon
    last = known[known["last"]]
    return {
        "data_summary": tables.data_summary(train, test, model.manifest.featuriser),
        "comparison": tables.comparison(found, model.manifest.origin),
        "dropout": tables.dropout_ablation(last, horizon),
        "coverage": metrics.coverage_table(known, horizon),
        "reliability": metrics.reliability(metrics.risk_outcomes(scored, horizon)),
        "worst_units": tables.worst_units(last),
        "error_breakdown": tables.error_breakdown(known, horizon),
    }


def draw(
    scored: DataFrame,
    reliability: DataFrame,
    curves: DataFrame,
    ranking: DataFrame,
    train: Lives,
    model: Predictor,
) -> dict[str, Figure]:
    origin, settings = model.manifest.origin, model.manifest.settings
    level = settings.uncertainty.level
    return {
        "units": figures.sorted_units(scored[scored["last"]].dropna(subset="truth"), origin, level),
        "lives": figures.lives(scored, origin, level),
        "convergence": figures.convergence(curves, origin, settings.solver.tolerance),
        "smoothing": figures.smoothing(train, model.manifest.featuriser.preprocessor, ranking, origin),
        "importances": figures.importances(ranking, origin, settings.selection.threshold),
        "reliability": figures.reliability(reliability, origin),
    }


def explain(scored: DataFrame, train: Lives, test: Lives, model: Predictor) -> DataFrame:
    """The driving sensors of the units that the report shows, least RUL first."""
    shown = scored.groupby("unit", sort=False)["rul"].last().nsmallest(report.MAX_UNITS).index
    units = test if len(test.units) else train
    effects = model.explain(units.keep_units(np.asarray(Index(units.units).isin(shown))))
    return effects.loc[shown].rename_axis("unit").reset_index()


def compare(*inputs: Any) -> tuple[DataFrame, str]:
    """The summary table and the report, from the fields of `FleetResults`, fleet after fleet."""
    size = len(report.FleetResults.__dataclass_fields__)
    fleets = [report.FleetResults(*inputs[first : first + size]) for first in range(0, len(inputs), size)]
    rows = []
    for fleet in fleets:
        quoted = published(fleet.origin).set_index("method").reindex([PAPER]).iloc[0]
        rows.append(fleet.metrics | {"paper_rmse": quoted["rmse"], "paper_score": quoted["score"]})
    summary = DataFrame(rows)
    return summary, report.fleets_page(summary, fleets)
