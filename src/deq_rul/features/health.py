"""A few health indices in place of many noisy sensors.

Wear moves the sensors along a few directions, and how far each one moves depends on the regime:
z = h L_r + noise. Weighted least squares gives an h that means the same in every regime, leans on the
quietest sensors, and can still be found when some of them are missing. No labels are used.
"""

from functools import cached_property
from typing import Self

import numpy as np

from deq_rul.features.kernels import kernel
from deq_rul.features.trends import around
from deq_rul.storage import Record, Singles

MIN_SIGNAL_TO_NOISE = 0.03
INDEX_SPREAD = 3  # the standard deviation of the widest index
MAX_INDICES = 16
NOISE_FLOOR = 1e-3
SHRINKAGE = 0.5  # keeps an index that a regime barely shows from amplifying that regime's noise
MEMORY = 0.7  # of the running estimate that stands in for missing readings
FIRST_ROW_PASSES = 30  # a first row has no past, so its missing readings are refilled from itself until they settle


@kernel
def _estimate(
    z: np.ndarray, regime: np.ndarray, starts: np.ndarray, loadings: np.ndarray, weights: np.ndarray, held: np.ndarray
) -> np.ndarray:
    count, columns = loadings.shape[1:]
    out = np.zeros((len(z), 2 * count), np.float32)
    recent = np.empty(count, np.float32)
    filled = np.empty(columns, np.float32)
    ever_seen = np.empty(columns, np.bool_)
    for life in range(len(starts) - 1):
        recent[:] = 0
        ever_seen[:] = False
        for row in range(starts[life], starts[life + 1]):
            k = max(regime[row], 0)
            first = row == starts[life]
            for _ in range(FIRST_ROW_PASSES if first else 1):
                complete = True
                for c in range(columns):
                    filled[c] = z[row, c]
                    if not np.isnan(filled[c]):
                        ever_seen[c] = True
                        continue
                    if complete:
                        complete = False
                        out[row, count:] = 0
                    filled[c] = 0
                    for i in range(count):
                        filled[c] += recent[i] * (held[k, i, c] if ever_seen[c] else loadings[k, i, c])
                        out[row, count + i] += weights[k, i, c] * loadings[k, i, c]
                for i in range(count):
                    index = np.float32(0)
                    for c in range(columns):
                        index += weights[k, i, c] * filled[c]
                    out[row, i] = index
                    recent[i] = index if first else MEMORY * recent[i] + (1 - MEMORY) * index
                if complete:
                    break
    return out


@kernel
def _readings(indices: np.ndarray, regime: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    z = np.zeros((len(indices), loadings.shape[2]), np.float32)
    for row in range(len(z)):
        out = z[row]
        loading = loadings[regime[row]]
        for i in range(len(loading)):
            index = indices[row, i]
            for c in range(len(out)):
                out[c] += index * loading[i, c]
    return z


def _directions(x: np.ndarray, slow: np.ndarray) -> np.ndarray:
    """(columns, indices): the principal axes of what persists from row to row, in units of each sensor's noise."""
    noise = np.sqrt((x - slow).var(0) + 10 * NOISE_FLOOR)
    x = x / noise
    slow = slow / noise
    power, axes = np.linalg.eigh((x.T @ slow + slow.T @ x) / (2 * len(x)))
    strong = power > MIN_SIGNAL_TO_NOISE * np.maximum(((x - slow) @ axes).var(0), NOISE_FLOOR)
    strong[-1] = True
    axes = axes[:, strong][:, ::-1][:, :MAX_INDICES]
    return axes * np.sign(axes.sum(0) + 1e-12) / noise[:, None]


class Health(Record):
    loadings: Singles  # (regimes, indices, columns)
    weights: Singles  # (regimes, indices, columns), with weights @ loadings.T close to I

    @classmethod
    def identity(cls, regimes: int, columns: int) -> Self:
        """Each sensor as its own index."""
        same = np.tile(np.eye(columns), (regimes, 1, 1))
        return cls(loadings=same, weights=same)

    @classmethod
    def fit(cls, z: np.ndarray, regime: np.ndarray, starts: np.ndarray, regimes: int) -> Self:
        from scipy.linalg import pinvh

        x = cls.identity(regimes, z.shape[1]).estimate(z, regime, starts)[:, : z.shape[1]]
        index = x @ _directions(x, around(x, starts))
        loadings = np.zeros((regimes, index.shape[1], x.shape[1]))
        weights = np.zeros_like(loadings)
        for _ in range(2):
            slow = around(index, starts)
            for k in range(regimes):
                rows = regime == k
                readings = x[rows]
                health = slow[rows]
                loadings[k] = pinvh(health.T @ health) @ health.T @ readings
                noise = (readings - health @ loadings[k]).var(0) + NOISE_FLOOR + (readings.var(0) < 1e-6)
                prior = np.diag(SHRINKAGE / (slow.var(0) + 1e-9))
                weights[k] = pinvh(loadings[k] / noise @ loadings[k].T + prior) @ (loadings[k] / noise)
                index[rows] = readings @ weights[k].T
        spread = np.maximum(index.std(0), 1e-6)[:, None]
        size = np.sqrt(spread * spread.max()) / INDEX_SPREAD  # weak indices stay smaller, but not tiny
        return cls(loadings=loadings * size, weights=weights / size)

    @property
    def count(self) -> int:
        return int(self.weights.shape[1])

    @cached_property
    def worth(self) -> np.ndarray:
        """Each column's share of the information on health."""
        leverage = np.abs((self.weights * self.loadings).sum((0, 1))) + 1e-12
        return leverage / leverage.sum()

    @cached_property
    def _held(self) -> np.ndarray:
        """Loadings with the shrinkage undone: what a lost sensor showed stays put, where it would fade to zero."""
        return np.linalg.pinv(self.loadings @ self.weights.mT, 1e-3) @ self.loadings

    def readings(self, indices: np.ndarray, regime: np.ndarray) -> np.ndarray:
        """The z-scores that this health alone would give."""
        return _readings(indices, regime, self.loadings)

    def estimate(self, z: np.ndarray, regime: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """(rows, 2 * indices): the indices, then the share of the information on each that was missing."""
        return _estimate(np.ascontiguousarray(z), regime, starts, self.loadings, self.weights, self._held)
