"""Proposing what a log's columns are, and what each kind of entry does."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.fleet.layout import Layout, LogLayout
from deq_rul.fleet.lives import Lives
from deq_rul.importing import events
from deq_rul.importing.clock import DAY, as_ticks, holds_instants, holds_times_of_day, read_instants
from deq_rul.importing.guessing import wear
from deq_rul.importing.logs import ANY_ENTRY, Meaning, is_named, meaning_of, parts_of, read_entries, read_kinds
from deq_rul.importing.register import NO_MATCH, find_asset_column
from deq_rul.importing.repairs import rows_around
from deq_rul.importing.spelling import MISSING
from deq_rul.importing.tables import Table

MOST_KINDS = 60  # a column with more values than this holds descriptions
EVIDENT = 0.2  # of a kind's entries. Planned renewals are often too early for the readings to show much wear
SAME_REPAIR = 0.01  # of the mean life
FEWEST_ENTRIES = 20  # of a kind, for it to be tried as an input
MOST_INPUTS = 20
MEMORY = 3  # mean lives: an entry this old is as good as none

_KIND_COLUMN = (
    f"type|kind|event|category|class|cause|mode|comp|component|part|action|error|alarm|fault|{names.FAILURE_WORD}"
)
_ASSET = "asset|unit|machine|equipment"
_START = "start(ed)?|begin|began|from|down"
_FINISH = "end(ed)?|finish(ed)?|completed?|completion|until|to|up|restored"
_CANCELLED = "cancell?ed|void(ed)?|rejected"
_NO_WORK = f"{_CANCELLED}|inspect(ed|ions?)?|check(ed|s)?|lubricat(ed|ion)|greas(ed|ing)|no|not|non"
_FAILURE = f"{names.FAILURE_WORD}|breakdown|broken|corrective|unplanned|unscheduled|emergency|cm"
_PLANNED = "preventive|preventative|planned|scheduled|pm"
_RENEWAL = "overhaul(ed)?|renew(al|ed)|replace(d|ment)?|rebuil[dt]|install(ed|ation)?|commission(ed|ing)"


def propose_log(table: Table, log: Table, records: Lives, layout: Layout, given: dict[str, Any]) -> Layout:
    """The layout with the log's columns, and with every kind of entry under failure, renewal or neither."""
    layout, unsettled = _read_log(table, log, records, layout, given)
    assert layout.log is not None
    kinds = pd.Series(read_kinds(log, layout.log.kinds)).value_counts()
    listing = ", ".join(f"'{kind}' {count:,}" for kind, count in kinds.head(30).items())
    if not (layout.failure or layout.event or layout.threshold):
        raise InputError(f"Which entries of the log are failures? Pass --failure with each. It has {listing}.")
    if unsettled:
        raise InputError(
            f"The readings recover after the log's {names.listed(unsettled)}, so a life ends there. Pass "
            f"--failure '{unsettled[0]}' if that is a failure, or --renewal '{unsettled[0]}' if it is planned. If it "
            f"is neither, pass --layout a file with the line `neither: ['{unsettled[0]}']`. The log has {listing}."
        )
    return layout


def with_log_in_service(table: Table, log: Table, records: Lives, layout: Layout) -> Layout:
    """For a model fitted without a log. Whatever the readings recover after is a renewal, as is any bare date."""
    if not log.rows:
        return layout
    layout = layout.model_copy(update={"failure": (), "renewal": ()} if layout.event is None else {})
    layout, unsettled = _read_log(table, log, records, layout, {}, is_in_service=True)
    renewal = (*layout.renewal, *unsettled, ANY_ENTRY)
    neither = tuple(kind for kind in layout.neither if kind not in renewal)
    if neither:
        warning = f"The model was fitted without a log, and takes its {names.listed(neither)} to end no life."
        table.note(warning, logging.WARNING)
    return layout.model_copy(update={"renewal": renewal, "neither": neither})


