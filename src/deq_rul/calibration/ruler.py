"""The scale on which errors are measured."""

from typing import NamedTuple, Self

import numpy as np

from deq_rul.calibration.estimates import Columns

LOG_OFFSET = 0.1  # of the horizon


class Ruler(NamedTuple):
    """Between times and u, which is (time - location) / scale near the location.

    Further off it follows log(time + offset), so that a wide scale far from failure does not reach down
    to an imminent one. The paper's symmetric intervals have no such bend.
    """

    location: np.ndarray
    scale: np.ndarray
    bend: np.ndarray

    @classmethod
    def of(cls, estimates: Columns, horizon: float, symmetric: bool) -> Self:
        location, offset = np.asarray(estimates["location"]), (1e12 if symmetric else LOG_OFFSET) * horizon
        return cls(location, np.asarray(estimates["scale"]), 1 / (np.maximum(location, 0) + offset))

    def u(self, time: np.ndarray | float) -> np.ndarray:
        return np.log1p(self.bend * (time - self.location)) / (self.bend * self.scale)

    def time(self, u: np.ndarray) -> np.ndarray:
        return self.location + np.expm1(np.minimum(self.bend * self.scale * u, 50)) / self.bend
