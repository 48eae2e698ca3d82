"""Whole-life tokens: one for each smoothing scale, and one for the whole history."""

import numpy as np

from deq_rul.config import Inputs
from deq_rul.features.smoothing import local_lines

SLOPE_RIDGE = 0.3  # shrinks a slope that rests on few rows
CONTEXT = 5  # channels on age and on how much history there is


def token_shape(indices: int, settings: Inputs) -> tuple[int, int]:
    return (3 + settings.slopes) * indices + CONTEXT, len(settings.scales) + 1


def make_tokens(
    health: np.ndarray,  # (rows, 2 * indices), from `Health.estimate`, less a new unit's typical value
    age: np.ndarray,  # in horizons
    starts: np.ndarray,
    rows: np.ndarray,
    step: float,  # the usual time between rows, in horizons
    settings: Inputs,
    stride: np.ndarray | None = None,  # for each unit, how many rows each of its rows stands for
) -> np.ndarray:
    """(channels, tokens, rows): level less baseline, baseline, slope, missing shares and context."""
    indices, scales = health.shape[1] // 2, np.array([*settings.scales, np.inf])
    span = np.minimum(scales, 1).astype(np.float32)[:, None]
    (level, covariance), (weight, lag, variance) = local_lines(health, age, starts, rows, scales)
    unit = np.searchsorted(starts, rows, side="right") - 1

    # The baseline is the running mean as it stood when the unit stopped being new.
    new_rows = np.add.reduceat(age <= settings.baseline, starts[:-1], dtype=np.int64)[unit]
    new_rows = np.minimum(new_rows, rows - starts[unit] + 1)
    last_new = starts[unit] + np.maximum(new_rows - 1, 0)
    baseline = local_lines(health, age, starts, last_new, scales[-1:])[0][0, :indices] * (new_rows > 0)

    worth = np.float32(1) if stride is None else stride[unit].astype(np.float32)
    weight, now = weight * worth, np.maximum(age[rows], 0)
    tokens = np.empty((*token_shape(indices, settings), len(rows)), np.float32)
    tokens[:indices] = level[:indices] - baseline
    tokens[indices : 2 * indices] = baseline
    if settings.slopes:
        rise = -span / (variance + SLOPE_RIDGE * span**2 / weight)
        tokens[2 * indices : 3 * indices] = covariance[:indices] * rise
    tokens[-CONTEXT - indices : -CONTEXT] = 2 * level[indices:]
    tokens[-5] = np.minimum(lag / span, 3)
    tokens[-4] = np.log(weight * np.float32(step) / span) / 2
    tokens[-3] = np.minimum(new_rows * worth * step / settings.baseline, 1)
    tokens[-2] = np.log(now + step)
    tokens[-1] = 4 * np.tanh(now / 4) - 1
    return tokens
