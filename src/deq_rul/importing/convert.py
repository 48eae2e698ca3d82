"""A table and its layout to checked, ordered histories."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.fleet.layout import Layout
from deq_rul.fleet.lives import FAILED, RUNNING, Lives
from deq_rul.importing.attributes import read_attributes
from deq_rul.importing.clock import read_instants
from deq_rul.importing.events import read_failures
from deq_rul.importing.ordering import Order, order_rows
from deq_rul.importing.spelling import MISSING
from deq_rul.importing.table import Table
from deq_rul.importing.tables import Tables

log = logging.getLogger(__name__)

BLOCK_ROWS = 4096  # columns are interleaved a block at a time, so that the work stays in the cache


Purpose = Literal["train", "score", "audit", "predict"]


def to_lives(tables: Tables, layout: Layout, *, purpose: Purpose, as_of: Any = None, age: str | None = None) -> Lives:
    """Every life with its outcome or, to predict, each asset's present life."""
    lives = _read_lives(tables.readings, layout, run_to_failure=purpose in ("train", "score"))
    lives = (
        replace(lives, attributes=read_attributes(Table(tables.readings), layout, lives))
        if layout.attributes
        else lives
    )
    if purpose != "predict":
        return lives
    left = np.zeros(len(lives.units))
    if as_of is not None:
        now = layout.instant(as_of)
        lives = lives.keep_rows(lives.time <= now)
        left = layout.between(lives.time[lives.last_rows], now)
    return replace(lives, outcome=np.full(len(left), RUNNING, object), left=left)


def lives_from(
    order: Order, left: np.ndarray, age: np.ndarray, values: np.ndarray, columns: tuple[str, ...], time: np.ndarray
) -> Lives:
    outcome = np.where(np.isnan(left), RUNNING, FAILED).astype(object)
    position = order.arrange(np.arange(len(age)))
    return Lives.of(
        order.units,
        order.starts,
        age,
        values,
        columns,
        outcome=outcome,
        left=np.nan_to_num(left),
        time=time,
        position=position,
    )


def _read_lives(frame: pd.DataFrame, layout: Layout, run_to_failure: bool) -> Lives:
    table = Table(frame)
    order, time, age = read_ages(table, layout)
    found = _find_inputs(table, layout)
    values = _read_values(table, found, layout, order)
    left = time_left(table, layout, order, age, run_to_failure)
    lives = lives_from(order, left, age, values, layout.columns, time)
    repeats = np.flatnonzero((age[1:] == age[:-1]) & order.within) + 1
    return _without_repeats(lives, repeats, table, order) if len(repeats) else lives


def read_ages(table: Table, layout: Layout) -> tuple[Order, np.ndarray, np.ndarray]:
    """The order of the rows, and in that order their times as given and their ages."""
    unit = _find_unit(table, layout)
    only = Path(table.source).stem if len(table.files) == 1 else "1"
    if layout.time is None:
        order = order_rows(table, unit, only=only)
        time = order.row_numbers()
        return order, time, time.astype(float)
    name = _required(table, layout.time, "time")
    if (calendar := layout.calendar) is None:
        time = table.numbers(name)
        if not (valid := (time >= 0) & (time < 1e18)).all():
            table.refuse(name, ~valid, "is not a running time. Give every row its time since new, 0 or more.")
        order = order_rows(table, unit, time, only)
        time = order.arrange(time)
        whole = not table.is_numeric(name) and (time % 1 == 0).all()
        return order, time.astype(np.int64 if whole else time.dtype), time.astype(float)
    time_of_day = names.find(layout.time_of_day, table.columns)
    if (instants := read_instants(table, name, time_of_day, calendar.day_first)) is None:
        table.refuse(name, np.ones(1, bool), "is not a date, and the model was fitted on dates. Give dates.")
    order = order_rows(table, unit, instants.stamps, only)
    time = order.arrange(instants.stamps).copy()
    elapsed = (time - order.spread(time[order.starts[:-1]])) / np.timedelta64(1, "s")
    return order, time, elapsed / calendar.seconds + calendar.step


def _required(table: Table, name: str, role: str) -> str:
    if (found := names.find(name, table.columns)) is None:
        raise InputError(
            f"{table.source} has no {role} column '{name}'. Its columns are {names.listed(table.columns)}. "
            "Add the column, or rename the one that holds it."
        )
    return found


def _unclaimed(table: Table, layout: Layout) -> list[str]:
    """The columns that the training table did not have."""
    known = {layout.unit, layout.time, layout.time_of_day, layout.event, layout.label, *layout.columns, *layout.ignored}
    if not (new := [name for name in table.columns if name not in known]):
        return []
    keys = {names.key(name) for name in known if name}
    return [name for name in new if names.key(name) not in keys]


def _find_unit(table: Table, layout: Layout) -> str | None:
    if layout.unit and (not layout.unit_from_file or names.find(layout.unit, table.columns)):
        return _required(table, layout.unit, "unit")
    others = _unclaimed(table, layout)
    found = names.matching(names.UNIT, others) or list(filter(names.is_identifier, others))
    if len(found) > 1:
        raise InputError(f"{names.listed(found)} could each name the unit. Call the one that does 'unit'.")
    return found[0] if found else None