def _read_log(
    table: Table, log: Table, records: Lives, layout: Layout, given: dict[str, Any], is_in_service: bool = False
) -> tuple[Layout, list[str]]:
    """The layout with the log's keys, and the kinds that the readings recover after though nothing says why."""
    if not log.rows:
        raise InputError(f"{log.source} has no entries. Export it again, or leave out --log.")
    columns = _find_columns(log, records, layout, given)
    kinds = list(pd.unique(read_kinds(log, columns.kinds)))
    for value in () if is_in_service or layout.event or "kinds" in given else layout.failure + layout.renewal:
        if not any(_mentions(kind, (value,)) for kind in kinds):
            raise InputError(f"The log has no entry of the kind '{value}'. Its kinds are {names.listed(kinds)}.")
    layout = layout.model_copy(update={"log": columns})
    meanings = {kind: _meaning_by_words(kind, layout) for kind in kinds}
    told = {kind for kind in kinds if _mentions(kind, layout.failure + layout.renewal + layout.neither)}
    layout = _with_meanings(layout, meanings)
    records = wear.sample(records, 1_000_000)
    entries = read_entries(log, table, records, layout, columns)
    entries = entries[entries["record"] != NO_MATCH].assign(meaning=lambda entries: entries["kind"].map(meanings))
    recovers, stays_worn = _evidence(records, entries, layout)
    # A planned job need not be a renewal: it may be a greasing round.
    meanings |= {kind: "neither" for kind in stays_worn if meanings[kind] == "renewal" and kind not in told}
    unsettled = [kind for kind in recovers if meanings[kind] is None]
    endings = entries[entries["meaning"].isin(["failure", "renewal"])].drop_duplicates(["record", "time"])
    ticks = as_ticks(records.time)
    mean_life = (ticks[records.last_rows] - ticks[records.first_rows]).sum() / (len(endings) + len(records.units))
    # Orders for one repair are often a day apart, which matters only where lives are far longer than a day.
    one_day = DAY if layout.calendar and mean_life > 20 * DAY else 0
    spans = {
        "same_repair": _as_span(max(SAME_REPAIR * mean_life, one_day), layout),
        "memory": _as_span(MEMORY * mean_life, layout),
    }
    columns = columns.model_copy(update=spans | given)
    meanings = {kind: meaning or "neither" for kind, meaning in meanings.items()}
    return _with_meanings(layout.model_copy(update={"log": columns}), meanings), unsettled


def _as_span(ticks: float, layout: Layout) -> str | float:
    rounded = float(f"{ticks / (DAY if layout.calendar else 1):.2g}")
    return f"{np.format_float_positional(rounded, trim='-')}D" if layout.calendar else rounded


def _with_meanings(layout: Layout, meanings: dict[str, Meaning | None]) -> Layout:
    """The user's own values stay, since they may be patterns or the event column's."""
    lists = {}
    for meaning in ("failure", "renewal", "neither"):
        own = [value for value in getattr(layout, meaning) if not is_named(value, tuple(meanings))]
        patterns = [value for value in getattr(layout, meaning) if "*" in value]
        kinds = sorted(kind for kind in meanings if meanings[kind] == meaning)
        lists[meaning] = tuple(dict.fromkeys([*own, *patterns, *kinds]))
    return layout.model_copy(update=lists)


def _find_columns(log: Table, records: Lives, layout: Layout, given: dict[str, Any]) -> LogLayout:
    keys = dict(given)
    if "unit" not in keys:
        names_several = any(len(log.text(name)[1]) > 1 for name in log.columns if names.has_word(_ASSET, name))
        has_assets = layout.unit or len(records.units) > 1 or names_several
        keys["unit"] = find_asset_column(log, layout.unit, records.units) if has_assets else None
    if "time" not in keys:
        keys["time"], keys["until"] = _find_times(log, layout, keys["unit"])
    time = log.require(keys["time"], "time")
    if layout.calendar and "day_first" not in keys:
        instants = read_instants(log, time, day_first=layout.day_first, may_be_empty=True)
        keys["day_first"] = instants and instants.day_first
    if "kinds" not in keys:
        others = [name for name in log.columns if name not in (keys["unit"], time, keys.get("until"))]
        keys["kinds"] = _find_kinds(log, others, layout)
    return LogLayout(**keys)


