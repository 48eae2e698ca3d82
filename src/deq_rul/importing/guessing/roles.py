"""Finding the columns that say whose a row is, when it was taken and, in a long table, what it measures."""

import re

import numpy as np

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.importing.clock import holds_dates, holds_instants, holds_times_of_day, unit_in_name
from deq_rul.importing.guessing.draft import Draft
from deq_rul.importing.long_tables import find_long_columns, split_tags
from deq_rul.importing.ordering import Order, order_rows, unit_codes
from deq_rul.importing.tables import Table

TAG_SEPARATORS = "./\\:"
SAMPLE = 1000  # rows: enough to see what sort of cells a column holds
FEWEST_TICKS = 0.02  # of the steps within units: a column that moves on less often is no clock
MOSTLY = 0.9


def propose_roles(draft: Draft, table: Table) -> Table:
    """Propose the unit, the time and the columns of a long table. Gives the table with any tags split."""
    if not (draft.is_open("sensors") or draft.layout.tag_separator):  # a layout serves either shape of its table
        tag, value = find_long_columns(table, draft.layout) or (None, None)
        draft.overrule(tag=tag, value=value, quality=table.find(draft.layout.quality))
    draft.resolve(table, "tag", "value", "quality", "time", "time_of_day")
    table = split_tags(table, draft.layout)
    draft.resolve(table, "unit")
    if draft.is_open("tag") and (long_columns := _guess_long_columns(draft, table)):
        draft.propose(**long_columns)
        table = split_tags(table, draft.layout)
    if draft.is_open("unit") and not draft.layout.tag and (separator := _separator_in_names(draft, table)):
        draft.propose(tag_separator=separator, unit="unit")
        table = split_tags(table, draft.layout)
    one_tag = table
    if draft.layout.tag:
        draft.propose(quality=next(iter(names.matching(names.QUALITY, draft.free(table))), None))
        codes, _ = table.text(draft.layout.tag)
        one_tag = table.take(np.flatnonzero(codes == np.bincount(codes).argmax()))
    draft.propose(time_of_day=_find_time_of_day(one_tag, draft.free(table), draft.layout.time))
    if draft.is_open("unit") and not draft.layout.tag_separator:
        draft.propose(unit=_find_unit(one_tag, draft.free(table), draft.layout.time))
    if draft.is_open("time"):
        draft.propose(time=_find_time(one_tag, draft.free(table), order_rows(one_tag, draft.layout.unit)))
    if draft.layout.time and not draft.layout.tag:
        order = order_rows(table, draft.layout.unit)
        for name in draft.free(table):
            if _are_start_and_stop(table, name, draft.layout.time, order):
                draft.ignore(name, "is the start of the interval that each row closes")
    if draft.layout.tag and not (draft.layout.time and draft.layout.value):
        raise InputError("A long table needs its time and its value. Pass --time, and the layout's key `value`.")
    return table


def _guess_long_columns(draft: Draft, table: Table) -> dict[str, str] | None:
    """A tag and a value: by their names, or as the text that tells apart the rows of one unit and time."""
    free = draft.free(table)
    clocks = [draft.layout.time] if draft.layout.time else _named_clocks(table, free)
    units = [draft.layout.unit] if draft.layout.unit else names.matching(names.UNIT, free)
    others = [name for name in free if name not in clocks + units]
    values = names.matching(names.VALUE, others) or [name for name in others if table.is_numeric(name)]
    if len(values) != 1 or not clocks:
        return None
    others.remove(values[0])
    text = [name for name in others if not table.is_numeric(name)]
    tags = names.matching(names.TAG, others)
    if not tags and units:
        tags = [name for name in text if _parts_rows_of_one_time(table, name, units[0], clocks[0])]
    if not tags:
        return None
    columns = {"tag": tags[0], "value": values[0]}
    if units or set(text) - {tags[0]} - set(names.matching(names.QUALITY, text)):
        return columns
    _, cells = table.text(tags[0])
    separators = [mark for mark in TAG_SEPARATORS if all(mark in cell for cell in cells)]
    return columns | {"tag_separator": separators[0], "unit": "unit"} if separators else None


