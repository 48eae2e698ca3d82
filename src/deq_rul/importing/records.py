"""Each unit's whole record, checked and in order, before any repair cuts it into lives.

Records are held as `Lives`, one for each unit, whose `position` points into the wide table.
"""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.fleet.layout import Layout
from deq_rul.fleet.lives import RUNNING, Lives
from deq_rul.importing.ages import read_ages
from deq_rul.importing.clock import read_times
from deq_rul.importing.ordering import Order, order_by_restarts, order_rows, within
from deq_rul.importing.spelling import MISSING, NO_READING
from deq_rul.importing.tables import Table, level_key

BLOCK_ROWS = 4096  # columns are interleaved a block at a time, so that the work stays in the cache
UNSEEN_LEVEL = 10  # times the number of levels: a code far from them all


def find_unit(table: Table, layout: Layout) -> str | None:
    """The table's unit column. One that training did without may still be there in service."""
    if layout.unit and (not layout.unit_from_file or table.find(layout.unit)):
        return table.require(layout.unit, "unit")
    others = unclaimed(table, layout)
    candidates = names.matching(names.UNIT, others) or list(filter(names.is_identifier, others))
    if len(candidates) > 1:
        raise InputError(f"{names.listed(candidates)} could each name the unit. Call the one that does 'unit'.")
    return candidates[0] if candidates else None


def unclaimed(table: Table, layout: Layout) -> list[str]:
    """The columns that the training table did not have."""
    known = {
        *layout.reading_columns,
        *layout.ignored,
        layout.event,
        layout.label,
        layout.end,
        layout.asset,
        layout.kind,
    }
    if not (new := [name for name in table.columns if name not in known]):
        return []
    keys = {names.key(name) for name in known if name}
    return [name for name in new if names.key(name) not in keys]


def order_readings(table: Table, layout: Layout, unit: str | None) -> tuple[Order, np.ndarray]:
    """The order of the rows, and their times in that order."""
    if layout.time is None:
        order = order_rows(table, unit)
        return order, order.row_numbers()
    time = read_times(table, layout)
    order = order_by_restarts(table, unit, time) if layout.restarts else order_rows(table, unit, time)
    return order, np.array(order.arrange(time))


def read_records(table: Table, layout: Layout, unit: str | None) -> Lives:
    """The records, all RUNNING. Their columns are the conditions and the measured sensors."""
    order, time = order_readings(table, layout, unit)
    age, age_known = read_ages(table, layout, order, time)
    position = order.arrange(np.arange(table.rows))
    assets = order.assets
    if asset := table.find(layout.asset):
        codes, cells = table.text(asset)
        assets = cells[codes[position[order.starts[:-1]]]]
    return Lives.of(
        order.units,
        order.starts,
        age,
        _read_values(table, layout, order),
        layout.conditions + layout.measured,
        assets=assets,
        outcome=np.full(len(order.units), RUNNING, object),
        age_known=age_known,
        time=time,
        position=position,
    )


def repeated_rows(records: Lives) -> np.ndarray:
    """The rows that have the unit and the time of the row before them."""
    return np.flatnonzero((records.time[1:] == records.time[:-1]) & within(records.starts)) + 1


def conflicting_rows(records: Lives) -> np.ndarray:
    """The repeated rows with other readings than the row before, except in the hour when clocks go back."""
    rows = repeated_rows(records)
    if len(rows):
        rows = rows[_differences(records, rows).any(axis=1)]
    if len(rows) and records.time.dtype.kind == "M":
        # Wherever there is daylight saving, it ends early on a Sunday in the local autumn.
        stamps = pd.DatetimeIndex(records.time[rows])
        has_time_of_day = (records.time != records.time.astype("datetime64[D]")).any()
        is_that_hour = stamps.month.isin([4, 10, 11]) & (stamps.day_of_week == 6) & (stamps.hour < 4)
        rows = rows[~(is_that_hour & has_time_of_day)]
    return rows


def refuse_conflicts(table: Table, records: Lives) -> None:
    if not len(rows := conflicting_rows(records)):
        return
    row = rows[0]
    column = _differences(records, rows[:1]).argmax()
    earlier, later = records.values[row - 1 : row + 1, column]
    raise InputError(
        f"{table.where(records.position[row - 1])} and {table.where(records.position[row])} are both unit "
        f"'{records.units[records.owner_of(row)]}' at time {records.time[row]}, but disagree in column "
        f"'{records.columns[column]}' ({earlier!s} and {later!s}). Remove one of them, name the right columns with "
        "--unit and --time, or fit with --every 0 to average the rows that share a time."
    )


