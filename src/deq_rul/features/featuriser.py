"""The fitted route from raw histories to the network's inputs, for training and prediction alike."""

from collections.abc import Callable
from typing import Self

import numpy as np
import pandas as pd

from deq_rul.config import Inputs, Settings
from deq_rul.features.health import Health
from deq_rul.features.preprocessing import Preprocessor
from deq_rul.features.tokens import make_tokens, token_shape
from deq_rul.features.windows import make_windows, window_shape
from deq_rul.fleet.lives import Lives
from deq_rul.storage import Integers, Record, Singles

Reader = Callable[[np.ndarray], np.ndarray]  # ascending rows -> (channels, positions, rows)


class Featuriser(Record):
    preprocessor: Preprocessor
    settings: Inputs
    kept: Integers  # positions of the selected columns
    keeps_age: bool  # in a window; tokens always carry the age
    fresh: Singles  # (kept,): a new unit's typical z-scores
    health: Health
    present: float  # the share of the information on health that training rows had
    origin: Singles  # (indices,): a new unit's typical health

    @classmethod
    def fit(cls, lives: Lives, preprocessor: Preprocessor, ranking: pd.DataFrame, settings: Settings) -> Self:
        kept = np.flatnonzero(ranking["kept"].to_numpy()[1:])
        scored = preprocessor.score(lives, lives.last_rows)
        z, regimes = scored.z[:, kept], len(preprocessor.scaler.centres)
        health = (
            Health.fit(z, scored.regime, lives.starts, regimes)
            if settings.inputs.health_index
            else Health.identity(regimes, len(kept))
        )
        young = lives.age <= lives.age.min() + settings.inputs.baseline * preprocessor.horizon
        indices = health.estimate(z, scored.regime, lives.starts)[young, : health.count]
        return cls(
            preprocessor=preprocessor,
            settings=settings.inputs,
            kept=kept,
            keeps_age=bool(ranking["kept"].iloc[0]),
            fresh=np.nan_to_num(z[young]).mean(0),
            health=health,
            present=(~np.isnan(z)).mean(0) @ health.worth,
            origin=indices.mean(0),
        )

    @property
    def horizon(self) -> float:
        return self.preprocessor.horizon

    @property
    def columns(self) -> list[str]:
        return [self.preprocessor.columns[position] for position in self.kept]

    @property
    def shape(self) -> tuple[int, int]:
        if self.settings.kind == "tokens":
            return token_shape(self.health.count, self.settings)
        return window_shape(len(self.kept) + self.keeps_age, self.settings)

    def indices(self, z: np.ndarray, regime: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Health relative to a typical new unit, then the missing shares, from the kept columns of z."""
        indices = self.health.estimate(z, regime, starts)
        indices[:, : self.health.count] -= self.origin
        return indices

    def tokens(
        self,
        indices: np.ndarray,
        age: np.ndarray,
        starts: np.ndarray,
        rows: np.ndarray,
        stride: np.ndarray | None = None,
    ) -> np.ndarray:
        step = self.preprocessor.step / self.horizon
        return make_tokens(indices, age / self.horizon, starts, rows, step, self.settings, stride)

    def reader(self, lives: Lives, z: np.ndarray, regime: np.ndarray) -> Reader:
        """Inputs on demand from the kept columns of z, so that they never all exist at once."""
        if self.settings.kind == "tokens":
            indices = self.indices(z, regime, lives.starts)
            return lambda rows: self.tokens(indices, lives.age, lives.starts, rows)
        table = self.preprocessor.with_age(self.preprocessor.smoothed(z, lives), lives)
        table = np.ascontiguousarray(table[:, 1 - self.keeps_age :])
        return lambda rows: make_windows(table, lives.starts, rows, self.settings)
