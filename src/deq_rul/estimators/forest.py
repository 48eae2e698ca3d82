"""Two forests on summaries of each history. Their leaves hold two moments, which give a deviation as well."""

from abc import abstractmethod
from statistics import NormalDist
from typing import Self

import numpy as np

from deq_rul.estimators.base import Estimates, Estimator, Setup, State
from deq_rul.estimators.law import LifetimeLaw
from deq_rul.estimators.trees import Trees
from deq_rul.features.life_ratio import log_life_ratio, median_and_deviation, remaining_from
from deq_rul.features.readings import Readings
from deq_rul.features.summaries import summarise
from deq_rul.fleet.survival import censoring_weights, still_running

TRAINING_ROWS = 6000  # neighbouring rows say much the same
TREES = 48
FOLD_TREES = 16  # a fold's forest is only scored, on many rows, and then dropped
NORMAL_NODES = np.array([NormalDist().inv_cdf((node + 0.5) / 16) for node in range(16)])


def sample_rows(weights: np.ndarray, near_failure: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to about TRAINING_ROWS rows, and weights that undo the sampling. Where failures are rare, all are kept."""
    usable = weights > 0
    chance = np.zeros(len(weights))
    rarer, commoner = sorted((usable & near_failure, usable & ~near_failure), key=np.sum)
    chance[rarer] = min(TRAINING_ROWS / 2 / max(rarer.sum(), 1), 1)
    chance[commoner] = min((TRAINING_ROWS - chance.sum()) / commoner.sum(), 1)
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(weights)) < chance)
    return rows, weights[rows] / chance[rows]


class _Forest(Estimator):
    def __init__(self, trees: Trees, setup: Setup) -> None:
        self.trees = trees
        self.setup = setup

    @staticmethod
    @abstractmethod
    def labels(readings: Readings, setup: Setup) -> tuple[np.ndarray, np.ndarray]:
        """Every row's target and weight."""

    @classmethod
    def fit(cls, readings: Readings, setup: Setup) -> Self:
        lives = readings.lives
        target, weights = cls.labels(readings, setup)
        weights = weights * still_running(lives.remaining, lives.failed[lives.owner])
        near_failure = lives.failed[lives.owner] & (lives.remaining < setup.horizon)
        rows, weights = sample_rows(weights, near_failure, setup.settings.seed)
        features = summarise(readings, rows, setup.featuriser)
        moments = np.column_stack([target[rows], target[rows] ** 2])
        count = FOLD_TREES if setup.for_a_fold else TREES
        return cls(Trees.grow(features, target[rows], moments, weights, count, setup.settings.seed), setup)

    def _mean_and_deviation(self, readings: Readings, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, square = self.trees(summarise(readings, rows, self.setup.featuriser))
        return mean, np.sqrt(np.maximum(square - mean**2, 0))

    def state(self) -> State:
        return State({}, self.trees._asdict())

    @classmethod
    def restore(cls, state: State, setup: Setup) -> Self:
        return cls(Trees(**state.arrays), setup)


class CappedForest(_Forest):
    """Learns how far the capped RUL falls short of the horizon, from the rows where that is known."""

    @staticmethod
    def labels(readings: Readings, setup: Setup) -> tuple[np.ndarray, np.ndarray]:
        lives = readings.lives
        shortfall = np.maximum(1 - lives.remaining / setup.horizon, 0)
        return shortfall, censoring_weights(lives.remaining, lives.failed[lives.owner], setup.horizon)

    def estimate(self, readings: Readings, rows: np.ndarray) -> Estimates:
        shortfall, deviation = self._mean_and_deviation(readings, rows)
        return Estimates((1 - shortfall) * self.setup.horizon, deviation * self.setup.horizon)


class RatioForest(_Forest):
    """Learns log((remaining life + c) / (age + c)), so that a unit which wears slowly is given longer.

    It sees past the horizon. A censored life is completed with the lifetime law's median (Buckley and James, 1979).
    """

    @staticmethod
    def labels(readings: Readings, setup: Setup) -> tuple[np.ndarray, np.ndarray]:
        lives = readings.lives
        remaining = lives.remaining
        if not lives.failed.all():
            unseen = LifetimeLaw.fit(readings, setup).remaining_quantile(
                lives, np.arange(len(lives.units)), lives.ends, 0.5
            )
            remaining = remaining + np.where(lives.failed, 0, unseen)[lives.owner]
        return log_life_ratio(remaining, lives.age, setup.featuriser.time_scale), np.ones(len(remaining))

    def estimate(self, readings: Readings, rows: np.ndarray) -> Estimates:
        log_ratio, deviation = self._mean_and_deviation(readings, rows)
        age = readings.lives.age[rows]
        time_scale = self.setup.featuriser.time_scale
        quantiles = remaining_from(log_ratio + NORMAL_NODES[:, None] * deviation, age, time_scale)
        capped = np.minimum(quantiles, self.setup.horizon)
        return Estimates(capped.mean(0), capped.std(0), *median_and_deviation(log_ratio, deviation, age, time_scale))
