"""Proposing the columns among the readings that say how lives end: the event, the end's time and the true RUL."""

import numpy as np
import pandas as pd

from deq_rul.errors import InputError
from deq_rul.fleet import names
from deq_rul.fleet.layout import SECONDS
from deq_rul.fleet.lives import FAILED, Lives
from deq_rul.importing import events
from deq_rul.importing.clock import UNNAMED_UNIT, as_ticks, holds_instants, read_optional_ticks, unit_in_name
from deq_rul.importing.guessing.draft import Draft
from deq_rul.importing.guessing.leaks import countdown_rate, is_fixed
from deq_rul.importing.logs import is_named
from deq_rul.importing.ordering import within
from deq_rul.importing.tables import Table

MOST_STATES = 12  # an event column has no more values than this
NEAR_END = 0.25  # of a record's length: the furthest that its end usually lies from its last reading
RATE_TOLERANCE = 0.005
_ABOUT_OUTCOME = f"{names.FAILURE_WORD}|cens(or(ed|ing)?)?|status|state|outcome|event|cause"


def propose_end(draft: Draft, table: Table, records: Lives) -> None:
    """A time that is fixed for each unit, and lies at its last reading or soon after it."""
    ticks = as_ticks(records.time)
    first = ticks[records.first_rows]
    last = ticks[records.last_rows]
    for name in draft.free(table):
        if not (holds_instants(table, name) if draft.layout.calendar else table.is_numeric(name)):
            continue
        times = read_optional_ticks(table, name, draft.layout, draft.layout.day_first)[records.position]
        ends = np.fmax.reduceat(times, records.first_rows)
        known = ~np.isnan(ends)
        if not known.any() or (np.fmin.reduceat(times, records.first_rows) < ends).any():
            continue
        is_time = (
            bool(draft.layout.calendar) or unit_in_name(name) != UNNAMED_UNIT or names.has_word("time|age|at", name)
        )
        is_failure_time = is_time and names.has_word(names.FAILURE_WORD, name) and (ends >= first)[known].all()
        lies_near = (ends >= last)[known].all() and np.median((ends - last)[known]) <= NEAR_END * np.median(
            last - first
        )
        follows = lies_near and np.ptp(ends[known]) > 0 and np.std((ends - last)[known]) < np.std(last[known]) / 2
        if is_failure_time or follows:
            draft.propose(end=name)
            return


def propose_event(draft: Draft, table: Table, records: Lives) -> None:
    """The evident event column. One that only might be is asked about, so that the user decides."""
    layout = draft.layout
    candidates = [*draft.free(table), *([str(layout.age)] if layout.age_kind == "running" else [])]
    verdicts = {name: _is_event(table, name, records) for name in candidates}
    if layout.age_kind == "running" and not set(events.plain_states(table, str(layout.age))[1]) & events.FAILED_WORDS:
        del verdicts[str(layout.age)]
    evident = [name for name, verdict in verdicts.items() if verdict]
    possible = evident or [name for name, verdict in verdicts.items() if verdict is None]
    if layout.failure:
        holding = [name for name in verdicts if _holds_any(table, name, layout.failure)]
        evident = possible = [name for name in holding if verdicts[name] is not False] or holding
        if not possible:
            raise InputError(f"No column holds {names.listed(layout.failure)}. Pass --event with its name, or --log.")
    outcomes = {_failed_by(table, name, records, draft).tobytes() for name in evident} if len(evident) > 1 else evident
    if len(outcomes) == 1:
        draft.propose(event=evident[0])
    elif possible:
        values = names.listed(sorted(filter(None, table.text(possible[0])[1])), 10)
        raise InputError(
            f"{names.listed(possible)} may tell the units that failed from those still running. If so, pass "
            f"--event '{possible[0]}', and --failure with each of its values that is a failure ({values}). If every "
            "unit ran to failure, and this is a trait such as a type, pass --event none."
        )


def _holds_any(table: Table, name: str, values: tuple[str, ...]) -> bool:
    return _has_few_states(table, name) and any(is_named(cell, values) for cell in table.text(name)[1])


def _has_few_states(table: Table, name: str) -> bool:
    column = table.columns[name]
    if table.is_numeric(name):
        return len(pd.unique(column[:1000])) <= MOST_STATES and len(pd.unique(column)) <= MOST_STATES
    return np.ndim(column[0]) == 0 and not isinstance(column[0], dict) and len(table.text(name)[1]) <= MOST_STATES


def _failed_by(table: Table, name: str, records: Lives, draft: Draft) -> np.ndarray:
    marks = events.read_marks(table, name, records, draft.layout)
    return events.with_marked_outcomes(marks, records, draft.layout).failed


