"""Finding the unit and time columns, where the table has only one reading."""

import numpy as np

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.importing.clock import holds_dates, holds_instants, holds_times_of_day
from deq_rul.importing.ordering import Order
from deq_rul.importing.table import Table


def find_unit(table: Table, candidates: list[str], time: str | None) -> str | None:
    """By name, else by shape. None if the table is one unit."""
    named = names.matching(names.UNIT, candidates)
    if len(named) == 1:
        return named[0]
    clocks = [time] if time else _named_clocks(table, candidates)
    others = [name for name in candidates if name not in clocks and _may_name_units(table, name)]
    codes = {name: table.text(name)[0] for name in named or others}
    codes = {name: code for name, code in codes.items() if 2 <= code.max() + 1 <= table.rows / 2}
    if not named:
        ticks = [table.text(name)[0] for name in clocks]
        codes = {name: code for name, code in codes.items() if _separates_units(code, ticks)}
    found = list(filter(names.is_identifier, codes)) or list(codes)
    if len({codes[name].tobytes() for name in found}) > 1 or (named and not found):
        raise InputError(f"{names.listed(found or named)} could each name the unit. Say which one does with --unit.")
    return found[0] if found else None


def find_time(table: Table, candidates: list[str], order: Order) -> str | None:
    """By name or by holding dates, else by shape. None if only the order of the rows tells the time."""
    found = [name for name in _named_clocks(table, candidates) if _ticks(table, name, order)]
    if not found:
        numeric = {n: order.arrange(table.numbers(n)).astype(float) for n in candidates if table.is_numeric(n)}
        found = [name for name, values in numeric.items() if _counts_up(values, order)]
        unsorted = [name for name, values in numeric.items() if _is_shuffled_count(values, order)]
        if unsorted and not found:
            raise InputError(
                f"The rows seem to be out of order, and {names.listed(unsorted)} may be their time. Name the "
                "time column with --time, or pass --time none if the rows are in order."
            )
    if len(found) > 1:
        raise InputError(f"{names.listed(found)} could each be the time. Say which one is with --time.")
    return found[0] if found else None


def find_time_of_day(table: Table, candidates: list[str], time: str | None) -> str | None:
    """The column that goes with the dates, as in a logger's `Date` and `Time`."""
    if not any(holds_instants(table, name) for name in ([time] if time else _named_clocks(table, candidates))):
        return None
    found = [name for name in candidates if holds_times_of_day(table, name)]
    found = names.matching(names.TIME, found) or found
    if len(found) > 1:
        raise InputError(f"{names.listed(found)} could each be the time of day. Leave out the others with --ignore.")
    return found[0] if found else None


def _named_clocks(table: Table, candidates: list[str]) -> list[str]:
    return [name for name in candidates if names.TIME.fullmatch(names.key(name)) or holds_dates(table, name)]


def _may_name_units(table: Table, name: str) -> bool:
    if table.is_numeric(name):
        head = table.numbers(name)[:1000].astype(float)
        return np.array_equal(head, np.trunc(head))
    return all(np.ndim(cell) == 0 for cell in table.columns[name][:100])


def _separates_units(codes: np.ndarray, ticks: list[np.ndarray]) -> bool:
    """Whether each value is one block of rows or, with a clock, tells apart the rows that share a time."""
    if ticks:
        return any(
            tick.max() + 1 < 0.9 * len(tick) < len(np.unique(codes * len(tick) + tick)) and _is_compact(codes, tick)
            for tick in ticks
        ) or _in_blocks(codes)
    return _in_blocks(codes)


def _in_blocks(codes: np.ndarray) -> bool:
    return bool((codes[1:] >= codes[:-1]).all())


def _is_compact(codes: np.ndarray, tick: np.ndarray) -> bool:
    """Whether there are about as many values as rows at the busiest time, unlike a whole-number sensor."""
    return bool(codes.max() + 1 <= 2 * np.bincount(tick).max())


def _ticks(table: Table, name: str, order: Order) -> bool:
    """Whether the column moves on within units, unlike a date of installation."""
    codes = order.arrange(table.text(name)[0])
    return not (within := order.within).any() or (codes[1:] != codes[:-1])[within].mean() > 0.02


def _is_regular(steps: np.ndarray) -> bool:
    return len(steps) > 1 and steps.min() > 0 and np.isclose(steps, np.median(steps), rtol=1e-3).mean() > 0.5


def _counts_up(values: np.ndarray, order: Order) -> bool:
    if not np.isfinite(values).all() or values.min() < 0:
        return False
    steps = np.diff(values)
    row_number = len(order.units) > 1 and (steps == 1).all()
    towards_end = np.ptp(values[order.starts[1:] - 1]) == 0 < np.ptp(values[order.starts[:-1]])
    return _is_regular(steps[order.within]) and not row_number and not towards_end


def _is_shuffled_count(values: np.ndarray, order: Order) -> bool:
    if not np.isfinite(values).all():
        return False
    steps = np.diff(values)[order.within]
    if len(steps) < 10 or not (steps.min() < 0 < steps.max() and steps.all()):
        return False
    rows = np.lexsort((values, order.spread(np.arange(len(order.units)))))
    return _is_regular(np.diff(values[rows])[order.within])
