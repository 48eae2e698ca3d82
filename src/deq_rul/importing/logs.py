"""The maintenance log: which entries end a life, and the others as inputs."""

import logging
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from deq_rul.fleet import names
from deq_rul.fleet.layout import Layout, LogLayout
from deq_rul.fleet.lives import FAILED, RENEWED, Lives
from deq_rul.importing.clock import DAY, as_ticks, read_optional_ticks, span_ticks, ticks_per_age, utc_offset
from deq_rul.importing.register import NO_MATCH, match_assets
from deq_rul.importing.repairs import JUST, repairs_table
from deq_rul.importing.spelling import MISSING
from deq_rul.importing.tables import Table, file_stem

Meaning = Literal["failure", "renewal", "neither"]
ANY_ENTRY = "entry"  # the kind of every entry in a log that has no kinds
_JOINT = " / "  # between the parts of a kind such as `type=corrective / part=seal`


def read_entries(log: Table, readings: Table, records: Lives, layout: Layout, columns: LogLayout) -> pd.DataFrame:
    """The log's `record`, `time`, `until`, `slack` and `kind`. An asset with no readings has the record NO_MATCH."""
    if not log.rows:
        return repairs_table(np.empty(0), np.empty(0), np.empty(0), "", "")
    day_first = layout.day_first if columns.day_first is None else columns.day_first
    time_column = log.require(columns.time, "time")
    time = read_optional_ticks(log, time_column, layout, day_first)
    until = time
    if until_column := log.find(columns.until):
        until = np.fmax(time, read_optional_ticks(log, until_column, layout, day_first))
    kinds = read_kinds(log, columns.kinds)
    if (undated := np.isnan(time)).any():
        if (fatal := undated & np.array([meaning_of(kind, layout) == "failure" for kind in kinds])).any():
            log.refuse(time_column, fatal, "gives no time for a failure. Fill it in, or remove the row.")
        readings.note(f"{undated.sum():,} entries of the log have no time, and are taken as not done yet.")
    has_dates_only = bool(layout.calendar) and np.mean(time[~undated] % DAY == 0) > 0.5
    shift = _zone_shift(log, time_column, readings, layout) if layout.calendar else 0.0
    numbers = _record_numbers(log, readings, records, columns)
    entries = repairs_table(numbers, time + shift, until + shift, "", kinds, DAY if has_dates_only else 0.0)
    return entries[~undated]


def _zone_shift(log: Table, time_column: str, readings: Table, layout: Layout) -> float:
    """Times with a zone were read as UTC. Where only one table has a zone, the other is in the same local time."""
    of_log = utc_offset(log, time_column)
    of_readings = utc_offset(readings, readings.require(str(layout.time), "time"))
    return 0.0 if of_log is not None and of_readings is not None else (of_log or 0.0) - (of_readings or 0.0)


def _record_numbers(log: Table, readings: Table, records: Lives, columns: LogLayout) -> np.ndarray:
    if columns.unit is None:
        return np.zeros(log.rows, np.int64)
    codes, assets = log.text(log.require(columns.unit, "unit"))
    numbers = match_assets(assets, records.units)
    if (numbers == NO_MATCH).all():
        readings.note(f"{log.source} has no entry for {names.listed(records.units, 10)}.", logging.WARNING)
    return numbers[codes]


def read_kinds(log: Table, columns: tuple[str, ...]) -> np.ndarray:
    """Each entry's kind: its cell in the one column, or its filled cells as `column=value` where there are several."""
    kinds = np.full(log.rows, "", object)
    for name in columns:
        # Of several logs, only some may be given in service.
        if column := (log.find(name) if len(columns) > 1 else log.require(name, "kind")):
            codes, cells = log.text(column)
            prefix = f"{name}=" if len(columns) > 1 else ""
            parts = np.array(["" if cell.lower() in MISSING else prefix + cell for cell in cells], object)[codes]
            kinds = np.where((kinds != "") & (parts != ""), kinds + _JOINT + parts, kinds + parts)
    for row in np.flatnonzero(kinds == "").tolist():
        kinds[row] = file_stem(log.where(row).rpartition(", row")[0]) if len(log.files) > 1 else ANY_ENTRY
    # Kinds that differ only in case or punctuation take their commonest spelling.
    spellings = {names.key(kind): kind for kind in pd.Series(kinds).value_counts(ascending=True).index}
    return np.array([spellings[names.key(kind)] for kind in kinds], object)