def _is_event(table: Table, name: str, records: Lives) -> bool | None:
    """True if the column evidently marks failures, None if it may, and False if it does not."""
    if not _has_few_states(table, name):
        return False
    codes, cells = events.plain_states(table, name)
    codes = codes[records.position]
    states = set(cells) - {""}
    is_flag = states <= events.SET | events.UNSET
    if states & (events.FAILED_WORDS | {"censored", "suspended"}):
        return True
    if states and names.matching(names.EVENT, [name]):
        return True if is_flag or states <= events.RUNNING_WORDS else None
    if len(cells) < 2:
        return False
    is_about_outcome = names.has_word(_ABOUT_OUTCOME, name)
    changes = np.flatnonzero((codes[1:] != codes[:-1]) & within(records.starts)) + 1
    if not len(changes):
        if is_flag and names.matching(names.SURVIVAL, [name]):
            return True
        return None if is_flag or states == {"1", "2"} or is_about_outcome else False
    owners = records.owner_of(changes)
    last_rows = records.last_rows[owners]
    new_states = set(cells[codes[changes]])
    if (changes == last_rows).all():
        is_inverted = bool(names.matching(names.SURVIVAL, [name]))
        return True if new_states <= (events.UNSET if is_inverted else events.SET) and len(cells) == 2 else None
    # A "fails within N" flag that some units never raise shows that those did not fail.
    if len(new_states) == 1 and 1 < len(changes) < len(records.units) and _lead_alike(changes, last_rows, records):
        return None
    return None if names.has_word(names.FAILURE_WORD, name) and len(new_states) > 1 else False


def _lead_alike(first_rows: np.ndarray, last_rows: np.ndarray, records: Lives) -> bool:
    """Whether all these runs of rows could have begun the same time before their ends."""
    ends = records.age[last_rows]
    return bool((ends - records.age[first_rows]).max() < (ends - records.age[first_rows - 1]).min())


def propose_marks(draft: Draft, table: Table, records: Lives) -> None:
    """How the event column is read."""
    name = str(draft.layout.event)
    codes, cells = events.plain_states(table, name)
    is_flag = set(cells) - {""} <= events.SET | events.UNSET
    changes = (np.diff(codes[records.position]) != 0) & within(records.starts)
    # Under these names a 1 marks the failures in some tools' tables, and the survivors in others'.
    is_two_ways = names.has_word("cens|censor|censoring", name) or (names.has_word("censored", name) and changes.any())
    if is_flag and is_two_ways and not draft.layout.failure:
        raise InputError(
            f"A 1 in '{name}' may mark a unit that failed, or one that was censored. "
            "Pass --failure 1 or --failure 0, with the value that a failed unit's last row has."
        )
    marks = events.read_marks(table, name, records, draft.layout)
    first, last = events.marked_runs(marks, records)
    begins_late = first > records.first_rows[records.owner_of(first)]
    first = first[begins_late]
    last = last[begins_late]
    runs_on = events.runs_on(marks, records)
    is_warning = is_flag and len(first) > 1 and _lead_alike(first, last, records)
    draft.propose(runs_on=runs_on, fails_at="first" if (last > first).any() and not is_warning else "last")
    kinds = [other for other in draft.free(table) if names.has_word(f"{names.FAILURE_WORD}|cause", other)]
    kinds = [other for other in kinds if not table.is_numeric(other) and _has_few_states(table, other)]
    draft.propose(kind=kinds[0] if kinds and (marks.outcome == FAILED).any() else None)


def propose_label(draft: Draft, table: Table, lives: Lives) -> str | None:
    """An exact countdown in the unit of time. Dates have no unit of their own: gives that of the label, if so."""
    layout = draft.layout
    rates: dict[str | None, float] = {None: 1.0}
    if layout.calendar and layout.time_unit in SECONDS and layout.age_kind in (None, "installed", "running"):
        rates = {unit: SECONDS[layout.time_unit] / seconds for unit, seconds in SECONDS.items()}
    candidates = [layout.label] if layout.label else [name for name in layout.measured if draft.is_open("label")]
    columns = {name: table.numbers(name)[lives.position].astype(float) for name in candidates}
    for name in sorted(columns, key=lambda name: -np.fmax.reduce(columns[name])):  # an uncapped one first
        if is_fixed(columns[name], lives) or not (rate := countdown_rate(columns[name], lives)):
            continue
        for unit, expected in rates.items():
            if abs(rate / expected - 1) < RATE_TOLERANCE:
                draft.propose(label=name)
                return unit
        if layout.label:
            raise InputError(
                f"The label '{name}' falls by {rate:.4g} for each unit of time. Give it in the unit of the "
                "time column, or leave out --label."
            )
    return None
