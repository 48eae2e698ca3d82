"""The lifetime law: remaining life from age and attributes alone."""

import math
from typing import NamedTuple, Self

import numpy as np

from deq_rul.estimators.base import Estimates, Estimator, Setup, State
from deq_rul.estimators.weibull import Lifetimes, attribute_effects, likeliest_weibull, predictive_hazard
from deq_rul.features.readings import Readings
from deq_rul.fleet.folds import FEWEST_FAILURES
from deq_rul.fleet.lives import Lives

NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(16)
# Remaining life is integrated between these cumulative hazards. Survival is 1 before them and 0 after.
NEGLIGIBLE_HAZARD = 1e-6
CERTAIN_HAZARD = 8.0
ONE_DEVIATION = (0.1587, 0.8413)  # the quantiles that lie one deviation from a normal's median


class HazardTable(NamedTuple):
    """A cumulative hazard, linear between its knots on logarithmic axes, as a Weibull's is everywhere."""

    log_times: np.ndarray
    log_hazards: np.ndarray

    def hazard(self, time: np.ndarray) -> np.ndarray:
        return np.exp(np.interp(np.log(time + 1e-300), self.log_times, self.log_hazards))

    def wait(self, age: np.ndarray, hazard: float) -> np.ndarray:
        """The time after `age` in which this much more hazard accrues."""
        then = np.exp(np.interp(np.log(self.hazard(age) + hazard), self.log_hazards, self.log_times))
        return np.maximum(then - age, 0)

    def since_first_seen(self) -> Self:
        """The law of the time to failure from a random moment of a life: S(t) becomes the integral of S from t on."""
        times = np.exp(self.log_times)
        survival = np.exp(-np.exp(self.log_hazards))
        pieces = np.append(times[0], np.diff(times) * (survival[1:] + survival[:-1]) / 2)
        before = np.cumsum(pieces)
        after = np.append(np.cumsum(pieces[:0:-1])[::-1], 0)
        return type(self)(self.log_times, np.log(np.log1p(before / (after + 1e-300 * before))))

    def capped_moments(self, age: np.ndarray, horizon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of min(remaining life, horizon), by Gauss-Legendre quadrature."""
        start = np.minimum(self.wait(age, NEGLIGIBLE_HAZARD), horizon)
        width = np.minimum(self.wait(age, CERTAIN_HAZARD), horizon) - start
        ahead = width[:, None] * (NODES + 1) / 2
        survival = np.exp(self.hazard(age)[:, None] - self.hazard((age + start)[:, None] + ahead))
        mean = width / 2 * (survival * NODE_WEIGHTS).sum(1)
        square = width * (survival * ahead * NODE_WEIGHTS).sum(1)
        return start + mean, np.sqrt(np.maximum(square - mean**2, 0))


def _lifetimes(lives: Lives, step: float, log_stretch: np.ndarray | float = 0) -> Lifetimes:
    """A life is at risk from one step before its first row, since a failure at that row is counted."""
    ends = np.maximum(lives.ends, step / 2)
    with np.errstate(divide="ignore"):
        log_entries = np.log(np.maximum(lives.entries - step, 0))
    return Lifetimes(log_entries - log_stretch, np.log(ends) - log_stretch, lives.failed)


def _dated(lives: Lives) -> Lives:
    """The lives of known age, if they are enough to fit on."""
    return lives.keep_units(lives.age_known) if (lives.failed & lives.age_known).sum() >= FEWEST_FAILURES else lives


def shape_and_mean_life(lives: Lives, step: float) -> tuple[float, float]:
    """Of the one Weibull that best fits the whole fleet."""
    shape, scale = likeliest_weibull(_lifetimes(_dated(lives), step))
    return shape, scale * math.gamma(1 + 1 / shape)


class LifetimeLaw(Estimator):
    """Attributes stretch time: a life with the attributes x lasts exp(x . effects) times as long."""

    uses_sensors = False

    def __init__(self, table: HazardTable, effects: np.ndarray, setup: Setup) -> None:
        self.table = table
        self.undated_table = table.since_first_seen()
        self.effects = effects
        self.setup = setup

    @classmethod
    def fit(cls, readings: Readings, setup: Setup) -> Self:
        lives = _dated(readings.lives)
        step = setup.featuriser.step
        attributes = setup.featuriser.attributes.encode(lives)
        effects = attribute_effects(_lifetimes(lives, step), attributes)
        table = HazardTable(*predictive_hazard(_lifetimes(lives, step, attributes @ effects)))
        return cls(table, effects, setup)

    def median_after_end(self, lives: Lives) -> np.ndarray:
        """Each life's median remaining life, given that it has reached its end."""
        stretch = self._stretch(lives)
        waits = [table.wait(lives.ends / stretch, math.log(2)) for table in (self.table, self.undated_table)]
        return stretch * np.where(lives.age_known, *waits)

    def _stretch(self, lives: Lives) -> np.ndarray:
        return np.exp((self.setup.featuriser.attributes.encode(lives) * self.effects).sum(1))

    def estimate(self, readings: Readings, rows: np.ndarray) -> Estimates:
        lives = readings.lives
        life = lives.owner_of(rows)
        stretch = self._stretch(lives)[life]
        age = lives.age[rows] / stretch
        columns = np.empty((4, len(rows)))
        for table, own in ((self.table, lives.age_known[life]), (self.undated_table, ~lives.age_known[life])):
            if own.any():
                low, median, high = (
                    table.wait(age[own], -np.log1p(-p)) for p in (ONE_DEVIATION[0], 0.5, ONE_DEVIATION[1])
                )
                capped = table.capped_moments(age[own], self.setup.horizon / stretch[own])
                columns[:, own] = [*capped, median, (high - low) / 2]
        return Estimates(*(columns * stretch))

    def state(self) -> State:
        return State({}, self.table._asdict() | {"effects": self.effects})

    @classmethod
    def restore(cls, state: State, setup: Setup) -> Self:
        arrays = state.arrays
        return cls(HazardTable(arrays["log_times"], arrays["log_hazards"]), arrays["effects"], setup)