def _separator_in_names(draft: Draft, table: Table) -> str | None:
    """The mark in names such as `P-101.temp`, where dates are followed by a column for each unit and tag."""
    free = draft.free(table)
    tags = [name for name in free if name not in _named_clocks(table, free)]
    if names.matching(names.UNIT, free) or not any(holds_dates(table, name) for name in table.columns):
        return None
    for mark in TAG_SEPARATORS + "_ ":
        units = {name.rpartition(mark)[0] for name in tags}
        kinds = {name.rpartition(mark)[2] for name in tags}
        are_numbered = all(re.search(r"\d", unit) for unit in units)
        if len(units) > 2 and are_numbered and len(tags) > MOSTLY * len(units) * len(kinds):
            return mark
    return None


def _parts_rows_of_one_time(table: Table, name: str, unit: str, clock: str) -> bool:
    first_unit = table.take(np.flatnonzero(unit_codes(table, unit)[0] == 0))
    times = first_unit.text(clock)[0].astype(np.int64)
    tags = first_unit.text(name)[0]
    return bool(times.max() + 1 < MOSTLY * len(times) < len(np.unique(times * len(times) + tags)))


def _find_unit(table: Table, candidates: list[str], time: str | None) -> str | None:
    """By name, else by shape. None if the table is one unit."""
    named = names.matching(names.UNIT, candidates)
    if len(named) == 1:
        return named[0]
    clocks = [time] if time else _named_clocks(table, candidates)
    others = [name for name in candidates if name not in clocks and _may_name_units(table, name)]
    codes = {name: table.text(name)[0].astype(np.int64) for name in named or others}
    codes = {name: code for name, code in codes.items() if 2 <= code.max() + 1 <= table.rows / 2}
    if not named:
        times = [table.text(name)[0] for name in clocks]
        codes = {name: code for name, code in codes.items() if _separates_units(code, times)}
        # Of columns in blocks, the finest names the unit, and coarser ones such as its supplier are its traits.
        finest = max((code.max() for code in codes.values()), default=0)
        codes = {name: code for name, code in codes.items() if code.max() == finest or names.is_identifier(name)}
    units = list(filter(names.is_identifier, codes)) or list(codes)
    if len({codes[name].tobytes() for name in units}) > 1 or (named and not units):
        raise InputError(f"{names.listed(units or named)} could each name the unit. Say which one does with --unit.")
    return units[0] if units else None


def _may_name_units(table: Table, name: str) -> bool:
    if table.is_numeric(name):
        head = table.numbers(name)[:SAMPLE].astype(float)
        return np.array_equal(head, np.trunc(head))
    return all(np.ndim(cell) == 0 for cell in table.columns[name][:SAMPLE])


def _separates_units(codes: np.ndarray, times: list[np.ndarray]) -> bool:
    """Whether each value is one block of rows, or tells apart the rows that share a time."""
    for time in times:
        parts_rows = time.max() + 1 < MOSTLY * len(time) < len(np.unique(codes * len(time) + time))
        # A whole-number sensor parts them too, but has many more values than there are rows at the busiest time.
        if parts_rows and codes.max() + 1 <= 2 * np.bincount(time).max():
            return True
    return bool((codes[1:] >= codes[:-1]).all())


def _find_time_of_day(table: Table, candidates: list[str], time: str | None) -> str | None:
    """The column that goes with the dates, as in a logger's `Date` and `Time`."""
    if not any(holds_instants(table, name) for name in ([time] if time else _named_clocks(table, candidates))):
        return None
    times = [name for name in candidates if holds_times_of_day(table, name)]
    times = names.matching(names.TIME, times) or times
    if len(times) > 1:
        raise InputError(f"{names.listed(times)} could each be the time of day. Leave out the others with --ignore.")
    return times[0] if times else None


