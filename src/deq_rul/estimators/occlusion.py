"""Which sensors drive an estimate: how much longer would the unit have, had one stayed where it was when new?"""

from dataclasses import replace

import numpy as np

from deq_rul.estimators.base import Estimator
from deq_rul.features.featuriser import Featuriser
from deq_rul.features.readings import Readings


def _levels_when_new(readings: Readings, featuriser: Featuriser) -> np.ndarray:
    """(lives, columns): each life's own early mean, or a typical new unit's where its youth was not seen."""
    first_rows = readings.lives.first_rows
    young = featuriser.young(readings.lives)[:, None] & ~np.isnan(readings.z)
    counts = np.add.reduceat(young, first_rows, dtype=np.int64)
    totals = np.add.reduceat(np.where(young, readings.z, 0), first_rows)
    return np.where(counts > 0, totals / np.maximum(counts, 1), featuriser.new_z)


def sensor_effects(estimator: Estimator, readings: Readings, rows: np.ndarray, featuriser: Featuriser) -> np.ndarray:
    """(rows, columns): the rise in `rul` when each column is held at its level when new."""
    when_new = _levels_when_new(readings, featuriser)
    held = replace(readings, z=readings.z.copy())
    effects = []
    for column, (actual, level) in enumerate(zip(readings.z.T, when_new.T, strict=True)):
        held.z[:, column] = np.where(np.isnan(actual), np.nan, np.repeat(level, readings.lives.lengths))
        effects.append(estimator.estimate(held, rows).rul)
        held.z[:, column] = actual
    return np.column_stack(effects) - estimator.estimate(readings, rows).rul[:, None]