def _find_inputs(table: Table, layout: Layout) -> list[str | None]:
    """The table's name for each of the layout's columns; None for a sensor that it lacks."""
    spare = table.columns.keys() - set(layout.columns)
    sensors = [name if name in table.columns else names.find(name, spare) for name in layout.sensors]
    absent = [name for name, found in zip(layout.sensors, sensors, strict=True) if found is None]
    if 2 * len(absent) > len(sensors):
        raise InputError(
            f"{table.source} lacks {len(absent)} of the model's {len(sensors)} sensors: "
            f"{names.listed(absent)}. Add them, under the names that they had in training."
        )
    if absent:
        log.warning("%s has no column %s: treated as missing.", table.source, names.listed(absent))
    return [*(_required(table, name, "condition") for name in layout.conditions), *sensors]


def level_codes(table: Table, name: str, levels: tuple[str, ...]) -> np.ndarray:
    """Positions in `levels`. A level that training never saw lies far from them all."""
    codes, cells = table.text(name)
    known = dict.fromkeys(MISSING, np.nan) | {level: float(i) for i, level in enumerate(levels)}
    if unseen := [cell for cell in cells if cell.casefold() not in known]:
        log.warning("Column '%s' has levels that training did not: %s.", name, names.listed(unseen))
    return np.array([known.get(cell.casefold(), 10.0 * len(levels)) for cell in cells])[codes]


def _read_values(table: Table, found: list[str | None], layout: Layout, order: Order) -> np.ndarray:
    columns = [
        np.broadcast_to(np.nan, table.rows)
        if name is None
        else level_codes(table, name, layout.levels[known])
        if known in layout.levels
        else table.numbers(name)
        for known, name in zip(layout.columns, found, strict=True)
    ]
    values = np.empty((table.rows, len(columns)), np.float32)
    missing = np.zeros(len(columns), np.int64)
    with np.errstate(over="ignore"):
        for start in range(0, table.rows, BLOCK_ROWS):
            span = slice(start, start + BLOCK_ROWS)
            rows = span if order.rows is None else order.rows[span]
            block = np.array([column[rows] for column in columns], np.float32)
            if not (finite := np.isfinite(block)).all():
                for i in np.flatnonzero(np.isinf(block).any(axis=1)):
                    if (np.isfinite(columns[i][rows]) & ~finite[i]).any():
                        huge = np.isfinite(columns[i]) & np.isinf(columns[i].astype(np.float32))
                        table.refuse(str(found[i]), huge, "is too large for a reading. Correct or empty it.")
                block[~finite] = np.nan
                missing += (~finite).sum(axis=1)
            values[span] = block.T
    if missing.any():
        counts = ", ".join(f"{name} {n:,}" for name, n in zip(layout.columns, missing, strict=True) if n)
        log.info("%s empty or infinite cells are treated as missing: %s.", f"{missing.sum():,}", counts)
    return values


def time_left(table: Table, layout: Layout, order: Order, age: np.ndarray, run_to_failure: bool) -> np.ndarray:
    """A test table may bring an evidently named label or event column that training had no need of."""
    others = _unclaimed(table, layout)
    label = names.find(layout.label, table.columns) or next(iter(names.matching(names.LABEL, others)), None)
    event = names.find(layout.event, table.columns)
    if event is None and run_to_failure:
        event = next(iter(names.matching(names.EVENT, others)), None)
    failed = np.full(len(order.units), run_to_failure and not label)
    if event:
        failed = read_failures(table, event, order)
    left = np.where(failed, 0.0, np.nan)
    if label is None:
        return left
    if ((given := table.numbers(label)) < 0).any():
        table.refuse(label, given < 0, "is a negative remaining life. Remove the rows after a failure.")
    given = order.arrange(given)
    given = np.where(np.isfinite(given), given, np.nan)
    if (within := order.within).any() and not ((given[1:] < given[:-1]) & within).any():
        log.warning("Column '%s' is taken for the true RUL, but it never counts down.", label)
    known = order.last_of(~np.isnan(given))
    labelled = np.maximum(given[known] - (age[order.starts[1:] - 1] - age[known]), 0)
    # A label that reaches 0 on a unit marked as running only counted down to the end of the record.
    return np.where(np.isnan(labelled) | (bool(event) & ~failed & (labelled == 0)), left, labelled)


def _without_repeats(lives: Lives, repeats: np.ndarray, table: Table, order: Order) -> Lives:
    """Drop the rows `repeats`, each of which has the unit and time of the row before it."""
    first, second = lives.values[repeats - 1], lives.values[repeats]
    if (differs := (first != second) & ~(np.isnan(first) & np.isnan(second))).any():
        pair, column = np.unravel_index(differs.argmax(), differs.shape)
        row, source = repeats[pair], order.arrange(np.arange(table.rows))
        raise InputError(
            f"{table.where(source[row - 1])} and {table.where(source[row])} are both unit "
            f"'{lives.units[lives.owner[row]]}' at time {lives.time[row]}, but disagree in "
            f"column '{lives.columns[column]}' ({first[pair, column]!s} and {second[pair, column]!s}). "
            "Remove one of them, or name the right columns with --unit and --time."
        )
    log.info("%d repeated rows were dropped.", len(repeats))
    keep = np.ones(table.rows, bool)
    keep[repeats] = False
    return lives.keep_rows(keep)
