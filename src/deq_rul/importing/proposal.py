"""Proposing a layout for a fleet's tables, a few keys at a time. Each step reads the tables as the last left them."""

from dataclasses import replace

import numpy as np

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.fleet.layout import Hints, Layout
from deq_rul.fleet.lives import Lives
from deq_rul.importing.convert import marks_in, read_lives, readings_table, repairs_in
from deq_rul.importing.guessing import endings, inputs, leaks, timing, wear
from deq_rul.importing.guessing.draft import Draft
from deq_rul.importing.guessing.log_entries import candidate_inputs, propose_log
from deq_rul.importing.guessing.roles import propose_roles
from deq_rul.importing.logs import read_entries
from deq_rul.importing.long_tables import widen
from deq_rul.importing.records import blank_standby, read_records
from deq_rul.importing.register import find_asset_column, join_register
from deq_rul.importing.repairs import rows_around
from deq_rul.importing.tables import Table, Tables


def propose_layout(tables: Tables, hints: Hints) -> Layout:
    """Fill in what the hints and their layout file leave open. Where the tables could be read two ways, ask."""
    draft = Draft(hints)
    given = draft.layout
    log = None if tables.log is None else Table(tables.log, "The log")
    if draft.log_keys and log is None:
        raise InputError("The layout describes a log, and none was given. Pass --log, or remove the key `log`.")
    table = _wide_readings(draft, tables)
    own_columns = set(table.columns)
    if tables.attributes is not None:
        table = _with_register(draft, table, Table(tables.attributes, "The register"))
    draft.leave_out_requested(table, is_last_chance=True)
    draft.resolve(table, "age", "event", "kind", "end", "label")

    _propose_repeats(draft, table)
    timing.propose_age(draft, table)
    timing.propose_install_date(draft, table)
    timing.propose_calendar(draft, table)
    _propose_endings(draft, table, log)

    lives = _lives(draft, table, log)
    timing.propose_first_lives(draft, lives)
    timing.propose_period(draft, lives)
    label_unit = endings.propose_label(draft, table, wear.sample(lives, inputs.SAMPLE_ROWS))
    timing.propose_calendar(draft, table, label_unit)
    if draft.layout.every:
        inputs.propose_regime_widths(draft, table, _records(table, draft.layout))

    lives = _propose_inputs(draft, table, log, given, table.columns.keys() - own_columns)
    _check_run_to_failure(draft, table, lives)
    return draft.layout


def _wide_readings(draft: Draft, tables: Tables) -> Table:
    table = readings_table(tables.readings)
    draft.leave_out_requested(table, is_last_chance=False)
    for name in names.matching(names.UNNAMED, draft.free(table)):
        draft.ignore(name, "has no name: an index or a spare column")
    table = propose_roles(draft, table)
    is_from_file = tables.readings.attrs.get("unit_from_file") and draft.layout.unit == tables.readings.columns[0]
    draft.propose(unit_from_file=bool(is_from_file))
    timing.propose_dates(draft, table)
    if tag := draft.layout.tag:
        timing.propose_staggering(draft, table)
        tags = set(table.text(tag)[1])
        table = widen(table, draft.layout, draft.layout.unit, tag, str(draft.layout.value))
        for name in draft.free(table):
            if name not in tags and not _is_fixed_for_units(draft, table, name):
                draft.ignore(name, "describes single values of the long table")
    draft.resolve(table, "asset")
    if draft.layout.unit and draft.is_open("asset"):
        machines = [name for name in names.matching(names.UNIT, draft.free(table)) if _groups_units(draft, table, name)]
        draft.propose(asset=machines[0] if machines else None)
    return table


def _is_fixed_for_units(draft: Draft, table: Table, name: str) -> bool:
    units = table.text(draft.layout.unit)[0] if draft.layout.unit else np.zeros(table.rows, np.int64)
    codes = table.text(name)[0]
    of_unit = np.zeros(units.max() + 1, codes.dtype)
    of_unit[units] = codes
    return bool((of_unit[units] == codes).all())


