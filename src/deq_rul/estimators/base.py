"""The interface that every estimator of remaining life has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from deq_rul.config import EstimatorSettings
from deq_rul.features.featuriser import Featuriser
from deq_rul.features.readings import Readings
from deq_rul.fleet.folds import held_out_folds
from deq_rul.fleet.lives import NO_FOLD


@dataclass(frozen=True)
class Setup:
    """What an estimator is fitted and run under."""

    featuriser: Featuriser
    settings: EstimatorSettings
    passes: int = 2  # for an estimator that samples
    for_a_fold: bool = False  # the fit will only be scored on a fold, so it may be a cheaper one

    @property
    def horizon(self) -> float:
        return self.featuriser.horizon


@dataclass(frozen=True)
class Estimates:
    """An entry for each row, in the fleet's unit of time. Deviations may be rough, since they are calibrated."""

    rul: np.ndarray  # the mean of min(remaining life, horizon)
    deviation: np.ndarray  # its standard deviation
    uncapped: np.ndarray | None = None  # the median remaining life, if the estimator sees past the horizon
    uncapped_deviation: np.ndarray | None = None
    refusals: Mapping[str, np.ndarray] = field(default_factory=dict)  # reason -> the rows that it cannot answer
    details: Mapping[str, np.ndarray] = field(default_factory=dict)  # diagnostics for the report

    def at(self, rows: np.ndarray, horizon: float = np.inf) -> "Estimates":
        """These rows' entries, with `rul` held between 0 and the horizon."""
        return Estimates(
            self.rul[rows].clip(0, horizon),
            self.deviation[rows],
            None if self.uncapped is None else self.uncapped[rows],
            None if self.uncapped_deviation is None else self.uncapped_deviation[rows],
            {reason: refused[rows] for reason, refused in self.refusals.items()},
            {name: values[rows] for name, values in self.details.items()},
        )


class State(NamedTuple):
    """A fitted estimator as it is stored."""

    values: dict[str, Any]  # JSON
    arrays: dict[str, np.ndarray]


class Estimator(ABC):
    uses_sensors: ClassVar[bool] = True

    @classmethod
    @abstractmethod
    def fit(cls, readings: Readings, setup: Setup) -> Self:
        """Learn from these lives. `readings.lives.remaining` is only a lower bound in a life that has not failed."""

    @abstractmethod
    def estimate(self, readings: Readings, rows: np.ndarray) -> Estimates:
        """Estimates at ascending `rows`, each from the row's own life up to that row."""

    @abstractmethod
    def state(self) -> State:
        """Everything that `restore` needs."""

    @classmethod
    @abstractmethod
    def restore(cls, state: State, setup: Setup) -> Self:
        """The estimator whose `state` this is."""

    @classmethod
    def cross_fit(cls, readings: Readings, setup: Setup) -> Mapping[int, Self]:
        """For each fold an estimator that never saw it, and under NO_FOLD the one for new lives."""
        folds = readings.lives.folds
        if NO_FOLD in folds:  # a single validation split
            return dict.fromkeys([0, NO_FOLD], cls.fit(readings.keep_units(folds == NO_FOLD), setup))
        for_a_fold = replace(setup, for_a_fold=True)
        fitted = {k: cls.fit(readings.keep_units(folds != k), for_a_fold) for k in held_out_folds(readings.lives)}
        return fitted | {NO_FOLD: cls.fit(readings, setup)}

    def for_explaining(self) -> Self:
        """A cheaper likeness, if there is one: an explanation takes an estimate for every sensor."""
        return self

    def curves(self) -> pd.DataFrame | None:
        """Statistics by `member` and `epoch`, from an estimator that has just been trained in epochs."""
        return None

    def size(self) -> dict[str, int]:
        """Counts for the report, such as `parameters`."""
        return {}
