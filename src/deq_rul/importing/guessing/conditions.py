"""Telling operating conditions from sensors, where the fleet works in a few discrete regimes."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from deq_rul.features.levels import MAX_LEVELS, levels_by_column
from deq_rul.fleet import names
from deq_rul.fleet.lives import Lives
from deq_rul.importing.ordering import within

DRIVEN = 1 / 3  # of the other columns: a condition explains most of the row-to-row change of at least these
NEW_REGIMES = 0.01  # of the rows: a column that sets fewer apart from the others' regimes adds none
FOLLOWS_LIFE = 0.5  # correlation with the share of life used, far above what a duty cycle or the seasons give
_DUTY = "load|ambient|altitude|mach|throttle|gear|duty|demand|setpoint|recipe"


def find_conditions(lives: Lives, text: Collection[str]) -> list[str]:
    """Columns on a few tight levels that switch within lives, move the others, and carry no wear.

    A sensor that shows no wear passes those tests too. So only as many columns are taken as tell the regimes apart,
    besides `text` and those named like a duty.
    """
    values = pd.DataFrame(lives.values, columns=list(lives.columns), dtype=float)
    if named := names.matching(names.CONDITION, lives.columns):
        return [name for name in named if name in text or not _follows_life(values[name], lives)]
    values = values.loc[:, values.nunique() > 1]
    follows_on = np.append(False, within(lives.starts))
    regimes = pd.DataFrame(levels_by_column(values))
    regimes = regimes[[name for name in regimes if _drives(values.drop(columns=name), regimes[name], follows_on)]]
    wear_free = [
        name
        for name in regimes
        # Without its own levels too, since wear can tip a coarsely rounded sensor from one to the next.
        if not any(_wears_within(values[name], by, lives) for by in (regimes, regimes.drop(columns=name)))
    ]
    if len(wear_free) == values.shape[1]:
        return []  # too few rows to tell wear from none
    chosen = [name for name in wear_free if name in text or names.has_word(_DUTY, name)]
    for name in wear_free:
        if name not in chosen and (not chosen or _adds_regimes(regimes, chosen, name)):
            chosen.append(name)
    return [name for name in wear_free if name in chosen]


def _follows_life(column: pd.Series, lives: Lives) -> bool:
    """A column that does so carries wear whatever its name, and would take that wear out of the sensors."""
    share_used = (np.arange(len(column)) - lives.first_rows[lives.owner]) / lives.lengths[lives.owner]
    return column.nunique() > MAX_LEVELS and abs(column.corr(pd.Series(share_used))) > FOLLOWS_LIFE


def _adds_regimes(regimes: pd.DataFrame, chosen: list[str], name: str) -> bool:
    usual_level = regimes.groupby(chosen)[name].transform("median")
    return bool(((regimes[name] - usual_level).abs() > 0).mean() > NEW_REGIMES)


def _drives(others: pd.DataFrame, levels: pd.Series, follows_on: np.ndarray) -> bool:
    if others.empty or not (levels.diff()[follows_on].abs() > 0).any():
        return False
    residuals = others - others.groupby(levels).transform("mean")
    change = (others.diff()[follows_on] ** 2).mean()
    unexplained = (residuals.diff()[follows_on] ** 2).mean()
    return bool((unexplained < change / 2)[change > 0].mean() >= DRIVEN)


def _wears_within(column: pd.Series, regimes: pd.DataFrame, lives: Lives) -> bool:
    if regimes.empty:
        return False
    residuals = column - column.groupby([regimes[name] for name in regimes]).transform("mean")
    return residuals.std() > 1e-9 * column.std() and drifts_with_age(residuals.to_numpy(), lives)


def drifts_with_age(residuals: np.ndarray, lives: Lives) -> bool:
    """Whether values with a mean of 0 drift with age, beyond chance: by four or five standard deviations.

    Each life is judged apart, since two fault modes can move a sensor in opposite directions. Short lives show a
    common drift only together.
    """
    mean_age = np.add.reduceat(lives.age, lives.first_rows) / lives.lengths
    terms = np.nan_to_num(residuals) * (lives.age - np.repeat(mean_age, lives.lengths))
    drift = np.add.reduceat(terms, lives.first_rows)
    variance = np.add.reduceat(terms**2, lives.first_rows)
    scores = drift[variance > 0] ** 2 / variance[variance > 0]  # chi-squared with one degree of freedom, if no drift
    apart = len(scores) > 0 and scores.mean() > 1 + 4 * np.sqrt(2 / len(scores))
    return bool(apart or drift.sum() ** 2 > 5**2 * variance.sum())
