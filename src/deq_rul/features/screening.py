"""Finds readings that cannot be right: spikes, stuck sensors and values on another scale."""

from typing import Self

import numpy as np

from deq_rul.features.kernels import kernel
from deq_rul.storage import Integers, Record, Singles

NEVER = np.iinfo(np.int32).max
UNLIMITED = 1e30  # JSON has no infinity
LONG_RUN = 10**8
IMPOSSIBLE_MOVE = 10  # z-scores between two rows
JUMP_QUANTILE = 0.995  # of training's distances from the trailing median
JUMP_MARGIN = 1.5  # on that quantile, which puts the limit at four deviations of normal noise
LEAST_MARGIN = 3  # z-scores beyond training's range that are still plausible
FEW_LIVES = 30  # n lives show less than a fleet's whole range, so the margin is 1 + (this / n)^2 times as wide
STEADY_SHARE = 0.25  # of a life: a column that usually repeats itself for this long is steady by nature


@kernel
def unbroken_starts(
    z: np.ndarray, conditions: int, age: np.ndarray, starts: np.ndarray, longest_gap: float
) -> np.ndarray:
    """`starts`, and each row that has the first sensor reading after a longer gap."""
    begins = np.zeros(len(z) + 1, np.bool_)
    begins[starts] = True
    last_read = 0.0
    for row in range(len(z)):
        if begins[row]:
            last_read = age[row]
        for c in range(conditions, z.shape[1]):
            if not np.isnan(z[row, c]):
                begins[row] |= age[row] - last_read > longest_gap
                last_read = age[row]
                break
    return np.flatnonzero(begins)


@kernel
def run_lengths(values: np.ndarray, z: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """For each reading, how many in a row up to it were identical.

    A reading that stays put while the regime moves its z-score far is stuck at once, and counts as a long run.
    """
    runs = np.ones(values.shape, np.int32)
    for life in range(len(starts) - 1):
        for row in range(starts[life] + 1, starts[life + 1]):
            for c in range(values.shape[1]):
                run = LONG_RUN if abs(z[row, c] - z[row - 1, c]) > IMPOSSIBLE_MOVE else runs[row - 1, c] + 1
                runs[row, c] = run if values[row, c] == values[row - 1, c] else 1
    return runs


@kernel
def trailing_median(z: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The median of each reading and the four present before it. NaN where the reading is missing."""
    median = np.empty_like(z)
    last, second, third, fourth = np.empty((4, z.shape[1]), np.float32)
    for life in range(len(starts) - 1):
        last[:] = third[:] = np.inf  # padding that balances out while fewer than five have been seen
        second[:] = fourth[:] = -np.inf
        for row in range(starts[life], starts[life + 1]):
            for i in range(z.shape[1]):
                x = z[row, i]
                a, b, c, d = last[i], second[i], third[i], fourth[i]
                # The median of five is the median of the fifth and the middle two of the other four.
                one_middle = max(min(a, b), min(c, d))
                other_middle = min(max(a, b), max(c, d))
                present = x == x
                middle = max(min(one_middle, other_middle), min(max(one_middle, other_middle), x))
                median[row, i] = middle if present else x
                last[i] = x if present else a
                second[i] = a if present else b
                third[i] = b if present else c
                fourth[i] = c if present else d
    return median


@kernel
def _screened(z: np.ndarray, median: np.ndarray, runs: np.ndarray, limits: np.ndarray, stuck: np.ndarray) -> np.ndarray:
    screened = np.empty_like(z)
    low, high, jump = limits[0], limits[1], limits[2]
    for row in range(len(z)):
        for c in range(z.shape[1]):
            x = z[row, c]
            plausible = (x >= low[c]) & (x <= high[c]) & (abs(x - median[row, c]) <= jump[c])
            screened[row, c] = x if plausible & (runs[row, c] < stuck[c]) else np.float32(np.nan)
    return screened


@kernel
def _lasting_faults(
    values: np.ndarray,
    median: np.ndarray,
    runs: np.ndarray,
    rows: np.ndarray,
    limits: np.ndarray,
    raw_range: np.ndarray,
    stuck_run: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    off_scale = np.empty((len(rows), values.shape[1]), np.bool_)
    stuck = np.empty_like(off_scale)
    for i, row in enumerate(rows):
        for c in range(values.shape[1]):
            stuck[i, c] = runs[row, c] >= stuck_run[c]
            outside = (median[row, c] < limits[0, c]) | (median[row, c] > limits[1, c])
            # A sensor frozen at a real reading looks off the scale in every other regime.
            frozen = (runs[row, c] > 1) & (values[row, c] >= raw_range[0, c]) & (values[row, c] <= raw_range[1, c])
            off_scale[i, c] = outside & ~(frozen | stuck[i, c])
    return off_scale, stuck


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
        low = median.min(0)
        high = median.max(0)
        margin = np.maximum((high - low) / 2, LEAST_MARGIN) * (1 + (FEW_LIVES / (len(starts) - 1)) ** 2)
        sample = slice(None, None, 1 + len(z) // 20_000)
        distances = np.nan_to_num(np.abs(z[sample] - median[sample]))
        jump = np.maximum(JUMP_MARGIN * np.quantile(distances, JUMP_QUANTILE, axis=0), 1)
        longest_run = np.median(np.maximum.reduceat(run_lengths(values, z, starts), starts[:-1]), axis=0)
        steady = longest_run > STEADY_SHARE * np.median(np.diff(starts))
        raw_range = np.nan_to_num(np.stack([np.fmin.reduce(values), np.fmax.reduce(values)]))
        # A count of faults rests at zero, and any leap from there is its signal.
        counter = (raw_range[0] == 0) & (raw_range[1] > 0) & ((values == 0).sum(0) > (values > 0).sum(0))
        limits = np.stack([low - margin, high + margin, np.where(steady, high - low + margin, jump)])
        limits[1:, counter] = UNLIMITED
        return cls(limits=limits, raw_range=raw_range, stuck=np.where(steady | counter, NEVER, 2 * longest_run + 3))

    @property
    def steady(self) -> np.ndarray:
        """The columns that hold one value for long stretches: constants, switches and counters."""
        return self.stuck == NEVER

    @property
    def counters(self) -> np.ndarray:
        """The columns that rest at zero until something goes wrong."""
        return self.limits[1] >= UNLIMITED / 2

    def apply(
        self, values: np.ndarray, z: np.ndarray, starts: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """z with implausible readings as NaN; and at `rows`, which columns are off the scale, and which are stuck."""
        runs = run_lengths(values, z, starts)
        median = trailing_median(z, starts)
        off_scale, stuck = _lasting_faults(values, median, runs, rows, self.limits, self.raw_range, self.stuck)
        return _screened(z, median, runs, self.limits, self.stuck), off_scale, stuck
