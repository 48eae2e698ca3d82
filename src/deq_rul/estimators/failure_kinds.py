"""Which kind of failure a life is heading for."""

from typing import NamedTuple, Self

import numpy as np

from deq_rul.estimators.base import Setup, State
from deq_rul.estimators.forest import TREES
from deq_rul.estimators.labels import sample_rows
from deq_rul.estimators.trees import Trees
from deq_rul.features.featuriser import Featuriser
from deq_rul.features.readings import Readings
from deq_rul.features.summaries import summarise

MOST_KINDS = 20  # only the commonest are told apart


class FailureKinds(NamedTuple):
    """A forest on the rows of the failed lives, whose leaves hold each kind's share."""

    names: list[str]
    failures: int
    trees: Trees

    @classmethod
    def fit(cls, readings: Readings, setup: Setup) -> Self | None:
        """None if the failures are of fewer than two kinds."""
        lives = readings.lives
        names, counts = np.unique(lives.kinds[lives.failed & (lives.kinds != "")], return_counts=True)
        names = names[np.argsort(-counts, kind="stable")[:MOST_KINDS]]
        if len(names) < 2:
            return None
        is_kind = (lives.kinds[:, None] == names) & lives.failed[:, None]
        labelled = is_kind.any(1)
        rows, weights = sample_rows(lives, labelled[lives.owner] * 1.0, setup)
        target = is_kind[lives.owner_of(rows)] * 1.0
        trees = Trees.grow(
            summarise(readings, rows, setup.featuriser), target, target, weights, TREES, setup.settings.seed
        )
        return cls(names.tolist(), int(labelled.sum()), trees)

    def probabilities(self, readings: Readings, rows: np.ndarray, featuriser: Featuriser) -> np.ndarray:
        """(rows, kinds). By Laplace's rule of succession, few failures give no certainty."""
        shares = self.trees(summarise(readings, rows, featuriser)).T
        return (shares * self.failures + 1) / (self.failures + len(self.names))

    def state(self) -> State:
        return State({"names": self.names, "failures": self.failures}, self.trees._asdict())

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(state.values["names"], state.values["failures"], Trees(**state.arrays))
