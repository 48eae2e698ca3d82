"""Text and numbers that are fixed for a life, such as its supplier or its rating."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from deq_rul.fleet import names
from deq_rul.fleet.layout import Layout
from deq_rul.fleet.lives import Lives
from deq_rul.importing.ordering import first_marked
from deq_rul.importing.spelling import MISSING, parse_numbers
from deq_rul.importing.tables import Table, level_key


def read_attributes(table: Table, layout: Layout, lives: Lives, extras: Iterable[str] = ()) -> dict[str, np.ndarray]:
    """The layout's attributes, each from the first row of a life that has it.

    A missing one is filled from the training register, if that had the asset.
    `extras` are other columns to carry along, such as a register's lead times.
    """
    attributes = {}
    for name in layout.attributes:
        column = table.find(name)
        if name in layout.levels:
            attributes[name] = _words(table, column, lives, layout.levels[name])
        else:
            attributes[name] = _numbers(table, column, lives)
        if known := layout.registered.get(name):
            values = attributes[name]
            for life in np.flatnonzero(pd.isna(values) | (values == "")):
                values[life] = known.get(lives.assets[life], values[life])
    for name in extras:
        if name in table.columns and names.find(name, attributes) is None:
            words = _words(table, name, lives, ())
            numbers = parse_numbers(pa.array(words, pa.string()))
            attributes[name] = words if numbers.is_word.any() or numbers.is_garbled.any() else numbers.values
    return attributes


def with_register_kept(layout: Layout, register: pd.DataFrame, lives: Lives) -> Layout:
    """The layout with the register's attributes of these assets, so that service needs no register for them."""
    columns = Table(register, "The register")
    registered = {}
    for name in filter(columns.find, layout.attributes):
        values = pd.Series(lives.attributes[name], lives.assets).replace("", np.nan).dropna()
        registered[name] = values.groupby(level=0).last().to_dict()
    return layout.model_copy(update={"registered": registered})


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
