"""The headline metrics of a fitted fleet."""

from collections.abc import Iterable
from statistics import NormalDist

import numpy as np
import pandas as pd

from deq_rul.evaluation import metrics
from deq_rul.evaluation.prognostics import prognostic_metrics
from deq_rul.fleet.lives import Lives
from deq_rul.fleet.survival import expected_remaining


def in_table_order(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Scored groups of out-of-fold rows, back in the order of the table that they came from."""
    return pd.concat(parts).sort_values("index").drop(columns="index").reset_index(drop=True)


def age_only(rows: pd.DataFrame, train: Lives, horizon: float, step: float) -> np.ndarray:
    """What the training lifetimes alone predict, by Kaplan-Meier. Out-of-fold rows are kept from their own fold's."""
    predicted = np.empty(len(rows))
    for fold, positions in rows.groupby("fold").indices.items():
        others = (train.folds != fold) | (train.folds < 0)
        age = rows["age"].to_numpy()[positions]
        entries = train.entries[others] - step
        predicted[positions] = expected_remaining(train.ends[others], train.failed[others], age, horizon, entries)
    return predicted


def fleet_metrics(
    scored: pd.DataFrame, held_out: pd.DataFrame, train: Lives, horizon: float, step: float, level: float
) -> dict[str, float]:
    """`scored` are the test rows, or the same as `held_out` when there is no test set."""
    known = metrics.weighted(scored, horizon)
    last = metrics.weighted(scored[scored["last"]], horizon)
    outcomes = metrics.risk_outcomes(scored, horizon)
    out_of_fold = metrics.accuracy(held_out, horizon, level) | prognostic_metrics(held_out, horizon)
    return {
        **metrics.last_and_all_rows(scored, horizon, level),
        "coverage_uncalibrated": metrics.dropout_coverage(last, NormalDist().inv_cdf((1 + level) / 2)),
        "coverage_uncalibrated_1_sigma": metrics.dropout_coverage(last, 1),
        "rmse_age_only": metrics.rmse(age_only(last, train, horizon, step), last),
        "rmse_age_only_all_rows": metrics.rmse(age_only(known, train, horizon, step), known),
        **{f"{name}_out_of_fold": value for name, value in out_of_fold.items()},
        "brier_score": metrics.brier_score(outcomes),
        "calibration_error": metrics.calibration_error(metrics.reliability(outcomes)),
        "solver_iterations": float(scored["solver_steps"].mean()) if "solver_steps" in scored else np.nan,
        "horizon": horizon,
    }


def policy_metrics(back_test: pd.DataFrame) -> dict[str, float]:
    rate = back_test.set_index("policy")["cost_rate"]
    ratio = rate["this model"] / rate.where(rate > 0)
    return {
        "cost_rate": float(rate["this model"]),
        "saving_on_fixed_age": float(1 - ratio["best fixed age"]),
        "excess_over_perfect": float(ratio["perfect foresight"] - 1),
    }
