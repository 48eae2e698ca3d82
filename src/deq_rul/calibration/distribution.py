"""One distribution of remaining life for each row. Intervals, risks, plans and forecasts are all read from it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from deq_rul.calibration.curves import Curves
from deq_rul.errors import InputError

MEAN_NODES = (np.arange(32) + 0.5) / 32  # probabilities whose quantiles average to the mean
# A risk past the longest remaining life in training is given only if the unit is this sure to have failed by then.
ALL_BUT_SURE = 0.95


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"The confidence level must lie between 0 and 1, such as 0.9, not {level}.")


class Distribution:
    """The hazard is that of the `near` curves up to the horizon, and of the `far` curves after it.

    Both count from the last usable reading. Where time has `elapsed` since, the unit is known to have
    survived it, and times count from now.
    """

    def __init__(
        self,
        rul: np.ndarray,  # the blend's mean of the capped RUL, at the last usable reading
        near: Curves,
        far: Callable[[], Curves],  # called only if a question reaches past the horizon
        elapsed: np.ndarray,
        horizon: float,
        step: float,
        reach: float,  # the longest remaining life that training saw
    ) -> None:
        self._rul_then = rul
        self._near = near
        self._make_far = far
        self.elapsed = elapsed
        self.horizon = horizon
        self.step = step
        self.reach = reach

    def __len__(self) -> int:
        return len(self.elapsed)

    @cached_property
    def _far(self) -> Curves:
        return self._make_far()

    @cached_property
    def _near_at_horizon(self) -> np.ndarray:
        return self._near.hazard(self.horizon)

    @cached_property
    def _far_at_horizon(self) -> np.ndarray:
        return self._far.hazard(self.horizon)

    def _hazard(self, time: np.ndarray) -> np.ndarray:
        hazard = self._near.hazard(np.minimum(time, self.horizon))
        if (time > self.horizon).any():
            hazard = hazard + self._far.hazard(np.maximum(time, self.horizon)) - self._far_at_horizon
        return hazard

    def _time(self, hazard: np.ndarray) -> np.ndarray:
        time = self._near.time(hazard)
        if (time > self.horizon).any():
            later = self._far.time(np.maximum(hazard - self._near_at_horizon, 0) + self._far_at_horizon)
            time = np.where(time > self.horizon, np.maximum(later, self.horizon), time)
        return time

    @cached_property
    def survived_hazard(self) -> np.ndarray:
        """-log of the chance that the unit had of surviving the elapsed time."""
        if not self.elapsed.any():
            return np.zeros(len(self))
        return np.where(self.elapsed > 0, self._hazard(self.elapsed), 0)

    def quantile(self, probability: np.ndarray | float, capped: bool = False) -> np.ndarray:
        """For one probability or one a row. If `capped`, times stop at the horizon, which is cheaper."""
        hazard = self.survived_hazard - np.log1p(-np.minimum(probability, 1 - 1e-15))
        time = self._near.time(hazard) if capped and not self.elapsed.any() else self._time(hazard)
        return np.clip(time - self.elapsed, 0, self.horizon if capped else None)

    def quantiles(self, probabilities: np.ndarray, capped: bool = False) -> np.ndarray:
        """(probabilities, rows)."""
        return self.quantile(np.asarray(probabilities)[:, None], capped)

    @cached_property
    def rul(self) -> np.ndarray:
        """The mean of the capped RUL now: the blend's, run down as the distribution is by the elapsed time."""
        if not self.elapsed.any():
            return self._rul_then
        then = self._near.time(-np.log1p(-MEAN_NODES[:, None])).clip(0, self.horizon).mean(0)
        now = self.quantiles(MEAN_NODES, capped=True).mean(0)
        ratio = (self._rul_then + self.step) / (then + self.step)
        return np.where(self.elapsed > 0, np.minimum(now * ratio, self.horizon), self._rul_then)

    @cached_property
    def uncapped(self) -> np.ndarray:
        """The mean remaining life: `rul`, and what lies past the horizon. NaN where training cannot say."""
        outlives = np.exp(self.survived_hazard - self._hazard(self.elapsed + self.horizon))
        beyond = self.quantile(1 - outlives * MEAN_NODES[:, None]).clip(self.horizon, self.reach)
        mean = self.rul + outlives * (beyond.mean(0) - self.horizon)
        return np.where(self.quantile(0.5) > self.reach, np.nan, mean)

    def risk(self, span: np.ndarray | float) -> np.ndarray:
        """P(RUL <= span), for one span or one a row. NaN where training never saw so long a remaining life.

        Failures are recorded at rows, so up to the horizon the half step after the span belongs to it.
        """
        span = np.asarray(span, float)
        if not ((span >= 0) & np.isfinite(span)).all():
            raise InputError(f"A span must be a time of 0 or more, not {span.min():g}.")
        recorded = np.maximum(span, np.minimum(span + self.step / 2, self.horizon))
        risk = -np.expm1(self.survived_hazard - self._hazard(self.elapsed + recorded))
        if (span > self.reach).any():
            by_reach = -np.expm1(self.survived_hazard - self._hazard(self.elapsed + self.reach))
            risk = np.where((span > self.reach) & (by_reach < ALL_BUT_SURE), np.nan, risk)
        return risk

    def interval(self, level: float, capped: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Bounds with equal tails. An uncapped upper bound is infinite past what training saw."""
        check_level(level)
        lower, upper = self.quantiles(np.array([1 - level, 1 + level]) / 2, capped)
        return np.minimum(lower, self.reach), np.where(upper > self.reach, np.inf, upper)
