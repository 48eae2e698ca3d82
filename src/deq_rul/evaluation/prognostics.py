"""Prognostic metrics of Saxena et al., "Metrics for Offline Evaluation of Prognostic Performance" (2010).

Each takes one unit's predictions and true RUL in time order, from its first prediction to its failure.
"""

import numpy as np
import pandas as pd

ALPHA = 0.2  # the share of the true RUL that a prediction may be off by
LAMBDA = 0.5  # how far along the way to failure it is judged
HORIZON_ALPHA = 0.05  # the share of the whole life that predictions must stay within


def alpha_lambda(predicted: np.ndarray, truth: np.ndarray, alpha: float, share: float) -> bool:
    """Whether the prediction made `share` of the way to failure is within alpha of the true RUL."""
    row = np.abs(truth - (1 - share) * truth[0]).argmin()
    return bool(abs(predicted[row] - truth[row]) <= alpha * truth[row])


def prognostic_horizon(predicted: np.ndarray, truth: np.ndarray, alpha: float, life: float) -> float:
    """The true RUL from which every prediction stays within alpha times the whole life."""
    settled = np.logical_and.accumulate((np.abs(predicted - truth) <= alpha * life)[::-1])[::-1]
    return float(truth[settled].max(initial=0))


def cumulative_relative_accuracy(predicted: np.ndarray, truth: np.ndarray) -> float:
    """The mean of 1 - |error| / true RUL before failure, with equal weights."""
    running = truth > 0
    return float(np.mean(1 - np.abs(predicted - truth)[running] / truth[running]))


def prognostic_metrics(rows: pd.DataFrame, horizon: float) -> dict[str, float]:
    """Means over the failed units, whose first prediction is taken one horizon before failure."""
    names = ["alpha_lambda", "prognostic_horizon", "cumulative_relative_accuracy"]
    final = rows.loc[rows["failed"] & (rows["remaining"] <= horizon), ["unit", "rul", "remaining", "age"]]
    values = final.drop(columns="unit").to_numpy()
    results = []
    for positions in final.groupby("unit", sort=False).indices.values():
        predicted, truth, age = values[positions].T
        if truth[0] > 0:
            results.append(
                (
                    alpha_lambda(predicted, truth, ALPHA, LAMBDA),
                    prognostic_horizon(predicted, truth, HORIZON_ALPHA, age[0] + truth[0]),
                    cumulative_relative_accuracy(predicted, truth),
                )
            )
    return pd.DataFrame(results, columns=names, dtype=float).mean().to_dict()
