"""Time in a history: how much of it has readings, and whether its rows are spaced as training's were."""

from typing import Self

import numpy as np

from deq_rul.features.kernels import kernel
from deq_rul.features.screening import UNLIMITED
from deq_rul.fleet.lives import Lives
from deq_rul.monitoring.breaks import BREAK_GAPS
from deq_rul.storage import Record

USUAL_GAPS = 0.95  # the quantile of training's gaps that a reading is taken to cover
RARE_GAPS = 0.999  # likewise: a longer gap is one that the estimators have not learnt from
FEW_LIVES = 10  # n lives show less than the whole range of spacings, which is taken as 1 + (this / n) times as wide


@kernel
def _spacings(age: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(2, rows): the shortest and the mean gap in each row's history. NaN at a first row."""
    spacings = np.full((2, len(age)), np.nan)
    for life in range(len(starts) - 1):
        first = starts[life]
        shortest = np.inf
        for row in range(first + 1, starts[life + 1]):
            shortest = min(shortest, age[row] - age[row - 1])
            spacings[0, row] = shortest
            spacings[1, row] = (age[row] - age[first]) / (row - first)
    return spacings


@kernel
def _missing(
    present: np.ndarray,
    age: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    elapsed: np.ndarray,
    covers: float,
    span: float,
) -> np.ndarray:
    covered = np.zeros(len(age) + 1)  # up to each row: time, weighted by the information that was read in it
    firsts = np.empty(len(age), np.int64)
    for life in range(len(starts) - 1):
        for row in range(starts[life], starts[life + 1]):
            gap = age[row] - age[row - 1] if row > starts[life] else covers
            covered[row + 1] = covered[row] + present[row] * min(gap, covers)
            firsts[row] = starts[life]
    missing = np.ones(len(rows))
    for i, row in enumerate(rows):
        now = age[row] + elapsed[i]
        since = max(now - span, age[firsts[row]] - covers)
        oldest = firsts[row] + np.searchsorted(age[firsts[row] : row + 1], since, side="right")
        if oldest <= row:
            partly = min(covered[oldest + 1] - covered[oldest], present[oldest] * (age[oldest] - since))
            missing[i] = max(1 - (covered[row + 1] - covered[oldest + 1] + partly) / (now - since), 0.0)
    return missing


class Clock(Record):
    covers: float  # a reading speaks for at most this much of the time before it
    longest_gap: float  # that training made usual
    finest: float = 0  # the mean gap in any training history
    coarsest: float = UNLIMITED  # the shortest gap in any training history

    @classmethod
    def fit(cls, lives: Lives) -> Self:
        gaps = np.delete(np.diff(lives.age), lives.last_rows[:-1])
        shortest, mean = _spacings(lives.age, lives.starts)
        # Where every life has the same spacing, few lives are enough to know it.
        low = np.nanmin(mean)
        high = np.nanmax(shortest)
        allowance = max(high / low, 1) ** (FEW_LIVES / len(lives.units))
        covers, rare = np.quantile(gaps, [USUAL_GAPS, RARE_GAPS])
        return cls(
            covers=covers, longest_gap=max(BREAK_GAPS * covers, rare), finest=low / allowance, coarsest=high * allowance
        )

    def pace(self, lives: Lives, rows: np.ndarray) -> np.ndarray:
        """By what factor each row's history is spaced more widely, or more closely, than any in training; or 1."""
        shortest, mean = _spacings(lives.age, lives.starts)[:, rows]
        return np.fmax(shortest / self.coarsest, 1) / np.fmax(self.finest / mean, 1)

    def missing(
        self, lives: Lives, present: np.ndarray, rows: np.ndarray, elapsed: np.ndarray, span: float
    ) -> np.ndarray:
        """The share of the information that is lacking, over the `span` that ends `elapsed` after each of `rows`."""
        return _missing(present, lives.age, lives.starts, rows, elapsed, self.covers, max(span, self.covers))
