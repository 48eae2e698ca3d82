"""The equilibrium network as an estimator: a member for each fold, and their mean for new lives."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from deq_rul.estimators.base import Estimates, Estimator, Setup, State
from deq_rul.estimators.deq.devices import choose_device
from deq_rul.estimators.deq.ensemble import train_ensemble
from deq_rul.estimators.deq.network import Network
from deq_rul.estimators.deq.sampling import Moments, Sampler
from deq_rul.estimators.deq.training import Weights
from deq_rul.features.readings import Readings
from deq_rul.fleet.folds import held_out_folds
from deq_rul.fleet.lives import NO_FOLD
from deq_rul.fleet.logistic import capped_deviation

INPUT_ROWS = 16_384  # inputs are made for this many rows at a time


class EquilibriumNetwork(Estimator):
    def __init__(self, weights: Weights, time_unit: float, setup: Setup, curves: pd.DataFrame | None = None) -> None:
        self.weights = weights
        self.time_unit = time_unit  # of the network's outputs
        self.setup = setup
        self._curves = curves

    @classmethod
    def fit(cls, readings: Readings, setup: Setup) -> Self:
        return cls.cross_fit(readings, setup)[NO_FOLD]

    @classmethod
    def cross_fit(cls, readings: Readings, setup: Setup) -> Mapping[int, Self]:
        folds = held_out_folds(readings.lives) or [0]
        weights, curves = train_ensemble(readings, setup, folds)
        members = {
            fold: cls({name: array[[number]] for name, array in weights.items()}, setup.horizon, setup)
            for number, fold in enumerate(folds)
        }
        return members | {NO_FOLD: cls(weights, setup.horizon, setup, curves)}

    @cached_property
    def sampler(self) -> Sampler:
        settings = self.setup.settings
        network = Network.holding(self.weights, settings, self.setup.featuriser.shape)
        passes = max(-(-self.setup.passes // settings.training.members), 2)
        return Sampler(network, passes, choose_device(settings.compute))

    def estimate(self, readings: Readings, rows: np.ndarray) -> Estimates:
        featuriser = self.setup.featuriser
        inputs_at = featuriser.network_inputs(readings)
        parts = [self.sampler(inputs_at(rows[first : first + INPUT_ROWS])) for first in range(0, len(rows), INPUT_ROWS)]
        moments = Moments(*np.nan_to_num(np.concatenate(parts, 1), nan=1.0))
        rul = moments.rul.clip(0, 1)
        converged = moments.converged > 0
        seen = rows - readings.lives.starts[readings.lives.owner_of(rows)] + 1
        refusals = {
            "fewer rows than the model's window": seen < featuriser.settings.rows_to_answer,
            "the solver did not converge": ~converged,
        }
        details = {
            "rul_with_dropout": rul * self.time_unit,
            "rul_without_dropout": moments.rul_without_dropout.clip(0, 1) * self.time_unit,
            "spread": moments.spread * self.time_unit,
            "solver_steps": moments.solver_steps,
            "converged": converged,
        }
        deviation = capped_deviation(rul, moments.scale)
        return Estimates(rul * self.time_unit, deviation * self.time_unit, refusals=refusals, details=details)

    @cached_property
    def _first_member(self) -> Self:
        return type(self)({name: array[:1] for name, array in self.weights.items()}, self.time_unit, self.setup)

    def for_explaining(self) -> Self:
        return self._first_member

    def state(self) -> State:
        return State({"time_unit": self.time_unit}, self.weights)

    @classmethod
    def restore(cls, state: State, setup: Setup) -> Self:
        return cls(state.arrays, state.values["time_unit"], setup)

    def curves(self) -> pd.DataFrame | None:
        return self._curves

    def size(self) -> dict[str, int]:
        network = self.sampler.network
        return {"parameters": network.size, "members": network.members}
