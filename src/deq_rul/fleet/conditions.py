"""Telling operating conditions from sensors, where the fleet works in a few discrete regimes."""

import numpy as np
import pandas as pd

from deq_rul.fleet.histories import Histories

MAX_LEVELS = 12
GAP = 0.02  # of a column's range: a wider gap between neighbouring values starts a new level
TIGHT = 0.03  # of its standard deviation: the most that it may scatter within levels


def find_conditions(fleet: Histories) -> list[str]:
    """Columns on a few tight levels that switch within units, move the others, and carry no wear."""
    values = pd.DataFrame(fleet.values, columns=list(fleet.columns), dtype=float)
    values = values.loc[:, values.nunique() > 1]
    within = np.diff(fleet.owner, prepend=-1) == 0
    levels = {name: found for name in values if (found := _levels(values[name])) is not None}
    levels = {name: found for name, found in levels.items() if _drives(values, name, found, within)}
    used = pd.Series(fleet.age / np.maximum(fleet.age + fleet.remaining, 1e-12))
    regimes = pd.DataFrame(levels)
    return [
        name
        for name in levels
        # Without its own levels too, since wear can tip a coarsely rounded sensor from one to the next.
        if not any(_wears(values[name], by, used) for by in (regimes, regimes.drop(columns=name)))
    ]


def _levels(column: pd.Series) -> pd.Series | None:
    distinct = np.unique(column.dropna())
    edges = distinct[1:][np.diff(distinct) > GAP * np.ptp(distinct)]
    levels = pd.Series(np.searchsorted(edges, column, side="right")).where(column.notna())
    scatter = (column - column.groupby(levels).transform("mean")).std()
    common = levels.value_counts(normalize=True).max() > 0.98  # one level and some outliers
    return levels if 1 <= len(edges) < MAX_LEVELS and not common and scatter <= TIGHT * column.std() else None


def _drives(values: pd.DataFrame, name: str, levels: pd.Series, within: np.ndarray) -> bool:
    """Whether the levels explain most of the row-to-row change of at least a third of the other columns."""
    others = values.drop(columns=name)
    if others.empty or not (levels.diff()[within].abs() > 0).any():
        return False
    rest = others - others.groupby(levels).transform("mean")
    before, after = ((table.diff()[within] ** 2).mean() for table in (others, rest))
    return bool((after < 0.5 * before)[before > 0].mean() >= 1 / 3)


def _wears(column: pd.Series, regimes: pd.DataFrame, used: pd.Series) -> bool:
    """Whether the column drifts over life within regimes, beyond chance."""
    if regimes.empty:
        return False
    keys = [regimes[name] for name in regimes]
    rest, used = (series - series.groupby(keys).transform("mean") for series in (column, used))
    if not rest.std() > 1e-9 * column.std():
        return False
    return bool(abs(rest.corr(used)) > max(0.05, 4 / np.sqrt(len(column))))
