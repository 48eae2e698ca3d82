"""Telling operating conditions from sensors, where the fleet works in a few discrete regimes."""

import numpy as np
import pandas as pd

from deq_rul.fleet import names
from deq_rul.fleet.lives import Lives

MAX_LEVELS = 12
GAP = 0.02  # of a column's range: a wider gap between neighbouring values starts a new level
COMPLETE = 0.85  # of the rows: a column with more gaps cannot say which regime a row is in
TIGHT = 0.03  # of its standard deviation: the most that it may scatter within levels


def find_conditions(fleet: Lives, text: set[str]) -> list[str]:
    """Columns on a few tight levels that switch within units, move the others, and carry no wear."""
    values = pd.DataFrame(fleet.values, columns=list(fleet.columns), dtype=float)
    values = values.loc[:, values.nunique() > 1]
    within = np.diff(fleet.owner, prepend=-1) == 0
    complete = values.columns[values.notna().mean() >= COMPLETE]
    levels = {name: found for name in complete if (found := tight_levels(values[name])) is not None}
    levels = {name: found for name, found in levels.items() if _drives(values, name, found, within)}
    regimes = pd.DataFrame(levels)
    wear_free = [
        name
        for name in levels
        # Without its own levels too, since wear can tip a coarsely rounded sensor from one to the next.
        if not any(_wears(values[name], by, fleet) for by in (regimes, regimes.drop(columns=name)))
    ]
    if len(wear_free) == values.shape[1]:
        return []  # too few rows to tell wear from none
    chosen = [name for name in wear_free if name in text or names.matching(names.DUTY, names.words(name))]
    for name in wear_free:
        if not chosen or (regimes.groupby(chosen)[name].transform("median") - regimes[name]).abs().gt(0).mean() > 0.01:
            chosen.append(name)
    return [name for name in wear_free if name in chosen]


def tight_levels(column: pd.Series) -> pd.Series | None:
    """Each row's level, if the column sits on a few tight ones."""
    distinct = np.unique(column.dropna())
    edges = distinct[1:][np.diff(distinct) > GAP * np.ptp(distinct)]
    levels = pd.Series(np.searchsorted(edges, column, side="right")).where(column.notna())
    scatter = (column - column.groupby(levels).transform("mean")).std()
    common = levels.value_counts(normalize=True).max() > 0.98  # one level and some outliers
    few = 1 <= len(edges) < min(MAX_LEVELS, len(column) // 10)
    return levels if few and not common and scatter <= TIGHT * column.std() else None


def _drives(values: pd.DataFrame, name: str, levels: pd.Series, within: np.ndarray) -> bool:
    """Whether the levels explain most of the row-to-row change of at least a third of the other columns."""
    others = values.drop(columns=name)
    if others.empty or not (levels.diff()[within].abs() > 0).any():
        return False
    rest = others - others.groupby(levels).transform("mean")
    before, after = ((table.diff()[within] ** 2).mean() for table in (others, rest))
    return bool((after < 0.5 * before)[before > 0].mean() >= 1 / 3)


def _wears(column: pd.Series, regimes: pd.DataFrame, fleet: Lives) -> bool:
    """Whether the column drifts with age within regimes, beyond chance.

    Each unit is judged apart, since two fault modes can move a sensor in opposite directions.
    """
    if regimes.empty:
        return False
    rest = column - column.groupby([regimes[name] for name in regimes]).transform("mean")
    if not rest.std() > 1e-9 * column.std():
        return False
    age = fleet.age - np.repeat(np.add.reduceat(fleet.age, fleet.starts[:-1]) / fleet.lengths, fleet.lengths)
    terms = np.nan_to_num(rest.to_numpy()) * age
    drift, chance = (np.add.reduceat(term, fleet.starts[:-1]) for term in (terms, terms**2))
    scores = drift[chance > 0] ** 2 / chance[chance > 0]  # chi-squared with one degree of freedom, if no wear
    together = drift.sum() ** 2 > 25 * chance.sum()  # short histories show a common drift only as a fleet
    return bool(together or (len(scores) and scores.mean() > 1 + 4 * np.sqrt(2 / len(scores))))
