"""Age as running time: from the time column, an hour meter, an install date or a running flag."""

import logging

import numpy as np

from deq_rul.errors import InputError
from deq_rul.fleet.layout import SECONDS, AgeKind, Layout
from deq_rul.importing.clock import as_ticks, holds_instants, read_optional_ticks, ticks_per_age, unit_in_name
from deq_rul.importing.ordering import Order, first_marked
from deq_rul.importing.tables import Table

MOST_RESETS = 0.2  # of the rows: a column that falls more often is no meter


def kind_of_age(table: Table, name: str, order: Order) -> AgeKind:
    """What a column that was named as the age holds."""
    if holds_instants(table, name):
        return "installed"
    values = order.arrange(table.numbers(name))
    known = values[~np.isnan(values)]
    if len(known) and np.isin(known, (0, 1)).all():
        return "running"
    moves = np.fmax.reduceat(values, order.starts[:-1]) > np.fmin.reduceat(values, order.starts[:-1])
    falls = (np.diff(values) < 0)[order.within].sum()
    if not len(known) or (order.within.any() and not moves.any()) or falls > max(MOST_RESETS * len(values), 2):
        raise InputError(
            f"Column '{name}' gives no age. --age takes an hour meter, an install date, a running flag of 0 and 1, "
            "or a number: every unit's age at its first row."
        )
    return "meter"


def read_ages(table: Table, layout: Layout, order: Order, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each ordered row's age if its unit was never renewed, and for each unit whether that counts from new.

    The age never falls within a unit. It is NaN on the rows where a running flag is off.
    """
    lengths = np.diff(order.starts)
    step = layout.calendar.step if layout.calendar else 0.0
    age = time.astype(float) if layout.calendar is None else _elapsed(time, order) / layout.calendar.seconds + step
    known = np.full(len(lengths), layout.calendar is None or layout.calendar.starts_new)
    if layout.age is None:
        return age, known
    if not isinstance(layout.age, str):
        return _elapsed(time, order) / ticks_per_age(layout) + step + layout.age, np.ones(len(lengths), bool)
    if (name := table.find(layout.age)) is None:
        table.note(f"{table.source} has no column '{layout.age}', so ages count from the first rows.", logging.WARNING)
        return age, known & (layout.calendar is None)
    if layout.age_kind == "running":
        return _running_time(order.arrange(table.numbers(name)), age, order, layout), known
    if layout.age_kind == "installed" and not layout.age_from_new:
        return age, known
    if layout.age_kind == "installed":
        before = _age_before_first_row(table, name, layout, order, time)
        return age + np.repeat(np.nan_to_num(before), lengths), ~np.isnan(before)
    meter = order.arrange(table.numbers(name)) * _meter_scale(name, layout)
    for unit, (first, stop) in enumerate(zip(order.starts[:-1], order.starts[1:], strict=True)):
        known[unit] = np.isfinite(meter[first:stop]).any()
        if known[unit]:
            age[first:stop] = _metered_time(meter[first:stop], age[first:stop])
    if not layout.age_from_new:
        return age - np.repeat(age[order.starts[:-1]], lengths) + step, np.zeros(len(lengths), bool)
    return age, known


def _elapsed(time: np.ndarray, order: Order) -> np.ndarray:
    """Ticks since each unit's first row."""
    elapsed = time - np.repeat(time[order.starts[:-1]], np.diff(order.starts))
    return elapsed / np.timedelta64(1, "s") if time.dtype.kind == "M" else elapsed.astype(float)


def _age_before_first_row(table: Table, name: str, layout: Layout, order: Order, time: np.ndarray) -> np.ndarray:
    if layout.calendar is None:
        raise InputError(f"'{name}' holds install dates, and the readings' time is not dates. Leave out --age.")
    installed = order.arrange(read_optional_ticks(table, name, layout, layout.day_first))
    installed = installed[first_marked(~np.isnan(installed), order.starts)]
    before = (as_ticks(time[order.starts[:-1]]) - installed) / layout.calendar.seconds
    # A date after the first reading is that of a later replacement, and says nothing of the first life.
    return np.where(before > -SECONDS["days"] / layout.calendar.seconds, np.maximum(before, 0), np.nan)


def _running_time(flag: np.ndarray, calendar_age: np.ndarray, order: Order, layout: Layout) -> np.ndarray:
    """A row's flag holds for the step before it, and the earlier row's for any longer gap. Blanks keep the state."""
    is_on = flag != 0
    lengths = np.diff(order.starts)
    owner_start = np.repeat(order.starts[:-1], lengths)
    last_filled = np.maximum.accumulate(np.where(np.isnan(flag), owner_start, np.arange(len(flag))))
    is_on = is_on[last_filled]
    # The calendar's unit allows for the usual standby. Running time is counted in full.
    in_full = ticks_per_age(layout) / SECONDS.get(layout.time_unit, 1.0) if layout.calendar else 1.0
    gaps = np.diff(calendar_age, prepend=np.nan) * in_full
    gaps[order.starts[:-1]] = calendar_age[order.starts[:-1]]
    own = np.minimum(gaps, layout.calendar.step if layout.calendar else gaps)
    running = is_on * own + np.roll(is_on, 1) * (gaps - own)
    total = np.cumsum(running)
    return np.where(is_on, total - (total - running)[owner_start], np.nan)


def _meter_scale(name: str, layout: Layout) -> float:
    """Hours in service for a model in days, for example."""
    unit = unit_in_name(name)
    return SECONDS[unit] / SECONDS[layout.time_unit] if {unit, layout.time_unit} <= SECONDS.keys() else 1.0


def _metered_time(meter: np.ndarray, calendar_age: np.ndarray) -> np.ndarray:
    """One unit's meter as a total that never falls. Where it was not read, it runs on at the usual duty."""
    rows = np.flatnonzero(np.isfinite(meter))
    shown = meter[rows].astype(float)
    if len(shown) > 2:  # a median of three removes a lone wrong reading, and leaves rising ones as they are
        is_lone = shown[:-2] <= shown[2:]
        shown[1:-1][is_lone] = np.clip(shown[1:-1], shown[:-2], shown[2:])[is_lone]
    rises = np.diff(shown)
    # A meter that falls was reset. It has run no longer than it shows, or than it can in the time that has passed.
    gaps = np.diff(calendar_age[rows])
    top_rate = np.max(rises[gaps > 0] / gaps[gaps > 0], initial=1)
    rises = np.where(rises < 0, np.minimum(shown[1:], top_rate * gaps), rises)
    total = shown[0] + np.append(0, np.cumsum(rises))
    latest = np.maximum(np.searchsorted(rows, np.arange(len(meter)), side="right") - 1, 0)
    return np.maximum.accumulate(np.maximum(total[latest] + (calendar_age - calendar_age[rows[latest]]), 0))
