"""How the sensors move together, as a normal distribution in each regime, and how they move with wear.

Each sensor is predicted from the others that were read (analytical redundancy). Wear moves them all and leaves
the residuals alone, and a fault in one sensor shows most in its own standardised residual.
"""

from typing import NamedTuple, Self

import numpy as np

from deq_rul.features.kernels import kernel
from deq_rul.storage import Record, Singles

NOISE_SHARE = 0.05  # of single readings in the covariance, beside their local means, since residuals are averaged too
RIDGE = 1e-3  # z-scores squared: no relation is exact
ROWS_A_SENSOR = 2  # the ridge grows by this times sensors over rows, which keeps a small sample from overfitting
WEAR_RIDGE = 0.05  # spreads the wear gauge over the sensors, so that no single one can move it far


@kernel
def _sweep(matrix: np.ndarray, pivot: int) -> None:
    """Take a variable out of a precision matrix, leaving in its row the regression of it on the rest, negated."""
    scale = 1 / matrix[pivot, pivot]
    for j in range(len(matrix)):
        matrix[pivot, j] *= scale
    for i in range(len(matrix)):
        if i != pivot:
            factor = matrix[i, pivot]
            for j in range(len(matrix)):
                matrix[i, j] -= factor * matrix[pivot, j]


@kernel
def _compare(
    z: np.ndarray, regime: np.ndarray, mean: np.ndarray, precision: np.ndarray, gauge: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sensors = z.shape[1]
    residuals = np.full(z.shape, np.nan, np.float32)
    expected = np.full(z.shape, np.nan, np.float32)
    wear = np.full(len(z), np.nan, np.float32)
    # Each regime's matrix is kept for as long as the same sensors are missing.
    swept = precision.copy()
    swept_for = np.zeros(len(mean), np.int64)
    centred = np.empty(sensors, np.float32)
    for row in range(len(z)):
        k = max(regime[row], 0)
        missing = np.int64(0)

        for c in range(sensors):
            absent = np.isnan(z[row, c])
            missing |= np.int64(absent) << c
            centred[c] = 0 if absent else z[row, c] - mean[k, c]
        if missing == (1 << sensors) - 1:
            continue
        if missing != swept_for[k]:
            swept_for[k] = missing
            swept[k] = precision[k]
            for c in range(sensors):
                if missing >> c & 1:
                    _sweep(swept[k], c)
        level = np.float32(0)
        for c in range(sensors):
            score = np.float32(0)
            for j in range(sensors):
                score += swept[k, c, j] * centred[j]
            if missing >> c & 1:
                expected[row, c] = mean[k, c] - score
                level -= gauge[k, c] * score
            else:
                expected[row, c] = z[row, c] - score / swept[k, c, c]
                residuals[row, c] = score / np.sqrt(swept[k, c, c])
                level += gauge[k, c] * centred[c]
        wear[row] = level
    return residuals, expected, wear


class Compared(NamedTuple):
    residuals: np.ndarray  # (rows, sensors): standardised, and NaN where the reading is missing
    expected: np.ndarray  # (rows, sensors): the z-score that the other sensors imply
    wear: np.ndarray  # (rows,): rises by about 1 from new to failure, and is 0 at training's mean


class Relations(Record):
    mean: Singles  # (regimes, sensors)
    precision: Singles  # (regimes, sensors, sensors)
    gauge: Singles  # (regimes, sensors): the weights that read wear from z-scores

    @classmethod
    def unknown(cls, regimes: int, sensors: int) -> Self:
        zeros = np.zeros((regimes, sensors))
        return cls(mean=zeros, precision=np.tile(np.eye(sensors), (regimes, 1, 1)), gauge=zeros)

    @classmethod
    def fit(
        cls, z: np.ndarray, slow: np.ndarray, regime: np.ndarray, wear: np.ndarray, regimes: int, apart: np.ndarray
    ) -> Self:
        """From complete z-scores, their local means and a label of wear. The sensors `apart` take no part."""
        sensors = z.shape[1]
        relations = cls.unknown(regimes, sensors)
        identity = np.eye(sensors)
        for k in range(regimes):
            rows = np.flatnonzero(regime == k)
            if len(rows) < 2:
                continue
            relations.mean[k] = z[rows].mean(0, dtype=float)
            readings = (z[rows] - relations.mean[k]) * ~apart
            means = (slow[rows] - relations.mean[k]) * ~apart
            covariance = readings.T @ readings / len(rows)
            lasting = (1 - NOISE_SHARE) * means.T @ means / len(rows) + NOISE_SHARE * covariance
            ridge = RIDGE + NOISE_SHARE * ROWS_A_SENSOR * sensors / len(rows)
            relations.precision[k] = np.linalg.inv(lasting + ridge * identity)

            label = wear[rows] - wear[rows].mean()
            response = readings.T @ label / (label @ label + 1e-9)
            weights = np.linalg.solve(covariance + WEAR_RIDGE * identity, response)
            relations.gauge[k] = weights / (weights @ response + 1e-9)
        return relations

    def compare(self, z: np.ndarray, regime: np.ndarray) -> Compared:
        return Compared(*_compare(z, regime, self.mean, self.precision, self.gauge))