def _groups_units(draft: Draft, table: Table, name: str) -> bool:
    """Whether a column names the machines of which the units are lives. A few values are sooner a type's."""
    if not _is_fixed_for_units(draft, table, name):
        return False
    _, machines = table.text(name)
    return all(machines) and inputs.FEWEST_SERIAL_NUMBERS <= len(machines) < len(table.text(str(draft.layout.unit))[1])


def _with_register(draft: Draft, table: Table, register: Table) -> Table:
    key = draft.layout.asset or draft.layout.unit
    if key is None or not register.rows:
        raise InputError(f"{register.source} needs a row for each unit, and the readings a unit column to match it.")
    if draft.layout.register_unit is None:
        draft.overrule(register_unit=find_asset_column(register, key, table.text(key)[1]))
    joined = join_register(table, key, register, register.require(str(draft.layout.register_unit), "unit"))
    for name in names.matching(names.UNNAMED, joined.columns.keys() - table.columns.keys()):
        draft.ignore(name, "has no name: an index or a spare column")
    return joined


def _propose_repeats(draft: Draft, table: Table) -> None:
    numbers = tuple(inputs.columns_of_numbers(table, draft.free(table)))
    timing.propose_repeats(draft, table, read_records(table, _only(draft.layout, numbers), draft.layout.unit))


def _propose_endings(draft: Draft, table: Table, log: Table | None) -> None:
    """How lives end. The event comes before the sensors, since its column may hold words among numbers."""
    layout = draft.layout
    records = _records(table, _only(layout, sensors=()))
    if log is None and draft.is_open("end"):
        endings.propose_end(draft, table, records)
    is_told = log is not None or layout.threshold or layout.label or _has_failure_times(draft.layout)
    if draft.is_open("event") and not is_told:
        endings.propose_event(draft, table, records)
    if draft.layout.event:
        endings.propose_marks(draft, table, records)
    elif log is None and (layout.failure or layout.renewal):
        raise InputError("--failure and --renewal name values of a log or an event column. Pass --log or --event.")
    inputs.propose_candidates(draft, table)
    if log is not None or draft.layout.runs_on:
        _propose_repairs(draft, table, log)


def _propose_repairs(draft: Draft, table: Table, log: Table | None) -> None:
    """What the log's entries do, and which life the readings from the time of a repair belong to."""
    conditions = inputs.guess_conditions(draft, table, _records(table, draft.layout))
    layout = _with_conditions(draft.layout, conditions)
    records = _records(table, layout)
    entries = None
    if log is not None:
        layout = propose_log(table, log, records, layout, draft.log_keys)
        draft.overrule(log=layout.log, failure=layout.failure, renewal=layout.renewal, neither=layout.neither)
    if not draft.is_open("repair_day"):
        return
    records = wear.sample(records, 1_000_000)
    if log is not None and layout.log:
        entries = read_entries(log, table, records, layout, layout.log)
    repairs = repairs_in(table, records, entries, marks_in(table, records, layout), layout)
    side = None
    if repairs is not None and len(repairs := repairs[repairs["until"] == repairs["time"]]):
        values = wear.sensor_residuals(records, len(conditions))
        side = wear.side_of_repair(
            values, records, repairs["record"].to_numpy(), *rows_around(records, repairs, layout)
        )
    draft.propose(repair_day=side or ("before" if log is None else "unknown"))


