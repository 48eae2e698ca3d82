"""Understanding a training table: the role of every column."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.fleet.layout import Calendar, Hints, Layout
from deq_rul.fleet.lives import Lives
from deq_rul.importing import leaks
from deq_rul.importing.attributes import is_fixed, is_identifier
from deq_rul.importing.clock import SECONDS, holds_dates, read_instants, unit_in_name
from deq_rul.importing.conditions import MAX_LEVELS, find_conditions
from deq_rul.importing.convert import level_codes, lives_from, read_ages, time_left
from deq_rul.importing.events import find_event
from deq_rul.importing.ordering import Order, order_rows
from deq_rul.importing.roles import find_time, find_time_of_day, find_unit
from deq_rul.importing.spelling import MISSING, parse_numbers
from deq_rul.importing.table import TRUTH, Table
from deq_rul.importing.tables import Tables

SAMPLE_ROWS = 100_000  # the tests on a column's shape look at whole units of about this many rows
_NEARLY_A_NUMBER = re.compile(r"[(+−$€£-]?\d[\d,.' ]*[)%-]?( ?°\w?| [^\d\s]{1,8})?")


def propose_layout(tables: Tables, hints: Hints) -> Layout:
    frame = tables.readings
    table = Table(frame)
    roles = {role: _given(table, getattr(hints, role), role) for role in ("unit", "time", "event", "label")}
    conditions = [str(_given(table, n, "condition")) for n in hints.conditions or () if n.lower() != "none"]
    ignored = {str(_given(table, name, "ignore")): "left out on request" for name in hints.ignore}
    claimed = [*filter(None, roles.values()), *conditions, *ignored]
    if twice := {name for name in claimed if claimed.count(name) > 1}:
        raise InputError(f"{names.listed(twice)} is named for two roles. Give each column one.")
    for name in names.matching(names.UNNAMED, table.columns):
        if name not in claimed:
            ignored[name] = "has no name: an index or a spare column"

    def free() -> list[str]:
        return [name for name in table.columns if name not in {*roles.values(), *conditions, *ignored}]

    roles["time_of_day"] = find_time_of_day(table, free(), roles["time"])
    if hints.unit is None:
        roles["unit"] = find_unit(table, free(), roles["time"])
    order = order_rows(table, roles["unit"])
    if hints.time is None:
        roles["time"] = find_time(table, free(), order)
    layout = _with_clock(table, roles["unit"], roles["time"], roles["time_of_day"])
    roles["time_of_day"] = layout.time_of_day
    order, time, age = read_ages(table, layout)
    if hints.event is None and roles["label"] is None:
        roles["event"] = find_event(table, free(), order, age)

    levels, unusable = _sort_out_text(table, free() + conditions, conditions)
    ignored |= unusable
    inputs = [name for name in table.columns if name in conditions + free() and name not in ignored]
    fleet, rows = _sample(order, time, age)
    values = {name: _column(table, name, levels)[rows] for name in [*inputs, *filter(None, [roles["label"]])]}
    values = {name: np.where(np.isfinite(column), column, np.nan) for name, column in values.items()}
    if roles["label"] or hints.label is None:
        roles["label"], layout = _find_label(values, fleet, layout, roles["label"])
    layout = layout.model_copy(update=roles | {"sensors": tuple(inputs), "ignored": ignored})
    order, time, age = read_ages(table, layout)
    fleet, _ = _sample(order, time, age, time_left(table, layout, order, age, run_to_failure=True))
    ignored |= _not_inputs({name: values[name] for name in inputs}, fleet, roles["label"], conditions)
    inputs = [name for name in inputs if name not in ignored]

    attributes = []
    for name in [name for name in inputs if name not in conditions]:
        if is_fixed(values[name], fleet) and np.nanmax(values[name]) > np.nanmin(values[name]):
            inputs.remove(name)
            if is_identifier(name, values[name], fleet, name in levels):
                ignored[name] = "is an identifier"
            else:
                attributes.append(name)
    ignored |= {
        name: "holds text" for name in inputs if len(levels.get(name, ())) > MAX_LEVELS and name not in conditions
    }
    inputs = [name for name in inputs if name not in ignored]
    if hints.conditions is None and inputs:
        readings = np.column_stack([values[name] for name in inputs])
        conditions = names.matching(names.CONDITION, inputs) or find_conditions(
            replace(fleet, values=readings, columns=tuple(inputs)), set(levels)
        )
    ignored |= {name: "holds text" for name in levels if name not in conditions + attributes and name not in ignored}
    sensors = tuple(name for name in inputs if name not in conditions and name not in ignored)
    if not sensors:
        reasons = "".join(f" '{name}' {reason}." for name, reason in ignored.items())
        raise InputError(f"{table.source} has no sensor column.{reasons} Add columns of numeric readings.")
    conditions = [name for name in conditions if name not in ignored]
    return layout.model_copy(
        update={
            "conditions": tuple(conditions),
            "sensors": sensors,
            "ignored": ignored,
            "levels": {name: levels[name] for name in conditions + attributes if name in levels},
            "attributes": tuple(attributes),
            "unit_from_file": bool(frame.attrs.get("unit_from_file")) and layout.unit == frame.columns[0],
        }
    )


def _given(table: Table, name: str | None, flag: str) -> str | None:
    found = names.find(name, table.columns)
    if name is not None and found is None and (name.lower() != "none" or flag == "ignore"):
        raise InputError(f"{table.source} has no column '{name}'. Give --{flag} one of {names.listed(table.columns)}.")
    return found


def _with_clock(table: Table, unit: str | None, time: str | None, time_of_day: str | None) -> Layout:
    """Timestamps are measured in the longest of days, hours, minutes and seconds that fits between rows."""
    if time is None or (instants := read_instants(table, time, time_of_day)) is None:
        return Layout(unit=unit, time=time, time_unit=unit_in_name(time or "cycle"))
    order = order_rows(table, unit, instants.stamps)
    steps = np.diff(order.arrange(instants.seconds))[order.within]
    step = float(np.median(steps[steps > 0])) if steps.any() else SECONDS["days"]
    name = next((name for name in ("days", "hours", "minutes") if step >= 0.9 * SECONDS[name]), "seconds")
    calendar = Calendar(seconds=SECONDS[name], step=step / SECONDS[name], day_first=instants.day_first)
    return Layout(unit=unit, time=time, time_of_day=time_of_day, time_unit=name, calendar=calendar)


def _sort_out_text(
    table: Table, columns: list[str], conditions: list[str]
) -> tuple[dict[str, tuple[str, ...]], dict[str, str]]:
    """The levels of text columns that could be conditions, and reasons for the columns of no use."""
    levels, unusable = {}, {}
    for name in columns:
        if table.is_numeric(name):
            if not np.isfinite(table.numbers(name)).any():
                unusable[name] = "is empty"
        elif holds_dates(table, name) or table.columns[name].dtype.kind == "m":
            unusable[name] = "holds dates, which repeat the time or may give the answer away"
        elif np.ndim(table.columns[name][0]) or isinstance(table.columns[name][0], dict):
            unusable[name] = "holds lists or records"
        else:
            codes, cells = table.text(name)
            counts, (values, bad) = np.bincount(codes), parse_numbers(pa.array(cells, pa.string()))
            wordy = bad.copy()
            wordy[bad] = [not (_NEARLY_A_NUMBER.fullmatch(c) or c.lower() in TRUTH) for c in cells[bad]]
            filled = counts[bad | np.isfinite(values)].sum()
            if not filled:
                unusable[name] = "is empty"
            elif counts[wordy].sum() > filled / 2:
                levels[name] = tuple(sorted({cell.casefold() for cell in cells} - set(MISSING)))
    return levels, unusable


def _column(table: Table, name: str, levels: dict[str, tuple[str, ...]]) -> np.ndarray:
    return level_codes(table, name, levels[name]) if name in levels else table.numbers(name)


def _sample(
    order: Order, time: np.ndarray, age: np.ndarray, left: np.ndarray | None = None
) -> tuple[Lives, np.ndarray]:
    """Some whole units without their readings or repeated rows, and the table's rows that they come from."""
    left = np.zeros(len(order.units)) if left is None else left
    rows = order.arrange(np.arange(len(age)))[:, None]
    fleet = lives_from(order, left, age, rows, (), time)
    count = max(30, len(left) * SAMPLE_ROWS // len(age))
    keep = order.spread(np.random.default_rng(0).permutation(len(left)) < count)
    keep[1:] &= (age[1:] != age[:-1]) | ~order.within
    fleet = fleet.keep_rows(keep)
    return fleet, fleet.values[:, 0]


def _find_label(
    values: dict[str, np.ndarray], fleet: Lives, layout: Layout, given: str | None
) -> tuple[str | None, Layout]:
    """An exact countdown in the unit of time. Timestamps have no unit of their own, so they take its."""
    calendar = layout.calendar
    rates = {unit: calendar.seconds / size for unit, size in SECONDS.items()} if calendar else {"": 1.0}
    for name in [given] if given else sorted(values, key=lambda name: -np.fmax.reduce(values[name])):
        rate = leaks.countdown_rate(values[name], fleet)
        for unit, expected in rates.items():
            if rate and abs(rate / expected - 1) < 0.005:
                if calendar:
                    scaled = {"seconds": SECONDS[unit], "step": calendar.step * expected}
                    update = {"time_unit": unit, "calendar": calendar.model_copy(update=scaled)}
                    layout = layout.model_copy(update=update)
                return name, layout
        if given and rate:
            raise InputError(
                f"The label '{given}' falls by {rate:.4g} for each unit of time. Give it in the unit of the "
                "time column, or leave out --label."
            )
    return given, layout


def _not_inputs(
    values: dict[str, np.ndarray], fleet: Lives, label: str | None, conditions: list[str]
) -> dict[str, str]:
    reasons = {}
    for name, column in values.items():
        if name == label:
            reasons[name] = f"{leaks.COUNTDOWN}; it serves as the label"
        elif reason := leaks.why_not_an_input(column.astype(float), fleet):
            reasons[name] = reason
        elif name in conditions:
            continue
        elif names.matching(names.LABEL, [name]):
            reasons[name] = "is named like the answer but does not count down: check the headers"
        elif names.is_identifier(name) and (np.diff(column)[np.diff(fleet.owner) == 0] == 0).all():
            reasons[name] = "is an identifier"
    return reasons