def _find_times(log: Table, layout: Layout, unit: str | None) -> tuple[str, str | None]:
    """The column of an entry's time, and that of the end of its work."""
    others = [name for name in log.columns if name != unit]
    if layout.calendar:
        times = [name for name in others if holds_instants(log, name)]
    else:
        times = [name for name in others if log.is_numeric(name)]
        times = list(filter(None, [log.find(layout.time)])) or names.matching(names.TIME, times) or times
    starts = [name for name in times if names.has_word(_START, name)]
    finishes = [name for name in times if names.has_word(_FINISH, name)]
    if len(starts) == len(finishes) == 1:
        return starts[0], finishes[0]
    if len(times) > 1:
        times = names.matching(names.TIME, times) or times
    if len(times) != 1:
        form = "dates" if layout.calendar else f"times in {layout.time_unit}"
        problem = f"{names.listed(times)} could each say" if times else f"no column of {form} says"
        raise InputError(
            f"In {log.source}, {problem} when an entry happened. Pass --layout a file with the line "
            f"`log: {{time: '{(times or others or ['date'])[0]}'}}`, naming the right column."
        )
    return times[0], None


def _find_kinds(log: Table, candidates: list[str], layout: Layout) -> tuple[str, ...]:
    """The columns that hold the user's kinds or are named like a kind, or else the only one of short text."""
    told = layout.failure + layout.renewal + layout.neither
    parts = tuple(value for kind in told for _, value in parts_of(kind))
    cells = {name: log.text(name)[1] for name in candidates}
    short = [name for name in candidates if len(cells[name]) <= MOST_KINDS and any(cells[name])]
    short = [name for name in short if not (holds_instants(log, name) or holds_times_of_day(log, name))]
    named = [name for name in short if names.has_word(_KIND_COLUMN, name) and not names.has_word("cost|hours", name)]
    holding = [
        name for name in candidates if is_named(name, told) or any(is_named(cell, parts) for cell in cells[name])
    ]
    text = [name for name in short if not log.is_numeric(name)]
    worded = [
        name for name in text if len(cells[name]) < log.rows / 2 and _has_any(cells[name], f"{_FAILURE}|{_PLANNED}")
    ]
    kinds = {*named, *([name for name in holding if name in named] or holding)} or set(worded[:1]) or set(text)
    if len(kinds) > 1 and not (named or holding):
        raise InputError(
            f"In {log.source}, {names.listed(text)} could each be the kind of entry. Pass --failure with a kind that "
            f"is a failure, or --layout a file with the line `log: {{kinds: ['{text[0]}']}}`."
        )
    kinds |= {name for name in text if names.has_word("status|state", name) and _has_any(cells[name], _CANCELLED)}
    return tuple(sorted(kinds, key=names.key))


def _has_any(cells: np.ndarray, pattern: str) -> bool:
    return any(names.has_word(pattern, cell) for cell in cells)


def _mentions(kind: str, given: tuple[str, ...]) -> bool:
    """Whether the user names the kind, one of its values or one of its columns."""
    return any(is_named(text, given) for text in (kind, *(text for part in parts_of(kind) for text in part if text)))


