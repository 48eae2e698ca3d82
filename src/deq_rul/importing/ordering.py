"""Which rows belong to which unit, and in what order."""

from dataclasses import dataclass

import numpy as np

from deq_rul.importing.tables import Table


@dataclass(frozen=True)
class Order:
    units: np.ndarray  # names, in order of first appearance
    assets: np.ndarray  # the same, unless a unit's time restarts
    starts: np.ndarray  # (units + 1,) into the ordered rows
    rows: np.ndarray | None  # the table's rows in order; None if they already are

    def arrange(self, column: np.ndarray) -> np.ndarray:
        return column if self.rows is None else column[self.rows]

    @property
    def within(self) -> np.ndarray:
        """For each pair of neighbouring rows, whether both are one unit's."""
        return within(self.starts)

    def row_numbers(self) -> np.ndarray:
        """1, 2, 3... within each unit."""
        return np.arange(1, self.starts[-1] + 1) - np.repeat(self.starts[:-1], np.diff(self.starts))


def within(starts: np.ndarray) -> np.ndarray:
    """For each pair of neighbouring rows, whether none of `starts` parts them."""
    together = np.ones(starts[-1] - 1, bool)
    together[starts[1:-1] - 1] = False
    return together


def first_marked(marked: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each unit's first marked row, or its last row if none is."""
    rows = np.where(marked, np.arange(len(marked)), len(marked))
    return np.minimum(np.minimum.reduceat(rows, starts[:-1]), starts[1:] - 1)


def last_marked(marked: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each unit's last marked row, or its first row if none is."""
    rows = np.where(marked, np.arange(len(marked)), 0)
    return np.maximum(np.maximum.reduceat(rows, starts[:-1]), starts[:-1])


def unit_codes(table: Table, unit: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's unit as a code, and the units' names. A table with no unit column is named after its file."""
    if unit is None:
        return np.zeros(table.rows, np.int32), np.array([table.stem or "1"], object)
    codes, units = table.text(unit)
    if (units == "").any():
        table.refuse(unit, (units == "")[codes], "names no unit. Fill it in, or remove the row.")
    return codes, units


def order_rows(table: Table, unit: str | None, time: np.ndarray | None = None) -> Order:
    """Group by `unit`, then sort by `time`."""
    codes, units = unit_codes(table, unit)
    in_order = codes[1:] >= codes[:-1]
    if time is not None:
        in_order &= (time[1:] >= time[:-1]) | (codes[1:] != codes[:-1])
    rows = None if in_order.all() else np.lexsort((codes,) if time is None else (time, codes))
    return Order(units, units, np.append(0, np.cumsum(np.bincount(codes))), rows)


def order_by_restarts(table: Table, unit: str | None, time: np.ndarray) -> Order:
    """Group by `unit`, keep the table's order, and begin a new life wherever the time falls."""
    order = order_rows(table, unit)
    restarts = np.flatnonzero((np.diff(order.arrange(time).astype(float)) < 0) & order.within) + 1
    starts = np.union1d(order.starts, restarts)
    if unit is None:
        numbers = np.arange(1, len(starts)).astype(str).astype(object)
        return Order(numbers, numbers, starts, order.rows)
    owner = np.searchsorted(order.starts, starts[:-1], side="right") - 1
    return Order(number_lives(order.units, owner), order.units[owner], starts, order.rows)


def number_lives(units: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """A name for each life, as `P-1#2` for the second of unit `P-1`. `owner` is sorted."""
    numbers = np.arange(len(owner)) - np.searchsorted(owner, owner) + 1
    return np.array([f"{unit}#{number}" for unit, number in zip(units[owner], numbers, strict=True)], object)
