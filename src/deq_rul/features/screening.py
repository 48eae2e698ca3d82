"""Finds readings that cannot be believed: spikes, stuck sensors and values on another scale."""

from typing import Self

import numpy as np

from deq_rul.features.kernels import kernel
from deq_rul.storage import Integers, Record, Singles

NEVER = np.iinfo(np.int32).max
LONG_RUN = 10**8
IMPOSSIBLE_MOVE = 10


@kernel
def run_lengths(values: np.ndarray, z: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """For each reading, how many in a row up to it were identical.

    A reading that stays put while the regime moves its z-score far is stuck at once, and counts as a long run.
    """
    runs = np.ones(values.shape, np.int32)
    for unit in range(len(starts) - 1):
        for row in range(starts[unit] + 1, starts[unit + 1]):
            now, before, earlier, out = values[row], values[row - 1], runs[row - 1], runs[row]
            score, previous = z[row], z[row - 1]
            for c in range(len(now)):
                run = LONG_RUN if abs(score[c] - previous[c]) > IMPOSSIBLE_MOVE else earlier[c] + 1
                out[c] = run if now[c] == before[c] else 1
    return runs


@kernel
def trailing_median(z: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The median of each reading and the four present before it. NaN where the reading is missing."""
    median = np.empty_like(z)
    last, second, third, fourth = np.empty((4, z.shape[1]), np.float32)
    for unit in range(len(starts) - 1):
        last[:] = third[:] = np.inf  # padding that balances out while fewer than five have been seen
        second[:] = fourth[:] = -np.inf
        for row in range(starts[unit], starts[unit + 1]):
            now, out = z[row], median[row]
            for i in range(len(now)):
                x, a, b, c, d = now[i], last[i], second[i], third[i], fourth[i]
                low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
                seen = x == x
                out[i] = max(min(low, high), min(max(low, high), x)) if seen else x
                last[i], second[i] = (x if seen else a), (a if seen else b)
                third[i], fourth[i] = (b if seen else c), (c if seen else d)
    return median


@kernel
def _believe(z: np.ndarray, median: np.ndarray, runs: np.ndarray, limits: np.ndarray, stuck: np.ndarray) -> np.ndarray:
    kept = np.empty_like(z)
    low, high, jump = limits[0], limits[1], limits[2]
    for row in range(len(z)):
        now, middle, run, out = z[row], median[row], runs[row], kept[row]
        for c in range(len(now)):
            x = now[c]
            good = (x >= low[c]) & (x <= high[c]) & (abs(x - middle[c]) <= jump[c]) & (run[c] < stuck[c])
            out[c] = x if good else np.float32(np.nan)
    return kept


class Screen(Record):
    """Limits on each column, learnt from the training units.

    A jump away from the trailing median is a spike until it lasts three readings. Then the median
    follows it, so a real step in degradation is held back for two rows and no longer.
    """

    limits: Singles  # (3, columns): lowest and highest plausible z-score, and the largest plausible jump
    raw_range: Singles  # (2, columns)
    stuck: Integers  # (columns,): this many identical readings mean a stuck sensor

    @classmethod
    def fit(cls, values: np.ndarray, z: np.ndarray, starts: np.ndarray) -> Self:
        median = np.nan_to_num(trailing_median(z, starts))
        low, high = median.min(0), median.max(0)
        stride = slice(None, None, 1 + len(z) // 20_000)
        jump = np.maximum(1.5 * np.quantile(np.nan_to_num(np.abs(z[stride] - median[stride])), 0.995, axis=0), 1)
        margin = np.maximum((high - low) / 2, 3)
        longest = np.median(np.maximum.reduceat(run_lengths(values, z, starts), starts[:-1]), axis=0)
        steady = longest > np.median(np.diff(starts)) / 4  # long runs are this column's nature
        return cls(
            limits=np.stack([low - margin, high + margin, np.where(steady, high - low + margin, jump)]),
            raw_range=np.nan_to_num(np.stack([np.fmin.reduce(values), np.fmax.reduce(values)])),
            stuck=np.where(steady, NEVER, 2 * longest + 3),
        )

    def apply(
        self, values: np.ndarray, z: np.ndarray, starts: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """z with doubtful readings as NaN, and which columns are off the scale at `rows`."""
        runs, median = run_lengths(values, z, starts), trailing_median(z, starts)
        level, raw, run = median[rows], values[rows], runs[rows]
        # A sensor frozen at a real reading looks off the scale in every other regime. It is just stuck.
        frozen = (run >= self.stuck) | ((run > 1) & (raw >= self.raw_range[0]) & (raw <= self.raw_range[1]))
        foreign = ((level < self.limits[0]) | (level > self.limits[1])) & ~frozen
        return _believe(z, median, runs, self.limits, self.stuck), foreign
