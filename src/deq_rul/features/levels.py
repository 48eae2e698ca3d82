"""Columns that sit on a few tight levels, as the operating conditions of discrete regimes do."""

from typing import Any

import numpy as np
import pandas as pd

MAX_LEVELS = 12
ROWS_A_LEVEL = 10  # with fewer, any column looks like a few levels
GAP = 0.02  # of a column's range: a wider gap between neighbouring values starts a new level
COMPLETE = 0.8  # of the rows: a column with more gaps cannot say which regime a row is in
TIGHT = 0.03  # of its standard deviation: the most that a column may scatter within levels
ONE_LEVEL = 0.98  # with this share of the rows on one level, the others are outliers


def tight_levels(column: pd.Series) -> pd.Series | None:
    """Each row's level, if the column is mostly complete and sits on a few tight ones."""
    if column.notna().mean() < COMPLETE:
        return None
    distinct = np.unique(column.dropna())
    edges = distinct[1:][np.diff(distinct) > GAP * np.ptp(distinct)]
    if not 1 <= len(edges) < min(MAX_LEVELS, len(column) // ROWS_A_LEVEL):
        return None
    levels = pd.Series(np.searchsorted(edges, column, side="right"), column.index).where(column.notna())
    scatter = (column - column.groupby(levels).transform("mean")).std()
    if scatter > TIGHT * column.std() or levels.value_counts(normalize=True).max() > ONE_LEVEL:
        return None
    return levels


def levels_by_column(values: pd.DataFrame) -> dict[Any, pd.Series]:
    """`tight_levels` of each column that has them."""
    return {name: levels for name in values if (levels := tight_levels(values[name])) is not None}
