"""Causal exponential smoothing in time, at several scales at once and O(1) a row."""

import numpy as np
import pandas as pd

from deq_rul.features.kernels import kernel


@kernel
def local_lines(
    x: np.ndarray,  # (rows, channels), complete
    age: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,  # where results are wanted, ascending
    scales: np.ndarray,  # a row `lag` ago weighs exp(-lag / scale)
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted moments of each unit's past, which define a least-squares line at each scale.

    Returns (2, channels, scales, wanted): the mean of x and its covariance with the lag; and
    (3, scales, wanted): the total weight, and the lag's mean and variance. The mean is the paper's
    Eq. 21 with its bias correction, for beta = exp(-1 / scale).
    """
    channels, count = x.shape[1], len(scales)
    padded = len(rows) + 16  # at a power of two apart, the outputs would evict each other from the cache
    lines = np.empty((2, channels, count, padded), np.float32)
    lags = np.empty((3, count, padded), np.float32)
    total, lagged, weights = np.zeros((count, channels)), np.zeros((count, channels)), np.zeros((count, 3))
    decay, decayed_over, wanted = np.ones(count), 0.0, 0
    for unit in range(len(starts) - 1):
        total[:], lagged[:], weights[:] = 0, 0, 0
        for row in range(starts[unit], starts[unit + 1]):
            if wanted == len(rows) or rows[wanted] >= starts[unit + 1]:
                break
            gap = age[row] - age[row - 1] if row > starts[unit] else decayed_over
            if abs(gap - decayed_over) > 1e-11 * gap:
                decayed_over = gap
                for k in range(count):
                    decay[k] = np.exp(-gap / scales[k])
            for k in range(count):
                d, w, first = decay[k], weights[k, 0], weights[k, 1]
                weights[k, 2] = d * (weights[k, 2] + gap * (2 * first + gap * w))
                weights[k, 1], weights[k, 0] = d * (first + gap * w), d * w + 1
                for c in range(channels):
                    lagged[k, c] = d * (lagged[k, c] + gap * total[k, c])
                    total[k, c] = d * total[k, c] + x[row, c]
            while wanted < len(rows) and rows[wanted] == row:
                for k in range(count):
                    share = 1 / weights[k, 0]
                    lag = weights[k, 1] * share
                    lags[0, k, wanted], lags[1, k, wanted] = weights[k, 0], lag
                    lags[2, k, wanted] = max(weights[k, 2] * share - lag * lag, 0.0)
                    for c in range(channels):
                        lines[0, c, k, wanted] = total[k, c] * share
                        lines[1, c, k, wanted] = (lagged[k, c] - lag * total[k, c]) * share
                wanted += 1
    return lines[..., : len(rows)], lags[..., : len(rows)]


def smooth(z: np.ndarray, age: np.ndarray, starts: np.ndarray, scale: float) -> np.ndarray:
    """Every row's smoothed value, (rows, columns). A missing reading repeats the one before it."""
    if np.isnan(z).any():
        owner = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        z = pd.DataFrame(z).groupby(owner).ffill().fillna(0).to_numpy()
    lines, _ = local_lines(np.array(z, order="C"), age, starts, np.arange(len(z)), np.array([scale]))
    return lines[0, :, 0].T
