"""Whole-life tokens: one for each smoothing scale, and one for the whole history. Times are in time scales."""

import numpy as np

from deq_rul.config import Inputs
from deq_rul.features.smoothing import early_mean, local_lines

SLOPE_RIDGE = 0.3  # shrinks a slope that rests on few rows
CONTEXT = ("mean lag", "log rows", "baseline rows", "log age", "age")


def token_channels(indices: int, settings: Inputs) -> list[str]:
    """The name of each channel, in order."""
    groups = ["level", "baseline", *(["slope"] if settings.slopes else []), "missing"]
    return [f"{group} {index + 1}" for group in groups for index in range(indices)] + list(CONTEXT)


def young_rows(age: np.ndarray, settings: Inputs) -> np.ndarray:
    return age <= settings.baseline


def make_tokens(
    health: np.ndarray,  # (rows, 2 * indices), from `Featuriser.indices`
    age: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,  # where tokens are wanted, ascending
    step: float,  # the usual time between rows
    settings: Inputs,
    stride: np.ndarray | None = None,  # for each life, how many rows each of its rows stands for
) -> np.ndarray:
    """(channels, tokens, rows), with the channels of `token_channels`, each scaled to be of order one."""
    indices = health.shape[1] // 2
    scales = np.array([*settings.scales, np.inf])
    span = np.minimum(scales, 1).astype(np.float32)[:, None]
    (level, covariance), (weight, lag, lag_variance) = local_lines(health, age, starts, rows, scales)
    baseline, baseline_rows = early_mean(health, young_rows(age, settings), starts, rows)
    baseline = baseline[:indices, None]
    if stride is not None:
        stands_for = stride[np.searchsorted(starts, rows, side="right") - 1].astype(np.float32)
        weight = weight * stands_for
        baseline_rows = baseline_rows * stands_for
    now = np.maximum(age[rows], 0)

    groups = [level[:indices] - baseline, baseline]
    if settings.slopes:
        groups.append(covariance[:indices] * (-span / (lag_variance + SLOPE_RIDGE * span**2 / weight)))
    groups.append(2 * level[indices:])
    context = [
        np.minimum(lag / span, 3),
        np.log(weight * np.float32(step) / span) / 2,
        np.minimum(baseline_rows * step / settings.baseline, 1),
        np.log(now + step),
        4 * np.tanh(now / 4) - 1,
    ]

    tokens = np.empty((len(groups) * indices + len(context), len(scales), len(rows)), np.float32)
    for number, group in enumerate(groups):
        tokens[number * indices : (number + 1) * indices] = group
    for channel, values in enumerate(context, len(groups) * indices):
        tokens[channel] = values
    return tokens
