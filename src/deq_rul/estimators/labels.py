"""Labels, and a sample of rows, for the estimators that learn from summaries of each history."""

import numpy as np

from deq_rul.estimators.base import Setup
from deq_rul.estimators.law import LifetimeLaw
from deq_rul.features.life_ratio import log_life_ratio
from deq_rul.features.readings import Readings
from deq_rul.fleet.lives import Lives
from deq_rul.fleet.survival import still_running

TRAINING_ROWS = 6000  # neighbouring rows say much the same


def sample_rows(lives: Lives, weights: np.ndarray, setup: Setup) -> tuple[np.ndarray, np.ndarray]:
    """About TRAINING_ROWS of the rows that have a weight, and weights that undo the sampling.

    Up to half are within the horizon of a failure, so where failures are rare all those rows are kept.
    """
    failed = lives.failed[lives.owner]
    running = still_running(lives.remaining, failed)
    usable = (weights > 0) & running if weights[running].any() else weights > 0
    near_failure = failed & (lives.remaining < setup.horizon)
    rarer, commoner = sorted((usable & near_failure, usable & ~near_failure), key=np.sum)
    chance = np.zeros(len(weights))
    chance[rarer] = min(TRAINING_ROWS / 2 / max(rarer.sum(), 1), 1)
    chance[commoner] = min((TRAINING_ROWS - chance.sum()) / commoner.sum(), 1)
    rows = np.flatnonzero(np.random.default_rng(setup.settings.seed).random(len(weights)) < chance)
    return rows, weights[rows] / chance[rows]


def completed_log_ratios(readings: Readings, setup: Setup) -> np.ndarray:
    """Every row's log life ratio. A censored life runs on for the lifetime law's median (Buckley and James, 1979)."""
    lives = readings.lives
    remaining = lives.remaining
    if not lives.failed.all():
        unseen = LifetimeLaw.fit(readings, setup).median_after_end(lives)
        remaining = remaining + np.where(lives.failed, 0, unseen)[lives.owner]
    return log_life_ratio(remaining, lives.age, setup.featuriser.time_scale)
