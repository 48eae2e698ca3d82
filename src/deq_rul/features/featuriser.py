"""The fitted route from lives to the estimators' inputs, for training and prediction alike."""

from collections.abc import Callable
from typing import Self

import numpy as np
import pandas as pd

from deq_rul.config import Inputs
from deq_rul.features.attributes import AttributeCoding
from deq_rul.features.health import Health
from deq_rul.features.preprocessing import Preprocessor
from deq_rul.features.readings import Readings
from deq_rul.features.tokens import make_tokens, token_channels, young_rows
from deq_rul.features.trends import has_trends
from deq_rul.features.windows import make_windows, window_shape
from deq_rul.fleet.lives import Lives
from deq_rul.storage import Integers, Record, Singles

InputsAt = Callable[[np.ndarray], np.ndarray]  # ascending rows -> (channels, positions, rows)


class Featuriser(Record):
    preprocessor: Preprocessor
    settings: Inputs
    time_scale: float  # smoothing scales and the baseline's length are multiples of it
    kept: Integers  # positions of the selected columns
    keeps_age: bool  # in a window; tokens always carry the age
    health: Health
    attributes: AttributeCoding
    new_z: Singles  # (kept,): a new unit's typical z-scores
    new_health: Singles  # (indices,): a new unit's typical health
    has_trends: bool = True  # some column carries over from one row to the next, as wear does
    present: float  # the share of the information on health that training rows had

    @classmethod
    def fit(
        cls,
        lives: Lives,
        preprocessor: Preprocessor,
        ranking: pd.DataFrame,
        attributes: AttributeCoding,
        settings: Inputs,
    ) -> Self:
        """`ranking` has a row for the age, then one for each column."""
        kept = np.flatnonzero(ranking["kept"].to_numpy()[1:])
        scored = preprocessor.score(lives, lives.last_rows)
        z = scored.z.take(kept, 1)
        regimes = len(preprocessor.scaler.centres)
        if settings.health_index:
            health = Health.fit(z, scored.regime, lives.starts, regimes)
        else:
            health = Health.identity(regimes, len(kept))
        time_scale = settings.time_scale or preprocessor.horizon
        young = young_rows(lives.age / time_scale, settings)
        if not young.any():  # every life was first seen in mid-life
            young[lives.first_rows] = True
        return cls(
            preprocessor=preprocessor,
            settings=settings,
            time_scale=time_scale,
            kept=kept,
            keeps_age=bool(ranking["kept"].iloc[0]),
            health=health,
            attributes=attributes,
            new_z=np.nan_to_num(z[young]).mean(0),
            new_health=health.estimate(z, scored.regime, lives.starts)[young, : health.count].mean(0),
            has_trends=has_trends(z, lives.starts),
            present=(~np.isnan(z)).mean(0) @ health.worth,
        )

    @property
    def horizon(self) -> float:
        return self.preprocessor.horizon

    @property
    def step(self) -> float:
        """The usual time between rows."""
        return self.preprocessor.step

    @property
    def columns(self) -> list[str]:
        return [self.preprocessor.columns[position] for position in self.kept]

    @property
    def shape(self) -> tuple[int, int]:
        """The (channels, positions) of one of the network's inputs."""
        if self.settings.kind == "window":
            return window_shape(len(self.kept) + self.keeps_age, self.settings)
        return len(token_channels(self.health.count, self.settings)), len(self.settings.scales) + 1

    def read(self, lives: Lives) -> Readings:
        scored = self.preprocessor.score(lives, lives.last_rows)
        return Readings(lives, scored.z.take(self.kept, 1), scored.regime)

    def young(self, lives: Lives) -> np.ndarray:
        """The rows at which a unit counts as new."""
        return young_rows(lives.age / self.time_scale, self.settings)

    def indices(self, z: np.ndarray, regime: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Health relative to a typical new unit, then the missing shares, from the selected columns."""
        indices = self.health.estimate(z, regime, starts)
        indices[:, : self.health.count] -= self.new_health
        return indices

    def tokens(
        self,
        indices: np.ndarray,
        age: np.ndarray,
        starts: np.ndarray,
        rows: np.ndarray,
        stride: np.ndarray | None = None,
    ) -> np.ndarray:
        step = self.step / self.time_scale
        return make_tokens(indices, age / self.time_scale, starts, rows, step, self.settings, stride)

    def network_inputs(self, readings: Readings) -> InputsAt:
        """Tokens or windows on demand, so that they never all exist at once."""
        lives = readings.lives
        if self.settings.kind == "tokens":
            indices = self.indices(readings.z, readings.regime, lives.starts)
            return lambda rows: self.tokens(indices, lives.age, lives.starts, rows)
        table = self.preprocessor.with_age(self.preprocessor.smoothed(readings.z, lives), lives)
        table = np.ascontiguousarray(table if self.keeps_age else table[:, 1:])
        return lambda rows: make_windows(table, lives.starts, rows, self.settings)
