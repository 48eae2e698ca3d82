"""Alarm limits, learnt from a statistic's values on sound lives."""

from typing import Self

import numpy as np

from deq_rul.features.screening import UNLIMITED
from deq_rul.storage import Record

USUAL = 0.85  # the quantile from which an answer starts to widen
RARE = 0.998  # the quantile that raises an alarm: several checks share a budget of 1% of sound units
# A new life can pass all that n lives showed. The limit moves out by the tail's own ratio, to the power (this / n).
FEW_LIVES = 15


class Limit(Record):
    """For a statistic that is positive when something is amiss. By default it is never passed."""

    usual: float = UNLIMITED / 2
    alarm: float = UNLIMITED

    @classmethod
    def fit(cls, statistic: np.ndarray, weights: np.ndarray, lives: int, least: float) -> Self:
        """The alarm is no lower than `least`."""
        usual, rare = np.quantile(statistic, [USUAL, RARE], weights=weights, method="inverted_cdf")
        rare = max(rare, least)
        usual = np.clip(usual, rare / 20, rare / 1.25)
        alarm = rare * (rare / usual) ** (FEW_LIVES / lives)
        return cls(usual=usual, alarm=min(alarm, UNLIMITED))

    def suspicion(self, statistic: np.ndarray) -> np.ndarray:
        """0 up to the usual values, rising to 1 at the alarm."""
        return np.minimum(np.maximum(statistic - self.usual, 0) / (self.alarm - self.usual), 1)
