"""How far a sound fleet's typical residuals move just because the fleet is young, old or about to fail."""

from typing import Self

import numpy as np

from deq_rul.fleet.lives import Lives
from deq_rul.monitoring.agreement import Agreement
from deq_rul.storage import Record, Singles

STAGES = (0.05, 0.25, 0.5, 0.75, 0.9, 1.0)  # shares of each life's rows


class StageRange(Record):
    """The lowest and highest median score of the training lives, when all are read at one stage."""

    low: Singles  # (windows, sensors)
    high: Singles
    lives: int

    @classmethod
    def fit(cls, lives: Lives, residuals: np.ndarray, agreement: Agreement) -> Self:
        rows = lives.first_rows[:, None] + ((lives.lengths[:, None] - 1) * STAGES).astype(np.int64)
        _, scores = agreement.scores(residuals, lives.starts, rows.ravel())
        scores = scores.reshape(*rows.shape, *scores.shape[1:])
        medians = np.median(scores, 0)
        if lives.failed.any():  # the failures among lives that mostly ran on
            medians = np.concatenate([medians, np.median(scores[lives.failed], 0)])
        return cls(low=medians.min(0), high=medians.max(0), lives=len(lives.units))
