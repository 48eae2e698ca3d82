"""A fleet's tables and their layout to lives. Nothing is guessed here: the layout decides."""

import logging
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.fleet.layout import Layout
from deq_rul.fleet.lives import FAILED, RUNNING, Lives
from deq_rul.importing import events
from deq_rul.importing.ages import kind_of_age
from deq_rul.importing.attributes import read_attributes
from deq_rul.importing.clock import as_ticks, span_ticks, ticks_per_age
from deq_rul.importing.guessing.log_entries import with_log_in_service
from deq_rul.importing.guessing.wear import why_not_run_to_failure
from deq_rul.importing.logs import logged_repairs, read_entries, with_log_inputs
from deq_rul.importing.long_tables import find_long_columns, split_tags, widen
from deq_rul.importing.ordering import within
from deq_rul.importing.periods import summarise
from deq_rul.importing.records import (
    blank_standby,
    find_unit,
    order_readings,
    read_records,
    refuse_conflicts,
    repeated_rows,
    unclaimed,
)
from deq_rul.importing.register import find_asset_column, join_register
from deq_rul.importing.repairs import cut_into_lives, merge_duplicates
from deq_rul.importing.tables import Table, Tables
from deq_rul.importing.thresholds import cut_at_threshold

logger = logging.getLogger(__name__)

Purpose = Literal["train", "score", "audit", "predict"]
EXPORT_END = 0.02  # of the readings' whole span: a unit that was read this near their end was still in view


def to_lives(
    tables: Tables, layout: Layout, *, purpose: Purpose, as_of: Any = None, age: str | float | None = None
) -> Lives:
    """To "train" or "score", every life with its outcome. To "predict", each asset's present life, as RUNNING.

    An "audit" is as a score, but needs no truth: lives that are not known to have ended are RUNNING.
    Nothing after `as_of` is used. `age` takes the place of the layout's.
    """
    table = readings_table(tables.readings)
    now = np.inf if as_of is None else float(as_ticks(np.asarray(layout.instant(as_of))))
    table = split_tags(table, layout)
    unit = find_unit(table, layout)
    if long_columns := find_long_columns(table, layout):
        table = widen(table, layout, unit, *long_columns, until=now)
    own_columns = set(table.columns)
    if tables.attributes is not None:
        table = _with_register(table, layout, unit, Table(tables.attributes, "The register"))
    layout = _for_purpose(table, layout, unit, purpose, age)
    log = None if tables.log is None else Table(tables.log, "The log")
    lives = read_lives(table, log, layout, unit, purpose, now)
    extras = [] if purpose == "train" else [name for name in table.columns if name not in own_columns]
    lives = replace(lives, attributes=read_attributes(table, layout, lives, extras))
    for level, note in dict.fromkeys(table.notes):
        logger.log(level, "%s", note)
    return lives if table.positions is None else replace(lives, position=table.positions[lives.position])


def readings_table(frame: pd.DataFrame) -> Table:
    table = Table(frame)
    if not table.rows or not table.columns:
        raise InputError(f"{table.source} is empty: it has no rows of readings. Export it again.")
    return table


def _with_register(table: Table, layout: Layout, unit: str | None, register: Table) -> Table:
    key = table.find(layout.asset) or unit
    if key is None or not register.rows:
        return table
    register_unit = register.find(layout.register_unit) or find_asset_column(register, key, table.text(key)[1])
    return join_register(table, key, register, register_unit)


def _for_purpose(table: Table, layout: Layout, unit: str | None, purpose: Purpose, age: str | float | None) -> Layout:
    """The layout with the user's `age`, and with any evidently named truth that training had no need of."""
    changes: dict[str, Any] = {}
    if purpose == "train" and layout.calendar and not (layout.log or layout.runs_on):
        changes["calendar"] = layout.calendar.model_copy(update={"starts_new": True})
    if purpose in ("score", "audit"):
        others = unclaimed(table, layout)
        changes["label"] = table.find(layout.label) or next(iter(names.matching(names.LABEL, others)), None)
        if table.find(layout.event) is None and (named := names.matching(names.EVENT, others)):
            changes |= {"event": named[0]} | ({} if layout.log else {"failure": (), "renewal": ()})
    if age is not None and age != layout.age:
        age = Layout(age=age).age
        changes |= {"age": age, "age_kind": None, "age_from_new": True}
        if isinstance(age, str):
            order, _ = order_readings(table, layout, unit)
            changes["age_kind"] = kind_of_age(table, table.require(age, "age"), order)
    return layout.model_copy(update=changes) if changes else layout


