"""Scored rows for a fitted fleet, and the metrics and back-test that follow from them."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from deq_rul.calibration.calibration import Calibration
from deq_rul.config import Settings
from deq_rul.decisions import policy
from deq_rul.evaluation import metrics
from deq_rul.evaluation.prognostics import prognostic_metrics
from deq_rul.fleet.lives import Lives
from deq_rul.fleet.survival import expected_remaining


def score_held_out(held_out: pd.DataFrame, calibration: Calibration, settings: Settings) -> pd.DataFrame:
    """Out-of-fold rows, scored with quantiles from other units.

    A life's real last row is its failure, which is no test. `last` marks a random row of each unit instead.
    """
    parts = [
        metrics.score_rows(rows, others, settings.uncertainty.level).assign(
            due=policy.time_until_due(others.distribution(rows), settings.maintenance.failure_cost)
        )
        for rows, others in calibration.crossed(held_out, settings)
    ]
    scored = pd.concat(parts).sort_index()
    shuffled = scored.loc[scored["truth"].notna(), "unit"].sample(frac=1, random_state=settings.seed)
    return scored.assign(last=scored.index.isin(shuffled.drop_duplicates().index))


def age_only(rows: pd.DataFrame, train: Lives, horizon: float) -> np.ndarray:
    """What the training lifetimes alone predict. Out-of-fold rows are kept from their own fold's."""
    predicted = np.empty(len(rows))
    for fold, positions in rows.groupby(rows.get("fold", np.full(len(rows), -1))).indices.items():
        own = rows["unit"].iloc[positions].unique() if fold >= 0 else []
        others = ~pd.Index(train.units).isin(own)
        age = rows["age"].to_numpy()[positions]
        predicted[positions] = expected_remaining(train.ends[others], train.failed[others], age, horizon)
    return predicted


def lead_time(settings: Settings, horizon: float) -> float:
    given = settings.maintenance.lead_time
    return policy.LEAD_SHARE * horizon if given is None else given


def fleet_metrics(
    scored: pd.DataFrame, held_out: pd.DataFrame, train: Lives, horizon: float, level: float
) -> dict[str, float]:
    """`scored` are the test rows, or the same as `held_out` when there is no test set."""
    known, checked = scored.dropna(subset="truth"), held_out.dropna(subset="truth")
    last, outcomes = known[known["last"]], metrics.risk_outcomes(scored, horizon)
    return {
        **metrics.last_and_all_rows(known, horizon, level),
        "coverage_uncalibrated": metrics.dropout_coverage(last, NormalDist().inv_cdf((1 + level) / 2)),
        "coverage_uncalibrated_1_sigma": metrics.dropout_coverage(last, 1),
        "rmse_age_only": metrics.rmse(age_only(last, train, horizon), last["truth"]),
        "rmse_age_only_all_rows": metrics.rmse(age_only(known, train, horizon), known["truth"]),
        **{f"{name}_out_of_fold": value for name, value in metrics.accuracy(checked, level).items()},
        **{f"{name}_out_of_fold": value for name, value in prognostic_metrics(held_out, horizon).items()},
        "brier_score": metrics.brier_score(outcomes),
        "calibration_error": metrics.calibration_error(metrics.reliability(outcomes)),
        "solver_iterations": float(scored["solver_steps"].mean()),
        "horizon": horizon,
    }


def policy_metrics(back_test: pd.DataFrame) -> dict[str, float]:
    rate = back_test.set_index("policy")["cost_rate"]
    return {
        "cost_rate": rate["this model"],
        "saving_on_fixed_age": 1 - rate["this model"] / rate["best fixed age"],
        "excess_over_perfect": rate["this model"] / rate["perfect foresight"] - 1,
    }
