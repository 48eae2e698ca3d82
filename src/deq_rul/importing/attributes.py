"""Text and numbers that are fixed for a life, such as its supplier or its rating."""

import numpy as np
import pandas as pd

from deq_rul.fleet import names
from deq_rul.fleet.layout import Layout
from deq_rul.fleet.lives import Lives
from deq_rul.importing.spelling import MISSING
from deq_rul.importing.table import Table

FEWEST_SERIAL_NUMBERS = 6  # among fewer assets, whole numbers such as ratings often all differ by chance


def is_fixed(values: np.ndarray, lives: Lives) -> bool:
    """Whether no life has two values, and some have theirs more than once. NaN is no value."""
    varies = np.fmax.reduceat(values, lives.first_rows) > np.fmin.reduceat(values, lives.first_rows)
    repeats = np.add.reduceat(~np.isnan(values), lives.first_rows, dtype=np.int64) > 1
    return bool(repeats.any() and not varies.any())


def is_identifier(name: str, values: np.ndarray, lives: Lives, is_text: bool) -> bool:
    """Whether a column that is fixed for each life names the unit, rather than a trait that units share."""
    if names.matching(names.UNIT, [name]):
        return True
    fixed = np.fmax.reduceat(values, lives.first_rows)
    known = ~np.isnan(fixed)
    assets = len(set(lives.assets[known]))
    distinct = len(np.unique(fixed[known]))
    if is_text or names.is_identifier(name):
        return distinct == assets or distinct > max(assets / 2, FEWEST_SERIAL_NUMBERS)
    return bool(distinct >= max(assets, FEWEST_SERIAL_NUMBERS) and (fixed[known] % 1 == 0).all())


def read_attributes(table: Table, layout: Layout, lives: Lives) -> dict[str, np.ndarray]:
    """The layout's attributes, each from the first row of a life that has it. An absent one is missing."""
    attributes = {}
    for name in layout.attributes:
        column = names.find(name, table.columns)
        if name in layout.levels:
            attributes[name] = _words(table, column, lives, layout.levels[name])
        else:
            attributes[name] = _numbers(table, column, lives)
    return attributes


def _words(table: Table, column: str | None, lives: Lives, levels: tuple[str, ...]) -> np.ndarray:
    if column is None:
        return np.full(len(lives.units), "", object)
    codes, cells = table.text(column)
    as_in_training = dict.fromkeys(MISSING, "") | {level.casefold(): level for level in levels}
    cells = np.array([as_in_training.get(cell.casefold(), cell) for cell in cells], object)
    codes = codes[lives.position]
    return cells[codes[_first_filled((cells != "")[codes], lives)]]


def _numbers(table: Table, column: str | None, lives: Lives) -> np.ndarray:
    if column is None:
        return np.full(len(lives.units), np.nan)
    values = table.numbers(column)[lives.position].astype(float)
    values[np.isinf(values)] = np.nan
    return values[_first_filled(pd.notna(values), lives)]


def _first_filled(filled: np.ndarray, lives: Lives) -> np.ndarray:
    """Each life's first filled row, or its last row if none is."""
    rows = np.where(filled, np.arange(len(filled)), len(filled))
    return np.minimum(np.minimum.reduceat(rows, lives.first_rows), lives.last_rows)
