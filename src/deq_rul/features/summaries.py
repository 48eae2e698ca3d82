"""A history as one row of numbers, for tree models."""

import numpy as np

from deq_rul.features.featuriser import Featuriser
from deq_rul.features.readings import Readings
from deq_rul.features.smoothing import early_mean, local_lines
from deq_rul.features.tokens import SLOPE_RIDGE

SCALES = np.array([0.03, 0.15, 0.6])  # in time scales: short, medium and long, about evenly spaced in their logarithm
FIRST_STRETCH = 0.1  # in time scales: a history's own starting level is the mean over this long


def _completed(readings: Readings, featuriser: Featuriser) -> np.ndarray:
    """The z-scores, with each missing one as the unit's health implies it."""
    missing = np.isnan(readings.z)
    if not missing.any():
        return readings.z
    health = featuriser.health
    indices = health.estimate(readings.z, readings.regime, readings.lives.starts)[:, : health.count]
    return np.where(missing, health.readings(indices, np.maximum(readings.regime, 0)), readings.z)


def summarise(readings: Readings, rows: np.ndarray, featuriser: Featuriser) -> np.ndarray:
    """(features, rows) float32, at ascending `rows`: each column's levels and changes, the age and the attributes."""
    lives = readings.lives
    z = _completed(readings, featuriser)
    age = lives.age / featuriser.time_scale
    (levels, covariance), (weight, lag, lag_variance) = local_lines(z, age, lives.starts, rows, SCALES)
    short, medium, long = levels.transpose(1, 0, 2)
    slope = covariance[:, 1] / -(lag_variance[1] + SLOPE_RIDGE * np.float32(SCALES[1] ** 2) / weight[1])
    trend_now = medium + slope * lag[1]
    watched = age - np.repeat(age[lives.first_rows], lives.lengths)
    first, _ = early_mean(z, watched < FIRST_STRETCH, lives.starts, rows)
    attributes = featuriser.attributes.encode(lives)[lives.owner_of(rows)].T
    of_sensors = [z[rows].T, short, trend_now, first, trend_now - first, slope, medium - long]
    return np.concatenate([*of_sensors, age[None, rows], attributes], dtype=np.float32)