def read_lives(
    table: Table, log: Table | None, layout: Layout, unit: str | None, purpose: Purpose, now: float = np.inf
) -> Lives:
    """The lives in a wide table, without their attributes. `now` is in ticks."""
    records, is_cut_short = _records_until(table, layout, unit, now)
    on_standby = np.zeros(table.rows, bool)
    if layout.age_kind:
        records, on_standby[records.position] = blank_standby(records)
    if log is not None and layout.log is None:
        layout = with_log_in_service(table, log, records, layout)
    entries = _entries_until(table, log, records, layout, now)
    if layout.log and layout.log.inputs:
        records = with_log_inputs(records, entries, layout, layout.log)
    lives = _cut(table, records, entries, layout, purpose, is_cut_short)
    if on_standby.any():
        table.note(f"{on_standby.sum():,} rows on standby are left out.")
        keep = ~on_standby[lives.position]
        keep[lives.last_rows] |= ~np.logical_or.reduceat(keep, lives.first_rows) & (purpose == "predict")
        lives = lives.keep_rows(keep)
    if layout.every is not None or len(repeated_rows(lives)):
        lives = summarise(lives, layout)
    if layout.age is not None:
        lives = lives.keep_rows(np.append(True, (np.diff(lives.age) > 0) | ~within(lives.starts)))
    if layout.threshold:
        lives = cut_at_threshold(lives, layout.threshold, present_only=purpose == "predict")
    if lives.columns != layout.columns:
        order = [lives.columns.index(name) for name in layout.columns]
        lives = replace(lives, values=np.ascontiguousarray(lives.values[:, order]), columns=layout.columns)
    return lives


def _records_until(table: Table, layout: Layout, unit: str | None, now: float) -> tuple[Lives, np.ndarray]:
    """The records as they stood at `now`, and which of them have later rows."""
    records = read_records(table, layout, unit) if table.rows else None
    if records is None or (now < np.inf and as_ticks(records.time).min() > now):
        raise InputError(f"{table.source} has no reading as early as the time given. Give a later one.")
    if layout.every is None and len(repeats := repeated_rows(records)):
        refuse_conflicts(table, records)
        table.note(f"{len(repeats):,} rows repeat the unit and time of another, and are merged with it.")
    is_cut_short = np.zeros(len(records.units), bool)
    if now < np.inf:
        ticks = as_ticks(records.time)
        is_cut_short = (ticks[records.last_rows] > now)[ticks[records.first_rows] <= now]
        records = records.keep_rows(ticks <= now)
        waited = (now - as_ticks(records.time[records.last_rows])) / ticks_per_age(layout)
        records = replace(records, left=np.where(np.isnan(records.age[records.last_rows]), 0, waited))
    return records, is_cut_short


def _entries_until(table: Table, log: Table | None, records: Lives, layout: Layout, now: float) -> pd.DataFrame | None:
    if layout.log is None:
        return None
    if log is None:
        warning = "The model was fitted with a log, and none was given: each unit's rows are taken as one life."
        table.note(warning, logging.WARNING)
        return None
    entries = read_entries(log, table, records, layout, layout.log)
    return entries[entries["time"] <= now]


def marks_in(table: Table, records: Lives, layout: Layout) -> events.Marks | None:
    """The event column's marks or, where nothing else tells of failures, the label's."""
    if event := table.find(layout.event):
        return events.read_marks(table, event, records, layout)
    if not layout.log and (label := table.find(layout.label)):
        return events.label_marks(table, label, records)
    return None


