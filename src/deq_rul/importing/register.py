"""The asset register, and matching the assets that another table names to those of the readings."""

import logging
import re

import numpy as np
import pandas as pd

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.importing.ordering import unit_codes
from deq_rul.importing.tables import Table

NO_MATCH = -1


def match_assets(given: np.ndarray, assets: np.ndarray) -> np.ndarray:
    """The position in `assets` of each name, or NO_MATCH. `p 101` is `P-101`, unless it could be another asset too."""
    positions = pd.Index(assets).get_indexer(given)
    if (positions == NO_MATCH).any():
        positions = np.where(positions == NO_MATCH, _match_by(given, assets, r"\d+|[^\W\d_]+"), positions)
    if (positions == NO_MATCH).all():  # a spreadsheet has taken the leading zeros off one table's numbers
        positions = _match_by(given, assets, r"0*(\d+)|([^\W\d_]+)")
    return positions


def _match_by(given: np.ndarray, assets: np.ndarray, part: str) -> np.ndarray:
    position_of: dict[tuple[str, ...], int] = {}
    for position, asset in enumerate(assets):
        parts = tuple(re.findall(part, asset.casefold()))
        position_of[parts] = NO_MATCH if parts in position_of else position
    return np.array([position_of.get(tuple(re.findall(part, name.casefold())), NO_MATCH) for name in given], np.int64)


def find_asset_column(other: Table, unit: str | None, assets: np.ndarray) -> str:
    """The column of a log or a register that names the readings' assets: by its name, or else by its values."""
    same_name = other.find(unit)
    for candidates in ([same_name] if same_name else names.matching(names.UNIT, other.columns), other.columns):
        matches = {name: len(set(match_assets(other.text(name)[1], assets)) - {NO_MATCH}) for name in candidates}
        if any(matches.values()):
            return max(matches, key=matches.__getitem__)
        if same_name:
            break
    raise InputError(
        f"{other.source} names none of the readings' units, which are {names.listed(assets, 5)}. "
        "Give it a column with those names."
    )


def join_register(table: Table, unit: str | None, register: Table, register_unit: str) -> Table:
    """The table with the register's columns added, on every row of each asset. Its own columns come first."""
    codes, assets = unit_codes(table, unit)
    listed_codes, listed_assets = register.text(register_unit)
    owners = match_assets(listed_assets, assets)[listed_codes]
    rows = np.flatnonzero(owners != NO_MATCH)
    row_of_asset = np.full(len(assets), NO_MATCH)
    row_of_asset[owners[rows]] = rows
    if (absent := row_of_asset == NO_MATCH).any():
        table.note(f"{register.source} lacks {names.listed(assets[absent], 10)}.", logging.WARNING)
    added = {}
    for name in register.columns:
        if name == register_unit or table.find(name):
            continue
        cell_codes, cells = register.text(name)
        disagrees = np.zeros(register.rows, bool)
        disagrees[rows] = cell_codes[rows] != cell_codes[row_of_asset[owners[rows]]]
        if disagrees.any():
            register.refuse(name, disagrees, "differs from a later row for the same asset. Keep one row for each.")
        if register.is_numeric(name):
            added[name] = np.append(register.numbers(name), np.nan)[row_of_asset][codes]
        else:
            added[name] = pd.Categorical.from_codes(np.append(cell_codes, NO_MATCH)[row_of_asset][codes], cells)
    widened = table.with_columns(table.columns | added)
    widened.joined = dict.fromkeys(added, register.source)
    return widened
