"""Alarm limits, learnt from a statistic's values on sound lives."""

from typing import Self

import numpy as np

from deq_rul.features.screening import UNLIMITED
from deq_rul.storage import Record

USUAL = 0.85  # the quantile from which an answer starts to widen
RARE = 0.998  # the quantile that raises an alarm: several checks share a budget of 1% of sound units
# A new life can pass all that n lives showed. The limit moves out by the tail's own ratio, to the power (this / n)^1.5.
FEW_LIVES = 18
TAIL_RATIOS = (1.5, 10)  # bounds on that ratio, of the rare value to the median


def noise_variance(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Of each column, from the differences between neighbouring rows of a life."""
    steps = np.delete(np.diff(values, axis=0), starts[1:-1] - 1, 0)
    return np.nansum(steps**2, 0) / (2 * np.maximum((~np.isnan(steps)).sum(0), 1))


class Limit(Record):
    """For a statistic that is positive when something is amiss. By default it is never passed."""

    usual: float = UNLIMITED / 2
    alarm: float = UNLIMITED

    @classmethod
    def fit(cls, statistic: np.ndarray, weights: np.ndarray, lives: int, least: float) -> Self:
        """From so many `lives` that were long enough to show the statistic. The alarm is no lower than `least`."""
        if not lives:
            return cls()
        median, usual, rare = np.quantile(statistic, [0.5, USUAL, RARE], weights=weights, method="inverted_cdf")
        rare = max(rare, least)
        alarm = rare * np.clip(rare / max(median, 1e-9), *TAIL_RATIOS) ** ((FEW_LIVES / lives) ** 1.5)
        return cls(usual=np.clip(usual, alarm / 10, alarm / 1.25), alarm=alarm)

    def suspicion(self, statistic: np.ndarray) -> np.ndarray:
        """0 up to the usual values, rising to 1 at the alarm."""
        return np.minimum(np.maximum(statistic - self.usual, 0) / (self.alarm - self.usual), 1)