def _propose_inputs(draft: Draft, table: Table, log: Table | None, given: Layout, from_register: set[str]) -> Lives:
    """Sort the remaining columns, and add the spreads and log entries that tell of wear. Gives the lives."""
    layout = draft.layout
    if not draft.is_open("sensors"):
        spreads = {name: source for name, source in given.spreads.items() if name in given.sensors}
        entries = {name: kind for name, kind in draft.log_keys.get("inputs", {}).items() if name in given.sensors}
    else:
        is_summarised = layout.every is not None and not layout.staggered
        spreads = {f"{name} spread": name for name in layout.measured if is_summarised}
        entries = draft.log_keys.get("inputs", candidate_inputs(log, layout)) if log is not None else {}
    _set_derived(draft, spreads, entries)
    lives = _lives(draft, table, log)
    if label := draft.layout.label:
        draft.overrule(sensors=tuple(name for name in draft.layout.sensors if name != label))
    inputs.propose_fixed_columns(draft, table, lives, from_register)
    draft.layout = _with_conditions(draft.layout, inputs.guess_conditions(draft, table, lives))
    if draft.is_open("sensors"):
        spreads = {name: source for name, source in spreads.items() if source in draft.layout.measured}
        entries = entries if "inputs" in draft.log_keys else inputs.telling_entries(lives, entries)
        _set_derived(draft, inputs.telling_spreads(lives, spreads), entries)
    used = {*draft.layout.columns, *draft.layout.attributes}
    for name in draft.free(table):
        if name not in used:
            draft.ignore(name, "holds text" if name in draft.layout.levels else "is not in the layout")
    draft.overrule(levels={name: levels for name, levels in draft.layout.levels.items() if name in used})
    return lives


def _set_derived(draft: Draft, spreads: dict[str, str], entries: dict[str, str]) -> None:
    layout = draft.layout
    log = layout.log and layout.log.model_copy(update={"inputs": entries})
    draft.overrule(sensors=(*layout.measured, *entries, *spreads), spreads=spreads, log=log)


def _check_run_to_failure(draft: Draft, table: Table, lives: Lives) -> None:
    """With nothing to say who failed, each unit's failing at its last row must be borne out by the readings."""
    layout = draft.layout
    is_told = layout.event or layout.log or layout.threshold or layout.label
    if is_told or _has_failure_times(layout) or not draft.is_open("event"):
        return
    if len(lives.units) == 1 or {leaks.COUNTDOWN, leaks.FRACTION} & set(layout.ignored.values()):
        return  # a fit refuses one unit for a better reason, and a countdown shows that the table's maker knew the ends
    lives = wear.sample(lives, 0, wear.MOST_LIVES)
    columns = [inputs.column_values(table, name, lives, draft) for name in layout.conditions]
    columns += [lives.values[:, lives.columns.index(name)] for name in layout.sensors]
    lives = replace(lives, values=np.column_stack(columns), columns=layout.columns)
    if doubt := wear.why_not_run_to_failure(lives, len(layout.conditions)):
        raise InputError(
            f"Nothing in {table.source} says which units failed, and they do not plainly all fail at their last rows: "
            f"{doubt}. Pass --event with the column that marks failures, --log with the maintenance log, or "
            '--threshold with a limit such as "capacity<=0.88". If they did all run to failure, pass --event none.'
        )


def _has_failure_times(layout: Layout) -> bool:
    return names.has_word(names.FAILURE_WORD, layout.end or "")


def _only(layout: Layout, sensors: tuple[str, ...]) -> Layout:
    """The layout with no inputs but these. Its age, too, may not be settled yet."""
    age = layout.age if layout.age_kind else None
    return layout.model_copy(update={"conditions": (), "sensors": sensors, "age": age})


def _with_conditions(layout: Layout, conditions: tuple[str, ...]) -> Layout:
    sensors = tuple(name for name in layout.sensors if name not in conditions)
    return layout.model_copy(update={"conditions": conditions, "sensors": sensors})


def _records(table: Table, layout: Layout) -> Lives:
    records = read_records(table, layout, layout.unit)
    return blank_standby(records)[0] if layout.age_kind else records


def _lives(draft: Draft, table: Table, log: Table | None) -> Lives:
    return read_lives(table, log, draft.layout, draft.layout.unit, "train")
