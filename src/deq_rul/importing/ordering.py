"""Which rows belong to which unit, and in what order."""

from dataclasses import dataclass

import numpy as np

from deq_rul.importing.table import Table


@dataclass(frozen=True)
class Order:
    units: np.ndarray  # names, in order of first appearance
    starts: np.ndarray  # (units + 1,) into the ordered rows
    rows: np.ndarray | None  # the table's rows in order; None if they already are

    def arrange(self, column: np.ndarray) -> np.ndarray:
        return column if self.rows is None else column[self.rows]

    @property
    def within(self) -> np.ndarray:
        """For each pair of neighbouring rows, whether both are one unit's."""
        same = np.ones(self.starts[-1] - 1, bool)
        same[self.starts[1:-1] - 1] = False
        return same

    def spread(self, per_unit: np.ndarray) -> np.ndarray:
        return np.repeat(per_unit, np.diff(self.starts))

    def last_of(self, marked: np.ndarray) -> np.ndarray:
        """Each unit's last marked row, or its first row if none is."""
        latest = np.maximum.reduceat(np.where(marked, np.arange(len(marked)), 0), self.starts[:-1])
        return np.maximum(latest, self.starts[:-1])

    def row_numbers(self) -> np.ndarray:
        """1, 2, 3... within each unit."""
        return np.arange(1, self.starts[-1] + 1) - self.spread(self.starts[:-1])


def order_rows(table: Table, unit: str | None, time: np.ndarray | None = None, only: str = "1") -> Order:
    """Group by `unit`, then sort by `time`. With no unit column, the one unit is called `only`."""
    if unit is None:
        codes, units = np.zeros(table.rows, np.intp), np.array([only], object)
    else:
        codes, units = table.text(unit)
        if (units == "").any():
            table.refuse(unit, (units == "")[codes], "names no unit. Fill it in, or remove the row.")
    ordered = codes[1:] >= codes[:-1]
    if time is not None:
        ordered &= (time[1:] >= time[:-1]) | (codes[1:] != codes[:-1])
    rows = None if ordered.all() else np.lexsort((codes,) if time is None else (time, codes))
    return Order(units, np.concatenate([[0], np.cumsum(np.bincount(codes))]), rows)
