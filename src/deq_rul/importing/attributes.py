"""Text and numbers that are fixed for a life, such as its supplier or its rating."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from deq_rul.fleet import names
from deq_rul.fleet.layout import Layout
from deq_rul.fleet.lives import Lives
from deq_rul.importing.ordering import first_marked
from deq_rul.importing.spelling import MISSING, parse_numbers
from deq_rul.importing.tables import Table, level_key


def read_attributes(table: Table, layout: Layout, lives: Lives, extras: Iterable[str] = ()) -> dict[str, np.ndarray]:
    """The layout's attributes, each from the first row of a life that has it. An absent one is missing.

    `extras` are other columns to carry along, such as a register's lead times.
    """
    attributes = {}
    for name in layout.attributes:
        column = table.find(name)
        if name in layout.levels:
            attributes[name] = _words(table, column, lives, layout.levels[name])
        else:
            attributes[name] = _numbers(table, column, lives)
    for name in extras:
        if name in table.columns and names.find(name, attributes) is None:
            words = _words(table, name, lives, ())
            numbers = parse_numbers(pa.array(words, pa.string()))
            attributes[name] = words if numbers.is_word.any() or numbers.is_garbled.any() else numbers.values
    return attributes


def _words(table: Table, column: str | None, lives: Lives, levels: tuple[str, ...]) -> np.ndarray:
    if column is None:
        return np.full(len(lives.units), "", object)
    codes, cells = table.text(column)
    as_in_training = dict.fromkeys(MISSING, "") | {level_key(level): level for level in levels}
    cells = np.array([as_in_training.get(level_key(cell), cell) for cell in cells], object)
    codes = codes[lives.position]
    return cells[codes[first_marked((cells != "")[codes], lives.starts)]]


def _numbers(table: Table, column: str | None, lives: Lives) -> np.ndarray:
    if column is None:
        return np.full(len(lives.units), np.nan)
    values = table.numbers(column)[lives.position].astype(float)
    values[np.isinf(values)] = np.nan
    return values[first_marked(~np.isnan(values), lives.starts)]
