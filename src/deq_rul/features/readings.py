"""What every estimator is shown."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from deq_rul.fleet.lives import Lives


@dataclass(frozen=True)
class Readings:
    """Lives with their selected columns, screened and z-scored within each regime."""

    lives: Lives
    z: np.ndarray  # (rows, selected columns) float32, C order, NaN where missing or set aside
    regime: np.ndarray  # (rows,) int64, -1 where it is not known

    def keep_units(self, keep: np.ndarray) -> Self:
        rows = np.repeat(keep, self.lives.lengths)
        return type(self)(self.lives.keep_units(keep), self.z[rows], self.regime[rows])
