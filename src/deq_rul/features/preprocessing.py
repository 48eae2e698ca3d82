"""What is learnt from the training units before any column is chosen."""

import math
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from deq_rul.config import Settings
from deq_rul.errors import InputError
from deq_rul.features.regimes import Scaler
from deq_rul.features.screening import Screen
from deq_rul.features.smoothing import smooth
from deq_rul.fleet.histories import Histories
from deq_rul.storage import Record

AGE, LABEL = "(age)", "(capped rul)"
HORIZON_SHARE = 0.6  # of the median life, when no horizon is given
TOO_OLD = 1.5  # times the oldest age in training
WIDEST = 10  # z-score: a start-up transient far beyond it would swamp the wear
TABLE_ROWS = 100_000
OK = "ok"


class Scored(NamedTuple):
    z: np.ndarray  # (rows, columns), NaN where missing or not believed
    regime: np.ndarray  # (rows,)
    status: np.ndarray  # (wanted rows,): OK, or why the model should not answer


def thinned(histories: Histories, rows: int, seed: int) -> Histories:
    """A random choice of whole units with about `rows` rows, but at least 50 units, for cheap fitting."""
    share = max(rows / len(histories.age), 50 / len(histories.units))
    if share >= 1:
        return histories
    order = np.random.default_rng(seed).permutation(len(histories.units))
    return histories.keep_units(order < share * len(order))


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
    def fit(cls, histories: Histories, conditions: int, settings: Settings) -> Self:
        gaps = np.delete(np.diff(histories.age), histories.last_rows[:-1])
        if not len(gaps):
            raise InputError("Every unit has a single row. Training needs histories: check the unit column.")
        step, beta = float(np.median(gaps)), settings.preprocessing.beta
        typical_life = max(np.median(histories.ends[histories.failed]), np.median(histories.ends))
        horizon = settings.horizon or float(f"{max(HORIZON_SHARE * typical_life, 3 * step):.2g}")
        if horizon < 2 * step:
            raise InputError(
                f"The horizon ({horizon:g}) is under two rows long (rows are {step:g} apart). "
                "Give a longer one, in the time column's own unit."
            )
        if np.isnan(histories.values[:, :conditions]).any(1).all():
            raise InputError("No row has all its operating conditions. Leave out the empty condition column.")
        scaler = Scaler.fit(
            histories.values, histories.starts, conditions, settings.preprocessing.max_regimes, settings.seed
        )
        return cls(
            columns=histories.columns,
            conditions=conditions,
            horizon=horizon,
            step=step,
            smoothing=-step / math.log(beta) if beta else 0.1 * horizon,
            oldest=histories.ends.max(),
            age_moments=(histories.age.mean(), histories.age.std()),
            masking=settings.preprocessing.screen,
            scaler=scaler,
            screen=Screen.fit(histories.values, scaler.transform(histories.values)[0], histories.starts),
        )

    def score(self, histories: Histories, rows: np.ndarray) -> Scored:
        """Z-scores for all rows, and whether each of `rows` is like anything seen in training."""
        z, regime = self.scaler.transform(histories.values)
        believed, foreign = self.screen.apply(histories.values, z, histories.starts, rows)
        status = np.full(len(rows), OK, dtype=object)
        foreign[:, : self.conditions] = False
        status[histories.age[rows] > TOO_OLD * self.oldest] = (
            f"far older than any training unit (the oldest reached {self.oldest:g})"
        )
        for row in np.flatnonzero(foreign.any(1)):
            names = ", ".join(self.columns[c] for c in np.flatnonzero(foreign[row])[:3])
            status[row] = f"outside the training range: {names} (other units, or a faulty sensor?)"
        status[regime[rows] < 0] = "unknown operating regime"
        return Scored(believed.clip(-WIDEST, WIDEST, out=believed) if self.masking else z, regime, status)

    def smoothed(self, z: np.ndarray, histories: Histories) -> np.ndarray:
        return smooth(z, histories.age, histories.starts, self.smoothing)

    def with_age(self, z: np.ndarray, histories: Histories) -> np.ndarray:
        """The columns of z, behind the z-scored age."""
        age = (histories.age - self.age_moments[0]) / self.age_moments[1]
        return np.column_stack([age.astype(np.float32), z])

    def table(self, histories: Histories, seed: int) -> pd.DataFrame:
        """Z-scores and the capped label, where that is known. As in the paper, selection precedes smoothing."""
        histories = thinned(histories, TABLE_ROWS, seed)
        z = np.nan_to_num(self.score(histories, histories.last_rows).z)
        table = pd.DataFrame(self.with_age(z, histories), columns=[AGE, *self.columns])
        table[LABEL] = np.minimum(histories.remaining, self.horizon)
        return table[histories.failed[histories.owner] | (histories.remaining >= self.horizon)]