def parts_of(kind: str) -> list[tuple[str, str]]:
    """The columns and values in a kind. The column is "" in a log with one column of kinds."""
    return [part.rpartition("=")[::2] for part in kind.split(_JOINT)]


def is_named(kind: str, given: tuple[str, ...]) -> bool:
    """Whether the kind is one of those given, or fits a pattern among them such as `*bearing*`."""
    exact, patterns = _index(given)
    return names.words(kind) in exact or any(fnmatchcase(kind.casefold(), pattern) for pattern in patterns)


@lru_cache(maxsize=64)
def _index(given: tuple[str, ...]) -> tuple[set[tuple[str, ...]], list[str]]:
    """Free text in a log can give thousands of kinds."""
    patterns = [name.casefold() for name in given if "*" in name]
    return {names.words(name) for name in given if "*" not in name}, patterns


def meaning_of(kind: str, layout: Layout) -> Meaning | None:
    """What the layout says that a kind of entry does, or None if it does not say."""
    if is_named(kind, layout.neither):
        return "neither"
    if is_named(kind, layout.failure):
        return "failure"
    return "renewal" if is_named(kind, layout.renewal) else None


def logged_repairs(entries: pd.DataFrame, readings: Table, layout: Layout) -> pd.DataFrame:
    """The entries that end a life of an asset with readings."""
    entries = entries[entries["record"] != NO_MATCH]
    meanings = {kind: meaning_of(kind, layout) for kind in entries["kind"].unique()}
    if unknown := [kind for kind, meaning in meanings.items() if meaning is None]:
        readings.note(f"The log's {names.listed(unknown, 10)} were not in training, and end no life.", logging.WARNING)
    meaning = entries["kind"].map(meanings)
    failure_names = {kind: _JOINT.join(value for _, value in parts_of(kind)) for kind in meanings}
    repairs = entries.assign(
        outcome=np.where(meaning == "failure", FAILED, RENEWED).astype(object),
        kind=entries["kind"].map(failure_names).where(meaning == "failure", "").astype(object),
    )
    return repairs[meaning.isin(["failure", "renewal"])]


def with_log_inputs(records: Lives, entries: pd.DataFrame | None, layout: Layout, columns: LogLayout) -> Lives:
    """The records with a column for each of `columns.inputs`: the time since the latest entry of its kind.

    A row knows of the entries up to the end of the time that it covers. Where there has been none, the time counts
    from `columns.memory` before the record began. With no log, the columns are missing.
    """
    ticks = as_ticks(records.time)
    long_ago = np.repeat(ticks[records.first_rows], records.lengths) - span_ticks(columns.memory, layout)
    since = np.full((len(ticks), len(columns.inputs)), np.nan, np.float32)
    if entries is not None:
        covered = layout.calendar.row_seconds if layout.calendar else 0.0
        known_until = ticks + max(covered - JUST, 0)
        since[:] = (known_until - long_ago)[:, None]
        # An entry with no time of day is known only when its day is over.
        entries = entries.assign(known=entries["time"] + np.maximum(entries["slack"] - JUST, 0)).sort_values("known")
        entries = entries[entries["record"] != NO_MATCH]
        for i, kind in enumerate(columns.inputs.values()):
            kinds = [other for other in entries["kind"].unique() if is_named(other, (kind,))]
            for number, times in entries[entries["kind"].isin(kinds)].groupby("record")["known"]:
                rows = slice(*records.starts[number : number + 2])
                latest = np.append(long_ago[rows][0], times)[np.searchsorted(times, known_until[rows], side="right")]
                since[rows, i] = known_until[rows] - latest
    values = np.hstack([records.values, since / np.float32(ticks_per_age(layout))])
    return replace(records, values=values, columns=(*records.columns, *columns.inputs))
