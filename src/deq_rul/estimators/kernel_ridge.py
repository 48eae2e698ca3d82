"""Kernel ridge regression of the log life ratio on summaries of each history.

Trees answer in steps, and never beyond the lives that they saw. This is smooth, which counts most early in life.
The Gaussian kernel is centred on a sample of the rows (Williams and Seeger, 2001).
"""

from typing import NamedTuple, Self

import numpy as np

from deq_rul.estimators.base import Estimates, Estimator, Setup, State
from deq_rul.estimators.labels import completed_log_ratios, sample_rows
from deq_rul.features.life_ratio import AGE_OFFSET, remaining_moments
from deq_rul.features.readings import Readings
from deq_rul.features.summaries import summarise

CENTRES = 500
WIDEST = 4  # deviations: a feature further out is held there, so that one of them cannot decide every distance
DECAY = 0.3  # two typical rows have a similarity of about exp(-2 * this)
RIDGE = 1e-5  # on the mean squared error
AGE_WEIGHT = 1.5  # on the log of the age, beside all the summaries together
IN_SAMPLE = 2.0  # a new life's errors are about this many times the fitted rows', whose lives the fit has seen
BLOCK_ROWS = 4096


class _Fit(NamedTuple):
    mean: np.ndarray  # (features,)
    deviation: np.ndarray  # (features,)
    centres: np.ndarray  # (centres, features + 1)
    coefficients: np.ndarray  # (centres,)
    target: np.ndarray  # its mean, its deviation about the fit, its lowest and its highest value


def _points(readings: Readings, rows: np.ndarray, summaries: np.ndarray, fit: _Fit, setup: Setup) -> np.ndarray:
    scores = np.clip((summaries.T - fit.mean) / fit.deviation, -WIDEST, WIDEST) / np.float32(len(summaries) ** 0.5)
    log_age = np.log(readings.lives.age[rows] / setup.featuriser.time_scale + AGE_OFFSET)
    return np.column_stack([scores, AGE_WEIGHT * log_age])


def _similarities(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    exponent = points @ (2 * DECAY * centres.T)
    exponent -= DECAY * (points**2).sum(1)[:, None]
    exponent -= DECAY * (centres**2).sum(1)
    return np.exp(exponent, out=exponent)


class RatioKernelRidge(Estimator):
    def __init__(self, fit: _Fit, setup: Setup) -> None:
        self.fitted = fit
        self.setup = setup

    @classmethod
    def fit(cls, readings: Readings, setup: Setup) -> Self:
        rows, weights = sample_rows(readings.lives, np.ones(len(readings.z)), setup)
        weights = weights / weights.sum()
        target = completed_log_ratios(readings, setup)[rows]
        summaries = summarise(readings, rows, setup.featuriser)
        unfitted = np.empty(0)
        fit = _Fit(summaries.mean(1), summaries.std(1) + np.float32(1e-4), unfitted, unfitted, unfitted)
        points = _points(readings, rows, summaries, fit, setup)
        centres = np.random.default_rng(setup.settings.seed).permutation(points)[:CENTRES]

        similarities = _similarities(points, centres)
        weighted = similarities * np.sqrt(weights)[:, None]
        penalty = RIDGE * (_similarities(centres, centres) + 1e-6 * np.eye(len(centres)))
        centred = target - weights @ target
        coefficients = np.linalg.solve(weighted.T @ weighted + penalty, (weights * centred) @ similarities)
        error = np.sqrt(weights @ (centred - similarities @ coefficients) ** 2)
        of_target = np.array([weights @ target, IN_SAMPLE * error, target.min(), target.max()])
        return cls(fit._replace(centres=centres, coefficients=coefficients, target=of_target), setup)

    def estimate(self, readings: Readings, rows: np.ndarray) -> Estimates:
        featuriser = self.setup.featuriser
        fit = self.fitted
        points = _points(readings, rows, summarise(readings, rows, featuriser), fit, self.setup)
        blocks = np.split(points, range(BLOCK_ROWS, len(points), BLOCK_ROWS))
        mean, error, lowest, highest = fit.target
        centred = np.concatenate([_similarities(block, fit.centres) @ fit.coefficients for block in blocks])
        log_ratio = np.clip(mean + centred, lowest - 1, highest + 1)
        deviation = np.full(len(rows), error)
        age = readings.lives.age[rows]
        return Estimates(*remaining_moments(log_ratio, deviation, age, featuriser.time_scale, featuriser.horizon))

    def state(self) -> State:
        return State({}, self.fitted._asdict())

    @classmethod
    def restore(cls, state: State, setup: Setup) -> Self:
        return cls(_Fit(**state.arrays), setup)