def repairs_in(
    table: Table, records: Lives, entries: pd.DataFrame | None, marks: events.Marks | None, layout: Layout
) -> pd.DataFrame | None:
    """The failures and renewals after which an asset runs on, or None if each record is one life."""
    sources = []
    if entries is not None:
        sources.append(logged_repairs(entries, table, layout))
    if marks is not None and (layout.runs_on or entries is not None or events.runs_on(marks, records)):
        sources.append(events.marked_repairs(marks, records, layout))
    if not sources:
        return None
    repairs = pd.concat(sources, ignore_index=True)
    merged = merge_duplicates(repairs, span_ticks(layout.log.same_repair if layout.log else None, layout))
    if len(merged) < len(repairs):
        table.note(f"{len(repairs) - len(merged):,} failures or renewals repeat another, and are merged with it.")
    return merged


def _cut(
    table: Table,
    records: Lives,
    entries: pd.DataFrame | None,
    layout: Layout,
    purpose: Purpose,
    is_cut_short: np.ndarray,
) -> Lives:
    """The records as lives, with their outcomes."""
    marks = marks_in(table, records, layout)
    repairs = repairs_in(table, records, entries, marks, layout)
    if repairs is not None and not (layout.log or layout.runs_on):
        layout = layout.model_copy(update={"repair_day": "before"})  # a marked row is the last of its life
    if purpose == "predict":
        if layout.restarts:
            records = records.keep_units(np.append(records.assets[1:] != records.assets[:-1], True))
            records = replace(records, units=records.assets)
        return records if repairs is None else cut_into_lives(records, repairs, layout, present_only=True)
    if repairs is not None:
        lives = cut_into_lives(_seen_until_log_ends(records, repairs, layout), repairs, layout)
        if not len(lives.units):
            raise InputError("No reading lies within a life: all are from the time of a repair. Check the log's times.")
    else:
        lives = _with_outcomes(table, replace(records, left=np.zeros(len(records.units))), marks, layout, purpose)
        outcome = np.where(is_cut_short, RUNNING, lives.outcome)
        waits = is_cut_short | ((outcome == RUNNING) & (records.left > 0))
        lives = replace(lives, outcome=outcome, left=np.where(waits, records.left, lives.left))
    if label := table.find(layout.label):
        lives = events.with_labels(table, label, lives, has_event=bool(table.find(layout.event)) or bool(layout.log))
    if kind := table.find(layout.kind):
        lives = events.with_kinds(table, kind, lives)
    return lives


def _with_outcomes(table: Table, records: Lives, marks: events.Marks | None, layout: Layout, purpose: Purpose) -> Lives:
    """Each record as one life."""
    event = table.find(layout.event)
    end = table.find(layout.end)
    end_is_failure = bool(end and not event and names.has_word(names.FAILURE_WORD, end))
    lives = records
    if event and marks:
        lives = events.with_marked_outcomes(marks, records, layout)
    elif not (table.find(layout.label) or layout.threshold or end_is_failure or purpose == "audit"):
        if purpose == "score" and (doubt := why_not_run_to_failure(records, len(layout.conditions))):
            raise InputError(
                f"{table.source} has no truth to score against, and its units do not plainly fail at their last rows: "
                f"{doubt}. Add a column 'rul' or 'failed', put a file RUL_X.txt beside test_X, or pass the log."
            )
        lives = replace(records, outcome=np.full(len(records.units), FAILED, object))
    return events.with_ends(table, end, lives, layout, end_is_failure) if end else lives


def _seen_until_log_ends(records: Lives, repairs: pd.DataFrame, layout: Layout) -> Lives:
    """Where the log goes on after the readings, its failures count, and so the others' survival must too."""
    ticks = as_ticks(records.time)
    last_read = ticks[records.last_rows]
    log_end = repairs["time"].max()
    if not log_end > last_read.max():
        return records
    in_view = last_read >= last_read.max() - max(EXPORT_END * np.ptp(ticks), span_ticks(layout.every, layout))
    return replace(records, left=np.fmax(records.left, in_view * (log_end - last_read) / ticks_per_age(layout)))
