"""Two forests on summaries of each history. Their leaves hold two moments, which give a deviation as well."""

from abc import abstractmethod
from typing import Self

import numpy as np

from deq_rul.estimators.base import Estimates, Estimator, Setup, State
from deq_rul.estimators.labels import completed_log_ratios, sample_rows
from deq_rul.estimators.trees import Trees
from deq_rul.features.life_ratio import remaining_moments
from deq_rul.features.readings import Readings
from deq_rul.features.summaries import summarise
from deq_rul.fleet.survival import censoring_weights

TREES = 48
FOLD_TREES = 12  # a fold's forest is only scored, on many rows, and then dropped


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
        target, weights = cls.labels(readings, setup)
        rows, weights = sample_rows(readings.lives, weights, setup)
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
    """Learns the remaining life as a multiple of the age, so a unit that wears slowly is given longer."""

    @staticmethod
    def labels(readings: Readings, setup: Setup) -> tuple[np.ndarray, np.ndarray]:
        return completed_log_ratios(readings, setup), np.ones(len(readings.z))

    def estimate(self, readings: Readings, rows: np.ndarray) -> Estimates:
        log_ratio, deviation = self._mean_and_deviation(readings, rows)
        featuriser = self.setup.featuriser
        age = readings.lives.age[rows]
        return Estimates(*remaining_moments(log_ratio, deviation, age, featuriser.time_scale, featuriser.horizon))
