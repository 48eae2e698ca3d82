"""A history as one row of numbers, for tree models."""

import numpy as np

from deq_rul.features.featuriser import Featuriser
from deq_rul.features.readings import Readings
from deq_rul.features.smoothing import early_mean, filled_forward, local_lines

SCALES = np.array([0.03, 0.15, 0.6])  # in time scales: short, medium and long, evenly spaced in their logarithm
FIRST_STRETCH = 0.1  # in time scales: a history's own starting level is the mean over this long


def summarise(readings: Readings, rows: np.ndarray, featuriser: Featuriser) -> np.ndarray:
    """(features, rows) float32, at ascending `rows`: each column's levels and changes, the age and the attributes."""
    lives = readings.lives
    z = filled_forward(readings.z, lives.starts)
    age = lives.age / featuriser.time_scale
    (levels, _), _ = local_lines(z, age, lives.starts, rows, SCALES)
    short, medium, long = levels.transpose(1, 0, 2)
    watched = age - np.repeat(age[lives.first_rows], lives.lengths)
    first, _ = early_mean(z, watched < FIRST_STRETCH, lives.starts, rows)
    attributes = featuriser.attributes.encode(lives)[lives.owner_of(rows)].T
    parts = [z[rows].T, short, medium, first, short - first, short - medium, medium - long, age[None, rows], attributes]
    return np.concatenate(parts, dtype=np.float32)
