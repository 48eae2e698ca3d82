"""Causal smoothing in time, at several scales at once and O(1) a row."""

import numpy as np

from deq_rul.features.kernels import kernel


@kernel
def local_lines(
    x: np.ndarray,  # (rows, channels), complete
    age: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,  # where results are wanted, ascending
    scales: np.ndarray,  # a row `lag` ago weighs exp(-lag / scale)
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted moments of each life's past, which define a least-squares line at each scale.

    Returns (2, channels, scales, wanted): the mean of x and its covariance with the lag; and
    (3, scales, wanted): the total weight, and the lag's mean and variance. The mean is the paper's
    Eq. 21 with its bias correction, for beta = exp(-1 / scale).
    """
    channels = x.shape[1]
    padded = len(rows) + 16  # at a power of two apart, the outputs would evict each other from the cache
    lines = np.empty((2, channels, len(scales), padded), np.float32)
    lags = np.empty((3, len(scales), padded), np.float32)
    sum_x = np.zeros((len(scales), channels))
    sum_lag_x = np.zeros((len(scales), channels))
    sum_lag = np.zeros((len(scales), 3))  # of the lag to the powers 0, 1 and 2
    decay = np.ones(len(scales))
    gap = 0.0
    wanted = 0
    for life in range(len(starts) - 1):
        sum_x[:] = 0
        sum_lag_x[:] = 0
        sum_lag[:] = 0
        for row in range(starts[life], starts[life + 1]):
            if wanted == len(rows) or rows[wanted] >= starts[life + 1]:
                break
            if row > starts[life] and abs(age[row] - age[row - 1] - gap) > 1e-11 * gap:  # most gaps repeat
                gap = age[row] - age[row - 1]
                for k in range(len(scales)):
                    decay[k] = np.exp(-gap / scales[k])
            for k in range(len(scales)):
                kept = decay[k]
                sum_lag[k, 2] = kept * (sum_lag[k, 2] + gap * (2 * sum_lag[k, 1] + gap * sum_lag[k, 0]))
                sum_lag[k, 1] = kept * (sum_lag[k, 1] + gap * sum_lag[k, 0])
                sum_lag[k, 0] = kept * sum_lag[k, 0] + 1
                for c in range(channels):
                    sum_lag_x[k, c] = kept * (sum_lag_x[k, c] + gap * sum_x[k, c])
                    sum_x[k, c] = kept * sum_x[k, c] + x[row, c]
            while wanted < len(rows) and rows[wanted] == row:
                for k in range(len(scales)):
                    share = 1 / sum_lag[k, 0]
                    lag = sum_lag[k, 1] * share
                    lags[0, k, wanted] = sum_lag[k, 0]
                    lags[1, k, wanted] = lag
                    lags[2, k, wanted] = max(sum_lag[k, 2] * share - lag * lag, 0.0)
                    for c in range(channels):
                        lines[0, c, k, wanted] = sum_x[k, c] * share
                        lines[1, c, k, wanted] = (sum_lag_x[k, c] - lag * sum_x[k, c]) * share
                wanted += 1
    return lines[..., : len(rows)], lags[..., : len(rows)]


@kernel
def early_mean(x: np.ndarray, early: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At ascending `rows`, the mean of x over the life's leading `early` rows so far, and their count.

    The means are (channels, wanted), and 0 where there is no such row.
    """
    means = np.empty((x.shape[1], len(rows) + 16), np.float32)
    counts = np.empty(len(rows), np.float32)
    total = np.zeros(x.shape[1])
    wanted = 0
    for life in range(len(starts) - 1):
        total[:] = 0
        row = starts[life]
        while wanted < len(rows) and rows[wanted] < starts[life + 1]:
            while row <= rows[wanted] and early[row]:
                for c in range(len(total)):
                    total[c] += x[row, c]
                row += 1
            counts[wanted] = row - starts[life]
            share = 1 / max(row - starts[life], 1)
            for c in range(len(total)):
                means[c, wanted] = total[c] * share
            wanted += 1
    return means[:, : len(rows)], counts


@kernel
def filled_forward(z: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each missing reading replaced by the one before it in its life, or by 0 if there is none."""
    filled = np.empty(z.shape, np.float32)
    for life in range(len(starts) - 1):
        for row in range(starts[life], starts[life + 1]):
            for c in range(z.shape[1]):
                if not np.isnan(z[row, c]):
                    filled[row, c] = z[row, c]
                else:
                    filled[row, c] = filled[row - 1, c] if row > starts[life] else 0
    return filled


def smooth(z: np.ndarray, age: np.ndarray, starts: np.ndarray, scale: float) -> np.ndarray:
    """The paper's Eq. 21 at every row, (rows, columns)."""
    lines, _ = local_lines(filled_forward(z, starts), age, starts, np.arange(len(z)), np.array([scale]))
    return lines[0, :, 0].T