def _find_time(table: Table, candidates: list[str], order: Order) -> str | None:
    """By name or by holding dates, else by shape. None if no column could be the time, and row order stands for it."""
    clocks = [name for name in _named_clocks(table, candidates) if _moves_on(table, name, order)]
    if any(holds_instants(table, name) for name in clocks):  # an hour meter beside dates gives the age
        clocks = [name for name in clocks if holds_instants(table, name) or unit_in_name(name) == "cycles"]
    numbers = {}
    if not clocks:
        numbers = {
            name: order.arrange(table.numbers(name)).astype(float) for name in candidates if table.is_numeric(name)
        }
        numbers = {name: values for name, values in numbers.items() if np.isfinite(values).all() and values.min() >= 0}
        clocks = [name for name, values in numbers.items() if _could_be_time(values, order)]
    stops = [stop for start in clocks for stop in clocks if _are_start_and_stop(table, start, stop, order)]
    if stops:
        return stops[0]
    if numbers:
        return _by_shape(numbers, clocks, order)
    if len(clocks) > 1:
        raise InputError(f"{names.listed(clocks)} could each be the time. Say which one is with --time.")
    return clocks[0] if clocks else None


def _by_shape(numbers: dict[str, np.ndarray], rising: list[str], order: Order) -> str | None:
    regular = [name for name in rising if _is_regular(np.diff(numbers[name])[order.within])]
    if len(regular) == 1:
        return regular[0]
    if rising:
        raise InputError(
            f"{names.listed(regular or rising)} could be the time. Say which column is with --time, or pass "
            "--time none if each row is one cycle."
        )
    if shuffled := [name for name, values in numbers.items() if _is_shuffled_count(values, order)]:
        raise InputError(
            f"The rows seem to be out of order, and {names.listed(shuffled)} may be their time. Name the "
            "time column with --time, or pass --time none if the rows are in order."
        )
    return None


def _named_clocks(table: Table, candidates: list[str]) -> list[str]:
    return [name for name in candidates if names.TIME.fullmatch(names.key(name)) or holds_dates(table, name)]


def _moves_on(table: Table, name: str, order: Order) -> bool:
    """Whether the column changes within units, unlike a date of installation."""
    codes = order.arrange(table.text(name)[0])
    changes = (codes[1:] != codes[:-1])[order.within]
    return not len(changes) or changes.mean() > FEWEST_TICKS or changes.sum() > 10 * len(order.units)


def _are_start_and_stop(table: Table, start: str, stop: str, order: Order) -> bool:
    """Whether each row starts where the one before stopped, as in a survival table."""
    if start == stop or not order.within.any() or table.is_numeric(start) != table.is_numeric(stop):
        return False
    if names.has_word("t?start|begin|from", start) and names.has_word("t?stop|end|to", stop):
        return True
    rows = np.arange(table.rows)[:SAMPLE] if order.rows is None else order.rows[:SAMPLE]
    starts = np.asarray(table.columns[start][rows]).astype(str)
    stops = np.asarray(table.columns[stop][rows]).astype(str)
    follows_on = (starts[1:] == stops[:-1]) & (stops[1:] != stops[:-1])
    return bool(follows_on[order.within[: len(follows_on)]].sum() > MOSTLY * order.within[: len(follows_on)].sum())


def _could_be_time(values: np.ndarray, order: Order) -> bool:
    """Whether the column rises on every row, and is neither the row's number nor counted back from the end."""
    steps = np.diff(values)
    is_row_number = len(order.units) > 1 and (steps == 1).all()
    is_from_end = np.ptp(values[order.starts[1:] - 1]) == 0 < np.ptp(values[order.starts[:-1]])
    rises = steps[order.within] > 0
    return len(rises) > 2 * len(order.units) and rises.all() and not is_row_number and not is_from_end


def _is_regular(steps: np.ndarray) -> bool:
    return len(steps) > 1 and steps.min() > 0 and np.isclose(steps, np.median(steps), rtol=1e-3).mean() > 0.5


def _is_shuffled_count(values: np.ndarray, order: Order) -> bool:
    steps = np.diff(values)[order.within]
    if len(steps) < 10 or not (steps.min() < 0 < steps.max() and steps.all()):
        return False
    rows = np.lexsort((values, np.repeat(np.arange(len(order.units)), np.diff(order.starts))))
    return _is_regular(np.diff(values[rows])[order.within])
