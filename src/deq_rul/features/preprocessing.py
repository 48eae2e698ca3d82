"""What is learnt from the training units before any column is chosen."""

import math
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from deq_rul.config import Preprocessing
from deq_rul.errors import InputError
from deq_rul.features.regimes import Scaler
from deq_rul.features.screening import Screen, unbroken_starts
from deq_rul.features.smoothing import smooth
from deq_rul.fleet.lives import Lives
from deq_rul.storage import Record

AGE, LABEL = "(age)", "(capped rul)"
HORIZON_SHARE = 0.6  # of the median life, when no horizon is given
# A break in the readings is longer than both of these. What came before it says little about what is a spike.
BREAK_SHARE = 0.1  # of the horizon
BREAK_STEPS = 5
WIDEST = 10  # z-score: a start-up transient far beyond it would swamp the wear
TABLE_ROWS = 100_000
OK = "ok"


class Scored(NamedTuple):
    z: np.ndarray  # (rows, columns), NaN where missing or screened out
    regime: np.ndarray  # (rows,)
    unscreened: np.ndarray  # (rows, columns)
    off_scale: np.ndarray  # (wanted rows, columns): most of the last few readings were outside the plausible range
    stuck: np.ndarray  # (wanted rows, columns)


def thinned(lives: Lives, rows: int, seed: int) -> Lives:
    """A random choice of whole units with about `rows` rows, but at least 50 units, for cheap fitting."""
    share = max(rows / len(lives.age), 50 / len(lives.units))
    if share >= 1:
        return lives
    order = np.random.default_rng(seed).permutation(len(lives.units))
    return lives.keep_units(order < share * len(order))


class Preprocessor(Record):
    columns: tuple[str, ...]
    conditions: int
    horizon: float
    step: float  # the usual time between rows
    smoothing: float  # the time scale of the paper's Eq. 21
    oldest: float
    age_moments: tuple[float, float]
    masking: bool
    scaler: Scaler
    screen: Screen

    @classmethod
    def fit(cls, lives: Lives, conditions: int, settings: Preprocessing, horizon: float | None, seed: int) -> Self:
        gaps = np.delete(np.diff(lives.age), lives.last_rows[:-1])
        if not len(gaps):
            raise InputError("Every unit has a single row. Training needs lives: check the unit column.")
        step = float(np.median(gaps))
        typical_life = max(np.median(lives.ends[lives.failed]), np.median(lives.ends))
        horizon = horizon or float(f"{max(HORIZON_SHARE * typical_life, 3 * step):.2g}")
        if horizon < 2 * step:
            raise InputError(
                f"The horizon ({horizon:g}) is under two rows long (rows are {step:g} apart). "
                "Give a longer one, in the time column's own unit."
            )
        if np.isnan(lives.values[:, :conditions]).any(1).all():
            raise InputError("No row has all its operating conditions. Leave out the empty condition column.")
        scaler = Scaler.fit(lives.values, lives.starts, conditions, settings.max_regimes, seed)
        return cls(
            columns=lives.columns,
            conditions=conditions,
            horizon=horizon,
            step=step,
            smoothing=-step / math.log(settings.beta) if settings.beta else 0.1 * horizon,
            oldest=lives.ends.max(),
            age_moments=(lives.age.mean(), lives.age.std()),
            masking=settings.screen,
            scaler=scaler,
            screen=Screen.fit(lives.values, scaler.transform(lives.values)[0], lives.starts),
        )

    def score(self, lives: Lives, rows: np.ndarray) -> Scored:
        """Z-scores for all rows, and the state of each sensor at `rows`."""
        unscreened, regime = self.scaler.transform(lives.values)
        longest_gap = max(BREAK_SHARE * self.horizon, BREAK_STEPS * self.step)
        starts = unbroken_starts(unscreened, self.conditions, lives.age, lives.starts, longest_gap)
        screened, off_scale, stuck = self.screen.apply(lives.values, unscreened, starts, rows)
        z = screened.clip(-WIDEST, WIDEST, out=screened) if self.masking else unscreened
        return Scored(z, regime, unscreened, off_scale, stuck)

    def smoothed(self, z: np.ndarray, lives: Lives) -> np.ndarray:
        return smooth(z, lives.age, lives.starts, self.smoothing)

    def with_age(self, z: np.ndarray, lives: Lives) -> np.ndarray:
        """The columns of z, behind the z-scored age."""
        age = (lives.age - self.age_moments[0]) / self.age_moments[1]
        return np.column_stack([age.astype(np.float32), z])

    def table(self, lives: Lives, seed: int) -> pd.DataFrame:
        """Z-scores and the capped label, where that is known. As in the paper, selection precedes smoothing."""
        lives = thinned(lives, TABLE_ROWS, seed)
        z = np.nan_to_num(self.score(lives, lives.last_rows).z)
        table = pd.DataFrame(self.with_age(z, lives), columns=[AGE, *self.columns])
        table[LABEL] = np.minimum(lives.remaining, self.horizon)
        return table[lives.failed[lives.owner] | (lives.remaining >= self.horizon)]
