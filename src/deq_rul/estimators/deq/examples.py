"""Training examples, and the source that draws them from real rows."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from deq_rul.errors import InputError
from deq_rul.features.featuriser import Featuriser
from deq_rul.features.readings import Readings
from deq_rul.fleet.lives import Lives


class Examples(NamedTuple):
    inputs: np.ndarray  # (channels, positions, examples)
    target: np.ndarray  # capped RUL over the horizon
    exact: np.ndarray  # 1 for a failure within the horizon, 0 where the target is a lower bound

    @classmethod
    def of(cls, inputs: np.ndarray, remaining: np.ndarray, failed: np.ndarray, order: np.ndarray) -> Self:
        """`remaining` is in horizons, and the examples come out in the given order."""
        target = np.minimum(remaining, 1).astype(np.float32)
        exact = (failed & (remaining < 1)).astype(np.float32)
        return cls(inputs.take(order, 2), target[order], exact[order])


class ExampleSource(Protocol):
    def draw(self, rng: np.random.Generator, count: int) -> Examples: ...


def trainable_rows(lives: Lives, featuriser: Featuriser) -> np.ndarray:
    needed = featuriser.settings.rows_to_train
    seen = np.arange(len(lives.age)) - lives.starts[lives.owner] + 1
    rows = np.flatnonzero(seen >= needed)
    if not len(rows):
        raise InputError(f"No unit has the {needed} rows that inputs.skip and inputs.window ask for. Lower them.")
    return rows


class RealRows:
    """The lives' own rows, each once an epoch, in a new order every epoch."""

    def __init__(self, readings: Readings, featuriser: Featuriser) -> None:
        lives = readings.lives
        self.inputs_at = featuriser.network_inputs(readings)
        self.rows = trainable_rows(lives, featuriser)
        self.remaining = lives.remaining / featuriser.horizon
        self.failed = lives.failed[lives.owner]
        self.queue = self.rows[:0]

    def draw(self, rng: np.random.Generator, count: int) -> Examples:
        while len(self.queue) < count:
            self.queue = np.concatenate([self.queue, rng.permutation(self.rows)])
        drawn, self.queue = np.split(self.queue, [count])
        rows, order = np.unique(drawn, return_inverse=True)
        return Examples.of(self.inputs_at(rows), self.remaining[rows], self.failed[rows], order)