def _meaning_by_words(kind: str, layout: Layout) -> Meaning | None:
    """What the user says of the whole kind comes first. In `type=planned / part=seal`, the type outranks the part."""
    if meaning := meaning_of(kind, layout):
        return meaning
    parts = [(column, value) for column, value in parts_of(kind) if value.lower() not in (*MISSING, *events.UNSET)]
    values = " ".join(value for _, value in parts)
    columns = " ".join(column for column, _ in parts) or (
        layout.log.kinds[0] if layout.log and layout.log.kinds else ""
    )
    if names.has_word(_NO_WORK, values):
        return None if names.has_word("no|not|non", values) else "neither"
    if names.has_word(_PLANNED, values) and not names.has_word(_FAILURE, values):
        return "renewal"
    in_failure_column = names.has_word(names.FAILURE_WORD, columns) and bool(parts)
    if _mentions(kind, layout.renewal) and not in_failure_column:
        return "renewal"
    if _mentions(kind, layout.failure) and (in_failure_column or not _has_failure_column(layout)):
        return "failure"
    if in_failure_column or names.has_word(_FAILURE, values):
        return None if layout.failure else "failure"  # where the user names the failures, no others are assumed
    return "renewal" if names.has_word(_RENEWAL, values) else None


def _has_failure_column(layout: Layout) -> bool:
    """With failures in a log of their own, the same part's name in another log is not a failure."""
    return layout.log is not None and any(names.has_word(names.FAILURE_WORD, name) for name in layout.log.kinds)


def _evidence(records: Lives, entries: pd.DataFrame, layout: Layout) -> tuple[list[str], list[str]]:
    """The kinds after which the readings recover, and those after which they plainly stay worn."""
    if entries.empty:
        return [], []
    stops, resumes = rows_around(records, entries, layout)
    is_ending = entries["meaning"].isin(["failure", "renewal"]).to_numpy()
    is_failure = (entries["meaning"] == "failure").to_numpy()
    values = wear.sensor_residuals(records, len(layout.conditions))
    width = wear.window_rows(len(records.age) / (is_failure.sum() + len(records.units)))
    # An entry is judged within the life between two known ends, so that it gets no credit for their repairs.
    births = np.union1d(records.starts, resumes[is_ending])
    deaths = np.union1d(records.starts, stops[is_ending])
    numbers = entries["record"].to_numpy()
    life_starts = births[np.searchsorted(births, np.maximum(stops - 1, 0), side="right") - 1]
    life_starts = np.maximum(life_starts, records.first_rows[numbers])
    life_stops = deaths[np.minimum(np.searchsorted(deaths, stops + is_ending), len(deaths) - 1)]
    life_stops = np.minimum(life_stops, records.starts[numbers + 1])
    # Wear is counted from the last failure, since a planned job before this one may have renewed nothing.
    failure_births = np.union1d(records.starts, resumes[is_failure])
    since_failure = failure_births[np.searchsorted(failure_births, life_starts, side="right") - 1]
    life_starts = np.where(is_ending, since_failure, life_starts)
    recovered, stayed_worn, is_seen = wear.changes_at(values, life_starts, stops, resumes, life_stops, width)
    kinds = entries["kind"].to_numpy()[is_seen]
    recovery = pd.DataFrame(recovered[is_seen]).groupby(kinds).mean()
    shows_wear = recovered[is_failure].sum(axis=0) >= max(EVIDENT * (is_seen & is_failure).sum(), 1)
    staying = pd.DataFrame(stayed_worn[is_seen] & shows_wear).groupby(kinds).mean().max(axis=1)
    recovers = recovery.max(axis=1)
    return list(recovers.index[recovers >= EVIDENT]), list(
        staying.index[staying >= np.maximum(2 * recovers, EVIDENT / 2)]
    )


def candidate_inputs(log: Table, layout: Layout) -> dict[str, str]:
    """A sensor's name for each common kind of entry that ends no life."""
    assert layout.log is not None
    counts = pd.Series(read_kinds(log, layout.log.kinds)).value_counts()
    kinds = [kind for kind in counts.index[counts >= FEWEST_ENTRIES] if meaning_of(kind, layout) == "neither"]
    kinds = [kind for kind in kinds if not names.has_word(_CANCELLED, kind)]
    return {f"since {kind}": kind for kind in sorted(kinds[:MOST_INPUTS])}