def _differences(records: Lives, rows: np.ndarray) -> np.ndarray:
    earlier = records.values[rows - 1]
    later = records.values[rows]
    return (earlier != later) & ~(np.isnan(earlier) & np.isnan(later))


def blank_standby(records: Lives) -> tuple[Lives, np.ndarray]:
    """The records without readings on the rows where the unit had not run since the row before, and those rows."""
    age = pd.Series(records.age).groupby(records.owner).ffill().fillna(0).to_numpy()
    stood_still = (age[1:] <= age[:-1]) & (records.time[1:] != records.time[:-1]) & within(records.starts)
    on_standby = np.isnan(records.age) | np.append(False, stood_still)
    return replace(records, age=age, values=np.where(on_standby[:, None], np.nan, records.values)), on_standby


def level_codes(table: Table, name: str, levels: tuple[str, ...]) -> np.ndarray:
    """Positions in `levels`. A level that training never saw lies far from them all."""
    codes, cells = table.text(name)
    code_of = dict.fromkeys(MISSING, np.nan) | {level_key(level): float(i) for i, level in enumerate(levels)}
    if unseen := [cell for cell in cells if level_key(cell) not in code_of]:
        table.note(f"Column '{name}' has levels that training did not: {names.listed(unseen)}.", logging.WARNING)
    return np.array([code_of.get(level_key(cell), UNSEEN_LEVEL * len(levels)) for cell in cells], float)[codes]


def _find_inputs(table: Table, layout: Layout) -> dict[str, str | None]:
    """The table's name for each condition and measured sensor; None for a sensor that it lacks."""
    spare = table.columns.keys() - set(layout.columns)
    sensors = {name: name if name in table.columns else names.find(name, spare) for name in layout.measured}
    absent = [name for name, column in sensors.items() if column is None]
    if 2 * len(absent) > len(sensors):
        raise InputError(
            f"{table.source} lacks {len(absent)} of the model's {len(sensors)} sensors: "
            f"{names.listed(absent)}. Add them, under the names that they had in training."
        )
    if absent:
        table.note(f"{table.source} has no column {names.listed(absent)}: treated as missing.", logging.WARNING)
    return {name: table.require(name, "condition") for name in layout.conditions} | sensors


def _read_column(table: Table, column: str | None, levels: tuple[str, ...] | None) -> np.ndarray:
    if column is None:
        return np.broadcast_to(np.nan, table.rows)
    if levels is not None:
        return level_codes(table, column, levels)
    values = table.numbers(column)
    if table.is_numeric(column) or not np.isin(values[~np.isnan(values)], (0, 1)).all():
        return values
    # With no number beside them, only a historian's own states are gaps. Other words mean a wrong column.
    codes, cells = table.text(column)
    is_gap = np.array([cell.lower() in MISSING or names.has_word(NO_READING, cell) for cell in cells])
    if np.isnan(values).all() and not is_gap.all():
        table.refuse(column, ~is_gap[codes], "is not a number, and the column has none. Correct it, or empty it.")
    return np.where(is_gap[codes], np.nan, values)


def _read_values(table: Table, layout: Layout, order: Order) -> np.ndarray:
    inputs = _find_inputs(table, layout)
    columns = [_read_column(table, column, layout.levels.get(name)) for name, column in inputs.items()]
    values = np.empty((table.rows, len(columns)), np.float32)
    missing = np.zeros(len(columns), np.int64)
    for start in range(0, table.rows if columns else 0, BLOCK_ROWS):
        span = slice(start, start + BLOCK_ROWS)
        rows = span if order.rows is None else order.rows[span]
        with np.errstate(over="ignore"):
            block = np.array([column[rows] for column in columns], np.float32)
        if not (finite := np.isfinite(block)).all():
            for i in np.flatnonzero(np.isinf(block).any(axis=1)):
                if (np.isfinite(columns[i][rows]) & ~finite[i]).any():
                    is_huge = np.isfinite(columns[i]) & (np.abs(columns[i]) > np.finfo(np.float32).max)
                    table.refuse(
                        str([*inputs.values()][i]), is_huge, "is too large for a reading. Correct or empty it."
                    )
            block[~finite] = np.nan
            missing += (~finite).sum(axis=1)
        values[span] = block.T
    if missing.any():
        counts = ", ".join(f"{name} {count:,}" for name, count in zip(inputs, missing, strict=True) if count)
        table.note(f"{missing.sum():,} empty or infinite cells are treated as missing: {counts}.")
    return values
