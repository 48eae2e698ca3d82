"""A calibrated curve of cumulative hazard for each row: tabulated quantiles of a scaled error, placed in time."""

from typing import NamedTuple

import numpy as np

SPACING = 0.25
LOG_ODDS = np.arange(-48, 49) * SPACING  # the probabilities at which quantiles are tabulated
PROBABILITIES = 1 / (1 + np.exp(-LOG_ODDS))
# In horizons. Errors are measured in log(RUL + this), so that doubt about a young unit does not reach down to zero.
LOG_OFFSET = 0.1
LEAST_CHANCE = 1e-3  # a smaller one is not worth the work of allowing for it


class ErrorScale(NamedTuple):
    """Between a time t and its scaled error, which is (t - location) / scale near the location.

    Time is measured as log(t + offset) up to the knee, and linearly from there on.
    """

    location: np.ndarray
    scale: np.ndarray
    offset: float
    knee: float

    def _warped(self, time: np.ndarray | float) -> np.ndarray:
        below = np.log(np.maximum(np.minimum(time, self.knee) + self.offset, 1e-12 * self.offset))
        return below + np.maximum(time - self.knee, 0) / (self.knee + self.offset)

    def _warped_scale(self) -> np.ndarray:
        return self.scale / (np.clip(self.location, 0, self.knee) + self.offset)

    def error(self, time: np.ndarray | float) -> np.ndarray:
        return (self._warped(time) - self._warped(self.location)) / self._warped_scale()

    def time(self, error: np.ndarray) -> np.ndarray:
        warped = self._warped(self.location) + error * self._warped_scale()
        at_knee = np.log(self.knee + self.offset)
        beyond = np.maximum(warped - at_knee, 0) * (self.knee + self.offset)
        return np.exp(np.minimum(warped, at_knee)) - self.offset + beyond


class Curves(NamedTuple):
    """Arguments broadcast against the rows, which are the last axis. Past the table, its end slopes continue."""

    scale: ErrorScale
    quantiles: np.ndarray  # (rows, LOG_ODDS), rising strictly

    def _between(self, knot: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.arange(len(self.quantiles))
        return self.quantiles[rows, knot], self.quantiles[rows, knot + 1]

    def _errors(self, own: np.ndarray, times: np.ndarray) -> np.ndarray:
        """From (LOG_ODDS, own rows) to the layout of `quantiles`."""
        return self.scale._replace(location=self.scale.location[own], scale=self.scale.scale[own]).error(times).T

    def allow_for_failure(self, risk: np.ndarray, span: float) -> None:
        """Make P(RUL <= t) at least risk * t / span."""
        if (own := risk > LEAST_CHANCE).any():
            latest = span * PROBABILITIES[:, None] / risk[own]
            self.quantiles[own] = np.minimum(self.quantiles[own], self._errors(own, latest))

    def allow_for_renewal(self, chance: np.ndarray, life: float) -> None:
        """Make P(RUL > t) at least chance * exp(-t / life)."""
        if (own := chance > LEAST_CHANCE).any():
            earliest = life * np.log(chance[own] / (1 - PROBABILITIES[:, None]))
            errors = np.where(earliest.T > 0, self._errors(own, earliest), -np.inf)
            self.quantiles[own] = np.maximum(self.quantiles[own], errors)

    def hazard(self, time: np.ndarray | float) -> np.ndarray:
        """-log P(RUL > time)."""
        error = self.scale.error(time)
        knot = np.clip((self.quantiles <= error[..., None]).sum(-1) - 1, 0, len(LOG_ODDS) - 2)
        below, above = self._between(knot)
        return np.logaddexp(0, LOG_ODDS[knot] + SPACING * (error - below) / (above - below))

    def time(self, hazard: np.ndarray | float) -> np.ndarray:
        """The inverse of `hazard`."""
        hazard = np.maximum(hazard, 1e-300)
        position = (hazard + np.log(-np.expm1(-hazard)) - LOG_ODDS[0]) / SPACING
        knot = np.clip(position, 0, len(LOG_ODDS) - 2).astype(int)
        below, above = self._between(knot)
        return self.scale.time(below + (position - knot) * (above - below))
